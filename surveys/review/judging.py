"""Saves judgements and settlements. Each change sets a value, so repeating it has no effect."""

from collections.abc import Mapping
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from mtifl_eval.accounts.models import User
from mtifl_eval.citations.formats.records import Heading
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.mesh.resolution import TermKeyResolver
from mtifl_eval.mesh.vocabulary import Vocabulary
from surveys.review import answer_sql, reasons, verdicts
from surveys.review.models import (
    MAX_NAME_LENGTH,
    MAX_NOTE_LENGTH,
    Review,
    ReviewAssignment,
    ReviewItem,
    Settlement,
)
from surveys.review.ordering import NOTE_KEY, Stamp, update_stamp
from surveys.review.terms import Term, TermSide
from surveys.review.verdicts import NO_ANSWER, TermAnswer, TermVerdict

MAX_MISSED_TERMS = 50
READ_ONLY_MESSAGE = "Your answers are final: you have ended your part, or a difference was settled."
CRITICAL_SIDES = (TermSide.ADDED, TermSide.MISSED)

TermChange = tuple[Term, TermAnswer]


class ChangeSet(NamedTuple):
    """Changes to one assignment. An answer with no reason and no critical mark deletes the row."""

    answers: Mapping[int, TermAnswer] = {}  # by index in `item.terms`
    missed: Mapping[str, TermAnswer] = {}  # by the term name that the reviewer entered
    note: str | None = None
    submit: bool = False
    stamp: Stamp | None = None  # None means the time of saving


class SupersededChangeError(UserError):
    """A newer change to the same answer or note exists. `stored` is the current value."""

    code = "change_superseded"

    def __init__(self, subject: str, stored: TermAnswer | str) -> None:
        super().__init__(f"{subject} has been changed since in another tab or on another device.")
        self.stored = stored


def save_changes(*, change_set: ChangeSet, **lookup: int) -> ReviewAssignment:
    """Save `change_set` to the assignment that matches `lookup`, such as `pk=7`, and return it.

    In two cases UserError is raised and the assignment is not submitted, but changes are saved: if
    a required answer is missing, all of them; if some are superseded, the others.
    """
    _check_note_length(change_set)
    vocabulary = load_current_vocabulary() if change_set.missed else None
    with transaction.atomic():
        assignment = answer_sql.lock_assignment(**lookup)
        if assignment.review.closed_at:
            message = "This review is closed, so nothing more can be saved."
            raise UserError(message, code="review_closed")
        if assignment.withdrawn:
            message = "This citation is no longer assigned to you, so nothing was saved."
            raise UserError(message, code="assignment_withdrawn")
        changes = _resolve_changes(
            assignment.review, assignment.item, change_set, vocabulary, assignment
        )
        change_set, changes, superseded = _drop_superseded(assignment, change_set, changes)
        unanswered = _apply_changes(assignment, change_set, changes)
    if superseded:
        raise superseded[0]
    if change_set.submit and unanswered:
        raise UserError(f"{unanswered[0].name} still needs an answer.", code="answer_required")
    return assignment


def resolve_unsaved_changes(
    review: Review, item: ReviewItem, change_set: ChangeSet
) -> list[TermChange]:
    """Validate `change_set` for an `item` with no assignment, and return its non-empty answers."""
    _check_note_length(change_set)
    _check_missed_count(len(change_set.missed))
    changes = _resolve_changes(review, item, change_set, load_current_vocabulary())
    return [(term, answer) for term, answer in changes if answer != NO_ANSWER]


def _check_note_length(change_set: ChangeSet) -> None:
    if change_set.note and len(change_set.note) > MAX_NOTE_LENGTH:
        raise UserError(f"A note has at most {MAX_NOTE_LENGTH:,} characters.", code="note_too_long")


def _check_missed_count(missed_count: int) -> None:
    if missed_count > MAX_MISSED_TERMS:
        message = f"A citation can have at most {MAX_MISSED_TERMS} missing terms."
        raise UserError(message, code="too_many_missed_terms")


