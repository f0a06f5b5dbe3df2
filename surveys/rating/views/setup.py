"""Views in which a section head plans a study, edits its draft and previews it."""

from dataclasses import replace
from urllib.parse import urlencode
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from more_itertools import padded, take

from mtifl_eval.accounts.access import Request, allow_roles, open_while_blind
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.citations.choices import list_journal_choices, search_choices
from mtifl_eval.citations.formats.notation import parse_heading
from mtifl_eval.citations.formats.records import Concept, Terms
from mtifl_eval.citations.models import decode_terms
from mtifl_eval.citations.queries import get_used_sources
from mtifl_eval.citations.renames import VocabularyRequiredError
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.errors import UserError
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.pages import paginate_rows, render_page
from mtifl_eval.reporting.tables import Cell, Column, Table
from surveys.rating import design
from surveys.rating.blinding import RaterNotBlind, can_view_design, is_blind
from surveys.rating.forms.planner import PlannerForm
from surveys.rating.forms.study import (
    ArmForm,
    StudyForm,
    build_arms,
    build_draft_forms,
    extract_initial,
)
from surveys.rating.items import count_by_journal
from surveys.rating.models import Study
from surveys.rating.practice import get_or_create_practice
from surveys.rating.presentation import blind_citation
from surveys.rating.presets import ArmPreset, choose_preset, list_arm_presets
from surveys.rating.queue import RatingScreenData
from surveys.rating.screen import build_screen_context
from surveys.sampling.deferral import allow_deferral, defer_large_draw
from surveys.sampling.draw import SamplingPlan

DRAFT_JOB_TITLE = "Drawing a study's citations"
EXAMPLE = (
    "An invented example: inhaled steroids for children with asthma",
    "You rate in this study, so its own citations are kept from you until it is your turn. "
    "Raters will see each of them laid out like this one.",
    Terms(
        tuple(map(parse_heading, ["Asthma/*drug therapy", "Child", "Humans", "*Steroids"])),
        (Concept("", "ciclesonide"),),
    ),
)


@open_while_blind
@allow_roles(Role.HEAD)
def show_planner(request: Request) -> HttpResponse:
    defaults = {name: field.initial for name, field in PlannerForm.base_fields.items()}
    form = PlannerForm(defaults | request.GET.dict())
    if not form.is_valid():
        return render(request, "rating/planner.html", {"form": form})
    data = form.cleaned_data
    rows = []
    for difference in sorted({0.2, 0.3, 0.4, 0.5, 0.75, 1.0, data["difference"]}):
        size, workload = form.estimate_size(difference)
        row = (difference, size, workload.per_rater, workload.hours)
        rows.append([Cell(value, bold=difference == data["difference"]) for value in row])
    columns = [
        Column("Difference", Format.DECIMAL),
        Column("Citations an arm", Format.COUNT),
        Column("Citations a rater", Format.COUNT),
        Column("Hours a rater", Format.COUNT),
    ]
    size, workload = form.estimate_size(data["difference"])
    study = {
        "size": size,
        "margin": data["difference"],
        "raters_per_item": data["raters_per_item"] or "",
        "design": "paired" if data["paired"] else "separate",
        "arms": data["arms"],
    }
    context = {
        "form": form,
        "size": size,
        "workload": workload,
        "study": urlencode(study),
        "table": Table("plan", "A smaller difference takes more work", columns, rows),
    }
    return render_page(request, "rating/planner.html", context)


@allow_roles(Role.HEAD)
@allow_deferral(DRAFT_JOB_TITLE)
def edit_draft(request: Request, pk: int | None = None) -> HttpResponse:
    user, data = request.user, request.POST.copy()
    if "as_new_draft" in data:
        data["seed"] = ""  # the same seed would draw the arms that a rater has seen
    study = _get_editable_draft(pk, user) if pk is not None else None
    vocabulary_issue, offers_new_draft = None, False
    presets, preset = [] if study else list_arm_presets(), None
    if request.method != "POST":
        query = request.GET
        preset = choose_preset(presets, query.get("preset"), query.get("design") == "paired")
        form, arms = build_draft_forms(study) if study else _build_new_forms(request, preset)
    else:
        form = StudyForm(data)
        arms = [ArmForm(data, prefix=f"arm{n}") for n in range(_parse_arm_count(data.get("arms")))]
        if "add_arm" in data or "remove_arm" in data:
            arm_initials = [
                extract_initial(arm, data) for arm in arms if arm.prefix != data.get("remove_arm")
            ]
            arm_initials += [{}] * ("add_arm" in data)
            form = StudyForm(initial=extract_initial(form, data))
            arms = [ArmForm(prefix=f"arm{n}", initial=each) for n, each in enumerate(arm_initials)]
        elif all([each.is_valid() for each in (form, *arms)]):  # noqa: C419 (validate them all)
            try:
                return _save_draft(request, form.to_design(arms, study), study)
            except VocabularyRequiredError as issue:
                vocabulary_issue = issue
            except UserError as error:
                form.add_error(None, str(error))
                offers_new_draft = isinstance(error, RaterNotBlind)
    context = {
        "study": study,
        "form": form,
        "arms": arms,
        "can_add_arm": len(arms) < design.MAX_ARMS,
        "presets": presets,
        "chosen_preset": preset,
        "offers_new_draft": offers_new_draft,
        "vocabulary_issue": vocabulary_issue,
        "has_citations": get_used_sources().exists(),
    }
    return render(request, "rating/edit.html", context)


