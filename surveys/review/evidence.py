"""Finds each term in the text and the MeSH tree, and infers the likely reason for its change."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from mtifl_eval.mesh import tree
from mtifl_eval.mesh.resolution import resolve_descriptor
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary
from surveys.review import reasons
from surveys.review.terms import Term, TermSide

Span = tuple[int, int]

_WORD = re.compile(r"[^\W_]+(?:['’]s\b)?")
_CLAUSE_BREAK = re.compile(r"[.;:?!]\s")
_MAX_ACRONYM_LENGTH = 5

_SIDE_LABELS = {
    TermSide.DELETED: "removed",
    TermSide.ADDED: "added",
    TermSide.RETAINED: "retained",
    TermSide.MISSED: "missing",
}


@lru_cache(maxsize=50_000)
def _normalize_word(word: str) -> str:
    """Remove case, possessives and regular plurals. A stemmer would match Organ in "organize"."""
    word = word.lower().removesuffix("'s").removesuffix("’s")
    if len(word) <= 3 or word.endswith("ss"):
        return word
    return word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")


class SearchableText:
    """A title or abstract, indexed by word."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._matches = list(_WORD.finditer(text))
        self._words = [_normalize_word(match[0]) for match in self._matches]
        self._word_indexes: dict[str, list[int]] = defaultdict(list)
        for index, word in enumerate(self._words):
            self._word_indexes[word].append(index)

    def find_names(self, names: Iterable[str]) -> list[Span]:
        """Return the spans in which any of `names` occurs as whole words.

        Of overlapping spans, the earliest and then the longest is kept.
        """
        matches = {span for name in names for span in self._find_name(name)}
        spans: list[Span] = []
        for start, end in sorted(matches, key=lambda span: (span[0], -span[1])):
            if not spans or start >= spans[-1][1]:
                spans.append((start, end))
        return spans

    def _find_name(self, name: str) -> Iterable[Span]:
        words = [_normalize_word(word) for word in _WORD.findall(name)]
        for index in self._word_indexes.get(words[0], ()) if words else ():
            if self._words[index : index + len(words)] != words:
                continue
            start, end = self._matches[index].start(), self._matches[index + len(words) - 1].end()
            matched_text = self.text[start:end]
            # Acronyms are case-sensitive: "AIDS" must not match "hearing aids".
            if (
                name.isupper()
                and len(name) <= _MAX_ACRONYM_LENGTH
                and not matched_text.startswith(name)
            ):
                continue
            if not _CLAUSE_BREAK.search(matched_text) or _CLAUSE_BREAK.search(name):
                yield start, end


class TextSegment(NamedTuple):
    """A substring, with the indexes of the terms whose names cover it."""

    text: str
    term_indexes: tuple[int, ...]


def split_text(text: str, spans_by_term: Sequence[Sequence[Span]]) -> list[TextSegment]:
    """Split `text` at the start and end of every span in `spans_by_term`."""
    spans = [(*span, term) for term, term_spans in enumerate(spans_by_term) for span in term_spans]
    boundaries = sorted({0, len(text), *(offset for span in spans for offset in span[:2])})
    return [
        TextSegment(
            text[left:right], tuple(term for start, end, term in spans if start <= left < end)
        )
        for left, right in pairwise(boundaries)
    ]


@dataclass(frozen=True)
class TermEvidence:
    title_spans: list[Span]
    abstract_spans: list[Span]
    occurrences: str  # "In title and abstract", or empty if no name of the term is in the text
    relative: str  # describes the nearest other term in the MeSH tree, or is empty
    likely_reason: str  # a reason code, or empty


