"""Tables of errors by heading, check tag and category, for the "What to fix" tab."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from metrics.comparisons import tables
from metrics.comparisons.tables import LinkBuilder, list_count_columns, list_score_columns
from metrics.scoring.names import COUNT_LABELS
from metrics.scoring.report_types import ErrorAnalysis, HeadingSummary, SwapSummary
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.tables import Cell, Column, Table

MAX_ROWS = 10


def build_heading_row(
    heading: HeadingSummary, link: LinkBuilder, with_intervals: Collection[str] = ()
) -> list[Any]:
    """Return the name, the counts with links to their citations, and the scores."""
    counts = (
        tables.build_count_cell(count, link, heading=heading["key"], change=key)
        for key, count in zip(COUNT_LABELS, tables.list_counts(heading), strict=True)
    )
    return [heading["name"], *counts, *tables.list_scores(heading, with_intervals)]


def build_headings_table(
    key: str,
    title: str,
    headings: Sequence[HeadingSummary],
    link: LinkBuilder,
    shown: Collection[str],
    limit: int = MAX_ROWS,
) -> Table:
    """`shown` has the keys of the counts and scores to display. The download has all."""
    scores = [
        replace(column, is_download_only=name not in shown)
        for name, column in zip(tables.SCORE_KEYS, list_score_columns(()), strict=True)
    ]
    return Table(
        key,
        title,
        ["Heading", *list_count_columns(*shown), *scores],
        [build_heading_row(heading, link) for heading in headings[:limit]],
        note=f"The {limit} commonest." if headings[limit:] else "",
        empty="None.",
        all_rows=lambda: (build_heading_row(heading, link) for heading in headings),
    )


def build_top_heading_tables(
    summary: ErrorAnalysis, link: LinkBuilder = tables.skip_link
) -> list[Table]:
    removed, added = summary["most_removed"], summary["most_missed"]
    return [
        build_headings_table(
            "most-removed", "Most often removed", removed, link, ("removed", "precision")
        ),
        build_headings_table("most-missed", "Most often added", added, link, ("added", "recall")),
    ]


def build_swaps_table(summary: ErrorAnalysis, link: LinkBuilder = tables.skip_link) -> Table:
    def build_row(swap: SwapSummary) -> list[Any]:
        filters = {"heading": swap["deleted_key"], "swapped_for": swap["added_key"]}
        return [swap["deleted"], swap["added"], Cell(swap["citations"], link(**filters))]

    return Table(
        "swaps",
        "Commonest swaps",
        ["Removed", "Added instead", Column("Citations", Format.COUNT)],
        list(map(build_row, summary["swaps"][:MAX_ROWS])),
        note=f"The {MAX_ROWS} commonest." if summary["swaps"][MAX_ROWS:] else "",
        empty="None.",
        all_rows=lambda: map(build_row, summary["swaps"]),
    )


def build_check_tags_table(summary: ErrorAnalysis, link: LinkBuilder = tables.skip_link) -> Table:
    measures = ("precision", "recall")
    return Table(
        "check-tags",
        "Check tags",
        ["Heading", *list_count_columns("removed", "added"), *list_score_columns(measures)],
        [build_heading_row(tag, link, measures) for tag in summary["by_check_tag"]],
        empty="Neither side has any.",
    )


def build_categories_table(summary: ErrorAnalysis, link: LinkBuilder = tables.skip_link) -> Table:
    def build_row(category: HeadingSummary) -> list[Any]:
        name = Cell(
            f"{category['key']} {category['name']}", link(trait=f"category_{category['key']}")
        )
        return [name, *tables.list_counts(category), *tables.list_scores(category, ())]

    return Table(
        "categories",
        "MeSH categories",
        ["Category", *list_count_columns("removed", "added"), *list_score_columns(())],
        list(map(build_row, summary["by_category"])),
        note="A heading counts in each of its categories. Check tags are left out.",
        empty="Categories need a MeSH vocabulary that holds these headings.",
    )


def build_error_tables(summary: ErrorAnalysis) -> list[Table]:
    builders = build_swaps_table, build_check_tags_table, build_categories_table
    return [*build_top_heading_tables(summary), *(build(summary) for build in builders)]
