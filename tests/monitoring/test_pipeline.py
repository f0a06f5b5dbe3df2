import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import pytest
import time_machine
from django.core import mail

from metrics.monitoring import actions, pipeline, queries, ratings, survey
from metrics.monitoring.models import DashboardSnapshot, Digest, Flag, JournalStatus, Round
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.actions import import_records
from mtifl_eval.jobs.models import Job
from surveys.rating.models import Assignment, Item
from surveys.rating.simulation import simulate_answers
from surveys.review import models as reviews
from surveys.review.assigning import claim_citation
from surveys.review.judging import ChangeSet, save_changes
from surveys.review.queries import get_audit_queue
from surveys.review.verdicts import TermAnswer
from tests.monitoring.journals import (
    SPRING_2025,
    YEAR_2024,
    create_standing_comparison,
    generate_pairs,
    import_pairs,
    list_months,
    run_scheduler,
)
from tests.review.cases import post_unblind

pytestmark = pytest.mark.django_db
WEEK = timedelta(weeks=1)


@pytest.fixture
def clock():
    """It starts on a Monday."""
    with time_machine.travel(datetime(2025, 1, 6, 8, tzinfo=UTC)) as traveller:
        yield traveller


@pytest.fixture(autouse=True)
def seed_round_draws(monkeypatch):
    rng = random.Random(1)
    monkeypatch.setattr(survey, "generate_seed", lambda: rng.getrandbits(31))


@pytest.fixture
def raters(make_user):
    return [make_user(f"rater{n}", Role.INDEXER) for n in range(2)]


def read_stored_state():
    """Return everything that the pipeline writes or sends."""
    tables = [Flag, Round, Digest, DashboardSnapshot, Item, Assignment, reviews.ReviewItem]
    rows = [list(table.objects.order_by("pk").values()) for table in tables]
    return (
        rows,
        list(JournalStatus.objects.order_by("rank").values("name", "f1")),
        len(mail.outbox),
    )


def list_round_items(week):
    return Item.objects.filter(study=Round.objects.get(week=week).study)


def complete_review(review, senior):
    while assignment := claim_citation(review=review, reviewer=senior):
        answers = {
            index: TermAnswer(review.get_reasons(term.side)[0].code)
            for index, term in enumerate(assignment.item.terms)
            if term.needs_answer
        }
        save_changes(pk=assignment.pk, change_set=ChangeSet(answers, submit=True))


def test_a_simulated_drop_leads_to_a_flag_more_ratings_a_review_and_closing(
    clock, head, senior, raters, make_client
):
    journals = ["Steady J", "Falling J", "Fair J"]
    import_pairs(*(generate_pairs(journal, YEAR_2024, 8, per_month=10) for journal in journals))
    create_standing_comparison()
    actions.update_settings(user=head, survey_on=True, weekly_minutes=12)
    run_scheduler()

    # Two raters with 12 minutes, at 2 minutes a citation: 12 of the last three months' 90.
    before = list_round_items(date(2025, 1, 6))
    assert Counter(before.values_list("journal__name", flat=True)) == dict.fromkeys(journals, 4)
    assert list(before.values_list("selection_probability", flat=True)) == pytest.approx(
        [12 / 90] * 12
    )
    assert not Flag.objects.exists()
    assert mail.outbox == []
    simulate_answers(before[0].study, lambda assignment, question: 2)

    clock.shift(13 * WEEK)
    import_pairs(
        *(
            generate_pairs(it, SPRING_2025, 6 if it == "Falling J" else 8, per_month=10)
            for it in journals
        )
    )
    run_scheduler()

    flag = Flag.objects.get()
    assert (flag.journal.name, flag.kind, flag.month) == ("Falling J", "drop", date(2025, 3, 1))
    assert flag.reason == (
        "F1 fell from 80.0% to 60.0%, on 30 citations in the 3 months to March 2025."
    )
    (digest,) = mail.outbox
    assert digest.to == [head.email]
    assert flag.reason in digest.body

    # Half of the round goes to the flagged journal, and the other 6 are spread over 84.
    after = list_round_items(date(2025, 4, 7))
    flagged = after.filter(journal=flag.journal)
    assert flagged.count() in (7, 8)
    assert flagged[0].selection_probability == pytest.approx((6 + 24 * 6 / 84) / 30)
    assert after.exclude(journal=flag.journal)[0].selection_probability == pytest.approx(6 / 84)

    simulate_answers(
        after[0].study, lambda it, _: 5 if it.item.journal_id == flag.journal_id else 1
    )
    clock.shift(timedelta(hours=1))
    run_scheduler()

    queued = reviews.ReviewItem.objects.filter(review__standing=True)
    assert {it.citation_id for it in queued} == {it.citation_id for it in flagged}

    rated_low = Flag.objects.exclude(pk=flag.pk).get()
    assert (rated_low.journal, rated_low.label) == (flag.journal, "Low ratings")

    client = make_client(head)
    for _ in range(2):
        client.post(f"/overview/flags/{flag.pk}/review/")
    flag.refresh_from_db()
    assert flag.state == "acknowledged"
    assert reviews.Review.objects.filter(standing=False).get() == flag.review
    assert {it.citation.journal for it in flag.review.items.all()} == {flag.journal}
    assert {it.citation.month for it in flag.review.items.all()} <= set(SPRING_2025)

    complete_review(flag.review, senior)
    assert "Review: 12 of 12 done" in client.get("/overview/").text
    for each in (flag, rated_low):
        client.post(each.get_absolute_url(), {"note": "The indexer misread a new section."})

    clock.shift(WEEK)
    run_scheduler()

    flag.refresh_from_db()
    assert Flag.objects.count() == 2
    assert (flag.state, flag.closed_by, flag.evidence.recent.value) == ("closed", head, 0.6)
    assert len(mail.outbox) == 1
    assert "No flag is open" in client.get("/overview/").text


