"""The demo's studies. Every rating is simulated."""

import random
from bisect import bisect
from collections.abc import Callable
from dataclasses import asdict
from datetime import timedelta

from django.utils import timezone

from mtifl_eval.accounts.models import Role, User
from mtifl_eval.citations.models import decode_terms
from mtifl_eval.citations.selection import Selection, select_term_sets
from surveys.practice.actions import add_items, save_agreed_answer
from surveys.rating.answers import RaterAnswer, record_answer
from surveys.rating.design import Design, save_draft
from surveys.rating.items import filter_ratable
from surveys.rating.lifecycle import close_study, open_study
from surveys.rating.models import Assignment, Study
from surveys.rating.practice import get_or_create_practice
from surveys.rating.simulation import simulate_answers
from surveys.sampling.draw import SamplingPlan

MANUAL, CURATED, AUTOMATED = (
    (method, Selection(source="MEDLINE", methods=(method,)))
    for method in ("Manual", "Curated", "Automated")
)
# Thresholds on a standard normal that give the five ratings 45%, 33%, 8%, 12% and 2%.
THRESHOLDS = (-0.13, 0.77, 1.08, 2.05)
COMMENTS = (
    "Simulated comment: a term seems to come from a figure of speech.",
    "Simulated comment: a narrower heading would fit.",
    "Simulated comment: the main outcome is not covered.",
)


def populate_demo() -> None:
    head = User.objects.get(username="head")
    raters = list(User.objects.filter_by_role(Role.INDEXER))

    def create_open_study(design: Design) -> Study:
        study = save_draft(design, head)
        open_study(study, head)
        return study

    pilot_study = create_open_study(
        Design(
            name="Small pilot: Manual against Curated",
            arms=[MANUAL, CURATED],
            citations=SamplingPlan(12, seed=2012, by_journal=True, journals=2, per_issue=2),
            raters=raters,
        )
    )
    simulate_answers(pilot_study, _make_rating_function(effect_size=-0.2))
    close_study(pilot_study, head)

    large = create_open_study(
        Design(
            name="Manual against Automated",
            arms=[MANUAL, AUTOMATED],
            citations=SamplingPlan(168, seed=2022, by_journal=True),
            raters=raters,
            raters_per_item=2,
        )
    )
    _record_objections(large)
    simulate_answers(large, _make_rating_function(effect_size=0.55))
    close_study(large, head)

    running = create_open_study(
        Design(
            name="Curated against Automated",
            arms=[CURATED, AUTOMATED],
            citations=SamplingPlan(12, seed=2026, by_journal=True),
            raters=raters,
            due=timezone.localdate() + timedelta(days=14),
        )
    )
    done = dict(zip((rater.pk for rater in raters), (4, 24, 17, 9), strict=True))
    rate = _make_rating_function(effect_size=0.4)
    simulate_answers(
        running, lambda a, key: rate(a, key) if a.position <= done[a.rater.user_id] else None
    )

    paired = Design(
        name="Paired: reference against suggested terms",
        arms=[("Reference", CURATED[1]), ("Suggested", Selection(source="MTI"))],
        citations=SamplingPlan(60, seed=2007, by_journal=True),
        raters=raters,
        paired=True,
    )
    _add_practice(save_draft(paired, head), head)


def _add_practice(study: Study, head: User) -> None:
    """Add two citations that are in no study."""
    term_sets = filter_ratable(select_term_sets(MANUAL[1])).filter(citation__rating_items=None)
    pmids = list(term_sets.order_by("citation").values_list("citation", flat=True)[:2])
    practice = get_or_create_practice(study, head)
    add_items(practice, pmids, source=MANUAL[1].source, user=head)
    comment = "Simulated explanation: the terms cover the main topics."
    for item in practice.items.all():
        save_agreed_answer(item, asdict(RaterAnswer({"mesh": 1, "im": 2}, comment=comment)))


def _make_rating_function(effect_size: float) -> Callable[[Assignment, str], int]:
    """Ratings have citation and rater effects, and arm 1 is worse by `effect_size` SDs."""

    def draw_normal(*key: object) -> float:
        return random.Random(str(key)).gauss()

    def simulate_rating(assignment: Assignment, question: str) -> int:
        pmid, user_id = assignment.pmid, assignment.rater.user_id
        latent = (
            0.6 * draw_normal(pmid)
            + 0.3 * draw_normal(user_id)
            + 0.7 * draw_normal(pmid, user_id, question)
        )
        return 1 + bisect(THRESHOLDS, latent + effect_size * assignment.item.arm.position)

    return simulate_rating


def _record_objections(study: Study) -> None:
    """Record six answers that have a comment and an objection."""
    for number, item in enumerate(study.items.filter(arm__position=1).order_by("citation")[:6]):
        objection = decode_terms(item.terms).headings[-1].name
        answer = RaterAnswer(
            {"mesh": 5, "im": 4}, comment=COMMENTS[number % 3], objections=[objection]
        )
        record_answer(item.assignments.earliest("rater__user"), answer, seconds=140)
