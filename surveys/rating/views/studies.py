"""Views in which a section head monitors a study and changes its state and raters."""

from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from mtifl_eval.accounts.access import Request, allow_roles, open_while_blind
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.citations.blind import is_blinded
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.view_errors import add_error_to_form, add_error_to_messages
from mtifl_eval.reporting.pages import paginate_rows, render_page
from mtifl_eval.reporting.tables import Table
from surveys.rating import balance, blind_check, blinding, lifecycle, raters, renaming
from surveys.rating.answers import RaterAnswer, load_answer
from surveys.rating.forms.study import AddRaterForm, DueForm, RenameForm
from surveys.rating.models import Assignment, EarlierAnswer, Rater, Study
from surveys.rating.queries import count_answers
from surveys.rating.views.decorators import offer_to_lift_blind, open_while_blind_in_own_study


@open_while_blind
@allow_roles(Role.HEAD)
def list_studies(request: Request) -> HttpResponse:
    rounds = "rounds" in request.GET
    studies = Study.objects.filter(is_round=rounds).defer("setup", "notes").order_by("-pk")
    page = paginate_rows(request, studies.prefetch_related("arms"))
    blind_study_ids = set(blinding.get_blind_studies(request.user).values_list("pk", flat=True))
    counted = [study for study in page if study.has_opened]
    if has_blind_work := is_blinded(request.user):
        counted = [study for study in counted if study.pk in blind_study_ids]
    counts = count_answers(counted)
    rows = [
        (
            s,
            s.pk not in blind_study_ids or blinding.can_view_design(s, request.user),
            counts.get(s.pk),
        )
        for s in page
    ]
    context = {
        "page": page,
        "rows": rows,
        "rounds": rounds,
        "has_rounds": Study.objects.filter(is_round=True).exists(),
        "has_blind_work": has_blind_work,
    }
    return render(request, "rating/studies.html", context)


@open_while_blind_in_own_study
@allow_roles(Role.HEAD)
def show_study(request: Request, pk: int) -> HttpResponse:
    study, user = get_object_or_404(Study, pk=pk), request.user
    study_raters = list(study.raters.select_related("user").order_by("user__username"))
    can_view_design = blinding.can_view_design(study, user)
    context: dict[str, Any] = {
        "study": study,
        "title": study.name if can_view_design else str(study),
        "can_view_design": can_view_design,
        "own_rater": next(
            (r for r in study_raters if r.user == user and blinding.is_blind(study, user)), None
        ),
        "raters": study_raters,
        "citations": study.items.values("citation").distinct().count(),
    }
    if can_view_design:
        context |= {"arms": study.arms.all(), "sample": study.sample}
        if study.practice:
            context["practice_count"] = study.practice.items.filter(
                is_removed=False, is_ready=True
            ).count()
    if study.has_opened:
        context["can_view_results"] = blinding.can_view_arms(study, user)
        return render(
            request, "rating/running.html", context | _get_progress_context(study, study_raters)
        )
    if study.state == Study.State.DRAFT and can_view_design:
        context |= _get_check_context(study, user)
    return render_page(request, "rating/draft.html", context)


def _get_progress_context(study: Study, study_raters: list[Rater]) -> dict[str, Any]:
    skipped = Assignment.objects.filter(rater__study=study, state=Assignment.State.SKIPPED)
    skips = dict(skipped.values_list("rater").annotate(Count("pk")))
    counts = count_answers([study])[study.pk]
    unblinded = set(study.unblindings.values_list("user", flat=True))
    return {
        "rows": [(r, skips.get(r.pk, 0), r.user_id in unblinded) for r in study_raters],
        "counts": counts,
        "is_ready_to_close": not study.closed_at and counts.done == counts.planned,
        "skipped_count": sum(skips.values()),
        "changed": EarlierAnswer.objects.filter(assignment__rater__study=study).count(),
        "overdue": study.due and study.due < timezone.localdate(),
        "sends_mail": settings.SEND_MAIL,
        "add_form": AddRaterForm(study=study),
        "due_form": DueForm(initial={"due": study.due}),
    }


def _get_check_context(study: Study, user: User) -> dict[str, Any]:
    profiles = balance.build_arm_profiles(study)
    predictors = blind_check.find_study_predictors(study)
    checks = balance.check_draft(study, profiles, predictors)
    context = {
        "checks": checks,
        "findings": sorted(
            (check for check in checks if check.tone != "good" or check.topic == "Size"),
            key=lambda check: ("bad", "warn", "info", "good").index(check.tone),
        ),
        "passed": [check for check in checks if check.tone == "good" and check.topic != "Size"],
        "blocked": any(check.tone == "bad" for check in checks),
        "warnings": sum(check.tone == "warn" for check in checks),
        "uneven": balance.list_uneven_details(study, profiles),
    }
    with suppress(blinding.BlindNotLifted):
        blinding.authorize_arm_access(study, user)
        context["table"] = balance.build_arms_table(profiles)
        context["predictor_table"] = blind_check.build_predictor_table(study, predictors)
    return context


