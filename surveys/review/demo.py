"""Creates the demo's reviews, with simulated answers and unfinished work for the user `senior`."""

import random

from mtifl_eval.accounts.actions import create_user
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.citations.models import Journal
from mtifl_eval.citations.selection import Selection
from mtifl_eval.demo.corpus import FAILING_JOURNAL
from mtifl_eval.demo.topics import FIGURES_OF_SPEECH, TOPICS
from surveys.review import actions, judging, reasons, screen, selection
from surveys.review.models import Review
from surveys.review.selection import DrawOptions
from surveys.review.terms import GradingDesign, ScreeningSubject, TermSide
from surveys.review.verdicts import TermAnswer

FIRST_LINE = Selection(source="MTI")
AUTOMATED_OR_CURATED = Selection(source="MEDLINE", methods=("Automated", "Curated"))
# In the demo corpus, a major topic outside this set is a too-broad parent of one inside it.
TOPIC_HEADINGS = {
    name
    for topic in TOPICS
    for names in (topic.conditions, topic.treatments, topic.outcomes)
    for name in names.values()
}


def populate_demo() -> None:
    senior = User.objects.get(username="senior")
    colleague = create_user(username="senior2", roles=[Role.SENIOR])
    rng = random.Random(2012)
    journal = Journal.objects.get(name=FAILING_JOURNAL)

    journals = [journal, Journal.objects.all()[0]]
    review = _create_analysis("Twelve citations, two reviewers", journals, 6, [senior, colleague])
    for reviewer in (senior, colleague):
        _simulate_reviewer(review, reviewer, rng)
    review = _create_analysis(f"What is changed in {journal}?", [journal], 10, [senior])
    _simulate_reviewer(review, senior, rng, citation_count=3)

    options = DrawOptions(size=30, by_method=True, seed=1)
    review = _create_audit("Automated against Curated", options, colleague)
    _simulate_reviewer(review, colleague, rng)
    heading = selection.find_heading(next(iter(FIGURES_OF_SPEECH.values())))
    subject = ScreeningSubject.from_heading(heading, TermSide.CARRIED)
    name, codes = (
        f"Is {heading.name} a figure of speech?",
        ["No: Figure of speech", "No: Too broad"],
    )
    _create_screening(name, subject, DrawOptions(size=8, seed=2), senior, codes)
    _create_audit("Spot check", DrawOptions(size=5, seed=3), senior)
    _simulate_reviewer(_create_grading(DrawOptions(size=8, seed=4), colleague), colleague, rng)

    subject = ScreeningSubject("Does the study report an adverse effect?")
    options = DrawOptions(size=12, by_method=True, seed=5)
    review = _create_screening("Studies of adverse effects", subject, options, colleague, [])
    for pk, abstract in review.assignments.values_list("pk", "item__abstract"):
        answer = TermAnswer((reasons.YES if "nausea" in abstract else reasons.NO).code)
        judging.save_changes(pk=pk, change_set=judging.ChangeSet({0: answer}, submit=True))


def _build_fields(
    name: str, scope: str, reviewers: list[User], candidate_count: int
) -> actions.ReviewFields:
    return {
        "name": name,
        "reviewers": reviewers,
        "created_by": User.objects.get(username="head"),
        "scope": f"{scope}. Answers are simulated.",
        "at_random": True,
        "candidate_count": candidate_count,
    }


def _create_grading(options: DrawOptions, grader: User) -> Review:
    design = GradingDesign((FIRST_LINE.source,))
    reference = Selection(source="MEDLINE", methods=("Curated",))
    ids, population = selection.draw_references(reference, design.systems, options)
    scope = f"the reference is {reference.describe()}; {options.describe()}"
    fields = _build_fields("How useful are MTI’s other terms?", scope, [grader], population.total())
    return actions.create_grading(design=design, term_set_ids=ids, **fields)


def _create_analysis(
    name: str, journals: list[Journal], size: int, reviewers: list[User]
) -> Review:
    options, pairs, candidate_count = DrawOptions(size=size, seed=size), [], 0
    for journal in journals:
        final = Selection(source="MEDLINE", methods=("Curated",), journals=(journal.pk,))
        draw = selection.draw_pairs(FIRST_LINE, final, options)
        pairs += draw.pairs
        candidate_count += draw.candidate_count
    names = " and ".join(journal.name for journal in journals)
    scope = f"MTI against MEDLINE, Curated; {size} a journal at random from {names}"
    fields = _build_fields(name, scope, reviewers, candidate_count)
    return actions.create_analysis(pairs=pairs, **fields)


def _create_screening(
    name: str, subject: ScreeningSubject, options: DrawOptions, screener: User, codes: list[str]
) -> Review:
    ids, population = selection.draw_term_sets(AUTOMATED_OR_CURATED, options, subject.heading)
    scope = f"{AUTOMATED_OR_CURATED.describe()}; {options.describe()}"
    return actions.create_screening(
        subject=subject,
        term_set_ids=ids,
        error_codes=codes,
        population=population if options.by_method else None,
        **_build_fields(name, scope, [screener], population.total()),
    )


def _create_audit(name: str, options: DrawOptions, reviewer: User) -> Review:
    ids, population = selection.draw_term_sets(AUTOMATED_OR_CURATED, options)
    scope = f"{AUTOMATED_OR_CURATED.describe()}; {options.describe()}"
    fields = _build_fields(name, scope, [reviewer], population.total())
    return actions.create_audit(term_set_ids=ids, **fields)


def _simulate_reviewer(
    review: Review, reviewer: User, rng: random.Random, citation_count: int | None = None
) -> None:
    """Submit the first `citation_count` assignments, mostly with each term's likely reason."""
    assignments = review.assignments.filter(reviewer=reviewer).select_related("review", "item")
    for assignment in assignments.order_by("item__citation")[:citation_count]:
        groups = screen.build_review_screen(assignment).groups
        rows = [row for group in groups for row in group.rows]
        answers = {row.index: it for row in rows if (it := _simulate_answer(review, row, rng))}
        lacks_humans = all(term.name not in ("Humans", "Rats") for term in assignment.item.terms)
        adds_humans = lacks_humans and review.accepts_missed_terms
        missed = {"Humans": TermAnswer(reasons.MISSING.code)} if adds_humans else {}
        judging.save_changes(
            pk=assignment.pk, change_set=judging.ChangeSet(answers, missed, submit=True)
        )


def _simulate_answer(review: Review, row: screen.TermRow, rng: random.Random) -> TermAnswer | None:
    if review.is_grading:
        return TermAnswer(rng.choice("233" if row.evidence.occurrences else "0112223"))
    if row.term.needs_answer:
        reason = row.evidence.likely_reason
        if rng.random() < 0.15:
            reason = rng.choice(review.get_reasons(row.term.side)).code
        is_essential = reason in (reasons.POINT_OF_ARTICLE, reasons.TITLE_CONCEPT)
        return TermAnswer(reason, critical=is_essential and rng.random() < 0.9)
    if row.term.side != TermSide.HEADING:
        return None
    wrong_sense, too_broad, *_ = review.error_reasons
    if row.term.name in FIGURES_OF_SPEECH.values():
        return TermAnswer(wrong_sense.code)
    is_too_broad = row.term.major and row.term.name not in TOPIC_HEADINGS
    return TermAnswer(too_broad.code) if is_too_broad else None