def collect_evidence(
    terms: Sequence[Term],
    title: str,
    abstract: str,
    vocabulary: Vocabulary | None,
    check_tags: Container[str],
) -> list[TermEvidence]:
    """Return the evidence for each of `terms`, in the same order."""
    texts = SearchableText(title), SearchableText(abstract)
    descriptors = {
        term.key: descriptor
        for term in terms
        if term.is_heading and (descriptor := resolve_descriptor(vocabulary, term.id, term.name))
    }
    # Check tags get no relatives: that Humans is under Animals explains no change. Deleted terms
    # come last, because the first of two equally near relatives is named.
    tree_terms = {
        descriptors[term.key]: term
        for term in sorted(terms, key=lambda term: term.side == TermSide.DELETED)
        if term.key in descriptors and term.id not in check_tags
    }
    final_descriptors = [key for key, term in tree_terms.items() if term.side != TermSide.DELETED]
    results = []
    for term in terms:
        descriptor = descriptors.get(term.key)
        names = _list_names(term, descriptor)
        title_spans, abstract_spans = (text.find_names(names) for text in texts)
        is_in_text = bool(title_spans), bool(abstract_spans)
        tree_descriptor = descriptor if descriptor in tree_terms else None
        likely_reason = ""
        if term.side == TermSide.DELETED:
            likely_reason = _infer_deletion_reason(tree_descriptor, final_descriptors, *is_in_text)
        elif term.side == TermSide.ADDED:
            likely_reason = _infer_addition_reason(term, term.id in check_tags, *is_in_text)
        summary = _describe_occurrences(term, title, title_spans, abstract, abstract_spans)
        relative = _describe_relative(tree_descriptor, tree_terms)
        results.append(TermEvidence(title_spans, abstract_spans, summary, relative, likely_reason))
    return results


def _list_names(term: Term, descriptor: Descriptor | None) -> set[str]:
    names = {term.name, *(descriptor.entry_terms if descriptor else ())}
    # MeSH names are often inverted: "Infant, Newborn" occurs in text as "newborn infant".
    return names | {" ".join(reversed(name.split(", "))) for name in names}


def _describe_occurrences(
    term: Term, title: str, title_spans: list[Span], abstract: str, abstract_spans: list[Span]
) -> str:
    locations = ["title"] if title_spans else []
    if abstract_spans:
        locations.append(
            "abstract" if len(abstract_spans) == 1 else f"abstract ×{len(abstract_spans)}"
        )
    if not locations:
        return ""
    matched_text = (
        title[slice(*title_spans[0])] if title_spans else abstract[slice(*abstract_spans[0])]
    )
    is_preferred_name = SearchableText(matched_text).find_names([term.name]) == [
        (0, len(matched_text))
    ]
    return f"In {' and '.join(locations)}" + ("" if is_preferred_name else f" as “{matched_text}”")


def _describe_relative(descriptor: Descriptor | None, tree_terms: dict[Descriptor, Term]) -> str:
    """Name the nearest of `tree_terms`, as in "2 levels broader: Lung Diseases (removed)"."""
    relative = tree.find_nearest_relative(descriptor, tree_terms) if descriptor else None
    if not relative:
        return ""
    relation = relative.relation
    if relative.up and relative.down:
        relation = "Sibling" if relative.steps == 2 else f"{relative.steps} steps away"
    other = tree_terms[relative.descriptor]
    label = _SIDE_LABELS.get(other.side)
    return f"{relation}: {other.name}" + (f" ({label})" if label else "")


def _infer_deletion_reason(
    descriptor: Descriptor | None,
    final_descriptors: list[Descriptor],
    in_title: bool,
    in_abstract: bool,
) -> str:
    if descriptor and any(
        tree.count_levels_under(other, descriptor) for other in final_descriptors
    ):
        return reasons.TOO_GENERAL
    if descriptor and any(
        tree.count_levels_under(descriptor, other) for other in final_descriptors
    ):
        return reasons.TOO_SPECIFIC
    if in_title:
        return reasons.INCORRECTLY_DELETED
    return reasons.TOO_TANGENTIAL if in_abstract else reasons.INCORRECT


def _infer_addition_reason(
    term: Term, is_check_tag: bool, in_title: bool, in_abstract: bool
) -> str:
    if in_title:
        return reasons.TITLE_CONCEPT
    if term.major:
        return reasons.POINT_OF_ARTICLE
    if is_check_tag:
        return reasons.INDEXING_POLICY
    return reasons.CAN_BE_INDEXED if in_abstract else reasons.FOUND_IN_FULL_TEXT
