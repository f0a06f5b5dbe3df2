"""The first lines, or the final terms, of a batch of citations, as integer codes."""

from functools import cached_property
from itertools import chain, islice, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metrics.scoring import reasons
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.options import DEFAULT_SCORING_OPTIONS, ScoringOptions
from metrics.scoring.ranking import select_suggestions
from metrics.scoring.sets import (
    CODE_BITS,
    BoolArray,
    CodeTable,
    IntArray,
    TermSets,
    expand_ranges,
    get_row_indexes,
    to_int_array,
)
from mtifl_eval.citations.formats.records import Heading
from mtifl_eval.citations.packed_terms import ROW_FIELDS, PackedTerms, ValueTable

NO_TERMS = TermSets(np.zeros(0, np.int64))


class HeadingSide:
    """Headings without stars, subheadings or SCRs. The arrays have one element per heading."""

    scores: NDArray  # NaN where there is none
    is_synonym: BoolArray  # given as an entry term

    def __init__(self, encoder: HeadingEncoder, rows: IntArray, codes: IntArray) -> None:
        self.encoder, self.rows, self.codes = encoder, rows, codes
        self.headings = TermSets.from_codes(rows, codes)

    @cached_property
    def levels(self) -> dict[str, TermSets]:
        """The sets at the levels that do not follow from the counts of headings."""
        levels = self.encode_parts()
        if self.encoder.vocabulary:
            # Check tags are excluded: Humans is under Animals, so nearly all citations would match.
            non_tags = reasons.exclude_check_tags(self.encoder, self.headings)
            ancestors = self.encoder.ancestors.expand(non_tags)[1]
            with_ancestors = TermSets.from_members(np.append(non_tags.members, ancestors))
            levels["ancestor"] = reasons.exclude_check_tags(self.encoder, with_ancestors)
        return levels

    def encode_parts(self) -> dict[str, TermSets]:
        return dict.fromkeys(("subheading", "pair", "major"), NO_TERMS)

    def count_name_kinds(self) -> IntArray:
        """Count the distinct headings of each citation by NAME_KINDS."""
        is_known = self.encoder.is_in_vocabulary[self.codes]
        exact, known = (
            len(TermSets.from_codes(self.rows[mask], self.codes[mask]))
            for mask in (is_known & ~self.is_synonym, is_known)
        )
        return np.array([exact, known - exact, len(self.headings) - known])


class FlatHeadings:
    """Arrays with one element per heading of `packed`. A code is -1 until `encode_pairs` sets it.

    Python code runs once per distinct descriptor and attributes, and not once per heading.
    """

    def __init__(self, encoder: HeadingEncoder, packed: PackedTerms) -> None:
        table = np.frombuffer(b"".join(packed.headings), ROW_FIELDS)
        lengths = to_int_array(map(len, packed.headings)) // table.itemsize
        self.rows, self.scores = np.repeat(np.arange(len(lengths)), lengths), table["score"].copy()
        self.other_terms, packer = packed.other_terms, packed.packer
        names, self.descriptor_indexes = _select_used(packer.descriptors, table["descriptor"])
        self.descriptors = list(starmap(Heading, names))
        self.attributes, self.attribute_indexes = _select_used(
            packer.attributes, table["attributes"]
        )
        self.codes = encoder.find_codes(self.descriptors)[self.descriptor_indexes]

    def list_descriptors(self, is_selected: BoolArray) -> list[list[Heading]]:
        """Return the descriptors of each citation that `is_selected` marks."""
        indexes = self.descriptor_indexes[is_selected[self.rows]].tolist()
        descriptors = map(self.descriptors.__getitem__, indexes)
        lengths = np.bincount(self.rows, minlength=len(is_selected))[is_selected]
        return [list(islice(descriptors, length)) for length in lengths.tolist()]


def _select_used(table: ValueTable, indexes: NDArray) -> tuple[list[Any], IntArray]:
    """Return the values of `table` at the distinct `indexes`, and `indexes` into that list."""
    is_used, indexes = np.zeros(len(table), bool), indexes.astype(np.int64)
    is_used[indexes] = True
    used, new_indexes = np.flatnonzero(is_used), np.empty(len(table), np.int64)
    new_indexes[used] = np.arange(len(used))
    return list(map(table.by_index.__getitem__, used.tolist())), new_indexes[indexes]


def encode_pairs(
    encoder: HeadingEncoder, first: PackedTerms, final: PackedTerms
) -> list[FlatHeadings]:
    """Return the first lines and the final terms. Only pairs with a new heading are resolved."""
    sides = [FlatHeadings(encoder, packed) for packed in (first, final)]
    is_pending = np.zeros(len(final.headings), bool)
    for side in sides:
        is_pending[side.rows[side.codes < 0]] = True
    descriptors = (side.list_descriptors(is_pending) for side in sides)
    keys = list(map(encoder.resolver.get_pair_keys, *descriptors))
    for index, side in enumerate(sides):
        side_keys = chain.from_iterable(pair_keys[index] for pair_keys in keys)
        side.codes[is_pending[side.rows]] = encoder.encode(side_keys)
    return sides


class EncodedSide(HeadingSide):
    """The term sets of records."""

    def __init__(
        self,
        encoder: HeadingEncoder,
        flat: FlatHeadings,
        parts: CodeTable,
        options: ScoringOptions = DEFAULT_SCORING_OPTIONS,
    ) -> None:
        """`parts` encodes subheadings, and must be the same table for both sides."""
        self._flat, self._subheading_codes, self.other_terms = flat, parts, flat.other_terms
        self.is_kept = np.ones(len(flat.rows), bool)  # for each heading before the cut-off
        if options.has_cut_off:
            self.is_kept = select_suggestions(flat.rows, flat.codes, flat.scores, options)
        self.scores = flat.scores[self.is_kept]
        self._attribute_indexes = flat.attribute_indexes[self.is_kept]
        super().__init__(encoder, flat.rows[self.is_kept], flat.codes[self.is_kept])

    @cached_property
    def is_synonym(self) -> BoolArray:  # type: ignore[override]
        flat = self._flat
        return self.encoder.find_synonyms(flat.descriptors)[flat.descriptor_indexes[self.is_kept]]

    @property
    def is_auto_mapped(self) -> BoolArray:
        flags = [is_auto_mapped for _, _, is_auto_mapped in self._flat.attributes]
        return np.array(flags, bool)[self._attribute_indexes]

    def encode_parts(self) -> dict[str, TermSets]:
        rows, codes, attributes = self.rows, self.codes, self._flat.attributes
        attached = [subheadings for _, subheadings, _ in attributes]
        parts = list(chain.from_iterable(attached))
        is_major = np.array([starred for starred, _, _ in attributes], bool)
        is_major[get_row_indexes(attached)[np.array([part.major for part in parts], bool)]] = True
        major = is_major[self._attribute_indexes]
        starts = np.append(0, np.cumsum(to_int_array(map(len, attached))))
        heading_indexes, part_indexes = expand_ranges(starts, self._attribute_indexes)
        part_codes = self._subheading_codes.encode([part.name for part in parts])[part_indexes]
        free = [terms.free_subheadings for terms in self.other_terms]
        pair_codes = codes[heading_indexes] << CODE_BITS // 2 | part_codes
        return {
            "subheading": TermSets.from_codes(
                np.append(rows[heading_indexes], get_row_indexes(free)),
                np.append(part_codes, self._subheading_codes.encode(chain.from_iterable(free))),
            ),
            "pair": TermSets.from_codes(rows[heading_indexes], pair_codes),
            "major": TermSets.from_codes(rows[major], codes[major]),
        }
