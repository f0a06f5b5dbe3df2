"""Interprets the labels of long tables, and pairs two such tables without building records."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from metrics.scoring.exclusions import find_exclusion_reason
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.matches import check_citation_count
from metrics.scoring.options import DEFAULT_SCORING_OPTIONS, ScoringOptions
from metrics.scoring.pairing import Pairing
from metrics.scoring.ranking import select_suggestions
from metrics.scoring.scorer import ScoredSides
from metrics.scoring.sets import CodeTable, to_int_array
from metrics.scoring.sides import HeadingSide
from mtifl_eval.citations.formats.cells import parse_heading_cell
from mtifl_eval.citations.formats.fields import InvalidRecordError, normalize_whitespace
from mtifl_eval.citations.formats.label_tables import LabelTable, find_column, is_pmid
from mtifl_eval.citations.formats.mapping import FileMapper, ReadOptions
from mtifl_eval.citations.formats.notation import merge_headings
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from mtifl_eval.citations.formats.term_check import TermChecker
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.subheadings import SUBHEADING_NAMES
from mtifl_eval.mesh.vocabulary import DESCRIPTOR_ID, Vocabulary

CHUNK_SIZE = 10_000  # citations

_URI = re.compile(r"[a-z][a-z0-9+.-]*://|urn:")
_MESH_URI = re.compile(rf"https?://\S*/mesh/(?:[0-9]{{4}}/)?({DESCRIPTOR_ID.pattern})", re.I)


class ParsedTable(NamedTuple):
    table: LabelTable
    headings: list[Heading | None]  # by label index; None if the label is empty or a placeholder

    @property
    def has_notation(self) -> bool:
        return any(each.starred or each.subheadings for each in self.headings if each)


def parse_table(table: LabelTable, vocabulary: Vocabulary | None, as_ids: bool) -> ParsedTable:
    """With `as_ids`, labels are opaque. Otherwise they are read like a spreadsheet's headings."""
    if as_ids and not table.names and ":" not in "".join(table.labels):  # no URI
        return ParsedTable(table, [Heading(label) if label else None for label in table.labels])
    headings = [
        _parse_label(label, table.names.get(label, ""), as_ids, bool(vocabulary))
        for label in table.labels
    ]
    return ParsedTable(table, headings)


def repair_names(parsed: ParsedTable, vocabulary: Vocabulary | None) -> ParsedTable:
    """Respell names and drop placeholders, as the readers do for typed or generated names."""
    table, headings = parsed.table, list(parsed.headings)
    indexes = [index for index, heading in enumerate(headings) if heading and not heading.id]
    records = [Record(pmid=0, terms=Terms((headings[index],))) for index in indexes]  # type: ignore[arg-type]
    mapper = FileMapper(table.name, ReadOptions(get_vocabulary=lambda: vocabulary))
    # `zip` stops before the checker searches for names near the unknown ones, which is slow.
    checked: Any = TermChecker(mapper, has_nlm_names=False).check_entries(iter(records))
    for index, record in zip(indexes, checked, strict=False):
        headings[index] = next(iter(record.terms.headings), None)
    return ParsedTable(table, headings)


def _parse_label(label: str, name: str, as_ids: bool, has_vocabulary: bool) -> Heading | None:
    if not label:
        return None
    if ":" in label and _URI.match(uri := label.removeprefix("<").removesuffix(">")):
        if mesh_uri := _MESH_URI.fullmatch(uri):
            return Heading(mesh_uri[1], name)
        return Heading("", name) if name and has_vocabulary else Heading(uri, name)
    if as_ids or name or label.isdigit():
        return Heading(label, name)
    try:
        heading = parse_heading_cell(label)
    except InvalidRecordError:
        heading = None
    # In other vocabularies a slash is part of the name, as in "input/output" and "TCP/IP".
    is_acronym = not has_vocabulary and re.search(r"/[A-Z]{2}\b", label)
    if (
        heading
        and not is_acronym
        and all(part.name in SUBHEADING_NAMES for part in heading.subheadings)
    ):
        return heading
    return Heading("", normalize_whitespace(label))


def sort_by_rank(table: LabelTable) -> LabelTable | None:
    """Return `table` in the order of its rank column, or None if it has scores or no ranks."""
    titles = list(table.columns)
    index = find_column(titles, "rank")
    if index is None or not np.isnan(get_values(table)).all():
        return None
    try:
        ranks = np.array([cell or "nan" for cell in table.columns[titles[index]]], float)
    except ValueError:
        raise UserError(
            f"{table.name}: the column {titles[index]} must have one number in each row.",
            code="invalid_number",
        ) from None
    order = np.argsort(ranks, kind="stable")
    id_indexes, label_indexes = (indexes[order] for indexes in _get_indexes(table))
    return dataclasses.replace(
        table, id_indexes=id_indexes, label_indexes=label_indexes, columns={}
    )


def convert_id(id: str) -> int | str:
    """Return the key of the document `id` among records."""
    return int(id) if is_pmid(id) else id


