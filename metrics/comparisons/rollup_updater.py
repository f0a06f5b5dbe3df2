"""Updates a comparison's stored rows and sums, in time proportional to the number of changes."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from metrics.comparisons import marks
from metrics.comparisons.breakdown_totals import BreakdownTotals, summarize_band_totals
from metrics.comparisons.chunk_scorer import ChunkChanges, ChunkScorer, ChunkScores, encode_json
from metrics.comparisons.frequencies import resolve_frequencies
from metrics.comparisons.label_groups import hash_text
from metrics.comparisons.models import (
    ComparedCitation,
    Comparison,
    ComparisonCheckpoint,
    ExcludedCitation,
    IndexSegment,
    Rollup,
    Swap,
)
from metrics.comparisons.pairs import PairedChunk, PmidChunk, TermSetPair, pair_term_sets
from metrics.comparisons.stored_matches import decode_matches
from metrics.scoring.breakdowns import summarize_frequency_bands
from metrics.scoring.error_analysis import MAX_LISTED
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.summaries import summarize_coverage, summarize_name_kinds
from metrics.scoring.totals import ScoreTotals, add_group_sums
from metrics.stats.ratios import CountSums
from mtifl_eval.citations.models import TermSet, decode_terms
from mtifl_eval.citations.renames import (
    DatedPair,
    build_date_filter,
    require_comparable_names,
)
from mtifl_eval.core import bulk_sql
from mtifl_eval.core.subprocesses import map_in_subprocess
from mtifl_eval.mesh.vocabulary import Vocabulary

SUM_COLUMNS = [*CountSums._fields, "changed_citations"]
COMPARED_COLUMNS = ["comparison_id", *TermSetPair._fields, "suggested", "final_count", "retained"]
COMPARED_COLUMNS += ["traits", "counts", "marks"]
ROLLUP_COLUMNS = ["comparison_id", "by", "key", "journal_id", "month", "issue", "batch"]
ROLLUP_COLUMNS += ["kind", "value", *SUM_COLUMNS, "counters"]
# Headings move between frequency bands as citations are added, so the bands' intervals cannot be
# updated from sums. They need every citation's marks, and are omitted above this count.
MAX_BAND_INTERVAL_CITATIONS = 50_000
MIN_PARALLEL_CHUNKS = 3  # with fewer, too little work overlaps to repay a subprocess


class MissingTermSetError(Exception):
    """A counted term set was deleted, so its counts cannot be subtracted."""


class PendingWrite(NamedTuple):
    write_rows: Callable[[], None]  # call it inside a transaction
    swap_counts: dict[tuple[str, str], int]  # the new count of each swap that it changes
    marks: dict[int, str]  # by PMID; empty text for a citation that it removes


class RollupUpdater:
    """The caller must hold the comparison's lock."""

    def __init__(self, comparison: Comparison, checkpoint: ComparisonCheckpoint) -> None:
        self.comparison, self.checkpoint = comparison, checkpoint
        aliases = msgspec.json.decode(checkpoint.aliases)
        self.encoder = HeadingEncoder(comparison.vocabulary, comparison.check_tags, aliases)
        stored = comparison.frequencies
        self.frequencies = resolve_frequencies(stored, self.encoder) if stored else None

    def decode_totals(self) -> tuple[ScoreTotals, BreakdownTotals]:
        return (
            msgspec.json.decode(self.checkpoint.tally, type=ScoreTotals),
            msgspec.json.decode(self.checkpoint.breakdown_totals, type=BreakdownTotals),
        )

    def iter_writes(self, *passes: Sequence[PmidChunk]) -> Generator[PendingWrite | None]:
        """Yield the writes that bring each chunk up to date, or None if there are none.

        The caller does each before it requests the next, because on SQLite an open write
        transaction blocks raters. The chunks of a pass must be disjoint, as one is read ahead.
        """
        for chunks in filter(None, passes):
            with closing(self._score_chunks(chunks)) as results:
                for changes, scores in results:
                    yield self._prepare_write(changes, scores) if any(changes) else None

    def _score_chunks(
        self, chunks: Sequence[PmidChunk]
    ) -> Generator[tuple[ChunkChanges, ChunkScores]]:
        comparison = self.comparison
        settings = comparison.options, self.frequencies, comparison.has_breakdowns
        scorer = ChunkScorer(comparison.pk, self.encoder, *settings, *self.decode_totals())
        all_changes = map(self._read_changes, chunks)
        if len(chunks) >= MIN_PARALLEL_CHUNKS:
            return map_in_subprocess(scorer.score_changes, all_changes)
        return ((changes, scorer.score_changes(changes)) for changes in all_changes)

    def _read_changes(self, chunk: PmidChunk) -> ChunkChanges:
        current, pk = pair_term_sets(self.comparison, chunk), self.comparison.pk
        in_chunk = chunk.build_filter("citation__pk")
        compared = ComparedCitation.objects.filter(in_chunk, comparison=pk)
        excluded = ExcludedCitation.objects.filter(in_chunk, comparison=pk)
        pair_rows = compared.values_list(*TermSetPair._fields)
        old, new = _diff_by_pmid({row[0]: TermSetPair(*row) for row in pair_rows}, current.pairs)
        stored_exclusions = dict(excluded.values_list("citation", "reason"))
        old_ids, new_ids = (
            [id for pair in pairs.values() for id in (pair.first_line_id, pair.final_id) if id]
            for pairs in (old, new)
        )
        term_data = dict(bulk_sql.filter_by_ids(TermSet, old_ids).values_list("pk", "data"))
        if len(term_data) < len(old_ids):
            raise MissingTermSetError
        term_data |= {id: current.term_sets[id].data for id in new_ids}
        new_pairs, resolver = sorted(new.values()), self.encoder.resolver
        dated_pairs = _iter_dated_pairs(new_pairs, current, resolver.vocabulary)
        require_comparable_names(dated_pairs, resolver.vocabulary, resolver.aliases)
        exclusions = _diff_by_pmid(stored_exclusions, current.left_out)
        return ChunkChanges(list(old.values()), new_pairs, *exclusions, term_data)

    def _prepare_write(self, changes: ChunkChanges, scores: ChunkScores) -> PendingWrite:
        pk, rows = self.comparison.pk, scores.compared_rows
        compared = ComparedCitation.objects.filter(comparison=pk)
        excluded = ExcludedCitation.objects.filter(comparison=pk)
        old = [pair.citation_id for pair in changes.old_pairs]
        old_exclusions, new_exclusions = changes.old_exclusions, changes.new_exclusions
        left_out = Counter(self.checkpoint.left_out)
        left_out.subtract(old_exclusions.values())
        left_out.update(new_exclusions.values())
        self.checkpoint.left_out, self.checkpoint.tally = dict(left_out), scores.totals_json
        self.checkpoint.breakdown_totals = scores.breakdowns_json
        old_rollups, rollups, updated_rollups = _build_rollup_rows(pk, scores.groups)
        old_swaps, swaps = _build_swap_rows(pk, scores.swaps)
        segments = [
            IndexSegment(comparison_id=pk, bucket=bucket, postings=postings)
            for bucket, postings in scores.segments.items()
        ]

        def write_rows() -> None:
            bulk_sql.delete_rows(compared.filter(citation__in=bulk_sql.build_id_list_sql(old)))
            bulk_sql.delete_rows(
                excluded.filter(citation__in=bulk_sql.build_id_list_sql(old_exclusions))
            )
            bulk_sql.delete_rows(
                Rollup.objects.filter(pk__in=bulk_sql.build_id_list_sql(old_rollups))
            )
            bulk_sql.delete_rows(Swap.objects.filter(pk__in=bulk_sql.build_id_list_sql(old_swaps)))
            bulk_sql.insert_rows(ComparedCitation, _quote_columns(COMPARED_COLUMNS), rows)
            excluded_rows = [(pk, pmid, reason) for pmid, reason in sorted(new_exclusions.items())]
            bulk_sql.insert_rows(ExcludedCitation, "comparison_id, citation_id, why", excluded_rows)
            bulk_sql.insert_rows(Rollup, _quote_columns(ROLLUP_COLUMNS), rollups)
            bulk_sql.update_rows(Rollup, [*SUM_COLUMNS, "counters"], updated_rollups)
            bulk_sql.insert_rows(Swap, "comparison_id, digest, deleted, added, citations", swaps)
            IndexSegment.objects.bulk_create(segments)
            self.checkpoint.save(update_fields=["left_out", "tally", "breakdown_totals"])

        new_marks = dict.fromkeys(old, "") | {row[1]: row[-1] for row in rows}
        return PendingWrite(write_rows, scores.swaps, new_marks)

    def summarize_breakdowns(self, pending: PendingWrite | None) -> dict[str, Any]:
        """Return the report's keys that `build_report` omits, as they are after `pending`."""
        if not self.comparison.has_breakdowns:
            return {}
        (score_totals, totals), frequencies = self.decode_totals(), self.frequencies
        count = score_totals.get_sums("heading").citations
        used_keys = (key for key, counts in score_totals.headings.items() if any(counts))
        if frequencies and frequencies.counts.keys().isdisjoint(used_keys):
            frequencies = None
        if count <= MAX_BAND_INTERVAL_CITATIONS:
            texts = dict(self.comparison.compared.values_list("citation", "marks"))
            texts |= pending.marks if pending else {}
            matches = decode_matches(HeadingEncoder(None, {}), (r for r in texts.items() if r[1]))
            bands = summarize_frequency_bands(matches, frequencies)
        else:
            bands = summarize_band_totals(score_totals, frequencies)
        skipped_count = self.checkpoint.left_out.get("final_only", 0)
        has_vocabulary = bool(self.encoder.vocabulary)
        return {
            "coverage": summarize_coverage(count - totals.missing_count, count + skipped_count),
            "name_kinds": summarize_name_kinds(totals.name_counts) if has_vocabulary else None,
            "propensity": totals.summarize_propensity() if frequencies else None,
            "by_frequency": bands,
            "kind_sums": {
                k: sums for k, sums in sorted(totals.kind_sums.items()) if sums.citations
            },
        }

    def read_swap_counts(self, pending: PendingWrite | None) -> dict[tuple[str, str], int]:
        """Return the counts after `pending` of enough swaps to include the top MAX_LISTED."""
        changed = pending.swap_counts if pending else {}
        stored = Swap.objects.filter(comparison=self.comparison)
        stored = stored.order_by("-citations", "deleted", "added")[: MAX_LISTED + len(changed)]
        rows = stored.values_list("deleted", "added", "citations")
        return {(deleted, added): count for deleted, added, count in rows} | changed


