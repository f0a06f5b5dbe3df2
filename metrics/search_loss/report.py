"""The report of an analysis: its methods paragraph and counts, with the page's tables."""

from django.utils import timezone

from metrics.search_loss.calculation.types import (
    FirstLineResult,
    OverlapResult,
    TitleResult,
    add_overlaps,
)
from metrics.search_loss.models import Analysis
from metrics.search_loss.presentation import build_presentation
from mtifl_eval.citations.queries import get_stored_citations
from mtifl_eval.reporting.report import Report, Section
from mtifl_eval.reporting.tables import Table
from mtifl_eval.search.report import describe_data, describe_matching, describe_scope

Steps = list[tuple[str, int]]


def build_loss_report(analysis: Analysis) -> Report:
    result, queries = analysis.result, {}
    if isinstance(result, OverlapResult):
        method, steps = _describe_overlap(analysis, result)
        queries["MeSH query"] = analysis.query
        if not result.is_pmid_list:
            queries["Text query"] = analysis.reference
    elif isinstance(result, FirstLineResult):
        method, steps = _describe_suggested_terms(analysis, result)
        queries["Strategy"] = analysis.query
    else:
        method, steps = _describe_titles(analysis, result)
    paragraphs = [method] if analysis.comparison else [describe_data(), method]
    if queries:
        paragraphs.append(describe_matching(analysis.selection))
    presentation = build_presentation(result, lambda **query: "")
    sections = [Section("Results", [presentation.chart, *presentation.tables])]
    if queries:
        sections.append(Section("Queries", [_build_query_table(*it) for it in queries.items()]))
    return Report(
        title=analysis.name,
        kind="What a search loses",
        computed_at=timezone.now(),  # only a current result is reported
        findings=presentation.sentences,
        methods=paragraphs,
        counts=[("Citations imported", get_stored_citations().count()), *steps],
        sections=sections,
    )


def _build_query_table(title: str, query: str) -> Table:
    return Table("query", title, ["Search"], [[it] for it in query.splitlines() if it.strip()])


def _describe_overlap(analysis: Analysis, result: OverlapResult) -> tuple[str, Steps]:
    reference = "a list of relevant citations" if result.is_pmid_list else "a text query"
    method = (
        f"A MeSH query was compared with {reference} in {describe_scope(analysis.selection)}. "
        "Citations without MeSH terms were left out. Relative recall was the share of the "
        f"citations {'on the list' if result.is_pmid_list else 'found by the text query'} that "
        "the MeSH query also found, with Wilson’s 95% interval."
    )
    if {"Automated", "Manual"} <= result.by_method.keys():
        method += (
            " Automated indexing was compared with manual indexing by the ratio of their shares "
            "not found, with Koopman’s score interval, unadjusted for year and journal."
        )
    total = add_overlaps(result.by_method.values())
    found = "On the list" if result.is_pmid_list else "Found by the text query"
    return method, [
        ("Searched", result.searched_count),
        (found, total.reference_count + result.unindexed_count),
        ("Left out for having no MeSH terms", result.unindexed_count),
        ("Analysed", total.reference_count),
        ("Also found by the MeSH query", total.both),
    ]


def _describe_suggested_terms(analysis: Analysis, result: FirstLineResult) -> tuple[str, Steps]:
    assert analysis.comparison
    suggested, reference = (side.describe(is_complete=True) for side in analysis.comparison.sides)
    method = (
        "The strategy was run twice on the same citations: under the suggested terms "
        f"({suggested}) and under the reference terms ({reference}). Recall was the share of the "
        "citations found under the reference terms that were also found under the suggested "
        "terms, and precision the reverse, each with Wilson’s 95% interval. A term was counted as "
        "a cause of a lost citation if its result, and that of every expression between it and "
        "the last line, differed between the runs."
    )
    return method, [
        ("Searched, having both term sets", result.pair_count),
        ("Found under the reference terms", result.overlap.reference_count),
        ("Also found under the suggested terms", result.overlap.both),
    ]


def _describe_titles(analysis: Analysis, result: TitleResult) -> tuple[str, Steps]:
    method = (
        f"The titles of {describe_scope(analysis.selection)} were searched for the name and entry "
        "terms of every MeSH heading, with their words in order. A heading counted as indexed if "
        "the citation had it or a narrower heading. Shares have Wilson’s 95% interval. Headings "
        "that were indexed for fewer than half of the titles that named them were listed "
        "separately, because most are common words."
    )
    return method, [("Searched, having MeSH terms", sum(result.citation_counts.values()))]
