"""Creating a screening, planning its size, and what its screeners see."""

from math import ceil

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from statsmodels.stats import proportion

from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.selection import Selection
from surveys.review import actions, planner, reasons
from surveys.review.models import Review
from surveys.review.prefill import build_screening_url
from tests.review import cases
from tests.review.cases import PMID, QUESTION, make_record, make_screening, save_answers
from tests.review.test_actions import list_pmid_offsets, post_review
from tests.support.errors import expect_user_error


def store_methods():
    cases.load_mesh()
    cases.store_records(
        [make_record(n, method="Automated" if n < 3 else "Manual") for n in range(9)]
    )


def test_a_lone_librarian_screens_blind_and_reads_the_results(make_client, make_user):
    librarian = make_user("librarian", *Role)
    client = make_client(librarian)
    store_methods()
    fields = {"question": QUESTION, "size": 2, "by_method": "on", "reviewers": [librarian.pk]}
    pages = client.get(post_review(client, "screening", **fields).url).text
    review = Review.objects.get()
    for assignment in cases.list_assignments(review, librarian):
        pages += client.get(assignment.get_absolute_url()).text
        answer = "yes" if assignment.item.final.method == "Automated" else "no"
        client.post(assignment.get_absolute_url(), {"reason:0": answer, "submit": "on"})
        pages += client.get(cases.get_results_url(review), follow=True).text

    assert QUESTION in pages
    for hidden_text in (str(PMID)[:-1], "Automated", "Manual", "Albuterol", "data-terms"):
        assert hidden_text not in cases.remove_manual_link(pages)
    assert (review.population, review.at_random) == ({"Automated": 3, "Manual": 6}, True)

    results = client.get(cases.post_unblind(client, review).url).text
    assert "The answer is Yes for 33.3% (" in results


@pytest.mark.parametrize(
    ("side", "offsets", "question"),
    [
        ("carried", [0], "Is Malus right for this citation?"),
        ("lacked", [1], "Does this citation need Malus?"),
    ],
)
def test_heading_presets_select_and_ask(make_client, head, side, offsets, question):
    cases.load_mesh()
    cases.store_records([make_record(0, ["apple", "Humans"]), make_record(1, ["Humans"])])
    post_review(make_client(head), "heading", heading="Apple", side=side, shows_terms="on")
    review = Review.objects.get()

    assert (review.kind, review.question) == ("screening", question)
    assert list_pmid_offsets(review) == offsets
    assert [(term.name, term.side) for term in review.items.get().terms] == [
        ("Malus", side),
        ("Humans", "other"),
    ]


def test_a_misspelled_heading_is_not_lacked_by_every_citation(make_client, head):
    store_methods()
    response = post_review(make_client(head), "heading", heading="Humnas", side="lacked")

    assert "has no heading “Humnas”" in response.text
    assert not Review.objects.exists()


def test_a_link_or_a_post_fills_in_the_form_and_creates_nothing(make_client, head):
    store_methods()
    client = make_client(head)
    url = build_screening_url(Selection(year_from=2020), pmids=PMID, method=["Manual"], query="a")
    linked = client.get(url).context
    posted = post_review(client, "screening", prefill="on", question=QUESTION, pmids="1 2").context

    assert linked["final"]["query"].value() == "a"
    assert linked["form"]["pmids"].value() == str(PMID)
    assert [linked["final"][name].value() for name in ("year_from", "methods")] == [
        2020,
        ["Manual"],
    ]
    assert (posted["form"]["pmids"].value(), posted["form"].errors) == ("1 2", {})
    assert "is invalid" in client.get(url.replace("2020", "x"), follow=True).text
    assert not Review.objects.exists()


def test_an_answer_takes_three_queries_and_skips_submitted_citations(make_client, senior):
    review = make_screening([senior], [make_record(n) for n in range(3)])
    save_answers(review.assignments.get(position=1), ["no"])
    client, url = make_client(senior), f"/review/{review.pk}/3/"
    fields = {"next_position": client.get(url).context["next_pending_position"], "submit": "on"}
    with CaptureQueriesContext(connection) as queries:
        response = client.post(url, fields | {"reason:0": "yes"})

    assert response.url == f"/review/{review.pk}/2/?from=3"
    assert sum("review_" in query["sql"] for query in queries) == 3
    assert review.progress == (2, 3)


def test_reasons_are_normalized_and_default_to_no():
    lines = ["yes :  Case  report", "", "In vitro: cells", "No", "YES: case report", "Unsure:?"]
    labels = reasons.clean_screening_reasons(lines)

    assert labels == ["Yes: Case report", "No: In vitro: cells", "Unsure: ?"]
    assert reasons.clean_screening_reasons(labels) == labels
    assert reasons.build_screening_reason(labels[0]).code == "yes:case_report"
    with expect_user_error("error_code_count"):
        reasons.clean_screening_reasons("abcdefghij")
    with expect_user_error("error_code_too_long"):
        reasons.clean_screening_reasons(["x" * 41])


def test_a_screening_takes_only_its_own_answers(senior):
    review = make_screening([senior], error_codes=["Cell culture"])
    assignment = cases.list_assignments(review, senior)[0]
    with expect_user_error("answer_required"):
        save_answers(assignment)
    for codes, missed in [(["right"], []), (["yes:cell_culture"], []), (["no"], ["Child"])]:
        with expect_user_error("invalid_answer"):
            save_answers(assignment, codes, missed)
    save_answers(assignment, ["no:cell_culture"])
    with expect_user_error("error_code_in_use"):
        actions.edit_review(review=review, name="New", error_codes=["Yes: Cell culture"])


@pytest.mark.parametrize(("first", "second"), [(0.1, 0.25), (0.5, 0.45), (0.02, 0.2)])
def test_planned_sizes_match_statsmodels(first, second):
    assert planner.compute_comparison_size(first, second) == ceil(
        proportion.samplesize_proportions_2indep_onetail(first - second, second, 0.8)
    )
    assert planner.compute_precision_size(first, 0.05) == ceil(
        proportion.samplesize_confint_proportion(first, 0.05)
    )


@pytest.mark.parametrize(
    ("second_rate", "expected"),
    [("40", "Draw 388 of each method"), ("50", "two rates that differ"), ("nan", "0.1 to 99.9")],
)
def test_the_form_plans_the_size(make_client, head, second_rate, expected):
    store_methods()
    url = build_screening_url(first_rate=50, second_rate=second_rate, margin=5)

    assert expected in make_client(head).get(url).text
