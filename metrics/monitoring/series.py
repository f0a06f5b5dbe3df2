"""Loads each measure's sums by journal and month, and applies the flag rules to them."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

import numpy as np
from django.db.models import F, Max
from numpy.typing import NDArray

from metrics.comparisons import sentences
from metrics.comparisons.models import Comparison
from metrics.monitoring import measures, ratings
from metrics.monitoring.bulk_corrections import BulkCorrections
from metrics.monitoring.measures import F1, RATING, RULES, JournalAssessment, ScorePoint
from metrics.monitoring.models import Settings
from metrics.monitoring.trends import TREND_MONTHS, build_f1_point
from metrics.stats import flags, ratios
from metrics.stats.episodes import JournalHistory
from metrics.stats.intervals import Z_95
from metrics.stats.windows import (
    FLAG_CONFIDENCE,
    HISTORY_MONTHS,
    LOADED_MONTHS,
    RECENT_MONTHS,
    YEAR_MONTHS,
    compute_window_start,
    to_month_date,
    to_month_number,
)
from surveys.checks.queries import list_monthly_rates

VALUE_RANGES = {F1: (0, 1), RATING: (1, 5), RULES: (0, 1)}


@dataclass
class MeasureSeries:
    """One measure for every journal that has data, as of the latest month with any."""

    measure: measures.JournalMeasure
    comparison: Comparison | None
    assessments: dict[int, JournalAssessment]  # by journal id
    summary: measures.MeasureSummary
    sums: flags.MonthlySums  # one row for each of `assessments`
    bulk_corrections: BulkCorrections | None = None

    @property
    def key(self) -> str:
        return f"f1:{self.comparison.pk}" if self.comparison else self.measure.key

    @property
    def first_month(self) -> int:
        return to_month_number(self.summary.year.month) - LOADED_MONTHS + 1

    def list_month_points(self, row: int, assessment: JournalAssessment) -> list[ScorePoint]:
        """Return the monthly scores in the windows of `assessment`, for the journal at `row`."""
        start = to_month_number(assessment.recent.month) - HISTORY_MONTHS + 1 - self.first_month
        n, a, b = (sums[row].tolist() for sums in self.sums[:3])
        sign = self.measure.sign
        return [
            ScorePoint(to_month_date(self.first_month + at), int(n[at]), sign * a[at] / b[at] + 0.0)
            for at in range(max(0, start), LOADED_MONTHS)
            if b[at]
        ]

    def get_history(self, row: int) -> JournalHistory:
        noise = flags.VarianceComponents(
            self.summary.citation_variance, self.summary.month_variance
        )
        sums = flags.MonthlySums(*(column[row] for column in self.sums))
        return JournalHistory(sums, self.first_month, noise, self.measure.min_drop)

    def describe_bulk_correction(self, journal: int, history: JournalHistory, months: range) -> str:
        if self.bulk_corrections is None:
            return ""
        sums = history.select(months[0], months[-1])
        # For F1, b - a is the number of deletions and additions.
        counts = int(sums.n.sum()), int(sums.b.sum() - sums.a.sum())
        first, last = (
            to_month_date(max(months[0], self.first_month, YEAR_MONTHS)),
            to_month_date(months[-1]),
        )
        return self.bulk_corrections.describe(journal, first, last, *counts)

    def is_bulk_corrected(self, journal: int, history: JournalHistory, months: range) -> bool:
        """Return whether a bulk correction by NLM dominates the journal's changes in `months`."""
        is_possible = self.bulk_corrections is not None and self.bulk_corrections.are_expected
        return is_possible and bool(self.describe_bulk_correction(journal, history, months))


def build_f1_series(
    comparison: Comparison, settings: Settings, today: date
) -> MeasureSeries | None:
    # A citation not yet completed counts in its month of publication, which can be in the future.
    rollups = comparison.rollups.filter(month__lte=today, citations__gt=0)
    last = rollups.filter(by="month").aggregate(last=Max("month"))["last"]
    if last is None:
        return None
    rows = rollups.filter(
        by="journal_month",
        journal__isnull=False,
        month__gte=compute_window_start(last, LOADED_MONTHS),
    ).values_list(
        *("journal", "month", "citations", 2 * F("retained"), F("suggested") + F("final")),
        *(4 * F("rr"), 2 * (F("sr") + F("fr")), F("ss") + 2 * F("sf") + F("ff")),
    )
    series = build_series(F1, list(rows), last, settings, comparison)
    monthly = rollups.filter(by="month", month__gte=compute_window_start(last, TREND_MONTHS))
    sums = {each.month: each.sums for each in monthly.order_by("month") if each.month}
    year = [sums[month] for month in sums if month >= compute_window_start(last, YEAR_MONTHS)]
    series.summary.year = build_f1_point(last, ratios.CountSums.from_parts(year))
    series.summary.trend = [build_f1_point(month, sums[month]) for month in sums]
    _mark_bulk_corrections(series, comparison)
    return series


