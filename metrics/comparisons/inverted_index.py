"""An inverted index from the tokens of a comparison's citations to their PMIDs.

A token is a heading or swap mark, a trait or a group. Segments are only appended. Adding and
subtracting a citation write the same postings, so a PMID has a token if it is listed under it an
odd number of times.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from metrics.comparisons import marks
from metrics.comparisons.label_groups import decode_groups, format_batch_token, format_group_token
from metrics.comparisons.models import Comparison
from metrics.comparisons.pairs import TermSetPair
from metrics.scoring.names import TRAITS
from metrics.scoring.scorer import ScoredPairs
from metrics.scoring.sets import find_run_starts

# Segments are stored by bucket and in this type, so neither may change.
BUCKET_COUNT = 64
_PMID_TYPE = np.dtype("<u4")

_decode_segment = msgspec.msgpack.Decoder(dict[str, memoryview]).decode


class SegmentBuilder:
    def __init__(self) -> None:
        self._postings: dict[str, bytes] = defaultdict(bytes)

    def toggle_citations(self, pairs: Sequence[TermSetPair], scored: ScoredPairs) -> None:
        """Add `pairs` to the index, or remove them if it has them."""
        postings = self._postings
        for token, pmids in _iter_postings(pairs, scored):
            postings[token] += pmids

    def encode_buckets(self) -> dict[int, bytes]:
        """Return the `postings` of a new IndexSegment for each bucket."""
        buckets: dict[int, dict[str, bytes]] = defaultdict(dict)
        for token, pmids in self._postings.items():
            buckets[_compute_bucket(token)][token] = pmids
        return {bucket: msgspec.msgpack.encode(each) for bucket, each in buckets.items()}


def find_pmids(comparison: Comparison, clauses: Sequence[Collection[str]]) -> NDArray:
    """Return the sorted PMIDs that have a token of each of `clauses`, which must not be empty."""
    parts: dict[str, list[memoryview]] = {token: [] for tokens in clauses for token in tokens}
    segments = comparison.index_segments.filter(bucket__in=set(map(_compute_bucket, parts)))
    for data in segments.values_list("postings", flat=True).iterator():
        segment = _decode_segment(data)
        for token in parts.keys() & segment.keys():
            parts[token].append(segment[token])

    def list_members(token: str) -> NDArray:
        pmids, counts = _count_pmids(np.frombuffer(b"".join(parts[token]), _PMID_TYPE))
        return pmids[counts % 2 == 1]

    unions = [_count_pmids(*map(list_members, tokens))[0] for tokens in clauses]
    pmids, counts = _count_pmids(*unions)
    return pmids[counts == len(unions)]


def _count_pmids(*arrays: NDArray) -> tuple[NDArray, NDArray]:
    return np.unique(np.concatenate(arrays), return_counts=True)


def _compute_bucket(token: str) -> int:
    return crc32(token.encode()) % BUCKET_COUNT


def _iter_postings(
    pairs: Sequence[TermSetPair], scored: ScoredPairs
) -> Iterator[tuple[str, bytes]]:
    """Yield tokens with packed PMIDs. A token can repeat, with other PMIDs."""
    pmids = np.array([pair.citation_id for pair in pairs], _PMID_TYPE)
    changes = scored.retained, scored.deleted, scored.added
    for prefix, sets in zip(marks.PREFIXES, changes, strict=True):
        order = np.argsort(sets.codes)
        codes, packed = sets.codes[order], pmids[sets.rows[order]].tobytes()
        starts = np.flatnonzero(find_run_starts(codes))
        offsets = [*(starts * _PMID_TYPE.itemsize).tolist(), len(packed)]
        tokens = marks.list_marks(prefix, scored.decode_keys(codes[starts]))
        yield from zip(tokens, (packed[start:end] for start, end in pairwise(offsets)), strict=True)
    for row, deleted, added in scored.swaps:
        yield marks.format_swap_mark(deleted, added), pmids[row : row + 1].tobytes()
    for bit, trait in enumerate(TRAITS):
        if len(members := pmids[scored.traits >> bit & 1 == 1]):
            yield trait, members.tobytes()
    rows_by_groups = defaultdict(list)
    for row, pair in enumerate(pairs):
        rows_by_groups[pair.batch, pair.first_line_batch, pair.groups].append(row)
    for (batch, first_line_batch, groups), rows in rows_by_groups.items():
        packed = pmids[rows].tobytes()
        yield format_batch_token("batch", batch), packed
        yield format_batch_token("first_line_batch", first_line_batch), packed
        for group in decode_groups(groups):
            yield format_group_token(*group), packed
