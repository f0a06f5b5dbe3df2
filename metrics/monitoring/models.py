from datetime import date
from functools import cached_property
from typing import Self

import msgspec
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from metrics.comparisons.models import Comparison
from metrics.monitoring import measures
from metrics.monitoring.measures import JournalAssessment, JournalMeasure, MeasureSummary
from metrics.stats.windows import to_month_number
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.models import Journal
from mtifl_eval.core.staleness import VersionedResult
from mtifl_eval.reporting.numbers import Interval
from surveys.rating.models import Study
from surveys.review.models import Review

# These settings are stored as fractions, and shown and entered as percentages.
F1_FIELDS = ("f_floor", "f_good")
RANGES = {
    "f_floor": (0, 1),
    "f_good": (0, 1),
    "rating_floor": (1, 5),
    "rules_percent": (0.1, 99),
    "review_size": (1, 200),
    "weekly_minutes": (5, 2400),
    "raters_per_item": (1, 10),
    # Below 100, so that every citation has a positive probability of selection.
    "flagged_percent": (0, 90),
}


def _build_validators(name: str) -> list:
    return [MinValueValidator(RANGES[name][0]), MaxValueValidator(RANGES[name][1])]


class Settings(models.Model):
    """A singleton row. `load` returns the defaults until it has been saved."""

    f_floor = models.FloatField(default=0.55, validators=_build_validators("f_floor"))
    f_good = models.FloatField(default=0.70, validators=_build_validators("f_good"))
    rating_floor = models.FloatField(default=2.3, validators=_build_validators("rating_floor"))
    rules_percent = models.FloatField(default=10, validators=_build_validators("rules_percent"))
    review_size = models.IntegerField(default=12, validators=_build_validators("review_size"))
    send_digest = models.BooleanField(default=True)
    survey_on = models.BooleanField(default=False)
    source = models.CharField(max_length=100, default="MEDLINE")
    raters = models.ManyToManyField(User, blank=True, related_name="+")
    weekly_minutes = models.IntegerField(default=20, validators=_build_validators("weekly_minutes"))
    raters_per_item = models.IntegerField(
        default=1, validators=_build_validators("raters_per_item")
    )
    flagged_percent = models.IntegerField(
        default=50, validators=_build_validators("flagged_percent")
    )
    revision = models.PositiveIntegerField(default=0)

    class Meta:
        verbose_name_plural = "settings"
        constraints = [
            models.CheckConstraint(condition=Q(id=1), name="monitoring_one_settings"),
            models.CheckConstraint(
                condition=Q(f_good__gte=models.F("f_floor")),
                name="monitoring_good_above_floor",
                violation_error_message="The bar for “reliably good” cannot be below the floor.",
            ),
            *(
                models.CheckConstraint(
                    condition=Q(**{f"{name}__range": limits}), name=f"monitoring_{name}"
                )
                for name, limits in RANGES.items()
            ),
        ]

    @classmethod
    def load(cls) -> Self:
        return cls.objects.first() or cls(pk=1)

    def get_floor(self, measure: JournalMeasure) -> float:
        return {
            measures.F1: self.f_floor,
            measures.RATING: self.rating_floor,
            measures.RULES: self.rules_percent / 100,
        }[measure]


class Round(models.Model):
    """One round of the weekly survey. Its study's items store their selection probabilities."""

    week = models.DateField(unique=True, help_text="Its Monday.")
    study = models.OneToOneField(Study, models.PROTECT, related_name="+")
    first_month = models.DateField(help_text="Of the citations that it was drawn from.")
    last_month = models.DateField()
    frame_size = models.PositiveIntegerField()
    settled = models.BooleanField(default=False, help_text="Bad ratings have gone to review.")

    class Meta:
        ordering = ["-week"]


