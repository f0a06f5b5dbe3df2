from typing import Any

from django.conf import settings as site
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from metrics.comparisons.models import Comparison
from metrics.monitoring import (
    actions,
    activity,
    charts,
    overview,
    periods,
    queries,
    report,
    start,
    survey,
    tables,
)
from metrics.monitoring.forms import CloseFlagForm, MonitoringSettingsForm, PeriodForm
from metrics.monitoring.models import DashboardSnapshot, Flag, Settings, StatusLevel
from metrics.summaries import pages as summary_pages
from mtifl_eval.accounts.access import Request, allow_roles, open_while_blind
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.blind import list_blind_work
from mtifl_eval.citations.models import Journal
from mtifl_eval.citations.renames import VocabularyRequiredError
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.text import format_count
from mtifl_eval.core.transactions import open_snapshot
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.reporting.pages import CHART_BATCH_NAME, paginate_rows, render_page
from mtifl_eval.reporting.sorting import build_sort_headers
from surveys.sampling.deferral import allow_deferral, defer_large_draw

allow_heads = allow_roles(Role.HEAD)
MAX_FLAGGED_JOURNALS = 3
PAGE_SIZE = 20


def _select_dashboard(request: Request) -> dict[str, Any]:
    dashboards = queries.list_dashboards()
    by_id = {str(each.comparison_id): each for each in dashboards}
    dashboard = by_id.get(request.GET.get("comparison", ""), next(iter(dashboards), None))
    return {"dashboard": dashboard, "dashboards": dashboards}


@allow_roles(Role.HEAD, Role.ADMIN)
def show_overview(request: Request) -> HttpResponse:
    return _render_overview(request)


@allow_roles(Role.HEAD, Role.ADMIN)
@require_POST
def submit_start_step(request: Request) -> HttpResponse:
    """Load a vocabulary or import the first citations, and return to the overview to wait."""
    forms = start.StartForms.build(request.POST, request.FILES)
    if start.submit_step(request.POST.get("step", ""), forms, request.user):
        return redirect("monitoring:home")
    return _render_overview(request, forms)


def _render_overview(request: Request, forms: start.StartForms | None = None) -> HttpResponse:
    """Show the monitored journals if there are any, and otherwise the first steps and results.

    Flags and journals are for section heads, so other admins always get the latter.
    """
    context = _build_monitoring_context(request) if request.user.is_head else {}
    if context.get("f1") or context.get("rating"):
        context |= _build_journal_list(request, context["dashboard"])
        return render_page(request, "monitoring/home.html", context)
    context |= summary_pages.build_default_context()
    if context["shown"]:
        context["next_steps"] = start.list_next_steps(request.user, context["shown"].result)
    else:
        context |= start.build_steps_context(forms)
    context["recent_work"] = activity.list_recent_work(request.user)
    return render_page(request, "monitoring/start.html", context)


def _build_monitoring_context(request: Request) -> dict[str, Any]:
    settings, context = Settings.load(), _select_dashboard(request)
    context |= {
        "job": queries.enqueue_update_if_stale(context["dashboards"]),
        "settings": settings,
        "open_flags": queries.summarize_open_flags(MAX_FLAGGED_JOURNALS),
        "round": queries.find_open_round(),
        "waiting_comparisons": Comparison.objects.filter_awaiting_vocabulary(),
        "is_monitored": Comparison.objects.filter_monitored().exists(),
    }
    if (dashboard := context["dashboard"]) and dashboard.summaries:
        context |= overview.build_overview_context(dashboard, settings)
    return context


def _build_journal_list(request: Request, dashboard: DashboardSnapshot) -> dict[str, Any]:
    search, sort = request.GET.get("q", "")[:200], request.GET.get("sort", "status")
    status = StatusLevel.__members__.get(request.GET.get("status", "").upper())
    rows = queries.search_journal_statuses(dashboard, search=search, status=status, sort=sort)
    page = paginate_rows(request, rows, PAGE_SIZE)
    table = tables.build_journals_table(dashboard, page)
    headers = build_sort_headers(table, tables.list_sort_keys(dashboard), sort)
    filters = {"search": search, "status": status, "sort": sort}
    return {"table": table, "page": page, "headers": headers, "filters": filters}


@allow_heads
def show_period_report(request: Request) -> HttpResponse:
    """The period is `?start=` to `?end=`, or else the last whole month, quarter or year."""
    presets = periods.build_presets(timezone.localdate())
    period = presets.get(request.GET.get("period", ""), presets["month"])
    form = PeriodForm(request.GET if "start" in request.GET else None, initial=period._asdict())
    context = _select_dashboard(request)
    context |= {"form": form, "presets": presets}
    if form.is_bound and not form.is_valid():
        return render(request, "monitoring/report.html", context)
    period = periods.Period(**form.cleaned_data) if form.is_bound else period
    context["job"] = queries.enqueue_update_if_stale(context["dashboards"])
    with open_snapshot():  # read-only, so the job is queued before it
        content = report.build_period_report(period, context["dashboard"], context["job"])
    context |= {"period": period, "report": content}
    return render_page(request, "monitoring/report.html", context, build_report=lambda: content)


