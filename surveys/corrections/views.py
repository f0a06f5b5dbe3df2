from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.db.models import Max, QuerySet, Sum
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from mtifl_eval.accounts import audit
from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.queries import CORRECTED_FORMAT, get_imported_files
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.text import format_count
from mtifl_eval.jobs.actions import enqueue_job
from mtifl_eval.jobs.models import Job
from mtifl_eval.mesh.queries import get_current_release
from mtifl_eval.reporting.pages import build_file_response, paginate_rows, render_page
from surveys.checks import queries as check_queries
from surveys.checks.forms import FindingFilterForm
from surveys.checks.models import Result
from surveys.corrections import actions, drafts, queries, tables
from surveys.corrections.forms import MAX_NOTE_LENGTH, FilterForm, SourceForm, StateForm
from surveys.corrections.models import CollectedReview, Correction, Origin, State
from surveys.corrections.proposals import Proposal, list_rule_proposals
from surveys.corrections.queries import Scope
from surveys.corrections.tasks import SOURCE_JOB_TYPE
from surveys.disclosure import match_disclosed
from surveys.review.blinding import can_view_results
from surveys.review.models import Review

View = Callable[..., HttpResponse]
CORRECTIONS_PER_PAGE = 25
FINDINGS_PER_PAGE = 100


def require_scope(view: View) -> View:
    """Pass `view` the scope of the review in the path or in `?review=`, or else of all reviews."""

    @wraps(view)
    def open_scope(request: Request, pk: int | None = None) -> HttpResponse:
        review, review_id = None, str(pk or request.GET.get("review", ""))
        if review_id:
            review = get_object_or_404(Review, pk=review_id[:18] if review_id.isdecimal() else 0)
            if not can_view_results(review, request.user):
                return redirect("findings:unblind", review.pk)
        return view(request, queries.open_scope(request.user, review))

    return open_scope


def _build_context(request: Request, scope: Scope) -> dict[str, Any]:
    """Return what every page needs, including the query that carries the filters between them."""
    query, review = request.GET.copy(), scope.review
    for name in query.keys() - FilterForm.base_fields.keys():
        del query[name]
    path = (
        reverse("corrections:review", args=[review.pk]) if review else reverse("corrections:list")
    )
    list_url = f"{path}?{query.urlencode()}".rstrip("?")
    if review:
        query["review"] = str(review.pk)
    return {"scope": scope, "review": review, "list_url": list_url, "query": query}


def _record_export(request: Request) -> None:
    audit.record_event(request.user, "corrections.exported", "Exported corrections.")


def _change_state(request: Request, corrections: QuerySet[Correction]) -> None:
    if not (form := StateForm(request.POST)).is_valid():
        message = f"Choose a state, and keep the note within {MAX_NOTE_LENGTH} characters."
        raise UserError(message, code="invalid_state_change")
    selected, state = form.select_corrections(corrections), form.cleaned_data["state"]
    if state == State.REPORTED and form.cleaned_data["last_id"] and not request.GET.get("state"):
        selected = selected.exclude(state__in=[State.FIXED, State.REJECTED])
    if not selected.exists():
        messages.warning(request, "Nothing was changed. Select the corrections to change.")
        return
    changed_count, refused_count = actions.set_state(
        corrections=selected, state=state, user=request.user, note=form.cleaned_data["note"]
    )
    messages.success(request, f"Changed {format_count(changed_count, 'correction')}.")
    if refused_count:
        subject = format_count(refused_count, "keeps its", "keep their")
        cause = "a later snapshot shows the change, or the review’s answer was changed"
        messages.warning(request, f"{subject} state, because {cause}.")


@allow_roles(Role.HEAD, Role.SENIOR)
@require_scope
def list_corrections(request: Request, scope: Scope) -> HttpResponse:
    form, review = FilterForm(request.GET, scope), scope.review
    corrections = form.filter_corrections()
    if request.method == "POST":
        if "disclose" in request.POST:
            queries.disclose_scope(scope)
        else:
            _change_state(request, corrections)
        return redirect(request.get_full_path())
    if "download" in request.GET:
        _record_export(request)
    page = paginate_rows(request, corrections.prefetch_related("source"), CORRECTIONS_PER_PAGE)
    totals = queries.count_states(scope.get_corrections())
    collected = CollectedReview.objects.filter(pk__in=scope.reviews)
    context = {
        "base": "review/detail.html" if review else "corrections/base.html",
        "name": review.name if review else "",
        "can_view_results": True,
        "form": form,
        "page": page,
        "rows": list(scope.iter_rows(page)),
        "last_id": corrections.aggregate(last=Max("pk"))["last"],
        "sheet": tables.build_sheet(scope, corrections),
        "totals": totals,
        "total": sum(totals.values()),
        "states": State.choices,
        "undisclosed_count": scope.get_undisclosed().count(),
        "unsettled_count": collected.aggregate(total=Sum("unsettled_count"))["total"],
        "has_vocabulary": bool(get_current_release()),
    }
    return render_page(request, "corrections/list.html", _build_context(request, scope) | context)


