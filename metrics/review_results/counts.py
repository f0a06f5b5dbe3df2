"""Counts of terms for each reviewed citation, and their sums by journal, method or review.

A count is fractional while reviewers differ on a term and the difference is not settled.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from surveys.review import reasons
from surveys.review.terms import TermSide
from surveys.review.verdicts import ReviewedItem

ALL_CITATIONS = "All citations"
UNKNOWN_METHOD = "Method unknown"
MAX_GROUPS = 9  # on a page; downloads have all
NON_ERROR_REASONS = (reasons.RIGHT.code, reasons.NOT_MISSING.code)

CitationCounts = dict[str, Any]


def count_terms(reviewed: ReviewedItem) -> CitationCounts:
    """Return the counts of one citation, with the keys by which it can be grouped.

    For each reason that was given, `terms:CODE` is the number of terms with that reason, and
    `citations:CODE` is the share of the reviewers who gave it to any term (0 or 1 once settled).
    `with_error` is the share who gave any reason outside `NON_ERROR_REASONS`.
    """
    term_counts: dict[str, float] = defaultdict(float)  # by reason code
    reviewer_ids = defaultdict(set)  # by reason code
    critical_count = 0.0
    for verdict in reviewed.verdicts:
        for answer, weight in verdict.get_weighted_answers():
            term_counts[answer.reason] += weight
            critical_count += weight * (answer.critical and verdict.term.side == TermSide.ADDED)
        for reviewer_id, answer in verdict.final_answers.items():
            reviewer_ids[answer.reason].add(reviewer_id)
    item, reviewer_count = reviewed.item, len(reviewed.assignments)
    errors = [code for code in term_counts if code not in NON_ERROR_REASONS]
    side_counts = Counter(term.side for term in item.terms)
    return {
        "review": str(item.review_id),
        "journal": item.citation.journal.name if item.citation.journal else "Journal unknown",
        "method": item.final.method or UNKNOWN_METHOD,
        "retained": (retained_count := side_counts[TermSide.RETAINED]),
        "deleted": side_counts[TermSide.DELETED],
        "added": side_counts[TermSide.ADDED],
        "first_line": retained_count + side_counts[TermSide.DELETED],
        "final": retained_count + side_counts[TermSide.ADDED],
        "im_terms": sum(term.major for term in item.terms if term.side == TermSide.ADDED),
        "critical": critical_count,
        "audited": len(item.terms) - side_counts[TermSide.OTHER],
        "wrong": sum(term_counts[code] for code in errors if code != reasons.MISSING.code),
        "missed": term_counts.get(reasons.MISSING.code, 0),
        "with_error": len(set().union(*(reviewer_ids[code] for code in errors))) / reviewer_count,
        "unsettled": reviewed.unsettled_count,
        **{f"terms:{code}": count for code, count in term_counts.items()},
        **{f"citations:{code}": len(ids) / reviewer_count for code, ids in reviewer_ids.items()},
    }


def round_count(count: float) -> float:
    """Remove the floating-point error from a sum of shares. A whole `count` becomes an int."""
    count = round(count, 6)
    return int(count) if count == int(count) else count


@dataclass
class CitationGroup:
    name: str
    rows: list[CitationCounts]
    totals: dict[str, float]  # by the keys of `count_terms`; 0 for a reason that nobody gave

    def get_values(self, key: str) -> list[Any]:
        return [row.get(key, 0) for row in self.rows]

    def get_mean(self, key: str) -> float:
        return self.totals[key] / len(self.rows)


def group_counts(rows: list[CitationCounts], key: str) -> list[CitationGroup]:
    """Group `rows` by `key`, largest group first. The first result always covers all rows.

    If there are several groups, that is an extra group named `ALL_CITATIONS`.
    """
    import pandas as pd  # not at module level, because the URLconf imports this module

    grouped = pd.DataFrame(rows).groupby(key)
    totals: Any = grouped.sum(numeric_only=True)
    groups = [
        CitationGroup(name, [rows[i] for i in grouped.indices[name]], defaultdict(float, sums))
        for name, sums in totals.to_dict("index").items()
    ]
    overall = CitationGroup(ALL_CITATIONS, rows, defaultdict(float, totals.sum().to_dict()))
    groups.sort(key=lambda group: -len(group.rows))
    return [overall, *groups] if len(groups) > 1 else groups