def test_the_pipeline_is_idempotent_and_skips_missed_weeks(clock, head, raters):
    import_pairs(
        generate_pairs("Poor J", YEAR_2024, 4, per_month=10),
        generate_pairs("Steady J", YEAR_2024, 8, per_month=10),
    )
    create_standing_comparison()
    actions.update_settings(user=head, survey_on=True, weekly_minutes=10)
    run_scheduler(2)
    initial_state, job_count = read_stored_state(), Job.objects.count()

    run_scheduler(3)
    assert Job.objects.count() == job_count
    DashboardSnapshot.objects.update(input_versions={})  # as if a run had been killed
    for _ in range(6):
        clock.shift(timedelta(days=1))
        pipeline.run_pipeline()
    assert read_stored_state() == initial_state

    clock.shift(3 * WEEK + timedelta(days=3))
    run_scheduler(2)

    assert [(it.week, it.study.state) for it in Round.objects.all()] == [
        (date(2025, 2, 3), "open"),
        (date(2025, 1, 6), "closed"),
    ]
    assert list(Flag.objects.values_list("evidence_json", flat=True)) == [
        initial_state[0][0][0]["evidence_json"]
    ]
    assert ["New flags" in each.body for each in mail.outbox] == [True, False]
    pmids = list(Item.objects.values_list("citation", flat=True))
    assert len(set(pmids)) == len(pmids) == 20


def test_ratings_are_hidden_until_their_round_closes(clock, make_user, indexer, make_client):
    both = make_user("both", Role.HEAD, Role.INDEXER, Role.SENIOR)
    import_pairs(generate_pairs("Poor J", YEAR_2024[-1:], 2, per_month=20))
    create_standing_comparison()
    actions.update_settings(user=both, survey_on=True)
    run_scheduler()
    study, client = Round.objects.get().study, make_client(both)
    simulate_answers(study, lambda it, question: 5 if it.rater.user == indexer else None)
    clock.shift(timedelta(days=1))
    run_scheduler()
    url = f"/overview/journals/{JournalStatus.objects.get().journal_id}/"

    assert ratings.load_answers(until=date.max) == []
    assert not reviews.ReviewItem.objects.exists()
    assert "rating" not in DashboardSnapshot.objects.get().summaries
    assert client.get(url).status_code == 409
    assert client.get(f"{url}?download=worst-first-lines.csv").status_code == 409

    clock.shift(WEEK)
    run_scheduler()

    assert JournalStatus.objects.get().rating == 5
    # The citations were rated badly, so they now wait for this senior indexer in the audit queue.
    client = make_client(both)
    assert client.get(url).status_code == 409
    post_unblind(client, get_audit_queue(), includes_queued="on")
    assert "Invented title" in client.get(url).text


def test_ratings_alone_flag_a_journal_and_a_harsh_rater_does_not(clock, head, raters):
    groups = [
        generate_pairs(journal, YEAR_2024[-1:], 8, per_month=20)
        for journal in ("Poor J", "Steady J")
    ]
    import_records([final for group in groups for _, final in group], source="MEDLINE", name="x")
    actions.update_settings(
        user=head, survey_on=True, weekly_minutes=80, raters_per_item=2, rating_floor=2.5
    )
    run_scheduler()

    def choose_rating(assignment, question):
        harsh, poor = assignment.rater.user == raters[0], assignment.item.journal.name == "Poor J"
        return 1 + 2 * poor + harsh + assignment.pmid % 2

    simulate_answers(Round.objects.get().study, choose_rating)
    clock.shift(timedelta(hours=1))
    run_scheduler()

    flag = Flag.objects.get()
    assert (flag.journal.name, flag.measure, flag.kind) == ("Poor J", "rating", "low")
    assert flag.evidence.year.value == pytest.approx(4)
    assert DashboardSnapshot.objects.get().summaries["rating"].rater_offsets == pytest.approx(
        {raters[0].pk: 0.5, raters[1].pk: -0.5}
    )
    assert actions.send_to_review(flag=flag, user=head).kind == reviews.Kind.AUDIT


