"""Converts reader entries to rows for storing. It needs no database, so child processes run it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from enum import StrEnum
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, cycle

import msgspec
from more_itertools import chunked

from mtifl_eval.citations.formats.ordering import (
    compute_rank,
    compute_withdrawal_rank,
    get_record_date,
)
from mtifl_eval.citations.formats.records import (
    Concept,
    Heading,
    ParsedEntry,
    Record,
    SkippedRecord,
    Terms,
    Withdrawal,
)
from mtifl_eval.core.limits import MAX_INDEXED_LENGTH, describe_long_value

# Rows per transaction. On SQLite, each transaction blocks the writes of all raters.
CHUNK_SIZE = 500
KEYWORD_SEPARATOR = "\n"

_encode = msgspec.json.Encoder().encode
_format_date = lru_cache(maxsize=16384)(date.isoformat)
decode_terms = msgspec.json.Decoder(Terms).decode


class Outcome(StrEnum):
    ADDED = "added"
    REVISED = "revised"
    UNCHANGED = "unchanged"
    WITHDRAWN = "withdrawn"
    SKIPPED = "skipped"


class CitationText(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A record's bibliographic fields. Dates are ISO strings.

    It is stored and hashed as a JSON array, so the order of the fields must not change.
    """

    journal_id: str = ""
    journal: str = ""
    year: int | None = None
    month: str | None = None
    completed: str | None = None
    volume: str = ""
    issue: str = ""
    publication_types: tuple[str, ...] = ()
    title: str = ""
    abstract: str = ""


EMPTY_TEXT = CitationText()


class ImportRow(msgspec.Struct, array_like=True, gc=False):
    """Previews store rows as JSON arrays, so the position and type of a field must not change."""

    pmid: int | None
    outcome: Outcome = Outcome.ADDED  # BatchWriter corrects ADDED for a known PMID
    note: str = ""
    rank: int = 0
    text: CitationText = EMPTY_TEXT
    text_digest: int | None = None
    keywords: str = ""
    terms: str | None = None
    method: str = ""
    date: str | None = None
    heading_count: int = 0
    original_title: str = ""
    labels: dict[str, str] = {}
    journal_title: str = ""


def iter_row_chunks(entries: Iterable[ParsedEntry]) -> Iterator[list[ImportRow]]:
    return chunked(map(_build_row, entries), CHUNK_SIZE)


def _build_row(entry: ParsedEntry) -> ImportRow:
    if isinstance(entry, SkippedRecord):
        note = f"{entry.location}: {entry.reason}" if entry.location else entry.reason
        return ImportRow(entry.pmid, Outcome.SKIPPED, note)
    if isinstance(entry, Withdrawal):
        return ImportRow(entry.pmid, Outcome.WITHDRAWN, rank=compute_withdrawal_rank(entry.version))
    if reason := _find_long_value(entry):
        return ImportRow(entry.pmid, Outcome.SKIPPED, reason)

    row = ImportRow(entry.pmid)
    row.rank, row.labels, row.journal_title = compute_rank(entry), entry.labels, entry.journal_title
    row.keywords = KEYWORD_SEPARATOR.join(entry.keywords)
    row.original_title = entry.original_title
    text = _extract_text(entry)
    if text != EMPTY_TEXT:
        row.text = text
        digest = blake2b(_encode(text), digest_size=8).digest()
        row.text_digest = int.from_bytes(digest, signed=True)
    if entry.terms is None:
        row.note = "No terms"
    else:
        row.terms = _encode(entry.terms).decode()
        row.method = entry.method
        day = get_record_date(entry)
        row.date = _format_date(day) if day else None
        row.heading_count = len(entry.terms.headings)
    return row


def _find_long_value(record: Record) -> str:
    """Return why a value of `record` is too long for a database index, or an empty string.

    The other indexed values are truncated where their keys are built: journals and issues.
    """
    values = [record.method, *record.publication_types]
    terms: Sequence[Heading | Concept] = ()
    if record.terms:
        terms = record.terms.headings + record.terms.scrs
    limit = MAX_INDEXED_LENGTH // 2  # lower-casing can double the length
    long_terms = [term for term in terms if len(term.name) > limit or len(term.id) > limit]
    if not long_terms and max(map(len, values)) <= limit:
        return ""
    for term in long_terms:
        values += term.id, term.name
    fields = chain(
        ["the indexing method"],
        ["a publication type"] * len(record.publication_types),
        cycle(["a term's id", "a term's name"]),
    )
    return next(filter(None, map(describe_long_value, fields, values)), "")


def _extract_text(record: Record) -> CitationText:
    completed = month = None
    if record.completed:
        completed = _format_date(record.completed)
        month = completed[:8] + "01"
    elif record.year and record.month:
        month = f"{record.year:04}-{record.month:02}-01"
    return CitationText(
        record.journal_id,
        record.journal,
        record.year,
        month,
        completed,
        record.volume,
        record.issue,
        record.publication_types,
        record.title,
        record.abstract,
    )
