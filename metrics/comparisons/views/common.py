"""Helpers that the pages of one comparison share."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from metrics.comparisons import breakdown_tables, queries, references, sentences, updating
from metrics.comparisons.models import Comparison, TrainingFrequencies
from metrics.comparisons.reports import build_comparison_report
from metrics.scoring.report_types import Report
from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.transactions import open_snapshot
from mtifl_eval.reporting.pages import render_page

READER_ROLES = (Role.HEAD, Role.SENIOR, Role.ADMIN)
EDITOR_ROLES = (Role.HEAD, Role.ADMIN)
TABS = {
    "detail": "Overview",
    "fixes": "What to fix",
    "breakdown": "Journals and groups",
    "levels": "All measures",
    "citations": "Citations",
}

Context = dict[str, Any]


def get_comparison_or_404(pk: int) -> Comparison:
    return get_object_or_404(Comparison.objects.select_related("release", "sample"), pk=pk)


def make_tab_view(
    name: str, template: str
) -> Callable[[Callable[..., Context]], Callable[..., Any]]:
    """Turn `build_context(request, comparison, summary)` into the view of the tab `name`.

    The view shows a waiting page instead while there are no results.
    """

    def wrap_function(build_context: Callable[..., Context]) -> Callable[..., HttpResponse]:
        @allow_roles(*READER_ROLES)
        @wraps(build_context)
        @open_snapshot()
        def show_tab(request: Request, pk: int) -> HttpResponse:
            comparison = get_comparison_or_404(pk)
            summary = queries.get_summary(comparison) if updating.has_results(comparison) else None
            context = _build_base_context(comparison, summary, name)
            if not (summary and (summary["citations"] or template == "left_out")):
                return render_page(request, "comparisons/waiting.html", context)
            context |= build_context(request, comparison, summary)
            report = partial(build_comparison_report, comparison, summary)
            template_name = f"comparisons/{template}.html"
            return render_page(
                request, template_name, context, report if summary["citations"] else None
            )

        return show_tab

    return wrap_function


def _build_base_context(
    comparison: Comparison, summary: Report | None, current_tab: str
) -> Context:
    return {
        "comparison": comparison,
        "summary": summary,
        "sides": [side.describe() for side in comparison.sides],
        **get_reference_notes(comparison.sides[1]),
        "left_out": sentences.describe_exclusions(summary) if summary else {},
        "cut_off": breakdown_tables.describe_cut_off(comparison.scoring_options),
        "frequencies": TrainingFrequencies.objects.filter(pk=comparison.frequencies_id or 0).defer(
            "data"
        ),
        "job": queries.find_update_job(comparison),
        "is_current": updating.is_current(comparison),
        "tabs": [
            (label, reverse(f"comparisons:{name}", args=[comparison.pk]), name == current_tab)
            for name, label in TABS.items()
        ],
    }


def get_reference_notes(reference: Selection) -> Context:
    return {
        "reference_warning": references.get_reference_warning(reference),
        "may_include_automated": references.can_include_automated(reference),
    }


def paginate_counted_rows(request: Request, rows: Any, size: int, total: int) -> Page[Any]:
    """Like `paginate_rows`, for `rows` whose `total` is known without a COUNT query."""
    paginator = Paginator(rows, size)
    paginator.count = total
    return paginator.get_page(request.GET.get("page"))