def _build_rollup_rows(
    comparison_id: int, deltas: dict[str, dict[Any, list[int]]]
) -> tuple[list[int], list[tuple], list[tuple]]:
    """Return the ids to delete, the new rows, and (id, *totals) for each row to update."""
    old, new, updated, width = [], [], [], len(SUM_COLUMNS)
    for by, groups in deltas.items():
        keys = {_format_rollup_key(*group): group for group in groups}
        stored = Rollup.objects.filter(comparison=comparison_id, by=by, key__in=list(keys))
        rows = list(stored.values_list("pk", "key", "counters", *SUM_COLUMNS))
        ids = {row[1]: row[0] for row in rows}
        # A row that 0.1.0 stored has fewer counters, and keeps fewer; see REASON_SUM_KEYS.
        add_group_sums(
            groups, ((keys[row[1]], [*row[3:], *msgspec.json.decode(row[2])]) for row in rows)
        )
        for key, group in keys.items():
            totals, pk = groups[group], ids.get(key)
            if pk and totals[0]:
                updated.append((pk, *totals[:width], encode_json(totals[width:])))
            elif pk:
                old.append(pk)
            elif totals[0]:
                fields = by, key, group[0], group[1] and group[1].isoformat(), *group[2:]
                new.append((comparison_id, *fields, *totals[:width], encode_json(totals[width:])))
    return old, new, updated


