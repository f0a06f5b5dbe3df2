"""Matches typed or generated names, which may be misspelled, with descriptors. No Django."""

import re
import unicodedata
from functools import cached_property, lru_cache

from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary

# A plus sign distinguishes names: "NAD+", "CD4+".
_WORD = re.compile(r"[\w+]+")
_APOSTROPHES_AND_ACCENTS = re.compile("['’\u0300-\u036f]")
_MIN_SIMILARITY = 70  # percent
_CANDIDATE_COUNT = 20  # more than are returned, because several can name one descriptor
_MAX_QUERY_LENGTH = 200  # the time of a search grows with the length


def compute_folded_keys(name: str) -> tuple[str, ...]:
    """Return `name` without case, accents and punctuation, then its uninverted form if it has one.

    The order of words is otherwise kept: "Interleukin-1 Receptor Type 2" must not match
    "Interleukin-2 Receptor Type 1".
    """
    if not name.isascii() or "'" in name:
        name = _APOSTROPHES_AND_ACCENTS.sub("", unicodedata.normalize("NFKD", name))
    name = name.casefold().replace("&", " and ")
    key = " ".join(_WORD.findall(name))
    if ", " not in name:
        return (key,)
    return key, " ".join(_WORD.findall(" ".join(reversed(name.split(", ")))))


class NameMatcher:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def find_folded(self, name: str) -> Descriptor | None:
        """Return the descriptor that shares a folded key with `name`, if exactly one does."""
        matches = {
            descriptor
            for key in compute_folded_keys(name)
            for descriptor in self._descriptors_by_key.get(key, ())
        }
        return matches.pop() if len(matches) == 1 else None

    def find_nearest(self, name: str, limit: int = 3) -> list[Descriptor]:
        """Return up to `limit` descriptors with a name or entry term like `name`, best first."""
        from rapidfuzz import fuzz, process

        matches = process.extract(
            compute_folded_keys(name[:_MAX_QUERY_LENGTH])[0],
            self._keys,
            scorer=fuzz.ratio,
            score_cutoff=_MIN_SIMILARITY,
            limit=_CANDIDATE_COUNT,
        )
        descriptors = (each for key, _, _ in matches for each in self._descriptors_by_key[key])
        return list(dict.fromkeys(descriptors))[:limit]

    @cached_property
    def _descriptors_by_key(self) -> dict[str, tuple[Descriptor, ...]]:
        index: dict[str, tuple[Descriptor, ...]] = {}
        for descriptor in self.vocabulary:
            only = (descriptor,)  # shared by its keys, which halves the memory of the index
            for name in (descriptor.name, *descriptor.entry_terms):
                for key in compute_folded_keys(name):
                    if index.setdefault(key, only)[-1] is not descriptor:
                        index[key] += only
        index.pop("", None)
        return index

    @cached_property
    def _keys(self) -> list[str]:
        return list(self._descriptors_by_key)


@lru_cache(maxsize=1)
def get_name_matcher(vocabulary: Vocabulary) -> NameMatcher:
    """Return a shared matcher. Its index is built on first use, so try an exact lookup first."""
    return NameMatcher(vocabulary)