@allow_roles(Role.HEAD)
def count_journal_citations(request: Request) -> HttpResponse:
    """List the journals that match a search, with their citations in each arm of the form."""
    data = request.GET
    forms = [ArmForm(data, prefix=f"arm{n}") for n in range(_parse_arm_count(data.get("arms")))]
    arms = build_arms(forms, []) if all(form.is_valid() for form in forms) else []
    journals = search_choices(
        list_journal_choices(), "journals", data.getlist("journals"), data.get("q", "")
    )
    ids = [int(choice.value) for choice in journals.choices]
    counts = [(name, count_by_journal(selection, ids)) for name, selection in arms]
    choices = [
        choice._replace(
            note=" · ".join(f"{name}: {sizes.get(pk, 0):,}" for name, sizes in counts),
            has_warning=any(pk not in sizes for _, sizes in counts),
        )
        for pk, choice in zip(ids, journals.choices, strict=True)
    ]
    context = {"choice_list": replace(journals, choices=choices)}
    return render(request, "rating/_journal_counts.html", context)


def _save_draft(request: Request, new_design: design.Design, study: Study | None) -> HttpResponse:
    if isinstance(new_design.citations, SamplingPlan):
        defer_large_draw(request)
    return redirect(design.save_draft(new_design, request.user, study))


def _build_new_forms(request: Request, preset: ArmPreset) -> tuple[StudyForm, list[ArmForm]]:
    """Take initial values from the query string, which the planner and a sample's page set."""
    indexers = User.objects.filter_by_role(Role.INDEXER).exclude(pk=request.user.pk)
    initial = request.GET.dict() | {"raters": [user.pk for user in indexers], "journals": []}
    count = _parse_arm_count(request.GET.get("arms"))
    initial.setdefault("design", "paired" if preset.is_paired else "separate")
    selections = padded(preset.selections, Selection(source=preset.selections[0].source))
    arms = [
        ArmForm(prefix=f"arm{n}", selection=selection)
        for n, selection in enumerate(take(count, selections))
    ]
    return StudyForm(initial=initial), arms


def _parse_arm_count(text: str | None) -> int:
    return next((n for n in range(2, design.MAX_ARMS + 1) if str(n) == text), 2)


def _get_editable_draft(pk: int, user: User) -> Study:
    study = get_object_or_404(Study, pk=pk)
    if study.has_opened:
        raise design.DesignFixed
    if not can_view_design(study, user):
        raise UserError(
            "You are a rater in this study, so another section head must change it.",
            code="rater_in_draft",
        )
    return study


@allow_roles(Role.HEAD)
@require_POST
def delete_draft(request: Request, pk: int) -> HttpResponse:
    design.delete_draft(_get_editable_draft(pk, request.user), request.user)
    messages.success(request, "The draft was deleted.")
    return redirect("rating:studies")


@allow_roles(Role.HEAD)
@require_POST
def set_detail(request: Request, pk: int) -> HttpResponse:
    study = _get_editable_draft(pk, request.user)
    design.set_shared_detail(study, request.POST.get("shared") != "no")
    return redirect(study)


@allow_roles(Role.HEAD)
@allow_deferral(DRAFT_JOB_TITLE)
@require_POST
def set_truncation(request: Request, pk: int) -> HttpResponse:
    study = _get_editable_draft(pk, request.user)
    changed = replace(design.load_design(study), truncates_lists=request.POST.get("cut") == "yes")
    return _save_draft(request, changed, study)


@allow_roles(Role.HEAD)
@require_POST
def add_practice(request: Request, pk: int) -> HttpResponse:
    return redirect(get_or_create_practice(get_object_or_404(Study, pk=pk), request.user))


@allow_roles(Role.HEAD)
def show_preview(request: Request, pk: int) -> HttpResponse:
    """Show the rating screen as raters get it, with no arm named."""
    study = get_object_or_404(Study, pk=pk)
    items = study.items.order_by("pk")
    if is_blind(study, request.user) or not items.exists():
        (title, abstract, terms), next_page = EXAMPLE, None
    else:
        page = paginate_rows(request, items, size=1)
        title, abstract, terms = page[0].title, page[0].abstract, decode_terms(page[0].terms)
        next_page = page.number % page.paginator.num_pages + 1
    screen = RatingScreenData(
        UUID(int=0), blind_citation(title, abstract, terms, study.hidden_details), 0, 0
    )
    context = build_screen_context(study, screen) | {"next_page": next_page}
    return render(request, "rating/preview.html", context)
