"""A study has arms, an arm has items, and a rater's assignment to an item has ratings."""

import uuid
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import F, Q
from django.urls import reverse
from msgspec.structs import replace

from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.models import Citation, Journal, TermSet
from mtifl_eval.citations.selection import Selection
from surveys.practice.models import PracticeRound
from surveys.rating import planner
from surveys.rating.questions import (
    IM,
    INSTRUCTIONS,
    ROYS_SCALE_LABELS,
    SCALE,
    Question,
    describe_scale,
)
from surveys.sampling.draw import SamplingPlan
from surveys.sampling.models import Sample

RATING_ROLES = (Role.INDEXER, Role.SENIOR)


class Study(models.Model):
    class State(models.TextChoices):
        # Rows are being written in many short transactions, and must not be relied on.
        PREPARING = "preparing", "Being prepared"
        DRAFT = "draft", "Draft"
        OPEN = "open", "Open"
        CLOSED = "closed", "Closed"

    name = models.CharField(max_length=200)
    state = models.CharField(max_length=10, choices=State, default=State.PREPARING)
    is_round = models.BooleanField(default=False, help_text="One round of the standing survey.")
    round_number = models.PositiveIntegerField(null=True, unique=True)
    paired = models.BooleanField(default=False)
    raters_per_item = models.PositiveSmallIntegerField(null=True, help_text="Null is everyone.")
    margin = models.FloatField(default=planner.DEFAULT_MARGIN)
    seed = models.PositiveBigIntegerField()
    sample = models.ForeignKey(Sample, models.PROTECT, null=True, related_name="studies")
    instructions = models.TextField(default=INSTRUCTIONS)
    questions = models.JSONField(default=list)
    custom_scale_labels = models.JSONField(default=list, help_text="From 1 to 5. Empty for Roy's.")
    practice = models.ForeignKey(PracticeRound, models.SET_NULL, null=True, related_name="studies")
    lacking = models.JSONField(default=list, help_text="Details that some arm has none of.")
    shared_detail = models.BooleanField(default=True, help_text="Whether to hide those from all.")
    due = models.DateField(null=True)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)
    opened_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)
    setup = models.JSONField(default=dict, help_text="How the sample was asked for.")
    notes = models.JSONField(default=list, help_text="Short strata, and citations left out.")
    seen_by = models.ManyToManyField(
        settings.AUTH_USER_MODEL,
        related_name="+",
        help_text="They read its arms or results when they could not rate in it.",
    )

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "studies"
        constraints = [
            models.CheckConstraint(condition=Q(margin__gt=0, margin__lt=4), name="study_margin"),
            models.CheckConstraint(
                condition=Q(state="closed", closed_at__isnull=False)
                | (~Q(state="closed") & Q(closed_at=None)),
                name="study_closed_has_date",
            ),
        ]

    def __str__(self) -> str:
        # A name such as "MTIFL against Human" would reveal the arms to a rater.
        return f"Round {self.round_number}" if self.is_round else f"Study {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("rating:study", args=[self.pk])

    @property
    def asked_questions(self) -> list[Question]:
        """The questions that raters get. The IM question requires IM terms in every arm."""
        # The stored label of the question on major topics can be "IM terms".
        questions = [
            Question(key, text, IM.label if key == IM.key else label)
            for key, text, label in self.questions
        ]
        return [q for q in questions if q.key != IM.key or "stars" not in self.lacking]

    @property
    def scale_labels(self) -> tuple[str, ...]:
        """The labels of the ratings 1 (best) to 5."""
        return tuple(self.custom_scale_labels) or ROYS_SCALE_LABELS

    def describe_scale(self) -> str:
        return describe_scale(self.scale_labels)

    @property
    def hidden_details(self) -> list[str]:
        return self.lacking if self.shared_detail else []

    @property
    def sampling_plan(self) -> SamplingPlan | None:
        return SamplingPlan(**self.setup["plan"]) if "plan" in self.setup else None

    def get_pmids(self) -> set[int]:
        return set(self.items.values_list("citation", flat=True))

    def describe_seeds(self) -> str:
        """A saved sample has its own seed. The study's then only assigns arms and raters."""
        if self.sample and self.sample.seed not in (None, self.seed):
            return f"{self.sample.seed} for the sample, {self.seed} for the arms and raters"
        return str(self.seed)

    @property
    def truncations(self) -> list[dict[str, Any]]:
        """The truncations of ranked lists: proposed or, if `is_truncated`, applied."""
        return self.setup.get("truncations", [])

    @property
    def is_truncated(self) -> bool:
        return bool(self.truncations and self.setup["truncates_lists"])

    @property
    def has_opened(self) -> bool:
        return self.opened_at is not None


class Arm(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="arms")
    position = models.PositiveSmallIntegerField(help_text="The reference arm is 0.")
    name = models.CharField(max_length=100)
    selection = models.JSONField(default=dict)
    description = models.TextField(blank=True)
    lacking = models.JSONField(default=list, help_text="Details that this arm has none of.")

    class Meta:
        ordering = ["study_id", "position"]
        constraints = [
            models.UniqueConstraint(fields=["study", "position"], name="arm_position_once"),
            models.UniqueConstraint(fields=["study", "name"], name="arm_name_once"),
        ]

    def __str__(self) -> str:
        return self.name

    def describe(self) -> str:
        """Return the definition, naming only the journals that the arm has citations from."""
        selection, text = Selection.from_json(self.selection), self.description
        if selection.journals:
            journals = set(self.items.values_list("journal", flat=True).distinct())
            if journals and journals != set(selection.journals):
                text = replace(selection, journals=tuple(journals)).describe()
        if self.study.is_truncated and any(t["arm"] == self.name for t in self.study.truncations):
            text += ", lists cut by rank"
        return text


