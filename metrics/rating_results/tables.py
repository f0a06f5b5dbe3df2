"""Tables that compare arms, for pages, the report and the terminal. Does not import Django."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

from metrics.rating_results import descriptions
from metrics.stats.analysis_types import (
    Analysis,
    AnalysisCell,
    ArmVerdict,
    Coefficient,
    DifferenceEstimate,
    RatingDistribution,
)
from mtifl_eval.reporting.numbers import Format, Interval
from mtifl_eval.reporting.tables import Cell, Column, Table, get_export_value

AnalysisCells = Sequence[AnalysisCell]
Distributions = Sequence[RatingDistribution]
# Each column, with the function that reads its value from a cell or a distribution.
ColumnGetters = dict[Column, Callable[[Any], Any]]
ALL_JOURNALS = "All journals"
MIN_UNITS_FOR_RELIABLE_INTERVAL = 60
VERDICT_TONES = {ArmVerdict.BETTER: "good", ArmVerdict.NOT_WORSE: "good", ArmVerdict.WORSE: "bad"}
DIFFERENCE_COLUMN = Column("Difference", Format.DIFFERENCE, has_interval=True)


def build_verdict_table(analysis: Analysis) -> Table:
    """Tabulate the verdict, difference and interval of each pooled cell."""
    rows, notes = [], [_describe_sign(analysis)]
    for cell in analysis.pooled:
        question = analysis.questions[cell.question]
        rows.append([question, cell.arm, _build_verdict_cell(cell, analysis), _to_interval(cell)])
        sentences = (
            descriptions.describe_limitations(cell),
            descriptions.describe_required_sample(cell),
        )
        if note := " ".join(sentences).strip():
            name = f"{question}, {cell.arm}" if len(analysis.arms) > 2 else question
            notes.append(f"{name}: {note}")
    return Table(
        "verdicts",
        "Verdicts" if analysis.final else "Estimates so far",
        [
            "Question",
            "Arm",
            Column("Verdict", is_download_only=not analysis.final),
            DIFFERENCE_COLUMN,
        ],
        rows,
        note=" ".join(notes),
    )


def build_difference_table(analysis: Analysis, displayed: AnalysisCells) -> Table:
    getters: ColumnGetters = {
        DIFFERENCE_COLUMN: _to_interval,
        Column("p, Holm", Format.P_VALUE): attrgetter("p_holm"),
        Column("Verdict", is_download_only=not analysis.final): partial(
            _build_verdict_cell, analysis=analysis
        ),
        Column("Citations to add", Format.COUNT): attrgetter("more_citations"),
        Column("t-test, p", Format.P_VALUE, is_download_only=True): lambda cell: (
            cell.student_t and cell.student_t.p
        ),
        Column("Notes"): descriptions.describe_limitations,
    }
    note = f"{_describe_sign(analysis)} Holm's p allows for making several comparisons."
    if any(cell.more_citations for cell in displayed):
        note += " Citations to add are what each arm needs for a verdict, if the estimate holds."
    title = _format_comparison_title("Differences", analysis)
    table = _build_table("differences", title, analysis, displayed, getters, note)
    return hide_empty_columns(table, "Citations to add", "Notes")


def build_satisfaction_table(analysis: Analysis, displayed: AnalysisCells) -> Table:
    reference = analysis.reference
    getters: ColumnGetters = {
        Column("Satisfied", Format.PERCENT): lambda cell: cell.satisfied.get(cell.arm),
        Column(f"Satisfied with {reference}", Format.PERCENT): lambda cell: cell.satisfied.get(
            reference
        ),
        Column("Difference", Format.POINTS, has_interval=True): lambda cell: _to_interval(
            cell.satisfied_difference
        ),
    }
    note = (
        f"{describe_satisfied(analysis)} The difference is in percentage points and allows for "
        "who rated what, so it may not be the plain subtraction."
    )
    title = _format_comparison_title("Share satisfied", analysis)
    return _build_table("satisfied", title, analysis, displayed, getters, note)


def build_test_table(analysis: Analysis, displayed: AnalysisCells) -> Table:
    """Tabulate the statistics from which the verdicts are derived."""
    getters: ColumnGetters = {
        Column("Citations an arm", Format.COUNT): attrgetter("citations"),
        Column("Ratings used", is_download_only=True): attrgetter("ratings_used"),
        Column("Standard error", is_download_only=True): attrgetter("se"),
        Column("df", is_download_only=True): attrgetter("df"),
        Column("p", is_download_only=True): attrgetter("p"),
        Column("p not worse, Holm", Format.P_VALUE): attrgetter("p_noninferior_holm"),
        Column("p equivalent, Holm", Format.P_VALUE): attrgetter("p_equivalent_holm"),
        Column("p across raters", Format.P_VALUE): lambda cell: (
            cell.across_raters and cell.across_raters.p
        ),
    }
    note = (
        f"A test against the margin of {analysis.margin:g} points passes only where its p is 0.025 "
        "or less. A claim about raters in general also needs the test across raters."
    )
    title = _format_comparison_title("Margin tests", analysis)
    return _build_table("tests", title, analysis, displayed, getters, note)


def build_agreement_table(analysis: Analysis, displayed: AnalysisCells) -> Table:
    getters: ColumnGetters = {
        Column("Citations", Format.COUNT): lambda cell: (
            cell.agreement.ac2 and cell.agreement.ac2.units
        ),
        Column("Same answer", Format.PERCENT): attrgetter("agreement.raw"),
        Column("Alpha", Format.DECIMAL, has_interval=True): lambda cell: _to_interval(
            cell.agreement.alpha
        ),
        Column("AC2", Format.DECIMAL, has_interval=True): lambda cell: _to_interval(
            cell.agreement.ac2
        ),
        Column("Notes"): descriptions.describe_missing_agreement,
    }
    note = (
        "For Krippendorff's alpha and Gwet's AC2, 1 is perfect agreement and 0 is chance. When "
        "most answers are alike, alpha runs low and AC2 high. Intervals are approximate below "
        f"{MIN_UNITS_FOR_RELIABLE_INTERVAL} citations."
    )
    if len(analysis.arms) > 2:
        note += " Each row covers that arm and the reference arm."
    table = _build_table("agreement", "Agreement of raters", analysis, displayed, getters, note)
    return hide_empty_columns(table, "Notes")


def build_average_table(analysis: Analysis, displayed: Distributions) -> Table:
    """Tabulate Table 8 of Roy (2012), which prints t without its sign."""
    getters: ColumnGetters = {
        Column("Citations", is_download_only=True): attrgetter("citations"),
        Column("Ratings", Format.COUNT): attrgetter("ratings"),
        Column("Average rating", Format.DECIMAL): attrgetter("mean"),
        Column("t", Format.DECIMAL): lambda item: item.student_t and abs(item.student_t.t),
        Column("df", is_download_only=True): lambda item: item.student_t and item.student_t.df,
        Column("p", Format.P_VALUE): lambda item: item.student_t and item.student_t.p,
    }
    note = f"1 is {analysis.scale_labels[0]}, so lower is better."
    if len(analysis.arms) > 1:
        note += (
            f" Student's t-test against {analysis.reference} decides nothing: it treats every "
            "rating as independent, so it finds too many differences."
        )
    table = _build_table(
        "roy-table-8", "Average ratings", analysis, displayed, getters, note, analysis.distributions
    )
    return hide_empty_columns(table, "t", "p")


def build_distribution_table(key: str, analysis: Analysis, displayed: Distributions) -> Table:
    getters: ColumnGetters = {Column("Ratings", is_download_only=True): attrgetter("ratings")}
    for index, label in enumerate(analysis.scale_labels):
        # Columns are keys of `getters`, so a label must not equal another column's name.
        if label in ("Journal", "Question", "Arm", "Ratings", "Satisfied"):
            label = f"{label} ({index + 1})"
        getters[Column(label, Format.PERCENT)] = partial(
            RatingDistribution.compute_proportion, index=index
        )
    getters[Column("Satisfied", is_download_only=True)] = attrgetter("satisfied")
    return _build_table(key, "Answers", analysis, displayed, getters, "", analysis.distributions)


def describe_satisfied(analysis: Analysis) -> str:
    return f"Satisfied is {analysis.scale_labels[0]} or {analysis.scale_labels[1]}."


def _build_table(
    key: str,
    title: str,
    analysis: Analysis,
    displayed: AnalysisCells | Distributions,
    getters: ColumnGetters,
    note: str = "",
    distributions: Distributions | None = None,
) -> Table:
    """Tabulate the journal, question and arm of each of `displayed`, followed by `getters`.

    The download lists `distributions`, or else all cells of `analysis`.
    """

    def iter_rows(items: Iterable[AnalysisCell | RatingDistribution]) -> Iterator[list[Any]]:
        for item in items:
            journal = item.journal or Cell(ALL_JOURNALS, bold=True)
            labels = [journal, analysis.questions[item.question], item.arm or analysis.reference]
            yield labels + [get_value(item) for get_value in getters.values()]

    all_items = analysis.pooled + analysis.cells if distributions is None else distributions
    has_one_arm = len(analysis.arms) <= (2 if distributions is None else 1)
    columns = [
        Column("Journal", is_download_only=not any(item.journal for item in displayed)),
        Column("Question"),
        Column("Arm", is_download_only=has_one_arm),
        *getters,
    ]
    rows, iter_all_rows = list(iter_rows(displayed)), partial(iter_rows, all_items)
    return Table(key, title, columns, rows, note, all_rows=iter_all_rows, total=len(all_items))


def hide_empty_columns(table: Table, *labels: str) -> Table:
    """Keep each column in `labels` only in the download, if its displayed cells are all empty."""
    columns = [Column(each) if isinstance(each, str) else each for each in table.columns]
    for index, column in enumerate(columns):
        values = (get_export_value(row[index]) for row in table.rows)
        if column.label in labels and all(value in (None, "") for value in values):
            columns[index] = replace(column, is_download_only=True)
    return replace(table, columns=columns)


def _format_comparison_title(subject: str, analysis: Analysis) -> str:
    """Name the arms that a table of cells has no column for."""
    if len(analysis.arms) == 1:
        return subject
    candidate = f": {analysis.arms[1]}" if len(analysis.arms) == 2 else ""
    return f"{subject}{candidate} against {analysis.reference}"


def _to_interval(
    estimate: AnalysisCell | DifferenceEstimate | Coefficient | None,
) -> Interval | None:
    if estimate is None:
        return None
    value = estimate.value if isinstance(estimate, Coefficient) else estimate.difference
    return Interval(value, *(estimate.ci or ()))


def _build_verdict_cell(cell: AnalysisCell, analysis: Analysis) -> Cell:
    tone = VERDICT_TONES.get(cell.verdict, "warn") if cell.verdict else "muted"
    return Cell(descriptions.format_verdict(cell, analysis.margin), tone=tone)


def _describe_sign(analysis: Analysis) -> str:
    return (
        "Differences are in points of the five-point scale; above zero is worse than "
        f"{analysis.reference}."
    )