def _mark_bulk_corrections(series: MeasureSeries, comparison: Comparison) -> None:
    """Describe the bulk corrections in `series`, and clear the results that depend on one.

    NLM marks a record Curated when it corrects one heading in bulk, although nobody reviewed it.
    Such records are no evidence for or against a journal, unless its score is below the floor.
    """
    series.bulk_corrections = corrections = BulkCorrections(comparison)
    series.summary.bulk_correction = sentences.describe_bulk_change(comparison.summary)
    for row, (journal, assessment) in enumerate(series.assessments.items()):
        windows = []
        if assessment.is_dropping:
            windows += [(assessment.recent, RECENT_MONTHS), (assessment.before, YEAR_MONTHS)]
        if assessment.is_low or (corrections.are_expected and assessment.passes_floor):
            windows.append((assessment.year, YEAR_MONTHS))
        for window, month_count in windows:
            end = to_month_number(window.month) + 1
            months = range(end - month_count, end)
            sentence = series.describe_bulk_correction(journal, series.get_history(row), months)
            assessment.bulk_correction = assessment.bulk_correction or sentence
            if sentence and corrections.are_expected:
                if window is assessment.year:
                    assessment.passes_floor = assessment.is_good = False
                elif (assessment.recent.value or 0) >= assessment.floor:
                    assessment.is_dropping = False
        if assessment.bulk_correction and corrections.are_expected:
            series.summary.bulk_corrected_journals += 1


def build_rating_series(settings: Settings, today: date) -> MeasureSeries | None:
    answers = ratings.load_answers(until=today)
    if not answers:
        return None
    last = max(each.month for each in answers)
    history_start = compute_window_start(last, HISTORY_MONTHS)
    offsets = ratings.compute_rater_offsets([it for it in answers if it.month >= history_start])
    rated = ratings.aggregate_by_citation(answers, offsets)
    rows = [(it.journal, it.month, 1, -it.rating, 1, it.rating**2, -it.rating, 1) for it in rated]
    series = build_series(RATING, rows, last, settings)
    weights = ratings.compute_weights(rated)
    year_start = compute_window_start(last, YEAR_MONTHS)
    series.summary.year = ratings.estimate_satisfaction(rated, weights, year_start, last)
    trend_start = compute_window_start(last, TREND_MONTHS)
    series.summary.trend = ratings.compute_satisfaction_trend(rated, weights, trend_start)
    series.summary.rater_offsets = offsets
    return series


def build_rules_series(settings: Settings, today: date) -> MeasureSeries | None:
    # Older months are read only if the data ends more than a year ago, which is rare.
    since = compute_window_start(today, LOADED_MONTHS + YEAR_MONTHS)
    list_rates = partial(list_monthly_rates, source_name=settings.source)
    rates = [row for row in list_rates(since=since) if row[1] <= today]
    if not rates or max(row[1] for row in rates) < compute_window_start(today, YEAR_MONTHS):
        rates = [row for row in list_rates() if row[1] <= today]
    if not rates:
        return None
    # A score must be better when higher, so the count of failures is negated.
    rows = [(journal, month, n, -k, n, k, -k, n) for journal, month, n, k in rates]
    return build_series(RULES, rows, max(row[1] for row in rates), settings)


def build_series(
    measure: measures.JournalMeasure,
    rows: list[tuple],
    last: date,
    settings: Settings,
    comparison: Comparison | None = None,
) -> MeasureSeries:
    """Assess every journal as of month `last`. `rows` are (journal id, month, *MonthlySums)."""
    start = compute_window_start(last, LOADED_MONTHS)
    rows = [row for row in rows if row[1] >= start]
    journals, numbers = np.unique([row[0] for row in rows], return_inverse=True)
    first = to_month_number(last) - LOADED_MONTHS + 1
    months = [to_month_number(row[1]) - first for row in rows]
    columns = np.array([row[2:] for row in rows], dtype=float).reshape(-1, 6).T
    sums = flags.MonthlySums.from_rows(numbers, months, columns, (len(journals), LOADED_MONTHS))

    floor, sign = settings.get_floor(measure), measure.sign
    assess = flags.evaluate_failure_rates if measure is RULES else flags.evaluate_scores
    assess_month = partial(assess, floor=sign * floor, min_drop=measure.min_drop)
    by_lag, lags = flags.evaluate_latest_months(sums, assess_month)
    latest = by_lag[0]
    assessments = _build_assessments(measure, by_lag, lags, last, floor, settings.f_good)
    totals = flags.MonthlySums(*(each.sum(axis=0, keepdims=True) for each in sums))
    change_lag, change = _find_overall_change(totals, by_lag)
    shift = by_lag[change_lag].shift
    summary = measures.MeasureSummary(
        year=ScorePoint(last, int(latest.year.n.sum()), None),
        trend=[],
        floor=floor,
        judged_count=int(latest.year.has_min_citations.sum()),
        low_count=int(latest.low.sum()),
        shift=None if shift is None else sign * shift,
        change=None if change is None else sign * change,
        change_month=compute_window_start(last, change_lag + 1),
        citation_variance=latest.noise.citation,
        month_variance=latest.noise.month,
    )
    by_journal = dict(zip(journals.tolist(), assessments, strict=True))
    return MeasureSeries(measure, comparison, by_journal, summary, sums)


