"""Computes the monthly points of the trend charts."""

import math
from datetime import date
from statistics import fmean

from more_itertools import map_reduce

from metrics.comparisons.models import Comparison
from metrics.monitoring import ratings
from metrics.monitoring.measures import MeasureSummary, ScorePoint
from metrics.stats.intervals import Z_95
from metrics.stats.ratios import CountSums
from metrics.stats.windows import compute_window_start

TREND_MONTHS = 24


def build_f1_point(month: date, sums: CountSums) -> ScorePoint:
    estimate = sums.estimate()
    return ScorePoint(month, sums.citations, estimate.value, estimate.low, estimate.high)


def compute_f1_trend(comparison: Comparison, journal_id: int, last: date) -> list[ScorePoint]:
    rollups = comparison.rollups.filter(by="journal_month", journal=journal_id, citations__gt=0)
    rollups = rollups.filter(month__range=(compute_window_start(last, TREND_MONTHS), last))
    rows = sorted(rollups.values_list("month", *CountSums._fields))
    return [build_f1_point(month, CountSums(*sums)) for month, *sums in rows]


def compute_rating_trend(journal_id: int, summary: MeasureSummary) -> list[ScorePoint]:
    """Return monthly mean ratings. A month has few, so intervals use the variance in `summary`."""
    answers = ratings.load_answers(
        journal_id, since=compute_window_start(summary.year.month, TREND_MONTHS)
    )
    rated = ratings.aggregate_by_citation(answers, summary.rater_offsets)
    points = []
    for month, values in sorted(
        map_reduce(rated, lambda it: it.month, lambda it: it.rating).items()
    ):
        count, mean = len(values), fmean(values)
        half_width = Z_95 * math.sqrt(summary.citation_variance / count)
        clipped = (min(5, max(1, mean + offset)) for offset in (0, -half_width, half_width))
        points.append(ScorePoint(month, count, *clipped))
    return points
