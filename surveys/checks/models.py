"""Results of the rule checks. They can be recomputed, so they use plain ids, not foreign keys."""

from datetime import date

from django.core.exceptions import ValidationError
from django.db import models

from mtifl_eval.core.staleness import VersionedResult
from surveys.checks.rules import RULES

NO_JOURNAL = 0
NO_MONTH = date(1, 1, 1)
ALL_MONTHS = date(9999, 1, 1)


class CustomRule(models.Model):
    """A saved query. Each citation that it finds breaks the rule. The query never changes."""

    name = models.CharField(max_length=100, unique=True)
    query = models.TextField()
    error = models.TextField(blank=True, help_text="Why the query could not run in the last check.")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.has_duplicate_name():
            raise ValidationError({"name": f"There is already a rule called “{self.name}”."})

    def has_duplicate_name(self) -> bool:
        names = CustomRule.objects.exclude(pk=self.pk).values_list("name", flat=True)
        return self.name.casefold() in map(str.casefold, (*names, *RULES.values(), "Any rule"))

    @property
    def key(self) -> str:
        """The counterpart of a key of `rules.RULES`."""
        return f"custom_{self.pk}"

    @property
    def token(self) -> str:
        """What `RuleCounts.custom_rules` contains if this rule is broken."""
        return f"[{self.pk}]"


class RuleCounts(models.Model):
    """Citation counts for one source, journal, month, method and set of broken custom rules.

    Each built-in rule has a column.
    """

    source_id = models.IntegerField()
    journal_id = models.IntegerField()
    month = models.DateField()
    method = models.TextField(blank=True)
    custom_rules = models.TextField(blank=True, db_default="")

    checked = models.IntegerField()
    checked_for_subheadings = models.IntegerField()
    checked_for_stars = models.IntegerField()
    failing = models.IntegerField()
    age_without_humans = models.IntegerField()
    pregnancy_without_female = models.IntegerField()
    pregnancy_without_species = models.IntegerField()
    starred_check_tag = models.IntegerField()
    subheading_not_allowed = models.IntegerField()
    no_major_topic = models.IntegerField()

    class Meta:
        abstract = True


class Result(RuleCounts):
    """The result for a citation's latest term set from one source. Each count is 0 or 1."""

    pmid = models.IntegerField()
    term_set_id = models.BigIntegerField()
    message = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pmid", "source_id"], name="checked_once")]
        indexes = [
            models.Index(
                fields=["source_id", "-pmid"], condition=models.Q(failing=1), name="checks_failing"
            )
        ]


class Tally(RuleCounts):
    """The sums of the results for one month, or for all months if `month` is ALL_MONTHS."""

    class Meta:
        verbose_name_plural = "tallies"
        constraints = [
            models.UniqueConstraint(
                fields=["month", "source_id", "journal_id", "method", "custom_rules"],
                name="checks_tally_once",
            )
        ]
        indexes = [models.Index(fields=["journal_id"], name="checks_tally_journal")]


class State(VersionedResult):
    """A single row with the versions of the inputs that the stored results were computed from."""

    version = models.IntegerField(default=0, help_text="Grows whenever the tallies change.")

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="checks_one_state")]
