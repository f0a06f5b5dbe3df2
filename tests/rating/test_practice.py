from dataclasses import asdict, replace

import pytest

from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.models import Citation, TermSet
from surveys.practice import actions
from surveys.practice.models import PracticeAttempt, PracticeRound
from surveys.rating.answers import RaterAnswer, record_answer
from surveys.rating.design import delete_draft, load_design, save_draft
from surveys.rating.lifecycle import open_round
from surveys.rating.models import Rating
from surveys.rating.practice import get_or_create_practice
from surveys.review.actions import create_analysis, create_audit, enqueue_citations
from tests.rating.studies import (
    TERMS,
    build_design,
    create_open_study,
    get_queue,
    import_first_line,
)
from tests.review.cases import load_mesh
from tests.support.errors import expect_user_error

AGREED_ANSWER = asdict(RaterAnswer({"mesh": 4, "im": 1}))


def list_unused_pmids(study):
    unused = Citation.objects.exclude(pk__in=study.get_pmids())
    return list(unused.order_by("pk").values_list("pk", flat=True))


def add_practice(study, user, pmids):
    practice = get_or_create_practice(study, user)
    actions.add_items(practice, pmids, user=user)
    for item in practice.items.all():
        actions.save_agreed_answer(item, AGREED_ANSWER)
    return practice


def list_term_set_ids(pmids, source="Medlars"):
    term_sets = TermSet.objects.filter(citation__in=pmids, source__name=source)
    return list(term_sets.order_by("citation").values_list("pk", flat=True))


def test_a_new_rater_gets_feedback_before_real_work(study, raters, head, make_client):
    head_client, client = make_client(head), make_client(raters[0])
    pmids = list_unused_pmids(study)[:2]
    round_url = head_client.post(f"/studies/{study.pk}/practice/").url
    url = head_client.post(round_url, {"pmids": f"{pmids[0]}, {pmids[1]}"}).url
    assert client.get("/rate/").status_code == 200  # no item has an agreed answer yet
    assert "Answer every question" in head_client.post(url, {"mesh": 4}).text
    agreed = {"mesh": 4, "im": 1, "objections": "*Lung", "comment": "<b>Too broad"}
    url = head_client.post(url, agreed).url
    assert head_client.post(url, {"mesh": 1, "im": 1}).url == round_url

    url = client.get("/rate/").url
    assert client.get("/rate/").url == url
    assert make_client(raters[1]).get(url).status_code == 404
    screen = client.get(url).text
    assert "Practice 1 of 2" in screen
    assert "Too broad" not in screen
    assert "Answer every question" in client.post(url, {"skip": "text"}).text
    feedback = client.post(url, {"mesh": 2, "im": 1}, follow=True).text
    for text in ("2 points more lenient", "Lung as a major topic", "&lt;b&gt;Too broad"):
        assert text in feedback
    for text in (str(pmids[0]), "Zymurgy", "Medlars", "Manual", "Handmade"):
        assert text not in screen + feedback
    assert "2 points more lenient" in client.post(url, {"mesh": 4, "im": 1}, follow=True).text
    feedback = client.post(client.get("/rate/").url, {"mesh": 1, "im": 1}, follow=True).text
    assert "Start the real work" in feedback

    assert "0 of 8 done" in client.get("/rate/").text
    assert not Rating.objects.exists()
    assert "3 of 4" in head_client.get(round_url).text


def test_a_rater_who_has_started_gets_no_practice(study, raters, head, make_client):
    record_answer(get_queue(study, raters[0])[0], RaterAnswer({"mesh": 1, "im": 1}))
    add_practice(study, head, list_unused_pmids(study)[:1])

    assert "1 of 8 done" in make_client(raters[0]).get("/rate/").text