class Item(models.Model):
    """A citation in an arm, with an immutable copy of the text and terms that raters see."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="items", db_index=False)
    arm = models.ForeignKey(Arm, models.CASCADE, related_name="items", db_index=False)
    citation = models.ForeignKey(Citation, models.PROTECT, related_name="rating_items")
    journal = models.ForeignKey(Journal, models.PROTECT, null=True, related_name="+")
    term_set = models.ForeignKey(TermSet, models.PROTECT, related_name="+")
    selection_probability = models.FloatField(
        null=True, db_column="chance", help_text="In a round."
    )
    title = models.TextField()
    terms = models.TextField(help_text="Names only, in alphabetical order, as JSON.")
    abstract = models.TextField(blank=True)

    class Meta:
        verbose_name = "citation in a study"
        verbose_name_plural = "citations in studies"
        indexes = [models.Index(fields=["study", "citation"], name="item_study_citation")]
        constraints = [
            models.UniqueConstraint(fields=["arm", "citation"], name="item_once_in_arm"),
            models.CheckConstraint(
                condition=Q(selection_probability__gt=0, selection_probability__lte=1),
                name="item_chance",
            ),
        ]


class Rater(models.Model):
    """A user's membership of a study. Saving an answer and ending it both lock this row."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="raters", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="rater_roles")
    number = models.PositiveIntegerField(help_text="A pseudonym, dealt at random.")
    active = models.BooleanField(default=False, help_text="May answer now.")
    withdrawn = models.BooleanField(default=False)
    total = models.PositiveIntegerField(default=0)
    done = models.PositiveIntegerField(default=0, help_text="Rated or skipped.")
    revision = models.PositiveIntegerField(default=0, help_text="Grows with every change.")
    reminded_on = models.DateField(null=True)

    class Meta:
        ordering = ["study_id", "number"]
        constraints = [
            models.UniqueConstraint(fields=["study", "user"], name="rater_once"),
            models.UniqueConstraint(fields=["study", "number"], name="rater_number_once"),
            models.CheckConstraint(condition=Q(done__lte=F("total")), name="rater_done_in_total"),
            models.CheckConstraint(
                condition=~Q(active=True, withdrawn=True), name="rater_withdrawn_is_inactive"
            ),
        ]

    @property
    def remaining_count(self) -> int:
        return self.total - self.done

    @property
    def unavailable_reason(self) -> str:
        """Why the user's account cannot rate, or empty if it can."""
        if not self.user.is_active:
            return "Deactivated"
        return "" if self.user.has_role(*RATING_ROLES) else "No longer an indexer"


class Unblinding(models.Model):
    """Records that `user` may know the arms of `study`, and so can never rate in it again."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="unblindings", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "user"], name="unblinding_once")]


class Assignment(models.Model):
    class State(models.TextChoices):
        WAITING = "waiting", "Waiting"
        RATED = "rated", "Rated"
        SKIPPED = "skipped", "Skipped"

    class SkipReason(models.TextChoices):
        SUBJECT = "subject", "It is outside my subject"
        TEXT = "text", "There is too little text to judge"
        KNOWN = "known", "I indexed it, or I know who did"
        OTHER = "other", "Another reason"

    # The only id that a rater sees. Row ids would show which items other people share.
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    rater = models.ForeignKey(Rater, models.PROTECT, related_name="assignments", db_index=False)
    item = models.ForeignKey(Item, models.PROTECT, related_name="assignments")
    pmid = models.IntegerField(help_text="The item's, so that the database can refuse a repeat.")
    position = models.PositiveIntegerField(help_text="In the rater's own random order.")
    state = models.CharField(max_length=7, choices=State, default=State.WAITING)
    skip_reason = models.CharField(max_length=7, choices=SkipReason, blank=True)
    comment = models.TextField(blank=True)
    objections = models.JSONField(default=list, help_text="Names of the terms objected to.")
    missing = models.JSONField(default=list, help_text="Names of the terms said to be missing.")
    seconds = models.FloatField(null=True, help_text="To the first answer; null after a break.")
    answered_at = models.DateTimeField(null=True)
    given_at = models.FloatField(
        null=True, help_text="AnswerTime.latest of the answer; before answered_at if it was queued."
    )

    class Meta:
        indexes = [
            models.Index(
                fields=["rater", "position"], condition=Q(answered_at=None), name="assignment_queue"
            )
        ]
        constraints = [
            models.UniqueConstraint(fields=["rater", "pmid"], name="assignment_citation_once"),
            models.UniqueConstraint(fields=["rater", "position"], name="assignment_position_once"),
            models.CheckConstraint(
                condition=Q(state="waiting", answered_at=None, skip_reason="")
                | Q(state="rated", answered_at__isnull=False, skip_reason="")
                | (Q(state="skipped", answered_at__isnull=False) & ~Q(skip_reason="")),
                name="assignment_state",
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("rating:rate", args=[self.key])


class Rating(models.Model):
    assignment = models.ForeignKey(
        Assignment, models.PROTECT, related_name="ratings", db_index=False
    )
    question = models.CharField(max_length=20)
    value = models.PositiveSmallIntegerField(choices=SCALE)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["assignment", "question"], name="rating_once"),
            models.CheckConstraint(condition=Q(value__range=(1, 5)), name="rating_on_scale"),
        ]


class EarlierAnswer(models.Model):
    """An answer that a newer one from the same rater supersedes."""

    assignment = models.ForeignKey(Assignment, models.PROTECT, related_name="earlier_answers")
    answer = models.JSONField()
    answered_at = models.DateTimeField()
    replaced_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
