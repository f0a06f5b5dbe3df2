"""Stored analyses. Each can be recomputed from a study's answers or from the uploaded file."""

import re
import uuid
from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse

from metrics.stats.analysis_types import Analysis
from mtifl_eval.citations.formats.mapping import Setting
from mtifl_eval.core.staleness import VersionedResult
from mtifl_eval.jobs.models import Job
from surveys.rating.models import Study
from surveys.rating.planner import DEFAULT_MARGIN
from surveys.rating.questions import FORMER_IM_LABEL, IM


class StoredAnalysis(models.Model):
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    computed_at = models.DateTimeField(null=True)
    data = models.TextField(blank=True, help_text="The analysis, as JSON.")

    class Meta:
        abstract = True

    @cached_property
    def analysis(self) -> Analysis | None:
        if not self.data:
            return None
        analysis = msgspec.json.decode(self.data, type=Analysis)
        if analysis.questions.get(IM.key) == FORMER_IM_LABEL:
            analysis.questions[IM.key] = IM.label
        return analysis


class StudyResult(StoredAnalysis, VersionedResult):
    study = models.OneToOneField(Study, models.CASCADE, primary_key=True, related_name="result")
    requested_versions = models.JSONField(
        default=dict, help_text="The input versions for which a job was last enqueued."
    )
    confounds = models.JSONField(
        null=True, help_text="Descriptions of the arms' other differences."
    )
    first_closed_at = models.DateTimeField(null=True)


def stored_name(upload: "RatingsUpload", filename: str) -> str:
    """Return a random storage path. Migration 0001 refers to this function by name."""
    return f"ratings/{uuid.uuid4().hex}"


class RatingsUpload(StoredAnalysis):
    """A file of ratings that were collected outside this application."""

    name = models.CharField(max_length=255)
    file = models.FileField(upload_to=stored_name)
    file_name = models.CharField(max_length=255)
    reference = models.CharField(max_length=300, blank=True)
    margin = models.FloatField(default=DEFAULT_MARGIN)
    ignored_columns = models.JSONField(default=list)
    mapping = models.JSONField(
        default=dict,
        help_text="The confirmed FileMapping. Empty before confirmation, and in 0.1.0.",
    )
    headline = models.TextField(blank=True)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "results_upload"
        ordering = ["-pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(margin__gt=0, margin__lt=4), name="upload_margin"
            )
        ]

    def get_absolute_url(self) -> str:
        return reverse("results:upload", args=[self.pk])

    def get_mapping_url(self) -> str:
        return reverse("results:upload_design", args=[self.pk]) + "?mapping"

    def get_headline(self) -> str:
        """Return `headline` with the current label of the question on major topics."""
        return re.sub(rf"\b(for|with) {FORMER_IM_LABEL}\b", rf"\1 {IM.label}", self.headline)

    @property
    def is_unconfirmed(self) -> bool:
        return not (self.mapping or self.computed_at or self.job_id)

    @property
    def mapping_settings(self) -> list[Setting]:
        return msgspec.convert(self.mapping.get("settings", []), list[Setting])

    @property
    def overrides(self) -> dict[str, str]:
        """The settings that the user chose, by key."""
        return {each.key: each.value or "" for each in self.mapping_settings if each.is_overridden}
