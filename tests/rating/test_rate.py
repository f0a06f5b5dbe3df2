import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from django.db import IntegrityError, connection, transaction
from django.test import Client
from django.utils.html import escape

from mtifl_eval.accounts.models import Role
from surveys.rating.answers import RaterAnswer, load_answer, record_answer
from surveys.rating.lifecycle import close_study
from surveys.rating.models import Assignment, EarlierAnswer, Item, Rating
from surveys.rating.questions import INSTRUCTIONS, ROYS_QUESTIONS, SCALE
from surveys.rating.raters import withdraw_rater
from tests.rating.studies import create_open_study, get_queue, post_answer


@pytest.fixture
def ann(study, raters, make_client):
    return make_client(raters[0])


@pytest.fixture
def queue(study, raters):
    return get_queue(study, raters[0])


def reload_answer(assignment):
    return load_answer(Assignment.objects.get(pk=assignment.pk))


def test_the_screen_is_roys_figure_1_with_scrs(ann, queue):
    page = ann.get("/rate/").text

    for text in [INSTRUCTIONS, *(q.text for q in ROYS_QUESTIONS), *SCALE.values(), "fenoterol"]:
        assert text in page
    assert queue[0].item.title in page


def test_one_request_saves_and_brings_the_next_citation(ann, queue, django_assert_max_num_queries):
    marks = {"objections": ["*Lung", "fenoterol"], "missing": ["Child; Adult", "Child"]}
    with django_assert_max_num_queries(10):
        reply = post_answer(ann, queue[0], comment=" Thin. ", shown=int(time.time()) - 40).json()

    assert (reply["assignment"], reply["done"], reply["total"]) == (str(queue[1].key), 1, 8)
    assert queue[1].item.title in reply["html"]
    assert reload_answer(queue[0]) == RaterAnswer({"mesh": 2, "im": 1}, comment="Thin.")
    assert 40 <= Assignment.objects.get(pk=queue[0].pk).seconds < 100

    post_answer(ann, queue[1], **marks)
    assert reload_answer(queue[1]).objections == ["*Lung", "fenoterol"]
    assert reload_answer(queue[1]).missing == ["Child", "Adult"]
    assert queue[2].item.title in ann.get("/rate/").text


def test_a_retry_changes_nothing_and_a_new_answer_keeps_the_old(
    ann, queue, head, make_client, study
):
    post_answer(ann, queue[0])
    assert post_answer(ann, queue[0]).json()["done"] == 1
    assert not EarlierAnswer.objects.exists()

    assert post_answer(ann, queue[0], mesh=5).json()["done"] == 1
    assert reload_answer(queue[0]).ratings == {"mesh": 5, "im": 1}
    history = make_client(head).get(f"/studies/{study.pk}/changes/?download=changed-answers.csv")
    assert (
        "MeSH terms: Somewhat Agree; Major topics: Strongly Agree,"
        "MeSH terms: Strongly Disagree; Major topics: Strongly Agree"
    ) in b"".join(history).decode()


def test_a_skip_needs_a_reason_and_can_be_rated_later(ann, queue):
    assert post_answer(ann, queue[0], skip="because").status_code == 409
    post_answer(ann, queue[0], skip="subject", im="")
    assert reload_answer(queue[0]) == RaterAnswer(skip_reason="subject")

    post_answer(ann, queue[0])
    assert reload_answer(queue[0]) == RaterAnswer({"mesh": 2, "im": 1})


def test_a_bad_answer_is_refused_and_nothing_is_stored(ann, queue):
    faults = [
        ("mesh", 9),
        ("mesh", 0),
        ("im", ""),
        ("im", "two"),
        ("comment", "x" * 5001),
        ("comment", "a\0b"),
        ("missing", "a\0b"),
        ("objections", "Not on this citation"),
        ("assignment", "nonsense"),
    ]
    for (name, value), accept in product(faults, ["application/json", "text/html"]):
        data = {"assignment": queue[0].key, "mesh": 2, "im": 1, name: value}
        assert ann.post("/rate/answer/", data, headers={"Accept": accept}).status_code == 409, name
    assert not Assignment.objects.exclude(answered_at=None).exists()


