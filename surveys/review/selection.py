"""Selects the term sets for a new review."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q, QuerySet

from mtifl_eval.citations.formats.records import Heading
from mtifl_eval.citations.models import TermSet
from mtifl_eval.citations.selection import Selection, select_term_sets
from mtifl_eval.core.bulk_sql import build_id_list_sql
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.mesh.resolution import list_descriptor_names, resolve_descriptor, resolve_id_or_name
from surveys.review.pooling import NoPooledCitationsError
from surveys.sampling.deferral import scan_rows
from surveys.sampling.draw import draw_pmids


@dataclass(frozen=True)
class DrawOptions:
    """Which of the matching citations to select."""

    pmids: Collection[int] | None = None  # None allows any PMID
    size: int | None = None  # None selects all matches
    by_method: bool = False  # draw `size` citations of each indexing method
    seed: int = 0

    def describe(self) -> str:
        if not self.size:
            return "all that match"
        per_method = " of each indexing method" if self.by_method else ""
        return f"{self.size:,}{per_method} at random (seed {self.seed})"


def find_heading(name: str) -> Heading:
    """Return the heading for a typed id or `name`. An unresolved `name` is kept as typed."""
    descriptor = resolve_id_or_name(load_current_vocabulary(), name)
    return Heading(descriptor.id, descriptor.name) if descriptor else Heading(name=name)


class TermSetDraw(NamedTuple):
    term_set_ids: list[int]
    population: Counter[str]  # the number of candidates, by indexing method


class PairDraw(NamedTuple):
    pairs: list[tuple[int, int]]  # the ids of a first line and a final term set
    candidate_count: int


def choose_term_sets(
    final: Selection, options: DrawOptions, heading: Heading | None = None
) -> list[int]:
    return draw_term_sets(final, options, heading).term_set_ids


def draw_term_sets(
    final: Selection, options: DrawOptions, heading: Heading | None = None, *, lacks: bool = False
) -> TermSetDraw:
    """Draw from the term sets of `final` that carry any `heading`, or with `lacks` that lack it."""
    term_sets = _select_reviewable(final)
    if heading:
        term_sets = term_sets.filter(~_match_heading(heading) if lacks else _match_heading(heading))
    candidates = _load_candidates(term_sets, options)
    if not candidates:
        condition = f" {'lacks' if lacks else 'carries'} {heading.name} and" if heading else ""
        message = f"No citation{condition} has a title and terms from: {final.describe()}."
        raise UserError(message, code="no_reviewable_citations")
    return _draw_term_set_ids(candidates, options)


def describe_method_shortfalls(
    final: Selection, options: DrawOptions, term_set_ids: list[int]
) -> list[str]:
    """Return a sentence for each indexing method with fewer citations than `options.size`."""
    counts = Counter(dict.fromkeys(final.methods, 0))
    counts.update(TermSet.objects.filter(pk__in=term_set_ids).values_list("method", flat=True))
    names = {method: method or "Method unknown" for method in counts}
    notes = [
        f"{names[method]} has {count:,} of the {options.size:,} citations asked for: no more match."
        for method, count in sorted(counts.items())
        if options.by_method and options.size and count < options.size
    ]
    if options.by_method and len(counts) == 1:
        [name] = names.values()
        notes.append(f"Only one indexing method matches ({name}), so methods cannot be compared.")
    if len(counts) > 1 and not options.by_method:
        notes += [f"No citation is {names[method]}." for method in counts if not counts[method]]
    return notes


def draw_pairs(first_line: Selection, final: Selection, options: DrawOptions) -> PairDraw:
    """Draw from the citations that have separate term sets in `first_line` and `final`."""
    first_lines = _load_candidates(select_term_sets(first_line), options)
    candidates = {
        pmid: row
        for pmid, row in _load_candidates(_select_reviewable(final), options).items()
        if pmid in first_lines and first_lines[pmid][0] != row[0]
    }
    if not candidates:
        message = "No citation has a title and separate suggested and reference terms."
        raise UserError(message, code="no_reviewable_citations")
    pmids = _draw_candidates(candidates, options)
    pairs = [(first_lines[pmid][0], candidates[pmid][0]) for pmid in pmids]
    return PairDraw(pairs, len(candidates))


def draw_references(final: Selection, systems: Iterable[str], options: DrawOptions) -> TermSetDraw:
    """Draw from the term sets of `final` whose citation has another from each of `systems`."""
    candidates = _load_candidates(_select_reviewable(final), options)
    for name in systems:
        suggested = _load_candidates(select_term_sets(Selection(source=name)), options)
        candidates = {
            pmid: row
            for pmid, row in candidates.items()
            if pmid in suggested and suggested[pmid][0] != row[0]
        }
    if not candidates:
        raise NoPooledCitationsError
    return _draw_term_set_ids(candidates, options)


def _draw_term_set_ids(candidates: dict[int, tuple[int, str]], options: DrawOptions) -> TermSetDraw:
    term_set_ids = [candidates[pmid][0] for pmid in _draw_candidates(candidates, options)]
    return TermSetDraw(term_set_ids, Counter(method for _, method in candidates.values()))


def _select_reviewable(selection: Selection) -> QuerySet[TermSet]:
    return select_term_sets(selection).filter(heading_count__gt=0).exclude(citation__title="")


def _match_heading(heading: Heading) -> Q:
    """Match term sets with `heading`. In their JSON, a heading starts with ["ID","NAME",.

    Either the id or the name can be empty.
    """
    vocabulary = load_current_vocabulary()
    descriptor = resolve_descriptor(vocabulary, heading.id, heading.name)
    if not descriptor or not descriptor.id:
        return Q(data__icontains=f'","{heading.name}",')
    names = "|".join(map(re.escape, list_descriptor_names(vocabulary, descriptor)))
    return Q(data__contains=f'["{descriptor.id}",') | Q(
        data__contains='["",', data__iregex=rf'\["","({names})",'
    )


def _load_candidates(
    term_sets: QuerySet[TermSet], options: DrawOptions
) -> dict[int, tuple[int, str]]:
    """Map each PMID of `term_sets` that `options.pmids` allows to its term set id and method."""
    rows = term_sets.values_list("citation", "pk", "method")
    if options.pmids is None:
        matches = scan_rows(rows)
    else:
        matches = iter(rows.filter(citation__in=build_id_list_sql(options.pmids)))
    return {pmid: (pk, sys.intern(method)) for pmid, pk, method in matches}


def _draw_candidates(candidates: dict[int, tuple[int, str]], options: DrawOptions) -> list[int]:
    if not options.size:
        return list(candidates)
    pools = defaultdict(list)
    for pmid, (_, method) in candidates.items():
        pools[method if options.by_method else ""].append(pmid)
    return draw_pmids([pools[key] for key in sorted(pools)], size=options.size, seed=options.seed)
