"""Reads vocabularies and citations."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd

from mtifl_eval.citations.formats.files import LatestRecords, collect_latest_records, read_parts
from mtifl_eval.citations.formats.mapping import FileMapping, ReadOptions
from mtifl_eval.citations.formats.records import Heading, Record
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.text import format_count
from mtifl_eval.mesh.formats import read_vocabulary
from mtifl_eval.mesh.resolution import resolve_descriptor
from mtifl_eval.mesh.vocabulary import Vocabulary
from mtifl_eval.public.display import DisplayedResult, build_frame
from mtifl_eval.public.frames import save_frame

FilePath = str | PathLike[str]

_CITATION_FIELDS = (
    *("pmid", "title", "abstract", "journal", "journal_id", "volume", "issue", "year"),
    *("completed", "revised", "method", "publication_types"),
)
_TERM_COLUMNS = ("pmid", "descriptor_id", "heading", "major", "subheadings", "score")


class Citations(DisplayedResult):
    """The latest record of each PMID. Every function of the API accepts it as an input."""

    def __init__(
        self, latest: LatestRecords[Record], mesh: Vocabulary | None, notes: list[str]
    ) -> None:
        self.mesh = mesh
        self.notes = notes  # what was skipped, repaired or not read
        self._latest = latest

    def __len__(self) -> int:
        return len(self._latest.records)

    @cached_property
    def citations(self) -> pd.DataFrame:
        """One row per citation. A spreadsheet's label columns follow the standard ones."""
        records = self._latest.records.values()
        rows = (
            record.labels | {field: getattr(record, field) for field in _CITATION_FIELDS}
            for record in records
        )
        labels = (name for record in records for name in record.labels)
        frame = build_frame(rows, dict.fromkeys((*_CITATION_FIELDS, *labels)))
        return frame.astype({"year": "Int64"})

    @cached_property
    def terms(self) -> pd.DataFrame:
        """One row per heading on a citation. A star marks a subheading that is a major topic."""
        rows = [
            self._build_term_row(record, heading)
            for record in self._latest.records.values()
            for heading in (record.terms.headings if record.terms else ())
        ]
        return pd.DataFrame(rows, columns=_TERM_COLUMNS).astype({"major": bool, "score": float})

    @cached_property
    def skipped(self) -> pd.DataFrame:
        """The records that could not be read, with their `location` and the `reason`."""
        rows = [(each.location, each.reason, each.pmid) for each in self._latest.skipped]
        return pd.DataFrame(rows, columns=["location", "reason", "pmid"]).astype({"pmid": "Int64"})

    def _build_term_row(self, record: Record, heading: Heading) -> tuple:
        descriptor = resolve_descriptor(self.mesh, heading.id, heading.name)
        id, name = (descriptor.id, descriptor.name) if descriptor else ("", heading.name)
        parts = "; ".join("*" * part.major + part.name for part in heading.subheadings)
        return record.pmid, id or heading.id, name, heading.major, parts, heading.score

    def _describe(self) -> tuple[Iterable[str], pd.DataFrame]:
        columns = ["pmid", "title", "journal", "year", "method"]
        return [f"{format_count(len(self), 'citation')}.", *self.notes], self.citations[
            columns
        ].head()


def load_mesh(path: FilePath) -> Vocabulary:
    """Read NLM's descriptor file: descYYYY.xml, dYYYY.bin or mtreesYYYY.bin, compressed or not.

    Pass the result as `mesh` to the other functions.
    """
    return read_vocabulary(Path(path))


def resolve_mesh(mesh: Vocabulary | FilePath | None, *inputs: object) -> Vocabulary | None:
    """Return `mesh`, loaded if it is a path, or else the one that any of `inputs` was read with."""
    if mesh is None:
        return next(
            (each.mesh for each in inputs if isinstance(each, Citations) and each.mesh), None
        )
    return mesh if isinstance(mesh, Vocabulary) else load_mesh(mesh)


def read_citations(
    path: FilePath | Sequence[FilePath] | pd.DataFrame,
    mesh: Vocabulary | FilePath | None = None,
    *,
    overrides: Mapping[str, str] | None = None,
) -> Citations:
    """Read citations and their terms from files in any format that the commands accept.

    Args:
        path: One file or several. A DataFrame is read like a spreadsheet.
        mesh: A vocabulary, which adds ids and preferred names and repairs typed names.
        overrides: Mapping options. `--column Tags=headings` is `{"column:Tags": "headings"}`.

    Raises:
        UserError: A file is invalid, or is ambiguous and needs `overrides`.
    """
    if isinstance(path, pd.DataFrame):
        with save_frame(path, "DataFrame") as file:
            return read_citations(file, mesh, overrides=overrides)
    vocabulary, mappings, notes = resolve_mesh(mesh), [], []
    options = ReadOptions(overrides or {}, lambda: vocabulary)

    def iter_parts() -> Iterable:
        for each in [path] if isinstance(path, str | PathLike) else path:
            for part in read_parts(Path(each), options=options):
                yield part
                mappings.append(part.mapping)
                notes.extend(list_mapping_notes(part.mapping, part.format.caution))

    latest = collect_latest_records(iter_parts())
    check_overrides(options.overrides, mappings)
    if skipped := latest.skipped:
        notes.append(
            f"{format_count(len(skipped), 'record')} could not be read; the first is at "
            f"{skipped[0].location} ({skipped[0].reason})."
        )
    return Citations(latest, vocabulary, notes)


def list_mapping_notes(mapping: FileMapping, caution: str = "") -> list[str]:
    texts = [caution, *(f"Not read: {text}" for text in mapping.unused), *mapping.notes]
    if mapping.has_untrusted_terms:
        texts.append("Its terms are unreliable; fetch its PMIDs from PubMed instead.")
    return [f"{mapping.file_name}: {text}" for text in texts if text]


def check_overrides(overrides: Iterable[str], mappings: Iterable[FileMapping]) -> None:
    settings = [setting for mapping in mappings for setting in mapping.settings]
    keys = dict.fromkeys(key for each in settings for key in (each.key, each.single_line_key))
    for key in overrides:
        if key not in keys:
            raise UserError(
                f"overrides: “{key}” matches no setting; the keys are {', '.join(keys) or 'none'}.",
                code="unmatched_override",
            )
