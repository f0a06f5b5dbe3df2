"""Selects the term sets of a study arm or of one side of a comparison."""

from collections.abc import Iterable
from datetime import date
from typing import Any, Literal, Protocol, Self

import msgspec
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils.text import Truncator

from mtifl_eval.citations.models import Batch, Citation, Entry, Journal, Label, Source, TermSet
from mtifl_eval.citations.queries import (
    get_corrected_sources,
    get_imported_files,
    get_machine_sources,
    get_stored_term_sets,
)
from mtifl_eval.core.bulk_sql import build_id_list_sql

# Batches with at most this many entries are used to prefilter by PMID.
_MAX_PREFILTER_ENTRIES = 50_000
_MAX_DESCRIBED_QUERY_LENGTH = 80


class Selection(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A filter on term sets.

    An empty field matches everything. Fields and label names are combined with AND, and the values
    of one field or label name with OR.

    The JSON form is stored, and hashed to identify comparisons. Its keys, their order and the
    defaults must not change, and a new field needs a default.
    """

    source: str = ""  # a name; empty is any source of final indexing
    batches: tuple[int, ...] = ()
    methods: tuple[str, ...] = ()
    year_from: int | None = None  # of publication
    year_to: int | None = None
    journals: tuple[int, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()
    date_from: date | None = None  # of the snapshot
    date_to: date | None = None
    snapshot: Literal["latest", "earliest"] = "latest"
    # In PubMed or Ovid syntax. It is tested on the one term set that the other fields select.
    query: str = ""

    def to_json(self) -> dict[str, Any]:
        return msgspec.json.decode(msgspec.json.encode(self))

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return msgspec.convert(data, cls)

    def describe(self, *, is_complete: bool = False) -> str:
        """Return a description such as "MEDLINE, Curated, published 2019–2021".

        Long queries and lists of names are abridged, unless `is_complete`.
        """
        parts = [self.source, " or ".join(method or "method unknown" for method in self.methods)]
        if self.batches:
            batches = Batch.objects.filter(pk__in=self.batches).order_by("pk")
            parts.append("batch " + _join_names([f"“{batch}”" for batch in batches], is_complete))
        if self.journals:
            journals = Journal.objects.filter(pk__in=self.journals)
            parts.append(_join_names([journal.name for journal in journals], is_complete))
        parts += [f"{name} = {value}" for name, value in self.labels]
        parts.append(_format_range("published", self.year_from, "–", self.year_to))
        parts.append(_format_range("dated", self.date_from, " to ", self.date_to))
        if self.snapshot == "earliest":
            parts.append("earliest snapshot")
        if self.query:
            query = "; ".join(" ".join(it.split()) for it in self.query.splitlines() if it.strip())
            if not is_complete:
                query = Truncator(query).chars(_MAX_DESCRIBED_QUERY_LENGTH)
            parts.append(f"matching “{query}”")
        return ", ".join(filter(None, parts)) or "All citations"


class QueryEngine(Protocol):
    """Evaluates `Selection.query`. Both methods raise UserError if the query cannot run."""

    def validate_query(self, query: str) -> None: ...

    def find_hits(
        self, selection: Selection, includes_suggestions: bool
    ) -> Iterable[tuple[int, int]]:
        """Return the PMID and term set id of each match, from an index that is up to date."""


_query_engines: list[QueryEngine] = []


def register_query_engine(engine: QueryEngine) -> None:
    """The search app calls this from `AppConfig.ready`, because this app cannot import it."""
    _query_engines[:] = [engine]


def get_query_engine() -> QueryEngine:
    return _query_engines[0]


def _join_names(names: list[str], is_complete: bool) -> str:
    if len(names) > 3 and not is_complete:
        return f"{', '.join(names[:2])} or {len(names) - 2} more"
    return " or ".join(names) or "no longer here"


def _format_range(verb: str, start: object, separator: str, end: object) -> str:
    if start and end:
        return f"{verb} {start}" if start == end else f"{verb} {start}{separator}{end}"
    if start or end:
        return f"{verb} {start} or later" if start else f"{verb} {end} or earlier"
    return ""


def select_term_sets(
    selection: Selection, *, includes_suggestions: bool = False
) -> QuerySet[TermSet]:
    """Return one matching term set per citation: the latest or earliest, by `selection.snapshot`.

    With `includes_suggestions`, an empty source also matches the imported output of indexing
    systems.
    """
    if selection.query:
        hits = get_query_engine().find_hits(selection, includes_suggestions)
        return get_stored_term_sets().filter(pk__in=build_id_list_sql(id for _, id in hits))
    comparison = "gt" if selection.snapshot == "latest" else "lt"
    snapshots = _filter_snapshots(selection, includes_suggestions)
    superseding = snapshots.filter(
        Q(**{f"rank__{comparison}": OuterRef("rank")})
        | Q(rank=OuterRef("rank"), **{f"pk__{comparison}": OuterRef("pk")}),
        citation=OuterRef("citation"),
    )
    return _filter_by_citation(snapshots, selection).filter(~Exists(superseding))


def select_all_snapshots(
    selection: Selection, *, includes_suggestions: bool = False
) -> QuerySet[TermSet]:
    """Return all matching snapshots, except those of unfinished imports or withdrawn citations.

    `selection.query` chooses the citations, as in `select_term_sets`.
    """
    snapshots = _filter_snapshots(selection, includes_suggestions)
    if selection.query:
        hits = get_query_engine().find_hits(selection, includes_suggestions)
        return snapshots.filter(citation__in=build_id_list_sql(pmid for pmid, _ in hits))
    return _filter_by_citation(snapshots, selection)


def _filter_by_citation(term_sets: QuerySet[TermSet], selection: Selection) -> QuerySet[TermSet]:
    term_sets = term_sets.exclude(citation__in=Citation.objects.filter(withdrawn=True))
    # The batch and label filters are redundant, but let the planner start from a small row set.
    batch_entries = Entry.objects.filter(batch__in=selection.batches)
    if selection.batches and not batch_entries[_MAX_PREFILTER_ENTRIES:].exists():
        term_sets = term_sets.filter(citation__in=batch_entries.values("pmid"))
    if selection.labels:
        labelled = Label.objects.filter(value__in=[value for _, value in selection.labels])
        term_sets = term_sets.filter(citation__in=labelled.values("citation"))
    if selection.journals:
        term_sets = term_sets.filter(citation__journal__in=selection.journals)
    if selection.year_from:
        term_sets = term_sets.filter(citation__year__gte=selection.year_from)
    if selection.year_to:
        term_sets = term_sets.filter(citation__year__lte=selection.year_to)
    return term_sets


def _filter_snapshots(selection: Selection, includes_suggestions: bool) -> QuerySet[TermSet]:
    """Apply the filters of `selection` that can differ between snapshots of one citation."""
    term_sets = get_stored_term_sets()
    if selection.source:
        sources = Source.objects.filter(name__iexact=selection.source)
        term_sets = term_sets.filter(source__in=sources)
    elif not includes_suggestions:
        term_sets = term_sets.filter(source__in=_list_default_source_ids(selection.batches))
    elif not selection.batches:
        sources = Source.objects.filter(is_model=False).exclude(pk__in=get_corrected_sources())
        term_sets = term_sets.filter(source__in=sources)
    if selection.batches:
        # A batch matches all term sets in its files, even those that an earlier batch imported.
        done = Batch.objects.filter(pk__in=selection.batches, state=Batch.State.DONE)
        entries = Entry.objects.filter(pmid=OuterRef("citation"), term_set=OuterRef("pk"))
        term_sets = term_sets.filter(_build_correlated_exists(entries.filter(file__batch__in=done)))
    if selection.methods:
        term_sets = term_sets.filter(method__in=selection.methods)
    if selection.date_from:
        term_sets = term_sets.filter(date__gte=selection.date_from)
    if selection.date_to:
        term_sets = term_sets.filter(date__lte=selection.date_to)
    for name in dict(selection.labels):
        values = [value for label, value in selection.labels if label == name]
        # Within its own source, the label of a spreadsheet row with terms matches only that row's
        # term set. In other sources it matches every term set of the citation.
        labels = Label.objects.filter(
            Q(term_set=None) | Q(term_set=OuterRef("pk")) | ~Q(file__source=OuterRef("source")),
            citation=OuterRef("citation"),
            file__batch__state=Batch.State.DONE,
            name=name,
            value__in=values,
        )
        term_sets = term_sets.filter(_build_correlated_exists(labels))
    return term_sets


def _list_default_source_ids(batch_ids: tuple[int, ...]) -> list[int]:
    """Return the sources of final indexing, or all those of batches that have only suggestions."""
    files = get_imported_files().exclude(methods={})
    files = files.filter(batch__in=batch_ids) if batch_ids else files
    source_ids = set(files.values_list("source", flat=True).distinct())
    other_sources = get_machine_sources() | get_corrected_sources()
    final_ids = source_ids - set(other_sources.values_list("pk", flat=True))
    return sorted(source_ids if batch_ids and not final_ids else final_ids)


def _build_correlated_exists(subquery: QuerySet[Any]) -> Coalesce:
    """Return EXISTS(`subquery`) in a form that PostgreSQL cannot convert to a join.

    The planner estimates one row for a join on two columns, and then chooses a quadratic plan.
    """
    return Coalesce(Exists(subquery), False)
