"""Finds the citations behind a summary's numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from more_itertools import sliced

from metrics.scoring.names import format_issue
from metrics.stats.stratified import Array
from metrics.summaries.arrays import StoredArrays
from metrics.summaries.indexing.strata import find_shared_rows
from metrics.summaries.indexing.types import MEASURE_LABELS, GroupComparison, IndexingSummary, Row
from mtifl_eval.citations.models import Citation
from mtifl_eval.core.bulk_sql import filter_by_ids
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.tables import Cell, Column, Table

CHUNK_SIZE = 2_000


@dataclass(frozen=True)
class CitationFilter:
    """An empty field matches every citation of the summary."""

    group: str = ""
    row: Row | None = None  # a measure only orders the citations
    lacks_row: bool = False
    shared: GroupComparison | None = None
    year: int | None = None
    journal: int | None = None
    issue: str | None = None  # of `journal`


def find_rows(arrays: StoredArrays, result: IndexingSummary, filters: CitationFilter) -> Array:
    """Return the indexes of the matching citations in `arrays`, in the order of the list."""
    names, row = [group.name for group in result.groups], filters.row
    matches = np.ones(len(arrays["pmid"]), bool)

    def build_mask(indexes: Array) -> Array:
        mask = np.zeros_like(matches)
        mask[indexes] = True
        return mask

    if filters.group:
        matches &= arrays["group"] == names.index(filters.group)
    if row and row.kind != "measure":
        matches &= build_mask(arrays[row.key]) != filters.lacks_row
    if row and len(row.values) < len(names):
        matches &= np.isin(arrays["group"], [*map(names.index, row.values)])
    if filters.shared and (overlap := filters.shared.shared):
        group = names.index(filters.shared.group)
        matches &= build_mask(find_shared_rows(arrays, group, overlap.by_journal)[0])
    if filters.year:
        matches &= arrays["year"] == filters.year
    if filters.journal:
        matches &= arrays["journal"] == filters.journal
    if filters.journal and filters.issue is not None:
        issues = load_issue_names(filters.journal)
        matches &= np.isin(
            arrays["pmid"], [pmid for pmid in issues if issues[pmid] == filters.issue]
        )
    indexes = np.flatnonzero(matches)
    keys = arrays["pmid"][indexes]
    if row and row.kind == "measure":
        keys = arrays[row.key][indexes] << 32 | keys
    return indexes[np.argsort(-keys, kind="stable")]


def draw_pmids(arrays: StoredArrays, indexes: Array, limit: int) -> list[int]:
    """Return the distinct PMIDs at `indexes`, or a random `limit` of them if there are more."""
    pmids = np.sort(arrays["pmid"][indexes])
    pmids = pmids[np.diff(pmids, prepend=0) > 0]
    return np.random.default_rng().choice(pmids, min(limit, len(pmids)), replace=False).tolist()


def load_issue_names(journal_id: int) -> dict[int, str]:
    rows = Citation.objects.filter(journal=journal_id).values_list("pk", "year", "volume", "issue")
    return {pmid: format_issue(year, volume, issue) for pmid, year, volume, issue in rows}


def build_citation_table(
    arrays: StoredArrays,
    result: IndexingSummary,
    indexes: Array,
    shown: Sequence[int],
    row: Row | None,
) -> Table:
    """List the citations at the indexes `shown`. A download has all of `indexes`."""
    measures = dict.fromkeys(["headings", row.key if row and row.kind == "measure" else "headings"])

    def iter_rows(indexes: Array) -> Iterator[list]:
        for chunk in sliced(indexes.tolist(), CHUNK_SIZE):
            columns = [arrays[key][chunk].tolist() for key in ("pmid", "group", "year", *measures)]
            found = filter_by_ids(Citation, columns[0]).values_list("pk", "title", "journal__name")
            texts = {pmid: fields for pmid, *fields in found}
            for pmid, group, year, *counts in zip(*columns, strict=True):
                url = Citation(pk=pmid).get_absolute_url() if pmid in texts else ""
                title, journal = texts.get(pmid, ("Removed since the summary was computed", None))
                name = result.groups[group].name
                yield [Cell(pmid, url), title, journal, year or None, name, *counts]

    columns: list[Column | str] = ["PMID", "Title", "Journal"]
    columns += ["Year", "Group"]
    columns += [Column(MEASURE_LABELS[key], Format.COUNT) for key in measures]
    rows = list(iter_rows(np.array(shown, int)))
    return Table(
        "citations", "Citations", columns, rows, empty="None.", all_rows=lambda: iter_rows(indexes)
    )
