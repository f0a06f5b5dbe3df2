"""Detects term sets whose heading names cannot be compared as text. No Django.

Invariant: nothing shows or counts a heading as edited only because MeSH renamed it between two
dated term sets. Every reader of two term sets of one citation calls `require_comparable_names`.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from datetime import date
from typing import NamedTuple

from mtifl_eval.citations.formats.records import Terms
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.resolution import resolve_descriptor
from mtifl_eval.mesh.vocabulary import MIN_COMPLETE_SIZE, Vocabulary

# NLM converts MEDLINE to the next MeSH year between this month and day and the end of December.
CHANGEOVER_START = (11, 15)


class VocabularyRequiredError(UserError):
    """The message gives the cause and has no final period, so that callers can add the remedy."""

    code = "vocabulary_required"


class DatedPair(NamedTuple):
    pmid: int
    first_line: Terms
    final: Terms
    first_line_date: date | None
    final_date: date | None


def require_comparable_names(
    pairs: Iterable[DatedPair], vocabulary: Vocabulary | None, aliases: Mapping[str, str]
) -> None:
    """Raise VocabularyRequired at the first pair whose headings `vocabulary` cannot match.

    `aliases` maps lower-cased names to ids, from records that give both.
    """
    if vocabulary and not any(descriptor.id for descriptor in vocabulary):
        vocabulary = None  # an mtrees file has neither ids nor former names
    is_complete = _is_complete_vocabulary(vocabulary)
    complete_year = vocabulary.year if vocabulary and is_complete else None
    named_ids = set(aliases.values())

    def has_unknown_id(terms: Terms) -> bool:
        ids = {heading.id for heading in terms.headings if not heading.name} - named_ids
        return not all(resolve_descriptor(vocabulary, id) for id in ids)

    def iter_unknown_names(terms: Terms, ignored: Container[str] = ()) -> Iterator[str]:
        names = (each.name for each in terms.headings if not each.id and each.name not in ignored)
        return (name for name in names if not resolve_descriptor(vocabulary, name=name))

    def is_id_against_name(one: Terms, other: Terms) -> bool:
        return has_unknown_id(one) and any(
            name.lower() not in aliases for name in iter_unknown_names(other)
        )

    def find_unmatched_name(one: Terms, other: Terms) -> str:
        """Return a name without an id in `one` that is in neither `vocabulary` nor `other`."""
        other_names = {heading.name for heading in other.headings}
        names = iter_unknown_names(one, other_names)
        return next((name for name in names if name.lower() not in map(str.lower, other_names)), "")

    for pmid, first_line, final, first_line_date, final_date in pairs:
        if not is_complete and (
            is_id_against_name(first_line, final) or is_id_against_name(final, first_line)
        ):
            raise VocabularyRequiredError(
                f"PMID {pmid} has only heading ids on one side and only names on the other, "
                "which cannot be matched without a complete MeSH descriptor file"
            )
        if not (dates := find_changeover_dates(first_line_date, final_date)):
            continue
        earlier, later = dates
        mesh_year = get_latest_mesh_year(later)
        detail = ""
        if vocabulary:
            names = find_unmatched_name(first_line, final), find_unmatched_name(final, first_line)
            # A complete, current vocabulary has both names of a rename or neither of them. A name
            # that it lacks on one side only is a typing error or a real edit.
            is_current = complete_year is not None and complete_year >= mesh_year
            if not (all(names) if is_current else any(names)):
                continue
            detail = f" (this vocabulary lacks “{names[0] or names[1]}”)"
        elif all(heading.id for heading in (*first_line.headings, *final.headings)):
            continue
        raise VocabularyRequiredError(
            f"PMID {pmid} has headings without ids, and MeSH changed between its two dates "
            f"({earlier} and {later}), so a renamed heading would count as an edit without "
            f"the complete descriptor file of MeSH {mesh_year} or later{detail}"
        )


def build_date_filter(vocabulary: Vocabulary | None) -> Callable[[date | None, date | None], bool]:
    """Return a test of whether a pair with two dates can be refused, to avoid decoding others."""
    is_complete = _is_complete_vocabulary(vocabulary)
    return lambda one, other: not is_complete or bool(find_changeover_dates(one, other))


def _is_complete_vocabulary(vocabulary: Vocabulary | None) -> bool:
    descriptors = vocabulary.descriptors if vocabulary else []
    return len(descriptors) >= MIN_COMPLETE_SIZE and any(each.id for each in descriptors)


def find_changeover_dates(one: date | None, other: date | None) -> tuple[date, date] | None:
    """Return the dates in ascending order if MeSH can have changed between them, or else None."""
    if not one or not other or one == other:
        return None
    earlier, later = sorted((one, other))
    return None if get_latest_mesh_year(later) == earlier.year else (earlier, later)


def get_latest_mesh_year(revision_date: date) -> int:
    """Return the latest MeSH year that a record revised on `revision_date` can use."""
    return revision_date.year + ((revision_date.month, revision_date.day) >= CHANGEOVER_START)
