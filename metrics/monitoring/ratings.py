"""Loads and aggregates the weekly survey's ratings.

Only closed rounds count, so no figure reveals a round that someone is still rating.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import cache
from statistics import fmean
from typing import NamedTuple

from django.db.models import Avg, Case, Count, QuerySet, Value, When
from django.utils import timezone
from more_itertools import map_reduce

from metrics.monitoring.measures import ScorePoint
from metrics.monitoring.models import Round
from metrics.stats.intervals import estimate_weighted_proportion
from surveys.rating.models import Assignment, Study

MAX_SATISFIED_RATING = 2  # Strongly or Somewhat Agree


class Answer(NamedTuple):
    """One rater's answer for one citation, or the mean of several under the first rater's id."""

    rater: int
    pmid: int
    study: int
    journal: int
    month: date
    probability: float  # of the citation's selection
    rating: float  # the mean over the questions
    satisfied: float  # the fraction of the questions that the rater agreed with


def list_closed_rounds() -> QuerySet[Round]:
    return Round.objects.filter(study__state=Study.State.CLOSED)


def load_answers(
    journal_id: int | None = None, *, since: date = date.min, until: date | None = None
) -> list[Answer]:
    """Return the answers for citations of the months from `since` to `until` (or today)."""
    rated = Assignment.objects.filter(
        state=Assignment.State.RATED,
        item__study__in=list_closed_rounds().values("study"),
        item__citation__month__range=(since, until or timezone.localdate()),
        **({"item__journal": journal_id} if journal_id else {"item__journal__isnull": False}),
    )
    is_satisfied = When(ratings__value__lte=MAX_SATISFIED_RATING, then=Value(1.0))
    satisfied = Case(is_satisfied, default=Value(0.0))
    rows = rated.values_list(
        "rater__user", "pmid", "item__study", "item__journal", "item__citation__month"
    ).annotate(Avg("item__selection_probability"), Avg("ratings__value"), satisfied=Avg(satisfied))
    return [Answer(*row) for row in rows.order_by("pmid", "rater__user")]


def compute_rater_offsets(answers: Sequence[Answer]) -> dict[int, float]:
    """Return each rater's mean rating minus the overall mean, by user id.

    Journals are assigned to raters at random, so this difference measures the rater's severity.
    """
    overall_mean = fmean(each.rating for each in answers)
    means = map_reduce(answers, lambda each: each.rater, lambda each: each.rating, fmean)
    return {rater: mean - overall_mean for rater, mean in means.items()}


def aggregate_by_citation(answers: Iterable[Answer], offsets: Mapping[int, float]) -> list[Answer]:
    """Return the mean of each citation's `answers`, less the raters' `offsets`."""
    return [
        group[0]._replace(
            rating=fmean([each.rating - offsets.get(each.rater, 0) for each in group]),
            satisfied=fmean([each.satisfied for each in group]),
        )
        for group in map_reduce(answers, lambda each: each.pmid).values()
    ]


def compute_weights(rated: Sequence[Answer]) -> dict[int, float]:
    """Return the number of citations that each of `rated` represents over all rounds, by PMID.

    In its own round that is 1 / probability. A later round that draws from its month excludes it,
    so there it represents only itself, times that round's response rate (after Des Raj 1956).
    """
    rounds = list(list_closed_rounds().annotate(item_count=Count("study__items")))
    weeks = {each.study_id: each.week for each in rounds}
    rated_counts = Counter(each.study for each in rated)

    @cache
    def sum_later_response_rates(study_id: int, month: date) -> float:
        return sum(
            rated_counts[each.study_id] / each.item_count
            for each in rounds
            if each.week > weeks[study_id] and each.first_month <= month <= each.last_month
        )

    return {
        each.pmid: 1 / each.probability + sum_later_response_rates(each.study, each.month)
        for each in rated
    }


def estimate_satisfaction(
    rated: Iterable[Answer], weights: Mapping[int, float], first: date, last: date
) -> ScorePoint:
    """Return the weighted share satisfied among `rated` of the months `first` to `last`."""
    window = [each for each in rated if first <= each.month <= last]
    if not window:
        return ScorePoint(last, 0, None)
    estimate = estimate_weighted_proportion(
        [each.satisfied for each in window], [weights[each.pmid] for each in window]
    )
    return ScorePoint(last, len(window), estimate.value, estimate.low, estimate.high)


def compute_satisfaction_trend(
    rated: Iterable[Answer], weights: Mapping[int, float], first: date
) -> list[ScorePoint]:
    """Return the share satisfied in each month from `first` that has ratings."""
    by_month = map_reduce((each for each in rated if each.month >= first), lambda each: each.month)
    return [estimate_satisfaction(by_month[it], weights, it, it) for it in sorted(by_month)]