def _build_swap_rows(
    comparison_id: int, counts: dict[tuple[str, str], int]
) -> tuple[list[int], list[tuple]]:
    """Return the ids to delete, and the new rows. The stored counts are added to `counts`."""
    swaps, old = {_hash_swap(*swap): swap for swap in counts}, []
    stored = Swap.objects.filter(
        comparison=comparison_id, digest__in=bulk_sql.build_id_list_sql(swaps)
    )
    for pk, digest, citations in stored.values_list("pk", "digest", "citations"):
        old.append(pk)
        counts[swaps[digest]] += citations
    new = [(comparison_id, digest, *swap, counts[swap]) for digest, swap in swaps.items()]
    return old, [row for row in new if row[-1]]


def _iter_dated_pairs(
    pairs: Sequence[TermSetPair], chunk: PairedChunk, vocabulary: Vocabulary | None
) -> Iterator[DatedPair]:
    """Yield the pairs that `require_comparable_names` could refuse."""
    can_be_refused = build_date_filter(vocabulary)
    for pair in pairs:
        if pair.first_line_id is not None:
            first, final = chunk.term_sets[pair.first_line_id], chunk.term_sets[pair.final_id]
            if can_be_refused(first.date, final.date):
                terms = decode_terms(first.data), decode_terms(final.data)
                yield DatedPair(pair.citation_id, *terms, first.date, final.date)


def _diff_by_pmid(before: Mapping[int, Any], after: Mapping[int, Any]) -> tuple[dict, dict]:
    """Return the entries of `before` and of `after` that the other lacks or has differently."""
    return (
        {pmid: value for pmid, value in before.items() if after.get(pmid) != value},
        {pmid: value for pmid, value in after.items() if before.get(pmid) != value},
    )


def _quote_columns(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _format_rollup_key(
    journal: int | None, month: object, issue: str, batch: int | None, kind: str, value: str
) -> str:
    return hash_text(value) if kind else f"{journal or batch or 0:08}/{month or issue}"


def _hash_swap(deleted: str, added: str) -> int:
    text = marks.format_swap_mark(deleted, added).encode()
    return int.from_bytes(blake2b(text, digest_size=8).digest(), signed=True)
