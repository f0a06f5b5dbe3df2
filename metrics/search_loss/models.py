import msgspec
from django.db import models
from django.urls import reverse

from metrics.comparisons.models import Comparison
from metrics.search_loss.calculation.types import LossResult
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.staleness import VersionedResult


class Kind(models.TextChoices):
    OVERLAP = "overlap", "MeSH against text"
    FIRST_LINE = "first_line", "Suggested against reference"
    TITLES = "titles", "Named in the title"


class Analysis(VersionedResult):
    """The definition of an analysis, which never changes, and its latest result."""

    name = models.CharField(max_length=200)
    identity = models.CharField(max_length=64, unique=True, help_text="A hash of the definition.")
    kind = models.CharField(max_length=20, choices=Kind)
    query = models.TextField(blank=True)
    reference = models.TextField(blank=True, help_text="A text query or a list of PMIDs.")
    selection_json = models.JSONField(default=dict)
    comparison = models.ForeignKey(Comparison, models.CASCADE, null=True, related_name="+")
    result_json = models.TextField(blank=True)
    citation_sets_json = models.TextField(blank=True, help_text="The PMIDs behind each count.")

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "analyses"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("search_loss:detail", args=[self.pk])

    @property
    def job_key(self) -> str:
        return f"search-loss-{self.pk}"

    @property
    def selection(self) -> Selection:
        """The term sets that are searched or, with a comparison, its final side."""
        if self.comparison:
            return self.comparison.sides[1]
        return Selection.from_json(self.selection_json)

    @property
    def result(self) -> LossResult:
        return msgspec.json.decode(self.result_json, type=LossResult)
