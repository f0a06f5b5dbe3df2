from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, TypeVar

from django.db.models import Count, Max, Q, QuerySet
from more_itertools import map_reduce

from mtifl_eval.citations.formats.files import MACHINE_FORMATS, MACHINE_SOURCES
from mtifl_eval.citations.models import Batch, BatchFile, Citation, Entry, Label, Source, TermSet
from mtifl_eval.citations.rows import Outcome
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.staleness import get_or_compute

ResultT = TypeVar("ResultT")

# A label with more distinct values is probably a note or an id, and is not offered as a filter.
MAX_LABEL_VALUES = 50
# The stored `BatchFile.format` of term sets to which corrections were applied.
CORRECTED_FORMAT = "Corrected terms"
_METHOD_ORDER = {"Manual": 0, "Curated": 1, "Automated": 2}


def _get_excluded_batches() -> QuerySet[Batch]:
    return Batch.objects.exclude(state=Batch.State.DONE)


def get_stored_citations() -> QuerySet[Citation]:
    """Return all citations, except those of a partly imported or partly removed batch."""
    return Citation.objects.exclude(batch__in=_get_excluded_batches())


def get_stored_term_sets() -> QuerySet[TermSet]:
    """Return all term sets, except those of an unfinished batch or of a withdrawn version."""
    return TermSet.objects.exclude(batch__in=_get_excluded_batches()).exclude(is_withdrawn=True)


def get_imported_batches() -> QuerySet[Batch]:
    return Batch.objects.filter(state=Batch.State.DONE)


def get_imported_files() -> QuerySet[BatchFile]:
    return BatchFile.objects.filter(batch__state=Batch.State.DONE)


def get_used_sources() -> QuerySet[Source]:
    files = get_imported_files().exclude(methods={})
    return Source.objects.filter(pk__in=files.values("source"))


def get_machine_sources() -> QuerySet[Source]:
    """Return the sources in use that hold the output of a built-in model or an indexing system."""
    machine_files = get_imported_files().filter(format__in=MACHINE_FORMATS)
    is_machine = Q(is_model=True) | Q(pk__in=machine_files.values("source"))
    for name in MACHINE_SOURCES:
        is_machine |= Q(name__iexact=name)
    return get_used_sources().filter(is_machine)


def get_corrected_sources() -> QuerySet[Source]:
    """Return the sources of corrected copies. A selection uses one only by name or by batch."""
    files = get_imported_files().filter(format=CORRECTED_FORMAT)
    return Source.objects.filter(pk__in=files.values("source"))


def get_final_sources() -> QuerySet[Source]:
    """Return the sources in use that a selection without a source or a batch matches."""
    other_sources = get_machine_sources() | get_corrected_sources()
    return get_used_sources().exclude(pk__in=other_sources)


def list_used_methods() -> list[str]:
    """Return the indexing methods of stored term sets. An empty string means unknown."""
    counts = get_imported_files().values_list("methods", flat=True)
    return sorted({method for methods in counts for method in methods})


def sort_methods(methods: Iterable[str]) -> list[str]:
    """Return `methods` in the order of display, in which the unknown method is last."""
    return sorted(methods, key=lambda it: (not it, _METHOD_ORDER.get(it, len(_METHOD_ORDER)), it))


def group_methods_by_source() -> dict[str, set[str]]:
    """Return the indexing methods by source name. The empty name has the reference sources'."""
    reference_names = {source.name for source in get_final_sources()}
    grouped: dict[str, set[str]] = {"": set()}
    for name, counts in get_imported_files().values_list("source__name", "methods"):
        grouped.setdefault(name, set()).update(counts)
        if name in reference_names:
            grouped[""].update(counts)
    return grouped


def cache_until_next_batch(cache_key: str, compute: Callable[[], ResultT]) -> ResultT:
    """Return the result of `compute`, which is called again once a batch is imported or removed."""
    batches = get_imported_batches().aggregate(count=Count("pk"), latest=Max("finished_at"))
    return get_or_compute(cache_key, batches | {"latest": str(batches["latest"])}, compute)


def list_used_labels() -> list[tuple[str, str]]:
    labels = Label.objects.filter(file__in=get_imported_files())
    names = labels.values("name").annotate(values=Count("value", distinct=True))
    labels = labels.filter(name__in=names.filter(values__lte=MAX_LABEL_VALUES).values("name"))
    rows = labels.values_list("name", "value").distinct().order_by("name", "value")
    return cache_until_next_batch("used-labels", lambda: list(rows))


def group_citation_labels(citation: Citation) -> dict[int | None, list[tuple[str, str]]]:
    """Return the names and values of labels by term set id (None for rows without terms)."""
    labels = citation.labels.filter(file__in=get_imported_files())
    rows = labels.values_list("term_set", "name", "value").distinct().order_by("name", "value")
    return dict(map_reduce(rows, itemgetter(0), itemgetter(1, 2)))


def get_citation_batches(citation: Citation) -> QuerySet[Batch]:
    batch_ids = Entry.objects.filter(pmid=citation.pmid).values_list("batch", flat=True)
    return get_imported_batches().filter(pk__in=list(batch_ids))


def find_batches_with_same_file(batch: Batch) -> QuerySet[Batch]:
    return (
        get_imported_batches().filter(uploads__sha256__in=batch.uploads.values("sha256")).distinct()
    )


def get_last_entry_id() -> int:
    """Return the highest entry id of any finished import. Later term sets have higher ids."""
    finished = Batch.objects.exclude(finished_at=None)
    return finished.aggregate(last=Max("last_entry_id", default=0))["last"]


def select_imported_pmids(since: int, until: int) -> QuerySet[Entry, Any]:
    """Return a subquery of the PMIDs of unskipped entries with `since` < id <= `until`."""
    entries = Entry.objects.filter(pk__gt=since, pk__lte=until).exclude(outcome=Outcome.SKIPPED)
    return entries.values("pmid")


def get_source_by_name(name: str) -> Source:
    if source := get_used_sources().filter(name__iexact=name.strip()).first():
        return source
    raise _build_unknown_name_error("source", name, [source.name for source in get_used_sources()])


def get_method_by_name(name: str) -> str:
    methods = {method.lower() or "unknown": method for method in list_used_methods()}
    if name.strip().lower() in methods:
        return methods[name.strip().lower()]
    known = [method or "unknown" for method in methods.values()]
    raise _build_unknown_name_error("indexing method", name, known)


def get_batch_ids_by_name(name: str) -> tuple[int, ...]:
    """Return the ids of the imported batches called `name`, or else `name` read as an id."""
    batches = dict(get_imported_batches().values_list("pk", "name"))
    ids = [pk for pk in batches if batches[pk].lower() == name.strip().lower()]
    if ids := ids or [pk for pk in batches if str(pk) == name.strip()]:
        return tuple(ids)
    raise _build_unknown_name_error("batch", name, list(batches.values()))


def _build_unknown_name_error(kind: str, name: str, known: list[str]) -> UserError:
    names = ", ".join(f"“{each}”" for each in known[:10]) + (" and others" if known[10:] else "")
    detail = f"there is {names}" if known else "none has been imported"
    return UserError(f"No {kind} is called “{name}”; {detail}.", code="unknown_name")
