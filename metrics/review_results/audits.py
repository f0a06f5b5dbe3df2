"""The results of an audit: error rates by code, journal and indexing method."""

from typing import Any

from metrics.review_results.charts import build_rate_chart
from metrics.review_results.counts import (
    MAX_GROUPS,
    CitationCounts,
    CitationGroup,
    group_counts,
    round_count,
)
from metrics.review_results.lists import truncate_table
from metrics.review_results.methods import compare_methods
from metrics.review_results.results import KeyFigure, ReviewResults
from metrics.stats.intervals import Estimate, estimate_proportion
from metrics.stats.ratios import estimate_term_proportion
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format, format_percent, format_value
from mtifl_eval.reporting.report import Section
from mtifl_eval.reporting.tables import Column, Table
from surveys.review import reasons
from surveys.review.models import Kind, Review

_COUNT_KEYS = ("with_error", "audited", "wrong", "missed")


def build_results(review: Review, rows: list[CitationCounts]) -> ReviewResults:
    heading = review.items.all()[0].terms[0].name if review.kind == Kind.HEADING else ""
    methods, journals = group_counts(rows, "method"), group_counts(rows, "journal")
    overall, label = methods[0], "Wrong" if heading else "With an error"
    comparison = compare_methods(
        {group.name: (group.totals["with_error"], len(group.rows)) for group in methods[1:]},
        f"have {heading} wrongly" if heading else "have an error",
    )
    by_code = [(it.label, estimate_error_rate(overall, it.code)) for it in list_errors(review)]
    found = sorted((row for row in by_code if row[1].value), key=lambda row: -(row[1].value or 0))
    charts = [build_rate_chart("codes-chart", "Kinds of error found", found)] if found else []
    if len(methods) > 1:
        by_method = [(group.name, estimate_error_rate(group)) for group in methods]
        title = f"{label}, by indexing method"
        charts.insert(0, build_rate_chart("methods-chart", title, by_method))
    figures = [
        KeyFigure("Citations audited", f"{len(rows):,}"),
        KeyFigure.from_share(label, estimate_error_rate(overall)),
    ]
    if not heading:
        figures += [
            KeyFigure.from_share("Terms that are wrong", _estimate_wrong_term_rate(overall)),
            KeyFigure("Missing terms", format_value(overall.totals["missed"], Format.COUNT)),
        ]
    journal_table = _build_group_table("journals", "Journal", journals, label, not heading)
    return ReviewResults(
        citation_count=len(rows),
        unsettled_count=int(overall.totals["unsettled"]),
        findings=[
            _describe_error_rate(overall, heading),
            *_describe_methods(methods[1:]),
            *comparison.sentences,
        ],
        figures=figures,
        charts=charts,
        tables=[_build_group_table("methods", "Indexing method", methods, label, not heading)],
        details=[
            Section("Risk ratios between methods", comparison.tables),
            Section("Errors by code", [_build_code_table(review, methods)]),
            Section("Errors by journal", [truncate_table(journal_table, MAX_GROUPS)]),
        ],
        compares_methods=bool(comparison.tables),
    )


def list_errors(review: Review) -> list[reasons.ReviewReason]:
    """Return the reasons that count as errors in the audit `review`, labelled for its results."""
    if review.kind == Kind.HEADING:
        return [*review.error_reasons, reasons.WRONG._replace(label="Wrong, with no code")]
    return [*review.error_reasons, reasons.MISSING._replace(label="Missing term")]


def estimate_error_rate(group: CitationGroup, code: str = "") -> Estimate:
    """Return the share of citations with the error `code`, or by default with any error."""
    error_count = group.totals[f"citations:{code}" if code else "with_error"]
    return estimate_proportion(error_count, len(group.rows))


def _estimate_wrong_term_rate(group: CitationGroup) -> Estimate:
    return estimate_term_proportion((row["wrong"], row["audited"]) for row in group.rows)


def _describe_error_rate(group: CitationGroup, heading: str) -> str:
    rate = format_percent(estimate_error_rate(group))
    citations = f"{format_count(len(group.rows), 'citation')} audited"
    if heading:
        return f"{heading} is wrong on {rate} of the {citations}."
    return f"Of the {citations}, {rate} have a wrong or missing term."


def _describe_methods(methods: list[CitationGroup]) -> list[str]:
    rates = [f"{it.name} {format_percent(estimate_error_rate(it).value)}" for it in methods]
    return [f"By method: {', '.join(rates)}."] if rates else []


def _build_group_table(
    key: str, group_label: str, groups: list[CitationGroup], error_label: str, has_term_rates: bool
) -> Table:
    columns = [
        Column(group_label),
        *(Column(label, Format.COUNT) for label in ("Citations", error_label)),
        Column("Rate", Format.PERCENT, has_interval=True),
    ]
    if has_term_rates:
        columns += [
            *(Column(label, Format.COUNT, is_download_only=True) for label in ("Terms", "Wrong")),
            Column("Terms that are wrong", Format.PERCENT, has_interval=True),
            Column("Missing terms", Format.COUNT),
        ]
    rows = []
    for group in groups:
        totals = {name: round_count(group.totals[name]) for name in _COUNT_KEYS}
        row: list[Any] = [group.name, len(group.rows), totals["with_error"]]
        row.append(estimate_error_rate(group))
        if has_term_rates:
            term_rate = _estimate_wrong_term_rate(group)
            row += [totals["audited"], totals["wrong"], term_rate, totals["missed"]]
        rows.append(row)
    note = f"“{groups[0].name}” pools the groups, with no weighting." if len(groups) > 1 else ""
    return Table(key, f"By {group_label.lower()}", columns, rows, note=note)


def _build_code_table(review: Review, methods: list[CitationGroup]) -> Table:
    count_columns = Column("Terms", Format.COUNT), Column("Citations", Format.COUNT)
    return Table(
        "codes",
        "By error code",
        ["Error", "Method", *count_columns, Column("Rate", Format.PERCENT, has_interval=True)],
        [
            [
                error.label,
                group.name,
                round_count(group.totals[f"terms:{error.code}"]),
                round_count(group.totals[f"citations:{error.code}"]),
                estimate_error_rate(group, error.code),
            ]
            for error in list_errors(review)
            # An unused code gets only the overall row.
            for group in (methods if methods[0].totals[f"terms:{error.code}"] else methods[:1])
        ],
        note="The rate is the share of citations with at least one such error.",
    )
