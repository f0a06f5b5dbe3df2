"""One set of terms for each of many citations, held in a single sorted array.

A member is its citation's row number in the high bits and its term's code in the low bits, so
one sort or search does the work of a Python set operation on every citation.
"""

from collections.abc import Hashable, Iterable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]

CODE_BITS = 42  # holds two codes, for a heading/subheading pair
CODE_MASK = (1 << CODE_BITS) - 1
_HASH_BITS, _HASH_FACTOR = 19, 0x61C8864680B583EB  # multiplicative hashing, modulo 2**64


class CodeTable(dict[Any, int]):
    """Assigns consecutive integer codes to keys on their first lookup."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = code = len(self)
        return code

    def encode(self, keys: Iterable[Hashable]) -> IntArray:
        return to_int_array(map(self.__getitem__, keys))


def to_int_array(values: Iterable[int]) -> IntArray:
    return np.fromiter(values, np.int64)


def get_row_indexes(lists: Iterable) -> IntArray:
    """Return for each item of the concatenated `lists` the index of its list."""
    lengths = to_int_array(map(len, lists))
    return np.repeat(np.arange(len(lengths)), lengths)


def expand_ranges(offsets: IntArray, selected: IntArray) -> tuple[IntArray, IntArray]:
    """List the integers from `offsets[i]` up to `offsets[i + 1]`, for each `i` in `selected`.

    Return for each of them the position of its `i` in `selected`, and the integer.
    """
    starts = offsets[selected]
    counts = offsets[selected + 1] - starts
    origins = np.repeat(np.arange(len(selected)), counts)
    return origins, np.arange(len(origins)) + (starts - np.cumsum(counts) + counts)[origins]


def pack_members(rows: IntArray, codes: IntArray) -> IntArray:
    return rows << CODE_BITS | codes


def find_run_starts(ordered: NDArray) -> BoolArray:
    """Return a mask of the first element of each run of equal values in `ordered`."""
    starts = np.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts


class TermSets:
    def __init__(self, members: IntArray) -> None:
        self.members = members  # sorted, without repeats

    @classmethod
    def from_codes(cls, rows: IntArray, codes: IntArray) -> "TermSets":
        return cls.from_members(pack_members(rows, codes))

    @classmethod
    def from_members(cls, members: IntArray) -> "TermSets":
        ordered = np.sort(members)
        return cls(ordered.compress(find_run_starts(ordered)))

    def __len__(self) -> int:
        return len(self.members)

    @property
    def rows(self) -> IntArray:
        return self.members >> CODE_BITS

    @property
    def codes(self) -> IntArray:
        return self.members & CODE_MASK

    def find(self, members: IntArray) -> tuple[BoolArray, IntArray]:
        """Return a mask of the `members` that are present, and their indexes in this array."""
        indexes = np.searchsorted(self.members, members)
        found = np.append(self.members, -1)[indexes] == members
        return found, indexes[found]

    def contains(self, members: IntArray) -> BoolArray:
        return self.find(members)[0]

    def filter(self, mask: BoolArray) -> "TermSets":
        return TermSets(self.members.compress(mask))

    def __and__(self, other: "TermSets") -> "TermSets":
        # A stable sort merges the two sorted runs, which is three times as fast as searching.
        merged = np.concatenate([self.members, other.members])
        merged.sort(kind="stable")
        return TermSets(merged[1:].compress(merged[1:] == merged[:-1]))

    def __sub__(self, other: "TermSets") -> "TermSets":
        return self.filter(~other.contains(self.members))

    def count_by_row(self, citation_count: int) -> IntArray:
        return np.bincount(self.rows, minlength=citation_count)


class AncestorLinks:
    """For each heading code, its ancestors' codes and distances, in compressed sparse rows."""

    def __init__(self) -> None:
        self._starts = np.zeros(1, np.int64)
        self._targets = self._steps = np.zeros(0, np.int64)

    def extend(self, links: list[dict[int, int]]) -> None:
        """Append one {ancestor code: distance} mapping for each of the next codes."""
        ends = self._starts[-1] + np.cumsum(to_int_array(map(len, links)))
        self._starts = np.append(self._starts, ends)
        self._targets = np.append(self._targets, to_int_array(chain.from_iterable(links)))
        steps = chain.from_iterable(map(dict.values, links))
        self._steps = np.append(self._steps, to_int_array(steps))

    def expand(self, sets: TermSets) -> tuple[IntArray, IntArray, IntArray]:
        """Return (member's index, packed ancestor, distance) for each ancestor of each member."""
        origins, indexes = expand_ranges(self._starts, sets.codes)
        ancestors = pack_members(sets.rows[origins], self._targets[indexes])
        return origins, ancestors, self._steps[indexes]

    def find_ancestors(
        self, sets: TermSets, others: TermSets
    ) -> tuple[IntArray, IntArray, IntArray]:
        """Return (index in `sets`, index in `others`, distance) for each ancestor in `others`."""
        origins, ancestors, steps = self.expand(sets)
        # Few ancestors are in `others`. A hash table rejects most, faster than a binary search.
        is_used = np.zeros(1 << _HASH_BITS, bool)
        is_used[_hash_members(others.members)] = True
        candidates = np.flatnonzero(is_used[_hash_members(ancestors)])
        is_found, indexes = others.find(ancestors[candidates])
        return origins[candidates[is_found]], indexes, steps[candidates[is_found]]


def _hash_members(members: IntArray) -> IntArray:
    return (members * _HASH_FACTOR >> 64 - _HASH_BITS) & (1 << _HASH_BITS) - 1