def _resolve_changes(
    review: Review,
    item: ReviewItem,
    change_set: ChangeSet,
    vocabulary: Vocabulary | None,
    assignment: ReviewAssignment | None = None,
) -> list[TermChange]:
    terms = item.terms
    if unknown := [index for index in change_set.answers if not 0 <= index < len(terms)]:
        raise UserError(f"This citation has no term with index {unknown[0]}.", code="unknown_term")
    changes = [(terms[index], answer) for index, answer in change_set.answers.items()]
    if change_set.missed and not review.accepts_missed_terms:
        message = "A term can be added only in a critical analysis or an audit of a sample."
        raise UserError(message, code="invalid_answer")
    for name, answer in change_set.missed.items():
        changes.append(_resolve_missed_term(item, assignment, name, answer, vocabulary))
    for term, answer in changes:
        _validate_answer(review, term, answer)
    return changes


def _drop_superseded(
    assignment: ReviewAssignment, change_set: ChangeSet, changes: list[TermChange]
) -> tuple[ChangeSet, list[TermChange], list[SupersededChangeError]]:
    """Update `assignment.answer_stamps`, and remove the changes that have a newer stamp there.

    Returns the remaining change set and term changes, and an error for each removed change that
    differs from the stored value.
    """
    stamp, stamps = change_set.stamp or Stamp.from_current_time(), assignment.answer_stamps
    current, superseded = [], []
    for term, answer in changes:
        if update_stamp(stamps, term.key, stamp):
            current.append((term, answer))
        elif answer != (stored := _get_stored_answer(assignment, term)):
            superseded.append(SupersededChangeError(f"Your answer for {term.name}", stored))
    if change_set.note is not None and not update_stamp(stamps, NOTE_KEY, stamp):
        if change_set.note != assignment.note:
            superseded.append(SupersededChangeError("Your note", assignment.note))
        change_set = change_set._replace(note=None)
    return change_set._replace(submit=change_set.submit and not superseded), current, superseded


def _get_stored_answer(assignment: ReviewAssignment, term: Term) -> TermAnswer:
    stored = assignment.judgements.filter(term=term.key).values_list("reason", "critical").first()
    return TermAnswer(*stored) if stored else NO_ANSWER


def _apply_changes(
    assignment: ReviewAssignment, change_set: ChangeSet, changes: list[TermChange]
) -> list[Term]:
    """Store `changes`, the note and the submission time. Return the terms that lack an answer."""
    terms, submitted, unanswered = assignment.item.terms, assignment.submitted_at, []
    # Most changes only overwrite one answer, and need no query for the stored ones.
    is_complete = assignment.review.has_one_answer and any(new.reason for _, new in changes)
    may_be_incomplete = change_set.submit and not is_complete
    if submitted or assignment.is_read_only or may_be_incomplete or change_set.missed:
        stored = assignment.judgements.values_list("term", "reason", "critical")
        saved = {term: TermAnswer(reason, critical) for term, reason, critical in stored}
        changes = [(term, new) for term, new in changes if new != saved.get(term.key, NO_ANSWER)]
        if changes and assignment.is_read_only:
            raise UserError(READ_ONLY_MESSAGE, code="answers_read_only")
        saved |= {term.key: answer for term, answer in changes}
        _check_missed_count(len(saved) - len(terms))
        answered_keys = {key for key, answer in saved.items() if answer.reason}
        unanswered = [term for term in terms if term.needs_answer and term.key not in answered_keys]
        if submitted and unanswered:
            raise UserError(
                f"This citation is submitted, so {unanswered[0].name} keeps its answer until you "
                "choose another.",
                code="answer_required",
            )
    for term, answer in changes:
        _store_answer(assignment, term, answer)

    if change_set.note is not None:
        assignment.note = change_set.note
    if submitted and changes:
        assignment.changed_after_submitting = True
    if change_set.submit and not submitted and not unanswered:
        assignment.submitted_at = timezone.now()
    answer_sql.update_assignment(assignment)
    return unanswered


def _validate_answer(review: Review, term: Term, answer: TermAnswer) -> None:
    allowed = {reason.code for reason in review.get_reasons(term.side)}
    if not allowed or (answer.reason and answer.reason not in allowed):
        message = f"“{answer.reason}” is not an answer for {term.name}."
        raise UserError(message, code="invalid_answer")
    if answer.critical and term.side not in CRITICAL_SIDES:
        message = "Only an added or missing term can be marked critical."
        raise UserError(message, code="invalid_answer")


