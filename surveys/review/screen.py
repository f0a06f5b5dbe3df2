"""Builds the data for the review screen's template. It contains no journal or indexing method."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mtifl_eval.mesh.queries import get_current_check_tags, load_current_vocabulary
from surveys.review import evidence, reasons
from surveys.review.evidence import TermEvidence, TextSegment
from surveys.review.judging import CRITICAL_SIDES
from surveys.review.models import Judgement, Review, ReviewAssignment, ReviewItem
from surveys.review.suggestions import suggest_missing_terms
from surveys.review.terms import Term, TermSide
from surveys.review.verdicts import NO_ANSWER, TermAnswer, TermVerdict

MISSED_PREFIX = "+"

_LETTER_KEYS = {
    reasons.RIGHT: "R",
    reasons.WRONG: "W",
    reasons.YES: "Y",
    reasons.NO: "N",
    reasons.UNSURE: "S",  # U is Undo
    **{grade: grade.code for grade in reasons.GRADES},
}
_FIRST_LINE_SIDES = (TermSide.DELETED, TermSide.RETAINED)
_GROUP_TITLES = {
    TermSide.QUESTION: "Question",
    TermSide.CARRIED: "Is this heading right?",
    TermSide.LACKED: "Does it need this heading?",
    TermSide.DELETED: "Removed from the suggested terms",
    TermSide.ADDED: "Added in the reference",
    TermSide.POOLED: "Headings to grade",
    TermSide.HEADING: "Headings",
    TermSide.SCR: "Supplementary concepts",
    TermSide.PUBLICATION_TYPE: "Publication types",
    TermSide.AUDITED: "Is this heading right?",
    TermSide.OTHER: "Its other headings",
    TermSide.MISSED: "Missing",
}


class KeyBinding(NamedTuple):
    key: str
    reason: reasons.ReviewReason


@dataclass
class TermRow:
    index: int  # matches `TextSegment.term_indexes`
    field_name: str  # the suffix of the names of the row's inputs
    term: Term
    evidence: TermEvidence
    likely_label: str  # of `evidence.likely_reason`
    answer: TermAnswer = NO_ANSWER
    is_suggested: bool = False
    # Only on the settlement screen:
    verdict: TermVerdict | None = None
    reviewer_answers: Sequence[tuple[str, str]] = ()  # (reviewer name, answer label)


@dataclass
class TermGroup:
    side: TermSide
    title: str
    key_bindings: list[KeyBinding]
    can_be_critical: bool
    rows: list[TermRow]


@dataclass
class ReviewScreen:
    title: list[TextSegment]
    abstract: list[TextSegment]
    groups: list[TermGroup]
    retained: list[TermRow]

    @property
    def has_headings(self) -> bool:
        return any(row.term.is_heading for group in self.groups for row in group.rows)


def build_review_screen(assignment: ReviewAssignment) -> ReviewScreen:
    review, item = assignment.review, assignment.item
    judgements = list(assignment.judgements.order_by("pk"))
    return build_answer_screen(review, item, judgements, suggest_missing_terms(review, item))


def collect_missed_terms(judgements: Iterable[Judgement]) -> dict[str, Term]:
    return {
        row.term: Term(row.term, row.missed_id, row.missed_name, TermSide.MISSED)
        for row in judgements
        if row.missed_name
    }


def build_answer_screen(
    review: Review,
    item: ReviewItem,
    judgements: Sequence[Judgement],
    suggestions: Iterable[Term] = (),
) -> ReviewScreen:
    """Return the screen for `item` with `judgements` filled in. Neither has to be saved."""
    missed, suggested = collect_missed_terms(judgements), {term.key: term for term in suggestions}
    rows = _build_rows(review, item, [*item.terms, *(suggested | missed).values()])
    saved = {row.term: TermAnswer(row.reason, row.critical) for row in judgements}
    for row in rows:
        row.answer = saved.get(row.term.key, row.answer)
        row.is_suggested = row.term.key in suggested
        if row.term.side == TermSide.MISSED:
            row.field_name = MISSED_PREFIX + row.term.name
    groups = _build_groups(review, rows, includes_missed=review.accepts_missed_terms)
    if review.is_screening and rows[0].term.side != TermSide.CARRIED and len(groups) > 1:
        groups[1].title = "Its headings"
    return _build_screen(item, rows, groups)


def build_settlement_screen(
    review: Review,
    item: ReviewItem,
    verdicts: Sequence[TermVerdict],
    reviewer_names: Mapping[int, str],
) -> ReviewScreen:
    """Return a screen with the disputed terms to answer, and the other terms listed below them."""
    disputed = {verdict.term.key: verdict for verdict in verdicts if verdict.is_disputed}
    missed = [verdict.term for verdict in verdicts if verdict.term.side == TermSide.MISSED]
    rows = _build_rows(review, item, [*item.terms, *missed])
    for row in rows:
        if verdict := disputed.get(row.term.key):
            row.field_name, row.likely_label = row.term.key, ""
            row.answer, row.verdict = verdict.displayed_settlement, verdict
            row.reviewer_answers = [
                (reviewer_names[reviewer], describe_answer(review, row.term.side, answer))
                for reviewer, answer in verdict.answers.items()
            ]
    groups = _build_groups(review, [row for row in rows if row.verdict], includes_missed=False)
    if others := [row for row in rows if not (row.verdict or row.term.side in _FIRST_LINE_SIDES)]:
        title = "Its headings" if review.is_screening and disputed else "Not in dispute"
        groups.append(TermGroup(TermSide.OTHER, title, [], False, others))
    return _build_screen(item, rows, groups)


def describe_answer(review: Review, side: TermSide, answer: TermAnswer) -> str:
    labels = {reason.code: reason.label for reason in review.get_reasons(side)}
    if side == TermSide.POOLED:
        labels = {code: f"{code} {label}" for code, label in labels.items()}
    return labels.get(answer.reason, answer.reason) + (", critical" if answer.critical else "")


def _build_rows(review: Review, item: ReviewItem, terms: Sequence[Term]) -> list[TermRow]:
    results = evidence.collect_evidence(
        terms, item.title, item.abstract, load_current_vocabulary(), get_current_check_tags()
    )
    rows = []
    for index, (term, result) in enumerate(zip(terms, results, strict=True)):
        likely_label = describe_answer(review, term.side, TermAnswer(result.likely_reason))
        rows.append(TermRow(index, str(index), term, result, likely_label))
    return rows


def _build_screen(
    item: ReviewItem, rows: Sequence[TermRow], groups: list[TermGroup]
) -> ReviewScreen:
    return ReviewScreen(
        evidence.split_text(item.title, [row.evidence.title_spans for row in rows]),
        evidence.split_text(item.abstract, [row.evidence.abstract_spans for row in rows]),
        groups,
        [row for row in rows if row.term.side == TermSide.RETAINED],
    )


def _build_groups(review: Review, rows: list[TermRow], *, includes_missed: bool) -> list[TermGroup]:
    """Group `rows` by side, omitting empty groups other than MISSED if `includes_missed`."""
    return [
        TermGroup(side, title, _build_key_bindings(review, side), side in CRITICAL_SIDES, side_rows)
        for side, title in _GROUP_TITLES.items()
        if (side_rows := [row for row in rows if row.term.side == side])
        or (side == TermSide.MISSED and includes_missed)
    ]


def _build_key_bindings(review: Review, side: TermSide) -> list[KeyBinding]:
    digits = iter("123456789")
    return [
        KeyBinding(_LETTER_KEYS.get(reason) or next(digits), reason)
        for reason in review.get_reasons(side)
    ]
