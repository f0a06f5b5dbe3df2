"""Computes a summary from the stored citations, and publishes it."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from django.db import IntegrityError
from django.utils import timezone
from more_itertools import chunked, sliced

from metrics.summaries import arrays, results
from metrics.summaries.definitions import Definition, list_term_set_ids, select_groups
from metrics.summaries.indexing.calculation import compute_summary
from metrics.summaries.indexing.matrix import CitationMatrix, MatrixBuilder
from metrics.summaries.indexing.types import IndexingSummary
from metrics.summaries.inputs import read_inputs
from metrics.summaries.models import Summary
from metrics.summaries.queries import read_summary_versions
from mtifl_eval.citations.consistency import ProgressCallback, StoreVerifier, compute_consistently
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.models import TermSet, decode_terms
from mtifl_eval.core.bulk_sql import filter_by_ids
from mtifl_eval.mesh.queries import get_current_check_tags, load_current_vocabulary

CHUNK_SIZE = 5_000
DELETE_CHUNK_SIZE = 200


def update_summary(summary: Summary, progress: ProgressCallback) -> None:
    """The previous result stays readable until the new one replaces it in a single update."""

    def compute_and_publish(verify_store: StoreVerifier) -> None:
        versions = read_summary_versions(summary)
        if not summary.is_stale(versions):
            return
        matrix, result = _compute_result(summary.get_definition(), progress, verify_store)
        inputs = read_inputs(len(np.unique(matrix.columns["pmid"])))
        verify_store()
        progress(0, 0, "Saving")
        _delete_unpublished_arrays(summary)
        arrays.write_arrays(summary, summary.generation + 1, matrix, result)
        results.write_full_result(summary, summary.generation + 1, result)
        Summary.objects.filter(pk=summary.pk).update(
            result=msgspec.json.encode(results.abridge_result(result)).decode(),
            inputs=msgspec.json.decode(msgspec.json.encode(inputs)),
            generation=summary.generation + 1,
            input_versions=versions,
            updated_at=timezone.now(),
        )
        summary.generation += 1

    try:
        compute_consistently(compute_and_publish, progress)
    except IntegrityError:
        if Summary.objects.filter(pk=summary.pk).exists():  # otherwise it was deleted meanwhile
            raise
    _delete_unpublished_arrays(summary)


def _compute_result(
    definition: Definition, progress: ProgressCallback, verify_store: StoreVerifier
) -> tuple[CitationMatrix, IndexingSummary]:
    progress(0, 0, "Selecting citations")
    builder = MatrixBuilder(load_current_vocabulary(), get_current_check_tags())
    grouping = definition.build_grouping()
    groups = {"": list_term_set_ids(definition.scope)} if grouping else select_groups(definition)
    done, total = 0, sum(map(len, groups.values()))
    for name, ids in groups.items():
        for chunk in sliced(ids, CHUNK_SIZE):
            progress(done, total, "Counting terms")
            for record, journal_id in _iter_records(chunk):
                builder.add(record, grouping.get_group(record) if grouping else name, journal_id)
            done += len(chunk)
            verify_store()  # also yields the processor as soon as another import starts
    verify_store()
    progress(0, 0, "Comparing the groups")
    order = grouping.order if grouping else list(groups)
    matrix = builder.build(order, definition.reference, definition.headings)
    notes = list(grouping.notes) if grouping else []
    expected_names = [] if definition.group_by == "method" else order
    for name in expected_names:
        if name not in matrix.group_names:
            notes.append(f"“{name}” has no indexed citations, so it is not shown.")
    if matrix.group_names and definition.reference not in ("", *matrix.group_names):
        notes.append(
            f"There is no group “{definition.reference}”, "
            f"so “{matrix.group_names[0]}” is the reference."
        )
    return matrix, compute_summary(matrix, notes)


def _iter_records(term_set_ids: Sequence[int]) -> Iterator[tuple[Record, int]]:
    """Yield each term set as a record without text, with its journal's id or 0."""
    names = ("journal", "year", "completed", "publication_types")
    rows = filter_by_ids(TermSet, term_set_ids).values_list(
        "citation", "method", "data", *(f"citation__{name}" for name in names)
    )
    for pmid, method, data, journal_id, year, completed, types in rows:
        record = Record(pmid=pmid, year=year, completed=completed, publication_types=types)
        record.method, record.terms = method, decode_terms(data)
        yield record, journal_id or 0


def _delete_unpublished_arrays(summary: Summary) -> None:
    unpublished = summary.arrays.exclude(generation=summary.generation)
    for ids in chunked(list(unpublished.values_list("pk", flat=True)), DELETE_CHUNK_SIZE):
        unpublished.filter(pk__in=ids).delete()
