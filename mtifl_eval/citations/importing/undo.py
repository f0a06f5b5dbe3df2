"""Deletes a batch's rows. Functions that write require the import lock."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from django.db import connection, models, transaction
from django.db.models import Exists, OuterRef, Subquery

from mtifl_eval.citations.importing.history import (
    CitationUpdate,
    PmidHistory,
    affects_citation,
    load_events,
    load_snapshots,
    load_texts,
)
from mtifl_eval.citations.importing.journals import JournalCache
from mtifl_eval.citations.importing.labels import LabelUpdate, load_labels
from mtifl_eval.citations.models import (
    Batch,
    Citation,
    CitationTextVersion,
    Entry,
    Journal,
    Label,
    TermSet,
)
from mtifl_eval.citations.rows import CHUNK_SIZE, Outcome
from mtifl_eval.core import bulk_sql
from mtifl_eval.core.bulk_sql import filter_by_ids
from mtifl_eval.core.errors import UserError


def require_unused(batch: Batch) -> None:
    if dependents := list_dependent_models(batch):
        raise UserError(
            f"“{batch}” cannot be removed: it is needed for {' and '.join(dependents)}.",
            code="batch_in_use",
        )


def list_dependent_models(batch: Batch) -> list[str]:
    """Return the plural names of the models that need terms or text that only `batch` has."""
    # Filter by file, not batch, so that SQLite uses the PMID index and does not scan the batch.
    files = list(batch.files.values_list("pk", flat=True))
    other_entries = Entry.objects.filter(pmid=OuterRef("pmid")).exclude(file__in=files)
    has_unique_terms = ~Exists(other_entries.filter(term_set=OuterRef("term_set")))
    has_unique_text = ~Exists(other_entries.exclude(text_digest=None))
    dependents = set()
    for model, name in _iter_protecting_references(TermSet):
        own_entries = Entry.objects.filter(file__in=files, pmid=OuterRef(f"{name}__citation_id"))
        unique_terms = own_entries.filter(has_unique_terms, term_set=OuterRef(name))
        unique_text = own_entries.filter(has_unique_text, text_digest__isnull=False)
        if model._base_manager.filter(Exists(unique_terms) | Exists(unique_text)).exists():
            dependents.add(str(model._meta.verbose_name_plural))
    return sorted(dependents)


def count_deleted_citations(batch: Batch) -> int:
    """Return the number of citations that removing `batch` deletes: those in no other batch."""
    records = Entry.objects.exclude(outcome__in=[Outcome.SKIPPED, Outcome.WITHDRAWN])
    other_records = records.filter(pmid=OuterRef("pmid")).exclude(batch=batch)
    return records.filter(~Exists(other_records), batch=batch).values("pmid").distinct().count()


def _iter_protecting_references(target: type[models.Model]) -> Iterator[tuple[Any, str]]:
    for relation in target._meta.get_fields(include_hidden=True):
        if isinstance(relation, models.ManyToOneRel) and relation.on_delete is models.PROTECT:
            yield relation.related_model, relation.field.name


def reassign_shared_rows(batch: Batch) -> None:
    """Assign each citation and term set of `batch` that another batch also has to that batch.

    These rows then stay visible to queries while `batch` is removed.
    """
    other_entries = Entry.objects.exclude(batch=batch).order_by("pk").values("batch")
    other_entries = other_entries.exclude(outcome__in=[Outcome.SKIPPED, Outcome.WITHDRAWN])
    for entries in _iter_entry_chunks(batch):
        pmids = bulk_sql.build_id_list_sql(pmid for _, pmid, _ in entries if pmid)
        other_ids = set(other_entries.filter(pmid__in=pmids).order_by().values_list("term_set"))
        if not other_ids:
            continue
        successors = other_entries.filter(pmid=OuterRef("pmid"))
        Citation.objects.filter(Exists(successors), pmid__in=pmids, batch=batch).update(
            batch=Subquery(successors[:1])
        )
        successors = other_entries.filter(pmid=OuterRef("citation"), term_set=OuterRef("pk"))
        shared = filter_by_ids(TermSet, (id for _, _, id in entries if id and (id,) in other_ids))
        shared.filter(Exists(successors), batch=batch).update(batch=Subquery(successors[:1]))


def delete_batch_rows(
    batch: Batch, after_chunk: Callable[[int], None] = lambda count: None
) -> None:
    """Delete the rows of `batch` and restore the citations that it changed. Idempotent."""
    journals = JournalCache()
    files = list(batch.files.values_list("pk", flat=True))
    term_sets, citations = _filter_unreferenced(TermSet), _filter_unreferenced(Citation)
    citations = citations.filter(~Exists(TermSet.objects.filter(citation=OuterRef("pk"))))
    for entries in _iter_entry_chunks(batch):
        pmids = {pmid for _, pmid, _ in entries if pmid}
        pmid_list = bulk_sql.build_id_list_sql(pmids)
        removal = _EventRemoval(batch.pk, pmids)
        update = CitationUpdate(removal.affected_histories, journals)
        label_update = LabelUpdate(each for each in load_labels(pmids) if each.batch_id != batch.pk)
        with transaction.atomic():
            bulk_sql.delete_rows(Label.all_objects.filter(citation__in=pmid_list, file__in=files))
            label_update.write()
            # Filter by file: with the batch index, SQLite would scan the batch for each chunk.
            count = bulk_sql.delete_rows(Entry.objects.filter(pmid__in=pmid_list, file__in=files))
            count += bulk_sql.delete_rows(
                filter_by_ids(Entry, (pk for pk, pmid, _ in entries if not pmid))
            )
            update.write()
            orphaned_ids = bulk_sql.build_id_list_sql(removal.orphaned_term_set_ids)
            bulk_sql.delete_rows(term_sets.filter(pk__in=orphaned_ids))
            orphaned_pmids = bulk_sql.build_id_list_sql(removal.orphaned_pmids)
            bulk_sql.delete_rows(CitationTextVersion.objects.filter(pmid__in=orphaned_pmids))
            bulk_sql.delete_rows(citations.filter(pk__in=orphaned_pmids))
        after_chunk(count)

    has_citations = Exists(Citation.objects.filter(journal=OuterRef("pk")))
    bulk_sql.delete_rows(_filter_unreferenced(Journal).filter(~has_citations))


class _EventRemoval:
    """What follows from deleting the events of one batch from the histories of `pmids`."""

    def __init__(self, batch_id: int, pmids: set[int]) -> None:
        self.orphaned_pmids = set(pmids)
        self.orphaned_term_set_ids: set[int] = set()
        self.affected_histories: dict[int, PmidHistory] = {}
        kept_events = {}
        for pmid, history in load_events(pmids).items():
            removed = [event for event in history.events if event.batch_id == batch_id]
            kept = [event for event in history.events if event.batch_id != batch_id]
            ids = {event.term_set_id for event in removed} - {event.term_set_id for event in kept}
            self.orphaned_term_set_ids.update(filter(None, ids))
            if any(event.outcome != Outcome.WITHDRAWN for event in kept):
                self.orphaned_pmids.remove(pmid)
                if history.has_withdrawal or any(map(affects_citation, removed)):
                    self.affected_histories[pmid], kept_events[pmid] = history, kept
        # Before the events are deleted, since they have the digest of the Citation row's text.
        load_texts(self.affected_histories, kept_events.keys())
        for pmid, history in self.affected_histories.items():
            history.events = kept_events[pmid]
        load_snapshots(self.affected_histories)


def _filter_unreferenced(target: type[models.Model]) -> models.QuerySet[Any]:
    """Return the rows of `target` that no PROTECT foreign key refers to, which can be deleted.

    A sample, or a study saved during the removal, can hold such a reference. Queries exclude the
    remaining rows, because their batch is not DONE.
    """
    rows = target._base_manager.all()
    for model, name in _iter_protecting_references(target):
        rows = rows.filter(~Exists(model._base_manager.filter(**{name: OuterRef("pk")})))
    return rows


def _iter_entry_chunks(batch: Batch) -> Iterator[Sequence[tuple[int, int | None, int | None]]]:
    """Yield the id, PMID and term set of each entry. Only on SQLite does a chunk block raters."""
    entries = Entry.objects.filter(batch=batch).order_by("pk").values_list("pk", "pmid", "term_set")
    size = CHUNK_SIZE if connection.vendor == "sqlite" else 4 * CHUNK_SIZE
    last_id = 0
    while chunk := list(entries.filter(pk__gt=last_id)[:size]):
        last_id = chunk[-1][0]
        yield chunk
