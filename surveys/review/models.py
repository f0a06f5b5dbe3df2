from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.urls import reverse

from mtifl_eval.core.errors import UserError
from surveys.practice.models import PracticeRound
from surveys.review import reasons
from surveys.review.reasons import ReviewReason
from surveys.review.terms import GradingDesign, PooledTerm, Term, TermSide

MAX_NOTE_LENGTH = 5000
MAX_NAME_LENGTH = 255
MAX_QUESTION_LENGTH = 200
NO_TERMS = "[]"  # the `encoded_terms` of a grading's item that has nothing left to grade


_TERMS_DECODER = msgspec.json.Decoder(list[Term])
_POOL_DECODER = msgspec.json.Decoder(list[PooledTerm])


class ReviewDeletedError(UserError):
    code = "review_deleted"

    def __init__(self) -> None:
        super().__init__("This review has been deleted, so nothing more can be saved.")


class Kind(models.TextChoices):
    ANALYSIS = "analysis", "Critical analysis"
    AUDIT = "audit", "Audit"
    HEADING = "heading", "Audit of one heading"
    SCREENING = "screening", "Screening"
    GRADING = "grading", "Grading"


class Review(models.Model):
    name = models.CharField(max_length=200)
    kind = models.CharField(max_length=10, choices=Kind)
    scope = models.TextField(blank=True, help_text="Where the citations came from.")
    notes = models.JSONField(default=list, help_text="Caveats that are shown with the results.")
    at_random = models.BooleanField(
        default=False, help_text="Drawn at random, or complete: its rates hold beyond the sample."
    )
    shared = models.BooleanField(
        default=False, help_text="Each citation goes to whichever senior indexer takes it."
    )
    standing = models.BooleanField(default=False, help_text="A queue that keeps being added to.")
    error_codes = models.JSONField(default=list)  # in a screening, the reasons for its answers
    question = models.TextField(blank=True, default="", help_text="What a screening asks.")
    population = models.JSONField(
        default=dict,
        help_text="For a screening drawn by indexing method, the number of candidates of each.",
    )
    imported_count = models.IntegerField(
        null=True, help_text="The citations that were stored when the review was created."
    )
    candidate_count = models.IntegerField(
        null=True, help_text="The citations from which the review's were drawn."
    )
    encoded_design = models.TextField(blank=True, default="", help_text="A GradingDesign.")
    practice = models.OneToOneField(PracticeRound, models.SET_NULL, null=True, related_name="+")
    show_suggestions = models.BooleanField(default=True)
    release = models.ForeignKey("mesh.Release", models.PROTECT, null=True, related_name="+")
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)
    closed_at = models.DateTimeField(null=True)
    seen_by = models.ManyToManyField(
        settings.AUTH_USER_MODEL, related_name="+", help_text="They have seen others' answers."
    )

    class Meta:
        constraints = [
            models.CheckConstraint(name="review_kind_known", condition=Q(kind__in=Kind.values)),
            models.UniqueConstraint(
                fields=["kind"], name="review_one_queue", condition=Q(standing=True)
            ),
            models.CheckConstraint(
                name="review_queue_is_shared", condition=Q(standing=False) | Q(shared=True)
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_audit(self) -> bool:
        """Whether reviewers are blind to the indexing method. True for screenings and gradings."""
        return self.kind != Kind.ANALYSIS

    @property
    def is_screening(self) -> bool:
        return self.kind == Kind.SCREENING

    @property
    def is_grading(self) -> bool:
        return self.kind == Kind.GRADING

    @property
    def has_one_answer(self) -> bool:
        return self.kind in (Kind.HEADING, Kind.SCREENING)

    @property
    def accepts_missed_terms(self) -> bool:
        return self.kind in (Kind.ANALYSIS, Kind.AUDIT)

    @cached_property
    def grading_design(self) -> GradingDesign:
        return msgspec.json.decode(self.encoded_design, type=GradingDesign)

    @cached_property
    def screening_side(self) -> TermSide | None:
        """Whether a screening asks a question, or about a carried or lacked heading."""
        item = self.items.only("review_id", "encoded_terms").first() if self.is_screening else None
        return item.terms[0].side if item else None

    @property
    def has_corrections(self) -> bool:
        """Whether its answers can name a term to remove or add."""
        return not self.is_grading and self.screening_side != TermSide.QUESTION

    @property
    def shows_terms(self) -> bool:
        """Whether a screening shows each citation's other headings."""
        return self.items.filter(encoded_terms__contains=f',"{TermSide.OTHER}",').exists()

    @property
    def blind_name(self) -> str:
        """The name shown to reviewers. An audit's own `name` could reveal the indexing method."""
        if self.standing or not self.is_audit:
            return self.name
        return f"{self.blind_label} {self.pk}"

    @property
    def blind_label(self) -> str:
        return Kind(Kind.AUDIT if self.kind == Kind.HEADING else self.kind).label

    @property
    def progress(self) -> tuple[int, int]:
        """The number of items that all their reviewers have submitted, and the number of items."""
        items = ReviewItem.objects.filter(review=self)
        return items.filter_finished().count(), items.filter_judged().count()

    @cached_property
    def error_reasons(self) -> tuple[ReviewReason, ...]:
        build = reasons.build_screening_reason if self.is_screening else reasons.build_error_code
        return tuple(map(build, self.error_codes))

    def get_reasons(self, side: str) -> tuple[ReviewReason, ...]:
        """Return the allowed reasons for a term on `side`, or none if such terms are not judged."""
        match side:
            case TermSide.DELETED:
                return reasons.DELETED
            case TermSide.ADDED:
                return reasons.ADDED
            case TermSide.MISSED:
                return reasons.MISSING, reasons.NOT_MISSING
            case TermSide.AUDITED:
                return reasons.RIGHT, reasons.WRONG, *self.error_reasons
            case TermSide.QUESTION | TermSide.CARRIED | TermSide.LACKED:
                return *reasons.SCREENING_ANSWERS.values(), *self.error_reasons
            case TermSide.POOLED:
                return reasons.GRADES
            case TermSide.RETAINED | TermSide.OTHER:
                return ()
        return reasons.RIGHT, *self.error_reasons


def lock_review(review: Review) -> Review:
    """Return the current row of `review`, locked until the end of the transaction."""
    if locked := Review.objects.select_for_update().filter(pk=review.pk).first():
        return locked
    raise ReviewDeletedError


class ReviewItemQuerySet(models.QuerySet["ReviewItem"]):
    def filter_judged(self) -> "ReviewItemQuerySet":
        """Keep the items that have something for a reviewer to do."""
        return self.exclude(encoded_terms=NO_TERMS)

    def filter_finished(self) -> "ReviewItemQuerySet":
        """Keep the items that have active assignments, all of which are submitted."""
        work = ReviewAssignment.objects.filter(item=OuterRef("pk"), withdrawn=False)
        return self.filter(Exists(work), ~Exists(work.filter(submitted_at=None)))


class ReviewItem(models.Model):
    """A citation in a review, with a copy of its text and terms that later imports leave alone."""

    review = models.ForeignKey(Review, models.PROTECT, related_name="items")
    citation = models.ForeignKey("citations.Citation", models.PROTECT, related_name="+")
    final = models.ForeignKey("citations.TermSet", models.PROTECT, related_name="+")
    first_line = models.ForeignKey("citations.TermSet", models.PROTECT, null=True, related_name="+")
    title = models.TextField()
    abstract = models.TextField()
    encoded_terms = models.TextField()
    encoded_pool = models.TextField(
        blank=True, default="", help_text="In a grading, every term with its sources."
    )
    referral_reason = models.TextField(
        blank=True, db_column="why", help_text="Why it was sent. Reviewers see this."
    )
    settlement_stamps = models.JSONField(default=dict, help_text="An ordering.Stamp by term key.")

    objects = ReviewItemQuerySet.as_manager()

    class Meta:
        db_table = "review_item"
        verbose_name = "citation in a review"
        verbose_name_plural = "citations in a review"
        constraints = [
            models.UniqueConstraint(fields=["review", "final"], name="review_item_once"),
        ]

    @cached_property
    def terms(self) -> list[Term]:
        return _TERMS_DECODER.decode(self.encoded_terms)

    @cached_property
    def pool(self) -> list[PooledTerm]:
        return _POOL_DECODER.decode(self.encoded_pool)


class ReviewAssignmentQuerySet(models.QuerySet["ReviewAssignment"]):
    def filter_submitted(self) -> "ReviewAssignmentQuerySet":
        return self.filter(submitted_at__isnull=False)

    def filter_pending(self) -> "ReviewAssignmentQuerySet":
        return self.filter(submitted_at=None, withdrawn=False, review__closed_at=None)


class ReviewAssignment(models.Model):
    """The task of one reviewer for one item, and its state."""

    review = models.ForeignKey(Review, models.PROTECT, related_name="assignments")
    item = models.ForeignKey(ReviewItem, models.PROTECT, related_name="assignments")
    reviewer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    # The index, from 1, in this reviewer's random order. URLs use it, because an id would reveal
    # the order of import.
    position = models.PositiveIntegerField()
    note = models.TextField(blank=True)
    submitted_at = models.DateTimeField(null=True)
    changed_after_submitting = models.BooleanField(default=False)
    locked = models.BooleanField(default=False, help_text="Another reviewer's answers were seen.")
    withdrawn = models.BooleanField(default=False)
    unblinded = models.BooleanField(default=False, help_text="The reviewer has lifted their blind.")
    answer_stamps = models.JSONField(default=dict, help_text="An ordering.Stamp by term key.")

    objects = ReviewAssignmentQuerySet.as_manager()

    class Meta:
        db_table = "review_assignment"
        constraints = [
            models.UniqueConstraint(fields=["item", "reviewer"], name="review_assignment_once"),
            models.UniqueConstraint(
                fields=["review", "reviewer", "position"], name="review_position_once"
            ),
            models.CheckConstraint(
                name="review_submitted_work_stays",
                condition=Q(submitted_at=None) | Q(withdrawn=False),
            ),
        ]
        indexes = [
            models.Index(
                fields=["reviewer"], name="review_unsubmitted", condition=Q(submitted_at=None)
            ),
        ]

    def get_absolute_url(self) -> str:
        return reverse("review:citation", args=[self.review_id, self.position])

    @property
    def is_read_only(self) -> bool:
        return self.locked or self.unblinded


class Disclosure(models.Model):
    """A citation whose PMID or indexing method a user chose to see, and so cannot audit."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    # Not a foreign key: the disclosure still holds if the citation is removed and imported again.
    pmid = models.IntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "pmid"], name="review_disclosure_once"),
        ]


class StoredAnswer(models.Model):
    """The fields that a judgement and a settlement share."""

    term = models.CharField(max_length=MAX_NAME_LENGTH + 10, help_text="The key of the term.")
    reason = models.CharField(max_length=60)
    critical = models.BooleanField(default=False)
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True


class Judgement(StoredAnswer):
    """One reviewer's answer for one term. `reason` is empty if only `critical` is set so far."""

    assignment = models.ForeignKey(ReviewAssignment, models.PROTECT, related_name="judgements")
    # Set only for a term that the reviewer added. All other terms are in `item.terms`.
    missed_id = models.CharField(max_length=16, blank=True)
    missed_name = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["assignment", "term"], name="review_judgement_once"),
            models.CheckConstraint(
                name="review_judgement_says_something", condition=~Q(reason="") | Q(critical=True)
            ),
        ]


class Settlement(StoredAnswer):
    """The final answer for a disputed term. It overrides the judgements without changing them."""

    item = models.ForeignKey(ReviewItem, models.PROTECT, related_name="settlements")
    settled_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "term"], name="review_settlement_once"),
            models.CheckConstraint(name="review_settlement_has_reason", condition=~Q(reason="")),
        ]
