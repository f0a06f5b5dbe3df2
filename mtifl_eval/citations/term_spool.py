"""Keeps the terms of records in a temporary file, for commands that read large files. No Django."""

import mmap
import os
from collections.abc import Sequence
from datetime import date
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from mtifl_eval.citations.formats.records import NO_LABELS, Record, Terms
from mtifl_eval.citations.packed_terms import (
    ROW,
    HeadingPacker,
    PackedTerms,
    pack_term_sets,
    remove_headings,
)

MAX_BUFFER_BYTES = 1024 * 1024

_encode_terms = msgspec.msgpack.Encoder().encode
_decode_terms = msgspec.msgpack.Decoder(Terms).decode
_NO_TERMS = Terms()


class _Issue(NamedTuple):
    journal: str
    journal_id: str
    journal_title: str
    volume: str
    issue: str
    year: int | None
    month: int | None


class _Status(NamedTuple):
    version: int
    title: str  # not the real one; `find_live_record` tests only whether it is empty
    publication_types: tuple[str, ...]
    method: str


class SpooledRecord(msgspec.Struct, gc=False):
    """A read-only stand-in for a Record, without its text. Each access to `terms` reads them.

    The fields of `shared_issue` and `shared_status` are its attributes too.
    """

    pmid: int
    shared_issue: _Issue
    shared_status: _Status
    completed: date | None
    revised: date | None
    labels: dict[str, str]
    spool: "TermSpool"
    offset: int  # of its packed headings, which its other terms follow as MessagePack
    size: int
    heading_count: int | None
    if TYPE_CHECKING:  # declares the properties that are added below
        journal: str = ""
        journal_id: str = ""
        journal_title: str = ""
        volume: str = ""
        issue: str = ""
        year: int | None = None
        month: int | None = None
        version: int = 1
        title: str = ""
        publication_types: tuple[str, ...] = ()
        method: str = ""

    @property
    def terms(self) -> Terms | None:
        return None if self.heading_count is None else self.spool.read_terms(self)


for _part, _names in {"shared_issue": _Issue._fields, "shared_status": _Status._fields}.items():
    for _name in _names:
        setattr(SpooledRecord, _name, property(attrgetter(f"{_part}.{_name}")))
_get_issue = attrgetter(*_Issue._fields)
AnyRecord = Record | SpooledRecord


class TermSpool:
    """Appends to an empty file, which must stay open while the records are used.

    A forked process can fill a spool and send it to its parent, since they share the descriptor.
    """

    def __init__(self, file_descriptor: int) -> None:
        self._file_descriptor, self._packer = file_descriptor, HeadingPacker()
        self._buffer, self._file_size = bytearray(), 0
        self._shared_values: dict[Any, Any] = {}

    def add_record(self, record: Record) -> SpooledRecord:
        """Store the terms of `record`, and return its stand-in, which needs under 200 bytes."""
        terms, offset, data = record.terms, self._file_size + len(self._buffer), b""
        if terms:
            data = self._packer.pack_headings(terms.headings)
            if terms.scrs or terms.substances or terms.free_subheadings:
                data += _encode_terms(remove_headings(terms))
            self._buffer += data
            if len(self._buffer) > MAX_BUFFER_BYTES:
                self._flush()
        shared, size, issue = self._shared_values, len(data), _get_issue(record)
        status = record.version, record.title and "…", record.publication_types, record.method
        return SpooledRecord(
            record.pmid,
            shared.get(issue) or self._add_shared(_Issue, issue),
            shared.get(status) or self._add_shared(_Status, status),
            shared.setdefault(record.completed, record.completed),
            shared.setdefault(record.revised, record.revised),
            record.labels or NO_LABELS,
            self,
            offset,
            shared.setdefault(size, size),
            len(terms.headings) if terms else None,
        )

    def _add_shared(self, part_type: type[_Issue | _Status], values: tuple) -> Any:
        intern = self._shared_values.setdefault
        part = part_type._make(map(intern, values, values))
        return intern(part, part)

    def read_terms(self, record: SpooledRecord) -> Terms:
        self._flush()
        data = os.pread(self._file_descriptor, record.size, record.offset)
        headings, other = _split_terms(data, record)
        return Terms(
            self._packer.unpack_headings(headings),
            other.scrs,
            other.substances,
            other.free_subheadings,
        )

    def read_packed_terms(self, records: Sequence[AnyRecord | None]) -> PackedTerms:
        self._flush()
        # The map is closed after each batch, so that its pages do not stay in memory.
        with mmap.mmap(self._file_descriptor, 0, access=mmap.ACCESS_READ) as view:
            parts = [
                _split_terms(view[each.offset : each.offset + each.size], each)
                if isinstance(each, SpooledRecord)
                else (b"", _NO_TERMS)
                for each in records
            ]
        return PackedTerms(self._packer, [part[0] for part in parts], [part[1] for part in parts])

    def _flush(self) -> None:
        while self._buffer:
            written_count = os.write(self._file_descriptor, self._buffer)
            self._file_size += written_count
            del self._buffer[:written_count]


def _split_terms(data: bytes, record: SpooledRecord) -> tuple[bytes, Terms]:
    end = ROW.size * (record.heading_count or 0)
    return (data[:end], _decode_terms(data[end:])) if end < len(data) else (data, _NO_TERMS)


def pack_record_terms(records: Sequence[AnyRecord | None]) -> PackedTerms:
    """Return the terms of `records`, which come from one reading. None has no terms."""
    for record in records:
        if isinstance(record, SpooledRecord) and record.size:
            return record.spool.read_packed_terms(records)
    return pack_term_sets((record and record.terms) or _NO_TERMS for record in records)
