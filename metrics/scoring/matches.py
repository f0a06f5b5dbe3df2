"""One system's suggested, final and retained headings on every scored citation.

Weighted scores, breakdowns and the comparison with a baseline are all computed from this.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.sets import CODE_BITS, IntArray, TermSets, get_row_indexes, to_int_array
from mtifl_eval.core.errors import UserError

MAX_CITATIONS = 2_000_000  # a row number must fit in the 63 - CODE_BITS high bits of a member
BLOCK_SIZE = 10_000  # citations; limits the size of temporary arrays


def check_citation_count(citation_count: int) -> None:
    if citation_count > MAX_CITATIONS:
        raise UserError(
            f"At most {MAX_CITATIONS:,} citations can be scored at once; got {citation_count:,}.",
            code="too_many_citations",
        )


@dataclass(frozen=True)
class HeadingMatches:
    """Row `i` of each set belongs to `ids[i]`, and code `j` to `encoder.keys[j]`."""

    encoder: HeadingEncoder
    ids: Sequence[Any]  # PMIDs, or any other hashable ids
    suggested: TermSets
    final: TermSets
    retained: TermSets

    @classmethod
    def from_keys(
        cls, suggested: Mapping[Any, Iterable[str]], final: Mapping[Any, Iterable[str]]
    ) -> "HeadingMatches":
        """Match term keys by equality, on the citations of `suggested`. `final` must have each."""
        encoder, ids = HeadingEncoder(None, {}), list(suggested)
        check_citation_count(len(ids))
        first_sets, final_sets = (
            TermSets.from_codes(get_row_indexes(keys), encoder.encode(chain.from_iterable(keys)))
            for side in (suggested, final)
            for keys in [[list(side[id]) for id in ids]]
        )
        return cls(encoder, ids, first_sets, final_sets, first_sets & final_sets)

    @property
    def sides(self) -> tuple[TermSets, TermSets, TermSets]:
        return self.suggested, self.final, self.retained

    @cached_property
    def citation_counts(self) -> IntArray:
        """Suggested, final and retained headings, in the shape (citations, 3)."""
        return np.stack([sets.count_by_row(len(self.ids)) for sets in self.sides], axis=1)

    @cached_property
    def heading_counts(self) -> IntArray:
        """Suggested, final and retained citations, in the shape (codes, 3)."""
        size = len(self.encoder.keys)
        return np.stack([np.bincount(sets.codes, minlength=size) for sets in self.sides], axis=1)

    def sum_weights(self, weights: NDArray) -> NDArray:
        """Return `citation_counts` with each heading counted as `weights[code]`."""
        sums = np.zeros((len(self.ids), 3))
        for start in range(0, len(sums), BLOCK_SIZE):
            block, limits = sums[start : start + BLOCK_SIZE], np.array([start, start + BLOCK_SIZE])
            for column, sets in zip(block.T, self.sides, strict=True):
                part = TermSets(
                    sets.members[slice(*sets.members.searchsorted(limits << CODE_BITS))]
                )
                column[:] = np.bincount(part.rows - start, weights[part.codes], len(block))
        return sums

    def find_rows(self, ids: Iterable[Hashable]) -> IntArray:
        """Return the row of each of `ids`, or -1 for a citation that was not scored."""
        rows = {id: row for row, id in enumerate(self.ids)}
        return to_int_array(rows.get(id, -1) for id in ids)

    def select_citations(self, ids: Sequence[Any]) -> "HeadingMatches":
        """Return the matches of `ids`, in that order. Each must have been scored."""
        if ids == self.ids:
            return self
        new_rows = np.full(len(self.ids), -1)
        new_rows[self.find_rows(ids)] = np.arange(len(ids))
        selected = (
            TermSets.from_codes(rows[rows >= 0], sets.codes[rows >= 0])
            for sets in self.sides
            for rows in [new_rows[sets.rows]]
        )
        return HeadingMatches(self.encoder, ids, *selected)


class MatchCollector:
    """Joins the sets of consecutive chunks of citations, such as those of `ScoredPairs`."""

    def __init__(self, encoder: HeadingEncoder) -> None:
        self._encoder, self._row_count = encoder, 0
        self._chunks: list[list[IntArray]] = [[np.zeros(0, np.int64)] for _ in range(3)]

    def add(self, citation_count: int, sides: Sequence[TermSets]) -> None:
        """`sides` holds the chunk's suggested, final and retained headings."""
        check_citation_count(self._row_count + citation_count)
        for chunks, sets in zip(self._chunks, sides, strict=True):
            chunks.append(sets.members + (self._row_count << CODE_BITS))
        self._row_count += citation_count

    def build_matches(self, ids: Sequence[Any]) -> HeadingMatches:
        """Return the matches, and release the chunks. `ids` has one id per added citation."""
        sides = [TermSets(np.concatenate(self._chunks.pop(0))) for _ in range(3)]
        return HeadingMatches(self._encoder, ids, *sides)


def list_shared_ids(id_lists: Iterable[Iterable[Any]]) -> list[Any]:
    """Return the ids that are in all `id_lists`, in the order of the first."""
    first, *others = id_lists
    shared = list(first)
    for other in map(set, others):
        shared = [id for id in shared if id in other]
    return shared
