"""Reads and pairs the stored term sets of a comparison, one chunk of PMIDs at a time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from django.db.models import Q, TextField
from django.db.models.functions import Cast
from more_itertools import chunked

from metrics.comparisons.label_groups import encode_groups
from metrics.comparisons.models import Comparison
from metrics.scoring.exclusions import find_exclusion_reason
from metrics.scoring.names import format_issue
from mtifl_eval.citations.models import Citation, Entry, Label, Outcome
from mtifl_eval.citations.queries import get_imported_files, select_imported_pmids
from mtifl_eval.citations.selection import Selection, select_all_snapshots, select_term_sets
from mtifl_eval.core.bulk_sql import build_id_list_sql
from surveys.sampling.models import Sample


class TermSetPair(NamedTuple):
    """The first columns of a ComparedCitation."""

    citation_id: int
    first_line_id: int | None
    final_id: int
    journal_id: int | None
    month: date | None
    issue: str
    batch: int
    first_line_batch: int
    groups: str


class PmidChunk(NamedTuple):
    """Sorted PMIDs. `is_contiguous` means that no other candidate PMID lies in their range.

    A query for a range is faster than one for a list.
    """

    pmids: list[int]
    is_contiguous: bool

    def build_filter(self, field: str) -> Q:
        if self.is_contiguous:
            return Q(**{f"{field}__range": (self.pmids[0], self.pmids[-1])})
        return Q(**{f"{field}__in": build_id_list_sql(self.pmids)})


class TermSetRow(NamedTuple):
    pk: int
    batch: int
    heading_count: int
    data: str
    date: date | None
    source: int


class PairedChunk(NamedTuple):
    pairs: dict[int, TermSetPair]  # by PMID
    left_out: dict[int, str]  # the exclusion reason, by PMID
    term_sets: dict[int, TermSetRow]  # those in `pairs`, by id


def list_all_chunks(comparison: Comparison, size: int, after_pmid: int = 0) -> list[PmidChunk]:
    pmids: set[int] = set()
    if comparison.sample:
        pmids = _read_sample_pmids(comparison.sample)
    else:
        for side in comparison.sides:
            term_sets = select_all_snapshots(side, includes_suggestions=True)
            pmids.update(term_sets.values_list("citation", flat=True).iterator(20_000))
    remaining = sorted(pmid for pmid in pmids if pmid > after_pmid)
    return [PmidChunk(chunk, not comparison.sample) for chunk in chunked(remaining, size)]


def list_changed_chunks(
    comparison: Comparison, since: int, until: int, size: int
) -> list[PmidChunk]:
    """Return the PMIDs that imports changed between the versions `since` and `until`."""
    pmids: set[Any] = set(select_imported_pmids(since, until).values_list("pmid", flat=True))
    if comparison.sample:
        pmids &= _read_sample_pmids(comparison.sample)
    return [PmidChunk(chunk, is_contiguous=False) for chunk in chunked(sorted(pmids), size)]


def _read_sample_pmids(sample: Sample) -> set[int]:
    return set(sample.members.values_list("citation", flat=True))


def pair_term_sets(comparison: Comparison, chunk: PmidChunk) -> PairedChunk:
    first_side, final_side = comparison.sides
    firsts, finals = _read_term_sets(first_side, chunk), _read_term_sets(final_side, chunk)
    paired, is_curation = PairedChunk({}, {}, {}), comparison.is_curation
    heading_counts = {pmid: final.heading_count for pmid, final in finals.items()}
    if firsts.keys() - finals.keys() and not is_curation:
        heading_counts = dict.fromkeys(_read_unindexed_pmids(final_side, chunk), 0) | heading_counts
    missing_as_empty = comparison.options.missing_as_empty
    has_pairs = finals and (firsts or missing_as_empty)
    citations = _read_citations(chunk) if has_pairs else {}
    labels = _read_labels(chunk, finals) if has_pairs else {}
    for pmid in firsts.keys() | finals.keys():
        first, final = firsts.get(pmid), finals.get(pmid)
        has_first_line = bool(first) or missing_as_empty
        if reason := find_exclusion_reason(
            has_first_line,
            heading_counts.get(pmid),
            is_same=first == final,
            is_curation=is_curation,
        ):
            paired.left_out[pmid] = reason
        elif final and pmid in citations:
            paired.term_sets[final.pk] = final
            first_id, first_batch = (first.pk, first.batch) if first else (None, 0)
            if first:
                paired.term_sets[first.pk] = first
            journal, month, issue, types = citations[pmid]
            groups = _encode_stored_groups(types, *labels.get(pmid, {}).items())
            groups = groups if comparison.has_breakdowns else ""
            paired.pairs[pmid] = TermSetPair(
                pmid, first_id, final.pk, journal, month, issue, final.batch, first_batch, groups
            )
    return paired


@lru_cache(maxsize=4096)
def _encode_stored_groups(types_json: str, *labels: tuple[str, str]) -> str:
    return encode_groups(msgspec.json.decode(types_json), dict(labels))


def _read_term_sets(side: Selection, chunk: PmidChunk) -> dict[int, TermSetRow]:
    # Release 0.1.0 could store a first line with no source, which must still match machine output.
    term_sets = select_term_sets(side, includes_suggestions=True)
    term_sets = term_sets.filter(chunk.build_filter("citation__pk"))
    rows = term_sets.values_list("citation", *TermSetRow._fields)
    return {row[0]: TermSetRow._make(row[1:]) for row in rows}


def _read_citations(chunk: PmidChunk) -> dict[int, tuple[int | None, date | None, str, str]]:
    """Return the journal, month, issue and publication types (as JSON) of each PMID."""
    citations = Citation.objects.filter(chunk.build_filter("pk"))
    types_json = Cast("publication_types", TextField())
    rows = citations.values_list("pk", "journal", "month", "year", "volume", "issue", types_json)
    return {
        pmid: (journal, month, format_issue(year, volume, issue) if journal else "", types)
        for pmid, journal, month, year, volume, issue, types in rows
    }


def _read_labels(chunk: PmidChunk, finals: Mapping[int, TermSetRow]) -> dict[int, dict[str, str]]:
    """Return values by PMID and label name: that of the final term set, or else the newest.

    As in a Selection, a label on another term set of the final source does not apply.
    """
    stored = Label.objects.filter(chunk.build_filter("citation__pk"), file__in=get_imported_files())
    rows = stored.values_list("pk", "citation", "term_set", "file__source", "name", "value")
    own_ids = {final.pk for final in finals.values()}
    labels: dict[int, dict[str, str]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: (row[2] in own_ids, row[0])):
        _, pmid, term_set_id, source_id, name, value = row
        final = finals.get(pmid)
        if final and value and (term_set_id in (None, final.pk) or source_id != final.source):
            labels[pmid][name] = value
    return labels


def _read_unindexed_pmids(side: Selection, chunk: PmidChunk) -> Iterable[Any]:
    """Return the PMIDs in `chunk` that were imported from the source of `side` without terms."""
    files = get_imported_files()
    if side.source:
        files = files.filter(source__name__iexact=side.source)
    entries = Entry.objects.filter(chunk.build_filter("pmid"), term_set=None, file__in=files)
    entries = entries.exclude(outcome__in=[Outcome.SKIPPED, Outcome.WITHDRAWN])
    return entries.values_list("pmid", flat=True)
