from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from metrics.review_results import agreement, analysis, audits, gradings, lists, screenings
from metrics.review_results.queries import get_citation_counts
from metrics.review_results.report import build_report
from metrics.review_results.results import ReviewResults
from mtifl_eval.accounts import audit
from mtifl_eval.accounts.access import Request, allow_roles, open_while_blind
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.blind import exclude_hidden
from mtifl_eval.reporting.pages import build_spreadsheet_response, render_page
from mtifl_eval.reporting.report import Report
from surveys.review import blinding, queries, reasons, verdicts
from surveys.review.export import iter_judgement_rows
from surveys.review.models import Review
from surveys.review.reasons import ReviewReason

View = Callable[..., HttpResponse]


@open_while_blind
@allow_roles(Role.HEAD, Role.SENIOR)
def confirm_unblinding(request: Request, pk: int) -> HttpResponse:
    """Let the user continue the review, or end their part in it and see its results."""
    review, user = get_object_or_404(Review, pk=pk), request.user
    if request.POST.get("confirm"):
        includes_queued = "includes_queued" in request.POST
        blinding.unblind_reviewer(review=review, user=user, includes_queued=includes_queued)
        has_differences = not review.shared and queries.find_next_unsettled_item(review, user)
        return redirect("review:differences" if has_differences else "findings:review", pk)
    task, is_audit_queue = queries.get_task(review, user), review.standing and review.is_audit
    has_queued = is_audit_queue and blinding.get_queued_items(user).exists()
    if task.can_view_results and not has_queued:
        return redirect("findings:review", pk)
    context = {
        "review": review,
        "name": blinding.get_visible_name(review, user),
        "can_view_results": task.can_view_results,
        "task": task,
        "status": queries.describe_progress(review, user),
        "has_part": task.must_unblind or review.assignments.filter(reviewer=user).exists(),
        "has_queued": has_queued,
    }
    return render(request, "review_results/unblind.html", context)


def require_results_access(view: View) -> View:
    """Load the review for `view`, redirecting a user who must first end their part in it."""

    @allow_roles(Role.HEAD, Role.SENIOR)
    @wraps(view)
    def check_access(request: Request, pk: int, **kwargs: str) -> HttpResponse:
        review = get_object_or_404(Review, pk=pk)
        if not blinding.can_view_results(review, request.user):
            return redirect("findings:unblind", pk)
        blinding.record_results_access(review, request.user)
        return view(request, review, **kwargs)

    return check_access


def _render_tab(
    request: Request,
    review: Review,
    template: str,
    build_report: Callable[[], Report] | None = None,
    **context: Any,
) -> HttpResponse:
    header = {"review": review, "name": review.name, "can_view_results": True}
    return render_page(request, f"review_results/{template}.html", header | context, build_report)


def build_results(review: Review, answer: ReviewReason) -> ReviewResults | None:
    """Return None if there are no results yet. `answer` is the one that a screening counts."""
    if review.is_grading:
        return gradings.build_results(review)
    if not (rows := get_citation_counts(review)):
        return None
    if review.is_screening:
        return screenings.build_results(review, rows, answer)
    return audits.build_results(review, rows) if review.is_audit else analysis.build_results(rows)


@require_results_access
def show_results(request: Request, review: Review) -> HttpResponse:
    answer = screenings.choose_counted_answer(review, request.GET.get("answer", ""))
    results = build_results(review, answer)
    return _render_tab(
        request,
        review,
        "results",
        partial(build_report, review, results) if results else None,
        results=results,
        item_count=review.items.count(),
        other_answer=reasons.NO if answer == reasons.YES else reasons.YES,
    )


@require_results_access
def list_citations(request: Request, review: Review) -> HttpResponse:
    items = exclude_hidden(review.items.all(), request.user, "citation_id")
    if review.is_grading:
        table = gradings.build_terms_table(review, gradings.load_graded_citations(review, items))
        return _render_tab(request, review, "list", tables=[table])
    build = screenings.build_citations_table if review.is_screening else lists.build_citations_table
    table = build(review, verdicts.load_reviewed_items(items))
    return _render_tab(request, review, "list", tables=[table])


@open_while_blind
@allow_roles(Role.HEAD, Role.SENIOR)
def redirect_to_corrections(request: Request, pk: int) -> HttpResponse:
    """Redirect the URL of the former tab "For developers", and those of its downloads."""
    extension = request.GET.get("download", "").rpartition(".")[2]
    query = f"?download=corrections.{extension}" if extension in ("csv", "xlsx") else ""
    return redirect(reverse("corrections:review", args=[pk]) + query)


@require_results_access
def show_agreement(request: Request, review: Review) -> HttpResponse:
    items = verdicts.load_reviewed_items(review.items.all())
    compared = agreement.list_compared_verdicts(items)
    agreed_count = sum(not verdict.is_disputed for verdict in compared)
    agreement_table = agreement.build_agreement_table(review, items)
    comparable = queries.get_comparable_items(review, request.user)
    comparable_ids = set(comparable.values_list("pk", flat=True))
    items = [reviewed for reviewed in items if reviewed.item.pk in comparable_ids]
    tables = [agreement_table, lists.build_differences_table(review, items)]
    return _render_tab(
        request,
        review,
        "agreement",
        term_count=len(compared),
        agreed_count=agreed_count,
        agreed_share=agreed_count / len(compared) if compared else None,
        unsettled_count=sum(reviewed.unsettled_count for reviewed in items),
        tables=tables,
    )


@require_results_access
def export_judgements(request: Request, review: Review, extension: str) -> HttpResponse:
    audit.record_event(
        request.user, "review.exported", f"Exported the judgements of review {review.pk}."
    )
    if review.is_grading and request.GET.get("layout") == "grades":
        items = exclude_hidden(review.items.all(), request.user, "citation_id")
        grades = gradings.iter_grades(gradings.load_graded_citations(review, items))
        name = f"grades-{review.pk}.{extension}"
        return build_spreadsheet_response(name, [gradings.EXPORT_COLUMNS, *grades])
    rows = iter_judgement_rows([review], request.user)
    return build_spreadsheet_response(f"judgements-{review.pk}.{extension}", rows)