class DashboardSnapshot(VersionedResult):
    """The overview's figures for one monitored comparison, or for none. All are derived data."""

    comparison = models.OneToOneField(Comparison, models.CASCADE, null=True, related_name="+")
    summaries_json = models.TextField()
    counts = models.JSONField(help_text="Journals by status.")
    funnel = models.JSONField(help_text="Citations, F1 and status, for each point drawn.")

    class Meta:
        db_table = "monitoring_board"

    @cached_property
    def summaries(self) -> dict[str, MeasureSummary]:
        return msgspec.json.decode(self.summaries_json, type=dict[str, MeasureSummary])

    @property
    def latest_month(self) -> date | None:
        """The latest month with F1 or ratings, or failing that with rule checks."""
        months = {key: summary.year.month for key, summary in self.summaries.items()}
        rules_month = months.pop(measures.RULES.key, None)
        return max(months.values(), default=rules_month)

    def count_journals(self, *statuses: "StatusLevel") -> int:
        """Count the journals that have one of `statuses`, or all journals if none is given."""
        return sum(self.counts.get(status.name, 0) for status in statuses or StatusLevel)


class StatusLevel(models.IntegerChoices):
    """A journal's status. A lower value is more urgent."""

    DROPPING = 0, "Dropping"
    LOW = 1, "Low"
    UNCLEAR = 2, "Too close to call"
    ABOVE = 3, "Above the floor"
    GOOD = 4, "Reliably good"
    UNKNOWN = 5, "Not enough data"


class JournalStatus(models.Model):
    """A journal's figures over 12 months on one dashboard. Too few citations give null values."""

    dashboard = models.ForeignKey(
        DashboardSnapshot,
        models.CASCADE,
        related_name="journal_statuses",
        db_column="board_id",
        db_index=False,
    )
    journal = models.ForeignKey(
        Journal, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+"
    )
    name = models.TextField()
    folded_name = models.TextField(help_text="For search and order, alike on every database.")
    rank = models.IntegerField(db_column="place", help_text="0 for the most urgent journal.")
    status = models.SmallIntegerField(choices=StatusLevel)
    compared = models.IntegerField()
    f1 = models.FloatField(null=True)
    f1_low = models.FloatField(null=True)
    f1_high = models.FloatField(null=True)
    change = models.FloatField(null=True)
    rated = models.IntegerField()
    rating = models.FloatField(null=True)
    rating_low = models.FloatField(null=True)
    rating_high = models.FloatField(null=True)
    checked = models.IntegerField()
    failing = models.FloatField(null=True)
    bulk_correction = models.TextField(blank=True, help_text="A sentence that names it.")

    class Meta:
        db_table = "monitoring_standing"
        constraints = [
            models.UniqueConstraint(fields=["dashboard", "journal"], name="standing_once")
        ]
        indexes = [models.Index(fields=["dashboard", "rank"], name="standing_place")]

    @property
    def f1_estimate(self) -> Interval:
        return Interval(self.f1, self.f1_low, self.f1_high)

    @property
    def rating_estimate(self) -> Interval:
        return Interval(self.rating, self.rating_low, self.rating_high)


class FlagQuerySet(models.QuerySet["Flag"]):
    def filter_open(self) -> "FlagQuerySet":
        return self.filter(closed_at=None)

    def select_details(self) -> "FlagQuerySet":
        """Select the related rows that `Flag.remarks` and the templates read."""
        related = ("journal", "acknowledged_by", "closed_by", "review", "comparison")
        long_fields = ("comparison__summary_json", "comparison__check_tags")
        return self.select_related(*related).defer(*long_fields)

    def filter_unmonitored(self) -> "FlagQuerySet":
        """Select the flags on F1 whose comparison is stopped, deleted or without results."""
        monitored = Comparison.objects.filter_monitored()
        return self.filter(measure=measures.F1.key).exclude(comparison__in=monitored)


