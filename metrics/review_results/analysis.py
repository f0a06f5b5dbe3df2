"""The results of a critical analysis: Roy (2012), Table 6 and Figures 7 to 9."""

from typing import Any

from metrics.review_results import charts
from metrics.review_results.counts import (
    MAX_GROUPS,
    CitationCounts,
    CitationGroup,
    group_counts,
    round_count,
)
from metrics.review_results.lists import truncate_table
from metrics.review_results.results import KeyFigure, ReviewResults
from metrics.stats.intervals import Estimate
from metrics.stats.ratios import estimate_term_proportion
from metrics.stats.ttest import run_student_t_test
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.numbers import Format, format_percent, format_value
from mtifl_eval.reporting.report import Section
from mtifl_eval.reporting.tables import Cell, Column, Table
from surveys.review import reasons

MEASURE_LABELS = {
    "first_line": "Suggested",
    "deleted": "Removed",
    "added": "Added",
    "im_terms": "Major topics",
    "critical": "Critical",
    "final": "Reference",
    "missed": "Missing",
}
T_TEST_PAIRS = (("first_line", "final"), ("first_line", "deleted"), ("added", "final"))
_LEADING_CODES = (reasons.TOO_GENERAL, reasons.TOO_SPECIFIC)
REASONS_BY_CHANGE = {
    "removed": sorted(reasons.DELETED, key=lambda reason: reason.code not in _LEADING_CODES),
    "added": list(reasons.ADDED),
}
_FIGURE_NUMBERS = {"removed": 8, "added": 9}


def build_results(rows: list[CitationCounts]) -> ReviewResults:
    journals = group_counts(rows, "journal")
    overall = journals[0]
    changes = [it for it in REASONS_BY_CHANGE if any(_count_reasons(overall, it).values())]
    missing_count = format_value(overall.totals["missed"], Format.COUNT)
    headings_content: list[Table | Chart] = [
        truncate_table(_build_table_6(journals), 2 * MAX_GROUPS),
        _build_means_chart(7, ("first_line", "final"), journals),
        _build_means_chart(8, ("first_line", "deleted"), journals),
        _build_means_chart(9, ("added", "critical"), journals),
        truncate_table(_build_t_test_table(journals), len(T_TEST_PAIRS) * MAX_GROUPS),
    ]
    return ReviewResults(
        citation_count=len(rows),
        unsettled_count=int(overall.totals["unsettled"]),
        findings=_list_findings(overall),
        figures=[
            KeyFigure.from_share(
                "Added terms that were critical", estimate_critical_share(overall)
            ),
            KeyFigure.from_share("Precision", _estimate_precision(overall)),
            KeyFigure.from_share(
                "Corrected precision", _estimate_precision(overall, is_corrected=True)
            ),
            KeyFigure("Missing terms", missing_count, "Not suggested, nor in the reference"),
        ],
        charts=[_build_reasons_chart(change, overall) for change in changes],
        tables=[truncate_table(_build_shares_table(journals), MAX_GROUPS)],
        details=[
            Section(
                "Reasons by journal", [_build_journal_reasons_chart(it, journals) for it in changes]
            ),
            Section("Headings per citation, with t-tests", headings_content),
        ],
    )


def estimate_critical_share(group: CitationGroup) -> Estimate:
    return estimate_term_proportion((row["critical"], row["added"]) for row in group.rows)


def _estimate_precision(group: CitationGroup, *, is_corrected: bool = False) -> Estimate:
    """If `is_corrected`, terms that were incorrectly removed count as retained."""
    key = f"terms:{reasons.INCORRECTLY_DELETED}"
    return estimate_term_proportion(
        (row["retained"] + is_corrected * row.get(key, 0), row["first_line"]) for row in group.rows
    )


def _count_reasons(group: CitationGroup, change: str) -> dict[str, float]:
    """Map the label of each reason for `change` to its number of terms."""
    return {
        reason.label: round_count(group.totals[f"terms:{reason.code}"])
        for reason in REASONS_BY_CHANGE[change]
    }


def _compute_reason_shares(group: CitationGroup, change: str) -> dict[str, float]:
    counts = _count_reasons(group, change)
    total = sum(counts.values())
    return {label: count / total for label, count in counts.items()} if total else {}


def _list_findings(group: CitationGroup) -> list[str]:
    sentences = []
    if added_count := int(group.totals["added"]):
        added = format_count(added_count, "heading")
        critical = format_percent(estimate_critical_share(group))
        sentences.append(f"Of the {added} added to the suggested terms, {critical} were critical.")
    if shares := _compute_reason_shares(group, "removed"):
        removed = format_count(int(group.totals["deleted"]), "removed heading")
        max_share = max(shares.values())
        labels = [f"“{label}”" for label, share in shares.items() if share == max_share]
        sentences.append(
            f"The commonest reason for the {removed} was {' or '.join(labels)}, "
            f"at {format_percent(max_share)}{' each' if len(labels) > 1 else ''}."
        )
    return sentences or ["No heading was removed or added on these citations."]


