"""Writes a batch's rows. Callers must hold the import lock."""

from collections import Counter, defaultdict

from django.db import transaction
from django.db.models import F, Max

from mtifl_eval.citations.importing.history import (
    CITATION_COLUMNS,
    CitationUpdate,
    ImportEvent,
    PmidHistory,
    RowsByModel,
    StoredSnapshot,
    affects_citation,
    build_citation_row,
    load_events,
    load_snapshots,
    load_texts,
)
from mtifl_eval.citations.importing.journals import JournalCache
from mtifl_eval.citations.importing.labels import correct_labels, load_labels
from mtifl_eval.citations.models import Batch, BatchFile, Citation, Entry, Label, TermSet
from mtifl_eval.citations.rows import ImportRow, Outcome, decode_terms
from mtifl_eval.core import bulk_sql

LabelsByTermSet = defaultdict[int | None, set[tuple[str, str]]]

_TEXT_NOTE = "Only the text differs"
_COLUMNS = {
    Citation: CITATION_COLUMNS,
    TermSet: "id, citation_id, source_id, batch_id, rank, method, date, heading_count, data",
    Entry: "id, batch_id, file_id, pmid, outcome, term_set_id, rank, text_digest, note,"
    " keywords, original_title",
    Label: "file_id, citation_id, term_set_id, name, value",
}


class BatchWriter:
    def __init__(self, batch: Batch) -> None:
        self._batch_id = batch.pk
        self._journals = JournalCache()
        self._relabelled_pmids: set[int] = set()
        self._last_id: int = Batch.objects.aggregate(last=Max("last_entry_id"))["last"]

    def write_chunk(self, rows: list[ImportRow], file: BatchFile) -> None:
        """Store `rows`. All values are computed first, so that the transaction only writes."""
        file_id, source_id = file.pk, file.source_id
        histories, affected = _load_histories(rows, source_id)
        self._journals.register_titles(rows)
        self._journals.register(row.text for row in rows if row.pmid not in histories)
        labelled_pmids = histories.keys() & {row.pmid for row in rows if row.labels}
        labels: LabelsByTermSet = defaultdict(set)
        for label in load_labels(labelled_pmids):
            if not label.is_replaced:
                labels[label.term_set_id].add((label.name, label.value))
            if label.batch_id != self._batch_id:
                self._relabelled_pmids.add(label.pmid)
        pending: RowsByModel = defaultdict(list)
        outcomes: Counter[str] = Counter()

        for row in rows:
            self._last_id += 1
            pmid, outcome, note = row.pmid, row.outcome, row.note
            term_set_id = None if row.terms is None else self._last_id
            if pmid is None or outcome == Outcome.SKIPPED:
                pass
            elif pmid in histories:
                history = histories[pmid]
                outcome, note, term_set_id = self._extend_history(history, row, file, labels)
            elif outcome == Outcome.ADDED:
                self._add_new_pmid(pmid, row, pending)

            if term_set_id == self._last_id:
                keys = (term_set_id, pmid, source_id, self._batch_id)
                content = (row.rank, row.method, row.date, row.heading_count, row.terms)
                pending[TermSet].append(keys + content)
            entry_keys = (self._last_id, self._batch_id, file_id, pmid)
            entry_content = (str(outcome), term_set_id, row.rank, row.text_digest, note)
            extra_text = (row.keywords or None, row.original_title or None)
            pending[Entry].append(entry_keys + entry_content + extra_text)
            for name, value in row.labels.items():
                pending[Label].append((file_id, pmid, term_set_id, name, value))
            outcomes[entry_content[0]] += 1

        update = CitationUpdate(affected, self._journals)
        with transaction.atomic():
            for model, columns in _COLUMNS.items():
                bulk_sql.insert_rows(model, columns, pending[model])
            update.write()
            Batch.objects.filter(pk=self._batch_id).update(
                last_entry_id=self._last_id,
                **{outcome: F(outcome) + count for outcome, count in outcomes.items()},
            )

    def correct_labels(self) -> None:
        """Replace the labels of earlier batches. Call it after the last chunk."""
        correct_labels(self._batch_id, self._relabelled_pmids)

    def _add_new_pmid(self, pmid: int, row: ImportRow, rows: RowsByModel) -> None:
        """Add the rows for a PMID without a history: the fast path, and most of a large import."""
        journal_id = self._journals.get_id(row.text)
        rows[Citation].append(build_citation_row(pmid, self._batch_id, False, journal_id, row.text))

    def _extend_history(
        self, history: PmidHistory, row: ImportRow, file: BatchFile, labels: LabelsByTermSet
    ) -> tuple[Outcome, str, int | None]:
        """Append `row` to `history`, and return its outcome, note and term set id."""
        source_id, outcome, note = file.source_id, row.outcome, row.note
        snapshots = [snapshot for snapshot in history.snapshots if snapshot.source_id == source_id]
        term_set_id = _find_reusable_term_set(row, snapshots, history, labels)
        was_withdrawn = history.is_withdrawn
        has_retyped_text = row.text_digest is not None and not file.has_database_text
        text_before = history.merge_texts() if has_retyped_text else None

        if row.terms is not None and term_set_id is None:
            term_set_id = self._last_id
            content = (row.rank, row.method, row.terms)
            history.snapshots.append(StoredSnapshot(term_set_id, source_id, *content))
            if snapshots:
                outcome = Outcome.REVISED
                is_earlier = any(snapshot.rank > row.rank for snapshot in snapshots)
                note = "An earlier snapshot" if is_earlier else "A later snapshot"
            elif history.record_events:
                note = "Terms for a citation already here"
        elif outcome == Outcome.ADDED and history.record_events:
            if row.text_digest is None or row.text_digest in history.texts:
                outcome = Outcome.UNCHANGED
                note = "Only its labels are read" if row.labels and row.terms is None else ""
            elif history.texts:
                outcome, note = Outcome.REVISED, _TEXT_NOTE
            else:
                note = "Text for a citation already here"

        if row.text_digest is not None:
            history.texts.setdefault(row.text_digest, row.text)
        event = (outcome, row.rank, row.text_digest, term_set_id, file.has_database_text)
        history.events.append(ImportEvent(self._batch_id, *event))
        if row.labels:
            labels[term_set_id].update(row.labels.items())

        if note == _TEXT_NOTE and text_before is not None and text_before == history.merge_texts():
            outcome, note = Outcome.UNCHANGED, "The stored text is kept"
        if outcome == Outcome.WITHDRAWN:
            if history.record_events and not history.is_withdrawn:
                note = "Another version of the PMID is still live"
        elif history.is_withdrawn:
            note = "The PMID has been withdrawn"
        elif was_withdrawn:
            note = "The withdrawn PMID is live again"
            outcome = Outcome.REVISED if outcome == Outcome.UNCHANGED else outcome
        return outcome, note, term_set_id


