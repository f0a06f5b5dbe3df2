"""Runs the pipeline over simulated weeks, against local SMTP and E-utilities servers."""

# ruff: noqa: F811

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
import time_machine

from metrics.monitoring import actions
from metrics.monitoring.models import Digest, Flag, Round
from mtifl_eval.accounts.models import Role
from mtifl_eval.pubmed import tasks as pubmed_tasks
from mtifl_eval.pubmed.actions import save_query
from surveys.rating.simulation import simulate_answers
from tests.mail_server import smtp_server  # noqa: F401
from tests.monitoring.journals import (
    YEAR_2024,
    create_standing_comparison,
    generate_pairs,
    import_pairs,
    run_scheduler,
)
from tests.pubmed.conftest import pubmed  # noqa: F401
from tests.pubmed.eutils import FakeRecord

pytestmark = [pytest.mark.django_db, pytest.mark.database_independent]

MONDAY = datetime(2025, 1, 6, 8, tzinfo=UTC)
ONE_NEW, ONE_OLD = "1 journal needs attention (1 new flag)", "1 journal needs attention"


@pytest.fixture
def run_at():
    """run_at(days) runs the scheduler twice, that long after MONDAY."""
    with time_machine.travel(MONDAY) as clock:

        def run_after(days, **offset):
            clock.move_to(MONDAY + timedelta(days, **offset))
            pubmed_tasks.run_saved_queries()
            run_scheduler(2)

        yield run_after


@pytest.fixture
def drain_subjects(smtp_server):
    """drain_subjects(user) returns the subjects that the user has received since the last call."""

    def drain_new_subjects(user):
        messages = smtp_server.get_messages_to(user.email)
        smtp_server.messages[:] = [it for it in smtp_server.messages if it not in messages]
        return [message["Subject"].removeprefix("[mtifl-eval] ") for message in messages]

    return drain_new_subjects


def import_low_journal(journal="Poor J"):
    import_pairs(generate_pairs(journal, YEAR_2024, 4, per_month=10))
    create_standing_comparison()


def list_rounds():
    return [(it.week, it.study.state) for it in Round.objects.order_by("week")]


@pytest.mark.parametrize(("zone", "midnight_utc"), [("UTC", 24), ("America/New_York", 29)])
def test_the_week_rolls_over_at_local_midnight(
    run_at, drain_subjects, head, indexer, settings, zone, midnight_utc
):
    settings.TIME_ZONE = zone
    import_low_journal()
    actions.update_settings(user=head, survey_on=True)
    run_at(0)
    assert drain_subjects(head) == [ONE_NEW]
    first_study = Round.objects.get().study
    answered = set(first_study.items.values_list("citation", flat=True)[:4])
    simulate_answers(first_study, lambda assignment, _: 1 if assignment.pmid in answered else None)

    run_at(6, hours=midnight_utc - MONDAY.hour, minutes=-1)
    assert (list_rounds(), drain_subjects(head)) == ([(date(2025, 1, 6), "open")], [])

    run_at(6, hours=midnight_utc - MONDAY.hour)
    assert list_rounds() == [(date(2025, 1, 6), "closed"), (date(2025, 1, 13), "open")]
    assert (drain_subjects(head), drain_subjects(indexer)) == ([ONE_OLD], [])
    second_study = Round.objects.first().study
    assert second_study.due == date(2025, 1, 19)
    assert not second_study.items.filter(citation__in=first_study.items.values("citation"))
    assert first_study.raters.get().done == 4


def test_new_flags_are_mailed_once_a_day_and_open_ones_once_a_week(run_at, drain_subjects, head):
    import_low_journal()
    run_at(0)
    import_low_journal("Fair J")
    run_at(0, hours=2)
    assert drain_subjects(head) == [ONE_NEW]

    subjects = {day: run_at(day) or drain_subjects(head) for day in (1, 2, 6, 7, 8)}
    assert {day: received for day, received in subjects.items() if received} == {
        1: ["2 journals need attention (1 new flag)"],
        7: ["2 journals need attention"],
    }

    for flag in Flag.objects.all():
        actions.close_flag(flag=flag, user=head, note="Seen")
    run_at(14)
    assert drain_subjects(head) == []


