"""Roy's Tables 1 and 2, Figure 2 and Appendix A. Pages and commands show the same ones."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from metrics.scoring.profiles import (
    COUNT_LABELS,
    MIN_ARTICLES,
    MIN_ISSUES,
    TERM_LABELS,
    JournalProfile,
    find_strongest_difference,
)
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.numbers import Format, format_value
from mtifl_eval.reporting.tables import Cell, Column, Table

RANKED_MEASURES = ("mesh", "im")
ISSUE_MEAN_LABELS = {
    f"{key}_{statistic.lower()}": f"{TERM_LABELS[key]}: {statistic}"
    for key in RANKED_MEASURES
    for statistic in ("mean", "SD")
}
OMISSION_REASONS = {"not_indexed": "with no heading", "no_journal": "with no journal"}
TEST_REQUIREMENT = (
    f"Each group needs {MIN_ARTICLES} articles in {MIN_ISSUES} or more issues, and some variation."
)


def describe_top_journal(journal: JournalProfile, labels: Sequence[str], tested_count: int) -> str:
    """Describe the first-ranked `journal`, out of `tested_count` that are large enough to test."""
    if not (strongest := find_strongest_difference(journal)):
        return f"No journal can be tested, so they are ranked by size. {TEST_REQUIREMENT}"
    # Bonferroni's bound: the smallest p was chosen from two tests for each journal.
    if strongest[1] * 2 * tested_count > 0.05:
        return (
            f"No journal differs by more than chance would give ({tested_count:,} tested). "
            f"The closest is {journal['journal']}. {_describe_means(journal, labels, *strongest)}."
        )
    difference = describe_difference(journal, labels)
    return f"The clearest difference is in {journal['journal']}. {difference}"


def describe_difference(journal: JournalProfile, labels: Sequence[str]) -> str:
    if not (strongest := find_strongest_difference(journal)):
        first, second = (group["articles"] for group in journal["groups"])
        return (
            f"With {format_count(first, 'article')} in “{labels[0]}” and {second:,} in "
            f"“{labels[1]}”, no conclusion is drawn for this journal. {TEST_REQUIREMENT}"
        )
    caveat = ", which could be chance" if strongest[1] > 0.05 else ""
    return f"{_describe_means(journal, labels, *strongest)}{caveat}."


def _describe_means(journal: JournalProfile, labels: Sequence[str], measure: str, p: float) -> str:
    first, second = journal["groups"]
    means = [format_value(each["per_article"][measure], Format.DECIMAL) for each in (first, second)]
    p_text = format_value(p, Format.P_VALUE)
    return (
        f"An article has {means[0]} {TERM_LABELS[measure].lower()} in “{labels[0]}”, against "
        f"{means[1]} in “{labels[1]}” ({first['articles']:,} and {second['articles']:,} articles, "
        f"p {'' if p_text.startswith('<') else '= '}{p_text})"
    )


def describe_citation_counts(groups: Sequence[dict[str, int]], labels: Sequence[str]) -> list[str]:
    lines = []
    for label, group in zip(labels, groups, strict=False):  # `groups` is empty until computed
        left_out = " and ".join(
            f"{group[key]:,} {reason}" for key, reason in OMISSION_REASONS.items() if group[key]
        )
        lines.append(f"{label}: {group['citations']:,} counted, {left_out or 'none'} left out.")
    return lines


@dataclass(frozen=True)
class ProfileTables:
    """Builds the tables and charts of `journals`, whose two groups are named by `labels`.

    `link(journal, group=index, issue=name)` returns a cell's URL; both keywords are optional.
    `load_all` supplies every journal of the profile, for downloads.
    """

    journals: Sequence[JournalProfile]
    labels: Sequence[str]
    link: Callable[..., str] = lambda journal, **filters: ""
    load_all: Callable[[], Iterable[JournalProfile]] | None = None
    is_journal_named: bool = False  # by the page, so that no table or chart repeats its name

    def build_all(self) -> list[Table]:
        return [*self.build_statistics(), self.build_issues(), self.build_issue_means()]

    def build_statistics(self) -> list[Table]:
        return [self.build_averages(), self.build_issue_averages(), self.build_tests()]

    def build_journal_context(self) -> dict[str, Any]:
        """Return the context of summaries/_journal.html, for the only one of `journals`."""
        averages, *collapsed = self.build_all()
        return {
            "headline": describe_difference(self.journals[0], self.labels),
            "charts": self.build_charts(),
            "table": averages,
            "collapsed": collapsed,
        }

    def build_ranking(self) -> Table:
        def iter_rows(journal: JournalProfile) -> Iterator[list]:
            first, second = (group["per_article"] for group in journal["groups"])
            strongest = find_strongest_difference(journal)
            yield [
                Cell(journal["journal"], self.link(journal)),
                *(group["articles"] for group in journal["groups"]),
                *(
                    None if None in (first[key], second[key]) else first[key] - second[key]
                    for key in RANKED_MEASURES
                ),
                strongest and strongest[1],
            ]

        columns: list[Column | str] = ["Journal"]
        columns += [Column(f"Articles: {label}", Format.COUNT) for label in self.labels]
        columns += [
            Column(f"Difference in {TERM_LABELS[key].lower()}", Format.DIFFERENCE)
            for key in RANKED_MEASURES
        ]
        columns.append(Column("p", Format.P_VALUE))
        note = (
            f"Differences are {self.labels[0]} minus {self.labels[1]}, in terms per article. "
            "Journals are ranked by the smaller p of the two; those too small to test come last."
        )
        return self._build_table("ranking", "Journals", columns, iter_rows, note)

    def build_averages(self) -> Table:
        def iter_rows(journal: JournalProfile) -> Iterator[list]:
            for label, group in zip(self.labels, journal["groups"], strict=True):
                yield [
                    journal["journal"],
                    label,
                    len(group["issues"]),
                    *(group["per_issue"][key] for key in COUNT_LABELS),
                    *(group["per_article"][key] for key in TERM_LABELS),
                ]

        columns = [*self._build_name_columns("Group"), Column("Issues", is_download_only=True)]
        columns += [
            Column(f"{it} per issue", is_download_only=True) for it in COUNT_LABELS.values()
        ]
        columns += [Column(f"{it} per article", Format.DECIMAL) for it in TERM_LABELS.values()]
        note = "Substances are all registry number lines, and SCRs only supplementary concepts."
        return self._build_table("averages", "Terms per article", columns, iter_rows, note)

    def build_issue_averages(self) -> Table:
        def iter_rows(journal: JournalProfile) -> Iterator[list]:
            for label, group in zip(self.labels, journal["groups"], strict=True):
                name = f"{label} ({format_count(len(group['issues']), 'issue')})"
                yield [journal["journal"], name, *(group["per_issue"][it] for it in COUNT_LABELS)]

        columns = self._build_name_columns("Group")
        columns += [Column(label, Format.DECIMAL) for label in COUNT_LABELS.values()]
        return self._build_table("issue-averages", "Averages per issue", columns, iter_rows)

    def build_tests(self) -> Table:
        def build_cells(tests: dict[str, Any], key: str, is_testable: bool) -> list[Any]:
            if not (test := tests.get(key)):
                return [None if key in tests else ""] * 3
            t = Cell(test["t"], text=f"{format_value(test['t'], Format.DECIMAL)} ({test['df']:,})")
            return [t, test["df"], Cell(test["p"], bold=is_testable and test["p"] <= 0.05)]

        def iter_rows(journal: JournalProfile) -> Iterator[list]:
            is_testable = bool(find_strongest_difference(journal))
            for key, label in COUNT_LABELS.items():
                per_issue = build_cells(journal["per_issue_tests"], key, is_testable)
                per_article = build_cells(journal["per_article_tests"], key, is_testable)
                yield [journal["journal"], label, *per_issue, *per_article]

        columns = self._build_name_columns("Measure")
        for unit in ("Per issue", "Per article"):
            columns += [
                Column(f"{unit}: t", Format.DECIMAL),
                Column(f"{unit}: df", is_download_only=True),
                Column(f"{unit}: p", Format.P_VALUE),
            ]
        note = (
            f"Student's two-tailed tests of {self.labels[0]} minus {self.labels[1]}, with each "
            "issue as one value and the degrees of freedom in brackets. Totals per issue mostly "
            "follow an issue's size. The p-values are not adjusted: one in twenty passes 0.05 by "
            "chance."
        )
        return self._build_table("tests", "t-tests", columns, iter_rows, note)

    def build_issues(self) -> Table:
        note = "An issue counts the articles that are stored, which may not be all that it printed."
        return self._build_issue_table("issues", "Totals of each issue", COUNT_LABELS, note)

    def build_issue_means(self) -> Table:
        shown = ["articles", *ISSUE_MEAN_LABELS]
        return self._build_issue_table("issue-means", "Terms per article in each issue", shown)

    def _build_issue_table(
        self, key: str, title: str, shown_keys: Container[str], note: str = ""
    ) -> Table:
        """Display the values with `shown_keys`. The download has all."""
        labels = COUNT_LABELS | ISSUE_MEAN_LABELS

        def iter_rows(journal: JournalProfile) -> Iterator[list]:
            for index, group in enumerate(journal["groups"]):
                for issue in group["issues"]:
                    url = self.link(journal, group=index, issue=issue["issue"])
                    names = journal["journal"], self.labels[index], issue["issue"] or None
                    values = (Cell(issue[it], url if it == "articles" else "") for it in labels)
                    yield [*names, *values]

        columns = [*self._build_name_columns("Group"), "Issue"]
        for name, label in labels.items():
            kind = Format.COUNT if name in COUNT_LABELS else Format.DECIMAL
            columns.append(Column(label, kind, is_download_only=name not in shown_keys))
        return self._build_table(key, title, columns, iter_rows, note)

    def _build_name_columns(self, label: str) -> list[Column | str]:
        """Return the journal's column, which one journal's page does not need, and `label`."""
        return [Column("Journal", is_download_only=self.is_journal_named), label]

    def build_charts(self) -> list[Chart]:
        return [self._build_chart(key) for key in RANKED_MEASURES]

    def _build_chart(self, key: str) -> Chart:
        rows = [
            {"journal": journal["journal"], "group": label, "value": group["per_article"][key]}
            for journal in self.journals
            for label, group in zip(self.labels, journal["groups"], strict=True)
        ]
        group = {"field": "group", "type": "nominal", "sort": list(self.labels), "title": None}
        journal_axis: dict | None = None if self.is_journal_named else {}
        spec = {
            "data": {"values": rows},
            "height": {"step": 13},
            "mark": "bar",
            "encoding": {
                "y": {"field": "journal", "sort": None, "title": None, "axis": journal_axis},
                "yOffset": group,
                "x": {
                    "field": "value",
                    "type": "quantitative",
                    "title": "Terms per article",
                    "axis": {"tickCount": 5},
                },
                "color": group,
            },
        }
        title = f"{TERM_LABELS[key]} per article"
        return Chart(
            f"{key}-chart", title, spec, f"{title}. The table of terms per article has the values."
        )

    def _build_table(
        self, key: str, title: str, columns: list, iter_rows: Callable, note: str = ""
    ) -> Table:
        def chain_rows(journals: Iterable[JournalProfile]) -> Iterator[list]:
            return (row for journal in journals for row in iter_rows(journal))

        load_all = self.load_all
        all_rows = (lambda: chain_rows(load_all())) if load_all else None
        return Table(key, title, columns, list(chain_rows(self.journals)), note, all_rows=all_rows)
