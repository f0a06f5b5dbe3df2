"""The result tabs. They read sums, and no per-citation rows except graded ones."""

from dataclasses import replace
from functools import partial

from django.http import Http404

from metrics.comparisons import (
    breakdown_tables,
    charts,
    error_tables,
    queries,
    reason_tables,
    sentences,
    system_tables,
    tables,
)
from metrics.comparisons.drilldown import CitationFilter, make_link_builder
from metrics.comparisons.graded import get_graded_summary
from metrics.comparisons.label_groups import PUBLICATION_TYPE, format_kind, hash_text
from metrics.comparisons.models import Comparison
from metrics.comparisons.side_by_side import describe_coverage
from metrics.comparisons.views.common import Context, make_tab_view
from metrics.scoring.names import GROUPINGS, MEASURE_LABELS
from metrics.scoring.report_types import GroupSummary, PooledSummary, Report
from mtifl_eval.accounts.access import Request
from mtifl_eval.reporting.pages import paginate_rows
from mtifl_eval.reporting.sorting import build_sort_headers
from mtifl_eval.reporting.tables import Table

GROUPS_PER_PAGE = 25
MAX_CHART_GROUPS = 10
MAX_CHART_MONTHS = 120
MAX_QUERY_LENGTH = 200
MAX_UNRESOLVED_ROWS = 100
FIGURE_DESCRIPTIONS = {
    "precision": "of suggested headings were retained",
    "recall": "of reference headings were suggested",
    "f1": "the balance of the two",
}


def _build_result_context(
    totals: Report | GroupSummary, level: PooledSummary, link: tables.LinkBuilder
) -> Context:
    """Return the context of _result.html, for a whole comparison or for one group."""
    deleted, major_topics = totals["deleted"] or {}, totals["missed_major"] or {}
    pair, details = [], []
    if any(deleted.values()):
        pair = [charts.build_removal_groups_chart(totals), tables.build_deleted_table(totals, link)]
        details.append(
            (reason_tables.build_reasons_table(totals, link), charts.build_reasons_chart(deleted))
        )
    if any(major_topics.values()):
        table = reason_tables.build_major_topics_table(totals, link)
        details.append((table, charts.build_major_topics_chart(major_topics)))
    counts = tables.build_counts_table(level, link), charts.build_counts_chart(level)
    return {
        "headline": sentences.describe_scores(totals["citations"], level),
        "reasons_text": sentences.describe_reasons(totals),
        "changed": {
            "count": totals["changed_citations"],
            "share": totals["changed_citations"] / totals["citations"],
            "url": link(trait="changed"),
        },
        "figures": [
            (MEASURE_LABELS[name], tables.get_interval(level, name), description)
            for name, description in FIGURE_DESCRIPTIONS.items()
        ],
        "pair": pair or counts[::-1],
        "details": [*details, counts] if pair else details,
    }


@make_tab_view("detail", "overview")
def show_overview(request: Request, comparison: Comparison, summary: Report) -> Context:
    link = make_link_builder(comparison)
    return _build_result_context(summary, summary["levels"]["heading"], link) | {
        "coverage": describe_coverage(comparison, summary["coverage"]),
        "warning": sentences.describe_bulk_change(summary),
        "auto_mapped": sentences.describe_auto_mapped(summary),
    }


@make_tab_view("breakdown", "group")
def show_group(request: Request, comparison: Comparison, summary: Report) -> Context:
    if not (rollup := CitationFilter.from_query(comparison, request.GET).group):
        raise Http404
    [group] = queries.summarize_rollups(comparison, [rollup])
    link = make_link_builder(comparison, group=rollup.group)
    return _build_result_context(group, group, link) | {
        "rollup": rollup,
        "name": group["name"],
        "citations_url": link(),
    }


