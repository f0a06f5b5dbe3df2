"""The terms that a model can suggest, and their assignment to the training citations."""

from array import array
from collections.abc import Sequence

import msgspec
import numpy as np
from scipy.sparse import csr_array

from metrics.recommender.arrays import (
    Array,
    build_indicators,
    get_row,
    narrow_values,
    replace_values,
)
from mtifl_eval.citations.formats.records import Terms
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.resolution import resolve_descriptor
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary

# The top-level branches of the MeSH tree. A heading outside them has category len(CATEGORIES).
CATEGORIES = "ABCDEFGHIJKLMNZ"
# Both are far above what MeSH indexing produces, so larger inputs are not MeSH.
MAX_SUBHEADINGS = 300
MAX_UNKNOWN_HEADINGS = 100_000


class TrainingLabels(msgspec.Struct):
    """Terms are list indices. A pair's index is `heading * len(subheadings) + subheading`."""

    ids: list[str]
    names: list[str]
    subheadings: list[str]
    category: Array
    depth: Array
    parents: csr_array  # heading × heading
    ancestors: csr_array  # heading × heading, up to 3 levels
    allowed: Array  # heading × subheading
    headings: csr_array  # citation × heading
    majors: csr_array  # citation × heading
    pairs: csr_array  # citation × pair

    @classmethod
    def build(cls, term_sets: Sequence[Terms], vocabulary: Vocabulary) -> "TrainingLabels":
        descriptors = list(vocabulary)
        indices = {descriptor.key: index for index, descriptor in enumerate(descriptors)}
        subheadings: dict[str, int] = {}
        assigned, attached = array("i"), array("i")
        for row, terms in enumerate(term_sets):
            for heading in terms.headings:
                known = resolve_descriptor(vocabulary, heading.id, heading.name)
                descriptor = known or Descriptor(heading.id, heading.name)
                index = indices.setdefault(descriptor.key, len(descriptors))
                if index == len(descriptors):
                    descriptors.append(descriptor)
                assigned.extend((row, index, heading.major))
                for each in heading.subheadings:
                    subheading = subheadings.setdefault(each.name, len(subheadings))
                    attached.extend((row, index, subheading))

        size, width = len(descriptors), len(subheadings)
        if width > MAX_SUBHEADINGS or size - len(vocabulary) > MAX_UNKNOWN_HEADINGS:
            raise UserError(
                f"The training citations have {width:,} different subheadings and "
                f"{size - len(vocabulary):,} headings that are not in the vocabulary; the limits "
                f"are {MAX_SUBHEADINGS} and {MAX_UNKNOWN_HEADINGS:,}.",
                code="too_many_distinct_terms",
            )
        rows, headings, major = np.reshape(assigned, (-1, 3)).T
        pair_rows, pair_headings, pair_subheadings = np.reshape(attached, (-1, 3)).T

        # If the vocabulary has no list of allowed subheadings, allow those seen in training.
        allowed = np.zeros((size, width), bool)
        allowed[pair_headings, pair_subheadings] = True
        for index, descriptor in enumerate(descriptors):
            if descriptor.subheadings is not None:
                columns = [subheadings[s] for s in descriptor.subheadings if s in subheadings]
                allowed[index] = False
                allowed[index, columns] = True

        shape, pairs = (len(term_sets), size), pair_headings * width + pair_subheadings

        parents = _build_parent_matrix(descriptors)
        return cls(
            ids=[each.id for each in descriptors],
            names=[each.name for each in descriptors],
            subheadings=list(subheadings),
            category=np.array([_get_category(each) for each in descriptors]),
            depth=np.array([_get_depth(each) for each in descriptors]),
            parents=parents,
            ancestors=replace_values(parents + parents @ (parents + parents @ parents), 1),
            allowed=allowed,
            headings=narrow_values(build_indicators(rows, headings, shape)),
            majors=narrow_values(build_indicators(rows[major > 0], headings[major > 0], shape)),
            pairs=narrow_values(build_indicators(pair_rows, pairs, (len(term_sets), size * width))),
        )

    @property
    def citation_count(self) -> int:
        return self.headings.shape[0]

    def get_heading_name(self, heading: int) -> str:
        return self.names[heading] or self.ids[heading]

    def get_headings(self, citation: int) -> list[int]:
        return get_row(self.headings, citation)[0].tolist()

    def get_pairs(self, citation: int) -> list[tuple[int, str]]:
        width = len(self.subheadings)
        pairs = get_row(self.pairs, citation)[0].tolist()
        return [(pair // width, self.subheadings[pair % width]) for pair in pairs]

    def group_pairs(self, heading_groups: Array, group_count: int) -> csr_array:
        """Return the citation × (group, subheading) indicators, given each heading's group."""
        width = len(self.subheadings)
        pairs = self.pairs.tocoo()
        columns = heading_groups[pairs.col // width] * width + pairs.col % width
        return build_indicators(pairs.row, columns, (self.citation_count, group_count * width))


def _get_category(descriptor: Descriptor) -> int:
    letter = min(descriptor.tree_numbers, default="?")[0]
    return CATEGORIES.index(letter) if letter in CATEGORIES else len(CATEGORIES)


def _get_depth(descriptor: Descriptor) -> int:
    return min((tree_number.count(".") + 1 for tree_number in descriptor.tree_numbers), default=0)


def _build_parent_matrix(descriptors: list[Descriptor]) -> csr_array:
    indices = {number: i for i, each in enumerate(descriptors) for number in each.tree_numbers}
    edges = [
        (child, indices[parent])
        for tree_number, child in indices.items()
        if (parent := tree_number.rpartition(".")[0]) in indices
    ]
    children, parents = np.reshape(edges, (-1, 2)).T
    return build_indicators(children, parents, (len(descriptors), len(descriptors)))
