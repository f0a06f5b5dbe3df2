"""Agreement between reviewers, from their own answers and ignoring settlements."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

from metrics.review_results.counts import NON_ERROR_REASONS
from metrics.stats.risk import estimate_cohen_kappa
from mtifl_eval.reporting.numbers import Format, Interval
from mtifl_eval.reporting.tables import Column, Table
from surveys.review.models import Review
from surveys.review.terms import TermSide
from surveys.review.verdicts import ReviewedItem, TermVerdict

_COEFFICIENT_NOTE = (
    "is 1 for full agreement and 0 for what chance would give. It is undefined if everyone always "
    "gives the same answer."
)


def list_compared_verdicts(items: Sequence[ReviewedItem]) -> list[TermVerdict]:
    """Return the verdicts that have two or more reviewers' answers."""
    return [verdict for it in items if len(it.assignments) > 1 for verdict in it.verdicts]


def build_agreement_table(
    review: Review, items: Sequence[ReviewedItem], *, names_reviewers: bool = True
) -> Table:
    if review.is_screening:
        return _build_kappa_table(items, names_reviewers)
    return _build_alpha_table(review, list_compared_verdicts(items))


def _list_columns(row_label: str, unit_label: str, coefficient: str) -> list[Column]:
    return [
        Column(row_label),
        Column(unit_label, Format.COUNT),
        Column("Agreed", Format.PERCENT),
        Column(coefficient, Format.DECIMAL, has_interval=True),
    ]


def _build_kappa_table(items: Sequence[ReviewedItem], names_reviewers: bool) -> Table:
    """Return Cohen's kappa for each pair of screeners, over the `items` that both submitted."""
    screeners = dict.fromkeys(row.reviewer for it in items for row in it.assignments)
    labels = {it: str(it if names_reviewers else number) for number, it in enumerate(screeners, 1)}
    pairs_by_screeners = defaultdict(list)
    for reviewed in items:
        answers = reviewed.verdicts[0].screening_answers
        for first, second in combinations(reviewed.assignments, 2):
            pair = answers[first.reviewer_id], answers[second.reviewer_id]
            pairs_by_screeners[first.reviewer, second.reviewer].append(pair)
    rows = [
        [
            f"{labels[first]} and {labels[second]}",
            len(pairs),
            sum(a == b for a, b in pairs) / len(pairs),
            estimate_cohen_kappa(pairs),
        ]
        for (first, second), pairs in pairs_by_screeners.items()
    ]
    columns = _list_columns("Screeners", "Citations", "Cohen’s kappa")
    return Table("agreement", "Agreement", columns, rows, f"Kappa {_COEFFICIENT_NOTE}")


def _build_alpha_table(review: Review, verdicts: Sequence[TermVerdict]) -> Table:
    def list_values(field: str, *sides: TermSide) -> list[list[Any]]:
        terms = (verdict.answers.values() for verdict in verdicts if verdict.term.side in sides)
        return [[getattr(answer, field) for answer in answers] for answers in terms]

    units: dict[str, list[list[Any]]]  # by row label: for each term, each reviewer's value
    if review.is_grading:
        units = {"Grade": list_values("reason", TermSide.POOLED)}
    elif review.is_audit:
        terms = list_values("reason", *set(TermSide) - {TermSide.MISSED})
        errors = [[code for code in codes if code not in NON_ERROR_REASONS] for codes in terms]
        units = {
            "Right or wrong": [[code in NON_ERROR_REASONS for code in codes] for codes in terms],
            "Error code, where both found one": [codes for codes in errors if len(codes) > 1],
        }
    else:
        units = {
            "Why a term was removed": list_values("reason", TermSide.DELETED),
            "Why a term was added": list_values("reason", TermSide.ADDED),
            "Whether it was critical": list_values("critical", TermSide.ADDED),
        }
    rows = [_build_row(label, values) for label, values in units.items() if values]
    if missed := list_values("reason", TermSide.MISSED):
        # Alpha is undefined: nobody lists the terms that are not missing, so chance is unknown.
        rows.append([*_build_row("Missing terms that either named", missed)[:3], None])
    columns = _list_columns("Judgement", "Terms", "Krippendorff’s alpha")
    return Table("agreement", "Agreement", columns, rows, f"Alpha {_COEFFICIENT_NOTE}")


def _build_row(label: str, units: Sequence[Sequence[Hashable]]) -> list[Any]:
    from metrics.stats.agreement import (
        compute_krippendorff_alpha,
        compute_raw_agreement,
        count_codes,
    )

    counts = count_codes(units)
    alpha = compute_krippendorff_alpha(counts, "nominal")
    interval = Interval(alpha.value, *(alpha.ci or (None, None))) if alpha else None
    return [label, len(units), compute_raw_agreement(counts), interval]
