"""Answers given offline, in a real browser."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from surveys.rating.answers import RaterAnswer
from surveys.rating.lifecycle import close_study
from surveys.rating.models import EarlierAnswer
from tests.browser import DISK_FULL_MESSAGE, fill_disk, reopen_online
from tests.rating.studies import get_queue, post_answer
from tests.rating.test_browser import assert_done_count, load_answers, press_keys


@pytest.fixture
def page(study, raters, make_page):
    page = make_page(raters[0])
    page.goto("/rate/")
    return page


def submit_offline(page, *keys):
    page.context.set_offline(True)
    press_keys(page, *keys, "Enter")
    expect(page.locator("#notice")).to_contain_text("No connection")


def test_an_offline_answer_from_a_fast_clock_does_not_replace_a_newer_one(
    study, raters, make_page, make_client
):
    phone, assignment = make_page(raters[0]), get_queue(study, raters[0])[0]
    phone.clock.set_system_time(datetime.now(UTC) + timedelta(days=1))
    phone.goto("/rate/")
    submit_offline(phone, "5", "5")
    post_answer(make_client(raters[0]), assignment, mesh=1, im=2, comment="From the desktop")
    reopen_online(phone, "/rate/")

    expect(phone.locator("#rejections")).to_contain_text(
        "The older one said: MeSH terms: Strongly Disagree; Major topics: Strongly Disagree."
    )
    press_keys(phone, "3", "3", "Enter")
    assert_done_count(phone, 2)
    phone.get_by_role("link", name="See the newer answer").click()
    expect(phone.locator("#comment")).to_have_value("From the desktop")
    assert load_answers(study, raters[0])[0] == RaterAnswer(
        {"mesh": 1, "im": 2}, comment="From the desktop"
    )
    assert EarlierAnswer.objects.get().answer["ratings"] == {"mesh": 5, "im": 5}


def test_offline_tabs_keep_every_answer(page, study, raters):
    same_citation, other_citation = page.context.new_page(), page.context.new_page()
    same_citation.goto("/rate/")
    other_citation.goto(get_queue(study, raters[0])[1].get_absolute_url())
    for tab, key in [(page, "1"), (other_citation, "2"), (same_citation, "3")]:
        submit_offline(tab, key, key)
    other_citation.close()
    page.context.set_offline(False)

    assert_done_count(page, 2)
    assert_done_count(same_citation, 2)
    assert load_answers(study, raters[0]) == [
        RaterAnswer({"mesh": 3, "im": 3}),
        RaterAnswer({"mesh": 2, "im": 2}),
    ]
    assert EarlierAnswer.objects.get().answer["ratings"] == {"mesh": 1, "im": 1}


def test_a_comment_typed_while_the_answer_waits_is_saved(page, study, raters):
    submit_offline(page, "4", "2")
    press_keys(page, "c", "T", "o", "o")
    page.context.set_offline(False)
    expect(page.locator("#notice")).to_contain_text("Your answer is saved")
    assert load_answers(study, raters[0])[0].comment == "Too"
    page.keyboard.type(" broad")
    press_keys(page, "Enter")
    assert_done_count(page, 1)

    page.context.set_offline(True)
    press_keys(page, "s", "1", "c")
    page.keyboard.type("Closed at once")
    reopen_online(page, f"/rate/answers/{study.pk}/")

    expect(page.locator("#notice")).to_contain_text("is now saved")
    assert load_answers(study, raters[0]) == [
        RaterAnswer({"mesh": 4, "im": 2}, comment="Too broad"),
        RaterAnswer(skip_reason="subject", comment="Closed at once"),
    ]


def test_a_queued_answer_to_a_closed_study_is_reported(page, study, raters):
    submit_offline(page, "4", "2")
    close_study(study)
    reopen_online(page, "/rate/")

    expect(page.locator("#rejections")).to_contain_text("Your part in this study has ended")
    assert load_answers(study, raters[0]) == []


def test_an_answer_is_sent_when_local_storage_is_full(page, study, raters):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('Full') } }")
    submit_offline(page, "4", "2")
    page.context.set_offline(False)

    assert_done_count(page, 1)
    assert load_answers(study, raters[0]) == [RaterAnswer({"mesh": 4, "im": 2})]


def test_answers_queued_by_release_0_1_0_are_sent_as_the_oldest(page, study, raters, make_client):
    first, second = get_queue(study, raters[0])[:2]
    queued = [
        [["assignment", str(each.key)], ["shown", int(time.time())], ["mesh", 5], ["im", 5]]
        for each in (first, second)
    ]
    storage_item = [f"answers-{raters[0].pk}", json.dumps(queued)]
    page.evaluate("item => localStorage.setItem(...item)", storage_item)
    post_answer(make_client(raters[0]), first)
    page.goto("/rate/")

    assert_done_count(page, 2)
    assert load_answers(study, raters[0]) == [
        RaterAnswer({"mesh": 2, "im": 1}),
        RaterAnswer({"mesh": 5, "im": 5}),
    ]


def test_a_full_disk_is_named_and_the_answer_is_sent_again(page, study, raters):
    with fill_disk("surveys.rating.views.rate.record_answer"):
        press_keys(page, "2", "1", "Enter")
        expect(page.locator("#notice")).to_contain_text(f"{DISK_FULL_MESSAGE} Nothing new")
        expect(page.locator("#notice")).to_contain_text("Your answer is kept here")

    assert_done_count(page, 1)
