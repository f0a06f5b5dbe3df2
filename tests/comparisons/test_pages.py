import csv
import html
import io
import random
import re
from collections import Counter
from datetime import date

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from msgspec.structs import replace

from metrics.comparisons import actions, drilldown, queries, reports, updating
from metrics.comparisons.models import Comparison, SystemComparison
from metrics.comparisons.side_by_side import list_systems
from metrics.scoring.options import ScoringOptions
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.selection import Selection
from surveys.review.models import Review
from tests.scoring.examples import build_records, generate_records

PAGES = ["", "groups/", "groups/?by=issue", "groups/?by=month", "groups/?by=batch"]
PAGES += ["fixes/", "levels/", "unresolved/"]


@pytest.fixture
def client(make_client, head):
    return make_client(head)


def download_rows(client, url, name="counts-by-citation"):
    response = client.get(f"{url}{'&' if '?' in url else '?'}download={name}.csv")
    return list(csv.DictReader(io.StringIO(b"".join(response).decode("utf-8-sig"))))


def test_a_head_makes_a_comparison_and_reads_it(release, client, run_jobs):
    import_records(build_records("Asthma; Drugs", journal="J Alpha").values(), source="MTI")
    import_records(build_records("Allergic Asthma; Drugs; Bees", title="<b>A title</b>").values())

    response = client.post("/comparisons/new/", {"first-source": "MTI", "final-source": "MEDLINE"})
    assert "Waiting for a worker" in client.get(response.url).text
    run_jobs()

    page = client.get(response.url).text
    assert "50.0% of the suggested headings" in page and "MeSH 2026" in page
    citations = client.get(f"{response.url}citations/").text
    assert "Asthma <small>Too broad for Allergic Asthma</small>" in citations
    assert "&lt;b&gt;A title" in citations


def test_dashboards_read_neither_term_sets_nor_citations(comparison, client):
    urls = [comparison.get_absolute_url() + page for page in PAGES]
    urls += [item.get_absolute_url() for item in comparison.rollups.distinct()[:3]]
    Comparison.objects.update(citations=1_000_000)

    with CaptureQueriesContext(connection) as captured:
        assert {client.get(url).status_code for url in urls} == {200}

    assert not [item for item in captured if re.search("termset|comparedcitation", item["sql"])]


def test_each_count_links_to_that_many_citations(comparison, client):
    page = client.get(f"{comparison.get_absolute_url()}fixes/").text
    links = re.findall(r'<a href="([^"]*(?:change|swapped_for)=[^"]*)">(\d+)</a>', page)

    assert len(links) > 30
    for url, count in links[::7] + [item for item in links if "swapped" in item[0]][:3]:
        assert len(download_rows(client, html.unescape(url))) == int(count), url


def test_each_group_of_reasons_links_to_its_citations_and_their_total(release, client, run_jobs):
    first = build_records("Asthma", "Asthma; Ethics", "Allergic Asthma", "Asthma")
    final = build_records("Allergic Asthma", "Allergic Asthma", "Asthma", "Asthma")
    import_records(first.values(), source="MTI")
    import_records(final.values())
    url = client.post("/comparisons/new/", {"first-source": "MTI", "final-source": "MEDLINE"}).url
    run_jobs()

    page = client.get(f"{url}why/", follow=True).text

    assert "50.0% were too broad, 25.0% too narrow, 0.0% related and 25.0% unrelated" in page
    for trait, pmids in {"too_broad": ["1", "2"], "too_narrow": ["3"], "unrelated": ["2"]}.items():
        link = f"{url}citations/?trait={trait}"
        assert f'<a href="{link}">{len(pmids)}</a>' in page
        assert [row["pmid"] for row in download_rows(client, link)] == pmids
        assert f"<h2>{len(pmids)} citation" in client.get(link).text


def test_the_form_starts_from_sources_that_share_citations(client):
    for source, start in (("Old", 5), ("New", 5), ("MEDLINE", 1), ("Apart", 9), ("MTI", 1)):
        import_records(build_records("Asthma", start=start).values(), source=source)

    context = client.get("/comparisons/new/").context

    assert context["pairs"] == [("MTI", "MEDLINE"), ("Old", "New")]
    assert context["chosen_pair"] == ("MTI", "MEDLINE")


def test_a_comparison_and_a_side_by_side_can_be_renamed(comparison, client):
    table = SystemComparison.objects.create(name="Old name")

    for row in (comparison, table):
        client.post(f"{row.get_absolute_url()}rename/", {"name": "New name"})
        row.refresh_from_db()

    assert (comparison.name, table.name) == ("New name", "New name")
    assert updating.is_current(comparison)


