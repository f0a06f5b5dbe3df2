"""Tables of heading counts and scores, and their shared parts. Pages and commands show the same."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Final, Literal

from metrics.comparisons.label_groups import format_file_kind, format_kind
from metrics.scoring.names import COUNT_LABELS, MEASURE_LABELS, REMOVAL_GROUPS
from metrics.scoring.report_types import GroupSummary, PooledSummary, ReasonSummary
from metrics.scoring.summaries import list_removal_shares
from mtifl_eval.reporting.numbers import Format, Interval
from mtifl_eval.reporting.tables import Cell, Column, Table

LinkBuilder = Callable[..., str]  # takes filters, and returns the URL of the matching citations
GroupLoader = Callable[[], Iterable[GroupSummary]] | None  # supplies every row for a download

SCORE_KEYS: Final = ("precision", "recall", "f1")
SHARE_COLUMN = Column("Share", Format.PERCENT, has_interval=True)


def skip_link(**filters: str) -> str:
    return ""


def build_count_cell(count: int, link: LinkBuilder, **filters: str) -> Cell:
    return Cell(count, link(**filters) if count else "")


def get_interval(scores: Mapping[str, Any], measure: str) -> Interval:
    """Return `scores[measure]`, with its bounds if `scores` has any."""
    return Interval(scores[measure], *scores.get("intervals", {}).get(measure) or ())


def list_count_columns(*shown: str) -> list[Column]:
    """Return a column for each of COUNT_LABELS. Only downloads have those not in `shown`."""
    return [
        Column(label, Format.COUNT, is_download_only=key not in shown)
        for key, label in COUNT_LABELS.items()
    ]


def list_score_columns(with_intervals: Collection[str] = ("f1",)) -> list[Column]:
    return [
        Column(MEASURE_LABELS[key], Format.PERCENT, has_interval=key in with_intervals)
        for key in SCORE_KEYS
    ]


def list_counts(summary: Mapping[str, Any]) -> list[int]:
    return [summary[key] for key in COUNT_LABELS]


def list_scores(scores: Mapping[str, Any], with_intervals: Collection[str] = ("f1",)) -> list[Any]:
    return [
        get_interval(scores, key) if key in with_intervals else scores[key] for key in SCORE_KEYS
    ]


def build_counts_table(level: PooledSummary, link: LinkBuilder = skip_link) -> Table:
    def build_change_row(change: Literal["added", "removed"], complement: str) -> list[Any]:
        bounds = (1 - end for end in reversed(level["intervals"][complement] or ()))
        share = Interval(level.get(f"{change}_share"), *bounds)  # type: ignore[arg-type]
        cell = build_count_cell(level[change], link, trait=f"heading_{change}")
        return [COUNT_LABELS[change], cell, share]

    return Table(
        "counts",
        "Counts and scores",
        ["Measure", Column("Headings", Format.COUNT), SHARE_COLUMN],
        [
            *([COUNT_LABELS[key], level[key], ""] for key in ("suggested", "final", "retained")),
            build_change_row("removed", "precision"),
            build_change_row("added", "recall"),
            *([MEASURE_LABELS[key], "", get_interval(level, key)] for key in (*SCORE_KEYS, "f2")),
        ],
        note="Removed is a share of the suggested headings, and added of the reference's. F1 "
        "balances precision and recall; F2 favours recall.",
    )


def build_deleted_table(summary: ReasonSummary, link: LinkBuilder = skip_link) -> Table:
    return Table(
        "removed-by-group",
        "Why headings were removed",
        ["Reason", "The suggested heading", Column("Headings", Format.COUNT), SHARE_COLUMN],
        [
            [
                share.label,
                REMOVAL_GROUPS[share.key].description,
                build_count_cell(share.heading_count, link, trait=share.key),
                share,
            ]
            for share in list_removal_shares(summary)
        ],
        note="Judged by position in the MeSH tree.",
    )


def build_groups_table(
    by: str,
    groups: Sequence[GroupSummary],
    link: LinkBuilder = skip_link,
    all_groups: GroupLoader = None,
) -> Table:
    def build_row(group: GroupSummary) -> list[Any]:
        filters = {"trait": "changed", "group": group.get("group", "")}
        return [
            Cell(group["name"], group.get("url", "")),
            group["citations"],
            build_count_cell(group["changed_citations"], link, **filters),
            *list_counts(group),
            *list_scores(group),
            group["f2"],
        ]

    return Table(
        f"counts-by-{format_file_kind(by)}",
        f"Scores by {format_kind(by).lower()}",
        [
            format_kind(by),
            Column("Citations", Format.COUNT),
            Column("Changed citations", Format.COUNT),
            *list_count_columns(),
            *list_score_columns(),
            Column("F2", Format.PERCENT, is_download_only=True),
        ],
        [build_row(group) for group in groups],
        all_rows=all_groups and (lambda: map(build_row, all_groups())),
    )
