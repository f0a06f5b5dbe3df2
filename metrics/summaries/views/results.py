"""The tabs of a summary. They read stored results only."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from metrics.comparisons.views.common import READER_ROLES
from metrics.summaries import actions, pages, reports, tables
from metrics.summaries.charts import build_trend_chart
from metrics.summaries.indexing import sentences
from metrics.summaries.indexing.tables import build_complete_table
from metrics.summaries.indexing.types import Basis
from metrics.summaries.models import Summary
from metrics.summaries.pages import SummaryPage
from metrics.summaries.results import ABRIDGED_LIST_LENGTH
from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.citations.models import Journal
from mtifl_eval.core.transactions import open_snapshot
from mtifl_eval.reporting.pages import paginate_rows, render_page
from mtifl_eval.reporting.sorting import build_sort_headers

PAGE_SIZE = 25


def render_summary_page(
    template: str, has_report: bool = True
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a view of `build_context(request, shown, ...)`, which is called if there is a result."""

    def create_view(build_context: Callable[..., dict[str, Any]]) -> Callable[..., HttpResponse]:
        @allow_roles(*READER_ROLES)
        @wraps(build_context)
        def render_tab(request: Request, pk: int, **arguments: Any) -> HttpResponse:
            summaries = Summary.objects.defer("result")
            job = actions.request_update_if_stale(get_object_or_404(summaries, pk=pk))
            with open_snapshot():  # read-only, so the job is queued before it
                summary = get_object_or_404(Summary, pk=pk)
                context = pages.build_summary_context(summary, request.GET.get("compare", ""))
                context["summary_job"] = job
                if not (shown := context["shown"]):
                    return render(request, "summaries/waiting.html", context)
                context |= build_context(request, shown, **arguments)
                report = partial(reports.build_summary_report, shown, context["summary_is_stale"])
                return render_page(request, template, context, report if has_report else None)

        return render_tab

    return create_view


@allow_roles(*READER_ROLES)
def show_default_summary(request: Request) -> HttpResponse:
    return show_summary(request, actions.get_or_create_default_summary().pk)


@render_summary_page("summaries/summary.html")
def show_summary(request: Request, shown: SummaryPage) -> dict[str, Any]:
    if request.GET.get("download", "").endswith(("csv", "xlsx")):
        shown = shown.load_all_headings()
    result, builder = shown.result, shown.tables
    trend_rows = [
        row
        for row in result.rows
        if row.trends and (row.kind != "check_tag" or any(v.count for v in row.values.values()))
    ]
    trend_row = {row.key: row for row in trend_rows}.get(
        request.GET.get("trend", ""), trend_rows[0]
    )
    definition = shown.summary.get_computed_definition()
    return {
        "measures": builder.build_measures(),
        "chosen": builder.build_terms("chosen"),
        "check_tags": builder.build_terms("check_tag"),
        "collapsed": [
            builder.build_terms(kind) for kind in ("rare_check_tag", "publication_type", "rule")
        ],
        "trend_rows": trend_rows,
        "trend_row": trend_row,
        "trend": build_trend_chart(result, trend_row, shown.build_link),
        "complete": build_complete_table(result),
        "definition": definition,
        "chosen_headings": shown.summary.get_definition().headings,
        "inputs": shown.summary.get_inputs(),
        "can_split": any(group.name == "Automated" for group in result.groups),
        "omissions": sentences.describe_omissions(result),
    }


@render_summary_page("summaries/headings.html")
def list_headings(request: Request, shown: SummaryPage) -> dict[str, Any]:
    if not (comparison := shown.comparison):
        return {}
    builder = shown.tables
    bases: dict[str, Basis] = {basis: basis for basis in builder.bases}
    basis = bases.get(request.GET.get("basis", ""), builder.get_default_basis())
    under_count, over_count = comparison.discovery_counts[basis]
    default_direction = "over" if over_count and not under_count else "under"
    is_over_used = request.GET.get("direction", default_direction) == "over"
    count = comparison.discovery_counts[basis][is_over_used]
    page = paginate_rows(request, range(count), PAGE_SIZE)
    if page.end_index() > ABRIDGED_LIST_LENGTH or "download" in request.GET:
        builder = shown.load_all_headings().tables
    rows = slice(max(page.start_index() - 1, 0), page.end_index())
    table = builder.build_headings(basis, is_over_used, rows)
    return {"table": table, "page": page, "basis": basis, "is_over_used": is_over_used}


@render_summary_page("summaries/journals.html")
def list_journals(request: Request, shown: SummaryPage) -> dict[str, Any]:
    from metrics.summaries import arrays, journals  # these import NumPy

    search, sort = request.GET.get("q", "")[:200], request.GET.get("sort", "")
    stored, names = arrays.StoredArrays(shown.summary), shown.names
    found = journals.list_journals(stored, shown.compared_index, search, sort)
    base_url = reverse("summaries:journals", args=[shown.summary.pk])

    def build_link(journal_id: int, **filters: str) -> str:
        if filters or not shown.comparison:
            return shown.build_link(journal=journal_id, **filters)
        return f"{base_url}{journal_id}/?{urlencode({'compare': names[1]})}"

    page = paginate_rows(request, found, PAGE_SIZE)
    measures = [row.key for row in shown.result.rows if names[-1] in row.contrasts]
    table = journals.build_journal_table(found, page, names, measures, build_link)
    keys = [
        key for key in journals.SORT_KEYS if shown.comparison or key.startswith(("name", "ref"))
    ]
    return {
        "table": table,
        "page": page,
        "headers": build_sort_headers(table, keys, sort),
        "search": search,
        "sort": sort,
        "shared_count": sum(all(side[0] for side in each.sides) for each in found),
    }


@render_summary_page("summaries/summary_journal.html", has_report=False)
def show_journal(request: Request, shown: SummaryPage, journal_id: int) -> dict[str, Any]:
    from metrics.summaries import arrays, journals  # these import NumPy

    if not shown.comparison:
        raise Http404
    journal, names = get_object_or_404(Journal, pk=journal_id), shown.names[::-1]
    stored = arrays.StoredArrays(shown.summary)
    profile = journals.compute_journal_profile(stored, journal, [shown.compared_index, 0])

    def build_link(_: object, group: int | None = None, **filters: str) -> str:
        if group is None:
            return ""
        return shown.build_link(journal=journal_id, group=names[group], **filters)

    builder = tables.ProfileTables([profile], names, build_link, is_journal_named=True)
    # The reference comes first in charts, so that it has the same colour as in the trend chart.
    reversed_profile = profile.copy()
    reversed_profile["groups"] = profile["groups"][::-1]
    charts = tables.ProfileTables(
        [reversed_profile], shown.names, is_journal_named=True
    ).build_charts()
    return builder.build_journal_context() | {"journal": journal, "charts": charts}
