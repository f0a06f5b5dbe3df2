"""The overview's one-page report for a period. It shows no citation."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Q
from django.utils import timezone
from django.utils.text import Truncator

from metrics.comparisons.models import Comparison
from metrics.comparisons.updating import has_results
from metrics.monitoring import activity, charts, ratings
from metrics.monitoring.measures import F1, ScorePoint
from metrics.monitoring.models import DashboardSnapshot, Flag, Settings
from metrics.monitoring.periods import Period
from metrics.monitoring.trends import build_f1_point
from metrics.stats.ratios import CountSums
from metrics.stats.windows import YEAR_MONTHS, compute_window_start
from mtifl_eval.core.text import format_count
from mtifl_eval.jobs.models import Job
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.numbers import Format, format_percent
from mtifl_eval.reporting.report import Report, Section
from mtifl_eval.reporting.tables import Column, Table

# These limits keep the report on one page.
MAX_LISTED_FLAGS = 5
MAX_JOURNAL_NAME_LENGTH = 36
MAX_COMPARISON_NAME_LENGTH = 60


class Trend(NamedTuple):
    finding: str
    method: str
    chart: Chart | None


def build_period_report(
    period: Period, dashboard: DashboardSnapshot | None, job: Job | None = None
) -> Report:
    """`dashboard` chooses the comparison. `job` is the update that it waits for, if any."""
    comparison = dashboard.comparison if dashboard else None
    f1 = _build_f1_trend(period, comparison) if comparison and has_results(comparison) else None
    trends = [each for each in (f1, _build_satisfaction_trend(period)) if each]
    findings = [each.finding for each in trends] or [
        "There is no monitored comparison and no closed round of the weekly survey, so there is "
        "no trend."
    ]
    flag_finding, flag_table = _summarize_flags(period)
    work = activity.count_work(period)
    work_columns = [Column(label, Format.COUNT) for label in work]
    work_table = Table("work", "Work in the period", work_columns, [list(work.values())])
    methods = [each.method for each in trends]
    if trends:
        methods.append(
            "Citations were counted in their month of completion, or failing that of publication. "
            "Brackets are 95% intervals."
        )
    methods.append("Flags and work were counted on the day on which they were recorded.")
    cautions = []
    if f1 and dashboard and (summary := dashboard.summaries.get(F1.key)):
        cautions.append(summary.bulk_correction)
    if period.end >= timezone.localdate():
        cautions.append("The period has not ended.")
    if job and job.state != Job.State.DONE:
        cautions.append("Newer data or settings are not yet in the flags.")
    figures = [each.chart for each in trends if each.chart]
    return Report(
        title=f"Indexing quality, {period}",
        kind="Trend, flags and work done",
        computed_at=timezone.now(),
        findings=[*findings, flag_finding],
        methods=[" ".join(methods)],
        counts=[],
        sections=[
            Section("Trend", figures),
            Section("Flags", [flag_table]),
            Section("What was done", [work_table]),
        ],
        cautions=cautions,
        is_compact=True,
    )


def _get_chart_months(period: Period) -> Period:
    """Return the months of `period`, extended backwards to a year if it is shorter."""
    month_count = max(period.month_count, YEAR_MONTHS)
    return Period(compute_window_start(period.end, month_count), period.end)


def _describe_points(subject: str, noun: str, period: Period, points: Sequence[ScorePoint]) -> str:
    """`points` are the estimates for `period` and for the months before it."""
    current, previous = points
    if current.value is None:
        return f"No citation of {period.describe_months()} was {noun}."
    text = (
        f"{subject} {format_percent(current)} on {format_count(current.citations, 'citation')} "
        f"of {period.describe_months()}"
    )
    if previous.value is not None:
        text += f", against {format_percent(previous)} for {period.get_previous_months()}"
    return f"{text}."


def _build_f1_trend(period: Period, comparison: Comparison) -> Trend:
    # A citation not yet completed counts in its month of publication, which can be in the future.
    rollups = comparison.rollups.filter(
        by="month", citations__gt=0, month__lte=timezone.localdate()
    )
    sums = {
        month: CountSums(*rest) for month, *rest in rollups.values_list("month", *CountSums._fields)
    }

    def select_months(window: Period) -> list:
        return sorted(month for month in sums if window.months[0] <= month <= window.months[1])

    points = [
        build_f1_point(window.end, CountSums.from_parts(sums[it] for it in select_months(window)))
        for window in (period, period.get_previous_months())
    ]
    monthly = [build_f1_point(it, sums[it]) for it in select_months(_get_chart_months(period))]
    name = Truncator(comparison.name).chars(MAX_COMPARISON_NAME_LENGTH)
    return Trend(
        _describe_points("F1 was", "compared", period, points),
        f"F1, the agreement of suggested with reference headings in “{name}”, was pooled over "
        "citations.",
        charts.build_f1_chart(monthly, Settings.load().f_floor),
    )


def _build_satisfaction_trend(period: Period) -> Trend | None:
    rated = ratings.aggregate_by_citation(ratings.load_answers(), offsets={})
    if not rated:
        return None
    weights = ratings.compute_weights(rated)
    points = [
        ratings.estimate_satisfaction(rated, weights, *window.months)
        for window in (period, period.get_previous_months())
    ]
    monthly = ratings.compute_satisfaction_trend(rated, weights, _get_chart_months(period).start)
    return Trend(
        _describe_points("Raters' satisfaction was", "rated", period, points),
        "Satisfaction was the share of blind answers in closed weekly rounds that agreed with the "
        "indexing, weighted by each citation's chance of selection.",
        charts.build_satisfaction_chart([each for each in monthly if each.month <= period.end]),
    )


def _summarize_flags(period: Period) -> tuple[str, Table | None]:
    """Return a sentence, and the most urgent of the flags that were open during `period`."""
    start, end = period.time_range
    raised = Flag.objects.filter(raised_at__lte=end)
    flags = raised.filter(Q(closed_at=None) | Q(closed_at__gte=start))
    total = flags.count()
    if not total:
        return "No journal had an open flag.", None
    raised_count = flags.filter(raised_at__gte=start).count()
    closed_count = flags.filter(closed_at__lte=end).count()
    finding = (
        f"{format_count(raised_count, 'flag was', 'flags were')} raised and {closed_count:,} "
        f"closed, which left {total - closed_count:,} open."
    )

    def build_row(flag: Flag) -> list:
        is_closed = flag.closed_at and flag.closed_at <= end
        raised_on, closed_on = (
            f"{day.day} {day:%b %Y}"
            for day in map(timezone.localdate, (flag.raised_at, flag.closed_at or end))
        )
        return [
            flag.journal.name,
            flag.label,
            flag.journal_measure.format_value(flag.evidence.get_window(flag.kind).value),
            raised_on,
            closed_on if is_closed else "Open",
        ]

    flags = flags.select_related("journal")
    rows = [
        [Truncator(name).chars(MAX_JOURNAL_NAME_LENGTH), *rest]
        for name, *rest in map(build_row, flags[:MAX_LISTED_FLAGS])
    ]
    columns = ["Journal", "Flag", "Value when raised", "Raised", "Closed"]
    return finding, Table(
        "flags",
        "Flags that were open in the period, most urgent first",
        columns,
        rows,
        all_rows=lambda: map(build_row, flags),
        total=total,
    )
