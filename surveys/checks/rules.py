"""Indexing rules that can be checked without a reviewer. `mesh.policy` holds their sources.

docs/methods/reviews.md gives each rule's findings on real citations, and why three are narrowed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from mtifl_eval.citations.formats.records import Heading, Terms
from mtifl_eval.mesh import policy, tree
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.policy import NEVER_MAJOR_IDS
from mtifl_eval.mesh.resolution import resolve_descriptor
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary

AGE = "age_without_humans"
PREGNANCY_FEMALE = "pregnancy_without_female"
PREGNANCY_SPECIES = "pregnancy_without_species"
STARRED = "starred_check_tag"
SUBHEADING = "subheading_not_allowed"
NO_MAJOR = "no_major_topic"

RULES = {
    AGE: "Age group without Humans",
    PREGNANCY_FEMALE: "Pregnancy without Female",
    PREGNANCY_SPECIES: "Pregnancy without Humans or Animals",
    STARRED: "Starred check tag",
    SUBHEADING: "Subheading not allowed",
    NO_MAJOR: "No major topic",
}

# Increase this when a rule changes, so that stored citations are checked again.
RULES_VERSION = 1

_REQUIREMENTS = {
    AGE: policy.AGE_REQUIRES_HUMANS,
    PREGNANCY_FEMALE: policy.PREGNANCY_REQUIRES_FEMALE,
    PREGNANCY_SPECIES: policy.PREGNANCY_REQUIRES_SPECIES,
}
MIN_CITATIONS_FOR_UNMARKED_SOURCE = 20

_CHECK_TAG_IDS = {name.lower(): tag_id for tag_id, name in DEFAULT_CHECK_TAGS.items()}


class Violation(NamedTuple):
    rule: str
    message: str


class Marking(Enum):
    """What the headings of one citation show about whether its source marks major topics."""

    STARRED = auto()
    SCORED = auto()
    PLAIN = auto()
    NO_HEADINGS = auto()


def classify_marking(terms: Terms) -> Marking:
    if any(heading.major for heading in terms.headings):
        return Marking.STARRED
    if any(heading.score is not None for heading in terms.headings):
        return Marking.SCORED
    return Marking.PLAIN if terms.headings else Marking.NO_HEADINGS


def has_major_topic_marks(markings: Iterable[Marking]) -> bool:
    """Return whether the source of `markings` marks major topics, so that NO_MAJOR applies.

    A source with no star is taken not to mark them if its terms are scored, or if it has at least
    MIN_CITATIONS_FOR_UNMARKED_SOURCE citations. With fewer, the missing stars may be errors.
    """
    counts: Counter[Marking] = Counter()
    for marking in markings:
        if marking is Marking.STARRED:
            return True
        counts[marking] += 1
    return counts[Marking.PLAIN] < MIN_CITATIONS_FOR_UNMARKED_SOURCE and not counts[Marking.SCORED]


def _join_names(tag_ids: Iterable[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(DEFAULT_CHECK_TAGS[tag_id] for tag_id in tag_ids)


def _list_starred_ids(headings_by_id: dict[str, Heading]) -> list[str]:
    return [key for key in NEVER_MAJOR_IDS if key in headings_by_id and headings_by_id[key].major]


class RuleChecker:
    """Applies the rules. Without a vocabulary, subheadings are not checked."""

    def __init__(self, vocabulary: Vocabulary | None) -> None:
        self.vocabulary = vocabulary

    @cached_property
    def checks_subheadings(self) -> bool:
        return any(descriptor.subheadings for descriptor in self.vocabulary or ())

    def check(
        self,
        terms: Terms,
        year: int | None = None,
        publication_types: Iterable[str] = (),
        requires_major: bool = True,
    ) -> list[Violation]:
        """Return at most one violation for each rule.

        `year` is the citation's year of completion, or else of publication. `requires_major` is
        false for a source that marks no major topics.
        """
        if not terms.headings:
            return []
        violations = list(self._iter_check_tag_violations(terms.headings))
        if self.checks_subheadings and (pairs := list(self.iter_invalid_pairs(terms, year))):
            names = "; ".join(f"{descriptor.name}/{name}" for descriptor, name in pairs)
            violations.append(Violation(SUBHEADING, f"MeSH does not allow {names}."))
        if (
            requires_major
            and not any(heading.major for heading in terms.headings)
            and policy.BIOGRAPHICAL_PUBLICATION_TYPES.isdisjoint(map(str.lower, publication_types))
        ):
            violations.append(Violation(NO_MAJOR, "No heading is marked as a major topic."))
        return violations

    def _iter_check_tag_violations(self, headings: Iterable[Heading]) -> Iterator[Violation]:
        by_id = self._group_by_id(headings)
        ids = by_id.keys()
        for rule, (trigger_ids, required_ids) in _REQUIREMENTS.items():
            if ids.isdisjoint(required_ids) and not ids.isdisjoint(trigger_ids):
                present_ids = [tag_id for tag_id in trigger_ids if tag_id in by_id]
                required = _join_names(required_ids, "or")
                yield Violation(rule, f"{required} is missing beside {_join_names(present_ids)}.")
        if major_ids := _list_starred_ids(by_id):
            yield Violation(STARRED, f"{_join_names(major_ids)} may not be starred.")

    def list_starred_tag_ids(self, headings: Iterable[Heading]) -> list[str]:
        return _list_starred_ids(self._group_by_id(headings))

    def _group_by_id(self, headings: Iterable[Heading]) -> dict[str, Heading]:
        return {heading.id or self._find_check_tag_id(heading): heading for heading in headings}

    def _find_check_tag_id(self, heading: Heading) -> str:
        """Look up the preferred name, because descriptors from an mtrees file have no ids."""
        descriptor = resolve_descriptor(self.vocabulary, name=heading.name)
        return _CHECK_TAG_IDS.get((descriptor or heading).name.lower(), "")

    def iter_invalid_pairs(
        self, terms: Terms, year: int | None
    ) -> Iterator[tuple[Descriptor, str]]:
        """Yield each pair of descriptor and subheading that MeSH did not allow in `year`.

        A citation with no `year` is treated as older than every change of policy.
        """
        is_old = (year or 0) < policy.CURRENT_SUBHEADINGS_SINCE_YEAR
        allows_retired = (year or 0) < policy.SUBHEADINGS_RETIRED_BY_YEAR
        for heading in terms.headings:
            if not heading.subheadings:
                continue
            descriptor = resolve_descriptor(self.vocabulary, heading.id, heading.name)
            # An empty list can mean that the file omits it, as some do for geographic headings.
            if not descriptor or not (descriptor.subheadings or descriptor.id in NEVER_MAJOR_IDS):
                continue
            for subheading in heading.subheadings:
                name = subheading.name
                if not (
                    name in (descriptor.subheadings or ())
                    or (allows_retired and name in policy.RETIRED_SUBHEADINGS)
                    or (is_old and self._is_plausible_in_older_mesh(descriptor, name))
                ):
                    yield descriptor, name

    def _is_plausible_in_older_mesh(self, descriptor: Descriptor, subheading: str) -> bool:
        """Return whether an earlier MeSH release may have allowed `subheading` on `descriptor`."""
        # Old citations have /analysis on organisms and organs, where today's have /chemistry.
        return subheading == "analysis" or any(
            subheading in self._subheadings_by_category[letter]
            for letter in tree.get_categories(descriptor)
        )

    @cached_property
    def _subheadings_by_category(self) -> dict[str, set[str]]:
        allowed: dict[str, set[str]] = defaultdict(set)
        for descriptor in self.vocabulary or ():
            for letter in tree.get_categories(descriptor):
                allowed[letter].update(descriptor.subheadings or ())
        return allowed
