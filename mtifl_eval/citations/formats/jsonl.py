"""The application's JSON Lines format: one object per line, with every field of a Record."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO, Annotated, Any

import msgspec
from more_itertools import spy
from msgspec import Meta, Struct

from mtifl_eval.citations.formats import fields
from mtifl_eval.citations.formats.fields import InvalidRecordError
from mtifl_eval.citations.formats.json_keys import resolve_renames
from mtifl_eval.citations.formats.json_objects import FiniteFloat, read_objects
from mtifl_eval.citations.formats.json_stream import iter_objects
from mtifl_eval.citations.formats.mapping import FileMapper
from mtifl_eval.citations.formats.notation import merge_headings, merge_subheadings, parse_heading
from mtifl_eval.citations.formats.records import (
    Concept,
    Heading,
    ParsedEntry,
    Record,
    Subheading,
    Terms,
)
from mtifl_eval.core.archives import ArchiveMember
from mtifl_eval.mesh.resolution import normalize_subheading_name

_SAMPLE_SIZE = 50  # objects from which the roles of other programs' keys are inferred


class _JsonSubheading(Struct, frozen=True, gc=False):
    name: Annotated[str, Meta(min_length=1)]
    major: bool | None = False


class _JsonConcept(Struct, gc=False):
    id: str | None = None
    name: str | None = None


class _JsonHeading(_JsonConcept, gc=False):
    major: bool | None = False
    starred: bool | None = False
    subheadings: tuple[_JsonSubheading | str, ...] | None = None
    score: FiniteFloat | None = None
    auto_mapped: bool = False


class _JsonRecord(Struct, gc=False):
    pmid: int | str
    version: Annotated[int, Meta(ge=1, le=99)] | None = None
    title: str | None = None
    abstract: str | None = None
    keywords: Any = None  # other programs use this key for other types
    original_title: str | None = None
    journal: str | None = None
    journal_id: str | None = None
    journal_title: str | None = None
    volume: str | int | None = None
    issue: str | int | None = None
    year: Annotated[int, Meta(ge=1500, le=2199)] | None = None
    month: Annotated[int, Meta(ge=1, le=12)] | None = None
    completed: str | None = None
    revised: str | None = None
    publication_types: tuple[str, ...] | None = None
    method: str | None = None
    indexed: bool = True
    headings: list[_JsonHeading | str] | None = None
    scrs: list[_JsonConcept] | None = None
    substances: list[_JsonConcept] | None = None
    free_subheadings: list[str] | None = None
    labels: dict[str, str | int] | None = None


def read_entries(member: ArchiveMember, mapper: FileMapper) -> Iterator[ParsedEntry]:
    sample, objects = spy(iter_objects(member), _SAMPLE_SIZE)
    # Another program's "keywords" can be its headings.
    known_keys = set(_JsonRecord.__struct_fields__) - {"keywords"}
    renames = resolve_renames((text for _, text in sample), known_keys, mapper)
    return read_objects(member, mapper, _JsonRecord, _build_record, objects, renames)


def _build_record(line: _JsonRecord) -> Record:
    terms = None
    if line.indexed and line.headings is not None:
        terms = Terms(
            merge_headings([_build_heading(heading) for heading in line.headings if heading]),
            _build_concepts(line.scrs),
            _build_concepts(line.substances),
            tuple(dict.fromkeys(map(normalize_subheading_name, line.free_subheadings or ()))),
        )
    return Record(
        pmid=fields.parse_pmid(str(line.pmid)),
        version=line.version or 1,
        title=line.title or "",
        abstract=line.abstract or "",
        keywords=_build_keywords(line.keywords),
        original_title=line.original_title or "",
        journal=line.journal or "",
        journal_id=line.journal_id or "",
        journal_title=line.journal_title or "",
        volume="" if line.volume is None else str(line.volume),
        issue="" if line.issue is None else str(line.issue),
        year=line.year,
        month=line.month,
        completed=fields.parse_date(line.completed or ""),
        revised=fields.parse_date(line.revised or ""),
        publication_types=line.publication_types or (),
        method=fields.parse_method(line.method or ""),
        terms=terms,
        labels={name: str(value) for name, value in (line.labels or {}).items()},
    )


def _build_keywords(value: Any) -> tuple[str, ...]:
    if not value:
        return ()
    items = value.split(";") if isinstance(value, str) else value if isinstance(value, list) else ()
    return fields.clean_keywords(item for item in items if isinstance(item, str))


def _build_heading(heading: _JsonHeading | str) -> Heading:
    if isinstance(heading, str):
        return parse_heading(heading)
    id, name = (heading.id or "").strip(), (heading.name or "").strip()
    if not id and not name:
        raise InvalidRecordError("a heading has neither an id nor a name")
    if not heading.subheadings:
        starred = heading.starred or heading.major
        return Heading(id, name, bool(starred), (), heading.score, heading.auto_mapped)
    subheadings, has_major_subheading = _build_subheadings(heading.subheadings)
    starred = heading.starred or (heading.major and not has_major_subheading)
    return Heading(id, name, bool(starred), subheadings, heading.score, heading.auto_mapped)


@lru_cache(maxsize=16384)
def _build_subheadings(
    parts: tuple[_JsonSubheading | str, ...],
) -> tuple[tuple[Subheading, ...], bool]:
    """Return the merged subheadings, and whether one of them is major."""
    subheadings = merge_subheadings(
        [
            Subheading(normalize_subheading_name(part))
            if isinstance(part, str)
            else Subheading(normalize_subheading_name(part.name), bool(part.major))
            for part in parts
        ]
    )
    return subheadings, any(part.major for part in subheadings)


def _build_concepts(concepts: list[_JsonConcept] | None) -> tuple[Concept, ...]:
    if not concepts:
        return ()
    distinct = dict.fromkeys([Concept(each.id or "", each.name or "") for each in concepts])
    if Concept() in distinct:
        raise InvalidRecordError("an SCR or a substance has neither an id nor a name")
    return tuple(distinct)


def serialize_record(record: Record) -> dict[str, Any]:
    """Return the documented JSON object. Empty values are omitted, except `headings` and `scrs`."""
    line: dict[str, Any] = {"pmid": record.pmid}
    if record.version != 1:
        line["version"] = record.version
    for key in _COPIED_KEYS:
        if value := getattr(record, key):
            line[key] = value
    if record.terms is None:
        line["indexed"] = False  # distinguishes this from an empty list of suggestions
    terms = record.terms or Terms()
    line["headings"] = [_serialize_heading(heading) for heading in terms.headings]
    line["scrs"] = [_serialize_term(concept) for concept in terms.scrs]
    if terms.substances:
        line["substances"] = [_serialize_term(concept) for concept in terms.substances]
    if terms.free_subheadings:
        line["free_subheadings"] = terms.free_subheadings
    return line


_COPIED_KEYS = [key for key in Record.__struct_fields__ if key not in ("pmid", "version", "terms")]


def _serialize_term(term: Heading | Concept) -> dict[str, Any]:
    if term.id and term.name:
        return {"id": term.id, "name": term.name}
    return {"id": term.id} if term.id else {"name": term.name}


def _serialize_heading(heading: Heading) -> dict[str, Any]:
    entry = _serialize_term(heading)
    entry["major"] = heading.starred
    entry["subheadings"] = parts = []
    for part in heading.subheadings:
        parts.append({"name": part.name, "major": part.major})
        if part.major:
            entry["major"] = True
            if heading.starred:  # `major` does not show that the descriptor is starred too
                entry["starred"] = True
    if heading.score is not None:
        entry["score"] = heading.score
    if heading.is_auto_mapped:
        entry["auto_mapped"] = True
    return entry


def encode_record(record: Record) -> bytes:
    """Return `record` as one line of JSON, including the line feed."""
    return msgspec.json.encode(serialize_record(record)) + b"\n"


def write_records(records: Iterable[Record], file: IO[bytes]) -> None:
    file.writelines(map(encode_record, records))
