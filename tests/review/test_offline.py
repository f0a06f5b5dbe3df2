"""Changes that reach the server late, twice or out of order."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from surveys.review.actions import set_closed
from tests.browser import DISK_FULL_MESSAGE, fill_disk, reopen_online
from tests.review.cases import get_unblind_url, list_assignments, make_analysis, save_answers
from tests.review.test_screen import press_keys, read_answers, wait_until_saved


@pytest.fixture
def assignment(senior):
    return list_assignments(make_analysis([senior]), senior)[0]


@pytest.fixture
def page(make_page, senior, assignment):
    page = make_page(senior)
    page.goto(assignment.get_absolute_url())
    return page


def write_note(page, text):
    press_keys(page, "n", "End")
    page.keyboard.type(text)


def test_older_changes_from_a_fast_clock_do_not_replace_newer_ones(make_page, senior, assignment):
    phone = make_page(senior)
    phone.clock.set_system_time(datetime.now(UTC) + timedelta(days=1))
    phone.goto(assignment.get_absolute_url())
    phone.context.set_offline(True)
    press_keys(phone, "1", "2")
    write_note(phone, "From the phone")
    press_keys(phone, "Escape")
    save_answers(assignment, ["too_general"], note="From the desktop", submit=False)
    phone.context.set_offline(False)

    expect(phone.get_by_role("alert")).to_contain_text("not saved: “From the phone”")
    expect(phone.get_by_role("alert")).to_contain_text("Lung Diseases has been changed since")
    expect(phone.locator("select").first).to_have_value("too_general")
    expect(phone.locator("#note")).to_have_value("From the desktop")
    assignment.refresh_from_db()
    assert (read_answers(senior), assignment.note) == (
        ["too_general", "too_tangential"],
        "From the desktop",
    )


def test_two_offline_tabs_keep_both_answers_and_notes(page, senior, assignment):
    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    page.context.set_offline(True)
    press_keys(page, "3")
    write_note(page, "First.")
    expect(other_tab.locator("#note")).to_have_value("First.")
    press_keys(other_tab, "ArrowDown", "1")
    write_note(other_tab, " Second.")
    expect(page.locator("#note")).to_have_value("First. Second.")
    other_tab.close()
    page.context.set_offline(False)
    wait_until_saved(page)

    assignment.refresh_from_db()
    assert (read_answers(senior), assignment.note) == (
        ["too_general", "incorrect"],
        "First. Second.",
    )


@pytest.mark.parametrize("is_closed", [False, True])
def test_another_page_sends_or_reports_a_note_typed_offline(page, assignment, head, is_closed):
    page.context.set_offline(True)
    write_note(page, "Closed at once")
    set_closed(review=assignment.review, closed=is_closed, actor=head)
    reopen_online(page, "/review/")

    expected = "not saved: “Closed at once”" if is_closed else "are now saved"
    expect(page.locator("#pending-changes")).to_contain_text(expected)
    assignment.refresh_from_db()
    assert assignment.note == ("" if is_closed else "Closed at once")


def test_a_note_rejected_while_its_page_unloads_is_reported_on_the_next(page, assignment, head):
    set_closed(review=assignment.review, closed=True, actor=head)
    page.clock.install()
    page.clock.pause_at(datetime.now(UTC) + timedelta(seconds=10))  # no debounce or retry fires
    write_note(page, "Closed at once")
    page.evaluate("dispatchEvent(new Event('beforeunload'))")
    expect(page.locator("[data-state=failing]")).to_be_visible()
    reopen_online(page, "/work/")

    expect(page.locator("#pending-changes")).to_contain_text("not saved: “Closed at once”")


def test_a_rejection_is_reported_on_a_page_whose_unloading_was_cancelled(page, assignment, head):
    set_closed(review=assignment.review, closed=True, actor=head)
    page.clock.install()
    page.clock.pause_at(datetime.now(UTC) + timedelta(seconds=10))
    write_note(page, "Closed at once")
    page.evaluate("dispatchEvent(new Event('beforeunload'))")
    expect(page.locator("[data-state=failing]")).to_be_visible()
    page.clock.run_for(3000)

    expect(page.locator(".save-error")).to_contain_text("not saved: “Closed at once”")


def test_the_blind_cannot_be_lifted_while_an_answer_waits(page, assignment):
    page.route(f"**{assignment.get_absolute_url()}", lambda route: route.abort())
    press_keys(page, "3")
    reopen_online(page, get_unblind_url(assignment.review))

    expect(page.locator("#pending-changes")).to_contain_text("waiting to be saved")
    expect(page.get_by_role("button", name="Open the results")).to_be_disabled()


def test_one_pages_changes_keep_their_order_when_its_clock_is_reset(
    make_client, senior, assignment
):
    client, shown = make_client(senior), time.time() - 600
    for sequence, elapsed_ms, reason in [
        (1, 599_000, "incorrect"),
        (2, -3_000_000, "too_general"),
        (1, 599_000, "incorrect"),
    ]:
        stamp = {"shown": shown, "elapsed_ms": elapsed_ms, "age_ms": 0, "sequence": sequence}
        client.post(assignment.get_absolute_url(), {"reason:0": reason, **stamp})

    assert read_answers(senior) == ["too_general"]


def test_a_stale_form_without_the_script_does_not_clear_a_newer_answer(
    make_client, senior, assignment
):
    client, url = make_client(senior), assignment.get_absolute_url()
    stamp = {"shown": client.get(url).context["shown"], "elapsed_ms": 0}
    save_answers(assignment, ["too_general"], submit=False)
    page = client.post(url, {"reason:0": "", "reason:1": "incorrect", **stamp}, follow=True).text

    assert read_answers(senior) == ["too_general", "incorrect"]
    assert "Lung Diseases has been changed since" in page


def test_a_full_disk_is_named_and_the_answer_is_sent_again(page, senior):
    with fill_disk("surveys.review.judging.save_changes"):
        press_keys(page, "3")
        expect(page.locator(".save-warning:visible")).to_contain_text(DISK_FULL_MESSAGE)

    wait_until_saved(page)
    assert read_answers(senior) == ["too_general"]
