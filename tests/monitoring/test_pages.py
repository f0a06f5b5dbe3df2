import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.core.management import call_command
from django.db import connection
from django.test import Client
from msgspec.structs import replace

from metrics.api import tokens
from metrics.comparisons import updating
from metrics.comparisons.actions import create_comparison
from metrics.monitoring import overview, pipeline
from metrics.monitoring.models import Flag, JournalStatus, Settings
from mtifl_eval.citations.models import Batch
from mtifl_eval.mesh.actions import store_vocabulary
from tests.browser import PHONE, assert_accessible
from tests.comparisons.test_renames import SIDES, import_rename
from tests.monitoring.journals import (
    SPRING_2025,
    YEAR_2024,
    create_example_journals,
    create_standing_comparison,
    generate_pairs,
    import_pairs,
    run_scheduler,
)
from tests.scoring.examples import VOCABULARY

pytestmark = [pytest.mark.django_db, pytest.mark.database_independent]


def list_journal_names(client, query):
    file = client.get(f"/overview/?{query}&download=journals.csv").getvalue()
    return [row["Journal"] for row in csv.DictReader(file.decode("utf-8-sig").splitlines())]


def test_the_table_is_searched_filtered_and_sorted(make_client, head):
    create_example_journals()
    client = make_client(head)

    assert list_journal_names(client, "q=+fA+j") == ["Falling J", "Fair J"]
    assert list_journal_names(client, "status=unknown") == ["Tiny J"]
    assert list_journal_names(client, "sort=-f1") == [
        "Steady J",
        "Falling J",
        "Fair J",
        "Poor J",
        "Tiny J",
    ]
    assert list_journal_names(client, "sort=f1") == [
        "Poor J",
        "Fair J",
        "Falling J",
        "Steady J",
        "Tiny J",
    ]
    assert (
        list_journal_names(client, "sort=dashboard&status=%25&comparison=x&page=-1")[0]
        == "Falling J"
    )
    candidates = client.get("/overview/?download=candidates.csv").getvalue().decode()
    assert re.findall(r"\w+ J", candidates) == ["Steady J"]


def test_pages_report_too_little_data(make_client, head):
    import_pairs(generate_pairs("Tiny J", SPRING_2025[-1:], 1))
    create_standing_comparison()
    run_scheduler()
    client = make_client(head)

    assert "No journal has enough data to judge yet" in client.get("/overview/").text
    journal = client.get(f"/overview/journals/{JournalStatus.objects.get().journal_id}/").text
    assert "This does not mean that it is fine" in journal


def test_a_page_says_when_it_is_out_of_date_and_names_stay_text(make_client, head, run_jobs):
    import_pairs(generate_pairs("<i>Odd</i> J", SPRING_2025[:2], 4))
    create_standing_comparison()
    pipeline.update_flags()
    import_pairs(generate_pairs("<i>Odd</i> J", SPRING_2025[2:], 4))
    client, flag = make_client(head), Flag.objects.get()

    assert "not yet in the figures below" in client.get("/overview/").text
    run_jobs()

    for path in ["", "flags/", f"flags/{flag.pk}/", f"journals/{flag.journal_id}/"]:
        page = client.get(f"/overview/{path}").text
        assert "18 citations in the 12 months to March 2025" in page
        assert "&lt;i&gt;Odd" in page
        assert "<i>" not in page
        assert "not yet in the figures" not in page


def test_a_fall_in_every_journal_is_shown_although_it_flags_none(make_client, head):
    falling = [
        (
            replace(first, pmid=first.pmid + 10**7 * n),
            replace(it, pmid=it.pmid + 10**7 * n, journal=f"J {n}"),
        )
        for n in range(30)
        for month, retained in [(YEAR_2024[0], 8), (SPRING_2025[2], 7)]
        for first, it in generate_pairs("Steady J", [month], retained, per_month=10)
    ]
    import_pairs(falling)
    create_standing_comparison()
    run_scheduler()

    page = make_client(head).get("/overview/").text

    assert not Flag.objects.exists()
    assert "F1 changed by −10.0 points in the typical journal" in page
    assert "worse overall" in page


