import io
from datetime import date

import pytest
from django.urls import reverse

from mtifl_eval.citations.actions import remove_batch
from mtifl_eval.citations.models import Batch, Citation, TermSet
from mtifl_eval.jobs.actions import retry_job
from mtifl_eval.pubmed import actions, eutils, fetching, searching
from mtifl_eval.pubmed.models import Fetch, MissingRecord
from tests.browser import assert_accessible
from tests.pubmed.eutils import FakeRecord

PUBMED_CSV = (
    "\ufeffPMID,Title,Authors,Citation,First Author,Journal/Book,Publication Year,Create Date\r\n"
    '"16","One, two","A B, C D.","J. 2020","A B","J","2020","2019/03/30"\r\n'
    '"17","Three","A B.","J. 2021","A B","J","2021","2020/03/30"\r\n'
)


def run_pmid_fetch(pmids, admin, run_jobs, **options):
    fetch = actions.fetch_pmids(pmids=pmids, user=admin)
    run_jobs(**options)
    return Fetch.objects.get(pk=fetch.pk)


def test_every_pmid_is_accounted_for(pubmed, admin, run_jobs):
    unmarked = FakeRecord(method="", indexed=date(2015, 1, 1))
    pubmed.papers = {13: FakeRecord(is_book=True), 15: unmarked, 16: FakeRecord()}

    fetch = run_pmid_fetch([13, 15, 16, 17], admin, run_jobs)

    assert (fetch.requested, fetch.returned, fetch.missing) == (4, 3, [17])
    assert (fetch.batch.state, fetch.batch.added, fetch.batch.skipped) == ("done", 2, 1)
    assert dict(TermSet.objects.values_list("citation", "method")) == {
        15: "Manual",
        16: "Automated",
    }
    assert Citation.objects.get(pk=16).title == "An invented café study"


def test_an_empty_set_lists_all_as_not_returned(pubmed, admin, run_jobs):
    fetch = run_pmid_fetch([16, 17], admin, run_jobs)

    assert (fetch.finished, fetch.missing, fetch.batch) == (True, [16, 17], None)


def test_a_failed_fetch_shows_its_cause_and_resumes(
    pubmed, admin, run_jobs, make_client, monkeypatch
):
    monkeypatch.setattr(fetching, "PMIDS_PER_REQUEST", 2)
    pubmed.papers = dict.fromkeys([1, 2, 4], FakeRecord())
    pubmed.script = [None, *[(200, "")] * 4]

    fetch = run_pmid_fetch([1, 2, 3, 4], admin, run_jobs, may_fail=True)

    assert "the reply was empty" in make_client(admin).get(fetch.get_absolute_url()).text
    assert not Batch.objects.exists()

    pubmed.requests.clear()
    retry_job(job=fetch.job)
    run_jobs()

    fetch.refresh_from_db()
    assert pubmed.list_requested_pmids() == [3, 4]
    assert (fetch.batch.added, fetch.missing) == (3, [3])


def test_a_capped_list_is_never_shown_as_complete(
    pubmed, admin, run_jobs, make_client, monkeypatch
):
    monkeypatch.setattr(eutils, "SEARCH_CAP", 3)
    monkeypatch.setattr(searching, "SEARCH_CAP", 3)
    pubmed.papers, pubmed.ignores_filters = dict.fromkeys(range(1, 6), FakeRecord()), True

    fetch = actions.fetch_query(term="asthma", user=admin)
    run_jobs()

    page = make_client(admin).get(fetch.get_absolute_url()).text
    assert "only 3 of 5 matches. They are not a random sample." in page
    assert Batch.objects.get().name == "asthma (only 3 of 5)"


def test_pubmeds_csv_and_a_pasted_list_are_fetched_together(pubmed, admin, run_jobs, make_client):
    file = io.BytesIO(PUBMED_CSV.encode())
    file.name = "csv-asthma-set.csv"

    form = {"list-pasted": "PMID: 15\n16", "list-file": file}
    make_client(admin).post(reverse("pubmed:by_pmids"), form)
    run_jobs()

    assert pubmed.list_requested_pmids() == [15, 16, 17]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"list-pasted": "16\nPMC123"}, "Line 2: “PMC123” is not a PMID."),
        ({"list-pasted": " "}, "Paste some PMIDs"),
        ({"list-file": io.BytesIO(b"%PDF-1.7")}, "but a PDF"),
    ],
)
def test_an_invalid_list_is_reported_and_creates_no_fetch(
    pubmed, admin, make_client, form, message
):
    assert message in make_client(admin).post(reverse("pubmed:by_pmids"), form).text
    assert not Fetch.objects.exists()


