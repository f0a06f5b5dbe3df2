"""The import history of each PMID, and the Citation rows derived from it.

An import appends events to a history, and a removal deletes events from it. Both then rewrite the
derived rows. For dated records, the result does not depend on the order of import; whether a PMID
is withdrawn does.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

import msgspec
from django.db.models import Model, TextField
from django.db.models.functions import Cast

from mtifl_eval.citations.formats.ordering import (
    VersionEvent,
    find_live_version,
    get_rank_version,
    is_rank_dated,
)
from mtifl_eval.citations.importing.journals import JournalCache
from mtifl_eval.citations.models import Citation, CitationTextVersion, Entry, TermSet
from mtifl_eval.citations.rows import EMPTY_TEXT, CitationText, ImportRow, Outcome
from mtifl_eval.core import bulk_sql
from mtifl_eval.core.bulk_sql import filter_by_ids

RowsByModel = defaultdict[type[Model], list[bulk_sql.Values]]

CITATION_COLUMNS = (
    "pmid, batch_id, withdrawn, journal_id, year, month, completed, volume, issue,"
    " publication_types, title, abstract"
)
_WITHDRAWN = Outcome.WITHDRAWN.value
_get_outcome = attrgetter("outcome")


class ImportEvent(NamedTuple):
    """One imported record or withdrawal of a PMID. The fields are columns of Entry or its file."""

    batch_id: int
    outcome: str
    rank: int
    text_digest: int | None
    term_set_id: int | None
    has_database_text: bool


class StoredSnapshot(NamedTuple):
    id: int
    source_id: int
    rank: int
    method: str
    data: str
    is_withdrawn: bool | None = None


@dataclass(slots=True)
class PmidHistory:
    """`load_events` sets `events`, `load_snapshots` sets `snapshots`, and `load_texts` the rest."""

    events: list[ImportEvent] = field(default_factory=list)
    snapshots: list[StoredSnapshot] = field(default_factory=list)
    texts: dict[int, CitationText] = field(default_factory=dict)
    # The current database state, for detecting which rows must be written.
    stored_text_digests: set[int] = field(default_factory=set)
    stored_row: bulk_sql.Values | None = None

    @property
    def record_events(self) -> list[ImportEvent]:
        return [event for event in self.events if event.outcome != _WITHDRAWN]

    @property
    def is_withdrawn(self) -> bool:
        return self.has_withdrawal and self._find_live_version() is None

    @property
    def has_withdrawal(self) -> bool:
        return _WITHDRAWN in map(_get_outcome, self.events)

    def is_version_withdrawn(self, rank: int) -> bool:
        """Return whether the version of `rank` is withdrawn while an earlier one is live."""
        if get_rank_version(rank) < 2 or not self.has_withdrawal:
            return False
        live_version = self._find_live_version()
        return live_version is not None and get_rank_version(rank) > live_version

    def _find_live_version(self) -> int | None:
        return find_live_version(
            VersionEvent(
                rank,
                outcome == Outcome.WITHDRAWN,
                has_database_text and digest is not None and bool(self.texts[digest].title),
            )
            for _, outcome, rank, digest, _, has_database_text in self.events
        )

    @property
    def text_digests(self) -> set[int]:
        return {event.text_digest for event in self.events if event.text_digest is not None}

    @property
    def term_set_ids(self) -> set[int | None]:
        return {event.term_set_id for event in self.events}

    def merge_texts(self) -> CitationText:
        """Return a text with each field from the latest record in which it is not empty.

        A spreadsheet supplies only the fields that no database record has. Between records of equal
        rank, the one with more fields is preferred if they are dated, and the one imported last if
        they are not.
        """
        if len(self.texts) == 1 and not self.has_withdrawal and self.text_digests:
            return next(iter(self.texts.values()))
        keys: dict[int, tuple[bool, int, int, int]] = {}
        for index, (_, _, rank, digest, _, has_database_text) in enumerate(self.events):
            if digest is not None and not self.is_version_withdrawn(rank):
                text = self.texts[digest]
                size = sum(map(bool, (text.title, text.abstract, text.completed, text.year)))
                tie_breaker = (size, digest) if is_rank_dated(rank) else (0, index)
                key = (has_database_text, rank, *tie_breaker)
                keys[digest] = max(key, keys.get(digest, key))
        latest_first = sorted(keys, key=keys.__getitem__, reverse=True)
        texts = [self.texts[digest] for digest in latest_first]
        if len(texts) < 2:
            return texts[0] if texts else EMPTY_TEXT
        fields = zip(*map(msgspec.structs.astuple, texts), strict=True)
        merged = CitationText(*(next(filter(None, values), values[0]) for values in fields))
        database_texts = [self.texts[digest] for digest in latest_first if keys[digest][0]]
        # The month goes with the date completed, and the journal's name with its id.
        dated = [text for text in database_texts if text.month] or texts
        completed = next((text for text in dated if text.completed), merged)
        named = [text for text in database_texts if text.journal or text.journal_id] or texts
        journal = next((text for text in named if text.journal_id), None)
        return msgspec.structs.replace(
            merged,
            month=completed.month,
            journal_id=journal.journal_id if journal else "",
            journal=(journal or merged).journal,
        )


def build_citation_row(
    pmid: int, batch_id: int, withdrawn: bool, journal_id: int | None, text: CitationText
) -> bulk_sql.Values:
    types = msgspec.json.encode(text.publication_types).decode()
    dates = text.year, text.month, text.completed
    details = text.volume, text.issue, types, text.title, text.abstract
    return pmid, batch_id, withdrawn, journal_id, *dates, *details


def affects_citation(event: ImportEvent | ImportRow) -> bool:
    """Return False for a record without text, such as an indexing system's output.

    Adding or deleting such a record changes no derived row, provided that its PMID has another
    record and no withdrawal. The PMID's texts then need not be loaded.
    """
    return event.text_digest is not None or event.outcome == _WITHDRAWN


def load_events(pmids: Collection[int]) -> dict[int, PmidHistory]:
    """Return a history for each of `pmids` that has been imported before."""
    histories: dict[int, PmidHistory] = defaultdict(PmidHistory)
    entries = filter_by_ids(Entry, pmids, "pmid").exclude(outcome=Outcome.SKIPPED)
    columns = *ImportEvent._fields[:-1], "file__has_database_text"
    for row in entries.order_by("pk").values_list("pmid", *columns):
        histories[row[0]].events.append(ImportEvent._make(row[1:]))
    return dict(histories)


def load_snapshots(histories: Mapping[int, PmidHistory], **filters: int) -> None:
    """Add to `histories` the term sets that their events refer to and that match `filters`."""
    if not histories:
        return
    term_sets = filter_by_ids(TermSet, histories, "citation").filter(**filters)
    for row in term_sets.values_list("citation_id", *StoredSnapshot._fields):
        if row[1] in histories[row[0]].term_set_ids:
            histories[row[0]].snapshots.append(StoredSnapshot._make(row[1:]))


def load_texts(histories: dict[int, PmidHistory], pmids: Collection[int]) -> None:
    """Add the stored texts of `pmids` to `histories`. A citation without events gets a history."""
    if not pmids:
        return
    versions = filter_by_ids(CitationTextVersion, filter(histories.__contains__, pmids), "pmid")
    for pmid, digest, data in versions.values_list("pmid", "digest", "data"):
        histories[pmid].texts[digest] = msgspec.json.decode(data, type=CitationText)
        histories[pmid].stored_text_digests.add(digest)

    citations = filter_by_ids(Citation, pmids).values_list(
        *("pmid", "batch_id", "withdrawn", "journal_id", "journal__nlm_id", "journal__name"),
        *("year", "month", "completed", "volume", "issue"),
        *(Cast("publication_types", TextField()), "title", "abstract"),
    )
    for pmid, batch_id, withdrawn, journal_id, nlm_id, journal, *rest in citations:
        year, month, completed, volume, issue, types, title, abstract = rest
        month, completed = (day and day.isoformat() for day in (month, completed))
        details = volume, issue, tuple(msgspec.json.decode(types)), title, abstract
        text = CitationText(nlm_id or "", journal or "", year, month, completed, *details)
        history = histories.setdefault(pmid, PmidHistory())
        history.stored_row = build_citation_row(pmid, batch_id, withdrawn, journal_id, text)
        if not history.stored_text_digests:
            # If all records have the same text, the Citation row is its only copy.
            history.texts = dict.fromkeys(history.text_digests, text)


class CitationUpdate:
    """The row changes that make citations match `histories`.

    The constructor computes them, so that `write` keeps its transaction short.
    """

    def __init__(self, histories: dict[int, PmidHistory], journals: JournalCache) -> None:
        self._changed_text_pmids: list[int] = []
        self._rows: RowsByModel = defaultdict(list)
        self._term_set_ids_by_withdrawal: dict[bool, list[int]] = defaultdict(list)
        texts = {pmid: history.merge_texts() for pmid, history in histories.items()}
        journals.register(texts.values())
        for pmid, history in histories.items():
            self._add_text_versions(pmid, history)
            if history.record_events:
                self._add_citation(pmid, history, texts[pmid], journals.get_id(texts[pmid]))

    def _add_text_versions(self, pmid: int, history: PmidHistory) -> None:
        digests = history.text_digests
        # The Citation row cannot be the only copy of a withdrawn version's text.
        has_hidden_text = any(history.is_version_withdrawn(event.rank) for event in history.events)
        expected_digests = digests if len(digests) > 1 or has_hidden_text else set()
        if expected_digests != history.stored_text_digests:
            self._changed_text_pmids.append(pmid)
            for digest in expected_digests:
                data = msgspec.json.encode(history.texts[digest]).decode()
                self._rows[CitationTextVersion].append((pmid, digest, data))

    def _add_citation(
        self, pmid: int, history: PmidHistory, text: CitationText, journal_id: int | None
    ) -> None:
        batch_ids = {event.batch_id for event in history.record_events}
        # Keep the current owner if possible, since a batch with a lower id may be unfinished.
        owner_id = history.stored_row[1] if history.stored_row else None
        if owner_id not in batch_ids:
            owner_id = min(batch_ids)
        values = build_citation_row(pmid, owner_id, history.is_withdrawn, journal_id, text)
        if values != history.stored_row:
            self._rows[Citation].append(values)

        for snapshot in history.snapshots:
            is_withdrawn = history.is_version_withdrawn(snapshot.rank)
            if is_withdrawn != bool(snapshot.is_withdrawn):
                self._term_set_ids_by_withdrawal[is_withdrawn].append(snapshot.id)

    def write(self) -> None:
        bulk_sql.replace_rows(Citation, CITATION_COLUMNS, self._rows[Citation])
        bulk_sql.delete_rows(filter_by_ids(CitationTextVersion, self._changed_text_pmids, "pmid"))
        bulk_sql.insert_rows(
            CitationTextVersion, "pmid, digest, data", self._rows[CitationTextVersion]
        )
        for is_withdrawn, ids in self._term_set_ids_by_withdrawal.items():
            filter_by_ids(TermSet, ids).update(is_withdrawn=is_withdrawn)
