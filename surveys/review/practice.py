"""Practice on the review screen, with a review's own question and answers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.db import transaction
from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse

from mtifl_eval.accounts.access import Request
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.formats.records import Heading
from mtifl_eval.citations.models import TermSet
from mtifl_eval.citations.selection import Selection, select_term_sets
from mtifl_eval.core.errors import UserError
from surveys.practice.actions import start_next_attempt
from surveys.practice.adapters import Answer, FeedbackRow, PracticeAdapter
from surveys.practice.models import PracticeAttempt, PracticeItem, PracticeRound
from surveys.review import blinding, judging, pooling, reasons, screen
from surveys.review.answer_form import parse_change_set
from surveys.review.items import Subject, TermSetPair, build_items
from surveys.review.models import MAX_NOTE_LENGTH, Judgement, Kind, Review, ReviewItem, lock_review
from surveys.review.terms import ScreeningSubject, Term, TermSide
from surveys.review.verdicts import TermAnswer, get_default_answer


@transaction.atomic
def get_or_create_practice(review: Review) -> PracticeRound:
    review = lock_review(review)
    if not review.practice:
        review.practice = PracticeRound.objects.create(kind=ReviewPracticeAdapter.kind)
        review.save(update_fields=["practice"])
    return review.practice


def start_due_attempt(review: Review, user: User) -> PracticeAttempt | None:
    """Return the next practice attempt of `user`, unless they have submitted work in `review`."""
    if not review.practice or review.assignments.filter_submitted().filter(reviewer=user).exists():
        return None
    return start_next_attempt(review.practice, user)


class ReviewPracticeAdapter(PracticeAdapter):
    """An answer has a "comment", and "judgements": each answered term with its answer."""

    kind = "review"
    citation_template = "review/_practice_citation.html"

    def __init__(self, practice: PracticeRound) -> None:
        self.review = Review.objects.get(practice=practice)
        self.work_label = self.review.blind_name
        self.management_url = reverse("review:manage", args=[self.review.pk])
        self.work_url = reverse("review:done", args=[self.review.pk]) + "?continue=on"

    def authorize_editor(self, user: User) -> None:
        """Allow any section head. The round's pages are closed to one who has blind work."""

    def find_work_pmids(self, user: User, pmids: Sequence[int]) -> set[int]:
        if self.review.is_audit and not blinding.can_view_results(self.review, user):
            return set()
        return set(self.review.items.filter(citation__in=pmids).values_list("citation", flat=True))

    def build_items(self, term_set_ids: Sequence[int]) -> list[PracticeItem]:
        if self.review.is_grading:
            items = pooling.build_pooled_items(term_set_ids, self.review.grading_design)
        else:
            items = build_items(self._list_pairs(term_set_ids), self._get_subject())
        return [
            PracticeItem(
                pmid=item.citation_id,
                title=item.title,
                content={"abstract": item.abstract, "terms": item.encoded_terms},
            )
            for item in items
            if item.terms
        ]

    def _list_pairs(self, final_ids: Sequence[int]) -> list[TermSetPair]:
        """Pair `final_ids`, in an analysis, with first lines from the source that it uses."""
        if self.review.is_audit:
            return [(None, pk) for pk in final_ids]
        sources = self.review.items.values_list("first_line__source__name", "final__source__name")
        first_source, final_source = sources.latest("pk")
        selection = Selection(
            source=first_source, snapshot="earliest" if first_source == final_source else "latest"
        )
        ids_by_pmid = dict(TermSet.objects.filter(pk__in=final_ids).values_list("citation", "pk"))
        first_lines = select_term_sets(selection).filter(citation__in=list(ids_by_pmid))
        return [(pk, ids_by_pmid[pmid]) for pmid, pk in first_lines.values_list("citation", "pk")]

    def _get_subject(self) -> Subject:
        if not self.review.has_one_answer:
            return None
        term = self.review.items.all()[0].terms[0]
        heading = Heading(term.id, term.name) if term.is_heading else None
        if self.review.kind == Kind.HEADING:
            return heading
        return ScreeningSubject(self.review.question, term.side, heading, self.review.shows_terms)

    def _build_review_item(self, item: PracticeItem) -> ReviewItem:
        abstract, terms = item.content["abstract"], item.content["terms"]
        return ReviewItem(title=item.title, abstract=abstract, encoded_terms=terms)

    def render_form(
        self, request: Request, item: PracticeItem, answer: Answer, context: dict[str, Any]
    ) -> HttpResponse:
        if request.POST:
            answer = self._read_valid_part(item, request.POST)
        review_item = self._build_review_item(item)
        context |= {
            "review": self.review,
            "screen": screen.build_answer_screen(
                self.review, review_item, _list_judgements(answer)
            ),
            "comment": answer.get("comment", ""),
            "max_note_length": MAX_NOTE_LENGTH,
        }
        return render(request, "review/practice.html", context)

    def _build_answer(self, item: PracticeItem, change_set: judging.ChangeSet) -> Answer:
        review_item = self._build_review_item(item)
        judgements = [
            {"key": term.key, "name": term.name, "side": term.side.value, **answer._asdict()}
            for term, answer in judging.resolve_unsaved_changes(
                self.review, review_item, change_set
            )
        ]
        return {"judgements": judgements, "comment": change_set.note or ""}

    def _read_valid_part(self, item: PracticeItem, data: QueryDict) -> Answer:
        """Return the answer in a refused form, without any added term that is invalid."""
        answer: Answer = {"comment": data.get("note", "")}
        with suppress(UserError):
            change_set = parse_change_set(data)
            answer = self._build_answer(item, change_set._replace(missed={}))
            for name, missed in list(change_set.missed.items())[: judging.MAX_MISSED_TERMS]:
                with suppress(UserError):
                    added = self._build_answer(item, judging.ChangeSet(missed={name: missed}))
                    answer["judgements"] += added["judgements"]
        return answer

    def parse_answer(self, item: PracticeItem, data: QueryDict) -> Answer:
        answer = self._build_answer(item, parse_change_set(data))
        answered_keys = {row.term for row in _list_judgements(answer) if row.reason}
        for term in self._build_review_item(item).terms:
            if term.needs_answer and term.key not in answered_keys:
                raise UserError(f"{term.name} still needs an answer.", code="answer_required")
        if "submit" not in data:
            message = "Your answers are not saved yet. Use the button below when you have finished."
            raise UserError(message, code="answer_not_submitted")
        return answer

    def describe_answer(self, answer: Answer) -> str:
        labels = [
            label if row["side"] == TermSide.QUESTION else f"{row['name']}: {label}"
            for row in answer.get("judgements", ())
            for label in [self._describe(row["side"], TermAnswer(row["reason"], row["critical"]))]
        ]
        return "; ".join(labels) or "Nothing is wrong or missing"

    def _describe(self, side: TermSide, answer: TermAnswer) -> str:
        return screen.describe_answer(self.review, side, answer)

    def compare_answers(self, item: PracticeItem, answer: Answer) -> list[FeedbackRow]:
        given, agreed = _list_judgements(answer), _list_judgements(item.agreed_answer)
        terms = {it.key: it for it in self._build_review_item(item).terms if it.is_judged}
        terms |= screen.collect_missed_terms([*given, *agreed])
        given_by_key, agreed_by_key = (
            {row.term: TermAnswer(row.reason, row.critical) for row in rows}
            for rows in (given, agreed)
        )
        rows = [
            self._compare(term, given_by_key.get(key, default), agreed_by_key.get(key, default))
            for key, term in terms.items()
            for default in [get_default_answer(term)]
        ]
        return sorted(rows, key=lambda row: row.tone == "good")

    def _compare(self, term: Term, given: TermAnswer, agreed: TermAnswer) -> FeedbackRow:
        verdict, tone = "Different", "bad"
        if given == agreed:
            verdict, tone = "Same", "good"
        elif self.review.is_screening:  # reasons are optional
            if len({reasons.get_screening_answer(it.reason) for it in (given, agreed)}) == 1:
                verdict, tone = "Same answer", "good"
        elif self.review.is_grading:
            difference = int(given.reason) - int(agreed.reason)
            verdict = f"{abs(difference)} {'higher' if difference > 0 else 'lower'}"
            tone = "warn" if abs(difference) == 1 else "bad"
        elif given.reason == agreed.reason:
            verdict, tone = "Same reason", "warn"
        labels = self._describe(term.side, given), self._describe(term.side, agreed)
        return FeedbackRow(term.name + term.subheadings, *labels, verdict, tone)

    def build_citation_context(self, item: PracticeItem) -> dict[str, Any]:
        return {"title": item.title, "abstract": item.content["abstract"]}


def _list_judgements(answer: Answer) -> list[Judgement]:
    return [
        Judgement(
            term=row["key"],
            reason=row["reason"],
            critical=row["critical"],
            missed_name=row["name"] if row["side"] == TermSide.MISSED else "",
        )
        for row in answer.get("judgements", ())
    ]
