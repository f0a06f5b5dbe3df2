"""The comparison with a baseline, as sentences and tables for pages and the terminal."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from metrics.scoring.names import MEASURE_LABELS
from metrics.scoring.report_types import (
    BaselineReport,
    GateResult,
    GroupChange,
    HeadingChange,
    ScoreChange,
)
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format, Interval, format_percent, format_value
from mtifl_eval.reporting.tables import Column, Table

MAX_ROWS = 10  # in each direction
MAX_NAMES = 3

ChangeT = TypeVar("ChangeT", bound=ScoreChange)

_DIFFERENCE_COLUMN = Column("Difference, in points", Format.POINTS, has_interval=True)
_F1_COLUMNS = [
    Column("Baseline F1", Format.PERCENT),
    Column("F1", Format.PERCENT),
    _DIFFERENCE_COLUMN,
]


def _get_difference(change: ScoreChange) -> Interval:
    return Interval(change["difference"], change["low"], change["high"])


def select_changes(changes: Sequence[ChangeT], direction: str) -> list[ChangeT]:
    """Return the changes in `direction`, "worse" or "better", with the largest first."""
    ordered = changes if direction == "worse" else reversed(changes)
    return [change for change in ordered if change["direction"] == direction]


def describe_difference(report: BaselineReport) -> str:
    if not report["citations"]:
        return "The system and the baseline share no scored citation."
    f1 = report["measures"]["f1"]
    return (
        f"On the {format_count(report['citations'], 'citation')} scored for both, F1 is "
        f"{format_percent(f1['value'])} against the baseline's {format_percent(f1['baseline'])}, "
        f"a difference of {format_value(_get_difference(f1), Format.POINTS)} points."
    )


def describe_lost_coverage(gate: GateResult) -> str:
    if "coverage" not in gate["failures"]:
        return ""
    count = gate["baseline_coverage"]["covered"] - gate["coverage"]["covered"]
    return f"It covers {format_count(count, 'citation')} fewer than the baseline."


def describe_regressions(report: BaselineReport) -> str:
    """Name the headings that the baseline got right and that are no longer suggested at all."""
    dropped = [
        change["name"]
        for change in (*report["check_tags"], *report["headings"])
        if change["baseline_retained"] and not change["suggested"]
    ]
    if not dropped:
        return ""
    more = f"; and {len(dropped) - MAX_NAMES:,} more" if dropped[MAX_NAMES:] else ""
    return f"No longer suggested: {'; '.join(dropped[:MAX_NAMES])}{more}."


def describe_gate(gate: GateResult) -> str:
    # The user's own limit, which must not be rounded.
    limit = f"{100 * gate['max_drop']:g} point{'s' * (gate['max_drop'] != 0.01)}"
    if gate["passed"]:
        return f"Passed: F1 did not fall by more than {limit}, and coverage did not fall."
    causes = {
        "f1": f"F1 fell by more than {limit}",
        "coverage": f"coverage fell from {gate['baseline_coverage']['covered']:,} to "
        f"{gate['coverage']['covered']:,} of {format_count(gate['coverage']['total'], 'citation')}",
    }
    return f"Failed: {', and '.join(causes[name] for name in gate['failures'])}."


def build_difference_table(report: BaselineReport) -> Table:
    return Table(
        "baseline",
        "Against the baseline",
        [
            "Measure",
            Column("Baseline", Format.PERCENT),
            Column("System", Format.PERCENT),
            _DIFFERENCE_COLUMN,
        ],
        [[MEASURE_LABELS[name], *_build_cells(each)] for name, each in report["measures"].items()],
        note="Pooled over headings. Each citation is compared with itself.",
    )


def build_change_tables(report: BaselineReport) -> list[Table]:
    """Return the check tags, headings and groups that got worse, then those that got better."""

    def build_heading_row(change: HeadingChange) -> list[Any]:
        counts = change["final"], change["baseline_suggested"], change["suggested"]
        return [change["name"], *counts, *_build_cells(change)]

    def build_group_row(change: GroupChange) -> list[Any]:
        kind = "publication type" if change["kind"] == "publication_type" else change["kind"]
        return [f"{change['name']} ({kind})", change["citations"], *_build_cells(change)]

    counts = [
        Column("Reference", Format.COUNT),
        Column("Baseline suggested", Format.COUNT, is_download_only=True),
        Column("Suggested", Format.COUNT),
    ]
    specs: list[tuple[str, list[Any], Sequence[Any], Callable[[Any], list[Any]]]] = [
        ("Check tags", ["Heading", *counts], report["check_tags"], build_heading_row),
        ("Headings", ["Heading", *counts], report["headings"], build_heading_row),
        ("Groups", ["Group", Column("Citations", Format.COUNT)], report["groups"], build_group_row),
    ]
    return [
        _build_change_table(
            f"{subject} that got {direction}",
            [*columns, *_F1_COLUMNS],
            select_changes(changes, direction),
            build_row,
        )
        for direction in ("worse", "better")
        for subject, columns, changes, build_row in specs
    ]


def _build_change_table(
    title: str, columns: list[Any], changes: list[Any], build_row: Callable[[Any], list[Any]]
) -> Table:
    has_tie = any(not each["baseline"] and not each["value"] for each in changes[:MAX_ROWS])
    return Table(
        title.lower().replace(" ", "-"),
        title,
        columns,
        list(map(build_row, changes[:MAX_ROWS])),
        note="Where both F1s are 0, fewer wrong suggestions count as better." * has_tie,
        empty="None.",
        all_rows=lambda: map(build_row, changes),
        total=len(changes),
    )


def _build_cells(change: ScoreChange) -> list[Any]:
    return [change["baseline"], change["value"], _get_difference(change)]
