"""The download of each citation's counts, for stored comparisons and for files."""

from collections.abc import Callable, Iterable

from metrics.scoring import names
from metrics.scoring.report_types import Report, get_level
from mtifl_eval.reporting.tables import Table


def build_citation_counts_table(summary: Report, rows: Callable[[], Iterable[tuple]]) -> Table:
    """Return a download of `rows`: (PMID, journal, issue, month, counts at every level)."""
    columns = {
        f"{level}_{count}": 3 * i + j
        for i, level in enumerate(names.LEVELS)
        for j, count in enumerate(("suggested", "final", "retained"))
        if get_level(summary["levels"], level)
    }
    return Table(
        "counts-by-citation",
        "each citation's counts",
        ["pmid", "journal", "issue", "month", *columns],
        [],
        all_rows=lambda: (
            [*fields, *(counts[index] for index in columns.values())] for *fields, counts in rows()
        ),
    )
