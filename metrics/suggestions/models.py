from functools import cached_property
from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from metrics.recommender.methods import NEIGHBOR_COUNT, Method
from mtifl_eval.citations.models import Batch
from mtifl_eval.citations.selection import Selection
from mtifl_eval.jobs.models import Job


class JobRequest(models.Model):
    """Base class of the records that a user creates and a job completes."""

    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True


class GeneTables(models.Model):
    """An uploaded gene_info file and link table. Paths are relative to the data directory."""

    genes_name = models.TextField()
    genes_path = models.TextField()
    links_name = models.TextField()
    links_path = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "gene tables"

    def __str__(self) -> str:
        return f"{self.genes_name} and {self.links_name}"


class IndexingModel(JobRequest):
    name = models.CharField(max_length=70)
    selection = models.JSONField()
    description = models.TextField(help_text="The selection in words, as it was at the time.")
    gene_tables = models.ForeignKey(GeneTables, models.SET_NULL, null=True)
    gene_options = models.JSONField(null=True)
    path = models.TextField(
        blank=True, help_text="Relative to the data directory; empty until trained."
    )
    provenance = models.JSONField(null=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name = "model"
        constraints = [models.UniqueConstraint(Lower("name"), name="indexing_model_name_once")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("suggestions:model", args=[self.pk])

    @property
    def file_path(self) -> Path:
        return settings.DATA_DIR / self.path

    @property
    def methods(self) -> list[Method]:
        return [each for each in Method if self.gene_options or not each.uses_genes]

    @cached_property
    def training_selection(self) -> Selection:
        return Selection.from_json(self.selection)


class Run(JobRequest):
    """A model's suggestions for `batches`, stored as the batch `output`."""

    model = models.ForeignKey(IndexingModel, models.CASCADE, related_name="runs")
    method = models.CharField(max_length=10, choices=[(m.value, m.label) for m in Method])
    min_neighbors = models.PositiveSmallIntegerField(default=1, db_column="least")
    batches = models.ManyToManyField(Batch, related_name="+")
    output = models.ForeignKey(Batch, models.SET_NULL, null=True, related_name="+")
    notes = models.JSONField(default=dict, help_text="The citation count for each note.")

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(min_neighbors=1)
                | models.Q(min_neighbors__range=(1, NEIGHBOR_COUNT))
                & ~models.Q(method=Method.RANKED.value),
                name="least_neighbours_in_range",
            )
        ]

    @property
    def indexed_count(self) -> int:
        return self.output.total - self.output.skipped if self.output else 0

    @property
    def source_name(self) -> str:
        if self.method == Method.RANKED:
            return self.model.name
        suffix = f", {self.min_neighbors}+ neighbours" if self.min_neighbors > 1 else ""
        return f"{self.model.name} ({self.get_method_display()}{suffix})"


class Experiment(JobRequest):
    model = models.ForeignKey(IndexingModel, models.CASCADE, related_name="experiments")
    name = models.CharField(max_length=200, blank=True, default="")
    selection = models.JSONField()
    description = models.TextField()
    naming_a_gene = models.BooleanField(default=False)
    genetics_journals = models.BooleanField(default=False)
    result = models.JSONField(null=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name or f"Experiment {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("suggestions:experiment", args=[self.pk])

    @property
    def scope(self) -> str:
        parts = [self.description]
        parts += ["from genetics journals"] * self.genetics_journals
        parts += ["naming a gene"] * self.naming_a_gene
        return ", ".join(parts)