def test_reports_count_every_citation(comparison, run_jobs):
    import_records(generate_records(range(111, 144), 1).values(), source="Perfect")
    perfect = actions.create_comparison(
        first_line=Selection(source="Perfect"),
        final=Selection(source="MEDLINE"),
        options=ScoringOptions(top_k=50),
    )
    table = actions.create_system_comparison([comparison, perfect])
    run_jobs()
    for row in (comparison, perfect, table):
        row.refresh_from_db()

    report = reports.build_comparison_report(comparison, queries.get_summary(comparison))
    systems = list_systems(table, [comparison, perfect])
    side_by_side = reports.build_side_by_side_report(table, systems, is_current=True)

    # PMIDs 101 to 143, of which MEDLINE lacks 2 and MTI 3.
    *steps, changed, unchanged = (count for _, count in report.counts)
    assert (steps, changed + unchanged) == ([43, 2, 3, 38], 38)
    # Both systems have PMIDs 111 to 140.
    assert [count for _, count in side_by_side.counts] == [38, 8, 33, 3, 30]
    assert ["top 50." in text for text in side_by_side.methods[1:3]] == [False, True]
    assert " ".join(side_by_side.methods).count("Headings were matched") == 1
    heading_table, _, other_levels = side_by_side.sections[0].content
    assert [row[0] for row in heading_table.rows] == ["Headings"] * 2
    assert "Headings" not in [row[0] for row in other_levels.rows]


def test_group_and_trait_filters_select_their_citations(comparison):
    for rollup in comparison.rollups.all():
        assert (
            drilldown.CitationFilter(comparison, rollup).select_rows().count() == rollup.citations
        )
    first = generate_records(range(101, 141), 2, first_line=True)
    final = generate_records(range(103, 144), 1)
    tags = {"Humans", "Animals", "Male"}

    def get_names(record):
        return {heading.name for heading in record.terms.headings}

    rows = drilldown.CitationFilter(comparison, trait="check_tag").select_rows()
    assert {row.citation_id for row in rows} == {
        pmid for pmid in range(103, 141) if tags & get_names(first[pmid]) - get_names(final[pmid])
    }
    rows = drilldown.CitationFilter(comparison, trait="category_K").select_rows()
    assert {row.citation_id for row in rows} == {
        pmid
        for pmid in range(103, 141)
        if "Ethics" in get_names(first[pmid]) ^ get_names(final[pmid])
    }


def test_a_download_has_every_row_unrounded(comparison, client):
    rows = download_rows(
        client, f"{comparison.get_absolute_url()}groups/?by=issue", "counts-by-issue"
    )

    assert sum(int(row["Citations"]) for row in rows) == 38
    assert all(
        float(item["Precision"]) == int(item["Retained"]) / int(item["Suggested"]) for item in rows
    )


def test_comparison_pages_are_closed_during_blind_work(comparison, client, assign_blind_work):
    pages = [*PAGES, "citations/", "left-out/?why=final_only", "send/"]
    urls = [comparison.get_absolute_url() + page for page in pages]
    urls.append(f"{comparison.get_absolute_url()}citations/?download=counts-by-citation.csv")
    assert {client.get(url).status_code for url in urls} == {200}

    assign_blind_work(103)

    assert {client.get(url).status_code for url in urls} == {409}


def test_a_sample_or_chosen_citations_go_to_senior_review(comparison, client):
    url = f"{comparison.get_absolute_url()}send/"

    drawn = client.post(url, {"name": "Drawn", "size": 6, "seed": 1, "by_journal": "on"})
    client.post(f"{url}?pmid=104&pmid=105&pmid=1", {"name": "Chosen"})

    reviews = {review.name: review for review in Review.objects.all()}
    assert drawn.url == f"/reviews/{reviews['Drawn'].pk}/"
    assert (reviews["Drawn"].progress, reviews["Chosen"].progress) == ((0, 6), (0, 2))


def test_a_job_sends_the_sample_that_the_request_would(comparison, client, run_jobs, monkeypatch):
    url, form = f"{comparison.get_absolute_url()}send/", {"size": 3, "seed": 1}
    client.post(url, form | {"name": "Immediate"})
    monkeypatch.setattr("surveys.sampling.deferral.MAX_CITATIONS_IN_REQUEST", 2)

    progress_url = client.post(url, form | {"name": "Deferred"}).url
    immediate = Review.objects.get()
    run_jobs()

    deferred = Review.objects.get(name="Deferred")
    assert client.get(progress_url).url == f"/reviews/{deferred.pk}/"
    pmids = [set(each.items.values_list("citation", flat=True)) for each in (immediate, deferred)]
    assert pmids[0] == pmids[1]
    assert len(pmids[0]) == 3


