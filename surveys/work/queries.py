"""What waits for one person. Nothing here names an arm, a method or a citation."""

from typing import NamedTuple

from mtifl_eval.accounts.models import User
from surveys.practice.models import PracticeRound
from surveys.practice.queries import get_attempts, get_available_items
from surveys.rating.blinding import can_rate, get_unfinished_raters
from surveys.rating.models import Rater
from surveys.rating.queries import filter_unfinished
from surveys.rating.queue import get_user_raters
from surveys.review import blinding
from surveys.review import queries as review_queries
from surveys.review.models import Review


class RatingWork(NamedTuple):
    rater: Rater
    remaining_count: int
    practice_count: int


class ReviewWork(NamedTuple):
    task: review_queries.ReviewerTask
    remaining_count: int
    practice_count: int


def _count_practice_items(practice: PracticeRound | None, user: User) -> int:
    if not practice:
        return 0
    unanswered = get_attempts(practice, user).filter(answered_at=None)
    return unanswered.count() + get_available_items(practice, user).count()


def list_rating_work(user: User) -> list[RatingWork]:
    """Return the studies with citations to rate, by due date, then those that keep `user` blind."""
    raters = get_user_raters(user)
    work = [
        RatingWork(
            rater,
            rater.remaining_count,
            0 if rater.done else _count_practice_items(rater.study.practice, user),
        )
        for rater in (filter_unfinished(raters) if can_rate(user) else ())
    ]
    blind_raters = raters.filter(pk__in=get_unfinished_raters(user))
    finished = blind_raters.exclude(pk__in=[each.rater.pk for each in work])
    return work + [RatingWork(rater, 0, 0) for rater in finished]


def list_review_work(user: User) -> list[ReviewWork]:
    """Return the reviews with citations to judge, then those that only need to be finished."""
    work = []
    for task in review_queries.list_tasks(user) if user.is_senior else ():
        count = 0 if task.review.closed_at else task.pending_count + task.claimable_count
        practice = task.review.practice if count and not task.submitted_count else None
        work.append(ReviewWork(task, count, _count_practice_items(practice, user)))
    return sorted(work, key=lambda each: not each.remaining_count)


def list_unsettled_reviews(user: User, listed: list[ReviewWork]) -> list[Review]:
    """Return the open reviews, other than `listed`, with differences that a head can settle."""
    if not user.is_head:
        return []
    reviews = Review.objects.filter(shared=False, closed_at=None).order_by("pk")
    return [
        review
        for review in reviews.exclude(pk__in=[each.task.review.pk for each in listed])
        if blinding.can_view_results(review, user)
        and review_queries.find_next_unsettled_item(review, user)
    ]
