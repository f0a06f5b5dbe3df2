"""Pairs two sets of records by PMID, and scores paired citations chunk by chunk."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from more_itertools import sliced
from numpy.typing import NDArray

from metrics.scoring.exclusions import find_exclusion_reason
from metrics.scoring.grouping import CitationGroups, assign_groups
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.matches import HeadingMatches, MatchCollector
from metrics.scoring.names import LEVELS, NAME_KINDS
from metrics.scoring.options import DEFAULT_SCORING_OPTIONS, ScoringOptions
from metrics.scoring.report import build_report
from metrics.scoring.report_types import Coverage, Report
from metrics.scoring.scorer import CHUNK_SIZE, ScoredPairs, ScoredSides
from metrics.scoring.sets import IntArray
from metrics.scoring.summaries import summarize_coverage, summarize_group
from metrics.scoring.totals import ScoreTotals, add_group_sums
from mtifl_eval.citations.difference import collect_heading_aliases
from mtifl_eval.citations.formats.ordering import get_record_date
from mtifl_eval.citations.formats.records import Terms
from mtifl_eval.citations.renames import (
    DatedPair,
    build_date_filter,
    require_comparable_names,
)
from mtifl_eval.citations.term_spool import AnyRecord, pack_record_terms
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.vocabulary import Vocabulary

Records = Mapping[Any, AnyRecord]  # by PMID, or by a document's id as text


@dataclass(frozen=True)
class Pairing:
    """The citations to score. `iter_chunks` yields them in the order of `ids`, on every call."""

    encoder: HeadingEncoder
    ids: list[Any]
    left_out: Counter[str]
    missing_count: int  # citations in `ids` that have no first line, and are scored as empty
    iter_chunks: Callable[[], Iterator[ScoredSides]]

    @property
    def coverage(self) -> Coverage:
        total = len(self.ids) + self.left_out["final_only"]
        return summarize_coverage(len(self.ids) - self.missing_count, total)


class PairingCounts(NamedTuple):
    matches: HeadingMatches
    counts: NDArray  # shape (citations, levels, 3)
    name_counts: IntArray  # suggested headings by NAME_KINDS; zeros without a vocabulary


class ScoringResult(NamedTuple):
    report: Report
    counted: PairingCounts
    groups_by_pmid: Mapping[Any, CitationGroups]  # empty unless `by` is given

    @property
    def pmids(self) -> IntArray:
        return np.array(self.counted.matches.ids, np.int64)

    @property
    def counts(self) -> NDArray:
        return self.counted.counts


def score_records(
    first: Records,
    final: Records,
    vocabulary: Vocabulary | None = None,
    *,
    by: Sequence[str] = (),
    **settings: Any,
) -> ScoringResult:
    """Score `first` against `final`. `by` adds a breakdown for "journal", "issue" or "month".

    `settings` are the keyword parameters of `pair_records`.
    """
    pairing = pair_records(first, final, vocabulary, **settings)
    return score_pairing(pairing, by, assign_groups(first, final) if by else {})


def pair_records(
    first: Records,
    final: Records,
    vocabulary: Vocabulary | None = None,
    *,
    check_tags: Mapping[str, str] = DEFAULT_CHECK_TAGS,
    names_as_text: bool = False,
    options: ScoringOptions = DEFAULT_SCORING_OPTIONS,
    aliases: Mapping[str, str] | None = None,
) -> Pairing:
    """`aliases` has ids by lower-cased name, and defaults to those that the paired records give.

    Raises VocabularyRequired if heading names are not comparable, unless `names_as_text` is set.
    """
    # Terms are accessed only where they are needed, because a SpooledRecord decodes them each time.
    ids, left_out, missing_count = [], Counter[str](), 0
    for pmid in _sort_ids(first.keys() | final.keys()):
        has_first_line = pmid in first and first[pmid].heading_count is not None
        heading_count = (final[pmid].heading_count or 0) if pmid in final else None
        is_scorable = has_first_line or options.missing_as_empty
        if reason := find_exclusion_reason(is_scorable, heading_count):
            left_out[reason] += 1
        else:
            ids.append(pmid)
            missing_count += not has_first_line

    def read_pair(pmid: Any) -> tuple[Terms, Terms]:
        first_terms = first[pmid].terms if pmid in first else None
        return first_terms or Terms(), final[pmid].terms or Terms()

    def iter_dated_pairs() -> Iterator[DatedPair]:
        can_be_refused = build_date_filter(vocabulary)
        for pmid in filter(first.__contains__, ids):
            dates = get_record_date(first[pmid]), get_record_date(final[pmid])
            if can_be_refused(*dates):
                yield DatedPair(pmid, *read_pair(pmid), *dates)

    if aliases is None and not vocabulary:
        aliases = collect_heading_aliases(chain.from_iterable(map(read_pair, ids)))
    encoder = HeadingEncoder(vocabulary, check_tags, aliases)
    if not names_as_text:
        require_comparable_names(iter_dated_pairs(), vocabulary, encoder.resolver.aliases)

    def iter_chunks() -> Iterator[ScoredSides]:
        for chunk in sliced(ids, CHUNK_SIZE):
            firsts, finals = (pack_record_terms(list(map(s.get, chunk))) for s in (first, final))
            yield ScoredPairs(encoder, firsts, finals, options)

    return Pairing(encoder, ids, left_out, missing_count, iter_chunks)


def _sort_ids(ids: Collection[Any]) -> list[Any]:
    """Return the PMIDs in ascending order, and then the ids that are text."""
    texts = sorted(id for id in ids if isinstance(id, str))
    return sorted(id for id in ids if not isinstance(id, str)) + texts


def count_pairing(
    pairing: Pairing, on_chunk: Callable[[ScoredSides, list[Any]], None] | None = None
) -> PairingCounts:
    """Count the terms at every level. `on_chunk` receives each chunk with its citations' ids."""
    collector, start = MatchCollector(pairing.encoder), 0
    counts = np.zeros((len(pairing.ids), len(LEVELS), 3), np.int32, order="F")
    name_counts = np.zeros(len(NAME_KINDS), np.int64)
    for scored in pairing.iter_chunks():
        end = start + scored.citation_count
        collector.add(scored.citation_count, scored.heading_sets)
        counts[start:end] = scored.counts
        if pairing.encoder.vocabulary:
            name_counts += scored.first.count_name_kinds()
        if on_chunk:
            on_chunk(scored, pairing.ids[start:end])
        start = end
    return PairingCounts(collector.build_matches(pairing.ids), counts, name_counts)