def _load_histories(
    rows: list[ImportRow], source_id: int
) -> tuple[dict[int, PmidHistory], dict[int, PmidHistory]]:
    """Return the histories of the PMIDs in `rows` that are stored or repeated.

    The second value has those whose derived rows may change. Only these are loaded in full.
    """
    pmid_counts = Counter(
        row.pmid for row in rows if row.pmid is not None and row.outcome != Outcome.SKIPPED
    )
    histories = load_events(pmid_counts.keys())
    affected_pmids = {row.pmid for row in rows if row.pmid in histories and affects_citation(row)}
    unaffected = {
        pmid: history
        for pmid, history in histories.items()
        if pmid not in affected_pmids and not history.has_withdrawal
    }
    load_snapshots(unaffected, source=source_id)
    load_texts(histories, pmid_counts.keys() - unaffected.keys())
    histories |= {
        pmid: PmidHistory()
        for pmid, count in pmid_counts.items()
        if count > 1 and pmid not in histories
    }
    affected = {pmid: history for pmid, history in histories.items() if pmid not in unaffected}
    load_snapshots(affected)
    return histories, affected


def _find_reusable_term_set(
    row: ImportRow, snapshots: list[StoredSnapshot], history: PmidHistory, labels: LabelsByTermSet
) -> int | None:
    """Return the id of the snapshot that equals `row`, or None if `row` needs a new one.

    Snapshots of equal rank are ordered by id, so terms that were superseded and return need a new
    snapshot. Term sets of one batch with different labels, such as arms, supersede nothing.
    """
    same_ids = [each.id for each in snapshots if _is_same_snapshot(each, row)]
    if not same_ids:
        return None
    same_id = max(same_ids)
    latest_id = max(each.id for each in snapshots if each.rank == row.rank)
    if latest_id == same_id:
        return same_id
    same_batches, latest_batches = (
        {event.batch_id for event in history.events if event.term_set_id == id}
        for id in (same_id, latest_id)
    )
    has_other_labels = labels[latest_id] and not labels[latest_id].issuperset(row.labels.items())
    return same_id if has_other_labels and same_batches & latest_batches else None


def _is_same_snapshot(snapshot: StoredSnapshot, row: ImportRow) -> bool:
    """Compare rank, method and terms. Term order is ignored, since NLM does not preserve it."""
    if row.terms is None or (snapshot.rank, snapshot.method) != (row.rank, row.method):
        return False
    return snapshot.data == row.terms or _decode_sets(snapshot.data) == _decode_sets(row.terms)


def _decode_sets(data: str) -> tuple[object, ...]:
    terms = decode_terms(data)
    headings = {
        (each.id, each.name, each.starred, frozenset(each.subheadings), each.score)
        for each in terms.headings
    }
    return headings, set(terms.scrs), set(terms.substances), set(terms.free_subheadings)
