"""A summary's tables, for pages, downloads and the terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from metrics.summaries.indexing import sentences
from metrics.summaries.indexing.types import (
    FALSE_DISCOVERY_RATE,
    MIN_HEADING_USES,
    Basis,
    Difference,
    GroupComparison,
    IndexingSummary,
    Row,
)
from mtifl_eval.reporting.numbers import Format, format_percent, format_value
from mtifl_eval.reporting.tables import Cell, Column, Rows, Table

KIND_TITLES = {
    "chosen": ("Chosen headings", "Heading"),
    "check_tag": ("Check tags", "Check tag"),
    "rare_check_tag": ("Rare check tags", "Check tag"),
    "publication_type": ("Publication types", "Publication type"),
    "rule": ("Rule violations", "Rule"),
}
# A check tag that no group has on this share of its citations is listed separately.
MIN_COMMON_SHARE = 0.02
_DIFFERENCE_FIELDS = ("difference", "low", "high", "p", "q")
COMPLETE_COLUMNS = (
    *("kind", "key", "row", "group", "citations", "count", "value", "q1", "median", "q3"),
    *("reference", *_DIFFERENCE_FIELDS, *(f"shared_{name}" for name in _DIFFERENCE_FIELDS)),
    "shared_strata",
)


class SummaryTable(Table):
    """A table whose download has COMPLETE_COLUMNS, which `all_rows` supplies."""

    def values(self) -> Rows:
        yield COMPLETE_COLUMNS
        yield from self.all_rows() if self.all_rows else ()


def build_complete_table(summary: IndexingSummary) -> Table:
    """Return every row and every differing heading, with a line for each group."""

    def iter_rows() -> Iterator[list]:
        yield from _iter_complete_rows(summary, summary.rows)
        for comparison in summary.comparisons:
            yield from _iter_complete_rows(summary, comparison.headings, [comparison.group])

    return SummaryTable("summary", "Summary", COMPLETE_COLUMNS, [], all_rows=iter_rows)


def _iter_complete_rows(
    summary: IndexingSummary, rows: Iterable[Row], names: Sequence[str] = ()
) -> Iterator[list]:
    strata = {each.group: each.overlaps[-1].label for each in summary.comparisons}
    for row in rows:
        for group in summary.groups:
            if not (value := row.values.get(group.name)) or (names and group.name not in names):
                continue
            line = [row.kind, row.key, row.label, group.name, group.citations, value.count]
            line += [value.value, *(value.quartiles or [None] * 3), summary.groups[0].name]
            contrast = row.contrasts.get(group.name)
            for each in (contrast.overall, contrast.shared) if contrast else (None, None):
                line += [each.value, each.low, each.high, each.p, each.q] if each else [None] * 5
            yield [*line, strata[group.name] if contrast and contrast.shared else None]


def build_json(summary: IndexingSummary, grouping: str = "method") -> dict[str, Any]:
    """Return the summary, with its findings and with the main figures under `by_<grouping>`."""
    by_group: dict[str, dict[str, Any]] = {}
    for group in summary.groups:
        figures: dict[str, Any] = {"citations": group.citations}
        tags = {}
        for row in summary.rows:
            value = row.values.get(group.name)
            if row.kind == "measure":
                figures[f"mean_{row.key}"] = value and value.value
                figures[f"median_{row.key}"] = value and value.quartiles and value.quartiles[1]
            elif row.kind == "check_tag" and value:
                tags[row.label] = value.count
        by_group[group.name] = figures | {"check_tags": tags}
    findings = {
        each.group: [finding._asdict() for finding in sentences.list_findings(summary, each)]
        for each in summary.comparisons
    }
    return {f"by_{grouping}": by_group, "findings": findings, **msgspec.to_builtins(summary)}


def _get_table_kind(row: Row) -> str:
    is_rare = all(each.value < MIN_COMMON_SHARE for each in row.values.values())
    return "rare_check_tag" if row.kind == "check_tag" and is_rare else row.kind


@dataclass(frozen=True)
class SummaryTables:
    """Builds tables with a column for each group, and the differences of `comparison`.

    `link(group=name, row=key)` returns the URL of a list of citations; `row` is optional.
    """

    summary: IndexingSummary
    comparison: GroupComparison | None
    link: Callable[..., str] = lambda **filters: ""

    @property
    def bases(self) -> list[Basis]:
        if not self.comparison:
            return []
        return ["overall", "shared"] if self.comparison.shared else ["overall"]

    def build_measures(self) -> Table:
        groups, padding = self.summary.groups, [""] * len(self.bases)
        counts = [Cell(group.citations, self.link(group=group.name)) for group in groups]
        lines: list[list] = [["Citations", *counts, *padding]]
        for label, template in (("Year: median", "{1}"), ("Year: range", "{0}–{2}")):
            years = [each.years and template.format(*each.years) for each in groups]
            lines.append([label, *years, *padding])
        rows = [row for row in self.summary.rows if row.kind == "measure"]
        for row in rows:
            values = [row.values.get(group.name) for group in groups]
            means = [each and format_value(each.value, Format.DECIMAL) for each in values]
            medians = [
                "{1:g} ({0:g}–{2:g})".format(*each.quartiles) if each and each.quartiles else None
                for each in values
            ]
            link = self._build_label(row, f"{row.label}: mean")
            lines.append([link, *means, *self._build_differences(row)])
            lines.append([f"{row.label}: median (quartiles)", *medians, *padding])
        note = self._describe_differences("terms")
        columns = self._build_columns("Measure", [group.name for group in groups])
        all_rows = partial(_iter_complete_rows, self.summary, rows)
        return SummaryTable("measures", "Terms per citation", columns, lines, note, "", all_rows)

    def build_terms(self, kind: str) -> Table:
        """Return the table of a key of KIND_TITLES."""
        rows = [row for row in self.summary.rows if _get_table_kind(row) == kind]
        title, label = KIND_TITLES[kind]
        names = [group.name for group in self.summary.groups]
        note = f"The percentage of each group's citations. {self._describe_differences()}"
        return SummaryTable(
            title.lower().replace(" ", "-"),
            title,
            self._build_columns(label, names),
            [self._build_line(row, names) for row in rows],
            note.strip(),
            "None.",
            partial(_iter_complete_rows, self.summary, rows),
        )

    def build_headings(self, basis: Basis, is_over_used: bool, shown: slice) -> Table:
        """Return the `shown` part of the under-used or over-used headings."""
        assert self.comparison is not None
        names = [self.summary.groups[0].name, self.comparison.group]
        rows = [row for row, _ in self.comparison.list_discoveries(basis, is_over_used)]
        count = self.comparison.discovery_counts[basis][is_over_used]
        word = "Over-used" if is_over_used else "Under-used"
        strata = self.comparison.overlaps[-1].label
        scope = f"within the same {strata}" if basis == "shared" else "over all citations"
        note = (
            f"{count:,} found {scope}, among the {self.comparison.tested_headings[basis]:,} "
            f"headings with {MIN_HEADING_USES} or more uses. On average at most "
            f"{FALSE_DISCOVERY_RATE * 100:g}% of those found are false discoveries."
        )
        if rows and basis == "overall":
            note += " They may reflect what the groups' articles are about."
            if self.comparison.shared and not any(self.comparison.discovery_counts["shared"]):
                note += f" None is confirmed within the same {strata}."
        return SummaryTable(
            f"{word.lower()}-headings",
            f"{word} headings in {self.comparison.group}",
            self._build_columns("Heading", names),
            [self._build_line(row, names) for row in rows[shown]],
            note,
            "None that chance could not explain.",
            partial(_iter_complete_rows, self.summary, rows, names),
            total=count,
        )

    def get_default_basis(self) -> Basis:
        """Prefer shared strata, unless no heading differs within them."""
        counts = self.comparison.discovery_counts if self.comparison else {}
        return "shared" if any(counts.get("shared", ())) else "overall"

    def _build_columns(self, label: str, names: Sequence[str]) -> list[Column | str]:
        labels = [*names, "Difference"] if self.comparison else [*names]
        if self.comparison and self.comparison.shared:
            labels.append(f"In the same {self.comparison.shared.label}")
        return [label, *(Column(each, Format.COUNT) for each in labels)]

    def _build_label(self, row: Row, text: str) -> Cell:
        """Link `row` to its citations in the compared group."""
        group = self.comparison.group if self.comparison else self.summary.groups[0].name
        return Cell(text, self.link(group=group, row=row.key) if group in row.values else "")

    def _build_line(self, row: Row, names: Sequence[str]) -> list:
        shares = [each and format_percent(each.value) for each in map(row.values.get, names)]
        return [self._build_label(row, row.label), *shares, *self._build_differences(row)]

    def _build_differences(self, row: Row) -> list[Cell | None]:
        contrast = row.contrasts.get(self.comparison.group) if self.comparison else None
        is_measure = row.kind == "measure"

        def build_cell(difference: Difference) -> Cell:
            is_clear = bool(difference.margin) and (is_measure or difference.is_discovery)
            text = sentences.format_difference(difference, is_measure)
            return Cell(difference, bold=is_clear, text=text)

        return [
            build_cell(difference) if difference else None
            for basis in self.bases
            for difference in [contrast.get_difference(basis) if contrast else None]
        ]

    def _describe_differences(self, unit: str = "percentage points") -> str:
        if not self.comparison:
            return ""
        return (
            f"Differences are {self.comparison.group} minus {self.summary.groups[0].name}, in "
            f"{unit}, with 95% intervals. Bold ones are unlikely to be chance."
        )
