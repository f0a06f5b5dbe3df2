"""Selects the citations that a count or score was computed from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import msgspec
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Value
from django.db.models.functions import StrIndex
from django.urls import reverse

from metrics.comparisons import marks, queries
from metrics.comparisons.label_groups import format_batch_token, format_group_token
from metrics.comparisons.models import ComparedCitation, Comparison, Rollup, SystemComparison
from metrics.comparisons.tables import LinkBuilder
from metrics.scoring import names
from mtifl_eval.core.bulk_sql import build_id_list_sql
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.resolution import resolve_id_or_name

if TYPE_CHECKING:
    from numpy.typing import NDArray

# For each value of the `change` filter, the prefixes of the marks that it matches.
CHANGES = {
    "suggested": (marks.RETAINED, marks.DELETED),
    "final": (marks.RETAINED, marks.ADDED),
    "retained": (marks.RETAINED,),
    "removed": (marks.DELETED,),
    "added": (marks.ADDED,),
    "": (marks.RETAINED, marks.DELETED, marks.ADDED),
}
GROUP_FIELDS = {"journal_month": ("journal", "month"), "issue": ("journal", "issue")}
# A list with more PMIDs is found by scanning their range, where they fill a page quickly.
MAX_LITERAL_PMIDS = 20_000


def _iter_traits() -> Iterator[tuple[str, str, list[str]]]:
    """Yield each value of the `trait` filter, its description and its members of `names.TRAITS`."""
    for reason, counters in names.DELETED_COUNTERS.items():
        description = f"a removed heading {names.DELETION_REASONS[reason][1]}"
        yield reason, description, counters
        for counter, level in zip(counters, names.TREE_LEVELS, strict=False):
            if counter != reason:
                yield counter, f"{description} (levels apart: {level})", [counter]
    for key, counters in names.REMOVAL_GROUP_COUNTERS.items():
        yield key, f"a removed heading {names.REMOVAL_GROUPS[key].description}", counters
    for kind, counter in names.MISSED_COUNTERS.items():
        yield counter, f"a major topic was added and {names.MISS_KINDS[kind][1]}", [counter]
    for level, label in names.LEVELS.items():
        for change in ("removed", "added"):
            yield f"{level}_{change}", f"something was {change}: {label}", [f"{level}_{change}"]
    yield "changed", "a heading was removed or added", ["heading_removed", "heading_added"]
    for letter, label in names.CATEGORIES.items():
        key = f"category_{letter}"
        yield key, f"a heading was removed or added under {label}", [key]


TRAIT_DESCRIPTIONS = {key: description for key, description, _ in _iter_traits()}
TRAIT_MEMBERS = {key: members for key, _, members in _iter_traits()}


def make_link_builder(comparison: Comparison, **fixed: str) -> LinkBuilder:
    url = reverse("comparisons:citations", args=[comparison.pk])

    def build_link(**filters: str) -> str:
        query = urlencode({name: value for name, value in (fixed | filters).items() if value})
        return f"{url}?{query}" if query else url

    return build_link


@dataclass(frozen=True)
class CitationFilter:
    comparison: Comparison
    group: Rollup | None = None
    trait: str = ""
    heading: str = ""  # a heading key, as is `swapped_for`
    change: str = ""
    swapped_for: str = ""
    shared_in: SystemComparison | None = None

    @classmethod
    def from_query(cls, comparison: Comparison, query: Mapping[str, Any]) -> "CitationFilter":
        group, trait, heading, change, swapped_for, shared_in = (
            query.get(name, "").replace("\0", "")
            for name in ("group", "trait", "heading", "change", "swapped_for", "shared_in")
        )
        rollup = queries.find_group(comparison, group) if group else None
        systems = queries.find_system_comparison(comparison, shared_in)
        is_missing = (group and not rollup) or (shared_in and not systems)
        if is_missing or (trait and trait not in TRAIT_MEMBERS) or change not in CHANGES:
            raise UserError(
                "This comparison has no such group of citations; follow a link from it.",
                code="unknown_citation_filter",
            )
        return cls(comparison, rollup, trait, heading, change, swapped_for, systems)

    @property
    def max_citation_count(self) -> int:
        return (self.group or self.comparison).citations

    def select_rows(self) -> QuerySet[ComparedCitation]:
        rows = ComparedCitation.objects.filter(comparison=self.comparison)
        if (group := self.group) and group.kind:
            # Not `contains`, which ignores letter case on SQLite.
            token = Value(format_group_token(group.kind, group.value))
            rows = rows.alias(position=StrIndex("groups", token)).filter(position__gt=0)
        elif group:
            for field in GROUP_FIELDS.get(group.by, (group.by,)):
                rows = rows.filter(**{field: getattr(group, field.removeprefix("first_line_"))})
        if self.shared_in:
            same_final = ComparedCitation.objects.filter(
                citation=OuterRef("citation"), final=OuterRef("final")
            )
            others = self.shared_in.comparisons.exclude(pk=self.comparison.pk)
            for other in others.values_list("pk", flat=True):
                rows = rows.filter(Exists(same_final.filter(comparison=other)))
        if self.trait:
            mask = sum(1 << names.TRAITS.index(member) for member in TRAIT_MEMBERS[self.trait])
            rows = rows.alias(bits=F("traits").bitand(mask)).filter(bits__gt=0)
        if tokens := self._list_marks():
            rows = rows.filter(reduce(or_, (Q(marks__contains=f"{token}|") for token in tokens)))
        if (pmids := self._indexed_pmids) is None:
            return rows
        if len(pmids) > MAX_LITERAL_PMIDS:
            return rows.filter(citation__pk__range=pmids[[0, -1]].tolist())
        return rows.filter(citation__in=build_id_list_sql(pmids.tolist()))

    def count_citations(self) -> int:
        """Return the length of `select_rows`, from stored totals or the index if possible."""
        has_terms = bool(self.trait or self._list_marks())
        if table := self.shared_in:
            members = list(table.comparisons.only("input_versions"))
            is_current = not table.is_stale(
                queries.read_system_versions(members, table.baseline_id)
            )
            if is_current and table.summary and not (has_terms or self.group):
                return table.summary["citations"]
        elif not has_terms:
            return self.max_citation_count
        pmids = self.list_pmids()
        return pmids.count() if isinstance(pmids, QuerySet) else len(pmids)

    def list_pmids(self) -> "NDArray | QuerySet[ComparedCitation, Any]":
        """Return the sorted PMIDs of `select_rows`. A slice reads no row if the index has them."""
        is_covered = not self.shared_in and (not self.group or self._format_group_token())
        if is_covered and self._indexed_pmids is not None:
            return self._indexed_pmids
        return self.select_rows().order_by("citation").values_list("citation", flat=True)

    @cached_property
    def _indexed_pmids(self) -> "NDArray | None":
        """The PMIDs that meet the conditions in the inverted index. None if it covers none."""
        from metrics.comparisons.inverted_index import find_pmids

        group_tokens = [token] if (token := self._format_group_token()) else []
        clauses = list(
            filter(None, (self._list_marks(), TRAIT_MEMBERS.get(self.trait), group_tokens))
        )
        if not (clauses and self.comparison.index_segments.exists()):
            return None
        return find_pmids(self.comparison, clauses)

    def _list_marks(self) -> list[str]:
        """Return the marks of which a citation needs one, or none if there is no such condition."""
        if self.swapped_for:
            return [marks.format_swap_mark(self.heading, self.swapped_for)]
        prefixes = CHANGES[self.change] if self.heading else ()
        return [marks.format_marks(prefix, [self.heading]) for prefix in prefixes]

    def _format_group_token(self) -> str:
        """Return "" for journals, issues and months, which have database indexes instead."""
        if (group := self.group) and group.kind:
            return format_group_token(group.kind, group.value)
        return format_batch_token(group.by, group.batch) if group and group.batch else ""

    @property
    def description(self) -> str:
        """Text such as "Citations in ISME J where Asthma was removed"."""
        text = "Citations"
        if self.group:
            text += f" in {queries.summarize_rollups(self.comparison, [self.group])[0]['name']}"
        if self.shared_in:
            text += f" shared by “{self.shared_in}”"
        where = [TRAIT_DESCRIPTIONS[self.trait]] if self.trait else []
        if self.swapped_for:
            deleted, added = map(self._get_heading_name, (self.heading, self.swapped_for))
            where.append(f"{deleted} was replaced by {added}")
        elif self.heading:
            change = {"": "is on either side", "final": "is a reference heading"}.get(self.change)
            where.append(f"{self._get_heading_name(self.heading)} {change or 'was ' + self.change}")
        return f"{text} where {' and '.join(where)}" if where else text

    def _get_heading_name(self, key: str) -> str:
        descriptor = resolve_id_or_name(self.comparison.vocabulary, key)
        return descriptor.name if descriptor else f"“{self.comparison.check_tags.get(key, key)}”"


def iter_count_rows(rows: QuerySet[ComparedCitation]) -> Iterator[tuple]:
    columns = ("citation", "journal__name", "issue", "month", "counts")
    for *fields, month, counts in rows.order_by("citation").values_list(*columns).iterator(5_000):
        yield *fields, month and f"{month:%Y-%m}", msgspec.json.decode(counts)
