"""Finds the sources that index the same citations, from which the new-comparison form starts."""

from collections import Counter
from itertools import combinations
from operator import itemgetter
from typing import NamedTuple

from more_itertools import map_reduce, unique_everseen

from metrics.comparisons.models import Comparison
from metrics.comparisons.references import list_reference_sources
from mtifl_eval.citations.models import Entry
from mtifl_eval.citations.queries import get_imported_files, get_stored_term_sets
from mtifl_eval.core.bulk_sql import build_id_list_sql

# An exact count would read every term set, so only the newest records of each source are probed.
PROBED_BATCHES = 4  # of each source
PROBED_ENTRIES = 250  # of each batch


class SourcePair(NamedTuple):
    """The names of two sources. They are equal for the snapshots of one source."""

    suggested: str
    reference: str


def list_overlapping_sources() -> list[SourcePair]:
    """Return pairs that share a probed citation, with the likeliest choice first.

    Pairs without a comparison precede the others, and a machine's suggestions precede other terms.
    Of two sources that can each be the reference, it is the one whose term sets tend to be later.
    """
    references = set(list_reference_sources())
    term_sets = get_stored_term_sets().filter(
        citation__in=build_id_list_sql(_read_probed_pmids()), heading_count__gt=0
    )
    rows = term_sets.order_by("rank", "pk").values_list("citation", "source__name")
    counts = Counter(
        SourcePair(*pair)
        for sources in map_reduce(rows, itemgetter(0), itemgetter(1)).values()
        for pair in set(combinations(sorted(sources, key=references.__contains__), 2))
        if pair[1] in references
    )
    compared = set(
        map(frozenset, Comparison.objects.values_list("first_line__source", "final__source"))
    )
    pairs = unique_everseen((pair for pair, _ in counts.most_common()), key=frozenset)
    return sorted(
        pairs,
        key=lambda pair: (
            frozenset(pair) in compared,
            pair.suggested in references,
            -counts[pair],
            pair,
        ),
    )


def _read_probed_pmids() -> set[int]:
    files = get_imported_files().exclude(methods={}).order_by("-batch")
    batches = map_reduce(
        files.values_list("source", "batch").distinct(), itemgetter(0), itemgetter(1)
    )
    return {
        pmid
        for batch in {batch for ids in batches.values() for batch in ids[:PROBED_BATCHES]}
        for pmid in Entry.objects.filter(batch=batch)
        .order_by("-pk")
        .values_list("pmid", flat=True)[:PROBED_ENTRIES]
        if pmid
    }
