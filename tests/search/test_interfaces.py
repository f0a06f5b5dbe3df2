"""The search page, its downloads, the command, the API and `Selection.query`."""

import csv
import html
import io
import json
import re

import lxml.html
import pytest
from django.core.management import call_command
from django.test import Client

from metrics.api import tokens
from metrics.comparisons.actions import create_comparison
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats import read_latest_records
from mtifl_eval.citations.formats.mapping import ReadOptions
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from mtifl_eval.citations.forms import SelectionForm
from mtifl_eval.citations.models import Batch
from mtifl_eval.citations.selection import Selection, select_all_snapshots, select_term_sets
from mtifl_eval.mesh.actions import store_vocabulary
from mtifl_eval.search.index import stored
from mtifl_eval.search.links import build_search_url
from surveys.sampling.models import Sample
from tests.citations.factories import make_record
from tests.search.vocabulary import VOCABULARY
from tests.support.errors import expect_user_error

STRATEGY = "exp Neoplasms/\nsyndrome.ti.\n1 or 2"


@pytest.fixture
def client(head, make_client):
    """Citation 2 was automatically indexed with Tumors, and then curated to Asthma."""
    store_vocabulary(VOCABULARY, file_name="desc.xml")
    import_records(
        [
            make_record(1, "Humans", title="Sjögren's <b>syndrome", year=2019, journal="Gut"),
            make_record(2, "Tumors", title="=IL-6 syndrome", year=2021, method="Automated"),
            Record(
                pmid=3, terms=Terms((Heading("D008175", starred=True),)), journal="Gut Microbes"
            ),
            make_record(4, title="Awaiting indexing"),
        ]
    )
    import_records([make_record(2, "Asthma/*genetics", on="2024-01-01", method="Curated")])
    import_records([make_record(1, "Asthma")], source="Ours", is_model=True)
    return make_client(head)


def list_pmids(response):
    return [int(pmid) for pmid in re.findall(r'href="/citations/(\d+)/"', response.text)]


def follow_link(client, response, label):
    (url,) = re.findall(rf'href="([^"]*)"[^>]*>{label}', response.text)
    return client.get(f"/citations/{html.unescape(url)}")


def submit_form(client, response, **fields):
    form = response.text[response.text.index('<form class="panel') :]
    hidden = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', form)
    data = {name: html.unescape(value) for name, value in hidden} | fields
    return client.post(re.search('action="([^"]*)"', form)[1], data)


def test_each_filter_narrows_the_query(client):
    cases = [
        ({}, [4, 3, 2, 1]),
        ({"q": "PMID: 1, 3 77"}, [3, 1]),
        ({"q": "1 2", "year": "2021"}, [2]),
        ({"q": "syndrome sjogren"}, [1]),
        ({"q": STRATEGY, "line": "1"}, [3]),
        ({"q": STRATEGY, "heading": "asthma"}, [2]),
        ({"q": "Asthma/", "source": "Ours"}, [1]),
        ({"q": "Neoplasms[mh]", "method": "Automated"}, [2]),
        ({"method": "-"}, [3, 1]),
        ({"journal": "gut"}, [1]),
        ({"journal": "microb"}, [3]),
        ({"batch": Batch.objects.order_by("pk")[1].pk}, [2]),
        ({"q": "syndrome", "selection": '{"query": "Humans/"}'}, [1]),
    ]
    for parameters, expected in cases:
        assert list_pmids(client.get("/citations/", parameters)) == expected, parameters
    assert client.get("/citations/", {"q": "2"}).url == "/citations/2/"


def test_an_invalid_parameter_is_explained(client):
    for query in [
        *("year=soon", "journal=Nature", "batch=x", "heading=Astma", f"q={'9' * 30}"),
        *("without=x", "syntax=x", "selection=x", 'selection={"journals":[99999999999999999999]}'),
        *('selection={"query":"Astma/"}', "q=Astma/&download=citations.csv", "stored=gone"),
    ]:
        page = client.get(f"/citations/?{query}", follow=True).text
        assert re.search("invalid-feedback|alert-danger", page), query


