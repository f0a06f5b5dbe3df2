"""Running totals of a comparison, to which citations can be added and subtracted."""

from collections.abc import Iterable, Mapping
from operator import add
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from metrics.scoring.names import LEVELS, REASON_SUM_KEYS
from metrics.scoring.scorer import ScoredSides
from metrics.scoring.sets import IntArray
from metrics.stats.measures import compute_measure_arrays
from metrics.stats.ratios import CountSums, compute_products


class ScoreTotals(msgspec.Struct):
    """Stored as JSON under these field names. Its size depends only on the distinct headings."""

    levels: dict[str, list[int]] = {}  # the fields of Sums
    # By level, then by measure: a number of citations, and the sums of their values and squares.
    means: dict[str, dict[str, list[float]]] = {}
    counters: dict[str, int] = {}  # keyed by REASON_SUM_KEYS
    headings: dict[str, list[int]] = {}  # suggested, final and retained, by key
    unresolved: dict[str, str] = {}  # names by key, for headings that the vocabulary lacks
    ranks: dict[str, list[float]] = {}  # by ranking measure, with values as in `means`
    cut_offs: dict[float, list[int]] = {}  # suggested and retained, by score
    auto_mapped: dict[str, int] = {}  # the fields of AutoMappedSummary

    def get_sums(self, level: str) -> CountSums:
        return CountSums(*self.levels.get(level, ()))

    def add(self, scored: ScoredSides, sign: int = 1) -> None:
        """Add `scored` to the totals. A `sign` of -1 subtracts citations added earlier."""
        for level, counts in zip(LEVELS, scored.counts.transpose(1, 0, 2), strict=True):
            self.add_level(level, counts, sign)
        self.add_headings(scored, sign)
        self.add_ranks(scored, sign)
        for name, count in zip(("added", "citations"), scored.count_auto_mapped(), strict=True):
            self.auto_mapped[name] = self.auto_mapped.get(name, 0) + sign * count
        self.counters = self.counters or dict.fromkeys(REASON_SUM_KEYS, 0)
        for name, column in zip(REASON_SUM_KEYS, scored.reason_summands, strict=True):
            if name in self.counters:  # see REASON_SUM_KEYS
                self.counters[name] += sign * int(column.sum())

    def add_level(self, level: str, counts: IntArray, sign: int = 1) -> None:
        """`counts` has one row of (suggested, final, retained) per citation."""
        _add_values(
            self.levels, level, (int(column.sum()) for column in compute_products(*counts.T)), sign
        )
        has_terms = counts[:, 0] + counts[:, 1] > 0
        suggested, final, retained = (column[has_terms] for column in counts.T)
        measures = compute_measure_arrays(suggested, final, retained)
        measures["hooper"] = retained / (suggested + final - retained)
        _add_moments(self.means.setdefault(level, {}), measures, sign)

    def add_headings(self, scored: ScoredSides, sign: int = 1) -> None:
        sides = scored.heading_sets
        columns = [np.bincount(sets.codes, minlength=len(scored.encoder.keys)) for sets in sides]
        counts = sign * np.stack(columns, axis=1)
        used = np.flatnonzero(counts.any(axis=1))
        keys, headings = scored.decode_keys(used), self.headings
        totals = counts[used] + [headings.get(key, (0, 0, 0)) for key in keys]
        headings.update(zip(keys, totals.tolist(), strict=True))
        unresolved = scored.encoder.resolver.unresolved
        for key in unresolved.keys() & keys:
            self.unresolved[key] = self.unresolved.get(key) or unresolved[key]

    def add_ranks(self, scored: ScoredSides, sign: int = 1) -> None:
        _add_moments(self.ranks, scored.ranking.values, sign)
        for cut_off, counts in scored.ranking.cut_offs.items():
            _add_values(self.cut_offs, cut_off, counts, sign)


def add_group_sums(totals: dict[Any, list[int]], sums: Iterable[tuple[Any, list[int]]]) -> None:
    """Add each (group, values) of `sums` to `totals`. A sum has the length of its shorter term."""
    for group, values in sums:
        before = totals.get(group)
        totals[group] = list(map(add, before, values)) if before else values


def _add_moments(totals: dict, values: Mapping[str, NDArray], sign: int) -> None:
    for name, column in values.items():
        moments = len(column), float(column.sum()), float((column * column).sum())
        _add_values(totals, name, moments, sign)


def _add_values(totals: dict, key: object, values: Iterable[float], sign: int) -> None:
    values = list(values)
    before = totals.get(key, [0] * len(values))
    totals[key] = [old + sign * value for old, value in zip(before, values, strict=True)]