def test_settings_are_checked_and_take_effect(make_client, head, run_jobs):
    import_pairs(generate_pairs("Fair J", SPRING_2025, 6))
    create_standing_comparison()
    client = make_client(head)
    form = {
        "f_floor": "70%",
        "f_good": 80.1,
        "rating_floor": 2.3,
        "rules_percent": 10,
        "review_size": 12,
        "source": "MEDLINE",
        "weekly_minutes": 20,
        "raters_per_item": 1,
        "flagged_percent": 50,
    }

    for invalid_values, expected_error in [
        ({"f_floor": 101}, "less than or equal to 100"),
        ({"f_floor": 0.55}, "such as 55, not a fraction"),
        ({"f_floor": "nan"}, "Enter a number"),
        ({"f_good": 60}, "cannot be below the floor"),
        ({"flagged_percent": 100}, "less than or equal to 90"),
    ]:
        assert expected_error in client.post("/overview/settings/", form | invalid_values).text
    assert not Settings.objects.exists()

    for _ in range(2):
        assert client.post("/overview/settings/", form).status_code == 302
    run_jobs()

    assert Flag.objects.get().evidence.floor == 0.7
    assert Settings.load().f_good == 0.801
    assert client.get("/overview/settings/").context["form"]["f_good"].value() == "80.1"


def test_a_head_works_through_a_flag_in_a_browser(make_page, head, indexer):
    create_example_journals()
    page = make_page(head)

    page.goto("/")
    page.get_by_text("2 journals need your attention").wait_for()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert_accessible(page)
    page.get_by_role("button", name="Send a sample to review").first.click()
    page.get_by_text("Sent 12 citations of Falling J").wait_for()
    page.get_by_role("link", name="Falling J").first.click()
    page.get_by_text("Citations with the lowest F1").first.wait_for()
    page.locator(".chart svg").first.wait_for()
    assert_accessible(page)
    page.get_by_role("link", name="Close…").click()
    page.set_viewport_size(PHONE)
    page.get_by_label("What was found").fill("A new section confused it.")
    assert_accessible(page)
    page.get_by_role("button", name="Close the flag").click()

    page.get_by_text("Poor J needs your attention").wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_comparison_that_waits_for_a_vocabulary_is_named(make_client, head, run_jobs, capsys):
    import_rename()
    create_comparison(**SIDES, name="Renamed", auto_update=True)
    run_jobs()
    client = make_client(head)
    api = Client(headers={"Authorization": f"Bearer {tokens.create_token(user=head, name='Test')}"})

    def find_notices():
        call_command("flags", "--json")
        output = capsys.readouterr()
        [listed] = api.get("/api/v1/comparisons").json()["items"]
        pages = [client.get(url).text for url in ("/overview/", "/overview/flags/")]
        return [
            *("Renamed</a> waits for a MeSH vocabulary" in page for page in pages),
            "“Renamed” waits for a vocabulary" in output.err,
            [it["name"] for it in json.loads(output.out)["waiting_comparisons"]] == ["Renamed"],
            "PMID 1 has headings without ids" in listed["vocabulary_issue"],
        ]

    assert find_notices() == [True] * 5
    store_vocabulary(VOCABULARY, file_name="invented.xml")
    run_jobs()
    assert find_notices() == [False] * 5


def test_a_journal_page_omits_a_comparison_whose_batch_is_being_removed(make_client, head):
    create_example_journals()
    client, url = (
        make_client(head),
        f"/overview/journals/{JournalStatus.objects.first().journal_id}/",
    )
    assert {"f1_chart", "worst_compared"} <= client.get(url).context.keys()

    Batch.objects.filter(name="First line").update(state=Batch.State.REMOVING)
    response = client.get(url)

    assert not {"f1_chart", "worst_compared"} & response.context.keys()
    assert "has no results at the moment" in response.text


@pytest.mark.django_db(transaction=True)
def test_a_journal_page_reads_one_state_of_its_comparison(make_client, head, monkeypatch):
    comparison, build_charts = create_example_journals(), overview.build_journal_charts

    def delete_rows():
        with closing(connection):
            updating.delete_rows(comparison.pk)

    def build_charts_then_delete_rows(*arguments):
        charts = build_charts(*arguments)
        with ThreadPoolExecutor(1) as executor:
            executor.submit(delete_rows).result()
        return charts

    monkeypatch.setattr(overview, "build_journal_charts", build_charts_then_delete_rows)
    journal_id = JournalStatus.objects.get(name="Poor J").journal_id
    context = make_client(head).get(f"/overview/journals/{journal_id}/").context

    assert len(context["worst_compared"].rows) == overview.MAX_TABLE_ROWS
    assert not comparison.compared.exists()
