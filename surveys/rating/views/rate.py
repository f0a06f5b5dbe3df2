"""A rater's pages. Their templates are given no study name, arm, PMID, journal or date."""

import time
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_POST

from mtifl_eval.accounts.access import (
    Request,
    allow_anonymous,
    allow_roles,
    allow_signed_in,
    open_while_blind,
)
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.view_errors import add_error_to_messages
from mtifl_eval.idempotency import allow_repeated_posts
from mtifl_eval.reporting.pages import paginate_rows
from surveys.practice.actions import start_next_attempt
from surveys.rating import queue
from surveys.rating.answers import AssignmentEnded, SupersededAnswer, load_answer, record_answer
from surveys.rating.blinding import RATING_ROLES, can_rate, can_view_arms, get_unfinished_raters
from surveys.rating.models import Assignment, Rater
from surveys.rating.raters import lift_blind
from surveys.rating.screen import build_form_data, build_screen_context, validate_answer_form

PENDING_ANSWER_KEY = "kept_answer"  # an answer that was posted after the sign-in expired
MAX_PENDING_LENGTH = 100_000


@open_while_blind
@allow_roles(*RATING_ROLES)
def show_next_citation(request: Request) -> HttpResponse:
    rater = queue.find_next_rater(request.user, request.GET.get("study", ""))
    # A rater learns an assignment's key only from this view, so no other has to check.
    practice = rater.study.practice if rater and not rater.done else None
    if practice and (attempt := start_next_attempt(practice, request.user)):
        return redirect(attempt)
    if rater and (screen := queue.load_next_screen(rater)):
        return render(request, "rating/rate.html", build_screen_context(rater.study, screen))
    raters = get_unfinished_raters(request.user).select_related("study")
    studies = [(rater.study_id, str(rater.study), rater.done) for rater in raters]
    return render(request, "rating/empty_queue.html", {"studies": studies})


@open_while_blind
@allow_roles(*RATING_ROLES)
def show_assignment(request: Request, key: UUID) -> HttpResponse:
    if not (assignment := _find_own_assignment(request, key)):
        return redirect("rating:next")
    if not assignment.rater.active:
        return redirect("rating:answers", assignment.rater.study_id)
    form_data: QueryDict = QueryDict(request.session.get(PENDING_ANSWER_KEY, ""))
    notice = ""
    if form_data.get("assignment") == str(key):
        del request.session[PENDING_ANSWER_KEY]
        notice = "Your answer was kept while you signed in. It is not saved yet."
    else:
        form_data = build_form_data(load_answer(assignment))
        if assignment.answered_at:
            notice = f"You have {assignment.state} this one. Saving changes your answer."
    return _render_screen(request, assignment, form_data, notice)


@open_while_blind
@allow_roles(*RATING_ROLES)
def show_previous_assignment(request: Request, key: UUID) -> HttpResponse:
    if not (assignment := _find_own_assignment(request, key)):
        return redirect("rating:next")
    previous = (
        queue.get_answered_assignments(assignment.rater)
        .filter(position__lt=assignment.position)
        .first()
    )
    return redirect(previous or assignment)


@allow_repeated_posts
@allow_anonymous  # so that an answer can be stored in the session until the user signs in again
def submit_answer(request: Request) -> HttpResponse:
    """Save one answer. A JSON response includes the next citation."""
    accepts_json = request.headers.get("Accept") == "application/json"
    if not request.user.is_authenticated:
        return HttpResponse(status=401) if accepts_json else _store_answer_and_redirect(request)
    if not can_rate(request.user):
        raise PermissionDenied
    if request.method != "POST":
        return redirect("rating:next")
    key = _parse_assignment_key(request)
    assignment = queue.find_assignment(request.user, key) if key else None
    try:
        if not assignment:
            raise AssignmentEnded("That citation is no longer yours to rate, so nothing was saved.")
        _save_answer(assignment, request.POST)
    except UserError as error:
        link = _get_recovery_link(error, key)
        if accepts_json:
            return JsonResponse({"error": str(error), "link": link}, status=409)
        if assignment and not link:
            return _render_screen(request, assignment, request.POST, str(error), status=409)
        return render(request, "rating/rejected.html", {"error": error, "link": link}, status=409)

    rater = assignment.rater
    next_screen = queue.load_next_screen(rater) if rater.active else None
    if not next_screen:
        url = reverse("rating:answers", args=[rater.study_id])
        return JsonResponse({"url": url}) if accepts_json else redirect(url)
    url = reverse("rating:rate", args=[next_screen.key])
    if not accepts_json:
        return redirect(url)
    html = render_to_string(
        "rating/_citation.html",
        {"citation": next_screen.citation, "objections": (), "is_read_only": False},
    )
    fields = {"assignment": next_screen.key, "shown": time.time()}
    progress = {"done": next_screen.done, "total": next_screen.total}
    return JsonResponse({"url": url, "html": html, **fields, **progress})


