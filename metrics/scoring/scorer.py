"""Scores many citations at once: counts at every level, reasons, swaps and ranks."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from metrics.scoring import reasons
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.names import (
    COMPOSITE_GROUPS,
    COUNTERS,
    LEVELS,
    PARTITIONS,
    REMOVAL_GROUP_COUNTERS,
)
from metrics.scoring.options import DEFAULT_SCORING_OPTIONS, ScoringOptions
from metrics.scoring.ranking import RankingScores, score_ranking
from metrics.scoring.sets import (
    BoolArray,
    CodeTable,
    IntArray,
    TermSets,
    find_run_starts,
    get_row_indexes,
)
from metrics.scoring.sides import NO_TERMS, EncodedSide, HeadingSide, encode_pairs
from metrics.stats.ratios import compute_products
from mtifl_eval.citations.formats.records import Terms
from mtifl_eval.citations.packed_terms import PackedTerms, pack_term_sets
from mtifl_eval.mesh.resolution import TermKeyResolver

CHUNK_SIZE = 5_000  # citations per batch: amortizes NumPy's call overhead, and needs little memory


class ScoredSides:
    """Results for a batch of citations, with one row for each.

    Every final side must have a heading. Each result is computed on first access.
    """

    def __init__(self, citation_count: int, first: HeadingSide, final: HeadingSide) -> None:
        self.encoder, self.citation_count = first.encoder, citation_count
        self.first, self.final = first, final
        self.retained = first.headings & final.headings
        self.heading_sets = first.headings, final.headings, self.retained

    @cached_property
    def deleted(self) -> TermSets:
        return self.first.headings - self.retained

    @cached_property
    def added(self) -> TermSets:
        return self.final.headings - self.retained

    @cached_property
    def heading_counts(self) -> IntArray:
        return self._count(*self.heading_sets)

    @cached_property
    def is_changed(self) -> BoolArray:
        """For each citation, whether a heading was deleted or added."""
        return self.heading_counts[:, :2].max(axis=1) > self.heading_counts[:, 2]

    def count_auto_mapped(self) -> tuple[int, int]:
        """Count the added headings that have AutoHM, and the citations with no other change."""
        return 0, 0

    @cached_property
    def counts(self) -> IntArray:
        """Suggested, final and retained, by citation and level: shape (citations, levels, 3)."""
        first, final = self.first.levels, self.final.levels
        sides = {level: (first[level], final[level]) for level in first}
        sides["scr"] = self._encode_scrs()
        counts = {level: self._count(one, two, one & two) for level, (one, two) in sides.items()}
        counts["heading"] = self.heading_counts
        counts["descriptor"] = counts["heading"] + counts["pair"]
        is_tag = self.encoder.is_check_tag
        counts["check_tag"] = self._count(*(s.filter(is_tag[s.codes]) for s in self.heading_sets))
        counts["heading_without_check_tags"] = counts["heading"] - counts["check_tag"]
        counts.setdefault("ancestor", counts["heading_without_check_tags"])
        return np.stack([counts[level] for level in LEVELS]).transpose(1, 0, 2)

    @cached_property
    def deletion_reasons(self) -> reasons.ExplainedHeadings:
        return reasons.classify_deleted(
            self.encoder, self.citation_count, self.deleted, self.added, self.retained
        )

    @cached_property
    def miss_kinds(self) -> reasons.ExplainedHeadings:
        missed = self.final.levels["major"] - self.first.headings
        return reasons.classify_missed(self.encoder, missed, self.first.headings)

    @cached_property
    def counters(self) -> IntArray:
        """Counts in the shape (citations, COUNTERS)."""
        width = len(COUNTERS)
        cells = [
            result.headings.rows * width + result.counter
            for result in (self.deletion_reasons, self.miss_kinds)
        ]
        flat = np.bincount(np.concatenate(cells), minlength=self.citation_count * width)
        return flat.reshape(-1, width)

    @cached_property
    def reason_summands(self) -> list[IntArray]:
        """One column for each of REASON_SUM_KEYS, with a value per citation."""
        counters = dict(zip(COUNTERS, np.ascontiguousarray(self.counters.T), strict=True))
        columns = list(counters.values())
        for partition in PARTITIONS:
            parts = np.array([sum(counters[key] for key in keys) for keys in partition.values()])
            whole = parts.sum(axis=0)
            columns += [moment for part in parts for moment in (part * part, part * whole)]
        for group in COMPOSITE_GROUPS:
            columns.append(np.square(sum(counters[key] for key in REMOVAL_GROUP_COUNTERS[group])))
        return columns

    @cached_property
    def swaps(self) -> list[tuple[int, str, str]]:
        """Each swap's row, deleted key and added key."""
        deleted, added_codes = reasons.find_swaps(
            self.encoder, self.citation_count, self.deletion_reasons, self.added
        )
        keys = self.decode_keys(deleted.codes), self.decode_keys(added_codes)
        return list(zip(deleted.rows.tolist(), *keys, strict=True))

    @cached_property
    def ranking(self) -> RankingScores:
        first, final = self.first, self.final.headings
        return score_ranking(self.citation_count, first.rows, first.codes, first.scores, final)

    @cached_property
    def traits(self) -> IntArray:
        """For each citation, a bit mask over TRAITS."""
        changed = self.counts[:, :, :2] > self.counts[:, :, 2:]
        flags = np.hstack([self.counters > 0, changed.reshape(self.citation_count, -1)])
        bits = flags @ (1 << np.arange(flags.shape[1]))
        for sets in (self.deleted, self.added):
            non_tags = reasons.exclude_check_tags(self.encoder, sets)
            categories = reasons.combine_categories(self.encoder, self.citation_count, non_tags)
            bits |= categories << flags.shape[1]
        return bits

    def decode_keys(self, codes: IntArray) -> list[str]:
        return list(map(self.encoder.keys.__getitem__, codes.tolist()))

    def sum_by_group(self, groups: Sequence[Hashable], sign: int = 1) -> dict[Any, list[int]]:
        """Sum the citations by group. `groups` holds each citation's group.

        Each result holds the fields of the heading Sums, the changed count, then REASON_SUM_KEYS.
        """
        codes = CodeTable()
        group = codes.encode(groups)
        order = np.argsort(group)
        starts = np.flatnonzero(find_run_starts(group[order]))
        sums = sign * np.add.reduceat(self._summands[order], starts)
        return dict(zip(codes, sums.tolist(), strict=True))

    @cached_property
    def _summands(self) -> IntArray:
        columns = [
            *compute_products(*self.heading_counts.T),
            self.is_changed,
            *self.reason_summands,
        ]
        return np.ascontiguousarray(np.array(columns).T)

    def _count(self, *sides: TermSets) -> IntArray:
        return np.stack([sets.count_by_row(self.citation_count) for sets in sides]).T

    def _encode_scrs(self) -> tuple[TermSets, TermSets]:
        return NO_TERMS, NO_TERMS


