"""What the section has done. It names and counts work, and shows no citation."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Count, Sum
from django.urls import resolve, reverse

from metrics.comparisons.models import Comparison
from metrics.monitoring.periods import Period
from metrics.summaries.models import Profile, Summary
from mtifl_eval.accounts.access import can_open_view
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.queries import get_imported_batches
from mtifl_eval.core.text import format_count
from surveys.corrections.models import Correction, State, StateChange
from surveys.rating.blinding import can_view_design
from surveys.rating.models import Assignment, Study
from surveys.review.models import Review, ReviewAssignment

MAX_RECENT_ITEMS = 6


class WorkItem(NamedTuple):
    time: datetime
    kind: str
    name: str
    url: str


def list_recent_work(user: User) -> list[WorkItem]:
    """Return the newest imports and results that `user` can open."""

    def list_newest(rows: Any, time_field: str) -> Any:
        return rows.exclude(**{time_field: None}).order_by(f"-{time_field}")[:MAX_RECENT_ITEMS]

    items = [
        WorkItem(
            each.finished_at,
            f"Import of {format_count(each.total, 'record')}",
            each.name,
            each.get_absolute_url(),
        )
        for each in list_newest(get_imported_batches(), "finished_at")
    ]
    for each in list_newest(Study.objects.filter(is_round=False), "opened_at"):
        name = each.name if can_view_design(each, user) else str(each)
        items.append(WorkItem(each.opened_at, "Rating study", name, each.get_absolute_url()))
    for each in list_newest(Review.objects.filter(standing=False), "created_at"):
        url = reverse("findings:review", args=[each.pk])
        items.append(WorkItem(each.created_at, each.get_kind_display(), each.name, url))
    for kind, rows, time_field in (
        ("Comparison", Comparison.objects.filter_scored(), "created_at"),
        ("Summary", Summary.objects.filter(is_default=False), "updated_at"),
        ("Summary by journal", Profile.objects.all(), "updated_at"),
    ):
        items += [
            WorkItem(getattr(each, time_field), kind, each.name, each.get_absolute_url())
            for each in list_newest(rows.only("name", time_field), time_field)
        ]
    allowed = (each for each in items if can_open_view(user, resolve(each.url).func))
    return sorted(allowed, reverse=True)[:MAX_RECENT_ITEMS]


def count_work(period: Period) -> dict[str, int]:
    """Count what was done in `period`, by label."""
    times = period.time_range
    batches = get_imported_batches().filter(finished_at__range=times)
    imports = batches.aggregate(count=Count("pk"), added=Sum("added", default=0))
    rated = Assignment.objects.filter(state=Assignment.State.RATED, answered_at__range=times)
    fixes = StateChange.objects.filter(
        state=State.FIXED, correction__state=State.FIXED, changed_at__range=times
    )
    return {
        "Imports": imports["count"],
        "Records added": imports["added"],
        "Ratings given": rated.count(),
        "Reviews submitted": ReviewAssignment.objects.filter(submitted_at__range=times).count(),
        "Corrections found": Correction.objects.filter(created_at__range=times).count(),
        "Corrections fixed": fixes.values("correction").distinct().count(),
    }
