"""Checks a file's headings against the vocabulary, and repairs typed or generated names.

An unknown name is kept. It can be a new heading, and dropping the names that a system invented
would inflate its precision.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from mtifl_eval.citations.formats.cells import is_placeholder
from mtifl_eval.citations.formats.mapping import (
    DROP,
    KEEP,
    TERMS_DIGEST,
    FileMapper,
    Setting,
    TermCheck,
)
from mtifl_eval.citations.formats.notation import merge_headings
from mtifl_eval.citations.formats.records import Heading, ParsedEntry, Record, Terms
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.text import format_count
from mtifl_eval.mesh.name_matching import compute_folded_keys, get_name_matcher
from mtifl_eval.mesh.resolution import list_descriptor_names, resolve_descriptor, resolve_id_or_name
from mtifl_eval.mesh.vocabulary import Vocabulary

# Of each kind, the most frequent are listed. A search for nearest names takes about 20 ms.
MAX_LISTED_NAMES = 50
_MAX_PLACEHOLDERS_SHOWN = 5

_HeadingKey = tuple[str, str]  # id and name


class TermChecker:
    """Checks each distinct heading of one file once."""

    def __init__(self, mapper: FileMapper, *, has_nlm_names: bool) -> None:
        self.mapper = mapper
        self.has_nlm_names = has_nlm_names
        self.check = TermCheck()
        self.resolved_ids: set[str] = set()
        self.accepted: set[_HeadingKey] = set()  # need neither a change nor a report
        self.new_names: dict[_HeadingKey, str | None] = {}  # of the others; None drops the heading
        self.record_counts: Counter[_HeadingKey] = Counter()  # of the keys of `new_names`
        self.placeholders: list[_HeadingKey] = []
        self.folded: list[_HeadingKey] = []
        self.unknown: list[_HeadingKey] = []
        self.overridden: dict[_HeadingKey, Setting] = {}

    def check_entries(self, entries: Iterator[ParsedEntry]) -> Iterator[ParsedEntry]:
        """Yield `entries` with repaired headings, then add the results to the file's mapping."""
        for entry in entries:
            if isinstance(entry, Record) and entry.terms and not self._accept_terms(entry.terms):
                headings = self._repair_headings(entry.terms.headings)
                entry.terms = replace(entry.terms, headings=headings)
            yield entry
        self._report_placeholders()
        if (self.resolved_ids or self.accepted or self.new_names) and self.vocabulary:
            self._report_names(self.vocabulary)

    @cached_property
    def vocabulary(self) -> Vocabulary | None:
        return self.mapper.options.get_vocabulary()

    @cached_property
    def term_overrides(self) -> dict[str, tuple[str, str]]:
        """The subject and the value of each `term` override, by lower-cased subject."""
        options = self.mapper.options
        return {
            subject.lower(): (subject, value)
            for overrides in (options.get_remembered(TERMS_DIGEST), options.overrides)
            for key, value in overrides.items()
            for option, _, subject in [key.partition(":")]
            if option == "term"
        }

    def _accept_terms(self, terms: Terms) -> bool:
        """Classify the new headings of `terms`. Return whether none needs a change or a report."""
        headings, resolved_ids = terms.headings, self.resolved_ids
        # NLM's ids cannot be mistyped, so its XML does not even load the vocabulary.
        if self.has_nlm_names and headings and headings[0].id:
            return True
        keys = [(each.id, each.name) for each in headings if each.id not in resolved_ids]
        if self.accepted.issuperset(keys):
            return True
        for key in keys:
            if key not in self.accepted and key not in self.new_names:
                self._classify_heading(key)
        return self.new_names.keys().isdisjoint(keys)

    def _repair_headings(self, headings: tuple[Heading, ...]) -> tuple[Heading, ...]:
        repaired, is_changed = [], False
        for heading in headings:
            key = heading.id, heading.name
            name = self.new_names.get(key, heading.name)
            if key in self.new_names:
                self.record_counts[key] += 1
            if name is not None:
                repaired.append(heading if name == heading.name else replace(heading, name=name))
            is_changed |= name != heading.name
        return merge_headings(repaired) if is_changed else headings

    def _classify_heading(self, key: _HeadingKey) -> None:
        """Add the id of `key` to `resolved_ids`, or else `key` to `accepted` or `new_names`."""
        id, name = key
        if id and self.vocabulary and self.vocabulary.contains_ids([id]):
            self.resolved_ids.add(id)
            return
        is_typed = not id and not self.has_nlm_names
        descriptor = resolve_descriptor(self.vocabulary, id, name)
        if descriptor and not id and name.lower() != descriptor.name.lower():
            self.check.entry_term_count += 1
            self.accepted.add(key)
        elif descriptor and (not is_typed or name == descriptor.name):
            self.check.preferred_count += 1
            self.accepted.add(key)
        elif descriptor:  # differs in letter case
            self.new_names[key] = descriptor.name
            self.folded.append(key)
        elif is_typed and is_placeholder(name):
            self.new_names[key] = None
            self.placeholders.append(key)
        elif self.vocabulary is None:
            self.accepted.add(key)
        elif is_typed and name.lower() in self.term_overrides:
            self._apply_override(key)
        elif is_typed and (descriptor := get_name_matcher(self.vocabulary).find_folded(name)):
            # A synonym stays one, so that scores can report the share of synonyms.
            names = list_descriptor_names(self.vocabulary, descriptor)
            keys = set(compute_folded_keys(name))
            spellings = (each for each in names if keys.intersection(compute_folded_keys(each)))
            self.new_names[key] = next(spellings, descriptor.name)
            self.folded.append(key)
        else:
            self.new_names[key] = name
            self.unknown.append(key)

    def _apply_override(self, key: _HeadingKey) -> None:
        name = key[1]
        subject, value = self.term_overrides[name.lower()]
        setting = Setting(option="term", subject=subject, value=value, is_overridden=True)
        setting.is_remembered = setting.key not in self.mapper.options.overrides
        descriptor = resolve_id_or_name(self.vocabulary, value)
        if descriptor or value == DROP:
            self.new_names[key] = descriptor.name if descriptor else None
            self.check.mapped_count += 1
        elif value != KEEP and not setting.is_remembered:
            raise UserError(
                f"{self.mapper.mapping.file_name}: {setting.format_argument(value)} is invalid; "
                f"expected a MeSH heading's name or id, {KEEP} or {DROP}.",
                code="invalid_override",
            )
        else:  # includes a remembered heading that this vocabulary lacks
            setting.value, self.new_names[key] = KEEP, name
            self.unknown.append(key)
        self.overridden[key] = setting

    def _get_most_frequent(self, keys: list[_HeadingKey]) -> list[_HeadingKey]:
        return sorted(keys, key=self.record_counts.__getitem__, reverse=True)[:MAX_LISTED_NAMES]

    def _report_placeholders(self) -> None:
        if self.placeholders:
            shown = self._get_most_frequent(self.placeholders)[:_MAX_PLACEHOLDERS_SHOWN]
            count = sum(self.record_counts[key] for key in self.placeholders)
            names = ", ".join(f"“{name}”" for _, name in shown)
            self.mapper.mapping.notes.append(
                f"Dropped {format_count(count, 'placeholder')} among the headings: {names}."
            )

    def _report_names(self, vocabulary: Vocabulary) -> None:
        check, mapping = self.check, self.mapper.mapping
        unknown = self._get_most_frequent(self.unknown)
        check.preferred_count += len(self.resolved_ids)
        check.folded_count, check.unknown_count = len(self.folded), len(self.unknown)
        check.unknown = {key[1] or key[0]: self.record_counts[key] for key in unknown}
        check.folded = {
            key[1]: self.new_names[key] or "" for key in self._get_most_frequent(self.folded)
        }
        mapping.term_check = check
        if self.has_nlm_names:
            return
        settings = {setting.subject.lower(): setting for setting in self.overridden.values()}
        record_counts: Counter[str] = Counter()  # an override applies in any letter case
        for key in dict.fromkeys([*unknown, *self.overridden]):
            id, name = key
            if not id:
                settings.setdefault(name.lower(), Setting(option="term", subject=name, value=KEEP))
                record_counts[name.lower()] += self.record_counts[key]
        matcher = get_name_matcher(vocabulary)
        for name, count in record_counts.items():
            setting = settings[name]
            nearest = matcher.find_nearest(name) if setting.value == KEEP else []
            names = [descriptor.name for descriptor in nearest]
            if setting.value not in (KEEP, DROP, None):
                names.append(setting.value)
            setting.choices = {KEEP: "Keep as written"} | {each: each for each in names}
            setting.choices[DROP] = "Not a heading"
            setting.allows_other_values = True
            setting.explanation = f"Not in MeSH; in {format_count(count, 'record')}."
            mapping.settings.append(setting)
