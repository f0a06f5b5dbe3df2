"""The complete table of a comparison's headings, read from its running totals."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from metrics.comparisons.error_tables import build_heading_row
from metrics.comparisons.models import Comparison, ComparisonCheckpoint
from metrics.comparisons.tables import LinkBuilder, list_count_columns, list_score_columns
from metrics.scoring.error_analysis import HeadingCounts, add_intervals, list_heading_counts
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.report_types import CheckTagSummary
from metrics.scoring.totals import ScoreTotals
from metrics.stats.measures import compute_f1, divide_or_none
from mtifl_eval.reporting.tables import Table

SORT_KEYS: Mapping[str, Callable[[HeadingCounts], Any]] = {
    "name": lambda heading: heading.name.casefold(),
    "removed": lambda heading: heading.removed,
    "added": lambda heading: heading.added,
    "precision": lambda heading: divide_or_none(heading.retained, heading.suggested),
    "recall": lambda heading: divide_or_none(heading.retained, heading.final),
    "f1": lambda heading: compute_f1(heading.suggested, heading.final, heading.retained),
}


def read_headings(comparison: Comparison) -> list[HeadingCounts]:
    """Return every heading on either side, the most used first. Call it inside a snapshot."""
    checkpoint = ComparisonCheckpoint.objects.filter(comparison=comparison)
    totals = msgspec.json.decode(checkpoint.values_list("tally", flat=True).get(), type=ScoreTotals)
    headings = list_heading_counts(totals, HeadingEncoder(comparison.vocabulary, {}))
    return sorted(headings, key=lambda heading: (-heading.suggested - heading.final, heading.name))


def summarize_heading(heading: HeadingCounts) -> CheckTagSummary:
    return add_intervals(heading.summarize())


def select_headings(headings: list[HeadingCounts], query: str, sort: str) -> list[HeadingCounts]:
    """Keep the `headings` that have every word of `query` in their name or id, and sort them.

    `sort` is one of SORT_KEYS, with "-" if descending. Undefined values are last in both orders.
    """
    for word in query.casefold().split():
        headings = [each for each in headings if word in f"{each.key} {each.name}".casefold()]
    if not (get_value := SORT_KEYS.get(sort.removeprefix("-"))):
        return headings
    defined = [heading for heading in headings if get_value(heading) is not None]
    defined.sort(key=get_value, reverse=sort.startswith("-"))
    return defined + [heading for heading in headings if get_value(heading) is None]


def build_page_table(headings: list[HeadingCounts], link: LinkBuilder) -> Table:
    """Return a table with a column for each of SORT_KEYS."""
    return Table(
        "counts-by-heading",
        "Every heading",
        ["Heading", *list_count_columns("removed", "added"), *list_score_columns()],
        [build_heading_row(summarize_heading(heading), link, ("f1",)) for heading in headings],
        note="Counts are citations.",
        empty="No heading has these words in its name or id.",
    )
