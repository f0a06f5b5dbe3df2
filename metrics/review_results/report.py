"""A review's report. It has the Results tab's content, and names no citation or reviewer."""

import re

from django.db.models import Count
from django.utils import timezone

from metrics.review_results import agreement, report_methods
from metrics.review_results.results import ReviewResults
from mtifl_eval.reporting.credits import Paper
from mtifl_eval.reporting.report import Report, Section, list_step_counts
from surveys.review.models import Kind, Review
from surveys.review.verdicts import load_reviewed_items

SUBTITLES = {
    Kind.ANALYSIS: "A critical analysis of why suggested terms were removed and others added",
    Kind.AUDIT: "An audit for wrong and missing terms",
    Kind.HEADING: "An audit of one heading",
    Kind.SCREENING: "A screening of citations",
    Kind.GRADING: "A grading of suggested terms",
}
# A stored note of this form starts with the name of the person who created the review.
_CREATOR_NAME = re.compile(r"^.*(?= chose the .* so was not blind as a reviewer\.$)", re.DOTALL)


def build_report(review: Review, results: ReviewResults) -> Report:
    submitted = review.assignments.filter_submitted()
    reviewer_count = submitted.values("reviewer").distinct().count()
    shared_items = submitted.values("item").annotate(count=Count("pk")).filter(count__gt=1)
    items = load_reviewed_items(review.items.filter(pk__in=shared_items.values("item")))
    sections = [Section("Results", [*results.charts, *results.tables]), *results.details]
    if items:
        table = agreement.build_agreement_table(review, items, names_reviewers=False)
        sections.append(Section("Agreement between reviewers", [table]))
    question = [f"The question was “{review.question}”"] if review.question else []
    return Report(
        title=review.name,
        kind=SUBTITLES[Kind(review.kind)],
        computed_at=timezone.now(),
        findings=[*question, *results.findings],
        methods=report_methods.list_paragraphs(review, results, reviewer_count, len(items)),
        counts=list_counts(review, results.citation_count),
        sections=[section for section in sections if section.content],
        cautions=_list_cautions(review, results),
        papers=[Paper.ROY] if review.kind == Kind.ANALYSIS else [],
    )


def list_counts(review: Review, judged_count: int) -> list[tuple[str, int]]:
    """Return each step's citations, and those lost between steps. Unrecorded steps are omitted."""
    steps = [
        ("", "Citations imported", review.imported_count),
        ("not matching, or with no title or terms", "Eligible", review.candidate_count),
        ("not selected", "Sent to review", review.items.count()),
        ("not finished", "Scored" if review.is_grading else "Judged", judged_count),
    ]
    return list_step_counts(steps)


def _list_cautions(review: Review, results: ReviewResults) -> list[str]:
    cautions = []
    finished_count, item_count = review.progress
    if finished_count < item_count and not review.closed_at:
        cautions.append(
            f"Interim report: {finished_count:,} of {item_count:,} citations are finished."
        )
    if results.unsettled_count:
        cautions.append(f"Differences not yet settled: {results.unsettled_count:,}.")
    if not review.at_random:
        cautions.append(
            "The citations were not drawn at random, so the figures describe only them."
        )
    return cautions + [_CREATOR_NAME.sub("One person", note) for note in review.notes]