def test_a_refused_digest_is_sent_later_to_that_head_alone(
    run_at, drain_subjects, smtp_server, head, make_user
):
    colleague = make_user("colleague", Role.HEAD)
    import_low_journal()
    run_at(0)
    smtp_server.messages.clear()
    import_low_journal("Fair J")
    smtp_server.rejected_addresses.add(head.email)
    run_at(1)
    expected = ["2 journals need attention (1 new flag)"]
    assert (drain_subjects(head), drain_subjects(colleague)) == ([], expected)

    smtp_server.rejected_addresses.clear()
    run_at(2)

    assert (drain_subjects(head), drain_subjects(colleague)) == (expected, [])


def test_a_digest_of_the_first_release_counts_for_every_head(run_at, drain_subjects, head):
    import_low_journal()
    run_at(0)
    drain_subjects(head)
    Digest.objects.update(recipient=None, last_flag_id=None)

    run_at(1)
    assert drain_subjects(head) == []
    run_at(7)
    assert drain_subjects(head) == [ONE_OLD]


def test_no_digest_arrives_during_blind_work(
    run_at, drain_subjects, head, assign_blind_work, monkeypatch
):
    import_low_journal()
    assign_blind_work()
    run_at(0)
    run_at(7)
    assert drain_subjects(head) == []

    monkeypatch.undo()
    run_at(8)

    assert drain_subjects(head) == [ONE_NEW]


def test_a_head_who_rates_every_week_gets_the_digest_between_rounds(
    run_at, drain_subjects, make_user
):
    rating_head = make_user("rating-head", Role.HEAD, Role.INDEXER)
    import_pairs(generate_pairs("Steady J", YEAR_2024, 8, per_month=10))
    actions.update_settings(user=rating_head, survey_on=True)
    run_at(0)
    import_low_journal()

    run_at(1)
    assert Flag.objects.exists()
    assert drain_subjects(rating_head) == []

    run_at(7)
    assert drain_subjects(rating_head) == [ONE_NEW]
    assert list_rounds()[-1] == (date(2025, 1, 13), "open")


def test_a_saved_query_leads_to_a_flag_a_digest_and_a_round(
    run_at, smtp_server, pubmed, admin, head, indexer
):
    def list_headings(prefix, indexes):
        return [f"{prefix} {index}" for index in indexes]

    final_headings = ";".join(list_headings("Heading", range(10)))
    for index, month in enumerate(month for month in YEAR_2024 for _ in range(6)):
        retained = (8 if month < date(2024, 10, 1) else 4) + (1 if index % 2 else -1)
        headings = list_headings("Heading", range(retained))
        headings += list_headings("Wrong", range(retained, 10))
        pubmed.papers[100 + index] = FakeRecord(month, heading=";".join(headings))
    late_paper = pubmed.papers[171]
    late_paper.is_searchable = False
    save_query(term="Invented J[journal]", every_days=1, user=admin)
    actions.update_settings(user=head, survey_on=True)
    run_at(0)
    late_paper.is_searchable = True
    run_at(1)
    assert smtp_server.messages == []

    for pmid, paper in pubmed.papers.items():
        pubmed.papers[pmid] = replace(
            paper, method="Curated", heading=final_headings, revised=date(2025, 1, 8)
        )
    run_at(3)

    (message,) = smtp_server.messages
    flag = Flag.objects.get()
    assert message["To"] == head.email
    assert (
        "Invented J: F1 dropping\n"
        "F1 fell from 80.0% to 40.0%, on 18 citations in the 3 months to December 2024.\n"
    ) in message.get_content()
    assert flag.get_absolute_url() in message.get_content()

    run_at(7)
    assert list_rounds() == [(date(2025, 1, 6), "closed"), (date(2025, 1, 13), "open")]
    assert set(Round.objects.first().study.items.values_list("term_set__method")) == {("Curated",)}
