"""A summary's two compared groups, journal by journal."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from metrics.scoring import profiles
from metrics.stats.stratified import WeightedMean, estimate_mean_difference
from metrics.summaries.arrays import JOURNAL_MEASURES, JOURNAL_TOTALS, StoredArrays
from metrics.summaries.drilldown import load_issue_names
from metrics.summaries.indexing.types import MEASURE_LABELS
from mtifl_eval.citations.models import Journal
from mtifl_eval.reporting.numbers import Format, Interval
from mtifl_eval.reporting.tables import Cell, Column, Table

_NO_TOTALS = (0,) * (1 + 2 * len(JOURNAL_MEASURES))


class JournalTotals(NamedTuple):
    id: int
    name: str
    sides: list[Sequence[int]]  # of the reference and the group, as in JOURNAL_TOTALS

    def compute_mean(self, side: int, measure: int) -> float | None:
        count, *sums = self.sides[side]
        return sums[2 * measure] / count if count else None

    def compute_difference(self, measure: int) -> float | None:
        reference, group = self.compute_mean(0, measure), self.compute_mean(1, measure)
        return None if reference is None or group is None else group - reference


# One for each displayed column of the table.
SORT_KEYS: dict[str, Callable[[JournalTotals], Any]] = {
    "name": lambda journal: journal.name.casefold(),
    "reference_citations": lambda journal: journal.sides[0][0],
    "citations": lambda journal: journal.sides[1][0],
    "reference_headings": lambda journal: journal.compute_mean(0, 0),
    "headings": lambda journal: journal.compute_mean(1, 0),
    "difference": lambda journal: journal.compute_difference(0),
}


def list_journals(arrays: StoredArrays, group: int, search: str, sort: str) -> list[JournalTotals]:
    """Return the journals of `group` and the reference whose names have the words of `search`.

    `sort` is a key of SORT_KEYS, with "-" for descending order. By default, the journals in which
    the smaller group is largest come first.
    """
    words, names = search.casefold().split()[:10], {}
    for pk, name, title in Journal.objects.order_by().values_list("pk", "name", "title"):
        if not words or all(word in f"{name} {title}".casefold() for word in words):
            names[pk] = name
    by_id: dict[int, JournalTotals] = {}
    for pk, index, *totals in arrays[JOURNAL_TOTALS].reshape(-1, 2 + len(_NO_TOTALS)).tolist():
        if pk in names and index in (0, group):
            journal = by_id.setdefault(pk, JournalTotals(pk, names[pk], [_NO_TOTALS, _NO_TOTALS]))
            journal.sides[index > 0] = totals
    journals = sorted(
        by_id.values(),
        key=lambda each: (
            -min(counts := [side[0] for side in each.sides]),
            -max(counts),
            each.name,
        ),
    )
    if not (get_key := SORT_KEYS.get(sort.removeprefix("-"))):
        return journals
    defined = [each for each in journals if get_key(each) is not None]
    defined.sort(key=get_key, reverse=sort.startswith("-"))
    return defined + [each for each in journals if get_key(each) is None]


def build_journal_table(
    journals: Sequence[JournalTotals],
    shown: Iterable[JournalTotals],
    names: Sequence[str],
    measures: Sequence[str],
    link: Callable[..., str],
) -> Table:
    """`names` are those of the reference and the group, or only the former.

    `measures` are those that both record. `link(id)` returns the URL of a journal, and
    `link(id, group=name)` that of its citations.
    """

    def build_row(journal: JournalTotals) -> list:
        urls = [link(journal.id, group=name) for name in names]
        counts = [journal.sides[side][0] for side in range(len(names))]
        means = [journal.compute_mean(side, 0) for side in range(len(names))]
        row: list = [Cell(journal.name, link(journal.id))]
        row += [Cell(count, url if count else "") for count, url in zip(counts, urls, strict=True)]
        row += means
        if len(names) > 1:
            row += [
                _estimate_difference(journal, index) if key in measures else None
                for index, key in enumerate(JOURNAL_MEASURES)
            ]
        return row

    columns: list[Column | str] = [
        "Journal",
        *(Column(f"Citations: {name}", Format.COUNT) for name in names),
    ]
    columns += [Column(f"Headings: {name}", Format.DECIMAL) for name in names]
    note = "Headings are means per citation."
    if len(names) > 1:
        columns += [
            Column(
                f"Difference in {MEASURE_LABELS[key].lower()}",
                Format.DIFFERENCE,
                has_interval=True,
                is_download_only=key != "headings",
            )
            for key in JOURNAL_MEASURES
        ]
        note += (
            f" Differences are {names[1]} minus {names[0]}, over all years, with a 95% interval "
            "where each group has 5 citations. One interval in twenty misses by chance."
        )
    rows = [*map(build_row, shown)]
    empty = "No journal matches."
    return Table(
        "journals", "Journals", columns, rows, note, empty, lambda: map(build_row, journals)
    )


def _estimate_difference(journal: JournalTotals, measure: int) -> Interval | None:
    if (value := journal.compute_difference(measure)) is None:
        return None
    means = []
    for count, *sums in journal.sides:
        total, squares = sums[2 * measure : 2 * measure + 2]
        variance = (count * squares - total * total) / (count * max(count - 1, 1))
        means.append(WeightedMean(total / count, variance, count))
    _, _, low, high = estimate_mean_difference(means[1], means[0])
    return Interval(value, low, high)


def compute_journal_profile(
    arrays: StoredArrays, journal: Journal, groups: Sequence[int]
) -> profiles.JournalProfile:
    """Return Roy's profile of `journal` for two `groups`."""
    issue_names, sides = load_issue_names(journal.pk), []
    keys = ("pmid", "headings", "major_topics", "substances", "scrs")
    for group in groups:
        rows = np.flatnonzero((arrays["journal"] == journal.pk) & (arrays["group"] == group))
        issues: dict[str, profiles.IssueTotals] = {}
        for pmid, *counts in zip(*(arrays[key][rows].tolist() for key in keys), strict=True):
            name = issue_names.get(pmid, "")
            issues.setdefault(name, profiles.IssueTotals(name)).add(*counts)
        sides.append(list(issues.values()))
    return profiles.summarize_journal(journal.name, sides)
