"""Views for reviewing citations and settling differences."""

import time
from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from mtifl_eval.accounts.access import Request, allow_roles, open_while_blind
from mtifl_eval.accounts.models import Role
from mtifl_eval.core.errors import UserError
from mtifl_eval.idempotency import allow_repeated_posts
from surveys.review import (
    assigning,
    blinding,
    judging,
    practice,
    queries,
    screen,
    verdicts,
)
from surveys.review.answer_form import INDEX_PATTERN, parse_answers, parse_change_set
from surveys.review.forms import StampForm
from surveys.review.models import MAX_NOTE_LENGTH, Review, ReviewAssignment, ReviewDeletedError


def _get_review(pk: int) -> Review:
    if review := Review.objects.filter(pk=pk).first():
        return review
    raise ReviewDeletedError


@open_while_blind
@allow_roles(Role.SENIOR)
def redirect_to_work(request: Request) -> HttpResponse:
    return redirect("work:index")


@open_while_blind
@allow_roles(Role.SENIOR)
@require_POST
def claim_citation(request: Request, pk: int) -> HttpResponse:
    review = _get_review(pk)
    return redirect(assigning.claim_citation(review=review, reviewer=request.user) or "work:index")


@open_while_blind
@allow_roles(Role.SENIOR)
@require_POST
def release_citation(request: Request, pk: int) -> HttpResponse:
    if not (review := _get_review(pk)).shared:
        raise Http404
    assigning.withdraw_reviewer(review=review, reviewer=request.user, actor=request.user)
    return redirect("work:index")


@allow_repeated_posts
@open_while_blind
@allow_roles(Role.SENIOR)
def show_review_screen(request: Request, pk: int, position: int) -> HttpResponse:
    if request.method == "POST":
        return _handle_save(request, lambda: _save_changes(request, pk, position))
    assignments = ReviewAssignment.objects.select_related("review", "item")
    assignment = assignments.filter(review=pk, reviewer=request.user, position=position).first()
    if not assignment:
        if Review.objects.filter(pk=pk).exists():
            raise Http404
        messages.info(request, str(ReviewDeletedError()))
        return redirect("work:index")
    review, assignment.reviewer = assignment.review, request.user

    visible = queries.get_visible_assignments(review, request.user).order_by("position")
    rows = visible.annotate(is_pending=Q(submitted_at=None)).values_list("position", "is_pending")
    is_pending = dict(rows)  # by position
    positions = list(is_pending)
    if position not in positions:
        messages.info(request, "That citation is not open to you at the moment.")
        return redirect("work:index")
    if attempt := practice.start_due_attempt(review, request.user):
        return redirect(attempt)
    index = positions.index(position)
    other_positions = positions[index + 1 :] + positions[:index]
    context = {
        "review": review,
        "assignment": assignment,
        "screen": screen.build_review_screen(assignment),
        "pmid": queries.get_visible_pmid(assignment),
        "progress": queries.count_assignments(review, request.user),
        "previous_position": positions[index - 1] if index else None,
        "next_position": positions[index + 1] if index + 1 < len(positions) else None,
        "next_pending_position": next(filter(is_pending.get, other_positions), ""),
        "is_read_only": assignment.is_read_only or review.closed_at,
        "max_note_length": MAX_NOTE_LENGTH,
        "shown": repr(time.time()),
        "previous_submission": _get_previous_submission(request, review),
    }
    return render(request, "review/citation.html", context)


def _get_previous_submission(request: Request, review: Review) -> ReviewAssignment | None:
    """Return the user's submitted assignment at the position in the query parameter `from`."""
    if not INDEX_PATTERN.fullmatch(position := request.GET.get("from", "")):
        return None
    submitted = review.assignments.filter_submitted()
    return submitted.filter(reviewer=request.user, position=position).first()


