"""Compares a rate between indexing methods, for audits and screenings."""

from collections.abc import Mapping
from typing import NamedTuple

from metrics.review_results.counts import UNKNOWN_METHOD
from metrics.stats.intervals import Estimate
from metrics.stats.risk import (
    EventCounts,
    estimate_risk_difference,
    estimate_risk_ratio,
    run_chi_square_test,
)
from mtifl_eval.reporting.numbers import Format, format_value
from mtifl_eval.reporting.tables import Column, Table

HUMAN_METHODS = ("manual", "human")
MIN_EXPECTED_COUNT = 5


class MethodComparison(NamedTuple):
    sentences: list[str]
    tables: list[Table]  # empty if there is nothing to compare


def compare_methods(counts: Mapping[str, EventCounts], outcome: str) -> MethodComparison:
    """Compare each method in `counts` with the reference. `outcome` completes "as likely to"."""
    counts = {method: each for method, each in counts.items() if each[1]}
    if len(counts) < 2:
        return MethodComparison([], [])
    # Sample sizes change as answers arrive, so the reference is chosen by name alone.
    reference = min(
        counts, key=lambda name: (name.lower() not in HUMAN_METHODS, name == UNKNOWN_METHOD, name)
    )
    sentences, rows = [], []
    for method in sorted(counts.keys() - {reference}):
        pair = counts[method], counts[reference]
        ratio, test = estimate_risk_ratio(*pair), run_chi_square_test(pair)
        if method != UNKNOWN_METHOD:
            sentences.append(_describe_ratio(ratio, method, reference, outcome))
        difference = estimate_risk_difference(*pair)
        rows.append([method, reference, ratio, difference, test.p if test else None])
    columns = [
        *map(Column, ("Method", "Against")),
        Column("Risk ratio", Format.DECIMAL, has_interval=True),
        Column("Difference in rate", Format.POINTS, has_interval=True),
        Column("p", Format.P_VALUE),
    ]
    table = Table("risk-ratios", "Between methods", columns, rows, _build_note(counts))
    return MethodComparison(sentences, [table])


def _describe_ratio(ratio: Estimate, method: str, reference: str, outcome: str) -> str:
    if ratio.low is None:
        return f"No {method} or {reference} citation was found to {outcome}."
    text = format_value(ratio, Format.DECIMAL)
    if not ratio.value:
        sentence = (
            f"No {reference if ratio.value is None else method} citation was found to {outcome}, "
            f"so the risk ratio of {method} against {reference} is {text}"
        )
    else:
        sentence = (
            f"{method} citations were {text} times as likely as {reference} ones to {outcome}"
        )
    is_inconclusive = ratio.low <= 1 and (ratio.high is None or ratio.high >= 1)
    return f"{sentence}, which could be chance." if is_inconclusive else f"{sentence}."


def _build_note(counts: Mapping[str, EventCounts]) -> str:
    note = (
        "The risk ratio is one method’s rate divided by the other’s, so 1 means no difference. "
        "The difference is in percentage points."
    )
    test = run_chi_square_test(counts.values())
    if test and test.df > 1:
        note += (
            f" Each row’s p is for that pair alone; for any difference among the {len(counts)} "
            f"methods, p is {format_value(test.p, Format.P_VALUE)}."
        )
    if test and test.min_expected_count < MIN_EXPECTED_COUNT:
        note += " With counts this small, p is only approximate."
    return note
