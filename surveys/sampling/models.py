from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from mtifl_eval.citations.models import Citation


class Sample(models.Model):
    """A named set of citations. It never changes, so studies and comparisons can share it."""

    name = models.CharField(max_length=200)
    description = models.TextField(help_text="Where the citations came from, in words.")
    seed = models.PositiveIntegerField(null=True, help_text="Null if they were pasted.")
    notes = models.JSONField(default=list, help_text="Short strata, and PMIDs not found.")
    size = models.PositiveIntegerField()
    citations: "models.ManyToManyField[Citation, Member]" = models.ManyToManyField(
        Citation, through="Member", related_name="samples"
    )
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)
    seen_by = models.ManyToManyField(
        settings.AUTH_USER_MODEL, related_name="+", help_text="They cannot judge it blind."
    )

    class Meta:
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(Lower("name"), name="sample_name_once")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("sampling:detail", args=[self.pk])

    def clean(self) -> None:
        if Sample.objects.filter(name__iexact=self.name).exclude(pk=self.pk).exists():
            raise ValidationError({"name": "Another sample has this name."})


class Member(models.Model):
    sample = models.ForeignKey(Sample, models.CASCADE, related_name="members", db_index=False)
    citation = models.ForeignKey(Citation, models.PROTECT, related_name="+")

    class Meta:
        verbose_name = "citation in a sample"
        verbose_name_plural = "citations in samples"
        constraints = [
            models.UniqueConstraint(fields=["sample", "citation"], name="sample_citation_once")
        ]
