from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Count, F, QuerySet, Sum

from surveys.rating.assignment import ItemVersion
from surveys.rating.models import Item, Rater, Rating, Study


def load_item_versions(study: Study) -> tuple[list[int], list[ItemVersion]]:
    """Return the study's item ids, and the `ItemVersion` of each, in the same order."""
    rows = list(
        study.items.order_by("citation", "arm__position").values_list(
            "pk", "citation", "arm__position", "journal"
        )
    )
    return [row[0] for row in rows], [ItemVersion(p, arm, j or 0) for _, p, arm, j in rows]


def get_study_ratings(study: Study) -> QuerySet[Rating]:
    return Rating.objects.filter(assignment__rater__study=study)


def get_answers_version(study: Study) -> int:
    """Return a number that increases with every answer, change of raters, closing or reopening."""
    return study.raters.aggregate(marker=Sum("revision", default=0))["marker"]


def filter_unfinished(raters: QuerySet[Rater]) -> QuerySet[Rater]:
    """Keep the active raters who have waiting assignments."""
    return raters.filter(active=True, done__lt=F("total"))


def is_complete(study: Study) -> bool:
    return not filter_unfinished(study.raters.all()).exists()


class AnswerCounts(NamedTuple):
    """A skip counts as an answer."""

    done: int
    assigned: int  # done, or waiting for a rater who has not been withdrawn
    planned: int  # required by the design

    @property
    def unassigned(self) -> int:
        return self.planned - self.assigned

    @property
    def done_share(self) -> float | None:
        return self.done / self.planned if self.planned else None


def count_answers(studies: Sequence[Study]) -> dict[int, AnswerCounts]:
    """Return the counts of each study, by its id."""
    raters = Rater.objects.filter(study__in=studies).values_list("study")
    sums = {pk: rest for pk, *rest in raters.annotate(Sum("done"), Sum("total"), Count("pk"))}
    items = Item.objects.filter(study__in=studies).values_list("study")
    sizes = {
        pk: rest for pk, *rest in items.annotate(Count("pk"), Count("citation", distinct=True))
    }
    counts = {}
    for study in studies:
        done, assigned, rater_count = sums.get(study.pk, (0, 0, 0))
        item_count, citation_count = sizes.get(study.pk, (0, 0))
        k = study.raters_per_item
        planned = item_count * k if k else citation_count * rater_count
        counts[study.pk] = AnswerCounts(done, assigned, max(planned, assigned))
    return counts
