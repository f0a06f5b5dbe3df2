import re
from datetime import date
from importlib import import_module
from unittest.mock import Mock

import pytest

from mtifl_eval.citations.actions import import_records, remove_batch
from mtifl_eval.citations.formats.records import Heading, Record, Terms, Withdrawal
from mtifl_eval.citations.models import Entry, Journal
from mtifl_eval.mesh.models import Release
from surveys.checks import actions, queries, tasks
from surveys.checks.models import Result, State
from surveys.checks.rules import RULES_VERSION
from surveys.review.models import Review
from surveys.review.queries import get_claimable_items
from tests.review.cases import PMID, load_mesh, make_record, store_records

VALID_HEADINGS, NO_HUMANS = ["*Asthma", "Child", "Humans"], ["*Asthma", "Child"]
MAY, JUNE = date(2023, 5, 1), date(2023, 6, 1)


def read_rates():
    return [row[1:] for row in queries.list_monthly_rates()]


def test_rates_follow_the_named_source_when_a_larger_one_is_imported(run_jobs):
    store_records([make_record(0, NO_HUMANS)])
    store_records([make_record(n, VALID_HEADINGS) for n in (1, 2)], source="Other")
    run_jobs()

    for name, counts in [("MEDLINE", (1, 1)), ("Absent", (2, 0))]:
        assert [row[2:] for row in queries.list_monthly_rates(source_name=name)] == [counts]


def test_every_batch_is_checked_by_a_job_and_counted_once(run_jobs):
    store_records(
        [
            make_record(0, VALID_HEADINGS),
            make_record(1, NO_HUMANS),
            make_record(2, ["Pregnancy"], completed=JUNE),
        ]
    )
    assert read_rates() == []
    run_jobs()
    assert read_rates() == [(MAY, 2, 1), (JUNE, 1, 1)]

    # A run that was killed before it stored its versions is repeated.
    State.objects.update(input_versions=queries.read_check_versions() | {"imports": 0})
    actions.update_check_results()
    assert read_rates() == [(MAY, 2, 1), (JUNE, 1, 1)]


def test_a_correction_replaces_the_finding_until_its_batch_is_removed(run_jobs, admin):
    store_records([make_record(0, NO_HUMANS, method="Automated"), make_record(1, VALID_HEADINGS)])
    run_jobs()
    later = import_records(
        [make_record(0, VALID_HEADINGS, revised=date(2024, 1, 1)), Withdrawal(PMID + 1)]
    )
    run_jobs()
    assert read_rates() == [(MAY, 1, 0)]

    remove_batch(batch=later, user=admin)
    run_jobs()
    assert read_rates() == [(MAY, 2, 1)]


def test_a_vocabulary_that_comes_later_is_applied(run_jobs):
    store_records([make_record(0, ["Asthma/*toxicity"])])
    run_jobs()
    assert read_rates() == [(MAY, 1, 0)]

    load_mesh()
    tasks.request_checks_if_stale()
    run_jobs()
    assert read_rates() == [(MAY, 1, 1)]


def test_each_source_is_checked_separately(run_jobs, make_client, head):
    store_records([make_record(0, VALID_HEADINGS)])
    store_records([Record(pmid=PMID, terms=Terms((Heading(name="Aged", score=1.0),)))], "MTI")
    run_jobs()
    _, mti = queries.list_checked_sources()
    page = make_client(head).get("/checks/", {"source": mti.pk}).text

    assert read_rates() == [(MAY, 1, 0)]
    assert "Humans is missing beside Aged." in page
    assert "No heading is marked" not in page


