"""Reads any file of citations or term sets."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Generic

from more_itertools import map_reduce

from mtifl_eval.citations.formats.mapping import (
    DEFAULT_OPTIONS,
    FileMapper,
    FileMapping,
    ReadOptions,
    Setting,
)
from mtifl_eval.citations.formats.ordering import (
    RankedRecord,
    RecordT,
    find_live_record,
    should_replace,
)
from mtifl_eval.citations.formats.records import ParsedEntry, Record, SkippedRecord, Withdrawal
from mtifl_eval.citations.formats.term_check import TermChecker
from mtifl_eval.core.archives import ArchiveMember, ProgressCallback, iter_members
from mtifl_eval.core.errors import UserError

if TYPE_CHECKING:
    from mtifl_eval.citations.formats.detect import FileFormat

# The default sources and the names of the formats that only indexing systems write.
MACHINE_SOURCES = ("MTI", "MTIX", "Annif", "Suggestions")
MACHINE_FORMATS = ("MTI output", "MTIX JSON", "Annif JSON Lines")


@dataclass(frozen=True)
class FilePart:
    """A file, or one file of an archive. Consume `entries` before requesting the next part."""

    name: str
    format: "FileFormat"
    entries: Iterator[ParsedEntry]
    mapping: FileMapping  # complete once `entries` is consumed
    options: ReadOptions = DEFAULT_OPTIONS


def read_parts(
    path: Path | str,
    *,
    name: str | None = None,
    on_progress: ProgressCallback | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Iterator[FilePart]:
    """Yield a part for each file in `path`. `name` and `on_progress` are as in `iter_members`."""
    # Imported here because every process imports this package, and few need lxml and the readers.
    from mtifl_eval.citations.formats.detect import WrongFileTypeError, detect_format

    format = None
    other_files: list[tuple[str, WrongFileTypeError]] = []
    for member in iter_members(path, name=name, on_progress=on_progress):
        try:
            format = detect_format(member)
        except WrongFileTypeError as error:
            other_files.append((member.name, error))
        else:
            mapper = FileMapper(member.name, options)
            entries = _read_entries(member, format, mapper)
            yield FilePart(member.name, format, entries, mapper.mapping, options)
    if format is None:
        raise other_files[0][1]
    # Other files in an archive, such as a README, are reported as skipped.
    for other_name, type_error in other_files:
        skipped = SkippedRecord("the whole file", type_error.cause)
        yield FilePart(
            other_name,
            replace(format, name="Not citations", caution=""),
            iter([skipped]),
            FileMapping(other_name),
        )


def _read_entries(
    member: ArchiveMember, format: "FileFormat", mapper: FileMapper
) -> Iterator[ParsedEntry]:
    entries = format.read(member, mapper)
    first = next(entries, None)
    if first is None:
        raise member.build_error("the file has no records", code="no_records")
    entries = chain([first], entries)
    # NLM's formats have no labels.
    if not format.has_nlm_names and any(k.startswith("select:") for k in mapper.options.overrides):
        entries = iter(_select_by_labels(list(entries), mapper))
    yield from TermChecker(mapper, has_nlm_names=format.has_nlm_names).check_entries(entries)


def _select_by_labels(entries: list[ParsedEntry], mapper: FileMapper) -> list[ParsedEntry]:
    """Remove the records whose labels differ from the `select` overrides."""
    settings: dict[str, Setting] = {}
    for entry in entries:
        for name, value in entry.labels.items() if isinstance(entry, Record) else ():
            if name not in settings:
                settings[name] = Setting(option="select", subject=name, value=None)
            settings[name].choices[value] = value
    selected = {
        name: mapper.resolve_setting(setting)
        for name, setting in settings.items()
        if setting.key in mapper.options.overrides
        or setting.single_line_key in mapper.options.overrides
    }
    return [
        entry
        for entry in entries
        if not isinstance(entry, Record) or selected.items() <= entry.labels.items()
    ]


def read_file(
    path: Path | str,
    *,
    name: str | None = None,
    on_progress: ProgressCallback | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Iterator[ParsedEntry]:
    """Yield every entry in order. A file-level fault raises UserError, possibly after some."""
    for part in read_parts(path, name=name, on_progress=on_progress, options=options):
        yield from part.entries


@dataclass(frozen=True)
class LatestRecords(Generic[RecordT]):
    records: dict[int, RecordT]
    skipped: list[SkippedRecord]
    withdrawn: list[int]
    machine_files: list[str]  # the names of the files that contain an indexing system's output


def read_latest_records(
    paths: Iterable[Path | str], options: ReadOptions = DEFAULT_OPTIONS
) -> LatestRecords[Record]:
    return collect_latest_records(
        part for path in paths for part in read_parts(path, options=options)
    )


def collect_latest_records(parts: Iterable[FilePart]) -> LatestRecords[Record]:
    """Return the latest record of each PMID in `parts`, as `ordering` defines it."""
    return collect_compact_records(parts, lambda record: record)


def collect_compact_records(
    parts: Iterable[FilePart], compact_record: Callable[[Record], RecordT]
) -> LatestRecords[RecordT]:
    """Like `collect_latest_records`, but keep the smaller copy that `compact_record` returns."""
    latest = LatestRecords[RecordT]({}, [], [], [])
    entries: list[RecordT | Withdrawal] = []
    has_database_text = bytearray()  # for each of `entries`
    withdrawn_pmids = set()
    for part in parts:
        is_machine_output = part.format.source in MACHINE_SOURCES
        for entry in part.entries:
            if isinstance(entry, Record):
                if entry.terms and entry.terms.headings:
                    is_machine_output |= entry.terms.headings[0].score is not None
                record, previous = compact_record(entry), latest.records.get(entry.pmid)
                if previous and _has_conflicting_labels(record, previous):
                    raise _build_conflict_error(part, previous, record)
                if previous is None or should_replace(previous, record):
                    latest.records[entry.pmid] = record
                entries.append(record)
            elif isinstance(entry, Withdrawal):
                withdrawn_pmids.add(entry.pmid)
                entries.append(entry)
            else:
                latest.skipped.append(entry)
                continue
            has_database_text.append(part.format.has_database_text)
        if is_machine_output:
            latest.machine_files.append(part.name)
    events = zip(entries, map(bool, has_database_text), strict=True)
    affected = (each for each in events if each[0].pmid in withdrawn_pmids)
    for pmid, history in map_reduce(affected, lambda each: each[0].pmid).items():
        if live_record := find_live_record(history):
            latest.records[pmid] = live_record
        else:
            latest.records.pop(pmid, None)
            latest.withdrawn.append(pmid)
    return latest


def _build_conflict_error(part: FilePart, *records: RankedRecord) -> UserError:
    first, second = (record.labels for record in records)
    name = next(name for name in first | second if first.get(name) != second.get(name))
    question = Setting(
        option="select",
        subject=name,
        value=None,
        choices={labels[name]: labels[name] for labels in (first, second) if name in labels},
        explanation=f"PMID {records[0].pmid} has several term sets, which differ in “{name}”.",
    )
    message = f"{part.name}: {question.format_question(part.options.argument_prefix)}"
    return UserError(message, code="conflicting_term_sets")


def _has_conflicting_labels(record: RankedRecord, previous: RankedRecord) -> bool:
    """Return whether the records are two labelled term sets, such as study arms, of one date."""
    return (
        bool(record.labels and previous.labels and record.terms and previous.terms)
        and record.labels != previous.labels
        and record.terms != previous.terms
        and record.revised == previous.revised
    )
