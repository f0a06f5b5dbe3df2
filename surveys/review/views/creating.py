"""The views that create a review."""

from functools import partial
from typing import Any

import msgspec
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.citations.forms import SelectionForm
from mtifl_eval.citations.queries import get_used_sources
from mtifl_eval.citations.renames import VocabularyRequiredError
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.text import format_count
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.mesh.queries import get_current_release
from surveys.review import actions, blinding, prefill, queries, selection
from surveys.review.answer_form import INDEX_PATTERN
from surveys.review.forms import (
    GradingSystemsForm,
    NewGradingForm,
    NewReviewForm,
    NewScreeningForm,
    PlannerForm,
)
from surveys.review.models import Kind, Review, ReviewItem
from surveys.review.terms import TermSide
from surveys.review.views.managing import get_review_link
from surveys.sampling.deferral import allow_deferral, defer_large_draw
from surveys.sampling.queries import check_sample_unseen

JOB_TITLE = "Drawing the citations of a review"


@allow_roles(Role.HEAD)
@allow_deferral(JOB_TITLE)
def create_review(request: Request, kind: str) -> HttpResponse:
    is_prefill = "prefill" in request.POST
    data = None if is_prefill else request.POST or None
    parameters = request.POST if is_prefill else request.GET
    form_class = NewScreeningForm if kind in (Kind.SCREENING, Kind.HEADING) else NewReviewForm
    form = form_class(data, kind=kind, initial=prefill.parse_initial_values(parameters))
    defaults = {"final": prefill.parse_selection(parameters)}
    if kind == Kind.ANALYSIS:
        defaults["first_line"] = prefill.choose_suggested_terms(defaults["final"].source)
    forms = {side: SelectionForm(data, prefix=side, selection=defaults[side]) for side in defaults}
    context: dict[str, Any] = {"form": form, **forms}
    if kind != Kind.ANALYSIS:
        context["planner"] = PlannerForm(request.GET if "first_rate" in request.GET else None)
    if all([each.is_valid() for each in (form, *forms.values())]):  # noqa: C419 (validate all)
        defer_large_draw(request)
        selections = {side: forms[side].build_selection() for side in forms}
        with add_error_to_form(form):
            try:
                review = _create_from_form(request, form, **selections)
                return redirect(get_review_link(review, request.user)[1])
            except VocabularyRequiredError as issue:
                context["vocabulary_issue"] = issue
    return _render_form(request, Kind(kind), context)


def _render_form(request: Request, kind: Kind, context: dict[str, Any]) -> HttpResponse:
    state = {"source_count": get_used_sources().count(), "release": get_current_release()}
    return render(request, "review/new.html", context | state | {"kind": kind})


def _create_from_form(
    request: Request, form: NewReviewForm, final: Selection, first_line: Selection | None = None
) -> Review:
    data, options = form.cleaned_data, form.build_draw_options()
    subject = form.build_subject() if isinstance(form, NewScreeningForm) else None
    heading = subject.heading if subject else None
    lacks = subject is not None and subject.side == TermSide.LACKED
    scope = [
        " against ".join(side.describe(is_complete=True) for side in (first_line, final) if side),
        f"{'lacking' if lacks else 'carrying'} {heading.name}" if heading else "",
    ]
    review_fields = _build_review_fields(request.user, data, options, scope)
    if first_line:
        pairs, review_fields["candidate_count"] = selection.draw_pairs(first_line, final, options)
        review, shortfalls = actions.create_analysis(pairs=pairs, **review_fields), []
    else:
        for reviewer in data["reviewers"]:
            check_sample_unseen(data["sample"], reviewer)
        ids, population = selection.draw_term_sets(final, options, heading, lacks=lacks)
        shortfalls = selection.describe_method_shortfalls(final, options, ids)
        review_fields |= {
            "term_set_ids": ids,
            "candidate_count": population.total(),
            "error_codes": data["error_codes"],
            "notes": [*shortfalls, *_describe_creator_knowledge(request.user, data, final)],
        }
        if subject:
            review_fields["at_random"] |= len(ids) < population.total()
            review = actions.create_screening(
                subject=subject,
                population=population if options.by_method else None,
                **review_fields,
            )
        else:
            review = actions.create_audit(**review_fields)
    _report_creation(request, review, options, shortfalls)
    return review


def _build_review_fields(
    user: User, data: dict[str, Any], options: selection.DrawOptions, scope: list[str]
) -> dict[str, Any]:
    scope = [
        *scope,
        f"from the sample “{data['sample']}”" if data["sample"] else "",
        f"from {len(data['pmids']):,} chosen PMIDs" if data["pmids"] else "",
        options.describe(),
    ]
    return {
        "name": data["name"],
        "reviewers": data["reviewers"],
        "created_by": user,
        "scope": "; ".join(filter(None, scope)) + ".",
        "at_random": data["sample"].seed is not None if data["sample"] else not data["pmids"],
    }


