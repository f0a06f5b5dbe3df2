import csv
from datetime import date

import pytest

from metrics.comparisons.actions import create_comparison, delete_comparison
from metrics.scoring.options import ScoringOptions
from metrics.search_loss.actions import create_analysis
from metrics.search_loss.models import Analysis, Kind
from metrics.search_loss.presets import PRESETS
from metrics.search_loss.queries import read_analysis_versions
from metrics.search_loss.report import build_loss_report
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.selection import Selection
from tests.review.cases import PMID, load_mesh, make_record

URL = "/search-loss/"


@pytest.fixture
def client(head, make_client):
    """Every title names Albuterol. Citations 0 and 1 have it, and 2, 3 and 4 have Asthma."""
    load_mesh()
    import_records(
        make_record(number, ["Albuterol" if number < 2 else "Asthma"], method=method)
        for number, method in enumerate(["Manual"] * 3 + ["Automated"] * 2)
    )
    return make_client(head)


@pytest.fixture
def run_analysis(client, run_jobs):
    def submit_and_wait(kind="overlap", **fields):
        url = client.post(f"{URL}?kind={kind}", fields).url
        assert client.get(url).context["job"].is_active
        run_jobs()
        return url

    return submit_and_wait


def download_rows(client, url, name):
    text = client.get(url, {"download": f"{name}.csv"}).getvalue().decode("utf-8-sig")
    return list(csv.reader(text.splitlines()))[1:]


def list_linked_numbers(client, cell):
    items = client.get(cell.url, follow=True).context["items"]
    return sorted(item.found.citation.pmid - PMID for item in items)


def test_each_count_leads_to_its_citations_and_to_a_screening(client, run_analysis):
    url = run_analysis(query="Albuterol[mh]", reference="salbutamol[ti]")
    report = client.get(url).context["presentation"]

    assert [row[:5] for row in download_rows(client, url, "methods")] == [
        ["Manual", "2", "1", "0", str(2 / 3)],
        ["Automated", "0", "2", "0", "0.0"],
        ["All", "2", "3", "0", "0.4"],
    ]
    assert list_linked_numbers(client, report.tables[0].rows[1][2]) == [3, 4]
    fields = client.get(report.screenings[1].url, follow=True).context["fields"]
    assert sorted(int(pmid) - PMID for pmid in fields["pmids"].split()) == [2, 3, 4]


def test_the_report_counts_from_imported_to_found(client, run_analysis):
    import_records([Record(pmid=PMID + 5, title="Salbutamol, not yet indexed")])
    run_analysis(query="Albuterol[mh]", reference="salbutamol[ti]")

    report = build_loss_report(Analysis.objects.get())

    assert [count for _, count in report.counts] == [6, 6, 6, 1, 5, 2]
    assert "finds 40.0% (11.8–76.9) of the 5 citations" in report.findings[0]  # Wilson, 2 of 5


def test_a_list_names_its_missing_pmids_and_is_counted_again_after_an_import(
    client, run_analysis, run_jobs
):
    url = run_analysis(query="Albuterol/", reference=f"PMID: {PMID}\r\n{PMID + 2}, 17")
    assert download_rows(client, url, "missing-pmids") == [["17"]]
    assert download_rows(client, url, "methods")[0][:4] == ["Manual", "1", "1", "1"]

    import_records([make_record(2, ["Albuterol"], method="Manual", revised=date(2025, 1, 1))])
    assert "report" not in client.get(url).context
    run_jobs()
    assert download_rows(client, url, "methods")[0][:4] == ["Manual", "2", "0", "1"]


def test_headings_in_titles_are_ranked_or_counted_singly(client, run_analysis):
    url = run_analysis("titles", **{"scope-methods": "Manual"})
    assert [row[:3] for row in download_rows(client, url, "headings")] == [["Albuterol", "3", "1"]]
    assert list_linked_numbers(
        client, client.get(url).context["presentation"].tables[1].rows[0][2]
    ) == [
        0,
        1,
        2,
    ]

    url = run_analysis("titles", heading="salbutamol")
    assert download_rows(client, url, "methods")[-1][:3] == ["All", "2", "3"]


def test_a_strategy_runs_on_both_sides_of_a_comparison(client, run_analysis, run_jobs, head):
    assert "No comparison to search yet" in client.get(URL, {"kind": "first_line"}).text
    first_lines = {0: "Asthma", 2: "Asthma", 3: "Cough"}  # citation 4 has no first line
    import_records((make_record(n, [name]) for n, name in first_lines.items()), source="MTI")
    comparison = create_comparison(
        first_line=Selection(source="MTI"), final=Selection(source="MEDLINE")
    )
    run_jobs()
    url = run_analysis("first_line", comparison=comparison.pk, query="exp Lung Diseases/")

    assert download_rows(client, url, "totals")[0][:4] == ["1", "1", "1", "0.5"]
    assert download_rows(client, url, "terms") == [["Asthma", "Not suggested", "1", "1"]]
    delete_comparison(comparison=comparison, user=head)
    assert client.get(url).status_code == 404


def test_the_form_takes_the_search_page_s_query_and_names_an_invalid_line(client):
    form = client.get(URL, {"q": "Asthma/", "method": "Manual"}).context
    assert (form["form"]["query"].value(), form["scope"]["methods"].value()) == (
        "Asthma/",
        ["Manual"],
    )

    page = client.post(URL, {"query": "Asthma/\nAsthmaa/", "reference": "asthma.ti."})
    assert page.context["form"].errors["query"][0].startswith("Line 2, column 1")
    assert not Analysis.objects.exists()


def test_a_comparison_with_scoring_options_cannot_be_searched(client, run_jobs):
    import_records([make_record(0, ["Albuterol", "Asthma"])], source="MTI")
    sides = {"first_line": Selection(source="MTI"), "final": Selection(source="MEDLINE")}
    plain, *others = (
        create_comparison(**sides, options=ScoringOptions(**options))
        for options in ({}, {"top_k": 1}, {"missing_as_empty": True})
    )
    run_jobs()

    for comparison in (plain, *others):
        client.post(f"{URL}?kind=first_line", {"comparison": comparison.pk, "query": "Asthma/"})

    assert [analysis.comparison for analysis in Analysis.objects.all()] == [plain]


def test_the_preset_without_a_text_query_says_what_text_only_counts(client):
    preset = PRESETS["animals-in-trials"]
    analysis = create_analysis(
        kind=Kind.OVERLAP, name=preset.name, query=preset.query, reference=preset.reference
    )
    Analysis.objects.update(
        input_versions=read_analysis_versions(analysis),
        result_json='{"type": "overlap", "by_method": {"Manual": [9, 1, 0]}}',
    )

    assert "Real animal studies among them" in client.get(analysis.get_absolute_url()).text