def test_overall_satisfaction_is_weighted_back_to_all_citations(clock, head, raters):
    last = YEAR_2024[-1:]
    import_pairs(
        generate_pairs("Poor J", last, 3, per_month=20),
        generate_pairs("Steady J", last, 8, per_month=80),
    )
    create_standing_comparison()
    actions.update_settings(user=head, survey_on=True, weekly_minutes=10, flagged_percent=60)
    for _ in range(2):
        run_scheduler()
        simulate_answers(
            queries.find_open_round().study,
            lambda it, _: 5 if it.item.journal.name == "Poor J" else 1,
        )
        clock.shift(WEEK)
    run_scheduler()

    first, second = (list_round_items(week) for week in (date(2025, 1, 6), date(2025, 1, 13)))
    # The first round's citations stand for themselves in the second, which left them out.
    weights = [(it, 1 / it.selection_probability + 1) for it in first] + [
        (it, 1 / it.selection_probability) for it in second
    ]
    satisfied = sum(weight for it, weight in weights if it.journal.name == "Steady J")
    point = DashboardSnapshot.objects.get().summaries["rating"].year
    assert sum(it.journal.name == "Poor J" for it, _ in weights) >= 12
    assert point.value == pytest.approx(satisfied / sum(weight for _, weight in weights))
    assert 0.65 < point.value < 0.9  # 80% of the citations, though at most 40% of those rated


def test_round_size_uses_the_measured_time_per_citation(clock, head, raters):
    import_pairs(generate_pairs("Steady J", list_months(date(2024, 10, 1), 3), 8, per_month=30))
    actions.update_settings(user=head, survey_on=True, weekly_minutes=30)
    first = survey.open_round(date(2025, 1, 6))
    simulate_answers(first.study, lambda assignment, question: 1)
    Assignment.objects.update(seconds=240)

    second = survey.open_round(date(2025, 1, 13))

    assert [it.total for it in first.study.raters.all()] == [15, 15]
    assert [it.total for it in second.study.raters.all()] == [7, 7]


def test_nothing_is_drawn_until_a_head_starts_the_survey(clock, raters):
    import_pairs(generate_pairs("Steady J", YEAR_2024[-1:], 8))
    run_scheduler()

    assert not Round.objects.exists()


def test_a_large_library_draws_a_flags_sample_in_a_job(head, make_client, run_jobs, monkeypatch):
    import_pairs(generate_pairs("Poor J", YEAR_2024, 4))
    create_standing_comparison()
    run_scheduler()
    monkeypatch.setattr("surveys.sampling.deferral.MAX_CITATIONS_IN_REQUEST", 2)
    client, flag_url = make_client(head), Flag.objects.get().get_absolute_url()

    progress_url = client.post(f"{flag_url}review/", {"stay": ""}).url
    assert client.get(progress_url).status_code == 200
    assert not reviews.Review.objects.exists()

    run_jobs()
    response = client.get(progress_url, follow=True)
    assert response.redirect_chain == [(flag_url, 302)]
    assert "Sent 12 citations of Poor J to review." in response.text
    assert Flag.objects.get().review == reviews.Review.objects.get()


def test_a_review_sample_is_drawn_once_and_its_seed_reproduces_it(head, make_client):
    import_pairs(generate_pairs("Poor J", YEAR_2024, 4))
    create_standing_comparison()
    run_scheduler()
    flag = Flag.objects.get()

    review = actions.send_to_review(flag=flag, user=head)

    seed = Flag.objects.get().review_seed
    pmids = sorted(final.pmid for _, final in generate_pairs("Poor J", YEAR_2024, 4))
    expected = random.Random(seed).sample(pmids, 12)
    assert sorted(review.items.values_list("citation", flat=True)) == sorted(expected)
    assert f"(seed {seed})" in review.scope
    assert f"drawn with seed {seed}" in make_client(head).get(flag.get_absolute_url()).text

    actions.close_flag(flag=flag, user=head, note="Reviewed")
    assert actions.send_to_review(flag=flag, user=head) == review == reviews.Review.objects.get()
