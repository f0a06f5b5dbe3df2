"""Listing, making and removing comparisons."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from metrics.comparisons import (
    actions,
    queries,
)
from metrics.comparisons.definitions import split_into_sides
from metrics.comparisons.forms import (
    ComparisonForm,
    ComparisonSideForm,
    ScoringOptionsForm,
)
from metrics.comparisons.models import Comparison, SystemComparison
from metrics.comparisons.overlaps import SourcePair, list_overlapping_sources
from metrics.comparisons.tables import get_interval
from metrics.comparisons.views.common import EDITOR_ROLES, READER_ROLES
from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.citations.queries import get_used_sources
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.reporting.pages import paginate_rows

MAX_OFFERED_PAIRS = 6


@allow_roles(*READER_ROLES)
def list_comparisons(request: Request) -> HttpResponse:
    page = paginate_rows(request, queries.list_comparisons())
    context = {
        "page": page,
        "rows": [
            (it, it.heading_summary and get_interval(it.heading_summary, "f1")) for it in page
        ],
        "can_compare_systems": len(page) > 1 and request.user.has_role(*EDITOR_ROLES),
        "system_comparisons": SystemComparison.objects.defer("summary"),
        "has_sources": get_used_sources().exists(),
    }
    return render(request, "comparisons/list.html", context)


@allow_roles(*EDITOR_ROLES)
def create_comparison(request: Request) -> HttpResponse:
    data = request.POST or None
    sources = [source.name for source in get_used_sources()]
    pairs = list_overlapping_sources()
    suggested, reference = pairs[0] if pairs else ("", "")
    initial = {"source": request.GET.get("reference", reference)}
    final = ComparisonSideForm(data, prefix="final", initial=initial)
    others = (name for name in sources if name != final.initial["source"])
    initial = {"source": request.GET.get("suggested", suggested) or next(others, "")}
    first = ComparisonSideForm(data, prefix="first", initial=initial)
    form = ComparisonForm(data, initial={"sample": request.GET.get("sample")})
    options = ScoringOptionsForm(data, request.FILES or None)
    if first.is_valid() and final.is_valid() and form.is_valid() and options.is_valid():
        sides = first.build_selection(), final.build_selection()
        first_line, final_terms = split_into_sides(sides[0]) if sides[0] == sides[1] else sides
        with add_error_to_form(form), transaction.atomic():
            return redirect(
                actions.create_comparison(
                    first_line=first_line,
                    final=final_terms,
                    options=options.build_options(),
                    frequencies=options.save_frequencies(),
                    user=request.user,
                    **form.cleaned_data,
                )
            )
    context = {
        "first": first,
        "final": final,
        "form": form,
        "options": options,
        "has_sources": bool(sources),
        "pairs": pairs[:MAX_OFFERED_PAIRS],
        "chosen_pair": SourcePair(first["source"].value(), final["source"].value()),
    }
    return render(request, "comparisons/new.html", context)


@allow_roles(*EDITOR_ROLES)
@require_POST
def handle_comparison_action(request: Request, pk: int) -> HttpResponse:
    comparison, user = get_object_or_404(Comparison, pk=pk), request.user
    match request.POST.get("action"):
        case "delete":
            actions.delete_comparison(comparison=comparison, user=user)
            messages.success(request, f"“{comparison}” is deleted. Its term sets are untouched.")
            return redirect("comparisons:list")
        case "follow" | "fix" as action:
            actions.set_auto_update(
                comparison=comparison, auto_update=action == "follow", user=user
            )
        case _:
            actions.request_update(comparison=comparison, user=user)
    return redirect(comparison)


@allow_roles(*READER_ROLES)
def redirect_to_tab(request: Request, pk: int, tab: str) -> HttpResponse:
    """Serve the URL of a tab that is now a part of `tab`."""
    return redirect(reverse(f"comparisons:{tab}", args=[pk], query=request.GET))
