"""The corrections as a sheet, and their counts by heading and reason."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from mtifl_eval.citations.models import Source
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.tables import Column, Table
from surveys.corrections.forms import UNKNOWN_METHOD
from surveys.corrections.models import Correction
from surveys.corrections.queries import CorrectionRow, Scope

MAX_EXAMPLE_PMIDS = 5
MAX_COUNT_ROWS = 25
SHEET_COLUMNS = (
    *("correction", "pmid", "change", "term", "term_type", "term_id", "reason", "critical"),
    *(
        "method",
        "source",
        "machine_output",
        "found_in",
        "state",
        "changed_by",
        "changed_at",
        "note",
    ),
)
COUNT_COLUMNS = (
    Column("Heading"),
    Column("Id", is_download_only=True),
    *map(Column, ("Change", "Reason")),
    Column("Citations", Format.COUNT),
    Column("Critical", Format.COUNT, is_download_only=True),
    Column("Example PMIDs"),
)


def build_sheet(scope: Scope, corrections: QuerySet[Correction]) -> Table:
    """Return a table that is only for downloads."""

    def iter_rows() -> Iterator[list[Any]]:
        sources = dict(Source.objects.values_list("pk", "name"))
        for row in scope.iter_rows(corrections.iterator(2000)):
            it, change = row.correction, row.last_change
            found_in = (
                str(scope.reviews.get(o.review_id or 0, "Rule checks")) for o in row.origins
            )
            changed_at = timezone.localtime(change.changed_at if change else it.created_at)
            yield [
                *(it.pk, it.pmid, it.action, it.edit.label, it.term_type, it.term_id),
                *(row.reason, int(row.is_critical), it.method, sources[it.source_id]),
                *(int(it.is_machine_output), "; ".join(found_in), it.state),
                change.changed_by.username if change and change.changed_by else "",
                *(changed_at.isoformat(timespec="seconds"), change.note if change else ""),
            ]

    return Table("corrections", "Corrections", SHEET_COLUMNS, [], all_rows=iter_rows)


class ErrorKey(NamedTuple):
    label: str
    action: str
    reason: str


@dataclass
class ErrorTotals:
    term_id: str = ""
    pmids: set[int] = field(default_factory=set)
    critical_pmids: set[int] = field(default_factory=set)


def count_errors(rows: Iterable[CorrectionRow]) -> list[tuple[ErrorKey, ErrorTotals]]:
    """Group `rows` by term, action and reason, the most frequent first."""
    totals_by_key: dict[ErrorKey, ErrorTotals] = defaultdict(ErrorTotals)
    for row in rows:
        correction = row.correction
        for reason in {origin.reason for origin in row.origins}:
            totals = totals_by_key[ErrorKey(correction.edit.label, correction.action, reason)]
            totals.term_id = totals.term_id or correction.term_id
            totals.pmids.add(correction.pmid)
            if row.is_critical:
                totals.critical_pmids.add(correction.pmid)
    return sorted(totals_by_key.items(), key=lambda entry: (-len(entry[1].pmids), entry[0]))


def format_examples(totals: ErrorTotals) -> str:
    return "; ".join(map(str, sorted(totals.pmids)[:MAX_EXAMPLE_PMIDS]))


def build_count_tables(rows: Iterable[CorrectionRow]) -> list[Table]:
    """Return the counts for machine output, and in a second table those for any other terms."""
    machine_rows, rows_by_method = [], defaultdict(list)
    for row in rows:
        if row.correction.is_machine_output:
            machine_rows.append(row)
        else:
            rows_by_method[row.correction.method or UNKNOWN_METHOD].append(row)
    title = "Machine output, alone or before a person"
    tables = [_build_table("machine-output", title, [], _build_count_rows(machine_rows))]
    if rows_by_method:
        title = "Indexing not known to be a machine’s"
        other_rows = [
            [method, *row]
            for method in sorted(rows_by_method)
            for row in _build_count_rows(rows_by_method[method])
        ]
        tables.append(_build_table("other-indexing", title, ["Method"], other_rows))
    return tables


def _build_count_rows(rows: Iterable[CorrectionRow]) -> list[list[Any]]:
    return [
        [
            *(key.label, totals.term_id, key.action.title(), key.reason),
            *(len(totals.pmids), len(totals.critical_pmids), format_examples(totals)),
        ]
        for key, totals in count_errors(rows)
    ]


def _build_table(key: str, title: str, first_columns: list[str], rows: list[list[Any]]) -> Table:
    return Table(
        key,
        title,
        [*first_columns, *COUNT_COLUMNS],
        rows[:MAX_COUNT_ROWS],
        empty="No correction is for a machine’s terms.",
        all_rows=lambda: rows,
        total=len(rows),
    )
