"""Brings systems, their reference, grades and frequencies to common ids and heading keys."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from metrics.scoring.breakdowns import Groups
from metrics.scoring.grouping import CitationGroups, assign_groups
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.label_pairing import (
    ParsedTable,
    build_records,
    convert_id,
    get_values,
    pair_tables,
    parse_table,
    repair_names,
    sort_by_rank,
)
from metrics.scoring.names import RECORD_GROUPINGS
from metrics.scoring.options import DEFAULT_SCORING_OPTIONS, ScoringOptions
from metrics.scoring.pairing import Pairing, Records, pair_records
from metrics.scoring.table_checks import (
    check_ids_against_names,
    check_numeric_ids,
    check_positional_ids,
)
from metrics.scoring.weighting import MAX_GRADE, Grades, LabelFrequencies
from mtifl_eval.citations.difference import collect_heading_aliases
from mtifl_eval.citations.formats.label_tables import FrequencyTable, LabelTable
from mtifl_eval.citations.formats.records import Terms
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.vocabulary import DESCRIPTOR_ID, Vocabulary

Source = Records | LabelTable


class ScoringSettings(NamedTuple):
    vocabulary: Vocabulary | None = None
    options: ScoringOptions = DEFAULT_SCORING_OPTIONS
    check_tags: Mapping[str, str] = DEFAULT_CHECK_TAGS
    names_as_text: bool = False
    frequencies: FrequencyTable | None = None
    grades: LabelTable | None = None


class ScoringInputs:
    """Systems by name, and one reference. Labels mean the same in all of them."""

    def __init__(
        self, systems: Mapping[str, Source], reference: Source, settings: ScoringSettings
    ) -> None:
        ranked = {
            name: table
            for name, system in systems.items()
            if settings.options.top_k and isinstance(system, LabelTable)
            if (table := sort_by_rank(system))
        }
        self.ranked_names = set(ranked)
        self.systems, self.reference, self.settings = {**systems, **ranked}, reference, settings
        sources = [reference, *self.systems.values()]
        tables = [source for source in sources if isinstance(source, LabelTable)]
        self._has_citations = len(tables) < len(sources)
        label_types = {table.label_type for table in tables}
        self.has_heading_names = self._has_citations or "name" in label_types
        self._as_ids = "id" in label_types and not (self.has_heading_names or settings.vocabulary)
        check_positional_ids(tables, self._has_citations)
        extras = [settings.grades, settings.frequencies and settings.frequencies.table]
        check_numeric_ids([*tables, *filter(None, extras)])
        self._parsed = {id(table): self._parse_table(table) for table in tables}
        self._uses_records = self._has_citations or (
            not self._as_ids and any(parsed.has_notation for parsed in self._parsed.values())
        )

    def pair_system(self, name: str) -> Pairing:
        system, settings = self.systems[name], self.settings
        if self._uses_records:
            return pair_records(
                self._get_records(system),
                self._final_records,
                settings.vocabulary,
                check_tags=settings.check_tags,
                names_as_text=settings.names_as_text,
                options=settings.options,
                aliases=self._aliases if len(self.systems) > 1 else None,
            )
        first, final = self._parsed[id(system)], self._parsed[id(self.reference)]
        if not (self._as_ids or settings.vocabulary or settings.names_as_text):
            check_ids_against_names(first, final, self._aliases)
        encoder = HeadingEncoder(settings.vocabulary, settings.check_tags, self._aliases)
        return pair_tables(first, final, encoder, settings.options)

    def has_scores(self, name: str) -> bool:
        system = self.systems[name]
        if isinstance(system, LabelTable):
            return not np.isnan(get_values(system)).all()
        term_sets = _iter_term_sets(system)
        return any(each.score is not None for terms in term_sets for each in terms.headings)

    def describe_placeholders(self, name: str) -> list[str]:
        """Return a note for each of the system and the reference that had placeholders dropped."""
        notes = []
        for source in (self.systems[name], self.reference):
            if self._as_ids or not isinstance(source, LabelTable):
                continue
            pairs = zip(source.labels, self._parsed[id(source)].headings, strict=True)
            if dropped := [f"“{label}”" for label, heading in pairs if label and not heading]:
                notes.append(
                    f"{source.name}: dropped placeholders such as {', '.join(dropped[:5])}."
                )
        return notes

    def uses_mesh(self, encoder: HeadingEncoder) -> bool:
        """Return whether the labels that `encoder` has seen are MeSH, so that check tags exist."""
        return bool(
            self._has_citations
            or encoder.vocabulary
            or encoder.is_check_tag.any()
            or any(map(DESCRIPTOR_ID.fullmatch, encoder.keys))
        )

    def resolve_frequencies(self, encoder: HeadingEncoder) -> LabelFrequencies | None:
        if not self.settings.frequencies:
            return None
        table, document_count = self.settings.frequencies
        counts: Any = Counter()
        for _, key, count in self._iter_values(table, encoder):
            counts[key] += count
        if counts.keys().isdisjoint(encoder.keys):
            raise UserError(
                f"{table.name}: none of its labels is among the scored ones.",
                code="no_shared_labels",
            )
        return LabelFrequencies(counts, document_count)

    def resolve_grades(self, encoder: HeadingEncoder) -> Grades | None:
        if not (table := self.settings.grades):
            return None
        grades: dict[tuple[Any, str], float] = {}
        for document_id, key, grade in self._iter_values(table, encoder):
            if math.isnan(grade):
                continue
            is_valid = grade in range(MAX_GRADE + 1)
            if not is_valid or grades.setdefault((document_id, key), grade) != grade:
                raise UserError(
                    f"{table.name}: “{key}” on document {document_id} must have one grade, an "
                    f"integer from 0 to {MAX_GRADE}; got {grade:g}.",
                    code="conflicting_grades" if is_valid else "invalid_grade",
                )
        return grades

    def assign_record_groups(self, name: str) -> Mapping[Any, CitationGroups]:
        """Return each citation's journal, issue and month. Empty if the reference is a table."""
        if isinstance(self.reference, LabelTable):
            return {}
        system = self.systems[name]
        return assign_groups({} if isinstance(system, LabelTable) else system, self.reference)

    @cached_property
    def label_names(self) -> list[str]:
        """The columns of the reference by which its citations can be grouped."""
        if isinstance(self.reference, LabelTable):
            return list(self.reference.columns)
        records = self.reference.values()
        return list(dict.fromkeys(name for record in records for name in record.labels))

    def read_groups(self, kind: str, system_name: str) -> Groups:
        """`kind` is one of RECORD_GROUPINGS or of `label_names`."""
        reference = self.reference
        is_table = isinstance(reference, LabelTable)
        kinds = self.label_names if is_table else [*RECORD_GROUPINGS, *self.label_names]
        if kind not in kinds:
            found = f"it has {', '.join(kinds)}" if kinds else "it has no other column"
            raise UserError(
                f"The reference has no “{kind}” to group by; {found}.", code="unknown_grouping"
            )
        if isinstance(reference, LabelTable):
            groups: dict[Any, list[str]] = {}
            ids = self._convert_ids(reference)
            cells = zip(reference.id_indexes.tolist(), reference.columns[kind], strict=True)
            for index, value in dict.fromkeys(cells):
                if value:
                    names = groups.setdefault(ids[index], [])
                    names += value if isinstance(value, tuple) else [value]
            return groups
        if kind == "publication_type":
            return {pmid: record.publication_types for pmid, record in reference.items()}
        if kind in RECORD_GROUPINGS:
            assigned = self.assign_record_groups(system_name)
            return {pmid: [groups.get_key(kind)[0]] for pmid, groups in assigned.items()}
        labels = ((pmid, record.labels.get(kind)) for pmid, record in reference.items())
        return {pmid: [value] for pmid, value in labels if value}

    def read_default_groups(self, system_name: str) -> dict[str, Groups]:
        """Return journals, publication types, and each column with one value per document."""
        kinds = [] if isinstance(self.reference, LabelTable) else ["journal", "publication_type"]
        groups = {kind: self.read_groups(kind, system_name) for kind in kinds + self.label_names}
        return {
            kind: members
            for kind, members in groups.items()
            if kind in kinds or all(len(names) == 1 for names in members.values())
        }

    @cached_property
    def _final_records(self) -> Records:
        return self._get_records(self.reference)

    @cached_property
    def _aliases(self) -> dict[str, str]:
        if self.settings.vocabulary or self._as_ids:
            return {}
        labels = [Terms(tuple(filter(None, each.headings))) for each in self._parsed.values()]
        sources = *self.systems.values(), self.reference
        term_sets = (_iter_term_sets(each) for each in sources if not isinstance(each, LabelTable))
        return collect_heading_aliases(chain(labels, *term_sets))

    def _parse_table(self, table: LabelTable) -> ParsedTable:
        vocabulary = self.settings.vocabulary
        parsed = parse_table(table, vocabulary, self._as_ids)
        # In another vocabulary, a placeholder such as "error" can be a label.
        return repair_names(parsed, vocabulary) if vocabulary or self.has_heading_names else parsed

    def _get_records(self, source: Source) -> Records:
        return build_records(self._parsed[id(source)]) if isinstance(source, LabelTable) else source

    def _convert_ids(self, table: LabelTable) -> list[Any]:
        return list(map(convert_id, table.ids)) if self._uses_records else list(table.ids)

    def _iter_values(
        self, table: LabelTable, encoder: HeadingEncoder
    ) -> Iterable[tuple[Any, str, float]]:
        """Yield the document id, heading key and value of each row that has a heading."""
        ids, headings = self._convert_ids(table), self._parse_table(table).headings
        keys = [heading and encoder.resolver.get_key(heading) for heading in headings]
        columns = table.id_indexes, table.label_indexes, get_values(table)
        for id_index, label_index, value in zip(*(each.tolist() for each in columns), strict=True):
            if key := keys[label_index]:
                yield ids[id_index], key, value


def _iter_term_sets(records: Records) -> Iterable[Terms]:
    return filter(None, (record.terms for record in records.values()))
