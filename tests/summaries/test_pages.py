"""Stored summaries: the job, the pages and the report."""

import csv
import html
import re
from datetime import date

import pytest
from django.http import QueryDict
from msgspec.structs import replace

from metrics.summaries.indexing.records import summarize_records
from metrics.summaries.models import Summary, SummaryArray
from metrics.summaries.reports import build_summary_report
from metrics.summaries.updating import update_summary
from mtifl_eval.citations.actions import import_records, remove_batch
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.models import Batch
from mtifl_eval.mesh.actions import store_vocabulary
from tests.scoring.examples import VOCABULARY, parse_terms

pytestmark = pytest.mark.django_db


def build_record(pmid):
    """PMIDs 1–60 are Manual and 61–100 Automated. Zinc is on 1–30, and Female on 1–30 and 61–64."""
    terms = "*Gout" + "; Zinc" * (pmid <= 30) + "; Female" * (pmid <= 30 or 60 < pmid <= 64)
    return Record(
        pmid=pmid,
        title=f"Title {pmid} {'odd' if pmid % 2 else 'even'}",
        journal="Lone J" if pmid > 95 else ("Even J", "Odd J")[pmid % 2],
        year=2020 + (pmid % 4 > 1),
        completed=date(2024, 4, 1) if pmid > 90 else date(2022, 1, 1),
        method="Manual" if pmid <= 60 else "Automated",
        terms=parse_terms(terms),
        labels={"arm": "A" if pmid <= 25 else "B"},
    )


RECORDS = [build_record(pmid) for pmid in range(1, 101)]


@pytest.fixture
def client(make_client, head, run_jobs):
    import_records(RECORDS)
    run_jobs()
    return make_client(head)


@pytest.fixture
def url(client):
    return Summary.objects.get().get_absolute_url()


def download_rows(client, url, key):
    response = client.get(f"{url}{'&' if '?' in url else '?'}download={key}.csv")
    return list(csv.reader(response.getvalue().decode("utf-8-sig").splitlines()))[1:]


def list_pmids(client, url):
    return sorted(int(row[0]) for row in download_rows(client, url, "citations"))


def get_group_sizes(summary):
    summary.refresh_from_db()
    return {group.name: group.citations for group in summary.get_result().groups}


def test_imports_and_removals_update_the_summary_unasked(client, head, run_jobs):
    summary = Summary.objects.get()
    assert summary.get_result() == summarize_records(RECORDS)

    revised = build_record(61)
    revised.method, revised.revised = "Curated", date(2025, 1, 1)
    import_records([revised])
    run_jobs()
    assert get_group_sizes(summary) == {"Manual": 60, "Automated": 39, "Curated": 1}

    remove_batch(batch=Batch.objects.first(), user=head)
    run_jobs()
    assert get_group_sizes(summary) == {"Manual": 60, "Automated": 40}
    assert set(SummaryArray.objects.values_list("generation", flat=True)) == {summary.generation}


def test_a_new_vocabulary_updates_the_summary(client, url, run_jobs):
    store_vocabulary(VOCABULARY, file_name="MeSH", user=None)
    assert "Without a MeSH vocabulary" in client.get(url).text

    run_jobs()

    assert "Without a MeSH vocabulary" not in client.get(url).text


def test_numbers_link_to_exactly_their_citations(client, url):
    def find_link(label):
        return html.unescape(re.search(f'href="([^"]*)">{label}</a>', client.get(url).text)[1])

    automated = find_link("Female")
    assert list_pmids(client, automated) == [61, 62, 63, 64]
    assert list_pmids(client, automated.replace("Automated", "Manual")) == list(range(1, 31))
    assert list_pmids(client, automated + "&year=2021") == [62, 63]
    assert list_pmids(client, automated + "&shared=Automated&without=1") == list(range(65, 96))
    by_count = download_rows(client, find_link("Headings: mean"), "citations")
    assert [row[-1] for row in by_count] == ["2"] * 4 + ["1"] * 36
    assert client.get(f"{url}citations/?row=unknown").status_code == 404


