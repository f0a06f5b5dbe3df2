"""Lists the citations of a comparison, and sends them to review."""

from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from metrics.comparisons import drilldown, queries, reviewing, updating
from metrics.comparisons.citation_counts import build_citation_counts_table
from metrics.comparisons.forms import SendToReviewForm
from metrics.comparisons.models import Comparison, ExcludedCitation
from metrics.comparisons.views.common import (
    Context,
    get_comparison_or_404,
    make_tab_view,
    paginate_counted_rows,
)
from metrics.scoring.exclusions import EXCLUSION_REASONS
from metrics.scoring.names import MAIN_REMOVAL_GROUPS, REMOVAL_GROUPS
from metrics.scoring.report_types import Report
from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.models import Citation
from mtifl_eval.citations.renames import VocabularyRequiredError
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.text import format_count
from mtifl_eval.core.transactions import open_snapshot
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.reporting.tables import Cell, Table
from surveys.sampling.deferral import allow_deferral, defer_large_draw

CITATIONS_PER_PAGE = 10


def _list_trait_choices(summary: Report) -> dict[str, str]:
    groups = MAIN_REMOVAL_GROUPS if summary["deleted"] else ()
    return {"": "All", "changed": "Changed"} | {key: REMOVAL_GROUPS[key].label for key in groups}


@make_tab_view("citations", "citations")
def list_citations(request: Request, comparison: Comparison, summary: Report) -> Context:
    citation_filter = drilldown.CitationFilter.from_query(comparison, request.GET)
    rows = citation_filter.select_rows()
    counts = build_citation_counts_table(summary, lambda: drilldown.iter_count_rows(rows))
    if "download" in request.GET:
        return {"counts": counts}
    from metrics.comparisons.annotations import annotate_citations

    sortable = citation_filter.max_citation_count <= queries.MAX_SORTED_CITATIONS
    worst_first = sortable and request.GET.get("order") == "low"
    pmids: Any = citation_filter.list_pmids()
    if worst_first:
        ordered = rows.order_by(queries.build_f1_expression("final_count"), "citation")
        pmids = ordered.values_list("citation", flat=True)
    total = citation_filter.count_citations()
    page = paginate_counted_rows(request, pmids, CITATIONS_PER_PAGE, total)
    page_pmids = list(map(int, page))
    related = comparison.compared.select_related("citation", "journal", "first_line", "final")
    page_rows = sorted(
        related.filter(citation__in=page_pmids), key=lambda row: page_pmids.index(row.citation_id)
    )
    return {
        "citation_filter": citation_filter,
        "title": format_count(total, "citation")
        + citation_filter.description.removeprefix("Citations"),
        "marked_keys": list(filter(None, [citation_filter.heading, citation_filter.swapped_for])),
        "marked_reasons": drilldown.TRAIT_MEMBERS.get(citation_filter.trait, ()),
        "traits": _list_trait_choices(summary),
        "citations": annotate_citations(comparison, page_rows),
        "counts": counts,
        "page": page,
        "sortable": sortable,
        "worst_first": worst_first,
    }


@make_tab_view("citations", "left_out")
def list_excluded_citations(request: Request, comparison: Comparison, summary: Report) -> Context:
    reason = request.GET.get("why", "")
    if reason not in EXCLUSION_REASONS:
        raise Http404
    rows = ExcludedCitation.objects.filter(comparison=comparison, reason=reason)
    titles = rows.order_by("citation").values_list("citation", "citation__title")
    page = paginate_counted_rows(request, titles, 50, summary["left_out"][reason])
    table = Table(
        "left-out",
        f"Left out: citations {EXCLUSION_REASONS[reason]}",
        ["PMID", "Title"],
        [[Cell(pmid, Citation(pk=pmid).get_absolute_url()), title or None] for pmid, title in page],
        all_rows=lambda: titles.iterator(5_000),
    )
    return {"table": table, "page": page}


@allow_roles(Role.HEAD)
@allow_deferral("Drawing the citations of a review")
def send_to_review(request: Request, pk: int) -> HttpResponse:
    values = request.GET.getlist("pmid")
    pmids = sorted({int(value) for value in values if value.isdecimal() and len(value) < 10})
    with open_snapshot():
        comparison = get_comparison_or_404(pk)
        if not updating.has_results(comparison):
            raise UserError(
                "This comparison has no results at the moment, so nothing was sent.",
                code="comparison_has_no_results",
            )
        citation_filter = drilldown.CitationFilter.from_query(comparison, request.GET)
        rows, description = citation_filter.select_rows(), citation_filter.description
        if pmids:
            rows = rows.filter(citation__in=pmids)
            description = f"Chosen citations ({', '.join(map(str, pmids))})"
        initial = {"name": f"Review of {comparison}"[:200]}
        form = SendToReviewForm(request.POST or None, has_pmids=bool(pmids), initial=initial)
        selected = None
        if form.is_valid():
            if not pmids:
                defer_large_draw(request)
            with add_error_to_form(form):
                plan = form.get_plan()
                selected = reviewing.select_citations(comparison, rows, description, plan)
    context = {"comparison": comparison, "form": form, "description": description, "pmids": pmids}
    if selected:
        name, reviewers = form.cleaned_data["name"], form.cleaned_data["reviewers"]
        with add_error_to_form(form):
            try:
                review = reviewing.send_to_review(selected, name, reviewers, request.user)
                return redirect("findings:review", review.pk)
            except VocabularyRequiredError as issue:
                context["vocabulary_issue"] = issue
    return render(request, "comparisons/send.html", context)