@allow_heads
def show_journal(request: Request, pk: int) -> HttpResponse:
    journal = get_object_or_404(Journal, pk=pk)
    job = queries.enqueue_update_if_stale(queries.list_dashboards())
    with open_snapshot():  # read-only, so the job is queued before it
        context: dict[str, Any] = _select_dashboard(request) | {"journal": journal, "job": job}
        if dashboard := context["dashboard"]:
            context |= overview.build_journal_charts(journal, dashboard)
        # The charts are a separate request, which needs none of the tables.
        if request.GET.get("download") != CHART_BATCH_NAME:
            context |= overview.build_journal_details(journal, dashboard, request.user)
    return render_page(request, "monitoring/journal.html", context)


@allow_heads
def list_flags(request: Request) -> HttpResponse:
    closed = "closed" in request.GET
    flags = queries.list_flags().filter(closed_at__isnull=not closed)
    if closed:
        flags = flags.order_by("-closed_at")
        title, empty = "Closed flags", "No flag has been closed yet."
    else:
        title = "Open flags"
        empty = "No flag is open. The overview says how many journals have enough data to judge."
    page = paginate_rows(request, flags, PAGE_SIZE)
    table = tables.build_flags_table(title, flags, page, empty)
    context = {"table": table, "page": page, "closed": closed}
    context["waiting_comparisons"] = Comparison.objects.filter_awaiting_vocabulary()
    return render_page(request, "monitoring/flags.html", context)


@allow_heads
def show_flag(request: Request, pk: int) -> HttpResponse:
    """Show a flag on GET, and close it on POST."""
    flag = get_object_or_404(queries.list_flags(), pk=pk)
    form = CloseFlagForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with add_error_to_form(form, "note"):
            actions.close_flag(flag=flag, user=request.user, note=form.cleaned_data["note"])
            messages.success(request, f"Closed the flag on {flag.journal}.")
            return redirect("monitoring:home")
    context = {
        "flag": flag,
        "form": form,
        "evidence": tables.build_evidence_table(flag),
        "chart": charts.build_evidence_chart(flag),
        "settings": Settings.load(),
    }
    return render_page(request, "monitoring/flag.html", context)


@allow_heads
@require_POST
def acknowledge_flag(request: Request, pk: int) -> HttpResponse:
    flag = get_object_or_404(Flag, pk=pk)
    actions.acknowledge_flag(flag=flag, user=request.user)
    messages.success(request, f"Acknowledged the flag on {flag.journal}.")
    return redirect(flag if "stay" in request.POST else "monitoring:home")


@allow_heads
@allow_deferral("Drawing the citations of a review")
@require_POST
def send_to_review(request: Request, pk: int) -> HttpResponse:
    flag = get_object_or_404(Flag, pk=pk)
    if not flag.review_id:
        defer_large_draw(request)
    try:
        review = actions.send_to_review(flag=flag, user=request.user)
    except VocabularyRequiredError as issue:
        messages.error(request, f"Nothing was sent to review. {issue}. Load one here.")
        return redirect("mesh:index")
    except UserError as error:
        messages.error(request, str(error))
        return redirect(flag)
    count = format_count(review.items.count(), "citation")
    messages.success(request, f"Sent {count} of {flag.journal} to review.")
    return redirect(flag if "stay" in request.POST else "monitoring:home")


@open_while_blind
@allow_heads
def show_survey(request: Request) -> HttpResponse:
    """During blind work this shows only the switch, so that a head who rates can still pause."""
    if request.method == "POST":
        is_on = "start" in request.POST
        actions.update_settings(user=request.user, survey_on=is_on)
        messages.success(request, f"The weekly survey is {'on' if is_on else 'paused'}.")
        return redirect("monitoring:survey")
    settings = Settings.load()
    raters = survey.list_raters(settings)
    context: dict[str, Any] = {"settings": settings, "is_rater": request.user in raters}
    if blind_work := list_blind_work(request.user):
        return render(request, "monitoring/survey.html", context | {"blind_work": blind_work})
    page = paginate_rows(request, queries.list_rounds(), PAGE_SIZE)
    context |= {
        "raters": raters,
        "size": survey.compute_round_size(settings, len(raters)),
        "minutes_per_citation": survey.estimate_minutes_per_citation(),
        "current_round": survey.find_current_round(),
        "job": queries.find_unfinished_update(),
        "table": tables.build_rounds_table(page),
        "page": page,
    }
    return render_page(request, "monitoring/survey.html", context)


@allow_heads
def edit_settings(request: Request) -> HttpResponse:
    form = MonitoringSettingsForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        actions.update_settings(user=request.user, **form.cleaned_data)
        messages.success(request, "Saved. Changes to the survey apply from its next round.")
        return redirect("monitoring:settings")
    settings = Settings.load()
    is_surveyed = settings.survey_on and request.user in survey.list_raters(settings)
    context = {"form": form, "sends_mail": site.SEND_MAIL, "is_surveyed": is_surveyed}
    return render(request, "monitoring/settings.html", context)