def score_pairing(
    pairing: Pairing, by: Sequence[str], groups_by_pmid: Mapping[Any, CitationGroups]
) -> ScoringResult:
    """Return the counts together with the whole report, which takes several times as long."""
    totals, swaps = ScoreTotals(), Counter[tuple[str, str]]()
    groups: dict[str, dict[tuple[str, str], list[int]]] = {kind: {} for kind in by}
    changed_counts = []

    def add_chunk(scored: ScoredSides, ids: list[Any]) -> None:
        totals.add(scored)
        swaps.update((deleted, added) for _, deleted, added in scored.swaps)
        changed_counts.append(int(scored.is_changed.sum()))
        for kind, group_sums in groups.items():
            keys = [groups_by_pmid[id].get_key(kind) for id in ids]
            add_group_sums(group_sums, scored.sum_by_group(keys).items())

    counted, with_reasons = count_pairing(pairing, add_chunk), bool(pairing.encoder.vocabulary)
    report = build_report(totals, pairing.encoder, pairing.left_out, swaps)
    report["changed_citations"] = sum(changed_counts)
    for kind, group_sums in groups.items():
        report[f"by_{kind}"] = [  # type: ignore[literal-required]
            summarize_group(*key, group_sums[key], with_reasons=with_reasons)
            for key in sorted(group_sums)
        ]
    return ScoringResult(report, counted, groups_by_pmid)