class Flag(models.Model):
    class Kind(models.TextChoices):
        LOW = measures.LOW, "Low"
        DROP = measures.DROP, "Dropping"

    journal = models.ForeignKey(Journal, models.PROTECT, related_name="flags")
    kind = models.CharField(max_length=4, choices=Kind)
    measure = models.CharField(max_length=10)
    series = models.CharField(max_length=40, help_text="The measure, and for F1 its comparison.")
    comparison = models.ForeignKey(Comparison, models.SET_NULL, null=True, related_name="+")
    comparison_identity = models.CharField(
        max_length=64, blank=True, help_text="Finds the comparison if it is deleted and recreated."
    )
    comparison_name = models.TextField(blank=True)
    month = models.DateField(help_text="The last month of the window that raised it.")
    evidence_json = models.TextField(
        help_text="The JournalAssessment that raised it. It never changes."
    )
    latest_json = models.TextField(help_text="The latest JournalAssessment, until it is closed.")
    holds = models.BooleanField(
        default=True, help_text="The journal has not been shown to recover."
    )
    held_month = models.DateField(help_text="The latest month as of which it met its rule.")
    recovered_month = models.DateField(null=True, help_text="The month that showed recovery.")
    status = models.SmallIntegerField(
        choices=StatusLevel, null=True, help_text="The best status that it allows its journal."
    )
    severity = models.FloatField(help_text="The shortfall in units of `min_drop`, for sorting.")
    raised_at = models.DateTimeField(default=timezone.now)
    announced = models.BooleanField(default=False, help_text="A digest has told a head.")
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    review = models.ForeignKey(Review, models.SET_NULL, null=True, related_name="+")
    review_seed = models.PositiveIntegerField(null=True, help_text="Of the review's sample.")
    closed_at = models.DateTimeField(null=True)
    closed_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    note = models.TextField(blank=True)

    objects = FlagQuerySet.as_manager()

    class Meta:
        ordering = ["-holds", "kind", "-severity", "pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["journal", "series", "kind", "month"],
                condition=Q(closed_at=None),
                name="flag_raised_once",
            ),
            models.CheckConstraint(
                condition=Q(closed_at=None, closed_by=None, note="")
                | (Q(closed_at__isnull=False, closed_by__isnull=False) & ~Q(note="")),
                name="flag_closed_with_note",
            ),
        ]

    def __str__(self) -> str:
        return f"Flag {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("monitoring:flag", args=[self.pk])

    @property
    def state(self) -> str:
        return "closed" if self.closed_at else "acknowledged" if self.acknowledged_at else "open"

    @property
    def journal_measure(self) -> JournalMeasure:
        return measures.MEASURES[self.measure]

    @property
    def label(self) -> str:
        """Such as "Low F1" or "Ratings dropping"."""
        return self.journal_measure.flag_labels[self.kind == self.Kind.DROP]

    @cached_property
    def evidence(self) -> JournalAssessment:
        return msgspec.json.decode(self.evidence_json, type=JournalAssessment)

    @cached_property
    def latest(self) -> JournalAssessment:
        return msgspec.json.decode(self.latest_json, type=JournalAssessment)

    @property
    def last_evidence_month(self) -> int:
        """The number of the journal's latest month with citations in the flagged window."""
        months = [point.month for point in self.evidence.months if point.month <= self.month]
        return to_month_number(max(months, default=self.month))

    @property
    def reason(self) -> str:
        """Describes `latest` if that still shows the problem, and otherwise `evidence`."""
        measure, assessment, latest = self.journal_measure, self.evidence, self.latest
        if self.holds and latest.has_problem(self.kind) and self.kind == self.Kind.LOW:
            assessment = latest
        elif self.holds and self.kind == self.Kind.DROP:
            # Keep the flagged baseline, because a sliding one would come to include the drop.
            baseline, value = assessment.before.value or 0, latest.recent.value
            if value is not None and measure.sign * (baseline - value) >= measure.min_drop:
                assessment = msgspec.structs.replace(assessment, recent=latest.recent)
        return measures.describe_flag(measure, self.kind, assessment)

    @property
    def remarks(self) -> str:
        """Sentences that qualify `reason`, or "" for none."""
        parts = [self.evidence.bulk_correction]
        if not self.holds:
            parts.append("It no longer holds.")
        elif self.journal_measure is measures.F1 and not (
            self.comparison and self.comparison.auto_update
        ):
            change = "stopped" if self.comparison else "deleted"
            parts.append(f"Its comparison was {change}, so there is no newer evidence.")
        return " ".join(filter(None, parts))


class Digest(models.Model):
    """One email that the mail server accepted."""

    day = models.DateField()
    recipient = models.ForeignKey(
        User, models.CASCADE, null=True, related_name="+", help_text="Null for every head."
    )
    last_flag_id = models.BigIntegerField(null=True, help_text="Later flags are new to them.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["recipient", "day"], name="digest_once_a_day")
        ]
