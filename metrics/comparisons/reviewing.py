"""Sends a comparison's citations to review."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import QuerySet

from metrics.comparisons.models import ComparedCitation, Comparison
from mtifl_eval.accounts.models import User
from mtifl_eval.core.locks import acquire_lock
from surveys.review.actions import create_analysis
from surveys.review.models import Review
from surveys.sampling.draw import CandidateCitation, SamplingPlan, draw_citations


class SelectedCitations(NamedTuple):
    pairs: list[tuple[int, int]]  # the ids of each first line and final term set
    scope: str
    at_random: bool
    candidate_count: int


def select_citations(
    comparison: Comparison,
    rows: QuerySet[ComparedCitation],
    description: str,
    plan: SamplingPlan | None,
) -> SelectedCitations:
    """Draw from `rows` by `plan`, or with no plan select them all."""
    scope = f"{description}, from “{comparison}”"
    rows = rows.exclude(first_line=None)  # a missing first line leaves nothing to analyze
    candidate_count = rows.count()
    if plan:
        candidates = rows.values_list("citation", "journal")
        drawn = draw_citations(
            (CandidateCitation(pmid, str(journal or "")) for pmid, journal in candidates), plan
        )
        rows = comparison.compared.filter(
            citation__in=[candidate.pmid for candidate in drawn.chosen]
        )
        scope += f": {plan.describe()}, seed {plan.seed}"
    pairs = list(rows.order_by("citation").values_list("first_line", "final"))
    return SelectedCitations(pairs, scope, plan is not None, candidate_count)


def send_to_review(
    selected: SelectedCitations, name: str, reviewers: Collection[User], user: User
) -> Review:
    """Open a review, or return the open one that `user` made with the same arguments."""
    with acquire_lock(f"send-to-review-{user.pk}"):
        candidates = Review.objects.filter(
            name=name, scope=selected.scope, created_by=user, closed_at=None, shared=not reviewers
        )
        for review in candidates:
            # A review omits citations that have no title, so its pairs can be a subset.
            pairs = set(review.items.values_list("first_line", "final"))
            reviewer_ids = set(review.assignments.values_list("reviewer", flat=True))
            has_same_reviewers = review.shared or reviewer_ids == {
                reviewer.pk for reviewer in reviewers
            }
            if has_same_reviewers and pairs <= set(selected.pairs):
                return review
        return create_analysis(
            name=name, reviewers=reviewers, created_by=user, **selected._asdict()
        )