def _build_table_6(journals: list[CitationGroup]) -> Table:
    rows: list[list[Any]] = []
    for group in journals:
        sums = [round_count(group.totals[key]) for key in MEASURE_LABELS]
        sum_cells = [Cell(count, text=format_value(count, Format.COUNT)) for count in sums]
        rows.append([Cell(group.name, bold=True), len(group.rows), "Sum", *sum_cells])
        means = map(group.get_mean, MEASURE_LABELS)
        rows.append([Cell(group.name), len(group.rows), "Average", *means])
    measure_columns = [
        Column(label, Format.DECIMAL, is_download_only=key == "missed")
        for key, label in MEASURE_LABELS.items()
    ]
    citations_column = Column("Citations", Format.COUNT, is_download_only=True)
    return Table(
        "table-6",
        "Headings removed, added and critical",
        ["Journal", citations_column, "Measure", *measure_columns],
        rows,
        note="Major topics and Critical count added headings only.",
    )


def _build_shares_table(journals: list[CitationGroup]) -> Table:
    labels = ("Critical", "Precision", "Corrected precision")
    share_columns = [Column(label, Format.PERCENT, has_interval=True) for label in labels]
    return Table(
        "shares",
        "By journal",
        ["Journal", Column("Citations", Format.COUNT), *share_columns],
        [
            [
                group.name,
                len(group.rows),
                estimate_critical_share(group),
                _estimate_precision(group),
                _estimate_precision(group, is_corrected=True),
            ]
            for group in journals
        ],
        note="Critical is a share of the added headings. Precision is the share of the suggested "
        "headings that were retained; corrected, it also counts those incorrectly removed.",
    )


def _build_t_test_table(journals: list[CitationGroup]) -> Table:
    rows = []
    for group in journals:
        for first, second in T_TEST_PAIRS if len(group.rows) > 1 else ():
            test = run_student_t_test(group.get_values(first), group.get_values(second))
            result = (abs(test.t), test.df, test.p) if test else (None, None, None)
            label = f"{MEASURE_LABELS[first]} against {MEASURE_LABELS[second].lower()}"
            rows.append([group.name, label, *map(group.get_mean, (first, second)), *result])
    columns = [
        *(Column(label) for label in ("Journal", "Headings per citation")),
        *(Column(label, Format.DECIMAL) for label in ("First mean", "Second mean", "t")),
        Column("df", Format.COUNT, is_download_only=True),
        Column("p", Format.P_VALUE),
    ]
    return Table(
        "t-tests",
        "Unpaired t-tests",
        columns,
        rows,
        note="Both counts come from the same citations, and in two of the tests one is part of "
        "the other, so a small p says little.",
        empty="A test needs two citations.",
    )


def _describe_truncation(journals: list[CitationGroup]) -> str:
    note = f"The {MAX_GROUPS - 1} journals with most citations are drawn."
    return note if len(journals) > MAX_GROUPS else ""


def _build_means_chart(figure: int, keys: tuple[str, str], journals: list[CitationGroup]) -> Chart:
    labels = [MEASURE_LABELS[key] for key in keys]
    title = f"{labels[0]} and {labels[1].lower()} headings"
    rows = [[group.name, *map(group.get_mean, keys)] for group in journals]
    columns = [Column("Journal"), *(Column(label, Format.DECIMAL) for label in labels)]
    means = " and ".join(format_value(mean, Format.DECIMAL) for mean in rows[0][1:])
    return Chart(
        f"figure-{figure}",
        title,
        charts.build_paired_bars_spec(rows[:MAX_GROUPS], labels),
        alt=f"{title}: {means} per citation.",
        note=_describe_truncation(journals),
        table=truncate_table(Table(f"figure-{figure}-numbers", title, columns, rows), MAX_GROUPS),
    )


def _build_reasons_chart(change: str, overall: CitationGroup) -> Chart:
    title, shares = f"Why terms were {change}", _compute_reason_shares(overall, change)
    spec, alt = charts.build_share_bars_spec(shares), f"{title}: {charts.describe_shares(shares)}."
    return Chart(f"{change}-reasons", title, spec, alt)


def _build_journal_reasons_chart(change: str, journals: list[CitationGroup]) -> Chart:
    table_rows, chart_rows = [], []
    for group in journals:
        if shares := _compute_reason_shares(group, change):
            chart_rows.append((group.name, shares))
            counts = _count_reasons(group, change)
            table_rows += [[group.name, label, counts[label], shares[label]] for label in shares]
    key, title = f"figure-{_FIGURE_NUMBERS[change]}-reasons", f"Why terms were {change}, by journal"
    number_columns = Column("Terms", Format.COUNT), Column("Share", Format.PERCENT)
    table = Table(f"{key}-numbers", title, ["Journal", "Reason", *number_columns], table_rows)
    return Chart(
        key,
        title,
        charts.build_stacked_shares_spec(chart_rows[:MAX_GROUPS]),
        alt=f"{title}. Overall: {charts.describe_shares(chart_rows[0][1])}.",
        note=_describe_truncation(journals),
        table=truncate_table(table, MAX_GROUPS * len(REASONS_BY_CHANGE[change])),
    )