def test_headings_beyond_the_abridged_result_are_listed_and_linked(client, run_jobs):
    many = build_record(1)
    many.terms = parse_terms("; ".join(f"Rare {number:02}" for number in range(60)))
    import_records([replace(many, pmid=pmid, method="Automated") for pmid in range(201, 231)])
    run_jobs()
    url = f"{Summary.objects.get().get_absolute_url()}headings/?direction=over"

    table = client.get(f"{url}&page=3").context["table"]

    assert [row[0].value for row in table.rows] == [f"Rare {number}" for number in range(50, 60)]
    assert list_pmids(client, table.rows[-1][0].url) == list(range(201, 231))
    assert len(download_rows(client, url, "over-used-headings")) == 2 * 60


def test_a_list_of_citations_starts_a_screening(client, url):
    page = client.get(f"{url}citations/?group=Automated&row=heading:D005260").text
    form = page[page.index('action="/reviews/new/screening/"') :]
    fields = re.findall(r'name="(prefill|selection|pmids)" value="([^"]*)"', form)

    response = client.post("/reviews/new/screening/", {k: html.unescape(v) for k, v in fields})

    assert sorted(response.context["form"]["pmids"].value().split()) == ["61", "62", "63", "64"]


def test_journals_are_searched_sorted_and_profiled(client, url):
    def list_names(query):
        return [row[0] for row in download_rows(client, f"{url}journals/?{query}", "journals")]

    assert list_names("") == ["Odd J", "Even J", "Lone J"]
    assert list_names("sort=difference") == ["Odd J", "Even J", "Lone J"]
    assert list_names("sort=-difference") == ["Even J", "Odd J", "Lone J"]
    [row] = download_rows(client, f"{url}journals/?q=EVEN", "journals")
    values = [float(cell) for cell in (*row[1:6], row[8])]  # without the bounds of intervals
    assert values == pytest.approx([30, 17, 2, 19 / 17, -15 / 17, 0])

    journal_url = client.get(f"{url}journals/?q=even").context["table"].rows[0][0].url
    issues = client.get(journal_url).context["collapsed"][2].rows
    assert [(row[1], row[2], row[3].value, row[4].value) for row in issues] == [
        ("Automated", "2020", 8, 9),
        ("Automated", "2021", 9, 10),
        ("Manual", "2020", 15, 29),
        ("Manual", "2021", 15, 31),
    ]
    assert list_pmids(client, issues[0][3].url) == list(range(64, 96, 4))


def test_the_mtix_split_and_chosen_headings_are_kept(client, url, run_jobs):
    summary = Summary.objects.get()
    client.post(f"{url}change/", {"action": "split"})
    client.post(f"{url}change/", {"heading": "gout"})
    run_jobs()
    assert list(get_group_sizes(summary).values()) == [60, 30, 10]
    assert "The MTIX split is inferred" in client.get(url).text

    client.post(f"{url}edit/", {"splits_mtix": "on", "mtix_date": "2021-01-01"})
    run_jobs()
    assert get_group_sizes(summary) == {"Manual": 60, "Automated by MTIX": 40}
    assert download_rows(client, url, "chosen-headings")[0][2:6] == ["Gout", "Manual", "60", "60"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("group_by=period&periods=2021,2020&scope-methods=Manual", {"2021": 30, "2020": 30}),
        ("group_by=label&label=arm&reference=B", {"B": 75, "A": 25}),
        ("group_by=method&reference=automated", {"Automated": 40, "Manual": 60}),
        (
            "group_by=period&periods=2020,2021-2022&reference=2021-2022",
            {"2021–2022": 50, "2020": 50},
        ),
        ("group_by=source&sources=MEDLINE&sources=Local", {"MEDLINE": 100, "Local": 3}),
        (
            "group_by=query&query_0=odd[ti]&scope-methods=Manual",
            {"Other citations": 30, "odd[ti]": 30},
        ),
    ],
)
def test_other_groups_can_be_compared(client, run_jobs, fields, expected):
    if "Local" in fields:
        import_records(RECORDS[:3], source="Local")

    response = client.post("/summaries/new/", dict(QueryDict(f"name=Mine&{fields}").lists()))
    run_jobs()

    assert list(get_group_sizes(Summary.objects.get(name="Mine")).items()) == [*expected.items()]
    assert client.get(response.url).context["shown"].names == list(expected)