def _resolve_missed_term(
    item: ReviewItem,
    assignment: ReviewAssignment | None,
    name: str,
    answer: TermAnswer,
    vocabulary: Vocabulary | None,
) -> TermChange:
    """Return the change for a term `name` that the reviewer added.

    A name that the vocabulary lacks is kept as typed, since it may be an SCR or publication type.
    """
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise UserError(f"A term has 1 to {MAX_NAME_LENGTH} characters.", code="invalid_term_name")
    resolver = TermKeyResolver(vocabulary)
    key = resolver.get_key(Heading(name=name))
    descriptor = resolver.descriptors.get(key)
    term = Term(key, descriptor.id if descriptor else "", resolver.get_name(key), TermSide.MISSED)
    # Reuse the stored key: under an earlier MeSH release, this name may have had a different one.
    if assignment and (
        earlier := assignment.judgements.filter(missed_name__iexact=term.name).first()
    ):
        term = Term(earlier.term, earlier.missed_id, earlier.missed_name, TermSide.MISSED)
    for existing in item.terms:
        if existing.key == term.key or existing.name.lower() == term.name.lower():
            message = f"This citation already has {existing.name}."
            if existing.side == TermSide.DELETED:
                message = f"{existing.name} was suggested: mark it Incorrectly removed."
            raise UserError(message, code="term_already_present")
    return term, NO_ANSWER if answer.reason in ("", reasons.NOT_MISSING.code) else answer


def _store_answer(assignment: ReviewAssignment, term: Term, answer: TermAnswer) -> None:
    if answer == NO_ANSWER:
        assignment.judgements.filter(term=term.key).delete()
    else:
        answer_sql.upsert_judgement(assignment, term, answer)


def settle_terms(
    *,
    item: ReviewItem,
    settled_by: User,
    answers: Mapping[str, TermAnswer],
    stamp: Stamp | None = None,
) -> None:
    """Store `answers`, by term key, as settlements. One with no reason deletes the settlement."""
    superseded = []
    with transaction.atomic():
        rows = ReviewItem.objects.filter(pk=item.pk)
        stamps = rows.select_for_update(no_key=True).values_list("settlement_stamps").get()[0]
        item.assignments.filter_submitted().update(locked=True)
        if item.assignments.filter_pending().exists():
            raise UserError("A reviewer has yet to submit this citation.", code="review_pending")
        disputed = {
            verdict.term.key: verdict
            for reviewed in verdicts.load_reviewed_items(rows)
            for verdict in reviewed.verdicts
            if verdict.is_disputed
        }
        for key, submitted_answer in answers.items():
            if not (verdict := disputed.get(key)):
                raise UserError(f"The reviewers do not differ on “{key}”.", code="not_disputed")
            _validate_answer(item.review, verdict.term, submitted_answer)
            answer = _complete_settlement(verdict, submitted_answer)
            if not update_stamp(stamps, key, stamp or Stamp.from_current_time()):
                if answer != verdict.settlement:
                    subject = f"The settlement of {verdict.term.name}"
                    superseded.append(SupersededChangeError(subject, verdict.displayed_settlement))
            elif answer:
                defaults = {**answer._asdict(), "settled_by": settled_by}
                Settlement.objects.update_or_create(item=item, term=key, defaults=defaults)
            else:
                item.settlements.filter(term=key).delete()
        rows.update(settlement_stamps=stamps)
    if superseded:
        raise superseded[0]


def _complete_settlement(verdict: TermVerdict, answer: TermAnswer) -> TermAnswer | None:
    """Return the settlement that `answer` stands for, or None if it leaves the term unsettled."""
    if answer.reason:
        return TermAnswer(
            answer.reason, answer.critical and answer.reason != reasons.NOT_MISSING.code
        )
    if not answer.critical or verdict.is_critical_to_all:
        return None
    if not verdict.agreed_reason:
        message = f"Choose an answer for {verdict.term.name} to mark it critical."
        raise UserError(message, code="answer_required")
    return TermAnswer(verdict.agreed_reason, critical=True)