def test_the_database_itself_refuses_a_nine_and_a_second_rating(queue):
    Rating.objects.create(assignment=queue[0], question="mesh", value=1)
    for question, value in [("im", 9), ("mesh", 2)]:
        with pytest.raises(IntegrityError), transaction.atomic():
            Rating.objects.create(assignment=queue[0], question=question, value=value)


def test_nobody_reaches_another_raters_assignment(queue, raters, make_client, head):
    bob = make_client(raters[1])

    assert bob.get(queue[0].get_absolute_url()).url == "/rate/"
    assert post_answer(bob, queue[0]).status_code == 409
    assert post_answer(make_client(head), queue[0]).status_code == 403
    assert post_answer(Client(), queue[0]).status_code == 401
    assert not Rating.objects.exists()


def test_an_incomplete_answer_is_redisplayed_as_typed(ann, queue):
    page = post_answer(ann, queue[0], accepts_json=False, im="", comment="Kept").text

    assert "Answer every question" in page
    assert 'name="mesh" value="2" required checked' in page
    assert ">Kept</textarea>" in page


def test_with_no_script_an_answer_is_kept_through_signing_in_again(queue, raters):
    client = Client()
    login = post_answer(client, queue[0], accepts_json=False, mesh=4, comment="Kept")
    assert login.url.endswith(f"?next={queue[0].get_absolute_url()}")
    assert "sign-in has expired" in client.get(login.url).text

    client.force_login(raters[0])
    page = client.get(queue[0].get_absolute_url()).text
    assert 'name="mesh" value="4" required checked' in page
    assert ">Kept</textarea>" in page
    assert not Rating.objects.exists()


def test_after_closing_a_retry_is_acknowledged_and_anything_new_is_refused(ann, queue, study):
    post_answer(ann, queue[0])
    close_study(study)

    assert post_answer(ann, queue[0]).status_code == 200
    assert (
        post_answer(ann, queue[0], mesh=5).status_code
        == post_answer(ann, queue[1]).status_code
        == 409
    )
    assert list(Rating.objects.order_by("value").values_list("value", flat=True)) == [1, 2]


def test_a_withdrawn_rater_is_told_that_their_open_citation_was_not_saved(ann, queue, head):
    withdraw_rater(queue[0].rater, head)

    assert "has ended" in post_answer(ann, queue[0]).json()["error"]
    assert "no longer yours" in post_answer(ann, queue[1]).json()["error"]
    assert (
        'href="/rate/">Go to your remaining' in post_answer(ann, queue[0], accepts_json=False).text
    )
    assert "Nothing to rate" in ann.get("/rate/").text


def test_the_last_answer_leads_to_the_list_of_answers(ann, queue):
    for assignment in queue:
        response = post_answer(ann, assignment, accepts_json=False)
    page = ann.get(response.url).text

    assert "All done" in page
    assert all(assignment.get_absolute_url() in page for assignment in queue)


def test_hostile_text_stays_text(ann, queue):
    markup = '"><script>alert(1)</script>'
    terms = json.dumps([[["", markup, True, [[markup, True]]]], [["", markup]]])
    Item.objects.update(title=markup, abstract=markup, terms=terms)
    html = post_answer(ann, queue[0], comment=markup, missing=markup).json()["html"]
    pages = [
        ann.get(queue[0].get_absolute_url()),
        ann.get(f"/rate/answers/{queue[0].rater.study_id}/"),
    ]

    for text in [html, *(page.text for page in pages)]:
        assert escape(markup) in text
        assert markup not in text


def test_a_senior_indexer_can_be_a_rater(citations, make_user, make_client):
    senior = make_user("sam", Role.SENIOR)
    assert (
        post_answer(make_client(senior), get_queue(create_open_study([senior]), senior)[0]).json()[
            "done"
        ]
        == 1
    )


def test_answers_sent_at_once_leave_exactly_one(transactional_db, queue):
    def submit_answer(value):
        try:
            record_answer(queue[0], RaterAnswer({"mesh": value, "im": value}))
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(submit_answer, [1, 1, 2, 2, 3, 3]))

    assert len(set(reload_answer(queue[0]).ratings.values())) == 1
    assert Rating.objects.count() == 2
    assert Assignment.objects.get(pk=queue[0].pk).rater.done == 1