def test_matches_are_highlighted_in_escaped_text(client):
    page = client.get("/citations/", {"q": STRATEGY}).text

    assert "The strategy finds 3 citations" in page
    assert "&lt;b&gt;<mark>syndrome</mark>" in page
    assert "<mark>*Lung Neoplasms</mark>" in page


def test_a_strategy_can_be_run_without_its_failed_lines(client):
    response = client.get("/citations/", {"q": f"{STRATEGY}\nlimit 3 to french"})

    assert list_pmids(response) == []
    assert "Line 4, column 12: The limit “french”" in response.text
    assert list_pmids(follow_link(client, response, "Run without this line")) == [3, 2, 1]


def test_a_long_list_of_pmids_is_paged_and_names_the_missing(client):
    import_records(make_record(pmid, title="Wheeze") for pmid in range(101, 161))
    text = "\r\n".join(map(str, range(101, 5001)))
    response = client.post("/citations/", {"q": text}, follow=True)

    assert list_pmids(response) == list(range(160, 110, -1))
    assert "4,840 PMIDs not found" in response.text
    missing = follow_link(client, response, "Download the list").getvalue().split()[1:]
    assert list(map(int, missing)) == list(range(161, 5001))


def test_downloads_contain_the_terms_and_can_be_read_again(client, tmp_path):
    def download_file(name):
        return client.get("/citations/", {"q": STRATEGY, "download": name}).getvalue()

    rows = list(csv.DictReader(io.StringIO(download_file("citations.csv").decode("utf-8-sig"))))
    assert [rows[1][name] for name in ("Title", "Indexing method", "MeSH headings")] == [
        *("'=IL-6 syndrome", "Curated", "Asthma/*genetics")
    ]
    assert download_file("lines.csv").splitlines()[-1] == b"3,1 or 2,3,1,2,"
    for name in ("citations.csv", "citations.xlsx", "citations.ris"):
        (tmp_path / name).write_bytes(download_file(name))
        options = ReadOptions(get_vocabulary=lambda: VOCABULARY)
        records = read_latest_records([tmp_path / name], options).records
        assert sorted(records) == [1, 2, 3], name
        assert records[2].terms == make_record(2, "Asthma/*genetics").terms, name


def test_results_become_a_sample_or_start_a_screening(client):
    response = client.get("/citations/", {"q": "syndrome.ti."})
    submit_form(client, follow_link(client, response, "Save as a sample"), name="Syndromes")
    screening = client.post("/reviews/new/screening/", response.context["screening_fields"])

    assert Sample.objects.get().description == "Search results:\nsyndrome.ti."
    assert {member.citation_id for member in Sample.objects.get().members.all()} == {1, 2}
    assert re.search(r"<textarea[^>]*query[^>]*>\s*syndrome.ti.", screening.text)


def test_one_line_of_a_strategy_is_passed_on_as_pmids(client):
    response = client.get("/citations/", {"q": STRATEGY, "line": "2", "method": "Curated"})
    submit_form(client, follow_link(client, response, "Save as a sample"), name="Line 2")
    screening = submit_form(client, follow_link(client, response, "Start a screening"))

    assert Sample.objects.get().description.startswith("Search results; line 2; Curated:\n")
    assert re.search(r'<textarea name="pmids"[^>]*>\s*2<', screening.text)


def test_a_mistyped_field_names_the_nearest_one(client):
    assert "Nearest: [tiab]." in client.get("/citations/", {"q": "zinc[tiabb]"}).text