def test_a_shown_practice_citation_is_never_assigned(study, raters, head, make_user):
    pmids = list_unused_pmids(study)[:2]
    practice = add_practice(study, head, pmids[:1])
    senior = make_user("sam", Role.SENIOR)
    actions.remove_item(actions.start_next_attempt(practice, senior).item)
    load_mesh()
    import_first_line(TERMS)
    final_ids = list_term_set_ids(pmids)
    automated_pmid = list_unused_pmids(study)[-1]

    later_study = create_open_study([senior, raters[0]], citations=[*pmids, automated_pmid])
    audit = create_audit(name="Audit", term_set_ids=final_ids, reviewers=[senior])
    pairs = zip(list_term_set_ids(pmids, "Mtix"), final_ids, strict=True)
    analysis = create_analysis(name="Analysis", pairs=pairs, reviewers=[senior])

    assert {each.pmid for each in get_queue(later_study, senior)} == {pmids[1], automated_pmid}
    assert len(get_queue(later_study, raters[0])) == 3
    for review in (audit, analysis):
        assert [each.item.citation_id for each in review.assignments.all()] == pmids[1:]


def test_blind_work_is_never_shown_as_practice(study, raters, head, make_user, make_client):
    pmids = list_unused_pmids(study)
    practice = add_practice(study, head, pmids[:3])
    senior = make_user("sam", Role.SENIOR, Role.HEAD)
    create_open_study(raters[:1], citations=[pmids[0], pmids[-1]])
    enqueue_citations({(None, pk): "Rated badly" for pk in list_term_set_ids(pmids[:2])})

    assert actions.start_next_attempt(practice, raters[0]).item.pmid == pmids[1]
    assert actions.start_next_attempt(practice, senior).item.pmid == pmids[2]
    hidden_item = practice.items.get(pmid=pmids[0])
    for url in (hidden_item.get_absolute_url(), practice.get_absolute_url()):
        assert str(pmids[0]) not in make_client(senior).get(url).text


def test_invalid_pmids_add_nothing(study, head):
    practice, unused_pmid = get_or_create_practice(study, head), list_unused_pmids(study)[0]
    for pmids, code in [
        ([7], "practice_citation_not_found"),
        ([min(study.get_pmids())], "practice_citation_in_work"),
        (range(1, 51), "too_many_practice_items"),
    ]:
        with expect_user_error(code):
            actions.add_items(practice, [unused_pmid, *pmids], user=head)

    assert not practice.items.exists()


def test_a_changed_scale_requires_confirming_agreed_answers(citations, raters, head, make_user):
    draft = save_draft(build_design(raters), head)
    practice = add_practice(draft, head, list_unused_pmids(draft)[:1])

    draft = save_draft(replace(load_design(draft), name="Renamed"), head, draft)
    assert practice.items.get().is_ready
    draft = save_draft(replace(load_design(draft), scale_labels=tuple("ABCDE")), head, draft)
    assert not practice.items.get().is_ready
    delete_draft(draft, head)
    assert not PracticeRound.objects.exists()


def test_a_head_who_rates_cannot_edit_the_practice(citations, head, make_user):
    rater = make_user("hal", Role.HEAD, Role.INDEXER)
    draft = save_draft(build_design([rater]), head)

    with expect_user_error("rater_edits_practice"):
        get_or_create_practice(draft, rater)


@pytest.mark.usefixtures("citations")
def test_rounds_of_the_standing_survey_share_their_practice(raters, head, make_client):
    pmids = list(Citation.objects.order_by("pk").values_list("pk", flat=True))

    def open_survey_round(pmid, rater):
        return open_round(
            name="Round",
            term_set_ids=list_term_set_ids([pmid]),
            probabilities=[1],
            raters=[rater],
            raters_per_item=1,
            seed=1,
        )

    add_practice(open_survey_round(pmids[0], raters[0]), head, pmids[2:3])
    open_survey_round(pmids[1], raters[1])

    url = make_client(raters[1]).get("/rate/").url
    assert url == PracticeAttempt.objects.get().get_absolute_url()
