"""The review screen, in a browser and without its script."""

from itertools import islice

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from mtifl_eval.citations.formats import read_file, read_latest_records
from surveys.review.actions import create_analysis, delete_review
from surveys.review.models import Judgement, Settlement
from surveys.review.terms import ScreeningSubject
from tests.browser import assert_accessible
from tests.review.cases import (
    ANSWERS,
    QUESTION,
    create_heading_audit,
    list_assignments,
    make_analysis,
    make_audit,
    make_record,
    make_screening,
    save_answers,
    store_records,
)


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def press_and_navigate(page, *keys):
    with page.expect_navigation():
        press_keys(page, *keys)


def wait_until_saved(page):
    expect(page.locator("[data-state=saved]")).to_be_visible(timeout=15_000)


def read_answers(reviewer):
    judgements = Judgement.objects.filter(assignment__reviewer=reviewer).order_by(
        "assignment__position", "pk"
    )
    return [each.missed_name or each.reason + "!" * each.critical for each in judgements]


def test_two_reviewers_finish_by_keyboard_and_settle_a_difference(make_page, senior, colleague):
    review = make_analysis([senior, colleague])
    page = make_page(senior)
    page.goto("/review/")
    expect(page.get_by_role("link", name="Start")).to_be_focused()
    press_and_navigate(page, "Enter")
    assert_accessible(page)
    press_keys(page, "3", "6", "u", "1")
    expect(page.locator(".highlighted")).to_have_text(["Salbutamol", "Salbutamol"])
    press_keys(page, "Enter")
    expect(page.get_by_role("alert")).to_have_text("Albuterol still needs an answer.")
    press_and_navigate(page, "2", "Shift+Digit1", "Enter")
    press_and_navigate(page, "Space", "1", "Space", "c", "Space", "Enter")
    assert (
        read_answers(senior)
        == ["too_general", "incorrect", "title_concept", "point_of_article!"] * 2
    )

    page = make_page(colleague)
    page.goto(list_assignments(review, colleague)[0].get_absolute_url())
    press_and_navigate(page, "3", "1", "2", "Shift+Digit1", "Enter")
    press_keys(page, "3", "2", "2", "Shift+Digit1", "n")
    page.keyboard.type("Only 1 proverb")
    press_and_navigate(page, "Escape", "Enter")
    expect(page.get_by_role("link", name="Finish and see the results")).to_be_focused()
    press_and_navigate(page, "Enter")
    assert_accessible(page)
    page.get_by_role("button", name="Open the results").click()
    expect(page.locator(".reviewer-answer")).to_have_text(
        ["senior: Incorrect", "colleague: Too tangential"]
    )
    expect(page.get_by_text("Only 1 proverb")).to_be_visible()
    assert_accessible(page)
    press_and_navigate(page, "1", "Enter")

    expect(page.locator(".headline")).to_contain_text("same answer on 7 of 8 terms")
    assert_accessible(page)
    assert list(Settlement.objects.values_list("term", "reason")) == [("D027845", "incorrect")]


def test_nothing_is_lost_to_a_dropped_network_or_an_expired_sign_in(make_page, make_client, senior):
    url = list_assignments(make_analysis([senior]), senior)[0].get_absolute_url()
    page = make_page(senior)
    page.goto(url)
    page.context.set_offline(True)
    press_keys(page, "3", "1")
    expect(page.get_by_text("The network is down")).to_be_visible()
    assert read_answers(senior) == []
    page.context.set_offline(False)
    wait_until_saved(page)
    assert read_answers(senior) == ANSWERS[:2]

    Session.objects.all().delete()
    press_keys(page, "2", "m")
    page.keyboard.type("Cough")
    press_keys(page, "Enter")
    expect(page.get_by_text("Your sign-in has expired")).to_be_visible()
    expect(page.locator(".missed .term")).to_have_count(1)
    cookie = {"name": "sessionid", "value": make_client(senior).cookies["sessionid"].value}
    cookie["url"] = page.url
    page.goto("about:blank")  # or this page's retry could send a change while the next one loads
    page.context.add_cookies([cookie])
    page.goto(url)
    wait_until_saved(page)
    assert read_answers(senior) == [*ANSWERS[:3], "Cough"]
    expect(page.locator("[aria-current] .name")).to_have_text("Asthma")


def test_a_submitted_citation_stays_submitted_when_a_term_is_cleared(make_page, senior):
    assignment = list_assignments(make_analysis([senior]), senior)[0]
    save_answers(assignment, ANSWERS)
    page = make_page(senior)
    page.goto(assignment.get_absolute_url())
    press_keys(page, "Backspace")
    expect(page.get_by_role("alert")).to_contain_text("Lung Diseases keeps its answer")
    press_keys(page, "1")
    wait_until_saved(page)

    assert (read_answers(senior)[0], assignment.review.progress) == ("incorrect", (1, 2))