@allow_roles(Role.HEAD)
@allow_deferral(JOB_TITLE)
def create_grading(request: Request) -> HttpResponse:
    """Create a grading. With `?earlier=ID`, it has that grading's citations and settings."""
    data, earlier, final = request.POST or None, None, None
    form: GradingSystemsForm
    if earlier_id := request.GET.get("earlier"):
        pk = earlier_id if INDEX_PATTERN.fullmatch(earlier_id) else 0
        earlier = get_object_or_404(Review, pk=pk, kind=Kind.GRADING)
        form = GradingSystemsForm(data, initial={"systems": earlier.grading_design.systems})
    else:
        reference = prefill.parse_selection(request.GET)
        initial = prefill.parse_initial_values(request.GET)
        if (system := prefill.choose_suggested_terms(reference.source).source) != reference.source:
            initial["systems"] = [system]
        form = NewGradingForm(data, kind=Kind.GRADING, initial=initial)
        final = SelectionForm(data, prefix="final", selection=reference)
    context: dict[str, Any] = {
        "form": form,
        "final": final,
        "earlier_name": earlier and blinding.get_visible_name(earlier, request.user),
    }
    if all([form.is_valid(), not final or final.is_valid()]):
        defer_large_draw(request)
        with add_error_to_form(form):
            try:
                if earlier:
                    review = _extend_grading(request, earlier, form.cleaned_data)
                else:
                    assert final
                    assert isinstance(form, NewGradingForm)
                    review = _create_grading_from_form(request, form, final.build_selection())
                return redirect(get_review_link(review, request.user)[1])
            except VocabularyRequiredError as issue:
                context["vocabulary_issue"] = issue
    return _render_form(request, Kind.GRADING, context)


def _create_grading_from_form(request: Request, form: NewGradingForm, final: Selection) -> Review:
    data, options, design = form.cleaned_data, form.build_draw_options(), form.build_design()
    for reviewer in data["reviewers"]:
        check_sample_unseen(data["sample"], reviewer)
    scope = [
        f"the reference is {final.describe(is_complete=True)}",
        f"each system’s top {design.top_k}" if design.top_k else "",
    ]
    term_set_ids, population = selection.draw_references(final, design.systems, options)
    review = actions.create_grading(
        design=design,
        term_set_ids=term_set_ids,
        candidate_count=population.total(),
        notes=_describe_creator_knowledge(request.user, data, Selection()),
        **_build_review_fields(request.user, data, options, scope),
    )
    _report_creation(request, review, options, [])
    return review


def _extend_grading(request: Request, earlier: Review, data: dict[str, Any]) -> Review:
    term_set_ids = list(earlier.items.values_list("final", flat=True))
    review = actions.create_grading(
        name=data["name"],
        design=msgspec.structs.replace(earlier.grading_design, systems=data["systems"]),
        term_set_ids=term_set_ids,
        reviewers=data["reviewers"],
        created_by=request.user,
        scope=earlier.scope,
        at_random=earlier.at_random,
        notes=earlier.notes,
        candidate_count=earlier.candidate_count,
    )
    _report_creation(request, review, selection.DrawOptions(size=len(term_set_ids)), [])
    return review


def _describe_creator_knowledge(user: User, data: dict[str, Any], final: Selection) -> list[str]:
    """Return a caveat if `user` can audit citations whose PMIDs or method they entered."""
    can_audit = user in data["reviewers"] if data["reviewers"] else user.is_senior
    if not can_audit or not (data["pmids"] or len(final.methods) == 1):
        return []
    chosen = "PMIDs" if data["pmids"] else "indexing method"
    return [f"{user} chose the {chosen} of these citations, so was not blind as a reviewer."]


def _report_creation(
    request: Request, review: Review, options: selection.DrawOptions, shortfalls: list[str]
) -> None:
    """Add messages with the size of the new `review`, and any shortfall."""
    item_count, requested_count = review.items.count(), options.size or len(options.pmids or ())
    judged = ReviewItem.objects.filter_judged().filter(review=review)
    subject = format_count(judged_count := judged.count(), "citation")
    if review.is_grading:
        term_count = sum(len(item.terms) for item in judged.only("encoded_terms"))
        subject = f"{format_count(term_count, 'ungraded term')} on {subject}"
    messages.success(request, f"Sent {subject} to review.")
    warn = partial(messages.warning, request)
    if shortfalls and blinding.get_blind_audits(request.user).filter(pk=review.pk).exists():
        warn(
            "An indexing method has fewer citations than you asked for. "
            "The results name it once you have lifted your blind."
        )
    elif shortfalls:
        warn(" ".join(shortfalls))
    if item_count < requested_count and not (shortfalls and options.by_method):
        warn(f"You asked for {requested_count:,}, but no more have a title and these terms.")
    if review.shared and request.user.is_senior:
        assignable_count = blinding.get_assignable_items(review, request.user).count()
        if disclosed_count := judged_count - assignable_count:
            warn(
                f"You have already been shown {disclosed_count:,} of these citations, "
                "so only another senior indexer can audit them."
            )
    for row in queries.list_reviewer_progress(review):
        if row.disclosed_count:
            warn(
                f"{row.user} has already been shown {row.disclosed_count:,} of these citations, "
                "and will audit only the others."
            )