@make_tab_view("breakdown", "breakdown")
def show_breakdown(request: Request, comparison: Comparison, summary: Report) -> Context:
    by = request.GET.get("by", "journal")
    order = request.GET.get("order") or ("newest" if by == "month" else "size")
    kind_sums = queries.get_kind_sums(summary)
    groupings = {kind: format_kind(kind) for kind in (*GROUPINGS, *kind_sums)}
    if by not in groupings or order not in queries.ORDERS:
        raise Http404
    journal = None
    if by in ("issue", "month"):
        journal = CitationFilter.from_query(comparison, request.GET).group
    stored_by = "journal_month" if journal and by == "month" else by
    stored_by = hash_text(by) if by in kind_sums else stored_by
    sortable = by != "issue" or journal or comparison.citations <= queries.MAX_SORTED_CITATIONS
    rollups = queries.list_rollups(comparison, stored_by, order if sortable else "key")
    if journal:
        rollups = rollups.filter(journal=journal.journal_id)
    page = paginate_rows(request, rollups, GROUPS_PER_PAGE)
    link, shown = (
        make_link_builder(comparison),
        queries.summarize_rollups(comparison, page, with_links=True),
    )

    load_all = partial(queries.summarize_rollups, comparison, rollups)
    chart_rows = [(row["name"], row) for row in shown[:MAX_CHART_GROUPS]]
    chart = charts.build_f1_chart(f"F1 by {groupings[by].lower()}", chart_rows)
    if len(shown) > len(chart_rows):
        chart = replace(chart, note=f"The first {len(chart_rows)} rows of the table.")
    if by == "month":
        months = rollups.exclude(month=None).order_by("-month")[:MAX_CHART_MONTHS]
        points = [(row.month, row.sums.estimate()) for row in months if row.month]
        chart = charts.build_trend_chart(points) if len(points) > 1 else chart
    extreme_rollups = queries.find_extreme_rollups(rollups, by) if sortable else []
    extremes = queries.summarize_rollups(comparison, extreme_rollups)
    has_reasons = comparison.release_id is not None
    return {
        "headline": sentences.describe_extremes(extremes, queries.MIN_RANKED_CITATIONS)
        or sentences.describe_scores(summary["citations"], summary["levels"]["heading"]),
        "by": by,
        "order": order,
        "groupings": groupings,
        "is_overlapping": by == PUBLICATION_TYPE,
        "unlabelled_count": max(0, comparison.citations - kind_sums[by][0])
        if by in kind_sums
        else 0,
        "orders": queries.get_orders(by) if sortable else None,
        "journal": journal,
        "page": page,
        "chart": chart if len(shown) > 1 else None,
        "table": tables.build_groups_table(by, shown, link, partial(load_all, with_reasons=False)),
        "reasons": has_reasons and reason_tables.build_group_reasons_table(by, shown, load_all),
    }


def _build_headings_context(request: Request, comparison: Comparison) -> Context:
    from metrics.comparisons import heading_table

    query, sort = request.GET.get("q", "")[:MAX_QUERY_LENGTH], request.GET.get("sort", "")
    headings = heading_table.read_headings(comparison)
    selected = heading_table.select_headings(headings, query, sort)
    if "download" in request.GET:
        rows = list(map(heading_table.summarize_heading, selected))
        return {"table": breakdown_tables.build_complete_heading_table(rows)}
    page = paginate_rows(request, selected, GROUPS_PER_PAGE)
    table = heading_table.build_page_table(list(page), make_link_builder(comparison))
    return {
        "table": replace(table, total=len(selected)),
        "headers": build_sort_headers(table, heading_table.SORT_KEYS, sort),
        "page": page,
        "query": query,
        "heading_count": len(headings),
    }


@make_tab_view("fixes", "fixes")
def show_errors(request: Request, comparison: Comparison, summary: Report) -> Context:
    if request.GET.get("show") == "headings":
        return _build_headings_context(request, comparison)
    link = make_link_builder(comparison)
    return {
        "headline": sentences.describe_top_errors(summary),
        "warning": sentences.describe_bulk_change(summary),
        "pair": error_tables.build_top_heading_tables(summary, link),
        "elements": [error_tables.build_swaps_table(summary, link)],
        "collapsed": [
            error_tables.build_check_tags_table(summary, link),
            error_tables.build_categories_table(summary, link),
        ],
    }


def _build_breakdown_tables(comparison: Comparison, summary: Report) -> list[Table]:
    elements, propensity = [], summary.get("propensity")
    if graded := get_graded_summary(comparison):
        elements.append(breakdown_tables.build_graded_table(graded))
    if propensity:
        elements.append(breakdown_tables.build_propensity_table(propensity))
    if bands := summary.get("by_frequency"):
        elements.append(breakdown_tables.build_frequency_table(bands, is_training=bool(propensity)))
    if kinds := summary.get("name_kinds"):
        elements.append(breakdown_tables.build_name_kinds_table(kinds))
    return elements


@make_tab_view("levels", "levels")
def show_levels(request: Request, comparison: Comparison, summary: Report) -> Context:
    ranking = summary["ranking"]
    variants = [table for table in system_tables.build_variant_tables(summary) if table.rows]
    return {
        "headline": sentences.describe_consistency(summary),
        "notes": [
            sentences.describe_best_cut_off(summary),
            breakdown_tables.describe_name_kinds(summary.get("name_kinds")),
        ],
        "elements": [
            charts.build_levels_chart(summary),
            system_tables.build_levels_table(summary, make_link_builder(comparison)),
        ],
        "collapsed": [
            system_tables.build_consistency_table(summary),
            system_tables.build_intervals_table(summary),
        ],
        "variants": [
            *variants,
            *([charts.build_curve_chart(ranking)] if ranking else []),
            *_build_breakdown_tables(comparison, summary),
        ],
    }


@make_tab_view("", "elements")
def show_unresolved(request: Request, comparison: Comparison, summary: Report) -> Context:
    headings = queries.read_unresolved_headings(comparison)
    table = error_tables.build_headings_table(
        "unresolved",
        f"Headings that {comparison.release or 'the vocabulary'} does not hold",
        headings,
        make_link_builder(comparison),
        ("suggested", "final", "retained"),
        MAX_UNRESOLVED_ROWS,
    )
    return {
        "headline": "These headings are compared by id, or as text. If there are many, load the "
        "MeSH year that the indexing used.",
        "elements": [replace(table, note="", total=len(headings))],
    }