def build_records(parsed: ParsedTable) -> dict[Any, Record]:
    table = parsed.table
    headings: list[list[Heading]] = [[] for _ in table.ids]
    columns = map(np.ndarray.tolist, (*_get_indexes(table), get_values(table)))
    for id_index, label_index, score in zip(*columns, strict=True):
        if heading := parsed.headings[label_index]:
            headings[id_index].append(heading if score != score else replace(heading, score=score))
    # Headings with equal names can have different ids here, so they are not merged by name.
    return {
        id: Record(pmid=id, terms=Terms(_merge_names(each)))  # type: ignore[arg-type]
        for id, each in zip(map(convert_id, table.ids), headings, strict=True)
    }


def _merge_names(headings: list[Heading]) -> tuple[Heading, ...]:
    return tuple(headings) if any(each.id for each in headings) else merge_headings(headings)


def get_values(table: LabelTable) -> NDArray:
    if table.values is None:
        return np.broadcast_to(np.nan, len(table.id_indexes))
    return np.asarray(table.values)


def _get_indexes(table: LabelTable) -> tuple[NDArray, NDArray]:
    return np.asarray(table.id_indexes), np.asarray(table.label_indexes)


class _EncodedTable:
    """A table's rows with a heading, in the order of the scored citations."""

    def __init__(self, parsed: ParsedTable, encoder: HeadingEncoder) -> None:
        self.encoder, self.table = encoder, parsed.table
        headings = list(filter(None, parsed.headings))
        is_heading = np.array([heading is not None for heading in parsed.headings], bool)
        self.codes, self.is_synonym = np.full(len(is_heading), -1), np.zeros_like(is_heading)
        self.codes[is_heading] = encoder.encode_headings(headings)
        self.is_synonym[is_heading] = encoder.find_synonyms(headings)
        self.id_indexes, self.label_indexes = _get_indexes(self.table)
        self.scores = get_values(self.table)
        if not is_heading.all():
            self._select_rows(is_heading[self.label_indexes])

    def count_headings(self) -> NDArray:
        return np.bincount(self.id_indexes, minlength=len(self.table.ids))

    def assign_rows(self, rows_by_id_index: NDArray) -> None:
        """Sort by citation. The rows of documents that are not scored (-1) come first."""
        rows = rows_by_id_index.astype(np.int32)[self.id_indexes]
        if (rows[1:] < rows[:-1]).any():
            order = np.argsort(rows, kind="stable")
            self._select_rows(order)
            rows = rows[order]
        self.rows = rows
        del self.id_indexes

    def encode_chunk(self, start: int, end: int, options: ScoringOptions) -> HeadingSide:
        chunk = slice(*np.searchsorted(self.rows, np.array([start, end], np.int32)))
        rows = self.rows[chunk].astype(np.int64) - start
        labels, scores = self.label_indexes[chunk], self.scores[chunk]
        if options.has_cut_off:
            is_kept = select_suggestions(rows, self.codes[labels], scores, options)
            rows, labels, scores = rows[is_kept], labels[is_kept], scores[is_kept]
        side = HeadingSide(self.encoder, rows, self.codes[labels])
        side.scores, side.is_synonym = scores, self.is_synonym[labels]
        return side

    def _select_rows(self, selector: NDArray) -> None:
        self.id_indexes, self.label_indexes = (
            self.id_indexes[selector],
            self.label_indexes[selector],
        )
        self.scores = self.scores[selector]


def pair_tables(
    first: ParsedTable, final: ParsedTable, encoder: HeadingEncoder, options: ScoringOptions
) -> Pairing:
    """Pair by id, in the order of `final`. Stars and subheadings are ignored."""
    first_side, final_side = _EncodedTable(first, encoder), _EncodedTable(final, encoder)
    final_ids = final.table.ids
    first_indexes = np.arange(len(final_ids))  # the ids that `final` lacks get the next indexes
    if first.table.ids != final_ids:
        indexes = CodeTable(zip(final_ids, range(len(final_ids)), strict=True))
        first_indexes = indexes.encode(first.table.ids)
    extra_count = np.count_nonzero(first_indexes >= len(final_ids))
    # By document, whether it has a first line (0 or 1), and a final side that is absent, empty or
    # indexed (0, 1 or 2).
    has_first, final_states = np.zeros((2, len(final_ids) + extra_count), np.int64)
    has_first[first_indexes] = 1
    final_states[: len(final_ids)] = 1 + (final_side.count_headings() > 0)
    states = 3 * (has_first | options.missing_as_empty) + final_states
    reasons = [find_exclusion_reason(bool(has), size) for has in (0, 1) for size in (None, 0, 1)]
    left_out = Counter[str]()
    for reason, count in zip(reasons, np.bincount(states, minlength=6).tolist(), strict=True):
        if reason:
            left_out[reason] += count
    is_scored = to_int_array(not reason for reason in reasons)[states] > 0
    ids = list(compress(final_ids, is_scored.tolist()))
    check_citation_count(len(ids))
    rows = np.where(is_scored, np.cumsum(is_scored) - 1, -1)
    first_side.assign_rows(rows[first_indexes])
    final_side.assign_rows(rows)

    def iter_chunks() -> Iterator[ScoredSides]:
        for start in range(0, len(ids), CHUNK_SIZE):
            end = min(start + CHUNK_SIZE, len(ids))
            yield ScoredSides(
                end - start,
                first_side.encode_chunk(start, end, options),
                final_side.encode_chunk(start, end, DEFAULT_SCORING_OPTIONS),
            )

    return Pairing(encoder, ids, left_out, len(ids) - int(has_first[is_scored].sum()), iter_chunks)
