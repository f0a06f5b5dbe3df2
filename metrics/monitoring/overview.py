"""Builds the template contexts of the overview and of a journal's page."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from metrics.comparisons.drilldown import make_link_builder
from metrics.comparisons.models import Comparison
from metrics.comparisons.tables import build_deleted_table
from metrics.comparisons.updating import has_results
from metrics.monitoring import charts, queries, ratings, tables, trends
from metrics.monitoring.measures import F1, MEASURES, RATING, JournalMeasure, MeasureSummary
from metrics.monitoring.models import DashboardSnapshot, Settings, StatusLevel
from metrics.review_results.queries import build_journal_review_tables
from metrics.stats.windows import YEAR_MONTHS, compute_window_start
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.models import Journal
from surveys.checks.tables import build_journal_rule_table

MAX_TABLE_ROWS = 5


def build_status_segments(dashboard: DashboardSnapshot) -> list[dict[str, Any]]:
    """Return the segments of the status bar. `start` and `width` are percentages."""
    start, segments = 0.0, []
    for status in StatusLevel:
        if count := dashboard.count_journals(status):
            width = 100 * count / dashboard.count_journals()
            segments.append({"status": status, "count": count, "start": start, "width": width})
            start += width
    return segments


def iter_adverse_shifts(dashboard: DashboardSnapshot) -> Iterator[tuple]:
    """Yield (measure, summary, formatted shift) for each system-wide drop of `min_drop` or more."""
    for key, summary in dashboard.summaries.items():
        measure = MEASURES[key]
        if summary.shift is not None and -measure.sign * summary.shift >= measure.min_drop:
            yield measure, summary, measure.format_change(summary.shift)


def _describe_change(measure: JournalMeasure, summary: MeasureSummary) -> dict[str, Any]:
    """Describe the system-wide shift, or with too few journals for one the overall change."""
    change = summary.change if summary.shift is None else summary.shift
    return {
        "label": "F1" if measure is F1 else "rating",
        "text": None if change is None else measure.format_change(change),
        "is_shift": summary.shift is not None,
        "month": summary.change_month or summary.year.month,
    }


def build_overview_context(dashboard: DashboardSnapshot, settings: Settings) -> dict[str, Any]:
    f1, rating = dashboard.summaries.get(F1.key), dashboard.summaries.get(RATING.key)
    unknown_count = dashboard.count_journals(StatusLevel.UNKNOWN)
    context: dict[str, Any] = {
        "f1": f1,
        "rating": rating,
        "journals": dashboard.count_journals(),
        "judged": dashboard.count_journals() - unknown_count,
        "unknown": unknown_count,
        "low_or_dropping_count": dashboard.count_journals(StatusLevel.DROPPING, StatusLevel.LOW),
        "segments": build_status_segments(dashboard),
        "shifts": list(iter_adverse_shifts(dashboard)),
        "change": _describe_change(F1, f1) if f1 else rating and _describe_change(RATING, rating),
        "satisfaction_chart": rating and charts.build_satisfaction_chart(rating.trend),
    }
    if f1:
        context |= {
            "f1_chart": charts.build_f1_chart(f1.trend, f1.floor),
            "funnel_chart": charts.build_funnel_chart(dashboard, f1),
            "candidates": tables.build_candidates_table(dashboard, settings.f_good, MAX_TABLE_ROWS),
            "mostly_low": f1.low_count > 1 and f1.low_count > f1.judged_count / 2,
        }
    return context


def build_journal_charts(journal: Journal, dashboard: DashboardSnapshot) -> dict[str, Any]:
    f1, rating = dashboard.summaries.get(F1.key), dashboard.summaries.get(RATING.key)
    context = {}
    if f1 and dashboard.comparison and has_results(dashboard.comparison):
        points = trends.compute_f1_trend(dashboard.comparison, journal.pk, f1.year.month)
        context["f1_chart"] = charts.build_f1_chart(points, f1.floor)
    if rating:
        points = trends.compute_rating_trend(journal.pk, rating)
        context["rating_chart"] = charts.build_rating_chart(points, rating.floor)
    return context


def build_journal_details(
    journal: Journal, dashboard: DashboardSnapshot | None, user: User
) -> dict[str, Any]:
    journal_status = dashboard and dashboard.journal_statuses.filter(journal=journal).first()
    flags = list(queries.list_flags().filter(journal=journal))
    summaries = dashboard.summaries if dashboard else {}
    f1, rating = summaries.get(F1.key), summaries.get(RATING.key)
    context: dict[str, Any] = {
        "journal_status": journal_status,
        "status": StatusLevel(journal_status.status) if journal_status else StatusLevel.UNKNOWN,
        "f1": f1,
        "open_flags": [flag for flag in flags if not flag.closed_at],
        "closed_flags": [flag for flag in flags if flag.closed_at],
        "findings": build_journal_review_tables(journal.pk, user),
        "rules": build_journal_rule_table(journal.pk, Settings.load().source),
    }
    if f1 and dashboard and dashboard.comparison:
        if has_results(dashboard.comparison):
            context |= _build_f1_details(journal, dashboard.comparison, f1.year.month)
        else:
            context["unscored_comparison"] = dashboard.comparison
    if rating:
        answers = ratings.load_answers(
            journal.pk, since=compute_window_start(rating.year.month, YEAR_MONTHS)
        )
        if answers:
            context["worst_rated"] = tables.build_worst_rated_table(answers, MAX_TABLE_ROWS)
    return context


def _build_f1_details(journal: Journal, comparison: Comparison, last: date) -> dict[str, Any]:
    rollup = comparison.rollups.filter(by="journal", journal=journal).first()
    if rollup is None:
        return {}
    link = make_link_builder(comparison, group=rollup.group)
    worst = queries.list_worst_compared(comparison, journal.pk, last, MAX_TABLE_ROWS)
    return {
        "statistics_url": rollup.get_absolute_url(),
        "worst_compared": tables.build_worst_compared_table(worst),
        "worst_url": link(order="low"),
        "deleted": build_deleted_table(rollup.reasons, link) if comparison.release_id else None,
        "lacks_vocabulary": not comparison.release_id,
    }
