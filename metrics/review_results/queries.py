"""Reads the results of one review, and of all reviews for one journal."""

from collections import defaultdict

from django.db.models import Exists, OuterRef, QuerySet
from django.urls import reverse

from metrics.review_results import analysis, audits
from metrics.review_results.counts import (
    CitationCounts,
    CitationGroup,
    count_terms,
    group_counts,
    round_count,
)
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.input_versions import read_citation_versions
from mtifl_eval.core.staleness import get_or_compute
from mtifl_eval.reporting.numbers import Format, format_percent
from mtifl_eval.reporting.tables import Cell, Column, Table
from surveys.review import reasons
from surveys.review.blinding import can_view_results
from surveys.review.models import Kind, Review, ReviewAssignment, ReviewItem
from surveys.review.queries import read_answer_versions
from surveys.review.verdicts import load_reviewed_items


def get_citation_counts(review: Review) -> list[CitationCounts]:
    """Return the counts of each submitted citation. Cached, because each chart is a request."""
    # Citations are an input because an import can move one to another journal.
    versions = read_answer_versions(review) | read_citation_versions()
    cache_key = f"review-citation-counts-{review.pk}"
    return get_or_compute(cache_key, versions, lambda: _count_items(review.items.all()))


def _count_items(items: QuerySet[ReviewItem]) -> list[CitationCounts]:
    return [count_terms(reviewed) for reviewed in load_reviewed_items(items)]


def build_journal_review_tables(journal_id: int, user: User) -> list[Table]:
    """Return a table of the reviews of the journal's citations and one of reasons, or no tables.

    Only reviews with submitted citations, and whose results `user` can view, are included.
    """
    submitted = ReviewAssignment.objects.filter_submitted().filter(item=OuterRef("pk"))
    items = ReviewItem.objects.filter(Exists(submitted), citation__journal=journal_id)
    candidates = Review.objects.filter(pk__in=items.values("review")).order_by("-pk")
    candidates = candidates.exclude(kind__in=[Kind.SCREENING, Kind.GRADING])  # they find no errors
    if not (reviews := [review for review in candidates if can_view_results(review, user)]):
        return []
    rows = _count_items(items.filter(review__in=reviews))
    groups_by_id = {group.name: group for group in group_counts(rows, "review")}
    groups = {review: groups_by_id[str(review.pk)] for review in reviews}
    return [_build_reviews_table(groups), _build_reasons_table(groups)]


def _build_reviews_table(groups: dict[Review, CitationGroup]) -> Table:
    rows = []
    for review, group in groups.items():
        if review.is_audit:
            error_rate = audits.estimate_error_rate(group).value
            summary = f"{format_percent(error_rate)} of citations have an error"
        elif (critical_share := analysis.estimate_critical_share(group).value) is not None:
            summary = f"{format_percent(critical_share)} of added terms were critical"
        else:
            summary = "No term was added"
        link = Cell(review.name, reverse("findings:review", args=[review.pk]))
        rows.append([link, len(group.rows), summary])
    return Table("reviews", "Reviews", ["Review", Column("Citations", Format.COUNT), "Found"], rows)


def _build_reasons_table(groups: dict[Review, CitationGroup]) -> Table:
    counts: dict[str, dict[str, float]] = {
        category: defaultdict(float) for category in ("Removed", "Added", "Audit error")
    }
    for review, group in groups.items():
        categories = {"Removed": reasons.DELETED, "Added": reasons.ADDED}
        if review.is_audit:
            categories = {"Audit error": tuple(audits.list_errors(review))}
        for category, category_reasons in categories.items():
            for reason in category_reasons:
                counts[category][reason.label] += group.totals[f"terms:{reason.code}"]
    return Table(
        "reviewers-reasons",
        "Reviewers’ reasons",
        ["Terms", "Reason", Column("Count", Format.COUNT), Column("Share", Format.PERCENT)],
        [
            [category, label, round_count(count), count / sum(by_label.values())]
            for category, by_label in counts.items()
            for label, count in sorted(by_label.items(), key=lambda entry: -entry[1])
            if count
        ],
        empty="Reviewers found nothing to explain or correct.",
    )