class ScoredPairs(ScoredSides):
    """Results for first lines and final terms. `options` cuts the first lines off."""

    first: EncodedSide
    final: EncodedSide

    def __init__(
        self,
        encoder: HeadingEncoder,
        first_terms: PackedTerms,
        final_terms: PackedTerms,
        options: ScoringOptions = DEFAULT_SCORING_OPTIONS,
    ) -> None:
        parts = CodeTable()
        first_headings, final_headings = encode_pairs(encoder, first_terms, final_terms)
        first = EncodedSide(encoder, first_headings, parts, options)
        final = EncodedSide(encoder, final_headings, parts)
        super().__init__(len(final_terms.headings), first, final)

    def count_auto_mapped(self) -> tuple[int, int]:
        final, is_mapped = self.final, self.final.is_auto_mapped
        mapped = self.added & TermSets.from_codes(final.rows[is_mapped], final.codes[is_mapped])
        suggested, final_count, retained = self.heading_counts.T
        change_counts = suggested + final_count - 2 * retained
        has_no_other = mapped.count_by_row(self.citation_count) == change_counts
        return len(mapped), int((self.is_changed & has_no_other).sum())

    def _encode_scrs(self) -> tuple[TermSets, TermSets]:
        resolver, codes = TermKeyResolver(), CodeTable()
        keys = [
            resolver.get_pair_keys(first.scrs, final.scrs) if first.scrs or final.scrs else ([], [])
            for first, final in zip(self.first.other_terms, self.final.other_terms, strict=True)
        ]
        first, final = (
            TermSets.from_codes(get_row_indexes(side), codes.encode(chain.from_iterable(side)))
            for side in zip(*keys, strict=True)
        )
        return first, final


def score_pairs(
    encoder: HeadingEncoder,
    pairs: Sequence[tuple[Terms, Terms]],
    options: ScoringOptions = DEFAULT_SCORING_OPTIONS,
) -> ScoredPairs:
    """Each of `pairs` is a citation's first line and final terms."""
    first, final = (pack_term_sets(pair[index] for pair in pairs) for index in (0, 1))
    return ScoredPairs(encoder, first, final, options)
