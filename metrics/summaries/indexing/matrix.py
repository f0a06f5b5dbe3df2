"""Reduces citations to arrays. It keeps no text, and about 100 bytes for each citation."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from metrics.stats.stratified import Array
from metrics.summaries.indexing.grouping import (
    MAX_GROUPS,
    MIN_UNKNOWN_SHARE,
    UNKNOWN_METHOD,
)
from mtifl_eval.citations.formats.records import Heading
from mtifl_eval.citations.term_spool import AnyRecord
from mtifl_eval.mesh.resolution import TermKeyResolver, resolve_id_or_name
from mtifl_eval.mesh.vocabulary import Vocabulary
from surveys.checks.rules import RULES, SUBHEADING, RuleChecker

# An unknown year or journal is 0. The last five are counts of terms.
COLUMNS = (
    *("pmid", "group", "year", "journal"),
    *("headings", "major_topics", "subheadings", "scrs", "substances"),
)
HEADING, PUBLICATION_TYPE, RULE = "heading", "type", "rule"


@dataclass
class CitationMatrix:
    """A row for each citation in each group, and the features that it has.

    A feature is a heading, a publication type or a violated rule. Its key is `kind:identifier`.
    """

    group_names: list[str]  # by the value of the column "group"; the first is the reference
    omitted_group_count: int  # those beyond MAX_GROUPS
    columns: dict[str, Array]
    features: sparse.csc_array
    feature_indexes: dict[str, int]  # columns of `features`, by key
    labels: dict[str, str]  # by key
    check_tag_keys: list[str]
    chosen_keys: list[str]
    unknown_headings: list[str]  # those chosen that are in neither a record nor the vocabulary
    rule_keys: list[str]  # the rules that were checked
    not_indexed: int
    ungrouped: int
    matches_by_name: bool  # whether some headings have neither an id nor a vocabulary

    def find_rows(self, key: str) -> Array:
        """Return the ascending indexes of the rows that have the feature `key`."""
        index, bounds = self.feature_indexes[key], self.features.indptr
        return self.features.indices[bounds[index] : bounds[index + 1]]


class MatrixBuilder:
    def __init__(self, vocabulary: Vocabulary | None, check_tags: Mapping[str, str]) -> None:
        self._vocabulary, self._check_tags = vocabulary, check_tags
        self._checker = RuleChecker(vocabulary)
        self._groups: dict[str, int] = {}
        self._values, self._codes, self._row_ends = array("i"), array("i"), array("i", [0])
        self._codes_by_term: dict[tuple[str, str, str], int] = {}  # by kind, id and name
        self._not_indexed = self._ungrouped = 0

    def add(self, record: AnyRecord, group: str | None, journal: int) -> None:
        """Add `record` to `group`. `journal` is any number that identifies it, or 0."""
        terms = record.terms
        if not terms or not terms.headings:
            self._not_indexed += 1
            return
        if group is None:
            self._ungrouped += 1
            return
        self._groups.setdefault(group, len(self._groups))
        headings, codes = terms.headings, self._codes_by_term
        major_count = sum([heading.major for heading in headings])
        subheading_count = sum([len(heading.subheadings) for heading in headings])
        self._values.extend((record.pmid, self._groups[group], record.year or 0, journal))
        self._values.extend(
            (len(headings), major_count, subheading_count, len(terms.scrs), len(terms.substances))
        )
        year = record.completed.year if record.completed else record.year
        violations = self._checker.check(terms, year, record.publication_types)
        features = [(HEADING, heading.id, heading.name) for heading in headings]
        features += [(PUBLICATION_TYPE, "", name) for name in record.publication_types]
        features += [(RULE, violation.rule, "") for violation in violations]
        self._codes.extend([codes.setdefault(feature, len(codes)) for feature in features])
        self._row_ends.append(len(self._codes))

    def build(
        self, order: Sequence[str] = (), reference: str = "", headings: Sequence[str] = ()
    ) -> CitationMatrix:
        """Order the groups by `reference`, `order` and size. `headings` are ids or names."""
        values = np.frombuffer(self._values, np.intc).reshape(-1, len(COLUMNS))
        groups = values[:, COLUMNS.index("group")]
        sizes = dict(zip(self._groups, np.bincount(groups).tolist(), strict=True))
        if sizes.get(UNKNOWN_METHOD, 0) < MIN_UNKNOWN_SHARE * len(values):
            sizes.pop(UNKNOWN_METHOD, None)
        by_size = sorted(sizes, key=lambda name: (-sizes[name], name))
        names = [name for name in dict.fromkeys([reference, *order, *by_size]) if name in sizes]
        names, omitted_names = names[:MAX_GROUPS], names[MAX_GROUPS:]
        numbers = [names.index(name) if name in names else -1 for name in self._groups]
        groups = np.array(numbers, np.intc)[groups]
        kept_rows = np.flatnonzero(groups >= 0)
        columns = {name: values[kept_rows, index] for index, name in enumerate(COLUMNS)}
        columns["group"] = groups[kept_rows]

        registry = _FeatureRegistry(self._vocabulary, self._codes_by_term, self._check_tags)
        keys = [registry.add(*term) for term in self._codes_by_term]
        tag_keys = [registry.add(HEADING, *tag) for tag in self._check_tags.items()]
        rules = (rule for rule in RULES if rule != SUBHEADING or self._checker.checks_subheadings)
        rule_keys = [registry.add(RULE, rule, "") for rule in rules]
        chosen_keys = {text: registry.find_heading(text) for text in headings}
        indexes = {key: index for index, key in enumerate(registry.labels)}
        codes = np.array([indexes[key] for key in keys], np.intc)[self._codes]
        features = sparse.csr_array(
            (np.ones(len(codes), bool), codes, np.asarray(self._row_ends)),
            shape=(len(values), len(indexes)),
        )[kept_rows].tocsc()
        features.sum_duplicates()  # two names of one heading in a record
        return CitationMatrix(
            group_names=names,
            omitted_group_count=len(omitted_names),
            columns=columns,
            features=features,
            feature_indexes=indexes,
            labels=registry.labels,
            check_tag_keys=tag_keys,
            chosen_keys=list(dict.fromkeys(filter(None, chosen_keys.values()))),
            unknown_headings=[text for text, key in chosen_keys.items() if not key],
            rule_keys=rule_keys,
            not_indexed=self._not_indexed,
            ungrouped=self._ungrouped + len(values) - len(kept_rows),
            matches_by_name=not self._vocabulary and not registry.has_all_ids,
        )


class _FeatureRegistry:
    """Gives one key to every spelling of a feature. `terms` are (kind, id, name)."""

    def __init__(
        self,
        vocabulary: Vocabulary | None,
        terms: Iterable[tuple[str, str, str]],
        check_tags: Mapping[str, str],
    ) -> None:
        headings = [(id, name) for kind, id, name in terms if kind == HEADING]
        self.has_all_ids = all(id for id, _ in headings)
        aliases = {name.lower(): id for id, name in (*headings, *check_tags.items()) if id and name}
        self._resolver = TermKeyResolver(vocabulary, aliases)
        self.labels: dict[str, str] = {}

    def add(self, kind: str, id: str, name: str) -> str:
        if kind == HEADING:
            id = self._resolver.get_key(Heading(id, name))
            self.labels[f"{kind}:{id}"] = self._resolver.get_name(id)
        else:
            id = id or name.lower()
            self.labels.setdefault(f"{kind}:{id}", name or RULES.get(id, ""))
        return f"{kind}:{id}"

    def find_heading(self, text: str) -> str | None:
        """Return the key of the heading with the id or name `text`, if anything has it."""
        if descriptor := resolve_id_or_name(self._resolver.vocabulary, text):
            return self.add(HEADING, descriptor.id, descriptor.name)
        ids = self._resolver.aliases.get(text.lower()), text.upper(), text.lower()
        return next((key for id in ids if (key := f"{HEADING}:{id}") in self.labels), None)