def _save_changes(request: Request, pk: int, position: int) -> str | None:
    data, reviewer = request.POST, request.user
    change_set = parse_change_set(data)
    try:
        assignment = judging.save_changes(
            change_set=change_set, review=pk, reviewer=reviewer.pk, position=position
        )
    except ReviewAssignment.DoesNotExist:
        _get_review(pk)
        raise Http404 from None
    if not change_set.submit:
        return None
    # The screen names its successor, which saves the slowest query. That page checks the blind.
    if INDEX_PATTERN.fullmatch(next_position := data.get("next_position", "")):
        return f"{reverse('review:citation', args=[pk, int(next_position)])}?from={position}"
    review = assignment.review
    next_assignment = queries.find_next_assignment(review, reviewer, after=assignment.position)
    # Not in the standing audit queue: a reviewer who stops there forfeits any claimed citation.
    if not next_assignment and review.shared and not (review.standing and review.is_audit):
        next_assignment = assigning.claim_citation(review=review, reviewer=reviewer)
    url = (
        next_assignment.get_absolute_url()
        if next_assignment
        else reverse("review:done", args=[review.pk])
    )
    return f"{url}?from={assignment.position}"


def _handle_save(request: Request, save: Callable[[], str | None]) -> HttpResponse:
    """Call `save`, which returns the next URL or None, and respond in JSON or with a redirect."""
    accepts_json = request.headers.get("Accept") == "application/json"
    try:
        next_url = save()
    except UserError as error:
        if accepts_json:
            reply: dict[str, Any] = {"error": str(error)}
            if isinstance(error, judging.SupersededChangeError):
                reply["stored"] = error.stored
            return JsonResponse(reply, status=409)
        messages.error(request, str(error))
        next_url = None
    return JsonResponse({"next": next_url}) if accepts_json else redirect(next_url or request.path)


@open_while_blind
@allow_roles(Role.SENIOR)
def show_completion(request: Request, pk: int) -> HttpResponse:
    review = get_object_or_404(Review, pk=pk)
    task = queries.get_task(review, request.user)
    if "continue" in request.GET and task.next_assignment:
        return redirect(task.next_assignment)
    context = {
        "review": review,
        "task": task,
        "previous_submission": _get_previous_submission(request, review),
    }
    return render(request, "review/done.html", context)


def _get_next_difference_url(request: Request, review: Review, after: int = 0) -> str:
    if item := queries.find_next_unsettled_item(review, request.user, after):
        return reverse("review:settle", args=[review.pk, item.pk])
    return reverse("findings:agreement", args=[review.pk])


@open_while_blind
@allow_roles(Role.SENIOR, Role.HEAD)
def redirect_to_first_difference(request: Request, pk: int) -> HttpResponse:
    review = get_object_or_404(Review, pk=pk)
    if not blinding.can_view_results(review, request.user):
        return redirect("findings:unblind", pk)
    return redirect(_get_next_difference_url(request, review))


@allow_repeated_posts
@open_while_blind
@allow_roles(Role.SENIOR, Role.HEAD)
def settle_differences(request: Request, pk: int, item_id: int) -> HttpResponse:
    if request.method == "POST":
        return _handle_save(request, lambda: _save_settlement(request, pk, item_id))
    review = get_object_or_404(Review, pk=pk)
    if not blinding.can_view_results(review, request.user):
        return redirect("findings:unblind", pk)
    item = get_object_or_404(queries.get_comparable_items(review, request.user), pk=item_id)
    blinding.record_results_access(review, request.user)
    [reviewed] = verdicts.load_reviewed_items(review.items.filter(pk=item_id))
    names = {row.reviewer_id: str(row.reviewer) for row in reviewed.assignments}
    context = {
        "review": review,
        "screen": screen.build_settlement_screen(review, item, reviewed.verdicts, names),
        "pmid": item.citation_id,
        "notes": [assignment for assignment in reviewed.assignments if assignment.note],
        "shown": repr(time.time()),
    }
    return render(request, "review/settle.html", context)


def _save_settlement(request: Request, pk: int, item_id: int) -> str | None:
    review = _get_review(pk)
    if not blinding.can_view_results(review, request.user):
        raise UserError("End your own part before you settle differences.", code="still_blind")
    if not (item := queries.get_comparable_items(review, request.user).filter(pk=item_id).first()):
        message = "This citation cannot be settled now: it waits for a reviewer or a rater."
        raise UserError(message, code="review_pending")
    answers, stamp = parse_answers(request.POST), StampForm(request.POST).get_stamp()
    judging.settle_terms(item=item, settled_by=request.user, answers=answers, stamp=stamp)
    return _get_next_difference_url(request, review, item_id) if "submit" in request.POST else None