def test_a_reference_that_is_not_a_group_is_refused_or_reported(client, url, run_jobs):
    fields = {"name": "Mine", "group_by": "query", "query_0": "odd[ti]", "reference": "odd"}
    response = client.post("/summaries/new/", fields)
    assert "“odd” is not one of the groups: Other citations; odd[ti]." in response.text

    client.post(f"{url}edit/", {"reference": "Automated"})
    client.post(f"{url}change/", {"action": "split"})
    run_jobs()
    assert "There is no group “Automated”, so “Manual” is the reference." in client.get(url).text


def test_an_unknown_chosen_heading_gets_a_warning(client, url):
    response = client.post(f"{url}change/", {"heading": "Zinck"}, follow=True)
    assert "“Zinck” is not in the loaded MeSH" in response.text


def test_a_summary_is_renamed_and_listed(client, url):
    client.post(f"{url}rename/", {"name": "<b>Ours</b>"})

    assert "&lt;b&gt;Ours" in client.get("/profiles/").text


def test_the_report_accounts_for_every_record(client, url, run_jobs):
    unindexed = [Record(pmid=pmid, title="Not indexed") for pmid in (301, 302, 303)]
    import_records([*unindexed, *RECORDS[:5]])
    import_records([replace(each, method="") for each in RECORDS[:20]], source="MTI")
    client.post("/summaries/new/", {"name": "Years", "group_by": "period", "periods": "2020,2022"})
    fields = {"group_by": "query", "query_0": "odd[ti]", "query_1": "title[ti]"}
    client.post("/summaries/new/", {"name": "Queries", "scope-methods": "Manual"} | fields)
    run_jobs()

    def build_report(**lookup):
        shown = client.get(Summary.objects.get(**lookup).get_absolute_url()).context["shown"]
        return build_summary_report(shown, is_stale=False)

    report = build_report(is_default=True)
    assert report.counts == [
        ("Records imported", 128),
        ("Left out: further records of the same PMID, and deletion notices", 25),
        ("Distinct citations", 103),
        ("Left out: not indexed with MeSH", 3),
        ("Citations summarized", 100),
        ("In the group Manual", 60),
        ("In the group Automated", 40),
    ]
    methods = " ".join(report.methods)
    assert "indexing method: Manual (n = 60) and Automated (n = 40)." in methods
    # Two journals in two years. The five citations of Lone J are all Automated.
    assert "4 strata (each one year of one journal)" in methods
    assert "35 Automated and 60 Manual citations" in methods
    assert [count for _, count in build_report(name="Years").counts[2:]] == [103, 3, 50, 50, 50]
    assert [it for _, it in build_report(name="Queries").counts[2:]] == [103, 43, 60, 30, 30, 60]
    assert "Title 1" not in client.get(f"{url}?download=report.html").text


def test_citations_are_closed_during_possible_blind_work(client, url, assign_blind_work):
    assign_blind_work(1, is_queued=True)

    assert client.get(f"{url}citations/").status_code == 409
    assert client.get("/summaries/new/").status_code == 409


def test_the_headings_tab_is_over_used_tab_open_headings_if_none_is_under_used(client, url):
    def is_over_used_tab_open(reference):
        Summary.objects.update(definition={"reference": reference})
        update_summary(Summary.objects.get(), lambda *args: None)
        return client.get(f"{url}headings/").context["is_over_used"]

    # Only Manual citations have Zinc.
    assert not is_over_used_tab_open("Manual")
    assert is_over_used_tab_open("Automated")
