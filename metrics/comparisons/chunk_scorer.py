"""Computes what a chunk of changed citations adds to a comparison. It makes no query."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import msgspec

from metrics.comparisons import marks
from metrics.comparisons.breakdown_totals import BreakdownTotals, add_sums
from metrics.comparisons.inverted_index import SegmentBuilder
from metrics.comparisons.label_groups import decode_groups, hash_text
from metrics.comparisons.pairs import TermSetPair
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.options import ScoringOptions
from metrics.scoring.scorer import ScoredPairs
from metrics.scoring.sets import TermSets
from metrics.scoring.totals import ScoreTotals, add_group_sums
from metrics.scoring.weighting import LabelFrequencies
from metrics.stats.ratios import CountSums
from mtifl_eval.citations.formats.records import Terms
from mtifl_eval.citations.packed_terms import HeadingPacker, pack_term_sets
from mtifl_eval.citations.rows import decode_terms

# For each value of `Rollup.by`, returns the (journal, month, issue, batch) of a pair's group.
GROUP_KEY_FUNCTIONS: dict[str, Callable[[TermSetPair], tuple]] = {
    "journal": lambda pair: (pair.journal_id, None, "", None),
    "month": lambda pair: (None, pair.month, "", None),
    "journal_month": lambda pair: (pair.journal_id, pair.month, "", None),
    "issue": lambda pair: (pair.journal_id, None, pair.issue, None),
    "batch": lambda pair: (None, None, "", pair.batch),
    "first_line_batch": lambda pair: (None, None, "", pair.first_line_batch),
}


class ChunkChanges(NamedTuple):
    """The stored rows of a chunk that are outdated, and their replacements."""

    old_pairs: list[TermSetPair]
    new_pairs: list[TermSetPair]
    old_exclusions: dict[int, str]  # reasons by PMID
    new_exclusions: dict[int, str]
    term_data: dict[int, str]  # by the id of each term set in the pairs


@dataclass
class ChunkScores:
    """Amounts to add to stored rollups and swaps, new rows, and the totals after the chunk."""

    groups: dict[str, dict[Any, list[int]]] = field(default_factory=lambda: defaultdict(dict))
    swaps: dict[tuple[str, str], int] = field(default_factory=lambda: defaultdict(int))
    compared_rows: list[tuple] = field(default_factory=list)
    segments: dict[int, bytes] = field(default_factory=dict)  # postings by bucket
    totals_json: str = ""
    breakdowns_json: str = ""


def encode_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


@dataclass
class ChunkScorer:
    """`totals` and `breakdowns` accumulate over calls."""

    comparison_id: int
    encoder: HeadingEncoder
    options: ScoringOptions
    frequencies: LabelFrequencies | None
    has_breakdowns: bool
    totals: ScoreTotals
    breakdowns: BreakdownTotals
    packer: HeadingPacker = field(default_factory=HeadingPacker)

    def score_changes(self, changes: ChunkChanges) -> ChunkScores:
        delta, index = ChunkScores(), SegmentBuilder()
        for pairs, sign in ((changes.old_pairs, -1), (changes.new_pairs, 1)):
            if not pairs:
                continue
            scored = self._score_pairs(pairs, changes.term_data)
            self._accumulate_pairs(delta, pairs, scored, sign)
            if self.has_breakdowns:
                self._accumulate_breakdowns(delta, pairs, scored, sign)
                index.toggle_citations(pairs, scored)
            if sign > 0:
                delta.compared_rows += _iter_compared_rows(self.comparison_id, pairs, scored)
        delta.segments, delta.totals_json = index.encode_buckets(), encode_json(self.totals)
        delta.breakdowns_json = encode_json(self.breakdowns)
        return delta

    def _score_pairs(self, pairs: Sequence[TermSetPair], term_data: dict[int, str]) -> ScoredPairs:
        first, final = (
            pack_term_sets(
                (decode_terms(term_data[id]) if id else Terms() for id in ids), self.packer
            )
            for ids in ([pair.first_line_id for pair in pairs], [pair.final_id for pair in pairs])
        )
        return ScoredPairs(self.encoder, first, final, self.options)

    def _accumulate_pairs(
        self, delta: ChunkScores, pairs: Sequence[TermSetPair], scored: ScoredPairs, sign: int
    ) -> None:
        self.totals.add(scored, sign)
        for by, get_group in GROUP_KEY_FUNCTIONS.items():
            sums = scored.sum_by_group(list(map(get_group, pairs)), sign)
            sums.pop((None, None, "", 0), None)  # the batch of a missing first line
            add_group_sums(delta.groups[by], (((*key, "", ""), sums[key]) for key in sums))
        for _, deleted, added in scored.swaps:
            delta.swaps[deleted, added] += sign

    def _accumulate_breakdowns(
        self, delta: ChunkScores, pairs: Sequence[TermSetPair], scored: ScoredPairs, sign: int
    ) -> None:
        totals, width = self.breakdowns, len(CountSums._fields)
        totals.add(scored, self.frequencies, sign)
        totals.missing_count += sign * sum(pair.first_line_id is None for pair in pairs)
        for text, sums in scored.sum_by_group([pair.groups for pair in pairs], sign).items():
            for kind, value in decode_groups(text):
                group = None, None, "", None, kind, value
                add_group_sums(delta.groups[hash_text(kind)], [(group, sums)])
                before = totals.kind_sums.get(kind, CountSums())
                totals.kind_sums[kind] = add_sums(before, sums[:width])


def _iter_compared_rows(
    comparison_id: int, pairs: Sequence[TermSetPair], scored: ScoredPairs
) -> Iterator[tuple]:
    def format_row_marks(prefix: str, sets: TermSets) -> list[str]:
        keys = scored.decode_keys(sets.codes)
        offsets = accumulate(sets.count_by_row(len(pairs)).tolist(), initial=0)
        return [marks.format_marks(prefix, keys[start:end]) for start, end in pairwise(offsets)]

    retained = format_row_marks(marks.RETAINED, scored.retained)
    deleted = format_row_marks(marks.DELETED, scored.deleted)
    added = format_row_marks(marks.ADDED, scored.added)
    for row, deleted_key, added_key in scored.swaps:
        added[row] += marks.format_swap_mark(deleted_key, added_key)
    counts, traits = scored.counts.reshape(len(pairs), -1).tolist(), scored.traits.tolist()
    for row, pair in enumerate(pairs):
        pair_fields = *pair[:4], pair.month and pair.month.isoformat(), *pair[5:]
        results = *counts[row][:3], traits[row], encode_json(counts[row])
        yield comparison_id, *pair_fields, *results, f"{retained[row]}{deleted[row]}{added[row]}|"
