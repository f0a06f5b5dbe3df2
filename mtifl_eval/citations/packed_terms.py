"""Packs headings into rows of numbers, which scoring reads as arrays. No Django."""

from collections.abc import Iterable, Sequence
from math import nan
from struct import Struct
from typing import Any, NamedTuple

from mtifl_eval.citations.formats.records import Heading, Terms

# The fields of a row, with format codes that both `struct` and NumPy accept.
ROW_FIELDS = [("descriptor", "I"), ("attributes", "I"), ("score", "d")]
ROW = Struct("".join(code for _, code in ROW_FIELDS))


class ValueTable(dict[Any, int]):
    """Assigns consecutive indexes to values on their first lookup."""

    def __init__(self) -> None:
        self.by_index: list[Any] = []

    def __missing__(self, value: Any) -> int:
        self[value] = index = len(self.by_index)
        self.by_index.append(value)
        return index


class HeadingPacker:
    """A row has an index into each of two tables, and a score that is NaN if there is none."""

    def __init__(self) -> None:
        self.descriptors = ValueTable()  # (id, name)
        self.attributes = ValueTable()  # (starred, subheadings, is_auto_mapped)

    def pack_headings(self, headings: Sequence[Heading]) -> bytes:
        pack, descriptors, attributes = ROW.pack, self.descriptors, self.attributes
        rows = [
            pack(
                descriptors[each.id, each.name],
                attributes[each.starred, each.subheadings, each.is_auto_mapped],
                nan if each.score is None else each.score,
            )
            for each in headings
        ]
        return b"".join(rows)

    def unpack_headings(self, data: bytes) -> tuple[Heading, ...]:
        descriptors, attributes = self.descriptors.by_index, self.attributes.by_index
        headings = [
            Heading(id, name, starred, parts, score if score == score else None, is_auto_mapped)
            for descriptor, attribute, score in ROW.iter_unpack(data)
            for id, name in [descriptors[descriptor]]
            for starred, parts, is_auto_mapped in [attributes[attribute]]
        ]
        return tuple(headings)


class PackedTerms(NamedTuple):
    """The term sets of a batch of citations. Each list has one item per citation."""

    packer: HeadingPacker
    headings: list[bytes]
    other_terms: list[Terms]  # without headings


def remove_headings(terms: Terms) -> Terms:
    return Terms((), terms.scrs, terms.substances, terms.free_subheadings)


def pack_term_sets(term_sets: Iterable[Terms], packer: HeadingPacker | None = None) -> PackedTerms:
    """Pack each term set while it is in the CPU cache, and keep no reference to its headings."""
    packed = PackedTerms(packer or HeadingPacker(), [], [])
    for terms in term_sets:
        packed.headings.append(packed.packer.pack_headings(terms.headings))
        packed.other_terms.append(remove_headings(terms))
    return packed
