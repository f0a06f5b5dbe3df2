"""Decodes the records of a JSON file to a type, and reports the keys that the type lacks."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, TypeVar

import msgspec

from mtifl_eval.citations.formats.fields import InvalidRecordError, quote_value
from mtifl_eval.citations.formats.json_keys import convert_headings
from mtifl_eval.citations.formats.json_stream import INCOMPLETE_JSON, describe_error, iter_objects
from mtifl_eval.citations.formats.mapping import FileMapper
from mtifl_eval.citations.formats.records import ParsedEntry, Record, SkippedRecord
from mtifl_eval.core.archives import ArchiveMember

T = TypeVar("T", bound=msgspec.Struct)
FiniteFloat = Annotated[float, msgspec.Meta(ge=-1e300, le=1e300)]

_PMID = re.compile(r'"(?:pmid|PMID|document_id)"\s*:\s*"?([1-9][0-9]{0,8})\b')
_ESCAPED_NUL = re.compile(r"(?<!\\)(?:\\\\)*\\u0000")
_MAX_UNUSED_KEYS = 100
_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def read_objects(
    member: ArchiveMember,
    mapper: FileMapper,
    json_type: type[T],
    build_record: Callable[[T], Record],
    objects: Iterable[tuple[str, str]] | None = None,
    renames: Mapping[str, str] | None = None,
) -> Iterator[ParsedEntry]:
    """Yield an entry for each (location, text) in `objects`, which defaults to all of `member`.

    `renames` maps keys in the file to fields of `json_type`. An invalid object is skipped.
    """
    decoder = msgspec.json.Decoder(json_type, strict=False)
    seen_keys = set(json_type.__struct_fields__)
    exact_type: Any = msgspec.defstruct("Exact", [], bases=(json_type,), forbid_unknown_fields=True)
    exact_decoder = msgspec.json.Decoder(exact_type, strict=False)

    def decode_record(text: str) -> Record:
        if "\\u0000" in text and _ESCAPED_NUL.search(text):
            raise InvalidRecordError("the text has a NUL character")
        # A record with only known keys needs no pass that lists them.
        if not (renames or mapper.mapping.unused):
            try:
                return build_record(exact_decoder.decode(text))
            except msgspec.DecodeError:
                pass
        members = _decode_members(text)
        for key, field in (renames or {}).items():
            if key in members:
                members[field] = members.pop(key)
                if field == "headings":
                    headings = convert_headings(msgspec.json.decode(members[field]))
                    members[field] = msgspec.Raw(msgspec.json.encode(headings))
        if not members.keys() <= seen_keys:
            for key in members:
                if key not in seen_keys and len(mapper.mapping.unused) < _MAX_UNUSED_KEYS:
                    seen_keys.add(key)
                    mapper.mapping.unused.append(f"Key {quote_value(key)}")
        return build_record(decoder.decode(msgspec.json.encode(members) if renames else text))

    incomplete_entry = None
    for location, text in iter_objects(member) if objects is None else objects:
        if incomplete_entry:
            yield incomplete_entry
            incomplete_entry = None
        try:
            yield decode_record(text)
        except (InvalidRecordError, msgspec.DecodeError, RecursionError) as error:
            pmid = _PMID.search(text)
            entry = SkippedRecord(location, describe_error(error), int(pmid[1]) if pmid else None)
            if entry.reason == INCOMPLETE_JSON:
                incomplete_entry = entry
            else:
                yield entry
    if incomplete_entry:
        raise member.build_truncation_error("it ends inside this line", incomplete_entry.location)