def test_a_stored_pmid_is_marked_for_as_long_as_pubmed_omits_it(
    pubmed, admin, run_jobs, make_client
):
    def download_marked_pmids():
        response = make_client(admin).get("/pubmed/?download=no-longer-in-pubmed.csv")
        return [row.split(",")[0] for row in response.getvalue().decode().splitlines()[1:]]

    pubmed.papers = {16: FakeRecord(), 17: FakeRecord()}
    first_fetch = run_pmid_fetch([16, 17], admin, run_jobs)
    pubmed.papers = {}
    run_pmid_fetch([16, 17, 18], admin, run_jobs)

    assert download_marked_pmids() == ["16", "17"]
    assert 'href="/citations/16/"' in make_client(admin).get("/pubmed/").text
    assert Citation.objects.get(pk=16).missing_from_pubmed.since == first_fetch.day
    notice = f"has not returned this PMID since {first_fetch.day.day} {first_fetch.day:%b %Y}."
    assert notice in make_client(admin).get("/citations/16/").text

    pubmed.papers = {16: FakeRecord()}
    run_pmid_fetch([16], admin, run_jobs)
    assert "has not returned" not in make_client(admin).get("/citations/16/").text
    assert download_marked_pmids() == ["17"]

    remove_batch(batch=first_fetch.batch, user=admin)
    run_jobs()
    assert download_marked_pmids() == []


def test_a_failed_fetch_marks_nothing(pubmed, admin, run_jobs):
    pubmed.papers = {16: FakeRecord()}
    run_pmid_fetch([16], admin, run_jobs)
    pubmed.script = [(400, "<ERROR>Timeout</ERROR>")] * 4

    assert "“Timeout”" in run_pmid_fetch([16], admin, run_jobs, may_fail=True).job.error
    assert not MissingRecord.objects.exists()


def test_a_queued_pmid_is_not_listed(pubmed, admin, run_jobs, make_client, assign_blind_work):
    pubmed.papers = {31415926: FakeRecord()}
    run_pmid_fetch([31415926], admin, run_jobs)
    pubmed.papers = {}
    urls = ["/pubmed/", run_pmid_fetch([31415926], admin, run_jobs).get_absolute_url()]
    client = make_client(admin)
    assert all("31415926" in client.get(url).text for url in urls)

    assign_blind_work(31415926, is_queued=True)

    for response in map(client.get, urls):
        assert response.status_code == 200 and "31415926" not in response.text


def test_a_fetch_is_closed_during_blind_work(
    pubmed, admin, run_jobs, make_client, assign_blind_work
):
    fetch = run_pmid_fetch([31415926], admin, run_jobs)
    assert "31415926" in make_client(admin).get(fetch.get_absolute_url()).text

    assign_blind_work(31415926)

    assert make_client(admin).get(fetch.get_absolute_url()).status_code == 409


def test_an_admin_saves_a_query_and_reads_its_result(pubmed, admin, run_jobs, make_page):
    pubmed.papers = {16: FakeRecord(), 17: FakeRecord()}
    pubmed.notes = "<ErrorList><PhraseNotFound>&lt;b&gt;asthmq</PhraseNotFound></ErrorList>"
    page = make_page(admin)
    page.goto(reverse("pubmed:index"))
    assert pubmed.requests == []

    page.get_by_label("Query").fill("asthma OR <b>asthmq")
    page.get_by_label("Run").select_option("Every week")
    page.get_by_role("button", name="Search and fetch").click()
    page.wait_for_url("**/pubmed/*/")
    url = page.url
    page.goto("about:blank")  # the page reloads itself when the job ends, which aborts a reload
    run_jobs()
    page.goto(url)

    text = page.locator("main").inner_text()
    assert "PubMed returned 2 of the 2 records" in text
    assert "Not found in PubMed: <b>asthmq" in text
    assert '"asthma"[MeSH Terms]' in text
    assert_accessible(page)
    page.goto(reverse("pubmed:index"))
    page.locator("#saved-queries summary").click()
    page.get_by_role("button", name="Pause").click()
    page.get_by_text("Paused").wait_for()
    page.locator("#saved-queries summary").click()
    page.get_by_role("button", name="Resume").wait_for()
    assert_accessible(page)
