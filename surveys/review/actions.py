"""Creates, edits and deletes reviews."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Required, TypedDict, Unpack

import msgspec
from django.db import transaction
from django.utils import timezone

from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.models import Batch, Citation, TermSet
from mtifl_eval.citations.queries import get_stored_term_sets
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.text import format_count
from mtifl_eval.mesh.queries import get_current_release
from surveys.practice.actions import delete_round
from surveys.review import pooling, queries, reasons, terms
from surveys.review.assigning import assign_all_items
from surveys.review.items import (
    TermSetPair,
    build_items,
    check_citation_count,
    shuffle_distinct,
)
from surveys.review.models import (
    Judgement,
    Kind,
    Review,
    ReviewItem,
    Settlement,
    lock_review,
)

QUEUE_NAMES = {Kind.ANALYSIS: "Review queue: changes", Kind.AUDIT: "Review queue: audits"}


class ReviewFields(TypedDict, total=False):
    """The keyword arguments that every kind of review takes.

    Each of `reviewers` is assigned every citation. With no `reviewers` the review is shared: any
    senior indexer can claim a citation. The other keys are fields of `Review`.
    """

    name: Required[str]
    reviewers: Iterable[User]
    created_by: User | None
    scope: str
    at_random: bool
    notes: list[str]
    candidate_count: int | None


def create_analysis(*, pairs: Iterable[tuple[int, int]], **fields: Unpack[ReviewFields]) -> Review:
    """Create a critical analysis (Roy 2012) of `pairs` of first-line and final term set ids.

    Raises VocabularyRequired if a renamed heading could be listed as both deleted and added.
    """
    pairs = list(pairs)
    return save_review(Review(kind=Kind.ANALYSIS), pairs, build_items(pairs), **fields)


def create_audit(
    *,
    term_set_ids: Iterable[int],
    error_codes: Sequence[str] = reasons.DEFAULT_ERROR_CODES,
    **fields: Unpack[ReviewFields],
) -> Review:
    """Create a blind audit of every term in `term_set_ids`."""
    review = Review(kind=Kind.AUDIT, error_codes=reasons.clean_error_codes(error_codes))
    pairs = [(None, pk) for pk in term_set_ids]
    return save_review(review, pairs, build_items(pairs), **fields)


def create_screening(
    *,
    subject: terms.ScreeningSubject,
    term_set_ids: Iterable[int],
    error_codes: Sequence[str] = (),
    population: Mapping[str, int] | None = None,
    **fields: Unpack[ReviewFields],
) -> Review:
    """Create a blind screening that asks `subject.question` about each of `term_set_ids`.

    `error_codes` are the optional reasons, such as "No: Animal study". If each indexing method was
    sampled separately, `population` has its number of candidates, by which the total is weighted.
    """
    review = Review(
        kind=Kind.SCREENING,
        question=subject.question,
        error_codes=reasons.clean_screening_reasons(error_codes),
        population=dict(population or {}),
    )
    pairs = [(None, pk) for pk in term_set_ids]
    return save_review(review, pairs, build_items(pairs, subject), **fields)


def create_grading(
    *, design: terms.GradingDesign, term_set_ids: Iterable[int], **fields: Unpack[ReviewFields]
) -> Review:
    """Create a blind grading of the systems in `design`, with `term_set_ids` as the reference.

    A term that another grading has graded, or is still to grade, is not asked again.
    """
    check_citation_count(pairs := [(None, pk) for pk in term_set_ids])
    items = shuffle_distinct(pooling.build_pooled_items((pk for _, pk in pairs), design))
    if not items:
        raise pooling.NoPooledCitationsError
    pooling.remove_graded_terms(items)
    if not any(item.terms for item in items):
        fields["reviewers"] = ()
    review = Review(kind=Kind.GRADING, encoded_design=msgspec.json.encode(design).decode())
    return save_review(review, pairs, items, **fields)


def save_review(
    review: Review,
    pairs: Sequence[TermSetPair],
    items: list[ReviewItem],
    **fields: Unpack[ReviewFields],
) -> Review:
    """Set `fields` on the unsaved `review`, and store it with the `items` built from `pairs`."""
    reviewers = list(fields.pop("reviewers", ()))
    for name, value in fields.items():
        setattr(review, name, value)
    review.name = review.name[:200]
    review.shared, review.release = not reviewers, get_current_release()
    review.imported_count = Citation.objects.count()
    with transaction.atomic():
        if _lock_stored_pairs(pairs) != set(pairs):
            message = (
                "A batch with some of these citations is being removed or has been. Try again."
            )
            raise UserError(message, code="batch_removed")
        if not items:
            message = "None of these citations has both a title and terms to review."
            raise UserError(message, code="no_reviewable_citations")
        review.save()
        for item in items:
            item.review = review
        ReviewItem.objects.bulk_create(items, batch_size=500)
        for reviewer in reviewers:
            assign_all_items(review, reviewer)
        message = f"Opened review {review.pk}: {format_count(len(items), 'citation')}."
        audit.record_event(review.created_by, "review.opened", message)
    return review


def _lock_stored_pairs(pairs: Sequence[TermSetPair]) -> set[TermSetPair]:
    """Return the `pairs` whose term sets are stored, and keep them so until the transaction ends.

    A removal updates its batch's row before it checks that no review uses the batch.
    """
    ids = {term_set_id for pair in pairs for term_set_id in pair if term_set_id}
    batches = Batch.objects.filter(pk__in=TermSet.objects.filter(pk__in=ids).values("batch"))
    list(batches.select_for_update(no_key=True).order_by("pk").values_list("pk"))
    stored_ids = {None, *get_stored_term_sets().filter(pk__in=ids).values_list("pk", flat=True)}
    return {pair for pair in pairs if stored_ids.issuperset(pair)}


def enqueue_citations(reasons_by_pair: Mapping[TermSetPair, str]) -> int:
    """Add citations to the review queues, and return the number that were not yet queued.

    Reviewers see the values of `reasons_by_pair`, so these must not reveal the indexing method.
    """
    final_ids = [final_id for _, final_id in reasons_by_pair]
    queued = queries.get_queued_term_set_ids().filter(final__in=final_ids)
    already_queued = set(queued.all())
    pairs = [pair for pair in reasons_by_pair if pair[1] not in already_queued]
    items = build_items(pairs)
    with transaction.atomic():
        # A concurrent call with the same pairs waits for this lock, and then finds them queued.
        stored_pairs, already_queued = _lock_stored_pairs(pairs), set(queued.all())
        new_pairs = {pair for pair in stored_pairs if pair[1] not in already_queued}
        items = [item for item in items if (item.first_line_id, item.final_id) in new_pairs]
        queues = {kind: _get_or_create_queue(kind) for kind in set(map(_get_queue_kind, items))}
        for item in items:
            item.review = queues[_get_queue_kind(item)]
            item.referral_reason = reasons_by_pair[item.first_line_id, item.final_id]
        ReviewItem.objects.bulk_create(items, batch_size=500, ignore_conflicts=True)
    return len(items)


def _get_queue_kind(item: ReviewItem) -> Kind:
    return Kind.ANALYSIS if item.first_line_id else Kind.AUDIT


def _get_or_create_queue(kind: Kind) -> Review:
    return Review.objects.get_or_create(
        kind=kind,
        standing=True,
        defaults={
            "name": QUEUE_NAMES[kind],
            "shared": True,
            "scope": "Citations that were rated badly or that break an indexing rule.",
            "error_codes": list(reasons.DEFAULT_ERROR_CODES) if kind == Kind.AUDIT else [],
            "release": get_current_release(),
        },
    )[0]


@transaction.atomic
def edit_review(
    *, review: Review, name: str, error_codes: Sequence[str] = (), show_suggestions: bool = False
) -> None:
    review = lock_review(review)
    if review.is_screening:
        labels = reasons.clean_screening_reasons(error_codes)
    else:
        labels = reasons.clean_error_codes(error_codes) if review.error_codes else []
    edited = Review(kind=review.kind, error_codes=labels)
    remaining_codes = {reason.code for reason in edited.error_reasons}
    for reason in review.error_reasons:
        if reason.code not in remaining_codes and (
            Judgement.objects.filter(assignment__review=review, reason=reason.code).exists()
            or Settlement.objects.filter(item__review=review, reason=reason.code).exists()
        ):
            message = f"A reviewer has used the code “{reason.label}”, so it cannot be removed."
            raise UserError(message, code="error_code_in_use")
    if review.practice and any(it.code not in remaining_codes for it in review.error_reasons):
        review.practice.items.update(is_ready=False)
    review.name, review.error_codes, review.show_suggestions = name, labels, show_suggestions
    review.save()


@transaction.atomic
def set_closed(*, review: Review, closed: bool, actor: User) -> None:
    review = lock_review(review)
    if review.standing:
        raise UserError("A review queue cannot be closed or reopened.", code="standing_queue")
    review.closed_at = timezone.now() if closed else None
    review.save(update_fields=["closed_at"])
    if not closed:
        # Release 0.1.0 showed a closed review's results without withdrawing unfinished work.
        pending = review.assignments.filter_pending()
        pending.filter(reviewer__in=review.seen_by.all()).update(withdrawn=True)
    verb = "closed" if closed else "reopened"
    audit.record_event(actor, f"review.{verb}", f"{verb.capitalize()} review {review.pk}.")


@transaction.atomic
def delete_review(*, review: Review, actor: User) -> None:
    """Delete `review`, or raise UserError if any reviewer has saved an answer or a note."""
    review = lock_review(review)
    list(review.assignments.select_for_update().values_list("pk"))  # waits for a save in progress
    if queries.has_answers(review):
        message = "A reviewer has begun this review, so it can be closed but not deleted."
        raise UserError(message, code="review_has_answers")
    audit.record_event(
        actor, "review.deleted", f"Deleted review {review.pk}, which had no answers."
    )
    review.assignments.all().delete()
    review.items.all().delete()
    if review.practice:
        delete_round(review.practice)
    review.delete()
