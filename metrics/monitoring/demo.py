"""Simulates 18 months of monitoring, with one round a month instead of one a week."""

from bisect import bisect
from collections import defaultdict
from datetime import date, datetime, time, timedelta
from itertools import accumulate, count

from django.utils import timezone

from metrics.monitoring import actions, pipeline, survey
from metrics.monitoring.models import Flag, Round
from metrics.stats.windows import RECENT_MONTHS, to_month_date, to_month_number
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.models import Citation
from mtifl_eval.demo.corpus import FAILING_JOURNAL, MONTH_COUNT
from surveys.rating.lifecycle import close_study
from surveys.rating.models import Assignment, Study
from surveys.rating.simulation import simulate_answers

# The percentages of the ratings 1 to 5.
USUAL_WEIGHTS = [50, 36, 9, 4, 1]
FAILING_WEIGHTS = [16, 27, 19, 28, 10]
GOLDEN_RATIO = (1 + 5**0.5) / 2


def populate_demo() -> None:
    today = timezone.localdate()
    current_month = to_month_number(today)
    failing_pmids = set(
        Citation.objects.filter(
            journal__name=FAILING_JOURNAL, month__gte=to_month_date(current_month - RECENT_MONTHS)
        ).values_list("pk", flat=True)
    )
    counters: dict[tuple[int | None, str], count[int]] = defaultdict(count)

    def choose_rating(assignment: Assignment, question: str) -> int:
        # A low-discrepancy sequence for each journal: random draws would flag some by chance.
        fraction = next(counters[assignment.item.journal_id, question]) * GOLDEN_RATIO % 1
        weights = FAILING_WEIGHTS if assignment.pmid in failing_pmids else USUAL_WEIGHTS
        return 1 + bisect(list(accumulate(weights)), 100 * fraction)

    # The invented indexer is better than real ones, so its thresholds are higher.
    head = User.objects.get(username="head")
    actions.update_settings(user=head, survey_on=True, f_floor=0.7, f_good=0.79)
    for month in range(current_month - MONTH_COUNT, current_month):
        # The last full week of `month`.
        monday = survey.get_week_start(to_month_date(month + 1)) - timedelta(weeks=1)
        if month >= current_month - RECENT_MONTHS:
            pipeline.update_flags(monday)
            backdate_new_flags(monday)
        past_round = survey.open_round(monday, seed=month - current_month + MONTH_COUNT)
        assert past_round
        simulate_answers(past_round.study, choose_rating)
        close_study(past_round.study)
        set_study_dates(past_round.study, monday)
        if month < current_month - RECENT_MONTHS:
            # Do not queue old rounds' badly rated citations for review.
            Round.objects.filter(pk=past_round.pk).update(settled=True)
    pipeline.update_flags(today)
    current_round = survey.open_round(today, seed=MONTH_COUNT)
    assert current_round
    simulate_answers(
        current_round.study,
        lambda it, question: (
            None if it.rater.user.username == "indexer1" else choose_rating(it, question)
        ),
    )


def backdate_new_flags(monday: date) -> None:
    raised_at = timezone.make_aware(datetime.combine(monday, time(8)))
    Flag.objects.filter(raised_at__gt=raised_at).update(raised_at=raised_at)


def set_study_dates(study: Study, monday: date) -> None:
    opened = timezone.make_aware(datetime.combine(monday, time(8)))
    closed = opened + timedelta(days=4)
    Study.objects.filter(pk=study.pk).update(created_at=opened, opened_at=opened, closed_at=closed)
    Assignment.objects.filter(rater__study=study).update(answered_at=closed)
