"""The search box's suggestions and results page. `SiteSearch` applies the roles and the blind."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from metrics.site_search.finders import MAX_TEXT_LENGTH, SiteSearch
from mtifl_eval.accounts.access import Request, allow_signed_in, open_while_blind
from mtifl_eval.reporting.pages import paginate_rows
from mtifl_eval.search.links import build_search_url

SUGGESTIONS_PER_GROUP = 3
RESULTS_PER_GROUP = 8
PAGE_SIZE = 50


def _run_search(request: Request, rows: slice, key: str = "") -> dict[str, Any]:
    text = " ".join(request.GET.get("find", "").split())[:MAX_TEXT_LENGTH]
    search = SiteSearch(text, request.user, rows)
    groups = search.find_groups(key)
    return {
        "site_search_text": text,
        "groups": groups,
        "total": sum(group.total for group in groups),
        "query_url": text and search.can_search_citations and build_search_url(text),
    }


@open_while_blind
@allow_signed_in
def show_suggestions(request: Request) -> HttpResponse:
    context = _run_search(request, slice(SUGGESTIONS_PER_GROUP))
    if not context["site_search_text"]:
        return HttpResponse()
    return render(request, "site_search/suggestions.html", context)


@open_while_blind
@allow_signed_in
def show_results(request: Request) -> HttpResponse:
    """Show the first results of every group, or with `?group=` one page of that group."""
    if key := request.GET.get("group"):
        page = paginate_rows(
            request, range(_run_search(request, slice(1), key)["total"]), PAGE_SIZE
        )
        rows = slice(max(page.start_index() - 1, 0), page.end_index())
        context = _run_search(request, rows, key) | {"page": page}
    else:
        context = _run_search(request, slice(RESULTS_PER_GROUP))
        if context["total"] == 1 and context["groups"][0].key == "pmids":
            return redirect(context["groups"][0].results[0].url)
    return render(request, "site_search/results.html", context)