def test_the_command_prints_counts_and_fails_on_a_line_with_an_error(client, tmp_path, capsys):
    path = tmp_path / "strategy.txt"
    path.write_text(STRATEGY.replace("\n", "\r\n"), encoding="utf-16")
    call_command("search", "--file", str(path), "--json")
    result = json.loads(capsys.readouterr().out)
    assert (result["count"], result["by_method"]) == (3, {"Unknown": 2, "Curated": 1})
    assert [line["count"] for line in result["lines"]] == [1, 2, 3]

    call_command("search", "Asthma/", "--source", "ours", "--export", "pmids")
    assert capsys.readouterr().out == "1\n"
    with expect_user_error("unknown_heading", "Line 2, column 1"):
        call_command("search", "Humans/\nAstma/")


def test_hidden_citations_are_neither_counted_nor_told_from_missing_ones(
    client, head, assign_blind_work
):
    api = Client(headers={"Authorization": f"Bearer {tokens.create_token(user=head, name='T')}"})

    def post_query(query):
        return api.post("/api/v1/search", {"query": query}, "application/json").json()

    assert post_query(STRATEGY)["pmids"] == [3, 2, 1]
    assert api.get("/api/v1/search", {"query": STRATEGY, "offset": 2}).json()["pmids"] == [1]
    assign_blind_work(2)
    assert post_query(STRATEGY)["by_method"] == {"Unknown": 2}
    assert post_query("2 1 77")["missing_pmids"] == [2, 77]
    assert "Curated" not in client.get("/citations/", {"q": STRATEGY}).text


def test_a_query_selects_among_the_chosen_term_sets(client):
    def list_selected(function=select_term_sets, **fields):
        term_sets = function(Selection(**fields)).order_by("citation", "rank")
        return list(term_sets.values_list("citation", "method"))

    assert list_selected(query="Neoplasms[mh]") == [(3, "")]
    assert list_selected(query="Neoplasms[mh]", snapshot="earliest") == [(2, "Automated"), (3, "")]
    assert list_selected(select_all_snapshots, query="Asthma/") == [
        (2, "Automated"),
        (2, "Curated"),
    ]
    assert Selection(source="MEDLINE").to_json() == {"source": "MEDLINE"}
    assert SelectionForm({"query": "Humans/\r\n1"}).errors == {}
    assert "Line 2, column 1" in SelectionForm({"query": "Humans/\nAstma/"}).errors["query"][0]


def test_a_standing_comparison_follows_its_query(client, run_jobs):
    final = Selection(source="MEDLINE", query="syndrome[ti]")
    comparison = create_comparison(
        first_line=Selection(source="Ours"), final=final, auto_update=True
    )
    run_jobs()
    import_records([make_record(5, "Asthma", title="A syndrome")])
    import_records([make_record(pmid, "Asthma") for pmid in (3, 5)], source="Ours", is_model=True)
    run_jobs()

    page = client.get(f"{comparison.get_absolute_url()}citations/?download=counts-by-citation.csv")
    assert sorted(row.split(b",")[0] for row in page.getvalue().splitlines()[1:]) == [b"1", b"5"]


def test_an_index_that_is_behind_is_announced_and_never_selects_or_exports(client, monkeypatch):
    url = build_search_url("Humans/")
    assert "being updated" not in client.get(url).text
    import_records([make_record(5, "Humans")])
    monkeypatch.setattr(stored, "MAX_INLINE_RECORDS", 0)

    assert "being updated" in client.get(url).text
    assert "being updated" in client.get(f"{url}&download=citations.csv").text
    with expect_user_error("search_index_behind"):
        select_term_sets(Selection(query="Humans/"))


def test_the_report_counts_what_was_searched_and_omits_hidden_citations(client, assign_blind_work):
    def read_report():
        page = client.get("/citations/", {"q": STRATEGY, "download": "report.html"}).text
        return " ".join(lxml.html.fromstring(page).text_content().split())

    report = read_report()
    assert "The search finds 3 of 4 citations (75.0%)." in report
    assert "We imported 5 records from 2 files" in report  # not the model's suggestions
    assert "giving 4 distinct citations" in report

    assign_blind_work(3)

    assert "The search finds 2 of 3 citations (66.7%)." in read_report()
