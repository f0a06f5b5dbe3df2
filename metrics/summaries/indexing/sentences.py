"""States a summary's findings and limits in words."""

from typing import NamedTuple

from metrics.summaries.indexing.types import (
    MIN_SHARED_CITATIONS,
    Difference,
    GroupComparison,
    IndexingSummary,
    Overlap,
    Row,
)
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format, format_percent, format_value

FINDING_COUNT = 3
_VERBS = {
    "publication_type": "The publication type {} is on",
    "rule": "The rule check “{}” fails on",
    "check_tag": "The check tag {} is on",
}


class Finding(NamedTuple):
    row_key: str  # empty if the finding is that nothing else differs
    statement: str
    evidence: str = ""  # the difference with its interval, and whether it survives adjustment


def list_findings(summary: IndexingSummary, comparison: GroupComparison) -> list[Finding]:
    """Return the number of headings, and then the two clearest other differences."""
    group, reference = comparison.group, summary.groups[0].name
    rows = [row for row in summary.rows if group in row.contrasts and row.kind != "chosen"]
    terms = [row for row in (*rows, *comparison.headings) if row.kind != "measure"]
    terms = [row for row in terms if any(_compute_clarity(row, group))]
    # Publication types come last, because they say more about the articles than their indexing.
    terms.sort(
        key=lambda row: (row.kind != "publication_type", _compute_clarity(row, group)), reverse=True
    )
    first, *measures = (row for row in rows if row.kind == "measure")
    measures = [row for row in measures if any(_compute_clarity(row, group))]
    findings = [
        Finding(
            row.key, _describe_values(row, group, reference), _describe_difference(row, comparison)
        )
        for row in [first, *terms, *measures][:FINDING_COUNT]
    ]
    if len(findings) < FINDING_COUNT:
        findings.append(Finding("", "No other difference is larger than chance would give."))
    return findings


def _compute_clarity(row: Row, group: str) -> tuple[float, ...]:
    """Return how far each interval is from 0, with that within shared strata first."""
    return tuple(
        each.margin if each and (row.kind == "measure" or each.is_discovery) else 0.0
        for each in (row.contrasts[group].shared, row.contrasts[group].overall)
    )


def _describe_values(row: Row, group: str, reference: str) -> str:
    value, other = row.values[group], row.values[reference]
    if value.quartiles and other.quartiles:
        noun = row.label if row.key == "scrs" else row.label.lower()
        if value.quartiles[1] == other.quartiles[1]:
            means = [format_value(each.value, Format.DECIMAL) for each in (value, other)]
            numbers = f"mean of {means[0]} {noun}, against {means[1]}"
        else:
            noun = noun.removesuffix("s") if value.quartiles[1] == 1 else noun
            numbers = f"median of {value.quartiles[1]:g} {noun}, against {other.quartiles[1]:g}"
        return f"{_quote_name(group)} citations have a {numbers} for {_quote_name(reference)}."
    subject = _VERBS.get(row.kind, "The heading {} is on").format(row.label)
    return (
        f"{subject} {format_percent(value.value)} of {_quote_name(group)} citations, "
        f"against {format_percent(other.value)} of {_quote_name(reference)}."
    )


def _quote_name(name: str) -> str:
    return name if name.isalpha() else f"“{name}”"


def _describe_difference(row: Row, comparison: GroupComparison) -> str:
    group, strata = comparison.group, comparison.overlaps[-1].label
    overall, shared = row.contrasts[group].overall, row.contrasts[group].shared
    assert overall is not None
    is_measure = row.kind == "measure"
    text = "The means differ by " if is_measure else "That is "
    unit = "" if is_measure else " percentage points"
    text += format_difference(overall, is_measure).replace(" (", f"{unit} (95% interval ")
    if not shared:
        return text + ("." if overall.margin else ", which could be chance.")
    text += f", and within the same {strata} {'by ' if is_measure else ''}"
    text += format_difference(shared, is_measure)
    if shared.margin:
        return text + "."
    if overall.margin:
        return f"{text}, so the {strata} could explain it."
    return text + ", which could be chance."


def format_difference(difference: Difference, is_measure: bool) -> str:
    """Return "−3.90 (−4.31 to −3.49)". A difference of proportions is in percentage points."""
    return format_value(difference, Format.DIFFERENCE if is_measure else Format.POINTS)


def describe_overlap(summary: IndexingSummary, comparison: GroupComparison) -> str:
    """Say what the difference within shared journals and years rests on, or why there is none."""
    group, reference = _quote_name(comparison.group), _quote_name(summary.groups[0].name)

    def format_counts(overlap: Overlap) -> str:
        return (
            f"{overlap.citations:,} {group} and {overlap.reference_citations:,} {reference} "
            "citations"
        )

    overlap = comparison.overlaps[0]
    if overlap.is_sufficient:
        return (
            "Groups can differ in their journals and years too. The difference within the same "
            f"journals and years rests on {format_counts(overlap)}."
        )
    if not any(each.strata for each in comparison.overlaps):
        return (
            "The groups have no year in common, so any difference may come from what was "
            "published in their years and journals, not from the indexing."
        )
    text = "The groups have no journal and year in common. "
    if overlap.strata:
        text = (
            "The groups share too few journals and years to compare like with like: only "
            f"{format_counts(overlap)} have a journal and year in common, and each group needs "
            f"{MIN_SHARED_CITATIONS}. "
        )
    if not comparison.shared:
        return text + "Any difference may come from the journals and years, not the indexing."
    return text + (
        f"The difference within the same years rests on {format_counts(comparison.shared)}, and "
        "may still come from the journals."
    )


def describe_omissions(summary: IndexingSummary) -> list[str]:
    counts = {"with no heading": summary.not_indexed, "in no group": summary.ungrouped}
    parts = [f"{format_count(count, 'citation')} {key}" for key, count in counts.items() if count]
    return [f"Left out: {' and '.join(parts)}."] if parts else []
