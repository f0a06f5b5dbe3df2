"""Comparisons of a first line with final terms, and the sums that their pages read.

Only `updating` writes ComparedCitation, ExcludedCitation, IndexSegment, Rollup and Swap rows, in
bulk and under the comparison's lock. All of them can be recomputed from the term sets.
"""

from urllib.parse import urlencode

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse

from metrics.scoring.names import REASON_SUM_KEYS
from metrics.scoring.options import ScoringOptions
from metrics.scoring.report_types import BaselineReport, GateResult, ReasonSummary, Report
from metrics.scoring.summaries import summarize_reasons
from metrics.stats.ratios import CountSums
from mtifl_eval.citations.models import BULK_FOREIGN_KEY, Citation, Journal, TermSet
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.staleness import VersionedResult
from mtifl_eval.mesh.models import Release
from mtifl_eval.mesh.queries import load_vocabulary
from mtifl_eval.mesh.vocabulary import Vocabulary
from surveys.sampling.models import Sample


def build_curation_sides(source: str) -> tuple[Selection, Selection]:
    """Return selections of each record's last Automated snapshot and first Curated one."""
    return (
        Selection(source=source, methods=("Automated",)),
        Selection(source=source, methods=("Curated",), snapshot="earliest"),
    )


class TrainingFrequencies(models.Model):
    """How often each heading occurs in a system's training documents. Never changed."""

    name = models.CharField(max_length=200, help_text="Of the file.")
    digest = models.CharField(max_length=64, unique=True, help_text="SHA-256 of `data`.")
    data = models.TextField(help_text="JSON: the label type, the document count and the rows.")

    class Meta:
        verbose_name_plural = "training frequencies"

    def __str__(self) -> str:
        return self.name


class ComparisonQuerySet(models.QuerySet["Comparison"]):
    def filter_scored(self) -> "ComparisonQuerySet":
        return self.filter(updated_at__isnull=False, citations__gt=0)

    def filter_monitored(self) -> "ComparisonQuerySet":
        """Return the automatically updated comparisons that have results."""
        return self.filter_scored().filter(auto_update=True)

    def filter_awaiting_vocabulary(self) -> "ComparisonQuerySet":
        """Return the automatically updated comparisons that wait for a vocabulary."""
        return self.filter(auto_update=True).exclude(vocabulary_issue="").order_by("pk")


class Comparison(VersionedResult):
    name = models.CharField(max_length=200)
    first_line = models.JSONField(help_text="A Selection.")
    final = models.JSONField(help_text="A Selection.")
    sample = models.ForeignKey(Sample, models.PROTECT, null=True, blank=True, related_name="+")
    scoring_options = models.JSONField(default=dict, help_text="A ScoringOptions.")
    frequencies = models.ForeignKey(
        TrainingFrequencies, models.PROTECT, null=True, blank=True, related_name="+"
    )
    has_breakdowns = models.BooleanField(
        default=False, help_text="False if scored by 0.1.0, without groups or kinds of names."
    )
    # Pages and the API call such a comparison "standing".
    auto_update = models.BooleanField(
        default=False, db_column="standing", help_text="Updated after each import."
    )
    identity = models.CharField(max_length=64, unique=True, help_text="SHA-256 of its definition.")
    release = models.ForeignKey(Release, models.PROTECT, null=True, blank=True, related_name="+")
    keeps_release = models.BooleanField(default=False, help_text="If false, uses the current one.")
    check_tags = models.JSONField(default=dict)
    vocabulary_issue = models.TextField(
        blank=True, default="", help_text="Why it waits for a vocabulary; empty if it does not."
    )
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(null=True, help_text="Null while there are no results.")
    citations = models.PositiveIntegerField(default=0)
    # A copy of the summary's heading level, so that lists need not load `summary_json`.
    heading_summary = models.JSONField(null=True, db_column="headline")
    # Text, because PostgreSQL's jsonb does not keep the order of keys.
    summary_json = models.TextField(blank=True)

    objects = ComparisonQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("comparisons:detail", args=[self.pk])

    @property
    def summary(self) -> Report:
        """The stored report, which lacks `unresolved` and `changed_citations`. Needs results."""
        return msgspec.json.decode(self.summary_json or "{}")

    @property
    def vocabulary(self) -> Vocabulary | None:
        return load_vocabulary(self.release) if self.release else None

    @property
    def sides(self) -> tuple[Selection, Selection]:
        return Selection.from_json(self.first_line), Selection.from_json(self.final)

    @property
    def options(self) -> ScoringOptions:
        return ScoringOptions(**self.scoring_options)

    @property
    def is_curation(self) -> bool:
        """Whether it measures what curators did to one source's automated indexing."""
        first, final = self.sides
        methods = first.methods, final.methods
        return first.source == final.source and methods == (("Automated",), ("Curated",))

    @property
    def is_auto_created(self) -> bool:
        """Whether it is the comparison that the site creates for each curated source."""
        plain = not (
            self.sample_id or self.keeps_release or self.scoring_options or self.frequencies_id
        )
        return plain and self.sides == build_curation_sides(self.sides[1].source)

    @property
    def job_key(self) -> str:
        return f"comparison-{self.pk}"