def test_c_on_the_settle_screen_is_stored_or_asks_for_a_reason(make_page, senior, colleague, head):
    review = make_analysis([senior, colleague], count=1)
    save_answers(
        list_assignments(review, senior)[0], [*ANSWERS[:2], "title_concept!", "title_concept"]
    )
    save_answers(list_assignments(review, colleague)[0], ANSWERS)
    page = make_page(head)
    page.goto(f"/reviews/{review.pk}/settle/")
    press_keys(page, "c")
    wait_until_saved(page)
    press_keys(page, "ArrowDown", "c", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("Choose an answer for Asthma")
    expect(page.locator("[data-state=saved]")).to_be_hidden()
    press_and_navigate(page, "1", "Enter")

    assert list(Settlement.objects.order_by("pk").values_list("reason", "critical")) == [
        ("title_concept", True),
        ("point_of_article", True),
    ]


def test_a_deleted_review_is_reported_as_deleted(make_page, senior, head):
    review, page = make_analysis([senior]), make_page(senior)
    page.goto(f"/review/{review.pk}/1/")
    delete_review(review=review, actor=head)
    press_keys(page, "1")

    expect(page.get_by_role("alert")).to_contain_text("This review has been deleted")
    expect(page.locator("select").first).to_have_value("")
    expect(page.locator("[data-state=saved]")).to_be_hidden()
    page.reload()
    expect(page.get_by_text("This review has been deleted")).to_be_visible()


def test_one_heading_takes_one_key_a_citation_and_can_be_undone(make_page, senior):
    review = make_audit([senior], create=create_heading_audit)
    page = make_page(senior)
    page.goto(f"/review/{review.pk}/1/")
    press_and_navigate(page, "r")
    press_and_navigate(page, "u")
    press_and_navigate(page, "1")
    press_and_navigate(page, "w")

    expect(page.get_by_text("You have submitted 2 citations")).to_be_visible()
    assert read_answers(senior) == ["wrong_sense", "wrong"]


def test_real_citations_need_one_key_per_changed_term_and_one_to_submit(make_page, senior, shared):
    directory = shared / "data/mti"
    firsts = read_latest_records([directory / "mti.out.gz"]).records
    pool = list(islice(read_file(directory / "final.nbib.gz"), 200))
    changed = {
        each.pmid: len(get_heading_names(each) ^ get_heading_names(firsts[each.pmid]))
        for each in pool
    }
    # Each change is a request from the browser, so these are the five with fewest.
    finals = sorted(pool, key=lambda each: changed[each.pmid])[:5]
    pairs = zip(
        store_records([firsts[each.pmid] for each in finals], "MTI"),
        store_records(finals),
        strict=True,
    )
    review = create_analysis(name="Real", pairs=pairs, reviewers=[senior])
    page = make_page(senior)
    page.goto(f"/review/{review.pk}/1/")
    for pmid in review.assignments.order_by("position").values_list("item__citation", flat=True):
        page.keyboard.type(" " * changed[pmid])
        press_and_navigate(page, "Enter")

    assert review.progress == (5, 5)
    assert len(read_answers(senior)) == sum(changed[each.pmid] for each in finals) > 5


def get_heading_names(record):
    return {heading.name.lower() for heading in record.terms.headings}


def test_the_form_works_without_its_script(make_client, senior):
    assignment, other = list_assignments(make_analysis([senior]), senior)
    fields = {f"reason:{index}": code for index, code in enumerate(ANSWERS)}
    fields |= {"critical:3": "on", "add": "children", "note": "Fine", "submit": "on"}
    response = make_client(senior).post(assignment.get_absolute_url(), fields)

    assert response.url.startswith(other.get_absolute_url())
    assert read_answers(senior) == [*ANSWERS[:3], "point_of_article!", "Child"]


@pytest.mark.parametrize(
    "fields",
    [
        {"reason:x": "right"},
        {"reason:²": ""},
        {"note": "\0"},
        {"reason:+": "missing"},
        {"shown": "nan"},
    ],
)
def test_a_malformed_change_is_refused(make_client, senior, fields):
    url = list_assignments(make_audit([senior]), senior)[0].get_absolute_url()
    response = make_client(senior).post(url, fields, headers={"Accept": "application/json"})

    assert (response.status_code, list(response.json())) == (409, ["error"])


def test_markup_in_a_citation_stays_text(make_client, senior):
    review = make_audit(
        [senior], [make_record(0, ["<i>Asthma"], title="<b>Asthma</b>", abstract="<img>")]
    )
    page = make_client(senior).get(f"/review/{review.pk}/1/").text

    assert "&lt;b&gt;" in page
    assert not any(markup in page for markup in ("<b>", "<i>", "<img>"))


def test_a_screening_takes_one_key_a_citation_and_is_settled(make_page, senior, colleague):
    subject = ScreeningSubject(QUESTION, shows_terms=True)
    review = make_screening([senior, colleague], subject=subject, error_codes=["Cell culture"])
    for assignment in list_assignments(review, colleague):
        save_answers(assignment, ["no"])
    page = make_page(senior)
    page.goto(f"/review/{review.pk}/1/")
    assert_accessible(page)
    press_keys(page, "i")
    expect(page.get_by_role("dialog")).to_contain_text("Albuterol")
    press_keys(page, "y", "Escape")
    press_and_navigate(page, "y")
    press_and_navigate(page, "u")
    press_and_navigate(page, "s")
    press_keys(page, "t")
    page.keyboard.type("yes, no")
    press_and_navigate(page, "Escape", "1")

    assert read_answers(senior) == ["unsure", "no:cell_culture"]
    assert review.assignments.get(reviewer=senior, position=2).note == "yes, no"

    press_and_navigate(page, "Enter")
    page.get_by_role("button", name="Lift my blind").click()
    expect(page.get_by_text("The screeners differ")).to_be_visible()
    page.wait_for_load_state()
    press_and_navigate(page, "n")

    expect(page.get_by_text("Nothing is waiting to be settled")).to_be_visible()
    assert Settlement.objects.get().reason == "no"
