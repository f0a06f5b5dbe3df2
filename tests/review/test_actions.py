import csv
import io
import re

import pytest
from django.core.management import call_command
from django.urls import reverse

from mtifl_eval.citations.actions import remove_batch
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from mtifl_eval.citations.models import Batch
from mtifl_eval.citations.selection import Selection
from surveys.review import actions, assigning, queries
from surveys.review.items import build_items
from surveys.review.models import Kind, Review
from surveys.review.selection import DrawOptions, choose_term_sets
from surveys.sampling.actions import save_sample
from tests.review import cases
from tests.review.cases import (
    ANSWERS,
    PMID,
    get_results_url,
    list_assignments,
    make_analysis,
    make_audit,
    make_record,
    save_answers,
)
from tests.support.errors import expect_user_error


def post_review(client, kind, **fields):
    data = {"name": "New", "final-source": "MEDLINE", "error_codes": "Metaphor\nOther"} | fields
    return client.post(reverse(f"review:new_{kind}"), data)


def list_pmid_offsets(review):
    return sorted(pmid - PMID for pmid in review.items.values_list("citation", flat=True))


def test_a_head_draws_a_critical_analysis_for_two_reviewers(make_client, head, senior, colleague):
    cases.store_pairs(5)
    fields = {"first_line-source": "MTI", "size": 3, "reviewers": [senior.pk, colleague.pk]}
    response = post_review(make_client(head), "analysis", **fields)
    review = Review.objects.get()

    assert response.url == get_results_url(review)
    assert (review.progress, review.assignments.count(), review.at_random) == ((0, 3), 6, True)
    assert [(term.name, term.side, term.major) for term in review.items.first().terms] == [
        ("Lung Diseases", "deleted", False),
        ("Malus", "deleted", False),
        ("Albuterol", "added", False),
        ("Asthma", "added", True),
        ("Humans", "retained", False),
    ]


def test_chosen_citations_and_samples_can_be_audited(make_client, head):
    cases.store_pairs(5)
    sample = save_sample(name="Two", pmids=[PMID, PMID + 1], description="", seed=1)
    post_review(make_client(head), "audit", pmids=f"{PMID + 3}, {PMID + 4}")
    post_review(make_client(head), "audit", sample=sample.pk)

    assert [
        (list_pmid_offsets(each), each.at_random) for each in Review.objects.order_by("pk")
    ] == [
        ([3, 4], False),
        ([0, 1], True),
    ]


def test_an_audit_can_draw_equally_from_each_method(make_client, head):
    cases.store_records(
        [make_record(n, method="Automated" if n < 2 else "Manual") for n in range(9)]
    )
    post_review(make_client(head), "audit", size=2, by_method="on")

    methods = Review.objects.get().items.values_list("final__method", flat=True)
    assert sorted(methods) == ["Automated", "Automated", "Manual", "Manual"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"by_method": "on"}, ["Automated has 2 of the 3 citations asked for: no more match."]),
        ({"by_method": "on", "size": 2}, []),
        (
            {"by_method": "on", "final-methods": ["Curated", "Manual"], "final-year_from": 2020},
            ["Curated has 0 of the 3 citations asked for: no more match."],
        ),
        (
            {"by_method": "on", "final-methods": "Manual"},
            ["Only one indexing method matches (Manual), so methods cannot be compared."],
        ),
    ],
)
def test_a_method_shortfall_is_reported_with_the_results(make_client, head, fields, expected):
    records = [make_record(n, method="Automated" if n < 2 else "Manual") for n in range(7)]
    cases.store_records([*records, make_record(7, year=2001)])
    post_review(make_client(head), "audit", **{"size": 3, "final-year_from": 2020} | fields)
    review = Review.objects.get()

    assert review.notes == expected
    assert " ".join(expected) in make_client(head).get(get_results_url(review)).text


def test_the_recorded_seed_repeats_an_audits_draw(make_client, head):
    cases.store_records([make_record(n) for n in range(40)])
    page = make_client(head).get(post_review(make_client(head), "audit", size=5).url).text
    options = DrawOptions(size=5, seed=int(re.search(r"seed (\d+)", page)[1]))

    assert set(choose_term_sets(Selection(source="MEDLINE"), options)) == set(
        Review.objects.get().items.values_list("final", flat=True)
    )


@pytest.mark.parametrize("is_finished", [False, True])
def test_an_audit_of_a_batch_that_is_removed_meanwhile_is_refused(
    make_client, head, admin, run_jobs, monkeypatch, is_finished
):
    cases.store_records([make_record(0)])

    def build_items_then_remove_batch(*arguments):
        items = build_items(*arguments)
        if is_finished:
            remove_batch(batch=Batch.objects.get(), user=admin)
            run_jobs()
        else:
            Batch.objects.update(state=Batch.State.REMOVING)
        return items

    monkeypatch.setattr(actions, "build_items", build_items_then_remove_batch)

    assert "is being removed or has been" in post_review(make_client(head), "audit", size=1).text
    assert not Review.objects.exists()