def test_rates_are_shown_by_method_journal_and_batch(run_jobs, make_client, head):
    store_records(
        [make_record(n, VALID_HEADINGS if n else NO_HUMANS, method="Automated") for n in range(4)]
    )
    batch = import_records([make_record(4, VALID_HEADINGS, journal="Other J")])
    run_jobs()

    def download_csv(name, **query):
        response = make_client(head).get("/checks/", {"download": f"{name}.csv", **query})
        return response.getvalue().decode("utf-8-sig").splitlines()

    assert download_csv("rules")[:3] == [
        "Rule,Curated,Automated,All",
        "Citations checked,1,4,5",
        "Age group without Humans,0,0.25,0.2",
    ]
    assert download_csv("journals")[1:] == [
        "Invented Lung J,Automated,4,0.25,0.25,0,0,0,,0,Age group without Humans",
        "Other J,Curated,1,0,0,0,0,0,,0,",
    ]
    assert download_csv("rules", batch=batch.pk)[1] == "Citations checked,1"
    assert len(download_csv("findings", journal=Journal.objects.get(name="Other J").pk)) == 1
    assert len(download_csv("findings", rule="nonsense", batch="x", source="9" * 30)) == 2


def get_send_fields(page):
    return {"term_sets": re.search(r'name="term_sets" value="([0-9,]+)"', page)[1]}


def test_a_repeated_request_sends_only_the_findings_that_the_page_offered(
    run_jobs, make_client, head, senior, monkeypatch
):
    monkeypatch.setattr(actions, "MAX_FINDINGS_SENT", 1)
    store_records(
        [make_record(0, NO_HUMANS), make_record(1, NO_HUMANS), make_record(2, VALID_HEADINGS)]
    )
    run_jobs()
    fields = get_send_fields(make_client(head).get("/checks/").text)
    assert make_client(senior).post("/checks/", fields).status_code == 403
    for _ in range(2):
        page = make_client(head).post("/checks/", fields, follow=True).text

    assert list(Review.objects.get().items.values_list("citation", "referral_reason")) == [
        (PMID + 1, "Humans is missing beside Child.")
    ]
    assert "already been sent" in page
    assert (
        "Send 1 finding"
        not in make_client(head).post("/checks/", get_send_fields(page), follow=True).text
    )


def test_a_senior_either_sees_a_finding_or_audits_it(run_jobs, make_client, senior, head):
    queued, _ = store_records([make_record(n, NO_HUMANS, method="Automated") for n in range(2)])
    run_jobs()
    client = make_client(senior)

    def read_page():
        return client.get("/checks/").text

    assert not re.search(f"{PMID}|{PMID + 1}|Automated", read_page())
    make_client(head).post("/checks/", {"term_sets": queued})
    client.post("/checks/", {"disclose": "on"})
    assert (str(PMID) in read_page(), str(PMID + 1) in read_page()) == (False, True)
    assert read_page().count("Automated") == 1  # in the finding, and in no rate

    make_client(head).post("/checks/", get_send_fields(make_client(head).get("/checks/").text))
    queue = Review.objects.get()
    assert queue.items.count() == 2
    assert [item.citation_id for item in get_claimable_items(queue, senior)] == [PMID]


@pytest.mark.parametrize("rules_version", [0, RULES_VERSION])
def test_the_migration_keeps_results_current_unless_the_rules_changed(run_jobs, rules_version):
    load_mesh()
    store_records([make_record(0, NO_HUMANS)])
    state = State(pk=1)
    state.import_marker, state.batches_removed = Entry.objects.get().pk, 0
    state.release_id, state.rules_version = Release.objects.get().pk, rules_version
    state.save()
    apps = Mock(**{"get_model.return_value.objects.all.return_value": [state]})

    import_module("surveys.checks.migrations.0003_input_versions").copy_versions(apps, None)

    assert queries.is_current() == (rules_version == RULES_VERSION)


def test_stored_citations_are_checked_again_when_a_rule_changes(run_jobs):
    store_records([make_record(0, NO_HUMANS)])
    run_jobs()
    Result.objects.update(message="From an earlier rule")
    State.objects.update(input_versions=queries.read_check_versions() | {"rules": 0})
    tasks.request_checks_if_stale()
    run_jobs()

    assert Result.objects.get().message == "Humans is missing beside Child."
