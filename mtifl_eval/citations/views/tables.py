"""Tables for the batch pages."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from django.db.models import QuerySet

from mtifl_eval.citations.formats.notation import format_heading
from mtifl_eval.citations.importing.previews import FilePreview
from mtifl_eval.citations.models import Batch, Citation, Entry, Outcome
from mtifl_eval.citations.rows import ImportRow, decode_terms
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.mesh.resolution import resolve_descriptor
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.tables import Cell, Column, Table

_OUTCOME_TONES = {Outcome.ADDED: "good", Outcome.WITHDRAWN: "warn", Outcome.SKIPPED: "bad"}
_MAX_TERMS_SHOWN = 10
_MAX_RECORDS_SHOWN = 10
_MAX_SKIPPED_SHOWN = 50
_NO_RECORDS = "No record to show."
_COUNT_LABELS = ("Records", "With terms", "PMID already here", "Withdrawn", "To skip")
_get_counts = attrgetter(
    "record_count", "indexed_count", "known_count", "withdrawn_count", "skipped_count"
)


def build_preview_tables(
    batch: Batch, previews: list[FilePreview], shown: list[FilePreview], hidden_pmids: set[int]
) -> list[Table]:
    """Return the counts of `previews`, the first records of `shown`, and the skipped records."""
    previews = [each for each in previews if not each.error]
    if not previews:
        return []
    totals = map(sum, zip(*map(_get_counts, previews), strict=True))
    columns: list[str | Column] = ["File", "Format", "Source"]
    columns += [
        Column(label, Format.COUNT, is_download_only=not total)
        for label, total in zip(_COUNT_LABELS, totals, strict=True)
    ]
    file_rows = [
        [each.name, each.format, batch.source_name or each.source, *_get_counts(each)]
        for each in previews
    ]
    tables = [Table("files", "What was found", columns, file_rows, note=_describe_labels(previews))]

    if shown := [each for each in shown if not each.error]:
        tables.insert(0, _build_first_records_table(shown, hidden_pmids))

    rows = [
        [each.name, row.pmid, row.note]
        for each in previews
        for row in each.first_skipped
        if row.pmid not in hidden_pmids
    ][:_MAX_SKIPPED_SHOWN]
    if rows:
        is_truncated = sum(each.skipped_count for each in previews) > _MAX_SKIPPED_SHOWN
        note = "These are the first. All are listed after the import." if is_truncated else ""
        columns = ["File", "PMID", "Why"]
        tables.append(Table("to-skip", "What would be skipped", columns, rows, note=note))
    return tables


def _build_first_records_table(previews: list[FilePreview], hidden_pmids: set[int]) -> Table:
    rows_per_file = max(1, _MAX_RECORDS_SHOWN // len(previews))
    records = [row for each in previews for row in each.first_records[:rows_per_file]]
    records = [row for row in records[:_MAX_RECORDS_SHOWN] if row.pmid not in hidden_pmids]
    columns: dict[str, list[Any]] = {
        "PMID": [row.pmid for row in records],
        "Title": [row.text.title for row in records],
        "Journal": [row.text.journal for row in records],
        "Year": [row.text.year for row in records],
        "Method": [row.method for row in records],
        "Labels": ["; ".join(map(": ".join, row.labels.items())) for row in records],
        "Headings": list(map(_format_terms, records)),
    }
    if any(each.mapping.term_check and each.mapping.term_check.unknown_count for each in previews):
        columns["Not in MeSH"] = list(map(_mark_unknown_names, records))
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    rows = list(zip(*columns.values(), strict=True))
    title = "The first records, as they would be stored"
    return Table("first-records", title, list(columns), rows, empty=_NO_RECORDS)


def _mark_unknown_names(row: ImportRow) -> Cell | None:
    vocabulary = load_current_vocabulary()
    headings = decode_terms(row.terms).headings if row.terms and vocabulary else ()
    unknown = [each for each in headings if not resolve_descriptor(vocabulary, each.id, each.name)]
    return (
        Cell("; ".join(each.name or each.id for each in unknown), tone="warn") if unknown else None
    )


def _describe_labels(previews: list[FilePreview]) -> str:
    names = dict.fromkeys(name for each in previews for name in each.labels)
    return f"Kept as labels, which a study can select on: {', '.join(names)}." if names else ""


def _format_terms(row: ImportRow) -> str:
    if row.terms is None:
        return "Not indexed"
    headings = decode_terms(row.terms).headings
    more = len(headings) - _MAX_TERMS_SHOWN
    shown = "; ".join(map(format_heading, headings[:_MAX_TERMS_SHOWN])) or "None"
    return f"{shown}; and {more} more" if more > 0 else shown


def select_entry_rows(entries: QuerySet[Entry]) -> QuerySet[Entry, tuple[Any, ...]]:
    return entries.order_by("pk").values_list("pmid", "outcome", "note", "file__name")


def build_entry_table(batch: Batch, entries: QuerySet[Entry], page_rows: Sequence[Any]) -> Table:
    pmids = [row[0] for row in page_rows]
    stored = set(Citation.objects.filter(pk__in=pmids).values_list("pk", flat=True))
    rows = []
    for pmid, outcome, note, file in page_rows:
        outcome_cell = Cell(outcome, tone=_OUTCOME_TONES.get(outcome, "muted"))
        pmid_cell = Cell(pmid, Citation(pmid=pmid).get_absolute_url()) if pmid in stored else pmid
        rows.append([pmid_cell, outcome_cell, note, file])
    note_column = Column("Note", is_download_only=not any(row[2] for row in page_rows))
    file_column = Column("File", is_download_only=batch.files.count() == 1)
    return Table(
        f"account-of-batch-{batch.pk}",
        "Every record",
        ["PMID", "Outcome", note_column, file_column],
        rows,
        empty=_NO_RECORDS,
        all_rows=lambda: select_entry_rows(entries).iterator(chunk_size=5000),
    )
