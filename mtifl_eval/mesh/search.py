"""Prefix search over descriptor names and entry terms, for the type-ahead."""

import string
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from mtifl_eval.mesh.resolution import resolve_id_or_name
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary

_PUNCTUATION_TO_SPACE = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))
_MAX_CANDIDATES = 300
_ENTRY_TERM_PENALTY = 8  # characters added to the length by which matches are sorted


class DescriptorMatch(NamedTuple):
    descriptor: Descriptor
    term: str  # the name or entry term that matched


def _normalize_text(text: str) -> bytes:
    return text.lower().encode().translate(_PUNCTUATION_TO_SPACE)


class DescriptorSearchIndex:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        by_length = sorted(vocabulary, key=lambda descriptor: len(descriptor.name))
        self.descriptors = by_length + [
            descriptor for descriptor in by_length for _ in descriptor.entry_terms
        ]
        self.terms = [descriptor.name for descriptor in by_length]
        self.terms += [term for descriptor in by_length for term in descriptor.entry_terms]
        # One buffer with a line per term, so that a search is a single scan.
        lines = "\n ".join([term.replace("\n", " ") for term in self.terms])
        self.text = _normalize_text(f" {lines}\n")

    def find(self, query: str, limit: int | None = 10) -> list[DescriptorMatch]:
        """Return the best `limit` matches, or all. Each word of `query` must start a word."""
        query = query.strip()
        words = [b" " + word for word in _normalize_text(query).split()]
        if not words:
            return []
        start = query.lower()

        def get_sort_key(match: DescriptorMatch) -> tuple[bool, int]:
            penalty = _ENTRY_TERM_PENALTY * (match.term != match.descriptor.name)
            return not match.term.lower().startswith(start), len(match.term) + penalty

        candidates = islice(self._iter_matches(words), _MAX_CANDIDATES if limit else None)
        matches = sorted(candidates, key=get_sort_key)
        if exact := resolve_id_or_name(self.vocabulary, query):
            term = next((term for term in exact.entry_terms if term.lower() == start), exact.name)
            matches.insert(0, DescriptorMatch(exact, term))
        best: dict[str, DescriptorMatch] = {}
        for match in matches:
            best.setdefault(match.descriptor.key, match)
        return list(best.values())[:limit]

    def _iter_matches(self, words: list[bytes]) -> Iterator[DescriptorMatch]:
        text, longest = self.text, max(words, key=len)
        line = end = 0
        while (offset := text.find(longest, end)) >= 0:
            line += text.count(b"\n", end, offset)
            end = text.index(b"\n", offset)
            term = text[text.rfind(b"\n", 0, offset) + 1 : end]
            if all(word in term for word in words):
                yield DescriptorMatch(self.descriptors[line], self.terms[line])
