"""The pages of what a search loses. They count by indexing method, so the blind closes them."""

from functools import partial
from typing import Any
from urllib.parse import urlencode

import msgspec
from django.contrib import messages
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from metrics.search_loss import actions, queries
from metrics.search_loss.calculation.types import OverlapResult
from metrics.search_loss.forms import FORMS_BY_KIND
from metrics.search_loss.models import Analysis, Kind
from metrics.search_loss.presentation import build_presentation
from metrics.search_loss.presets import PRESETS, find_preset
from metrics.search_loss.report import build_loss_report
from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.forms import SelectionForm, list_method_choices
from mtifl_eval.citations.selection import Selection
from mtifl_eval.jobs.models import Job
from mtifl_eval.reporting.pages import paginate_rows, render_page
from mtifl_eval.reporting.tables import Table
from mtifl_eval.search.fields import read_linked_query
from mtifl_eval.search.forms import SearchForm
from mtifl_eval.search.links import build_search_url
from mtifl_eval.search.running import is_pmid_list

ANALYSES_PER_PAGE = 15
MAX_MISSING_SHOWN = 50


@allow_roles(Role.ADMIN, Role.HEAD, Role.SENIOR)
def create_analysis(request: Request) -> HttpResponse:
    kind = request.GET.get("kind", Kind.OVERLAP)
    if kind not in FORMS_BY_KIND:
        raise Http404
    data = request.POST if request.method == "POST" else None
    initial, selection = _read_initial_values(request.GET)
    form = FORMS_BY_KIND[kind](data, initial=initial)
    scope = None
    if kind != Kind.FIRST_LINE:
        scope = SelectionForm(data, prefix="scope", selection=selection)
    if form.is_valid() and (not scope or scope.is_valid()):
        chosen = scope.build_selection() if scope else None
        definition = form.build_definition()
        return redirect(actions.create_analysis(**definition, selection=chosen, user=request.user))
    analyses = Analysis.objects.only("name", "kind", "selection_json", "comparison")
    context = {
        "kind": kind,
        "kinds": Kind.choices,
        "form": form,
        "scope": scope,
        "is_scope_open": selection != Selection() or bool(data and scope and scope.has_changed()),
        # Without a reference, this preset equals the sensitivity-maximizing filter.
        "presets": {k: v for k, v in PRESETS.items() if scope or k != "animals-in-trials"},
        "has_comparisons": queries.list_searchable_comparisons().exists(),
        "page": paginate_rows(request, analyses, ANALYSES_PER_PAGE),
    }
    return render(request, "search_loss/new.html", context)


def _read_initial_values(parameters: QueryDict) -> tuple[dict[str, Any], Selection]:
    """Read the values of an analysis to copy, or else those of the search page and a preset."""
    if (pk := parameters.get("copy", "")).isdecimal():
        analysis = get_object_or_404(Analysis.objects.defer("citation_sets_json"), pk=pk[:18])
        initial = {name: getattr(analysis, name) for name in ("query", "reference", "comparison")}
        selection = Selection.from_json(analysis.selection_json)
    else:
        text, filters = read_linked_query(parameters), SearchForm(parameters, list_method_choices())
        initial = {"reference" if is_pmid_list(text) else "query": text}
        initial["heading"] = parameters.get("heading")
        selection = filters.build_selection() if filters.is_valid() else Selection()
    if preset := PRESETS.get(parameters.get("preset", "")):
        initial |= preset._asdict()
    return initial, selection


@allow_roles(Role.ADMIN, Role.HEAD, Role.SENIOR)
def show_analysis(request: Request, pk: int) -> HttpResponse:
    analysis = get_object_or_404(Analysis.objects.defer("citation_sets_json"), pk=pk)
    context: dict[str, Any] = {"analysis": analysis}
    if not queries.is_current(analysis):
        job = queries.find_latest_job(analysis)
        if not job or job.state == Job.State.DONE:
            job = actions.request_update(analysis=analysis, user=request.user)
        if "download" in request.GET:
            return redirect(analysis)
        return render(request, "search_loss/detail.html", context | {"job": job})
    result, list_url = analysis.result, reverse("search_loss:citations", args=[pk])
    context |= {"result": result, "preset": find_preset(analysis.query, analysis.reference)}
    context["presentation"] = build_presentation(
        result, lambda **query: f"{list_url}?{urlencode(query)}"
    )
    if isinstance(result, OverlapResult) and (pmids := result.missing_pmids):
        context["missing"] = Table("missing-pmids", "PMIDs not found", ["PMID"], list(zip(pmids)))
        context["shown_missing_pmids"] = pmids[:MAX_MISSING_SHOWN]
    return render_page(
        request, "search_loss/detail.html", context, partial(build_loss_report, analysis)
    )


@allow_roles(Role.ADMIN, Role.HEAD, Role.SENIOR)
def list_citations(request: Request, pk: int) -> HttpResponse:
    """Redirect to the search page, with the citations behind the count that `?set=` names."""
    analysis = get_object_or_404(Analysis, pk=pk)
    if not queries.is_current(analysis):
        messages.info(request, "The citations or MeSH have changed, so these are counted again.")
        return redirect(analysis)
    sets = msgspec.json.decode(analysis.citation_sets_json, type=dict[str, msgspec.Raw])
    if not (pmids := msgspec.json.decode(sets.get(request.GET.get("set", ""), b"[]"))):
        raise Http404
    query = " ".join(map(str, pmids))
    return redirect(build_search_url(query, analysis.selection, use=request.GET.get("use")))


@require_POST
@allow_roles(Role.ADMIN, Role.HEAD)
def delete_analysis(request: Request, pk: int) -> HttpResponse:
    actions.delete_analysis(analysis=get_object_or_404(Analysis, pk=pk), user=request.user)
    messages.success(request, "Deleted the analysis.")
    return redirect("search_loss:new")