def _find_overall_change(
    whole: flags.MonthlySums, assessments: list[flags.FlagAssessment]
) -> tuple[int, float | None]:
    """Return the lag and pooled change of the latest month with a shift, else with a change."""
    changes = []
    for lag, assessment in enumerate(assessments):
        sums = whole.slice_months(0, LOADED_MONTHS - lag)
        now, before = (
            flags.aggregate_window(part, assessment.noise).score
            for part in (
                sums.slice_months(-RECENT_MONTHS),
                sums.slice_months(-HISTORY_MONTHS, -RECENT_MONTHS),
            )
        )
        changes.append(_replace_nan(now - before)[0])
    lags = [lag for lag, assessment in enumerate(assessments) if assessment.shift is not None]
    lags += [lag for lag, change in enumerate(changes) if change is not None]
    return (lags[0], changes[lags[0]]) if lags else (0, None)


def _build_assessments(
    measure: measures.JournalMeasure,
    by_lag: list[flags.FlagAssessment],
    lags: NDArray[np.intp],
    last: date,
    floor: float,
    good_threshold: float,
) -> list[JournalAssessment]:
    """Convert the arrays in `by_lag` to one assessment per journal, in the units of `measure`.

    `by_lag[k]` is the result as of k months before `last`. `lags` has, for each journal, the k of
    the result that holds its drop test.
    """
    sign, latest = measure.sign, by_lag[0]
    month_by_lag = [compute_window_start(last, lag + 1) for lag in range(HISTORY_MONTHS)]

    def select_by_lag(arrays: list[Any]) -> NDArray:
        return np.array(arrays)[lags, ..., np.arange(len(lags))].T

    def build_points(window: flags.WindowScores, window_lags: NDArray[np.intp]) -> list[ScorePoint]:
        value, half_width = sign * window.score + 0.0, Z_95 * np.sqrt(window.variance)
        if measure is RULES:
            half_width = half_width * np.nan  # a proportion near 0 has no symmetric interval
        estimates = np.clip([value, value - half_width, value + half_width], *VALUE_RANGES[measure])
        counts = window.n.astype(int).tolist()
        months = [month_by_lag[lag] for lag in window_lags.tolist()]
        columns = zip(months, counts, *map(_replace_nan, estimates), strict=True)
        return [ScorePoint(*each) for each in columns]

    def is_certainly_above(level: float) -> NDArray[np.bool_]:
        # The raw score must reach `level` too, so that shrinkage alone cannot pass a journal.
        return (latest.compute_probability_below(level) <= 1 - FLAG_CONFIDENCE) & (
            latest.year.score >= level
        )

    shifts = [None if each.shift is None else sign * each.shift for each in by_lag]
    columns = zip(
        build_points(latest.year, np.zeros_like(lags)),
        build_points(flags.WindowScores(*select_by_lag([it.recent for it in by_lag])), lags),
        build_points(
            flags.WindowScores(*select_by_lag([it.before for it in by_lag])), lags + RECENT_MONTHS
        ),
        [floor] * len(lags),
        _replace_nan(
            latest.compute_probability_below(sign * floor) * (np.nan if measure is RULES else 1)
        ),
        _replace_nan(sign * select_by_lag([it.change for it in by_lag])),
        [shifts[lag] for lag in lags.tolist()],
        _replace_nan(select_by_lag([it.p_drop for it in by_lag])),
        latest.low.tolist(),
        select_by_lag([it.drop for it in by_lag]).tolist(),
        is_certainly_above(sign * floor).tolist(),
        (is_certainly_above(good_threshold) & (measure is F1)).tolist(),
        strict=True,
    )
    return [JournalAssessment(*each) for each in columns]


def _replace_nan(values: flags.FloatArray) -> list[float | None]:
    return [value if value == value else None for value in values.tolist()]