@pytest.mark.parametrize("seed", range(2))
def test_sending_the_same_citations_again_opens_no_second_review(seed, comparison, client, senior):
    rng, urls_by_request = random.Random(seed), {}
    for _ in range(14):
        query, draw_seed = rng.choice(
            [("pmid=104&pmid=105", 0), ("pmid=105&pmid=104", 0), ("pmid=104", 0), ("", 1), ("", 2)]
        )
        reviewers = rng.choice([(), (senior.pk,)])
        form = {"name": "Review", "size": 3, "seed": draw_seed, "reviewers": reviewers}

        url = client.post(f"{comparison.get_absolute_url()}send/?{query}", form).url

        request = frozenset(query.split("&")), draw_seed, reviewers
        assert urls_by_request.setdefault(request, url) == url
        assert Review.objects.count() == len(urls_by_request)


def test_changed_citations_are_counted_and_listed_overall_and_by_group(comparison, client):
    url = comparison.get_absolute_url()
    unchanged = generate_records(range(103, 144), 1)
    import_records(
        [replace(unchanged[pmid], revised=date(2025, 1, 1)) for pmid in range(103, 113)],
        source="MTI",
    )
    updating.update_comparison(comparison)
    first = generate_records(range(101, 141), 2, first_line=True)
    changed = {
        pmid
        for pmid in range(113, 141)
        if {item.name for item in first[pmid].terms.headings}
        != {item.name for item in unchanged[pmid].terms.headings}
    }

    assert f"List the {len(changed)} changed" in client.get(url).text
    assert {
        int(row["pmid"]) for row in download_rows(client, f"{url}citations/?trait=changed")
    } == changed
    assert {
        row["Journal"]: int(row["Changed citations"])
        for row in download_rows(client, f"{url}groups/", "counts-by-journal")
    } == Counter(unchanged[pmid].journal for pmid in changed)


def test_side_by_side_replaces_fixed_results_only_when_asked(comparison, client, run_jobs):
    actions.set_auto_update(comparison=comparison, auto_update=False, user=None)
    import_records(generate_records(range(103, 144), 1).values(), source="Perfect")
    perfect = actions.create_comparison(
        first_line=Selection(source="Perfect"), final=Selection(source="MEDLINE")
    )
    url = actions.create_system_comparison([comparison, perfect]).get_absolute_url()
    run_jobs()
    assert "replaces the results of “MTI against MEDLINE”" in client.get(url).text
    assert Comparison.objects.get(pk=comparison.pk).updated_at == comparison.updated_at

    client.post(f"{url}change/")
    run_jobs()

    page = client.get(url).text
    assert "On 38 citations, Perfect has" in page and "Bring up to date" not in page


def test_systems_side_by_side_put_the_best_in_bold(comparison, client, run_jobs):
    import_records(generate_records(range(103, 144), 1).values(), source="Perfect")
    perfect = actions.create_comparison(
        first_line=Selection(source="Perfect", snapshot="earliest"),
        final=Selection(source="MEDLINE"),
    )
    run_jobs()

    response = client.post(
        "/comparisons/side-by-side/", {"comparisons": [comparison.pk, perfect.pk]}
    )
    run_jobs()

    page = client.get(response.url).text
    assert "On 38 citations, Perfect has the highest heading F1, 100.0%." in page
    assert set(re.findall(r"<strong>([\d.]+%).*?</strong>", page)) == {"100.0%"}
    links = set(re.findall(r'href="(/comparisons/\d+/citations/[^"]*)"', page))
    assert [len(download_rows(client, url)) for url in links] == [38, 38]  # Perfect has 41 in all
    assert client.get(f"{perfect.get_absolute_url()}citations/?shared_in=x").status_code == 409
    assert "?level=pair" in page and "?level=ancestor" not in page
    assert "Choose from 2" in client.post("/comparisons/side-by-side/", follow=True).text


def test_without_a_vocabulary_or_a_shared_citation_pages_say_so(client, run_jobs):
    for source, start in (("MEDLINE", 1), ("MTI", 1), ("Apart", 9)):
        import_records(build_records("Asthma", start=start).values(), source=source)
    shared, apart = (
        actions.create_comparison(
            first_line=Selection(source=item), final=Selection(source="MEDLINE")
        )
        for item in ("MTI", "Apart")
    )
    run_jobs()

    for page in PAGES:
        assert "to explain removed headings" in client.get(shared.get_absolute_url() + page).text
        assert "No citation has terms" in client.get(apart.get_absolute_url() + page).text


def test_an_invalid_query_string_causes_no_server_error(comparison, client):
    query_strings = [
        "group=x",
        "trait=x",
        "change=x",
        "heading=%00",
        "page=" + "9" * 30,
        "by=x",
        "order=x",
    ]
    for page in ("citations/", "groups/", "group/", "left-out/", "send/"):
        for query in query_strings:
            assert client.get(f"{comparison.get_absolute_url()}{page}?{query}").status_code < 500
