"""Practice rounds for each kind of review."""

import pytest
from playwright.sync_api import expect

from surveys.practice.models import PracticeAttempt, PracticeDisclosure, PracticeItem
from surveys.review import actions
from surveys.review.models import Judgement
from surveys.review.terms import ScreeningSubject
from tests.review import cases
from tests.review.cases import PMID
from tests.review.test_screen import press_and_navigate
from tests.support.errors import expect_user_error


def create_review(kind, pairs, reviewers):
    fields = {"name": "Work", "reviewers": reviewers}
    if kind == "analysis":
        return actions.create_analysis(pairs=pairs, **fields)
    ids = [final for _, final in pairs]
    if kind == "grading":
        return cases.make_grading(reviewers, ids, includes_reference=False)
    if kind == "screening":
        subject = ScreeningSubject(cases.QUESTION)
        return actions.create_screening(
            subject=subject, term_set_ids=ids, error_codes=["Yes: Trial"], **fields
        )
    create = cases.create_heading_audit if kind == "heading" else actions.create_audit
    return create(term_set_ids=ids, **fields)


def build_form(codes, **fields):
    return {f"reason:{index}": code for index, code in enumerate(codes)} | {"submit": "on"} | fields


def add_practice(client, review, form):
    """Add the second stored citation with the agreed answer `form`, and return the round's URL."""
    url = client.post(f"/reviews/{review.pk}/manage/", {"action": "practice"}).url
    item_url = client.post(url, {"pmids": PMID + 1}).url
    assert client.get(item_url).status_code == 200
    assert client.post(item_url, form).url == url
    return url


@pytest.mark.parametrize(
    ("kind", "agreed", "given", "verdict", "score"),
    [
        ("screening", build_form(["yes:trial"]), ["yes"], "Same answer", "1 of 1"),
        ("heading", build_form(["wrong"]), ["right"], "Different", "0 of 1"),
        ("grading", build_form("30"), "10", "2 lower", "1 of 2"),
        ("audit", build_form(["right", "too_broad"], add="children"), [], "Not needed", "2 of 4"),
        (
            "analysis",
            build_form(cases.ANSWERS, **{"critical:3": "on"}),
            cases.ANSWERS,
            "Same reason",
            "3 of 4",
        ),
    ],
)
def test_practice_comes_first_gives_feedback_and_never_counts(
    make_client, head, senior, kind, agreed, given, verdict, score
):
    pairs, editor, client = cases.store_pairs(), make_client(head), make_client(senior)
    review = create_review(kind, pairs[:1], [senior])
    round_url = add_practice(editor, review, agreed | {"note": "<b>As agreed</b>"})
    work_url = review.assignments.get().get_absolute_url()

    attempt_url = client.get(work_url).url
    form_page = client.get(attempt_url).text
    feedback = client.post(attempt_url, build_form(given), follow=True)

    assert "These answers do not count" in form_page
    assert "As agreed" not in form_page
    assert " selected" not in form_page
    assert str(PMID + 1) not in form_page + feedback.text
    assert verdict in feedback.text
    assert "&lt;b&gt;As agreed" in feedback.text
    assert client.get(feedback.context["work_url"], follow=True).redirect_chain == [(work_url, 302)]
    assert score in editor.get(round_url).text
    assert (Judgement.objects.count(), review.progress) == (0, (0, 1))
    with expect_user_error("all_citations_disclosed"):
        create_review(kind, pairs[1:], [senior])


def test_a_refused_practice_answer_keeps_its_valid_part(make_client, head, senior):
    review = create_review("audit", cases.store_pairs()[:1], [senior])
    add_practice(make_client(head), review, build_form([]))
    client = make_client(senior)
    url = client.get(review.assignments.get().get_absolute_url()).url

    page = client.post(url, build_form(["too_broad"], add="Asthma", **{"reason:+Cough": "missing"}))

    assert "already has Asthma" in page.text
    assert 'value="too_broad" selected' in page.text
    assert 'data-name="Cough"' in page.text
    assert PracticeAttempt.objects.get().answered_at is None


def test_real_work_cannot_be_practice_and_deletion_keeps_disclosures(make_client, head, senior):
    review, editor = create_review("audit", cases.store_pairs()[:1], [senior]), make_client(head)
    url = add_practice(editor, review, build_form([]))
    assert "Already part of the real work" in editor.post(url, {"pmids": PMID}).text
    make_client(senior).get(review.assignments.get().get_absolute_url())

    actions.delete_review(review=review, actor=head)

    assert not PracticeItem.objects.exists()
    assert PracticeDisclosure.objects.filter(user=senior, pmid=PMID + 1).exists()


def test_a_grader_practises_and_then_grades_by_keyboard(make_client, make_page, head, senior):
    review = create_review("grading", cases.store_pairs()[:1], [senior])
    add_practice(make_client(head), review, build_form("30"))
    page = make_page(senior)
    page.goto(review.assignments.get().get_absolute_url())

    press_and_navigate(page, "2", "0", "Enter")
    expect(page.locator("tbody tr").first).to_contain_text("2 Useful 1 lower")
    assert not Judgement.objects.exists()
    page.get_by_role("link", name="Start the real work").click()
    page.wait_for_selector("#review.scripted")
    press_and_navigate(page, "0", "3", "Enter")

    assert dict(Judgement.objects.values_list("term", "reason")) == {"D008171": "0", "D027845": "3"}
