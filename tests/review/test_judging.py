import pytest
from django.db.models import ProtectedError

from surveys.review import actions, judging, verdicts
from surveys.review.models import Judgement, Settlement
from surveys.review.verdicts import TermAnswer
from tests.review.cases import (
    ANSWERS,
    list_assignments,
    make_analysis,
    make_audit,
    post_unblind,
    save_answers,
)
from tests.support.errors import expect_user_error


def read_judgements():
    return sorted(Judgement.objects.values_list("term", "reason", "critical"))


def test_an_answer_is_saved_once_however_often_it_is_sent(senior):
    assignment = list_assignments(make_analysis([senior]), senior)[0]
    for _ in range(2):
        save_answers(assignment, [None, None, "title_concept!"], submit=False)

    assert read_judgements() == [("D000420", "title_concept", True)]


def test_an_answer_can_be_changed_and_cleared(senior):
    assignment = list_assignments(make_analysis([senior]), senior)[0]
    save_answers(assignment, ["incorrect", "incorrect"], submit=False)
    save_answers(assignment, ["too_general", ""], submit=False)

    assert read_judgements() == [("D008171", "too_general", False)]


def test_submitting_needs_every_reason_and_stores_no_likely_one(senior):
    assignment = list_assignments(make_analysis([senior]), senior)[0]
    with expect_user_error("answer_required", match="Malus"):
        save_answers(assignment, ["incorrect"])
    assignment.refresh_from_db()

    assert (read_judgements(), assignment.submitted_at) == ([("D008171", "incorrect", False)], None)


@pytest.mark.parametrize(
    "codes",
    [
        ["title_concept"],
        [None, None, "incorrect"],
        ["incorrect!"],
        [None, None, None, None, "incorrect"],
        [None] * 9 + ["incorrect"],
    ],
)
def test_an_answer_that_is_invalid_for_its_term_is_rejected(senior, codes):
    with expect_user_error("unknown_term" if len(codes) > 5 else "invalid_answer"):
        save_answers(list_assignments(make_analysis([senior]), senior)[0], codes, submit=False)

    assert read_judgements() == []


def test_clearing_and_answering_again_leaves_a_citation_submitted(senior):
    assignment = list_assignments(make_analysis([senior]), senior)[0]
    save_answers(assignment, ANSWERS)
    with expect_user_error("answer_required", match="Lung Diseases"):
        save_answers(assignment, [""], submit=False)
    save_answers(assignment, ["incorrect"], submit=False)

    assert assignment.submitted_at
    assert assignment.changed_after_submitting
    assert ("D008171", "incorrect", False) in read_judgements()


def test_a_missed_term_resolves_through_entry_terms_or_stays_as_typed(senior):
    save_answers(
        list_assignments(make_audit([senior]), senior)[0], missed=["children", " Case  Reports"]
    )

    assert sorted(Judgement.objects.values_list("missed_id", "missed_name")) == [
        ("", "Case Reports"),
        ("D002648", "Child"),
    ]


@pytest.mark.parametrize(
    ("name", "message"), [("salbutamol", "already has Albuterol"), ("Apple", "Incorrectly removed")]
)
def test_a_term_that_either_side_had_was_not_missed(senior, name, message):
    with expect_user_error("term_already_present", match=message):
        save_answers(
            list_assignments(make_analysis([senior]), senior)[0], missed=[name], submit=False
        )


def test_nothing_is_saved_once_the_review_is_closed(senior, head):
    review = make_analysis([senior])
    actions.set_closed(review=review, closed=True, actor=head)

    with expect_user_error("review_closed"):
        save_answers(list_assignments(review, senior)[0], ANSWERS)


def test_a_review_and_its_term_sets_cannot_be_deleted_once_answered(senior, head):
    review = make_analysis([senior])
    save_answers(list_assignments(review, senior)[0], ["incorrect"], submit=False)

    with expect_user_error("review_has_answers"):
        actions.delete_review(review=review, actor=head)
    with pytest.raises(ProtectedError):
        review.items.first().final.delete()


def test_an_unsettled_term_is_shared_and_a_settled_one_is_not(senior, colleague):
    review = make_analysis([senior, colleague], count=1)
    save_answers(list_assignments(review, senior)[0], ANSWERS)
    save_answers(list_assignments(review, colleague)[0], ["too_tangential", *ANSWERS[1:]])

    def get_weights():
        [reviewed] = verdicts.load_reviewed_items(review.items.all())
        return {each.reason: weight for each, weight in reviewed.verdicts[0].get_weighted_answers()}

    assert get_weights() == {"too_general": 0.5, "too_tangential": 0.5}
    item = review.items.get()
    judging.settle_terms(
        item=item, settled_by=senior, answers={"D008171": TermAnswer("third_tier")}
    )
    assert get_weights() == {"third_tier": 1}
    assert Judgement.objects.filter(term="D008171", reason="too_tangential").exists()
    with expect_user_error("answers_read_only"):
        save_answers(list_assignments(review, colleague)[0], ["too_general"])
    with expect_user_error("not_disputed", match="D027845"):
        judging.settle_terms(
            item=item, settled_by=senior, answers={"D027845": TermAnswer("third_tier")}
        )


def test_unmarked_audit_terms_default_to_right_and_not_missing(senior, colleague):
    review = make_audit([senior, colleague])
    save_answers(list_assignments(review, senior)[0], ["wrong_sense", "right"], missed=["Child"])
    save_answers(list_assignments(review, colleague)[0])
    [reviewed] = verdicts.load_reviewed_items(review.items.all())

    assert {v.term.name: [a.reason for a in v.answers.values()] for v in reviewed.verdicts} == {
        "Albuterol": ["wrong_sense", "right"],
        "Asthma": ["right", "right"],
        "Humans": ["right", "right"],
        "Child": ["missing", "not_missing"],
    }


def test_settling_starts_from_a_critical_mark_that_both_gave(senior, colleague, make_client):
    review = make_analysis([senior, colleague], count=1)
    save_answers(
        list_assignments(review, senior)[0], [*ANSWERS[:2], "title_concept!", "title_concept!"]
    )
    save_answers(
        list_assignments(review, colleague)[0], [*ANSWERS[:2], "point_of_article!", "title_concept"]
    )
    post_unblind(make_client(senior), review)
    page = make_client(senior).get(f"/reviews/{review.pk}/settle/", follow=True).text

    assert 'Critical: Albuterol" checked' in page
    assert 'Critical: Asthma">' in page


def test_a_critical_mark_alone_settles_only_an_agreed_reason(senior, colleague, head):
    review = make_analysis([senior, colleague], count=1)
    save_answers(
        list_assignments(review, senior)[0], [*ANSWERS[:2], "title_concept", "title_concept!"]
    )
    save_answers(
        list_assignments(review, colleague)[0], [*ANSWERS[:2], "point_of_article", "title_concept"]
    )
    item, mark = review.items.get(), TermAnswer("", critical=True)
    judging.settle_terms(item=item, settled_by=head, answers={"D001249": mark})

    with expect_user_error("answer_required", match="Albuterol"):
        judging.settle_terms(item=item, settled_by=head, answers={"D000420": mark})
    assert list(Settlement.objects.values_list("term", "reason", "critical")) == [
        ("D001249", "title_concept", True)
    ]
