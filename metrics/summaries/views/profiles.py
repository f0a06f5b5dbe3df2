from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from metrics.comparisons.queries import find_latest_job
from metrics.comparisons.references import get_reference_warning
from metrics.comparisons.views.common import EDITOR_ROLES, READER_ROLES
from metrics.scoring.profiles import TERM_LABELS, JournalProfile
from metrics.summaries import actions, queries, reports, tables
from metrics.summaries.forms import ProfileForm, ProfileGroupForm
from metrics.summaries.models import Profile, ProfiledJournal
from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.citations.input_versions import read_citation_versions
from mtifl_eval.citations.models import Citation
from mtifl_eval.core.transactions import open_snapshot
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.pages import paginate_rows, render_page
from mtifl_eval.reporting.tables import Cell, Column, Table

JOURNALS_PER_PAGE = 10


@allow_roles(*EDITOR_ROLES)
def create_profile(request: Request) -> HttpResponse:
    data = request.POST or None
    groups = [ProfileGroupForm(data, prefix=prefix) for prefix in ("first", "second")]
    form = ProfileForm(data)
    if all(group_form.is_valid() for group_form in (*groups, form)):
        named = [(group.cleaned_data["name"], group.build_selection()) for group in groups]
        with add_error_to_form(form):
            return redirect(actions.create_profile(named, user=request.user, **form.cleaned_data))
    return render(request, "summaries/new.html", {"groups": groups, "form": form})


@allow_roles(*EDITOR_ROLES)
@require_POST
def handle_profile_action(request: Request, pk: int) -> HttpResponse:
    profile = get_object_or_404(Profile, pk=pk)
    if request.POST.get("action") == "delete":
        profile.delete()
        return redirect("profiles:list")
    actions.request_update(profile=profile, user=request.user)
    return redirect(profile)


def _build_base_context(pk: int) -> dict[str, Any]:
    profile = get_object_or_404(Profile, pk=pk)
    unnamed_groups = [group for group in profile.groups if not group.source]
    return {
        "profile": profile,
        "job": find_latest_job(profile.job_key),
        "is_current": not profile.is_stale(read_citation_versions()),
        "has_any_source": any(map(get_reference_warning, unnamed_groups)),
        "groups": list(
            zip(profile.labels, (group.describe() for group in profile.groups), strict=True)
        ),
        "citation_counts": tables.describe_citation_counts(profile.citation_counts, profile.labels),
    }


def _build_link(pk: int, journal: JournalProfile, **filters: object) -> str:
    """Return the URL of `journal`, or of its articles if `filters` has `group` (and `issue`)."""
    url = reverse("profiles:journal", args=[pk, journal["journal_id"]])
    return f"{url}articles/?{urlencode(filters)}" if filters else url


@allow_roles(*READER_ROLES)
@open_snapshot()
def show_profile(request: Request, pk: int) -> HttpResponse:
    context = _build_base_context(pk)
    profile = context["profile"]
    results, labels = profile.journals.values_list("result", flat=True), profile.labels
    if profile.updated_at and (first := results.first()):
        page = paginate_rows(request, results, JOURNALS_PER_PAGE)
        load_all = partial(results.iterator, 200)
        builder = tables.ProfileTables(list(page), labels, partial(_build_link, pk), load_all)
        tested_count = results.filter(is_tested=True).count()
        context |= {
            "page": page,
            "headline": tables.describe_top_journal(first, labels, tested_count),
            "charts": builder.build_charts(),
            "ranking": builder.build_ranking(),
            "collapsed": builder.build_statistics(),
            "all_issues": tables.ProfileTables([], labels, load_all=load_all).build_issues(),
        }
        build_report = partial(reports.build_profile_report, profile, not context["is_current"])
        return render_page(request, "summaries/detail.html", context, build_report)
    return render(request, "summaries/detail.html", context)


@allow_roles(*READER_ROLES)
@open_snapshot()
def show_journal(request: Request, pk: int, journal_id: int) -> HttpResponse:
    context = _build_base_context(pk)
    profile = context["profile"]
    if not profile.updated_at:
        return redirect(profile)
    journal = get_object_or_404(ProfiledJournal, profile=profile, journal=journal_id).result
    builder = tables.ProfileTables(
        [journal], profile.labels, partial(_build_link, pk), is_journal_named=True
    )
    context |= {"journal": journal} | builder.build_journal_context()
    return render_page(request, "summaries/journal.html", context)


@allow_roles(*READER_ROLES)
@open_snapshot()
def list_articles(request: Request, pk: int, journal_id: int) -> HttpResponse:
    context = _build_base_context(pk)
    profile, group = context["profile"], request.GET.get("group")
    if not profile.updated_at:
        return redirect(profile)
    journal = get_object_or_404(ProfiledJournal, profile=profile, journal=journal_id).result
    if group not in ("0", "1"):
        raise Http404
    rows = queries.list_articles(profile, int(group), journal_id, request.GET.get("issue"))
    page, labels = paginate_rows(request, rows), TERM_LABELS.values()
    table = Table(
        "articles",
        f"Articles: {profile.labels[int(group)]}",
        ["PMID", "Title", "Issue", *(Column(label, Format.COUNT) for label in labels)],
        [[Cell(pmid, Citation(pk=pmid).get_absolute_url()), *rest] for pmid, *rest in page],
        all_rows=lambda: rows,
    )
    context |= {"journal": journal, "table": table, "page": page}
    return render_page(request, "summaries/journal.html", context)