def _get_recovery_link(error: UserError, key: UUID | None) -> dict[str, str] | None:
    """Return the link to offer after `error`, or None if the user can correct it in the form."""
    if isinstance(error, SupersededAnswer):
        return {"url": reverse("rating:rate", args=[key]), "text": "See the newer answer"}
    if isinstance(error, AssignmentEnded):
        return {"url": reverse("rating:next"), "text": "Go to your remaining work"}
    return None


def _save_answer(assignment: Assignment, data: QueryDict) -> None:
    form = validate_answer_form(
        assignment.rater.study, data, lambda: queue.load_screen(assignment).citation
    )
    answer_time = form.estimate_time()
    record_answer(assignment, form.build_answer(), form.measure_seconds(answer_time), answer_time)


def _parse_assignment_key(request: Request) -> UUID | None:
    try:
        return UUID(request.POST.get("assignment", ""))
    except ValueError:
        return None


def _store_answer_and_redirect(request: Request) -> HttpResponse:
    key, encoded = _parse_assignment_key(request), request.POST.urlencode()
    if not key or len(encoded) > MAX_PENDING_LENGTH:
        return redirect_to_login(reverse("rating:next"))
    request.session[PENDING_ANSWER_KEY] = encoded
    messages.warning(request, "Your sign-in has expired. Your answer is kept: sign in to save it.")
    return redirect_to_login(reverse("rating:rate", args=[key]))


def _find_own_assignment(request: Request, key: UUID) -> Assignment | None:
    own = Assignment.objects.select_related("rater__study").filter(rater__user=request.user)
    assignment = own.defer("rater__study__setup", "rater__study__notes").filter(key=key).first()
    if not assignment:
        messages.info(request, "That citation is not yours to rate, or is no longer.")
    return assignment


def _get_own_rater(request: Request, pk: int) -> Rater:
    """A rater who has lost their rating role must still be able to lift their blind."""
    if rater := queue.get_user_raters(request.user).filter(study=pk).first():
        return rater
    raise Http404 if can_rate(request.user) else PermissionDenied


def _render_screen(
    request: Request, assignment: Assignment, form_data: QueryDict, notice: str, status: int = 200
) -> HttpResponse:
    context = build_screen_context(assignment.rater.study, queue.load_screen(assignment), form_data)
    return render(request, "rating/rate.html", context | {"notice": notice}, status=status)


@open_while_blind
@allow_signed_in
def list_answers(request: Request, pk: int) -> HttpResponse:
    """List the user's own answers in the study `pk`, with links to change them."""
    rater = _get_own_rater(request, pk)
    study = rater.study
    page = paginate_rows(
        request,
        queue.get_answered_assignments(rater).select_related("item").prefetch_related("ratings"),
    )
    rows, labels = [], dict(enumerate(study.scale_labels, 1))
    for assignment in page:
        ratings = load_answer(assignment).ratings
        rows.append(
            {
                "url": assignment.get_absolute_url(),
                "title": assignment.item.title,
                "skipped": assignment.get_skip_reason_display(),
                "ratings": [
                    (q.label, labels.get(ratings.get(q.key, 0))) for q in study.asked_questions
                ],
                "comment": assignment.comment,
            }
        )
    context = {
        "study_id": pk,
        "label": str(study),
        "due": study.due,
        "questions": study.asked_questions,
        "active": rater.active,
        "done": rater.done,
        "remaining_count": rater.remaining_count,
        "other_work": queue.find_next_rater(request.user) is not None,
        "is_blind": get_unfinished_raters(request.user).filter(study=pk).exists(),
        "can_view_results": request.user.is_head and can_view_arms(study, request.user),
        "can_rate": can_rate(request.user),
        "rows": rows,
        "page": page,
    }
    return render(request, "rating/answers.html", context)


@open_while_blind
@allow_signed_in
@require_POST
def finalize_answers(request: Request, pk: int) -> HttpResponse:
    study = _get_own_rater(request, pk).study
    with add_error_to_messages(request):
        lift_blind(study, request.user, gives_up_work="give_up" in request.POST)
        messages.success(request, "Your answers are final, and the blind is lifted for you.")
    return redirect("rating:answers", pk)