class ComparisonCheckpoint(models.Model):
    """The running totals from which an update resumes. The text fields hold JSON."""

    comparison = models.OneToOneField(Comparison, models.CASCADE, primary_key=True)
    built = models.BooleanField(default=False, help_text="The first pass has finished.")
    left_out = models.JSONField(default=dict)
    aliases = models.TextField(default="{}")
    tally = models.TextField(default="{}")
    unresolved = models.TextField(default="[]")
    breakdown_totals = models.TextField(default="{}")

    class Meta:
        db_table = "comparisons_workings"


class ComparedCitation(models.Model):
    comparison = models.ForeignKey(Comparison, related_name="compared", **BULK_FOREIGN_KEY)
    citation = models.ForeignKey(Citation, related_name="+", **BULK_FOREIGN_KEY)
    # Null, with a `first_line_batch` of 0, if it is missing and scored as empty.
    first_line = models.ForeignKey(TermSet, null=True, related_name="+", **BULK_FOREIGN_KEY)
    final = models.ForeignKey(TermSet, related_name="+", **BULK_FOREIGN_KEY)
    # The groups that count the citation, stored so that an update subtracts it from the same ones.
    journal = models.ForeignKey(Journal, null=True, related_name="+", **BULK_FOREIGN_KEY)
    month = models.DateField(null=True)
    issue = models.TextField(blank=True)
    batch = models.BigIntegerField()
    first_line_batch = models.BigIntegerField()
    groups = models.TextField(db_default="", help_text="JSON; see `label_groups`.")
    suggested = models.IntegerField()
    final_count = models.IntegerField()
    retained = models.IntegerField()
    traits = models.BigIntegerField(help_text="A bit for each of TRAITS.")
    counts = models.TextField(help_text="JSON: suggested, final and retained at each level.")
    marks = models.TextField(help_text="Search tokens for its headings and swaps.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["comparison", "citation"], name="compared_once")
        ]
        indexes = [
            models.Index(fields=["comparison", "journal", "month"], name="compared_journal_month"),
            models.Index(fields=["comparison", "month", "citation"], name="compared_month"),
        ]


class IndexSegment(models.Model):
    """A part of `inverted_index`. A comparison has none unless it `has_breakdowns`."""

    comparison = models.ForeignKey(Comparison, related_name="index_segments", **BULK_FOREIGN_KEY)
    bucket = models.SmallIntegerField(help_text="A hash of each of its tokens.")
    postings = models.BinaryField(help_text="MessagePack: packed PMIDs by token.")

    class Meta:
        indexes = [models.Index(fields=["comparison", "bucket"], name="segment_bucket")]


class ExcludedCitation(models.Model):
    comparison = models.ForeignKey(Comparison, related_name="+", **BULK_FOREIGN_KEY)
    citation = models.ForeignKey(Citation, related_name="+", **BULK_FOREIGN_KEY)
    reason = models.CharField(max_length=20, db_column="why")

    class Meta:
        db_table = "comparisons_leftout"
        constraints = [
            models.UniqueConstraint(fields=["comparison", "citation"], name="left_out_once")
        ]
        indexes = [
            models.Index(fields=["comparison", "reason", "citation"], name="left_out_reason")
        ]


