"""Tables that list individual citations and disputed terms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from django.urls import reverse

from metrics.review_results.counts import NON_ERROR_REASONS
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.tables import Cell, Table
from surveys.review.models import Review, ReviewItem
from surveys.review.screen import describe_answer
from surveys.review.verdicts import ReviewedItem

MAX_ROWS = 200


def truncate_table(table: Table, max_rows: int = MAX_ROWS) -> Table:
    """Limit `table` to its first `max_rows` rows on the page. Downloads keep all rows."""
    if len(table.rows) <= max_rows:
        return table
    rows = table.rows
    return replace(table, rows=rows[:max_rows], all_rows=lambda: rows, total=len(rows))


def link_citation(item: ReviewItem) -> Cell:
    return Cell(item.citation_id, reverse("citations:detail", args=[item.citation_id]))


def build_citations_table(review: Review, items: Sequence[ReviewedItem]) -> Table:
    rows = []
    for reviewed in sorted(items, key=lambda reviewed: -reviewed.item.citation_id):
        link, findings = link_citation(reviewed.item), _describe_findings(review, reviewed)
        notes = [f"{row.reviewer}: {row.note}" for row in reviewed.assignments if row.note]
        rows.append([link, reviewed.item.title, findings, " ".join(notes)])
    columns = ["PMID", "Title", "Found", "Notes"]
    title = f"{format_count(len(rows), 'citation')} reviewed"
    return truncate_table(
        Table("citations", title, columns, rows, empty="None has been submitted.")
    )


def _describe_findings(review: Review, reviewed: ReviewedItem) -> str:
    """List each answer with its terms, as in “Too broad: Aorta; Lung. Missing: Child.”"""
    names_by_label = defaultdict(list)
    for verdict in reviewed.verdicts:
        answers = set(verdict.final_answers.values())
        if any(answer.reason not in NON_ERROR_REASONS for answer in answers):
            labels = [describe_answer(review, verdict.term.side, answer) for answer in answers]
            names_by_label[" or ".join(sorted(labels)).capitalize()].append(verdict.term.name)
    sentences = [f"{label}: {'; '.join(names)}." for label, names in names_by_label.items()]
    return " ".join(sentences) or "Nothing"


def build_differences_table(review: Review, items: Sequence[ReviewedItem]) -> Table:
    """Return a row for each disputed term. Citations with an unsettled term come first."""
    rows = []
    for reviewed in sorted(items, key=lambda reviewed: not reviewed.unsettled_count):
        url = reverse("review:settle", args=[review.pk, reviewed.item.pk])
        for verdict in filter(lambda verdict: verdict.is_disputed, reviewed.verdicts):
            describe = partial(describe_answer, review, verdict.term.side)
            answers = " · ".join(
                f"{assignment.reviewer}: {describe(verdict.answers[assignment.reviewer_id])}"
                for assignment in reviewed.assignments
            )
            settlement = Cell("Not settled", tone="warn")
            if verdict.settlement:
                settlement = Cell(describe(verdict.settlement))
            subject = reviewed.item.title if review.is_screening else verdict.term.name
            rows.append([reviewed.item.citation_id, Cell(subject, url), answers, settlement])
    columns = ["PMID", "Title" if review.is_screening else "Term", "Answers", "Settled as"]
    title = format_count(len(rows), "difference")
    return truncate_table(
        Table("differences", title, columns, rows, empty="There are none to settle.")
    )
