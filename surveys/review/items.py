"""Builds a review's unsaved items from term sets."""

import random
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from mtifl_eval.citations.formats.records import Heading
from mtifl_eval.citations.models import TermSet
from mtifl_eval.citations.renames import DatedPair, require_comparable_names
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.mesh.resolution import TermKeyResolver
from surveys.rating.presentation import normalize_abstract
from surveys.review import terms
from surveys.review.models import ReviewItem

MAX_CITATIONS = 5000
TermSetPair = tuple[int | None, int]  # the ids of a first line, if any, and of a final term set
# None reviews every term. A Heading is for the practice round of a stored audit of one heading.
Subject = terms.ScreeningSubject | Heading | None


def build_items(pairs: Sequence[TermSetPair], subject: Subject = None) -> list[ReviewItem]:
    """Return one unsaved item per citation, except those with no title or no final heading."""
    check_citation_count(pairs)
    return shuffle_distinct(_iter_items(pairs, subject))


def check_citation_count(pairs: Sequence[TermSetPair]) -> None:
    if len(pairs) > MAX_CITATIONS:
        message = (
            f"A review holds at most {MAX_CITATIONS:,} citations, but {len(pairs):,} were chosen."
        )
        raise UserError(message, code="too_many_citations")


def shuffle_distinct(candidates: Iterable[ReviewItem]) -> list[ReviewItem]:
    items = list({item.citation_id: item for item in candidates}.values())
    # A shared review's items are claimed in id order, which must reveal neither PMID nor method.
    random.shuffle(items)
    return items


def _iter_items(pairs: Sequence[TermSetPair], subject: Subject) -> Iterator[ReviewItem]:
    resolver = TermKeyResolver(load_current_vocabulary())
    finals = TermSet.objects.select_related("citation").in_bulk([final for _, final in pairs])
    first_lines = TermSet.objects.in_bulk([first for first, _ in pairs if first])
    dated_pairs = (
        DatedPair(final.citation_id, first.terms, final.terms, first.date, final.date)
        for first_id, final_id in pairs
        if (first := first_lines.get(first_id)) and (final := finals.get(final_id))
    )
    require_comparable_names(dated_pairs, resolver.vocabulary, resolver.aliases)
    for first_id, final_id in pairs:
        final = finals.get(final_id)
        if not final or not final.citation.title or not final.heading_count:
            continue
        if first_id:
            first = first_lines.get(first_id)
            if not first or first_id == final_id or first.citation_id != final.citation_id:
                continue
            item_terms = terms.list_changed_terms(first.terms, final.terms, resolver)
        elif isinstance(subject, terms.ScreeningSubject):
            item_terms = terms.list_screening_terms(subject, final.terms, resolver)
        elif subject:
            item_terms = terms.list_heading_audit_terms(subject, final.terms, resolver)
        else:
            publication_types = final.citation.publication_types
            item_terms = terms.list_audited_terms(final.terms, publication_types, resolver)
        abstract = final.citation.abstract
        if item_terms:
            yield ReviewItem(
                citation_id=final.citation_id,
                final_id=final_id,
                first_line_id=first_id,
                title=final.citation.title,
                abstract=abstract if first_id else normalize_abstract(abstract),
                encoded_terms=msgspec.json.encode(item_terms).decode(),
            )
