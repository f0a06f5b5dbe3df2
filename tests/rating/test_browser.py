from playwright.sync_api import expect

from mtifl_eval.mesh.actions import store_vocabulary
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary
from surveys.rating.answers import RaterAnswer, load_answer, record_answer
from surveys.rating.models import EarlierAnswer, Item, Rating
from surveys.rating.questions import ROYS_QUESTIONS, Question
from tests.browser import PHONE, assert_accessible
from tests.rating.studies import create_open_study, get_queue


def load_answers(study, user):
    return [load_answer(each) for each in get_queue(study, user) if each.answered_at]


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def assert_done_count(page, count):
    expect(page.locator("#count")).to_have_text(f"{count} of 8 done")


def test_keys_rate_mark_skip_and_go_back(study, raters, make_page):
    store_vocabulary(Vocabulary([Descriptor("D002648", "Child")], 2026), file_name="Invented")
    Item.objects.update(abstract="A very long abstract. " * 300)
    page = make_page(raters[0])
    page.goto("/rate/")
    for control in page.locator(".question, #save").all():
        expect(control).to_be_in_viewport(ratio=1)

    press_keys(page, "2", "Enter")  # half an answer goes nowhere
    press_keys(page, "1", "Enter")
    assert_done_count(page, 1)

    page.get_by_label("fenoterol").check()
    press_keys(page, "m", *"child", "Enter")
    expect(page.locator("#missing-terms")).to_have_text("Child")
    press_keys(page, "Escape", "3", "Backspace", "4", "5", "c", "O", "k", "1")
    assert_accessible(page)
    press_keys(page, "Enter")
    assert_done_count(page, 2)

    press_keys(page, "s", "2")
    assert_done_count(page, 3)
    with page.expect_navigation():
        press_keys(page, "b")
    expect(page.locator("#notice")).to_contain_text("You have skipped this one")
    press_keys(page, "3", "3")
    page.locator("#save").dblclick()
    expect(page.locator("#title")).to_have_text(get_queue(study, raters[0])[3].item.title)

    assert load_answers(study, raters[0]) == [
        RaterAnswer({"mesh": 2, "im": 1}),
        RaterAnswer({"mesh": 4, "im": 5}, "", "Ok1", ["fenoterol"], ["Child"]),
        RaterAnswer({"mesh": 3, "im": 3}),
    ]
    assert [earlier.answer["skip_reason"] for earlier in EarlierAnswer.objects.all()] == ["text"]


def test_an_answer_is_saved_after_a_network_failure_and_an_expired_session(
    study, raters, make_page
):
    page = make_page(raters[0])
    page.goto("/rate/")
    page.context.set_offline(True)
    press_keys(page, "4", "2", "Enter")
    expect(page.locator("#notice")).to_contain_text("No connection")
    assert_done_count(page, 0)
    assert not Rating.objects.exists()
    page.context.set_offline(False)
    assert_done_count(page, 1)

    cookies = page.context.cookies()
    page.context.clear_cookies(name="sessionid")
    press_keys(page, "5", "1", "Enter")
    page.get_by_role("link", name="Sign in again").click()
    page.wait_for_url("**/login/**")
    page.context.add_cookies(cookies)
    page.goto("/rate/")
    assert_done_count(page, 2)

    assert load_answers(study, raters[0]) == [
        RaterAnswer({"mesh": 4, "im": 2}),
        RaterAnswer({"mesh": 5, "im": 1}),
    ]


def test_a_phone_with_no_script_can_rate_and_skip(study, raters, make_page):
    page = make_page(
        raters[0],
        java_script_enabled=False,
        viewport=PHONE,
        has_touch=True,
        reduced_motion="reduce",
    )
    page.goto("/rate/")
    assert page.locator("html").evaluate("html => html.scrollWidth") == PHONE["width"]
    page.get_by_label("Somewhat Agree").first.tap()
    page.get_by_label("Undecided").last.tap()
    page.get_by_label("Missing terms").fill("Child; Adult")
    page.locator("#save").tap()
    assert_done_count(page, 1)
    page.locator("#skip summary").tap()
    page.get_by_role("button", name="outside my subject").tap()
    assert_done_count(page, 2)

    assert load_answers(study, raters[0]) == [
        RaterAnswer({"mesh": 2, "im": 3}, missing=["Child", "Adult"]),
        RaterAnswer(skip_reason="subject"),
    ]


def test_a_phone_shows_notices_answers_and_buttons_without_scrolling(
    study, raters, head, make_page
):
    Item.objects.update(title="A long title. " * 10, abstract="A very long abstract. " * 300)
    raters[0].username = "annabelle.featherstonehaugh@example.org"
    raters[0].save()
    assignment = get_queue(study, raters[0])[0]
    record_answer(assignment, RaterAnswer({"mesh": 4, "im": 5}))
    page = make_page(raters[0], viewport=PHONE)

    page.goto(assignment.get_absolute_url())
    expect(page.locator("#notice")).to_be_in_viewport(ratio=1)
    page.locator("#save").scroll_into_view_if_needed()
    expect(page.locator("#notice")).to_be_in_viewport(ratio=0.99)

    page.goto(f"/rate/answers/{study.pk}/")
    expect(page.get_by_text("Major topics: Strongly Disagree")).to_be_in_viewport(ratio=0.99)
    assert_accessible(page)

    page = make_page(head, viewport=PHONE)
    page.goto(study.get_absolute_url())
    box = page.get_by_role("button", name="Withdraw annabelle").bounding_box()
    assert box["x"] + box["width"] <= PHONE["width"]


def test_six_questions_and_scope_notes_fit_a_small_laptop(citations, raters, make_page):
    vocabulary = Vocabulary([Descriptor("D008168", "Lung", ("A04.411",))], 2026)
    vocabulary.scope_notes = {"D008168": "An invented note."}
    store_vocabulary(vocabulary, file_name="Invented")
    more_questions = [Question(f"q{n}", ROYS_QUESTIONS[0].text, f"Q{n}") for n in range(3, 7)]
    study = create_open_study(raters[:1], questions=[*ROYS_QUESTIONS, *more_questions])
    Item.objects.update(abstract="A very long abstract. " * 300)
    page = make_page(raters[0], viewport={"width": 1366, "height": 650}, has_touch=True)
    page.goto("/rate/")
    for control in page.locator(".question, #save, .terms label").all():
        expect(control).to_be_in_viewport(ratio=0.99)
    assert page.locator(".terms").bounding_box()["height"] > 300
    dialog = page.get_by_role("dialog")

    press_keys(page, "i", "ArrowRight", "5")  # the dialog takes the 5
    expect(dialog).to_contain_text("An invented note.")
    expect(dialog).to_contain_text("A04.411")
    assert_accessible(page)
    press_keys(page, "Escape", *"123412")
    page.get_by_role("button", name="Scope note of Humans").tap()
    expect(dialog).to_contain_text("There is no scope note")
    dialog.get_by_role("button", name="Close").tap()
    press_keys(page, "Enter")

    assert_done_count(page, 1)
    ratings = {"mesh": 1, "im": 2, "q3": 3, "q4": 4, "q5": 1, "q6": 2}
    assert load_answers(study, raters[0]) == [RaterAnswer(ratings)]
