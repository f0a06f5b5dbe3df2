"""Computes an analysis from the stored citations, and stores the result."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgspec
from django.db.models import QuerySet
from more_itertools import sliced

from metrics.comparisons.updating import has_results
from metrics.search_loss import queries
from metrics.search_loss.calculation.first_line import Side, compute_first_line_loss
from metrics.search_loss.calculation.overlap import compute_overlap
from metrics.search_loss.calculation.titles import rank_title_headings
from metrics.search_loss.calculation.types import CitationSets, LossResult
from metrics.search_loss.models import Analysis, Kind
from mtifl_eval.citations.consistency import ProgressCallback, read_consistently
from mtifl_eval.citations.formats.pmids import parse_pmids
from mtifl_eval.citations.formats.records import Terms
from mtifl_eval.citations.models import TermSet, decode_terms
from mtifl_eval.citations.selection import select_term_sets
from mtifl_eval.core.bulk_sql import build_id_list_sql
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.staleness import InputVersions
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.search import tree
from mtifl_eval.search.index.stored import open_search
from mtifl_eval.search.running import is_pmid_list
from mtifl_eval.search.syntax.strategy import parse_strategy

CHUNK_SIZE = 5000

Outcome = tuple[LossResult, CitationSets]


def update_analysis(analysis: Analysis, progress: ProgressCallback) -> None:
    def compute_outcome() -> tuple[InputVersions, Outcome]:
        versions = queries.read_analysis_versions(analysis)
        return versions, _FUNCTIONS_BY_KIND[analysis.kind](analysis, progress)

    if queries.is_current(analysis):
        return
    versions, (result, citation_sets) = read_consistently(compute_outcome, progress)
    Analysis.objects.filter(pk=analysis.pk).update(
        input_versions=versions,
        result_json=msgspec.json.encode(result).decode(),
        citation_sets_json=msgspec.json.encode(citation_sets).decode(),
    )


def _parse_trees(text: str) -> list[Any]:
    strategy = parse_strategy(text, load_current_vocabulary())
    return strategy.trees[: strategy.require_runnable() + 1]


def _compute_overlap(analysis: Analysis, progress: ProgressCallback) -> Outcome:
    search = open_search(analysis.selection, includes_unindexed=True, wait=True, progress=progress)
    progress(0, 0, "Searching")
    pmids = parse_pmids(analysis.reference) if is_pmid_list(analysis.reference) else []
    reference = [tree.PmidMatch(frozenset(pmids))] if pmids else _parse_trees(analysis.reference)
    result, sets = compute_overlap(search, _parse_trees(analysis.query), reference)
    result.searched_count = search.find_all().count
    if pmids:
        result.is_pmid_list = True
        result.missing_pmids = sorted(set(pmids).difference(*sets.values()))
    return result, sets


def _compute_first_line_loss(analysis: Analysis, progress: ProgressCallback) -> Outcome:
    comparison, vocabulary = analysis.comparison, load_current_vocabulary()
    assert comparison
    if not has_results(comparison):
        raise UserError(
            f"The comparison “{comparison}” has no results. Update it, then try again.",
            code="comparison_without_results",
        )
    # One query, so that both sides have the same citations even while the comparison is updated.
    pairs = list(comparison.compared.values_list("citation", "first_line", "final"))
    first_line = _open_side({pmid: id for pmid, id, _ in pairs}, progress)
    final = _open_side({pmid: id for pmid, _, id in pairs}, progress)
    strategy = parse_strategy(analysis.query, vocabulary)
    return compute_first_line_loss(strategy, first_line, final, vocabulary, progress)


def _open_side(ids_by_pmid: dict[int, int], progress: ProgressCallback) -> Side:
    def load_terms(pmids: Collection[int]) -> dict[int, Terms]:
        term_sets = _filter_term_sets(ids_by_pmid[pmid] for pmid in pmids)
        rows = term_sets.values_list("citation", "data")
        return {pmid: decode_terms(data) for pmid, data in rows.iterator()}

    search = open_search(_filter_term_sets(ids_by_pmid.values()), wait=True, progress=progress)
    return Side(search, load_terms)


def _filter_term_sets(ids: Iterable[int]) -> QuerySet[TermSet]:
    return TermSet.objects.filter(pk__in=build_id_list_sql(ids))


def _rank_titles(analysis: Analysis, progress: ProgressCallback) -> Outcome:
    if not (vocabulary := load_current_vocabulary()):
        message = "Finding headings in titles needs a MeSH vocabulary, and none is loaded."
        raise UserError(message, code="vocabulary_required")
    ids = sorted(select_term_sets(analysis.selection).values_list("pk", flat=True))

    def iter_citations() -> Iterator[tuple[int, str, str, Terms]]:
        for index, chunk in enumerate(sliced(ids, CHUNK_SIZE)):
            progress(index * CHUNK_SIZE, len(ids), "Reading titles")
            term_sets = _filter_term_sets(chunk)
            rows = term_sets.values_list("citation", "citation__title", "method", "data")
            for pmid, title, method, data in rows:
                yield pmid, title, method, decode_terms(data)

    return rank_title_headings(iter_citations(), vocabulary)


_FUNCTIONS_BY_KIND = {
    Kind.OVERLAP.value: _compute_overlap,
    Kind.FIRST_LINE.value: _compute_first_line_loss,
    Kind.TITLES.value: _rank_titles,
}
