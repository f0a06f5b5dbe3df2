from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from metrics.scoring.profiles import Article, compute_article_profile
from metrics.summaries.models import Profile
from metrics.summaries.reports import build_profile_report
from metrics.summaries.tables import ProfileTables, describe_difference, describe_top_journal
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats.records import Concept, Heading, Record, Terms
from mtifl_eval.citations.models import Citation
from tests.scoring.examples import generate_records, parse_terms

GROUPS = {"first-methods": "Manual", "first-name": "Human", "second-methods": "Automated"}


@pytest.fixture
def client(make_client, head):
    import_records(generate_records(range(1, 31), 1, method="Manual").values())
    import_records(generate_records(range(31, 51), 2, method="Automated").values())
    return make_client(head)


def test_an_issue_counts_substances_and_true_scrs_apart():
    chemical = Terms((Heading("", "Drugs"),), (Concept("C1"),), (Concept("C1"), Concept("D8")))
    articles = [
        Article("J", "9", item) for item in (chemical, parse_terms("*A; B/*genetics; C"), None)
    ]

    result = compute_article_profile(
        [Article("J", "10", chemical), *articles, Article("", "9", chemical)], []
    )

    assert result["groups"][0] == {"citations": 3, "not_indexed": 1, "no_journal": 1}
    assert result["journals"][0]["groups"][0]["issues"][0] == {
        "issue": "9",
        "articles": 2,
        "mesh": 4,
        "im": 2,
        "substances": 2,
        "scrs": 1,
        "mesh_mean": 2,
        "mesh_sd": approx(2**0.5),
        "im_mean": 1,
        "im_sd": approx(2**0.5),
    }


def test_a_head_profiles_journals_down_to_their_articles(client, run_jobs, assign_blind_work):
    response = client.post("/profiles/new/", GROUPS)
    run_jobs()

    assert "Human: 30 counted, none left out." in client.get(response.url).text
    assert len(b"".join(client.get(f"{response.url}?download=issues.csv")).splitlines()) == 1 + 8
    journal = f"{response.url}journals/{Citation.objects.get(pk=1).journal_id}/"
    assert "2024;5(1)" in client.get(journal).text
    assert "Invented title 1<" in client.get(f"{journal}articles/?group=0").text
    assert "Invented title 1<" not in client.get(f"{journal}articles/?group=1").text
    assign_blind_work(1)
    assert client.get(f"{journal}articles/?group=0").status_code == 409


def test_a_profile_says_when_it_is_out_of_date(client, run_jobs):
    response = client.post("/profiles/new/", GROUPS)
    run_jobs()
    import_records(generate_records([99], 3, method="Manual").values())
    assert "Out of date" in client.get(response.url).text

    client.post(f"{response.url}change/")
    run_jobs()

    assert "Human: 31 counted" in client.get(response.url).text


def test_the_report_counts_each_group(client, run_jobs):
    import_records([Record(pmid=99, method="Manual", terms=parse_terms("Gout"))])
    url = client.post("/profiles/new/", GROUPS).url
    run_jobs()
    client.post(f"{url}rename/", {"name": "Ours"})

    report = build_profile_report(Profile.objects.get(), is_stale=False)

    assert report.title == "Ours"
    assert [count for _, count in report.counts] == [51, 31, 1, 30, 20, 20]
    assert "Left out: with no journal" in client.get(f"{url}?download=report.html").text


def test_two_equal_groups_are_refused(client):
    assert "same citations" in client.post("/profiles/new/", {"first-name": "A"}).text
    assert not Profile.objects.exists()


def build_articles(journal, heading_counts):
    """Return an article for each count, alternating between two issues."""
    return [
        Article(journal, str(index % 2), Terms(tuple(Heading("", str(n)) for n in range(count))))
        for index, count in enumerate(heading_counts)
    ]


def test_a_small_journal_is_not_ranked_first():
    first = build_articles("Tiny", [30, 30, 31]) + build_articles("Large", [12, 13] * 10)
    second = build_articles("Tiny", [2, 2]) + build_articles("Large", [5, 6] * 9)

    large, tiny = compute_article_profile(first, second)["journals"]

    assert tiny["per_article_tests"]["mesh"]["p"] < large["per_article_tests"]["mesh"]["p"]
    assert "12.50 headings in “A”, against 5.50 in “B” (20 and 18 articles" in describe_top_journal(
        large, "AB", 1
    )
    assert describe_top_journal(tiny, "AB", 0).startswith("No journal can be tested")


def test_a_journal_that_is_too_small_has_no_bold_p_value():
    [journal] = compute_article_profile(
        build_articles("J", [22, 23] * 2), build_articles("J", [5, 6] * 5)
    )["journals"]

    cell = ProfileTables([journal], "AB").build_tests().rows[1][-1]
    assert cell.value < 0.05
    assert not cell.bold
    assert describe_difference(journal, "AB").startswith("With 4 articles in “A” and 10 in “B”, no")


def test_the_headline_allows_for_the_number_of_journals():
    [journal] = compute_article_profile(
        build_articles("J", [12, 13] * 5), build_articles("J", [5, 6] * 5)
    )["journals"]
    # t = 7 / sqrt(0.5) on 2 degrees of freedom, so p = 1 - sqrt(98 / 100) = 0.01005.

    assert describe_top_journal(journal, "AB", 2).startswith("The clearest difference is in J.")
    assert describe_top_journal(journal, "AB", 3).startswith(
        "No journal differs by more than chance"
    )


heading_counts = st.lists(st.integers(1, 20), min_size=1, max_size=16)


@given(st.lists(st.tuples(heading_counts, heading_counts), min_size=1, max_size=4))
def test_a_headline_names_only_a_journal_with_ten_articles_in_each_group(counts_by_journal):
    groups = [
        [item for index, counts in enumerate(group) for item in build_articles(f"J{index}", counts)]
        for group in zip(*counts_by_journal, strict=True)
    ]

    text = describe_top_journal(compute_article_profile(*groups)["journals"][0], "AB", 1)

    for index, counts in enumerate(counts_by_journal):
        assert f"J{index}" not in text or min(map(len, counts)) >= 10


def test_a_group_with_no_source_counts_no_machine_suggestions(client, run_jobs):
    suggestions = generate_records(range(1, 31), 3, first_line=True, revised=date(2026, 1, 1))
    import_records(suggestions.values(), source="MTI")

    client.post("/profiles/new/", {"first-year_from": 2024, "second-year_to": 2023})
    run_jobs()

    assert [group.source for group in Profile.objects.get().groups] == ["MEDLINE", "MEDLINE"]
