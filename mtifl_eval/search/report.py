"""The report of a search: what was searched and how, and what each line and method gave."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from django.utils import timezone

from mtifl_eval.accounts.models import User
from mtifl_eval.citations import blind
from mtifl_eval.citations.provenance import format_long_date, read_import_totals
from mtifl_eval.citations.queries import get_stored_citations, sort_methods
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.text import format_count
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.reporting.chart_specs import LABEL_AXIS
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.numbers import Format, format_percent
from mtifl_eval.reporting.report import Report, Section
from mtifl_eval.reporting.tables import Column, Table
from mtifl_eval.search import presentation, running
from mtifl_eval.search.forms import SearchForm
from mtifl_eval.search.running import SearchResult
from mtifl_eval.search.syntax.strategy import SYNTAX_NAMES

if TYPE_CHECKING:
    from mtifl_eval.search.index.execution import Matches


def build_search_report(form: SearchForm, result: SearchResult, user: User) -> Report:
    result.require_current_index()
    matches, selection = result.require_matches(), form.build_selection()
    searched = running.search_citations("", selection, user=user).require_matches()
    methods = _build_methods_table(matches, searched)
    finding = f"The search finds {matches.count:,} of {format_count(searched.count, 'citation')}"
    if searched.count:
        finding += f" ({format_percent(matches.count / searched.count)})"
    return Report(
        title="Search report",
        kind="A search of stored citations, by indexing method",
        computed_at=timezone.now(),
        findings=[f"{finding}."],
        methods=[
            describe_data(),
            " ".join([*_iter_method_sentences(form, result), describe_matching(selection)]),
        ],
        counts=[
            ("Citations imported", get_stored_citations().count()),
            ("Searched", searched.count),
            ("Found", matches.count),
        ],
        sections=[
            Section("The search", [presentation.build_lines_table(result)]),
            Section("By indexing method", [_build_methods_chart(methods), methods]),
        ],
        cautions=list(_iter_cautions(form, result, user)),
    )


def describe_data() -> str:
    """Return the methods paragraph about the stored citations and their indexing methods."""
    totals = read_import_totals()
    stored = format_count(get_stored_citations().count(), "distinct citation")
    grouping = "Citations were grouped by indexing method."
    return " ".join(
        [f"{totals.describe()}, giving {stored}.", grouping, *totals.list_method_rules()]
    )


def describe_matching(selection: Selection) -> str:
    """Return the sentences of a methods paragraph that hold for every query."""
    vocabulary = load_current_vocabulary()
    sentences = [
        f"Each citation was searched once, with its {selection.snapshot} indexing.",
        "Words were matched without stemming, regardless of case and accents.",
    ]
    if vocabulary:
        name = f"MeSH {vocabulary.year}" if vocabulary.year else "the loaded MeSH"
        sentences.append(f"Headings were resolved and exploded with {name}.")
    return " ".join(sentences)


def describe_scope(selection: Selection) -> str:
    if selection == Selection():
        return "all stored citations"
    return f"a selection of the stored citations ({selection.describe(is_complete=True)})"


def _iter_method_sentences(form: SearchForm, result: SearchResult) -> Iterator[str]:
    if result.syntax == "pmids":
        subject = f"A list of {result.lines[0].line.text}"
    else:
        length = format_count(len(result.lines), "line")
        subject = f"A search of {length} in {SYNTAX_NAMES[result.syntax]} syntax"
    scope = describe_scope(form.build_selection())
    yield f"{subject} was run on {format_long_date(timezone.localdate())} against {scope}."
    if form.cleaned_data["heading"]:
        yield f"Every line was limited to the heading {form.data['heading'].strip()}, unexploded."


def _iter_cautions(form: SearchForm, result: SearchResult, user: User) -> Iterator[str]:
    if omitted := form.cleaned_data["without"]:
        yield f"Lines left out: {', '.join(map(str, omitted))}."
    if result.missing_pmids:
        yield f"{format_count(len(result.missing_pmids), 'listed PMID')} could not be found."
    if blind.has_hidden_pmids(user):
        yield "Citations that the author of this report must judge blind were not searched."


def _build_methods_table(matches: Matches, searched: Matches) -> Table:
    totals, counts = searched.by_method, matches.by_method
    rows = [
        [
            method or "Unknown",
            totals[method],
            counts.get(method, 0),
            counts.get(method, 0) / totals[method],
        ]
        for method in sort_methods(totals)
    ]
    columns = [Column(label, Format.COUNT) for label in ("Searched", "Found")]
    return Table(
        "methods",
        "Citations found, by indexing method",
        ["Method", *columns, Column("Share found", Format.PERCENT)],
        rows,
        note="These are exact counts. Methods also differ in years and journals.",
    )


def _build_methods_chart(table: Table) -> Chart | None:
    if not any(share for *_, share in table.rows):
        return None
    x = {"field": "share", "type": "quantitative", "title": "Share found", "axis": {"format": "%"}}
    spec = {
        "data": {"values": [{"label": label, "share": share} for label, *_, share in table.rows]},
        "mark": "bar",
        "encoding": {"x": x, "y": LABEL_AXIS},
    }
    title = "Share of each method’s citations that the search finds"
    return Chart("shares", title, spec, alt="A bar for each indexing method")