def test_one_heading_is_found_by_id_name_or_former_name(make_client, head):
    cases.load_mesh()
    by_id = make_record(3)
    by_id.terms = Terms((Heading("D027845"),))
    with_heading = [make_record(0, ["*Malus"]), make_record(1, ["apple", "Humans"]), by_id]
    cases.store_records([*with_heading, make_record(2, ["Malus Juice", "Asthma"])])
    post_review(make_client(head), "heading", heading="apple")

    assert list_pmid_offsets(Review.objects.get()) == [0, 1, 3]


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        ("heading", {"heading": "Cough"}, "No citation carries Cough"),
        (
            "analysis",
            {"first_line-source": "MEDLINE", "size": 1},
            "separate suggested and reference",
        ),
        ("audit", {}, "Say how many"),
        ("audit", {"error_codes": "Right"}, "already an answer"),
        ("audit", {"error_codes": "\n".join("abcdefghij")}, "1 to 9 error codes"),
    ],
)
def test_an_invalid_new_review_shows_its_error(make_client, head, kind, fields, message):
    cases.store_pairs(1)

    assert message in post_review(make_client(head), kind, **fields).text
    assert not Review.objects.exists()


def test_a_citation_with_no_text_cannot_be_reviewed(db):
    ids = cases.store_records([Record(pmid=PMID, terms=cases.parse_terms("Asthma"))])

    with expect_user_error("no_reviewable_citations"):
        actions.create_audit(name="Empty", term_set_ids=ids)


def test_a_citation_is_queued_once_and_goes_to_one_senior(senior, colleague):
    (first, final), (_, other) = cases.store_pairs(2)
    queued = [
        actions.enqueue_citations({(first, final): "Rated badly"}),
        actions.enqueue_citations({(None, final): "Rated badly again"}),
        actions.enqueue_citations({(None, other): "Rated badly"}),
    ]
    queue = Review.objects.get(kind=Kind.ANALYSIS)
    taken = assigning.claim_citation(review=queue, reviewer=senior)

    assert queued == [True, False, True]
    assert assigning.claim_citation(review=queue, reviewer=senior) == taken
    assert assigning.claim_citation(review=queue, reviewer=colleague) is None
    assigning.withdraw_reviewer(review=queue, reviewer=senior, actor=senior)
    assert assigning.claim_citation(review=queue, reviewer=colleague).item == taken.item


def test_progress_ignores_a_withdrawn_reviewer(make_client, head, senior, colleague):
    review = make_analysis([senior])
    url = reverse("review:manage", args=[review.pk])
    make_client(head).post(url, {"action": "add", "reviewer": colleague.pk})
    for assignment in list_assignments(review, senior):
        save_answers(assignment, ANSWERS)
    assert review.progress == (0, 2)

    make_client(head).post(url, {"action": "withdraw", "reviewer": colleague.pk})
    assert (review.progress, queries.list_tasks(colleague)) == ((2, 2), [])


def test_error_codes_can_be_edited_but_a_used_one_stays(senior):
    review = make_audit([senior])
    save_answers(list_assignments(review, senior)[0], ["too_broad"])
    actions.edit_review(review=review, name="Audit", error_codes=["Metaphor", "", "too  broad"])

    assert [code.code for code in Review.objects.get().error_reasons] == ["metaphor", "too_broad"]
    with expect_user_error("error_code_in_use", match="too broad"):
        actions.edit_review(review=review, name="Audit", error_codes=["Metaphor"])


def test_export_has_a_row_for_each_reviewer_and_term(senior, colleague):
    review = make_analysis([senior, colleague])
    save_answers(
        list_assignments(review, senior)[0], [*ANSWERS[:3], "point_of_article!"], note="=1+1"
    )
    save_answers(list_assignments(review, colleague)[0], ANSWERS)
    save_answers(list_assignments(review, senior)[1], ["incorrect"], submit=False)
    call_command("export_judgements", stdout=(out := io.StringIO()))
    rows = list(csv.DictReader(io.StringIO(out.getvalue())))
    keys = ("reviewer", "term", "judgement", "critical", "final_judgement", "note")

    assert len(rows) == 8
    assert {(row["pmid"], row["method"]) for row in rows} == {(str(PMID), "Curated")}
    assert [tuple(row[key] for key in keys) for row in (rows[0], rows[3], rows[7])] == [
        ("senior", "Lung Diseases", "too_general", "0", "too_general", "'=1+1"),
        ("senior", "Asthma", "point_of_article", "1", "", "'=1+1"),
        ("colleague", "Asthma", "point_of_article", "0", "", ""),
    ]


def test_new_forms_start_from_the_imported_sources(make_client, head):
    cases.store_records([make_record(0)], "MTI")
    cases.store_records([make_record(0)], "Our catalogue")
    client = make_client(head)
    analysis, grading = (client.get(f"/reviews/new/{kind}/") for kind in ("analysis", "grading"))

    assert analysis.context["first_line"]["source"].value() == "MTI"
    assert analysis.context["final"]["source"].value() == "Our catalogue"
    assert grading.context["form"]["systems"].value() == ["MTI"]


@pytest.mark.parametrize("kind", ["analysis", "audit", "screening", "grading"])
def test_a_large_library_is_drawn_from_in_a_job(kind, make_client, head, run_jobs, monkeypatch):
    monkeypatch.setattr("surveys.sampling.deferral.MAX_CITATIONS_IN_REQUEST", 2)
    cases.store_pairs(3)
    run_jobs()
    client, fields = make_client(head), {"first_line-source": "MTI", "systems": "MTI"}
    progress_url = post_review(client, kind, size=2, question="Why?", **fields).url
    assert not Review.objects.exists()

    run_jobs()

    review = Review.objects.get()
    assert (review.candidate_count, review.items.count()) == (3, 2)
    assert client.get(progress_url).url == get_results_url(review)
