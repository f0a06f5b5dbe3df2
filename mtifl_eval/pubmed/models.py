from enum import StrEnum

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from mtifl_eval.citations.models import Batch, Citation
from mtifl_eval.jobs.models import Job

MAX_PMIDS = 500_000
# A record that is still uncurated is fetched again this many days after a saved query found it.
REFETCH_DAYS = (14, 45, 120)


class IndexingStage(StrEnum):
    """A record's stage in NLM's indexing workflow. The values are stored in `Fetch.changed`."""

    UNINDEXED = "unindexed"
    AUTOMATED = "automated"
    REVIEWED = "reviewed"  # Curated or Manual


class SavedQuery(models.Model):
    class Interval(models.IntegerChoices):
        DAY = 1, "Every day"
        WEEK = 7, "Every week"

    name = models.CharField(max_length=150)
    term = models.TextField()
    since = models.DateField(null=True, help_text="The earliest MeSH date; null for all.")
    every_days = models.PositiveSmallIntegerField(choices=Interval)
    paused = models.BooleanField(default=False)
    next_run = models.DateField()
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["name", "pk"]
        constraints = [
            models.UniqueConstraint(fields=["name"], name="saved_query_name_once"),
            models.CheckConstraint(condition=models.Q(every_days__gt=0), name="saved_query_recurs"),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("pubmed:index") + "#saved-queries"


class Fetch(models.Model):
    """One download of records, by query or by PMID list, with its results."""

    name = models.CharField(max_length=150)
    term = models.TextField(blank=True)
    since = models.DateField(null=True)
    day = models.DateField(default=timezone.localdate)
    saved_query = models.ForeignKey(SavedQuery, models.SET_NULL, null=True, related_name="fetches")
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    batch = models.ForeignKey(Batch, models.SET_NULL, null=True, related_name="+")
    finished = models.BooleanField(default=False)
    # The next date on which the records that are still uncurated are fetched again.
    refetch_on = models.DateField(null=True, db_column="again_on")

    matches = models.PositiveIntegerField(null=True, help_text="PubMed's count; null if no search.")
    listed = models.PositiveIntegerField(default=0)
    requested = models.PositiveIntegerField(default=0)
    returned = models.PositiveIntegerField(default=0)
    translation = models.TextField(blank=True)
    warnings = models.JSONField(default=list)
    pmids = models.JSONField(default=list, help_text="Pasted, or listed and not yet fetched.")
    # The PMIDs of earlier runs that this run fetches again.
    refetch_pmids = models.JSONField(default=list, db_column="again")
    # The `refetch_pmids` that PubMed no longer lists at their stored IndexingStage, by that stage.
    changed = models.JSONField(default=dict)
    missing = models.JSONField(default=list)

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "fetches"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("pubmed:fetch", args=[self.pk])

    @property
    def is_incomplete(self) -> bool:
        return self.listed < (self.matches or 0)

    @property
    def missing_count(self) -> int:
        return self.requested - self.returned


class MissingRecord(models.Model):
    """A stored citation that PubMed omitted the last time it was requested.

    PubMed gives no reason for an omission, so this is not `Citation.withdrawn`.
    """

    # Without a constraint, because removing a batch deletes citations in bulk.
    citation = models.OneToOneField(
        Citation,
        models.DO_NOTHING,
        primary_key=True,
        db_constraint=False,
        related_name="missing_from_pubmed",
    )
    since = models.DateField()
