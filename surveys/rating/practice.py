"""Practice on the rating screen, with a study's own questions and scale."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.db import transaction
from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse

from mtifl_eval.accounts.access import Request
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.models import decode_terms
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.text import format_count
from surveys.practice.adapters import Answer, FeedbackRow, PracticeAdapter
from surveys.practice.models import PracticeItem, PracticeRound
from surveys.rating.answers import INCOMPLETE_MESSAGE, RaterAnswer
from surveys.rating.blinding import can_view_arms, can_view_design
from surveys.rating.items import build_items
from surveys.rating.models import Study
from surveys.rating.presentation import BlindedCitation, blind_citation
from surveys.rating.queue import RatingScreenData
from surveys.rating.screen import build_form_data, build_screen_context, validate_answer_form


@transaction.atomic
def get_or_create_practice(study: Study, user: User) -> PracticeRound:
    study = Study.objects.select_for_update().get(pk=study.pk)
    _authorize_editor(study, user)
    if not study.practice:
        study.practice = PracticeRound.objects.create(kind=RatingPracticeAdapter.kind)
        study.save(update_fields=["practice"])
    return study.practice


def _authorize_editor(study: Study, user: User) -> None:
    if not can_view_design(study, user):
        raise UserError(
            "You are a rater in this study, so another section head must set up its practice.",
            code="rater_edits_practice",
        )


class RatingPracticeAdapter(PracticeAdapter):
    kind = "rating"
    citation_template = "rating/_citation.html"

    def __init__(self, practice: PracticeRound) -> None:
        # The rounds of the weekly survey share one practice round.
        self.study = Study.objects.filter(practice=practice).latest("pk")
        self.work_label, self.management_url = self.study.name, self.study.get_absolute_url()
        self.work_url = reverse("rating:next")

    def authorize_editor(self, user: User) -> None:
        _authorize_editor(self.study, user)

    def find_work_pmids(self, user: User, pmids: Sequence[int]) -> set[int]:
        if not can_view_arms(self.study, user):
            return set()
        return set(self.study.items.filter(citation__in=pmids).values_list("citation", flat=True))

    def build_items(self, term_set_ids: Sequence[int]) -> list[PracticeItem]:
        return [
            PracticeItem(
                pmid=item.citation_id,
                title=item.title,
                content={"abstract": item.abstract, "terms": item.terms},
            )
            for item in (build_items([term_set_ids], [[]]).items[0] if term_set_ids else ())
        ]

    def _blind_citation(self, item: PracticeItem) -> BlindedCitation:
        abstract, terms = item.content["abstract"], decode_terms(item.content["terms"])
        return blind_citation(item.title, abstract, terms, self.study.hidden_details)

    def render_form(
        self, request: Request, item: PracticeItem, answer: Answer, context: dict[str, Any]
    ) -> HttpResponse:
        screen = RatingScreenData(UUID(int=0), self._blind_citation(item), 0, 0)
        form_data = request.POST or build_form_data(RaterAnswer(**answer))
        context = build_screen_context(self.study, screen, form_data) | context
        return render(request, "rating/practice.html", context)

    def parse_answer(self, item: PracticeItem, data: QueryDict) -> Answer:
        form = validate_answer_form(self.study, data, lambda: self._blind_citation(item))
        if (answer := form.build_answer()).skip_reason:
            raise UserError(INCOMPLETE_MESSAGE, code="incomplete_answer")
        return asdict(answer)

    def describe_answer(self, answer: Answer) -> str:
        return RaterAnswer(**answer).describe(self.study)

    def compare_answers(self, item: PracticeItem, answer: Answer) -> list[FeedbackRow]:
        given, agreed = RaterAnswer(**answer), RaterAnswer(**item.agreed_answer)
        rows = [
            self._compare_ratings(each.text, given.ratings[each.key], agreed.ratings[each.key])
            for each in self.study.asked_questions
            # A round of the weekly survey omits the IM question if it has no IM terms.
            if each.key in given.ratings and each.key in agreed.ratings
        ]
        citation = self._blind_citation(item)
        objections = [mark for mark in agreed.objections if citation.has_terms([mark])]
        for subject, given_terms, agreed_terms in (
            ("Terms objected to", given.objections, objections),
            ("Missing terms", given.missing, agreed.missing),
        ):
            if given_terms or agreed_terms:
                rows.append(_compare_terms(subject, given_terms, agreed_terms))
        return rows

    def _compare_ratings(self, subject: str, given: int, agreed: int) -> FeedbackRow:
        given_text, agreed_text = (
            f"{rating} {self.study.scale_labels[rating - 1]}" for rating in (given, agreed)
        )
        if given == agreed:
            return FeedbackRow(subject, given_text, agreed_text, "Same", "good")
        distance, direction = abs(given - agreed), "stricter" if given > agreed else "more lenient"
        verdict = f"{format_count(distance, 'point')} {direction}"
        tone = "warn" if distance == 1 else "bad"
        return FeedbackRow(subject, given_text, agreed_text, verdict, tone)

    def build_citation_context(self, item: PracticeItem) -> dict[str, Any]:
        objections = item.agreed_answer["objections"]
        citation = self._blind_citation(item)
        return {"citation": citation, "objections": objections, "is_read_only": True}


def _compare_terms(subject: str, given: list[str], agreed: list[str]) -> FeedbackRow:
    """Naming terms is optional for a rater, so the row is not scored."""

    def format_terms(marks: list[str]) -> str:
        names = (f"{mark[1:]} as a major topic" if mark[0] == "*" else mark for mark in marks)
        return "; ".join(names) or "None"

    is_same = set(map(str.casefold, given)) == set(map(str.casefold, agreed))
    verdict, tone = ("Same", "good") if is_same else ("Different", "warn")
    return FeedbackRow(
        subject, format_terms(given), format_terms(agreed), verdict, tone, is_scored=False
    )