@allow_roles(Role.HEAD, Role.SENIOR)
def show_correction(request: Request, pk: int) -> HttpResponse:
    scope = queries.open_scope(request.user)
    correction = get_object_or_404(scope.get_corrections(), pk=pk)
    if request.method == "POST":
        _change_state(request, scope.get_corrections().filter(pk=pk))
        return redirect(correction)
    context = {
        "correction": correction,
        "origins": scope.origins.filter(correction=correction).order_by("pk"),
        "changes": correction.changes.select_related("changed_by").order_by("-pk"),
        "states": State.choices,
    }
    return render(request, "corrections/detail.html", context)


@allow_roles(Role.HEAD, Role.SENIOR)
@require_scope
def show_counts(request: Request, scope: Scope) -> HttpResponse:
    corrections = FilterForm(request.GET, scope).filter_corrections()
    if not request.GET.get("state"):
        corrections = corrections.exclude(state=State.REJECTED)
    rows = list(scope.iter_rows(corrections))
    context = {"count": len(rows), "tables": tables.build_count_tables(rows)}
    return render_page(request, "corrections/counts.html", _build_context(request, scope) | context)


@allow_roles(Role.HEAD, Role.SENIOR)
@require_scope
def show_message(request: Request, scope: Scope) -> HttpResponse:
    """Show a message with one source's corrections, which are the open ones unless filtered."""
    recipient = request.GET.get("to", drafts.NLM)
    if recipient not in (drafts.NLM, drafts.DEVELOPERS):
        raise Http404
    context = _build_context(request, scope)
    corrections = FilterForm(request.GET, scope).filter_corrections().exclude(state=State.REJECTED)
    if not request.GET.get("state"):
        corrections = corrections.filter(state=State.OPEN)
    corrections = drafts.filter_for_recipient(corrections, recipient)
    names = set(corrections.order_by().values_list("source__name", flat=True).distinct())
    sources = sorted(names, key=lambda name: (name != "MEDLINE", name))
    source = request.GET.get("about") or next(iter(sources), "")
    corrections = corrections.filter(source__name__in=names & {source})
    if request.method == "POST":
        _change_state(request, corrections.filter(state=State.OPEN))
        return redirect(context["list_url"])
    rows = list(scope.iter_rows(corrections))
    text = drafts.format_message(rows, recipient, source)
    if "download" in request.GET:
        _record_export(request)
        return build_file_response(
            f"corrections-{recipient}.txt", text, "text/plain; charset=utf-8"
        )
    open_ids = [row.correction.pk for row in rows if row.correction.state == State.OPEN]
    context |= {"recipient": recipient, "source": source, "sources": sources, "text": text}
    context |= {
        "count": len(rows),
        "open_count": len(open_ids),
        "last_id": max(open_ids, default=0),
    }
    return render(request, "corrections/message.html", context)


@allow_roles(Role.HEAD)
@require_scope
def create_source(request: Request, scope: Scope) -> HttpResponse:
    name = f"Corrected in review {scope.review.pk}" if scope.review else "Corrected"
    form = SourceForm(request.POST or None, initial={"name": name})
    if form.is_valid():
        enqueue_job(
            SOURCE_JOB_TYPE,
            title=f"Storing the source “{form.cleaned_data['name']}”",
            user=request.user,
            name=form.cleaned_data["name"],
            review_ids=list(scope.reviews),
            includes_rules=not scope.review,
        )
        return redirect(request.get_full_path())
    job = Job.objects.filter(type_name=SOURCE_JOB_TYPE).order_by("pk").last()
    files = get_imported_files().filter(format=CORRECTED_FORMAT).select_related("source", "batch")
    context = _build_context(request, scope) | {"form": form, "files": files.order_by("-pk")}
    context["job"] = job if job and job.state != Job.State.DONE else None
    return render(request, "corrections/source.html", context)


@allow_roles(Role.HEAD, Role.SENIOR)
def accept_violations(request: Request) -> HttpResponse:
    """List the violations that the same filters show on the Rule checks page, to accept some."""
    user, findings = request.user, Result.objects.none()
    if sources := check_queries.list_checked_sources():
        findings = FindingFilterForm(request.GET, sources=sources).filter_findings()
    findings = check_queries.filter_listed_findings(findings, user)
    page = paginate_rows(request, findings, FINDINGS_PER_PAGE)
    proposals = {
        _get_form_value(it): it for it in list_rule_proposals(page, request.GET.get("rule"))
    }
    pmids = [finding.pmid for finding in page]
    if request.method == "POST":
        chosen = [proposals[key] for key in request.POST.getlist("ids") if key in proposals]
        count = actions.accept_violations(proposals=chosen, user=user)
        messages.success(request, f"Accepted {format_count(count, 'finding')}.")
        return redirect(request.get_full_path())
    undisclosed = findings.filter(~match_disclosed(user, "pmid"), pmid__in=pmids)
    queries.disclose_pmids(user, list(undisclosed.values_list("pmid", flat=True)))
    corrections = actions.load_corrections(pmids)
    accepted = Origin.objects.filter(review=None, correction__pmid__in=pmids)
    accepted_ids = set(accepted.values_list("correction", flat=True))
    accepted_corrections = {key: it for key, it in corrections.items() if it.pk in accepted_ids}
    rows = [(key, it, accepted_corrections.get(it.identity)) for key, it in proposals.items()]
    context = {"page": page, "rows": rows, "has_unaccepted": not all(row[2] for row in rows)}
    return render(request, "corrections/accept.html", context)


def _get_form_value(proposal: Proposal) -> str:
    return f"{proposal.term_set.pk}:{proposal.edit.key}"
