"""The nine reasons for removal, and how near added major topics were to a suggestion."""

from collections.abc import Sequence
from typing import Any

from metrics.comparisons.label_groups import format_file_kind, format_kind
from metrics.comparisons.tables import (
    SHARE_COLUMN,
    GroupLoader,
    LinkBuilder,
    build_count_cell,
    skip_link,
)
from metrics.scoring.names import (
    DELETION_REASONS,
    MAIN_REMOVAL_GROUPS,
    MISS_KINDS,
    MISSED_COUNTERS,
    REMOVAL_GROUPS,
    TREE_LEVELS,
)
from metrics.scoring.report_types import GroupSummary, ReasonSummary
from metrics.scoring.summaries import list_removal_shares
from metrics.stats.measures import divide_or_none
from mtifl_eval.reporting.numbers import Format, Interval
from mtifl_eval.reporting.tables import Cell, Column, Table


def _build_share_cells(
    summary: ReasonSummary, name: str, count: int, whole: int, link: LinkBuilder
) -> list[Any]:
    bounds = (summary["reason_intervals"] or {})[name] or ()
    share = Interval(divide_or_none(count, whole), *bounds)
    return [build_count_cell(count, link, trait=name), share]


def build_reasons_table(summary: ReasonSummary, link: LinkBuilder = skip_link) -> Table:
    """Return Table 5 of Roy (2012), with the reasons in the order of REMOVAL_GROUPS."""
    deleted, counts_by_level = summary["deleted"] or {}, summary["deleted_levels"] or {}
    total = sum(deleted.values())
    rows: list[list[Any]] = []
    for key, group in REMOVAL_GROUPS.items():
        for reason in group.reasons:
            label, description = DELETION_REASONS[reason]
            if key in MAIN_REMOVAL_GROUPS:
                description += f" ({group.label.lower()})"
            by_level: list[Any] = [
                build_count_cell(count, link, trait=f"{reason}_{level[0]}")
                for level, count in counts_by_level.get(reason, {}).items()
            ]
            cells = _build_share_cells(summary, reason, deleted[reason], total, link)
            rows.append([label, description, *(by_level or [""] * len(TREE_LEVELS)), *cells])
    whole = build_count_cell(total, link, trait="heading_removed")
    rows.append([Cell("All removed", bold=True), *[""] * 4, whole, ""])
    counts = [Column(it, Format.COUNT) for it in ("1 level", "2 levels", "3+ levels", "Total")]
    return Table(
        "deleted",
        "The nine reasons for removal",
        ["Reason", "The suggested heading", *counts, SHARE_COLUMN],
        rows,
        note="Levels are steps in the tree. An added heading counts before a retained one.",
    )


def build_major_topics_table(summary: ReasonSummary, link: LinkBuilder = skip_link) -> Table:
    counts = summary["missed_major"] or {}
    total = sum(counts.values())
    return Table(
        "missed-major",
        "Added major topics",
        ["Nearest suggestion", "Meaning", Column("Major topics", Format.COUNT), SHARE_COLUMN],
        [
            [*MISS_KINDS[kind], *_build_share_cells(summary, counter, counts[kind], total, link)]
            for kind, counter in MISSED_COUNTERS.items()
        ],
        note="Major topics of the reference that were not suggested, with or without a star.",
    )


def build_group_reasons_table(
    by: str, groups: Sequence[GroupSummary], all_groups: GroupLoader = None
) -> Table:
    """Return the shares of MAIN_REMOVAL_GROUPS. The download adds the count of every reason."""

    def build_row(group: GroupSummary) -> list[Any]:
        return [
            Cell(group["name"], group.get("url", "")),
            group["removed"],
            *list_removal_shares(group)[: len(MAIN_REMOVAL_GROUPS)],
            *(group["deleted"] or {}).values(),
            *(group["missed_major"] or {}).values(),
        ]

    labels = [label for label, _ in DELETION_REASONS.values()]
    labels += [f"Added major topic: {label.lower()}" for label, _ in MISS_KINDS.values()]
    return Table(
        f"reasons-by-{format_file_kind(by)}",
        f"Why headings were removed, by {format_kind(by).lower()}",
        [
            format_kind(by),
            Column("Removed", Format.COUNT),
            *(
                Column(REMOVAL_GROUPS[key].label, Format.PERCENT, has_interval=True)
                for key in MAIN_REMOVAL_GROUPS
            ),
            *(Column(label, Format.COUNT, is_download_only=True) for label in labels),
        ],
        [build_row(group) for group in groups],
        note="Shares of the removed headings. The rest are check tags, or are not in the tree.",
        all_rows=all_groups and (lambda: map(build_row, all_groups())),
    )