@allow_roles(Role.HEAD)
@offer_to_lift_blind
def list_changed_answers(request: Request, pk: int) -> HttpResponse:
    """List superseded answers. Other raters' answers would bias a rater, so the blind applies."""
    study = get_object_or_404(Study.objects.exclude(opened_at=None), pk=pk)
    blinding.authorize_arm_access(study, request.user)
    earlier = EarlierAnswer.objects.filter(assignment__rater__study=study)
    earlier = earlier.select_related("assignment__rater__user").prefetch_related(
        "assignment__ratings"
    )

    def build_row(each: EarlierAnswer) -> list[Any]:
        assignment = each.assignment
        when = f"{timezone.localtime(each.replaced_at):%Y-%m-%d %H:%M}"
        answers = RaterAnswer(**each.answer), load_answer(assignment)
        descriptions = [answer.describe(study) for answer in answers]
        return [when, str(assignment.rater.user), assignment.pmid, *descriptions]

    page = paginate_rows(request, earlier)
    columns = ["Changed", "Rater", "PMID", "Was", "Is now"]
    table = Table(
        "changed-answers",
        "Earlier answers",
        columns,
        [build_row(each) for each in page],
        empty="No answer has been changed.",
        all_rows=lambda: map(build_row, earlier),
    )
    context = {"study": study, "table": table, "page": page}
    return render_page(request, "rating/changes.html", context)


@allow_roles(Role.HEAD)
def rename_study(request: Request, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    if not blinding.can_view_design(study, request.user):
        raise UserError(
            "You are a rater in this study, so another section head must rename it.",
            code="rater_in_draft",
        )
    form = RenameForm(request.POST if request.method == "POST" else None, study=study)
    if form.is_valid():
        with add_error_to_form(form):
            renaming.rename_study(
                study, form.cleaned_data["name"], form.list_arm_names(), request.user
            )
            messages.success(request, "The names are saved.")
            return redirect(study)
    context = {"form": form, "noun": "study", "name": study.name}
    return render(
        request, "accounts/rename.html", context | {"return_url": study.get_absolute_url()}
    )


STUDY_ACTIONS = {
    "open": (lifecycle.open_study, "The study is open. Its raters will find it under My work."),
    "close": (lifecycle.close_study, "The study is closed, and its verdicts can be read."),
    "reopen": (lifecycle.reopen_study, "The study is open again."),
    "unblind": (raters.lift_blind, "You are unblinded to this study, and cannot rate in it."),
}


@open_while_blind_in_own_study
@allow_roles(Role.HEAD)
@require_POST
def run_study_action(request: Request, pk: int, name: str) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    action, success_message = STUDY_ACTIONS[name]
    with add_error_to_messages(request):
        if name == "open":
            _check_can_open(request, study)
        action(study, request.user)
        messages.success(request, success_message)
        if name == "unblind" and study.has_opened:
            return redirect("results:study", pk)
    return redirect(study)


def _check_can_open(request: Request, study: Study) -> None:
    if study.has_opened:
        return
    if not blinding.can_view_design(study, request.user):
        raise UserError(
            "You are a rater in this study, so another section head must open it.",
            code="rater_in_draft",
        )
    if study.truncations and not study.is_truncated and "uncut" not in request.POST:
        raise UserError(
            "The length of the lists would reveal their arm. Cut them, or choose "
            "“Open with uncut lists”.",
            code="untruncated_lists",
        )


@open_while_blind_in_own_study
@allow_roles(Role.HEAD)
@require_POST
def set_due_date(request: Request, pk: int) -> HttpResponse:
    study, form = get_object_or_404(Study, pk=pk), DueForm(request.POST)
    if form.is_valid():
        lifecycle.set_due_date(study, form.cleaned_data["due"])
        messages.success(request, "The due date is saved.")
    else:
        messages.error(request, f"The due date was not saved. {form.errors['due'][0]}")
    return redirect(study)


@open_while_blind_in_own_study
@allow_roles(Role.HEAD)
@require_POST
def add_rater(request: Request, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    form = AddRaterForm(request.POST, study=study)
    if not form.is_valid():
        raise UserError(
            "Choose someone who does not yet rate in this study and is still blind to it.",
            code="invalid_rater",
        )
    new_user = form.cleaned_data["person"]
    count = raters.add_rater(study, new_user, request.user)
    text = f"{new_user} was added."
    if not is_blinded(request.user):  # the count depends on the arms
        text += f" Citations for them to rate: {count:,}."
    messages.success(request, text)
    return redirect(study)


@open_while_blind_in_own_study
@allow_roles(Role.HEAD)
@require_POST
def withdraw_rater(request: Request, pk: int, person: int) -> HttpResponse:
    rater = get_object_or_404(Rater, study=pk, user=person)
    waiting_count, moved_count = raters.withdraw_rater(rater, request.user)
    text = f"{rater.user} was withdrawn, and their answers stay."
    if waiting_count and not is_blinded(request.user):
        moved_count = min(moved_count, waiting_count)
        text += f" Of the {waiting_count:,} they had left, {moved_count:,} went to other raters."
        if moved_count < waiting_count:
            text += " The others already have the rest: add a rater to make those up."
    messages.success(request, text)
    return redirect(rater.study)