class Rollup(models.Model):
    """The heading-level sums of one group of citations. A null journal or month is not known."""

    comparison = models.ForeignKey(Comparison, related_name="rollups", **BULK_FOREIGN_KEY)
    by = models.CharField(
        max_length=20, help_text='One of GROUPINGS, "journal_month" or a hash of `kind`.'
    )
    key = models.TextField()
    journal = models.ForeignKey(Journal, null=True, related_name="+", **BULK_FOREIGN_KEY)
    month = models.DateField(null=True)
    issue = models.TextField(blank=True)
    batch = models.BigIntegerField(null=True)
    kind = models.TextField(db_default="", help_text="See `label_groups`, as for `value`.")
    value = models.TextField(db_default="")
    citations = models.BigIntegerField()
    suggested = models.BigIntegerField()
    final = models.BigIntegerField()
    retained = models.BigIntegerField()
    ss = models.BigIntegerField()
    ff = models.BigIntegerField()
    rr = models.BigIntegerField()
    sf = models.BigIntegerField()
    sr = models.BigIntegerField()
    fr = models.BigIntegerField()
    changed_citations = models.BigIntegerField(
        default=0, help_text="With a heading deleted or added."
    )
    counters = models.TextField(help_text="JSON: a value for each of REASON_SUM_KEYS.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["comparison", "by", "key"], name="rollup_once")
        ]
        indexes = [
            models.Index(fields=["comparison", "by", "journal"], name="rollup_journal"),
            models.Index(fields=["comparison", "by", "month"], name="rollup_month"),
        ]

    def get_absolute_url(self) -> str:
        url = reverse("comparisons:group", args=[self.comparison_id])
        return f"{url}?{urlencode({'group': self.group})}"

    @property
    def group(self) -> str:
        """The identifier in URLs. The primary key is unsuitable, as a full update replaces it."""
        return f"{self.by}/{self.key}"

    @property
    def sums(self) -> CountSums:
        return CountSums(*(getattr(self, name) for name in CountSums._fields))

    @property
    def totals(self) -> list[int]:
        return [*self.sums, self.changed_citations, *msgspec.json.decode(self.counters)]

    @property
    def reasons(self) -> ReasonSummary:
        summed = zip(REASON_SUM_KEYS, msgspec.json.decode(self.counters), strict=False)
        return summarize_reasons(self.citations, dict(summed))


class Swap(models.Model):
    comparison = models.ForeignKey(Comparison, related_name="+", **BULK_FOREIGN_KEY)
    digest = models.BigIntegerField(help_text="Of both keys, which can be too long to index.")
    deleted = models.TextField()
    added = models.TextField()
    citations = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["comparison", "digest"], name="swap_once")]
        indexes = [models.Index(fields=["comparison", "-citations"], name="swap_commonest")]


class SystemComparison(VersionedResult):
    """Several comparisons side by side, on the citations and final terms that they share."""

    name = models.CharField(max_length=200)
    comparisons: "models.ManyToManyField[Comparison, SystemComparisonMember]" = (
        models.ManyToManyField(
            Comparison, through="SystemComparisonMember", related_name="system_comparisons"
        )
    )
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    baseline = models.ForeignKey(
        Comparison, models.SET_NULL, null=True, related_name="+", help_text="Null means the oldest."
    )
    updated_at = models.DateTimeField(null=True)
    summary = models.JSONField(null=True, help_text="A SystemsReport.")

    class Meta:
        db_table = "comparisons_lineup"
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("comparisons:lineup", args=[self.pk])

    @property
    def job_key(self) -> str:
        return f"lineup-{self.pk}"


class SystemComparisonMember(models.Model):
    system_comparison = models.ForeignKey(SystemComparison, models.CASCADE, db_column="lineup_id")
    comparison = models.ForeignKey(Comparison, models.CASCADE, related_name="+")
    baseline_json = models.TextField(db_default="", help_text="Empty for the baseline itself.")

    class Meta:
        db_table = "comparisons_lineup_comparisons"
        unique_together = [("system_comparison", "comparison")]

    @property
    def baseline_result(self) -> tuple[BaselineReport, GateResult]:
        report, gate = msgspec.json.decode(self.baseline_json)
        return report, gate
