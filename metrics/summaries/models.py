import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse

from metrics.summaries.definitions import Definition
from metrics.summaries.indexing.types import IndexingSummary
from metrics.summaries.inputs import SummaryInputs
from mtifl_eval.citations.models import BULK_FOREIGN_KEY, Journal
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.staleness import VersionedResult
from surveys.sampling.models import Sample


class Profile(VersionedResult):
    """Two groups of citations, counted by journal and issue. Pages call it a summary by journal."""

    name = models.CharField(max_length=200)
    selections = models.JSONField(help_text="The two groups' Selections.")
    labels = models.JSONField(help_text="The two groups' names.")
    sample = models.ForeignKey(Sample, models.PROTECT, null=True, blank=True, related_name="+")
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    updated_at = models.DateTimeField(null=True, help_text="Null while there are no results.")
    # For each group, the number of citations counted and the number left out for each reason.
    citation_counts = models.JSONField(default=list, db_column="accounts")

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("profiles:detail", args=[self.pk])

    def describe_groups(self) -> str:
        return "Two selections, by journal"

    @property
    def groups(self) -> list[Selection]:
        return [Selection.from_json(selection) for selection in self.selections]

    @property
    def job_key(self) -> str:
        return f"profile-{self.pk}"


class ProfiledJournal(models.Model):
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="journals", db_index=False)
    rank = models.PositiveIntegerField()
    journal = models.ForeignKey(Journal, related_name="+", **BULK_FOREIGN_KEY)
    result = models.JSONField()
    is_tested = models.BooleanField(default=False, help_text="Large enough to rank by its tests.")

    class Meta:
        ordering = ["-is_tested", "rank"]
        constraints = [
            models.UniqueConstraint(fields=["profile", "rank"], name="profile_rank_once")
        ]


class Summary(VersionedResult):
    """How several groups of citations were indexed. The default one follows every import."""

    name = models.CharField(max_length=200)
    is_default = models.BooleanField(default=False)
    definition = models.JSONField(default=dict, help_text="A Definition.")
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    updated_at = models.DateTimeField(null=True, help_text="Null while there is no result.")
    generation = models.PositiveIntegerField(default=0, help_text="Of the result's arrays.")
    # Not a JSONField, because PostgreSQL's jsonb would reorder the groups.
    result = models.TextField(blank=True, help_text="An IndexingSummary as JSON.")
    inputs = models.JSONField(null=True, help_text="The SummaryInputs of the result.")

    class Meta:
        ordering = ["-is_default", "-pk"]
        verbose_name_plural = "summaries"
        constraints = [
            models.UniqueConstraint(
                fields=["is_default"],
                condition=models.Q(is_default=True),
                name="one_default_summary",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("summaries:detail", args=[self.pk])

    @property
    def job_key(self) -> str:
        return f"summary-{self.pk}"

    def describe_groups(self) -> str:
        return f"By {self.get_definition().group_by}".replace("method", "indexing method")

    def get_definition(self) -> Definition:
        return Definition.from_json(self.definition)

    def get_computed_definition(self) -> Definition:
        """Return the definition that `result` has, which an edit may since have replaced."""
        return Definition.from_json(self.input_versions.get("definition", self.definition))

    def get_inputs(self) -> SummaryInputs | None:
        return msgspec.convert(self.inputs, SummaryInputs | None)

    def get_result(self) -> IndexingSummary | None:
        """Return the result with only its first headings. `results.load_full_result` has all."""
        return msgspec.json.decode(self.result, type=IndexingSummary) if self.result else None


class SummaryArray(models.Model):
    """Compressed data behind a summary: an array of integers (`arrays`), or its full result."""

    summary = models.ForeignKey(Summary, models.CASCADE, related_name="arrays", db_index=False)
    generation = models.PositiveIntegerField()
    key = models.TextField()
    data = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["summary", "generation", "key"], name="summary_array_once"
            )
        ]
