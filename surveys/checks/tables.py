"""The rule checks' rates and findings as tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from django.db.models import QuerySet
from django.urls import reverse
from more_itertools import chunked

from mtifl_eval.citations.models import Citation, Journal
from mtifl_eval.citations.queries import sort_methods
from mtifl_eval.reporting.numbers import Format, format_percent
from mtifl_eval.reporting.tables import Cell, Column, Table
from surveys.checks import queries
from surveys.checks.models import Result
from surveys.checks.queries import RuleTotals

MAX_JOURNAL_ROWS = 10
SMALLEST_DISPLAYED_RATE = 0.001
ALL_METHODS = "All methods"

UrlBuilder = Callable[..., str]  # returns the page's URL with keyword arguments as extra filters


def format_finding_rate(rate: float) -> str:
    """Format a positive `rate`, so that a small one does not read as 0.0%."""
    if rate < SMALLEST_DISPLAYED_RATE:
        return f"< {format_percent(SMALLEST_DISPLAYED_RATE)}"
    return format_percent(rate)


def _build_rate_cell(totals: RuleTotals, rule: str) -> Cell:
    if rule not in totals:  # a custom rule that was added or deleted during this request
        return Cell(None)
    failing_count, checked_count = totals[rule], queries.get_checked_count(totals, rule)
    if not failing_count:
        return Cell(0 if checked_count else None, text="0" if checked_count else "")
    rate = failing_count / checked_count
    return Cell(rate, text=f"{failing_count:,} ({format_finding_rate(rate)})")


def build_rule_table(method_totals: Sequence[RuleTotals], build_url: UrlBuilder) -> Table:
    """Return a table with a row for each rule and a column for each indexing method."""
    unsorted = {it.get("method", ALL_METHODS): it for it in method_totals}
    by_method = {method or "Method unknown": unsorted[method] for method in sort_methods(unsorted)}
    if len(method_totals) > 1:
        by_method["All"] = queries.add_totals(method_totals)
    counts = [totals["checked"] for totals in by_method.values()]
    rows = [[Cell("Citations checked"), *(Cell(count, text=f"{count:,}") for count in counts)]]
    shown_rows = rows.copy()
    unbroken: list[str] = []
    unapplied: list[str] = []
    for rule, label in {**queries.get_rule_labels(), "failing": "Any rule"}.items():
        rates = [_build_rate_cell(totals, rule) for totals in by_method.values()]
        is_broken = any(rate.value for rate in rates)
        has_link = is_broken and rule != "failing"
        rows.append([Cell(label, build_url(rule=rule) if has_link else ""), *rates])
        if is_broken or rule == "failing":
            shown_rows.append(rows[-1])
        else:
            (unapplied if all(rate.value is None for rate in rates) else unbroken).append(label)
    note = f"No citation breaks: {'; '.join(unbroken)}. " if unbroken else ""
    if unapplied:
        note += f"Not applied, for lack of MeSH or of marked major topics: {'; '.join(unapplied)}."
    columns = [Column("Rule"), *(Column(method, Format.PERCENT) for method in by_method)]
    title = "Citations that break each rule"
    return Table("rules", title, columns, shown_rows, note.strip(), all_rows=lambda: rows)


def build_journal_rule_table(journal_id: int, source_name: str) -> Table | None:
    """Return the rule table for a journal's page, or None if the journal has no results."""
    methods = queries.sum_counts(queries.get_journal_tallies(journal_id, source_name), "method")
    page = f"{reverse('checks:index')}?journal={journal_id}"
    return build_rule_table(methods, lambda rule: f"{page}&rule={rule}") if methods else None


def build_journal_rates_table(
    count_rows: QuerySet[Any], build_url: UrlBuilder, by_method: bool
) -> Table:
    fields = ["journal_id", "method"] if by_method else ["journal_id"]
    labels = {"failing": "Any rule", **queries.get_rule_labels()}

    def iter_rows(limit: int | None = None) -> Iterator[list[Any]]:
        groups = queries.sum_counts(count_rows, *fields, limit=limit)
        journals = Journal.objects.in_bulk({totals["journal_id"] for totals in groups})
        for totals in groups:
            name = str(journals.get(totals["journal_id"], "No journal"))
            yield [
                Cell(name, build_url(journal=totals["journal_id"])),
                totals.get("method", ALL_METHODS) or "Unknown",
                totals["checked"],
                *(_build_rate_cell(totals, rule) for rule in labels),
                _find_commonest_rule(totals, labels),
            ]

    rates = [
        Column(label, Format.PERCENT, is_download_only=rule != "failing")
        for rule, label in labels.items()
    ]
    return Table(
        "journals",
        "By journal and method",
        ["Journal", "Method", Column("Citations", Format.COUNT), *rates, "Commonest finding"],
        [row for row in iter_rows(MAX_JOURNAL_ROWS) if row[3].value],
        note="Those with the most findings. Downloads have every journal and rule.",
        empty="No journal has a finding.",
        all_rows=iter_rows,
    )


def _find_commonest_rule(totals: RuleTotals, labels: Mapping[str, str]) -> str:
    counts = {label: totals.get(rule, 0) for rule, label in labels.items() if rule != "failing"}
    return max(counts, key=counts.__getitem__) if totals["failing"] else ""


def build_findings_table(page: Iterable[Result], findings: QuerySet[Result]) -> Table:
    return Table(
        "findings",
        "Findings",
        ["PMID", "Title", "Method", "Finding"],
        list(_iter_finding_rows(page)),
        empty="No citation breaks these rules.",
        all_rows=lambda: _iter_finding_rows(findings.iterator()),
    )


def _iter_finding_rows(results: Iterable[Result]) -> Iterator[list[Any]]:
    for chunk in chunked(results, 2000):
        citations = Citation.objects.filter(pk__in=[result.pmid for result in chunk])
        titles = dict(citations.values_list("pk", "title"))
        for result in chunk:
            link = Cell(result.pmid, reverse("citations:detail", args=[result.pmid]))
            yield [link, titles.get(result.pmid, ""), result.method or "Unknown", result.message]
