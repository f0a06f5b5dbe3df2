"""A section head's pages for a practice round, and a trainee's."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from mtifl_eval.accounts.access import Request, allow_roles, open_while_blind
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.menu import assign_parent_page
from surveys.practice import actions, queries
from surveys.practice.adapters import PracticeAdapter, build_adapter
from surveys.practice.forms import PracticeItemsForm
from surveys.practice.models import PracticeAttempt, PracticeItem, PracticeRound


@allow_roles(Role.HEAD)
def edit_round(request: Request, pk: int) -> HttpResponse:
    practice, user = get_object_or_404(PracticeRound, pk=pk), request.user
    adapter = build_adapter(practice)
    adapter.authorize_editor(user)
    assign_parent_page(request, adapter.management_url)
    form = PracticeItemsForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with add_error_to_form(form, "pmids"):
            data = form.cleaned_data
            actions.add_items(practice, data["pmids"], source=data["source"], user=user)
            return _redirect_to_unready_item(practice, user)
    items = list(queries.get_visible_items(practice, user))
    pmids = [item.pmid for item in items]
    actions.record_disclosures(user, pmids)
    work_pmids = adapter.find_work_pmids(user, pmids)
    context = {
        "adapter": adapter,
        "form": form,
        "rows": [
            (item, adapter.describe_answer(item.agreed_answer), item.pmid in work_pmids)
            for item in items
        ],
        "ready_count": sum(item.is_ready and item.pmid not in work_pmids for item in items),
        "trainees": queries.list_trainee_progress(practice, adapter),
    }
    return render(request, "practice/round.html", context)


def _redirect_to_unready_item(practice: PracticeRound, user: User) -> HttpResponse:
    item = queries.get_visible_items(practice, user).filter(is_ready=False).first()
    return redirect(item or practice)


def _get_editable_item(pk: int, user: User) -> tuple[PracticeItem, PracticeAdapter]:
    practice = get_object_or_404(PracticeRound, items=pk)
    adapter = build_adapter(practice)
    adapter.authorize_editor(user)
    return get_object_or_404(queries.get_visible_items(practice, user), pk=pk), adapter


@allow_roles(Role.HEAD)
def edit_agreed_answer(request: Request, pk: int) -> HttpResponse:
    item, adapter = _get_editable_item(pk, request.user)
    actions.record_disclosures(request.user, [item.pmid])
    context: dict[str, Any] = {"edited_item": item}
    if request.method == "POST":
        try:
            actions.save_agreed_answer(item, adapter.parse_answer(item, request.POST))
            return _redirect_to_unready_item(item.round, request.user)
        except UserError as error:
            context["notice"] = str(error)
    return adapter.render_form(request, item, item.agreed_answer, context)


@allow_roles(Role.HEAD)
@require_POST
def remove_item(request: Request, pk: int) -> HttpResponse:
    item, _ = _get_editable_item(pk, request.user)
    actions.remove_item(item)
    messages.success(request, f"PMID {item.pmid} was removed from the practice round.")
    return redirect(item.round)


@open_while_blind
@allow_roles(Role.INDEXER, Role.SENIOR)
def show_attempt(request: Request, key: UUID) -> HttpResponse:
    """Show a practice citation or, once it is answered, the feedback. Neither has its PMID."""
    user = request.user
    attempt = get_object_or_404(PracticeAttempt, key=key, user=user)
    item, practice = attempt.item, attempt.item.round
    adapter = build_adapter(practice)
    attempts = queries.get_attempts(practice, user)
    available_count = queries.get_available_items(practice, user).count()
    context: dict[str, Any] = {
        "number": attempts.filter(pk__lt=attempt.pk).count() + 1,
        "item_count": attempts.exclude(pk=attempt.pk).count() + 1 + available_count,
    }
    if attempt.answered_at:
        context |= adapter.build_citation_context(item) | {
            "citation_template": adapter.citation_template,
            "feedback_rows": adapter.compare_answers(item, attempt.answer),
            "explanation": item.agreed_answer.get("comment"),
            "work_url": adapter.work_url,
        }
        return render(request, "practice/feedback.html", context)
    if request.method == "POST":
        try:
            actions.record_attempt_answer(attempt, adapter.parse_answer(item, request.POST))
            return redirect(attempt)
        except UserError as error:
            context["notice"] = str(error)
    return adapter.render_form(request, item, {}, context)
