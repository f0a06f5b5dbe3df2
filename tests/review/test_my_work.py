"""The reviews that My work lists."""

from surveys.review import actions
from tests.review.cases import (
    ANSWERS,
    list_assignments,
    make_analysis,
    post_unblind,
    save_answers,
)

RESULT_URL_NAMES = ["review", "citations", "agreement", "csv"]
ACCEPT_JSON = {"headers": {"Accept": "application/json"}}


def test_my_work_lists_a_review_with_citations_left_before_a_submitted_one(make_client, senior):
    submitted = make_analysis([senior], count=1)
    save_answers(list_assignments(submitted, senior)[0], ANSWERS)
    pairs = submitted.items.values_list("first_line", "final")
    actions.create_analysis(name="Second", pairs=list(pairs), reviewers=[senior])

    page = make_client(senior).get("/work/").text

    assert page.index("0 of 1 submitted") < page.index("1 of 1 submitted")


def test_a_submitted_analysis_stays_listed_until_its_reviewer_finishes(
    make_client, senior, colleague
):
    review, client = make_analysis([senior, colleague], count=1), make_client(senior)
    save_answers(list_assignments(review, senior)[0], ANSWERS)
    assert "Finish and see the results" in client.get("/work/").text

    post_unblind(client, review)
    assert "Nothing is waiting for you" in client.get("/review/", follow=True).text
