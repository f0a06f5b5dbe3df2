"""Several comparisons side by side."""

from functools import partial

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from metrics.comparisons import (
    actions,
    baseline_tables,
    charts,
    queries,
    sentences,
    system_tables,
    updating,
)
from metrics.comparisons.forms import SystemComparisonForm
from metrics.comparisons.models import SystemComparison
from metrics.comparisons.references import get_reference_warning
from metrics.comparisons.reports import build_side_by_side_report
from metrics.comparisons.side_by_side import System, find_baseline, list_systems
from metrics.comparisons.views.common import EDITOR_ROLES, READER_ROLES, Context
from metrics.scoring.report_types import SystemsReport, get_level
from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.core.transactions import open_snapshot
from mtifl_eval.core.view_errors import add_error_to_messages
from mtifl_eval.reporting.pages import render_page


@allow_roles(*EDITOR_ROLES)
@require_POST
def create_system_comparison(request: Request) -> HttpResponse:
    form = SystemComparisonForm(request.POST)
    comparisons = list(form.cleaned_data["comparisons"].reverse()) if form.is_valid() else []
    with add_error_to_messages(request):
        return redirect(actions.create_system_comparison(comparisons, user=request.user))
    return redirect("comparisons:list")


@allow_roles(*READER_ROLES)
@open_snapshot()
def show_system_comparison(request: Request, pk: int) -> HttpResponse:
    system_comparison = get_object_or_404(SystemComparison, pk=pk)
    level = request.GET.get("level", "heading")
    if level not in system_tables.EXACT_LEVELS:
        raise Http404
    comparisons = list(system_comparison.comparisons.select_related("release").order_by("pk"))
    warnings = {get_reference_warning(comparison.sides[1]) for comparison in comparisons}
    context: Context = {
        "system_comparison": system_comparison,
        "job": queries.find_latest_job(system_comparison.job_key),
        "waiting": [comparison for comparison in comparisons if comparison.vocabulary_issue],
        "outdated_fixed": updating.list_outdated_fixed(comparisons),
        "reference_warnings": sorted(filter(None, warnings)),
    }
    build_report = None
    if result := system_comparison.summary:
        systems = list_systems(system_comparison, comparisons)
        versions = queries.read_system_versions(comparisons, system_comparison.baseline_id)
        is_current = not system_comparison.is_stale(versions)
        context |= {
            "result": result,
            "systems": systems,
            "headline": sentences.describe_systems(result),
            "unshared_text": sentences.describe_unshared_citations(result),
            "is_current": is_current,
        }
        if result["citations"]:
            context |= _build_level_context(result, level) | _build_baseline_context(
                request, systems
            )
            build_report = partial(
                build_side_by_side_report, system_comparison, systems, is_current=is_current
            )
    return render_page(request, "comparisons/system_comparison.html", context, build_report)


def _build_level_context(result: SystemsReport, level: str) -> Context:
    def list_scores(level: str) -> list:
        scores = ((it["name"], get_level(it["levels"], level)) for it in result["systems"])
        return [(name, each) for name, each in scores if each and each["f1"] is not None]

    levels, scores = system_tables.EXACT_LEVELS, list_scores(level)
    title = f"F1 of each system: {levels[level]}"
    return {
        "levels": {key: label for key, label in levels.items() if list_scores(key)},
        "level": level,
        "chart": charts.build_f1_chart(title, scores) if scores else None,
        "table": system_tables.build_systems_table(result, level),
        "tests": system_tables.build_tests_table(result, level),
    }


def _build_baseline_context(request: Request, systems: list[System]) -> Context:
    """Return the tables of changes for the system that `?system=` names, or for the first."""
    others = {str(system.comparison.pk): system for system in systems if system.change}
    shown = others.get(request.GET.get("system", "")) or next(iter(others.values()), None)
    if not (shown and shown.change):
        return {}
    changes = [table for table in baseline_tables.build_change_tables(shown.change) if table.rows]
    return {
        "baseline": find_baseline(systems),
        "others": list(others.values()),
        "shown": shown,
        "changes": [baseline_tables.build_difference_table(shown.change), *changes],
    }


@allow_roles(*EDITOR_ROLES)
@require_POST
def handle_system_comparison_action(request: Request, pk: int) -> HttpResponse:
    system_comparison = get_object_or_404(SystemComparison, pk=pk)
    if request.POST.get("action") == "delete":
        system_comparison.delete()
        return redirect("comparisons:list")
    if request.POST.get("action") == "baseline":
        members = {str(member.pk): member for member in system_comparison.comparisons.all()}
        if not (baseline := members.get(request.POST.get("baseline", ""))):
            raise Http404
        actions.set_baseline(system_comparison, baseline, user=request.user)
    else:
        actions.request_system_comparison(system_comparison, user=request.user, update_fixed=True)
    return redirect(system_comparison)
