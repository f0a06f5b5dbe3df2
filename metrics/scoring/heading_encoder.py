"""Assigns integer codes to headings, and holds their MeSH properties in arrays indexed by code."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from metrics.scoring.names import CATEGORIES
from metrics.scoring.sets import AncestorLinks, BoolArray, CodeTable, IntArray, to_int_array
from mtifl_eval.citations.formats.records import Heading
from mtifl_eval.mesh import tree
from mtifl_eval.mesh.resolution import TermKeyResolver, is_preferred_name, resolve_descriptor
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary

CATEGORY_BITS = {letter: 1 << bit for bit, letter in enumerate(CATEGORIES)}


class HeadingEncoder:
    def __init__(
        self,
        vocabulary: Vocabulary | None,
        check_tags: Mapping[str, str],
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.vocabulary = vocabulary
        self.check_tags = dict(check_tags)
        tag_ids = {name.lower(): id for id, name in check_tags.items()}
        self.resolver = TermKeyResolver(vocabulary, {**(aliases or {}), **tag_ids})
        self.check_tag_keys = [self.resolver.get_key(Heading(*tag)) for tag in check_tags.items()]
        self.keys: list[str] = []  # indexed by code, as are the arrays and `ancestors`
        self.is_check_tag = np.zeros(0, bool)
        self.is_in_vocabulary = np.zeros(0, bool)
        self.categories = np.zeros(0, np.int64)  # CATEGORY_BITS; zero outside the tree
        self.ancestors = AncestorLinks()
        self._codes = CodeTable()
        self._paths: dict[str, tuple[int | None, ...]] = {"": ()}  # by tree number
        # The ids and names whose key does not depend on the other headings of a citation.
        self._codes_by_id: dict[str, int] = {}
        self._codes_by_name: dict[str, int] = {}

    def encode(self, keys: Iterable[str]) -> IntArray:
        codes = self._codes.encode(keys)
        # Registering a heading assigns codes to its ancestors, which are then registered too.
        while new_keys := list(islice(self._codes, len(self.keys), None)):
            self._register_keys(new_keys)
        return codes

    def encode_headings(self, headings: Sequence[Heading]) -> IntArray:
        """Resolve and encode `headings`, each on its own."""
        ids = [heading.id for heading in headings]
        if self.vocabulary or not all(ids) or any(heading.name for heading in headings):
            return self.encode(map(self.resolver.get_key, headings))
        # Without a vocabulary, a bare id is its own key.
        self.resolver.unresolved = dict.fromkeys(ids, "") | self.resolver.unresolved
        return self.encode(ids)

    def find_codes(self, headings: Sequence[Heading]) -> IntArray:
        """Return the code of each of `headings`, or -1 if it needs `resolver.get_pair_keys`."""
        by_id, by_name = self._codes_by_id.get, self._codes_by_name.get
        codes = [by_id(each.id, -1) if each.id else by_name(each.name, -1) for each in headings]
        return to_int_array(codes)

    def find_synonyms(self, headings: Sequence[Heading]) -> BoolArray:
        """Return a mask of the `headings` that have no id and no preferred name."""
        names = {heading.name for heading in headings if not heading.id}
        synonyms = {name for name in names if not is_preferred_name(self.vocabulary, name)}
        if not synonyms:
            return np.zeros(len(headings), bool)
        return np.array([not each.id and each.name in synonyms for each in headings], bool)

    def _register_keys(self, keys: list[str]) -> None:
        known, tags = self.resolver.descriptors, set(self.check_tag_keys)
        bits = np.zeros(len(keys), np.int64)
        links: list[dict[int, int]] = [{}] * len(keys)
        is_known = np.fromiter(map(known.__contains__, keys), bool)
        for index in np.flatnonzero(is_known).tolist():
            descriptor = known[keys[index]]
            bits[index] = sum(
                CATEGORY_BITS.get(each, 0) for each in tree.get_categories(descriptor)
            )
            links[index] = self._find_ancestor_distances(descriptor)
            if descriptor.id:
                self._codes_by_id[descriptor.id] = len(self.keys) + index
            if resolve_descriptor(self.vocabulary, name=descriptor.name) is descriptor:
                self._codes_by_name[descriptor.name] = len(self.keys) + index
        if not self.vocabulary:
            named_keys = filter(self.resolver.unresolved.get, keys)
            self._codes_by_id.update((key, self._codes[key]) for key in named_keys)
        self.keys += keys
        self.is_check_tag = np.append(self.is_check_tag, list(map(tags.__contains__, keys)))
        self.is_in_vocabulary = np.append(self.is_in_vocabulary, is_known)
        self.categories = np.append(self.categories, bits)
        self.ancestors.extend(links)

    def _find_ancestor_distances(self, descriptor: Descriptor) -> dict[int, int]:
        """Return the minimum number of tree levels to each ancestor of `descriptor`, by code."""
        distances: dict[int, int] = {}
        for number in descriptor.tree_numbers:
            for steps, code in enumerate(self._encode_path(number.rpartition(".")[0]), 1):
                if code is not None and distances.get(code, steps) >= steps:
                    distances[code] = steps
        return distances

    def _encode_path(self, tree_number: str) -> tuple[int | None, ...]:
        """Return the codes from `tree_number` up to its root. None is a missing descriptor."""
        number, codes = tree_number, list[int | None]()
        while number not in self._paths:
            if ancestor := self.vocabulary and self.vocabulary.find_by_tree_number(number):
                self.resolver.descriptors[ancestor.key] = ancestor
            codes.append(self._codes[ancestor.key] if ancestor else None)
            number = number.rpartition(".")[0]
        self._paths[tree_number] = path = (*codes, *self._paths[number])
        return path
