"""The search page. It is open while blind, because every search excludes the hidden PMIDs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from mtifl_eval.accounts.access import Request, allow_roles, open_while_blind
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.citations import blind, queries
from mtifl_eval.citations.forms import UNKNOWN_METHOD, list_method_choices
from mtifl_eval.citations.models import Journal
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.reporting import pages
from mtifl_eval.search import exports, links, presentation, running
from mtifl_eval.search.downloads import build_download
from mtifl_eval.search.forms import SearchForm
from mtifl_eval.search.forwarding import (
    build_screening_fields,
    list_targets,
    render_forwarding_form,
)
from mtifl_eval.search.report import build_search_report
from mtifl_eval.search.running import SearchResult
from mtifl_eval.search.syntax.strategy import SYNTAX_NAMES, replace_heading

if TYPE_CHECKING:
    from mtifl_eval.search.index.execution import Matches

PAGE_SIZE = 50
MAX_JOURNALS_OFFERED = 500
MAX_MISSING_SHOWN = 200
_FORM_PARAMETERS = ("heading", "journal", "year", "method", "source", "batch", "selection")


@open_while_blind
@allow_roles(Role.ADMIN, Role.HEAD, Role.SENIOR)
def search_citations(request: Request) -> HttpResponse:
    if request.method == "POST":
        filters: dict[str, Any] = {name: request.POST.get(name) for name in _FORM_PARAMETERS}
        query = request.POST.get("q", "").replace("\r\n", "\n")
        return redirect(links.build_search_url(query, **filters))
    parameters = request.GET.copy()
    if digest := parameters.get("stored"):
        if (text := links.load_stored_query(digest)) is None:
            messages.error(request, "The query of this link is no longer kept. Paste it again.")
            return redirect("citations:search")
        parameters["q"] = text
    form = SearchForm(parameters, _list_visible_methods(request.user))
    context: dict[str, Any] = {}
    build_report = None
    if form.is_valid():
        with add_error_to_form(form):
            result = _run_search(form, request.user)
            if response := _build_alternative_response(request, form, result):
                return response
            context = _build_result_context(request, form, result)
            if result.matches and result.lines and not result.errors:
                build_report = partial(build_search_report, form, result, request.user)
    journals = list(Journal.objects.values_list("name", flat=True)[: MAX_JOURNALS_OFFERED + 1])
    context |= {
        "form": form,
        "parameter_errors": form.list_parameter_errors(),
        "journals": journals if len(journals) <= MAX_JOURNALS_OFFERED else [],
        "has_batches": queries.get_imported_batches().exists(),
        "has_hidden_pmids": blind.has_hidden_pmids(request.user),
    }
    if not build_report:
        return render(request, "search/search.html", context)
    return pages.render_page(request, "search/search.html", context, build_report)


def _list_visible_methods(user: User) -> list[tuple[str, str]]:
    """Return the choices of method, without those that only hidden citations have."""
    choices = list_method_choices()
    if not blind.has_hidden_pmids(user):
        return choices
    visible = blind.exclude_hidden(queries.get_stored_term_sets(), user, "citation")
    return [
        (value, label)
        for value, label in choices
        if visible.filter(method="" if value == UNKNOWN_METHOD else value).exists()
    ]


def _run_search(form: SearchForm, user: User) -> SearchResult:
    data = form.cleaned_data
    return running.search_citations(
        data["q"],
        form.build_selection(),
        user=user,
        syntax=data["syntax"] or None,
        without=data["without"],
        restriction=data["heading"],
    )


def _build_alternative_response(request: Request, form: SearchForm, result: SearchResult) -> Any:
    """Return a download, a form that passes the results on, or the page of a single PMID."""
    _, matches = result.find_line(request.GET.get("line"))
    if name := request.GET.get("download"):
        return None if name.startswith("report.") else build_download(name, result, matches)
    if not matches:
        return None
    if (use := request.GET.get("use")) in list_targets(request.user):
        result.require_current_index()
        return render_forwarding_form(request, form, result, use)
    if result.syntax == "pmids" and matches.count == 1 and not result.missing_pmids:
        return redirect("citations:detail", *matches.list_pmids())
    return None


class _LazyHits(Sequence[Any]):
    """Lets Django's paginator read one page of `matches`."""

    def __init__(self, matches: Matches) -> None:
        self.matches = matches

    def __len__(self) -> int:
        return self.matches.count

    def __getitem__(self, page: Any) -> Any:
        return self.matches.list_hits(page.start, page.stop - page.start)


def _iter_replacement_links(form: SearchForm, result: SearchResult) -> Iterator[tuple[str, str]]:
    """Yield each heading suggested for the first error, and the URL of the query that uses it."""
    parameters = {name: form.data.get(name) for name in (*_FORM_PARAMETERS, "syntax", "without")}
    line = next((each.line for each in result.lines if each.line.error), None)
    for name in line.error.suggestions if line and line.error else ():
        if line and (query := replace_heading(form.cleaned_data["q"], line, name)):
            yield name, links.build_search_url(query, **parameters)


def _build_result_context(
    request: Request, form: SearchForm, result: SearchResult
) -> dict[str, Any]:
    index, matches = result.find_line(request.GET.get("line"))
    methods, omitted = presentation.list_methods(result), form.cleaned_data["without"]
    failed = sorted({error.line for error in result.errors})
    linked_selection = form.cleaned_data["selection"]
    context = {
        "result": result,
        "syntax_name": SYNTAX_NAMES.get(result.syntax),
        "scope": linked_selection != Selection() and linked_selection.describe(),
        "methods": methods,
        "rows": [
            {
                "line": each.line,
                "matches": each.matches,
                "counts": [each.matches and each.matches.by_method.get(m, 0) for m in methods],
                "reason": presentation.describe_missing_count(each.line),
                "is_listed": number == index,
            }
            for number, each in enumerate(result.lines)
        ],
        "failed": failed,
        "replacements": list(_iter_replacement_links(form, result)),
        "omitted": omitted,
        "without_failed": ",".join(map(str, sorted({*failed, *omitted}))),
        "missing_pmids": result.missing_pmids[:MAX_MISSING_SHOWN],
    }
    if matches:
        page = pages.paginate_rows(request, _LazyHits(matches), PAGE_SIZE)
        trees = [each.line.node for each in result.lines[: (index or 0) + 1]]
        counts = matches.by_method
        context |= {
            "matches": matches,
            "listed_line": None if index is None else result.lines[index].line,
            "method_counts": [(name, counts[name]) for name in queries.sort_methods(counts)],
            "page": page,
            "items": presentation.build_items(exports.load_citations(page), trees),
            "targets": list_targets(request.user),
            "screening_fields": build_screening_fields(form, result, index),
        }
    return context
