"""Association rules from cues to headings. A cue is a stem, a bigram or a mentioned heading."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
from scipy.sparse import csr_array, vstack

from metrics.recommender.arrays import (
    Array,
    count_per_column,
    get_row_indices,
    get_values,
    narrow_values,
    replace_values,
    select_columns,
)

MIN_COOCCURRENCES = 2
MIN_CONFIDENCE = 0.1
MAX_CUE_FRACTION = 0.03
_BLOCK_SIZE = 20_000


@dataclass(frozen=True)
class AssociationMatches:
    """Parallel arrays, with an entry for each cue in a citation and each associated heading."""

    citation: Array
    heading: Array
    confidence: Array  # P(heading | cue) in the training citations
    coverage: Array  # P(cue | heading)
    weight: Array  # log(1 + the cue's count in the citation)

    @property
    def strength(self) -> Array:
        return self.confidence * self.coverage * self.weight


class AssociationIndex(msgspec.Struct, dict=True):
    cues: Array
    citation_cues: csr_array = msgspec.field(name="having")  # citation × cue
    cooccurrences: csr_array = msgspec.field(name="together")  # cue × heading

    @classmethod
    def build(cls, counts: csr_array, headings: csr_array) -> "AssociationIndex":
        cues, cue_counts = np.unique(counts.indices, return_counts=True)
        # Exclude frequent cues and headings, which the ridge regression models better.
        max_count = max(MAX_CUE_FRACTION * counts.shape[0], 50)
        cues = cues[(cue_counts >= MIN_COOCCURRENCES) & (cue_counts <= max_count)]
        citation_cues = replace_values(select_columns(counts, cues), 1)
        is_rare = count_per_column(headings) <= 2 * max_count
        headings = replace_values(headings, is_rare[headings.indices])
        headings.eliminate_zeros()
        by_cue, blocks = citation_cues.T.tocsr(), []
        for start in range(0, max(len(cues), 1), _BLOCK_SIZE):
            block = by_cue[start : start + _BLOCK_SIZE]
            cooccurrences = block @ headings
            # Keep each rule that can reach the thresholds when one citation is excluded.
            min_count = (MIN_CONFIDENCE * np.diff(block.indptr)).clip(min=MIN_COOCCURRENCES)
            cooccurrences.data *= cooccurrences.data >= min_count[get_row_indices(cooccurrences)]
            cooccurrences.eliminate_zeros()
            blocks.append(cooccurrences)
        rules = vstack(blocks, format="csr")
        has_rule = np.flatnonzero(np.diff(rules.indptr))
        citation_cues = select_columns(citation_cues, has_rule)
        return cls(cues[has_rule], narrow_values(citation_cues), narrow_values(rules[has_rule]))

    @cached_property
    def _cue_counts(self) -> Array:
        return count_per_column(self.citation_cues)

    def find_associations(
        self, counts: csr_array, own_rows: Array, headings: csr_array, heading_counts: Array
    ) -> AssociationMatches:
        query_cues = select_columns(counts, self.cues)
        citation = get_row_indices(query_cues)
        in_own_row = get_values(self.citation_cues, own_rows[citation], query_cues.indices)
        associated = self.cooccurrences[query_cues.indices]
        cue = get_row_indices(associated)
        assigned = get_values(headings, own_rows[citation[cue]], associated.indices)
        cooccurrences = associated.data - in_own_row[cue] * assigned
        cue_counts = self._cue_counts[query_cues.indices] - in_own_row
        confidence = cooccurrences / (cue_counts[cue] + 1.5)
        kept = (cooccurrences >= MIN_COOCCURRENCES) & (confidence >= MIN_CONFIDENCE)
        coverage = cooccurrences / (heading_counts[associated.indices] - assigned + 1.5)
        cue = cue[kept]
        return AssociationMatches(
            citation[cue],
            associated.indices[kept],
            confidence[kept],
            coverage[kept],
            np.log1p(query_cues.data[cue]),
        )
