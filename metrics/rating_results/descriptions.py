"""Describes an analysis in sentences for readers who are not statisticians."""

from collections import defaultdict
from typing import Any

import msgspec

from metrics.stats.analysis_types import (
    MIN_CITATIONS_PER_ARM,
    Analysis,
    AnalysisCell,
    ArmVerdict,
    FitStatus,
)
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format, format_percent, format_value

# With more comparisons than this, a sentence that gives each one's interval is unreadable.
MAX_INTERVALS_IN_HEADLINE = 2


def serialize_analysis(analysis: Analysis) -> dict[str, Any]:
    """Return the object that `analyze --json` prints and the API returns."""
    return {"summary": format_headline(analysis), **msgspec.to_builtins(analysis)}


def format_headline(analysis: Analysis) -> str:
    """Summarize the pooled results in one sentence."""
    if not analysis.ratings:
        return "Nobody has answered yet." if not analysis.final else "Nobody answered."
    satisfaction = _describe_satisfaction(analysis)
    if len(analysis.arms) == 1:
        return f"Satisfaction {satisfaction}; with one arm there is nothing to compare."
    if not analysis.final:
        return f"So far, satisfaction {satisfaction}; the verdict comes when the study closes."
    questions = defaultdict(list)
    for cell in analysis.pooled:
        phrase = f"for {analysis.questions[cell.question]}"
        if len(analysis.pooled) <= MAX_INTERVALS_IN_HEADLINE:
            phrase += f" ({_describe_interval(cell)})"
        questions[_describe_verdict(cell, analysis)].append(phrase)
    clauses = [f"{verdict} {join_with_and(phrases)}" for verdict, phrases in questions.items()]
    return "; ".join(clauses) + "."


def describe_journal_verdicts(analysis: Analysis) -> str:
    """Name the journals whose own verdict is better or worse, in one sentence."""
    if not analysis.final or not analysis.cells or len(analysis.arms) == 1:
        return ""
    journals: dict[tuple[str | None, ArmVerdict], dict[str, None]] = defaultdict(dict)
    for cell in analysis.cells:
        if cell.verdict in (ArmVerdict.BETTER, ArmVerdict.WORSE) and cell.journal:
            journals[cell.arm, cell.verdict][cell.journal] = None
    if not journals:
        return "No single journal is shown to be better or worse."
    clauses = [
        f"{arm} is {verdict} in "
        + (join_with_and(list(names)) if len(names) <= 3 else f"{len(names)} journals")
        for (arm, verdict), names in journals.items()
    ]
    return f"By journal, on at least one question, {'; '.join(clauses)}."


def count_raters(analysis: Analysis) -> int:
    return len({statistics.rater for statistics in analysis.raters})


def describe_sample(analysis: Analysis) -> str:
    return (
        f"From {format_count(analysis.ratings, 'rating')} of "
        f"{format_count(analysis.citations, 'citation')} by "
        f"{format_count(count_raters(analysis), 'rater')}."
    )


def format_verdict(cell: AnalysisCell, margin: float) -> str:
    if cell.verdict is None:
        return "None yet" if cell.arm else "None"
    if cell.verdict == ArmVerdict.NOT_WORSE:
        return f"Not worse by more than {margin:g} points"
    if cell.verdict == ArmVerdict.WORSE and cell.within_margin:
        return f"Worse, but within the margin of {margin:g} points"
    return cell.verdict.capitalize()


def abbreviate_verdict(cell: AnalysisCell) -> str:
    if cell.verdict == ArmVerdict.WORSE and cell.within_margin:
        return "Worse, within the margin"
    return (cell.verdict or "").capitalize()


def describe_limitations(cell: AnalysisCell) -> str:
    """Explain why statistics of `cell` are missing, and which ratings were excluded."""
    notes = []
    if not cell.ratings:
        notes.append("No ratings.")
    elif len(cell.means) < 2:
        notes.append("Only one arm has ratings, so there is nothing to compare.")
    elif cell.status == FitStatus.NOT_ESTIMABLE:
        notes.append(
            "No rater saw both arms, so a difference between arms cannot be told from a "
            "difference between raters."
        )
    elif cell.status == FitStatus.TOO_FEW:
        notes.append(
            f"Too few ratings for a test, which needs {MIN_CITATIONS_PER_ARM} citations in "
            "each arm from raters who saw both."
        )
    elif cell.status == FitStatus.NO_VARIATION:
        notes.append("The ratings do not vary from citation to citation, so there is no interval.")
    if cell.raters_used == 1:
        notes.append("This is one rater's view.")
    if cell.raters_used and cell.raters_dropped:
        notes.append(f"{format_count(cell.raters_dropped, 'rater')} who saw only one arm left out.")
    if cell.missing:
        notes.append(f"{format_count(cell.missing, 'missing answer')} left out.")
    return " ".join(notes)


def describe_required_sample(cell: AnalysisCell) -> str:
    if not cell.more_citations:
        return ""
    more = format_count(cell.more_citations, "more citation")
    return f"If the estimate holds, a verdict would take about {more} in each arm."


def describe_missing_agreement(cell: AnalysisCell) -> str:
    alpha, ac2 = cell.agreement.alpha, cell.agreement.ac2
    if ac2 is None:
        return "Agreement needs two citations that were each rated by two people."
    if alpha is None:
        return "Alpha is undefined, because all the ratings match."
    return ""


def _describe_verdict(cell: AnalysisCell, analysis: Analysis) -> str:
    arm, reference = cell.arm, analysis.reference
    if cell.verdict == ArmVerdict.INCONCLUSIVE:
        return f"{arm} against {reference} is inconclusive"
    if cell.verdict == ArmVerdict.NOT_WORSE:
        return f"{arm} is not worse than {reference} by more than {analysis.margin:g} points"
    if cell.verdict == ArmVerdict.WORSE and cell.within_margin:
        return f"{arm} is worse than {reference}, but within the margin,"
    return f"{arm} is {cell.verdict} than {reference}"


def _describe_interval(cell: AnalysisCell) -> str:
    if cell.ci is None:
        return {
            FitStatus.NOT_ESTIMABLE: "no rater saw both",
            FitStatus.TOO_FEW: "too few ratings",
            FitStatus.NO_VARIATION: "the ratings do not vary",
        }[cell.status]
    low, high = cell.ci
    low_text, high_text = (format_value(abs(bound), Format.DECIMAL) for bound in cell.ci)
    if low < 0 < high:
        return f"likely between {low_text} points better and {high_text} worse"
    if high > 0:
        return f"likely {low_text} to {high_text} points worse"
    return f"likely {high_text} to {low_text} points better"


def _describe_satisfaction(analysis: Analysis) -> str:
    """Describe the proportion satisfied with each arm, on the first question that has answers."""
    pooled = analysis.pooled_distributions
    question = pooled[0].question
    parts = [
        f"{format_percent(item.satisfied)} for {item.arm}"
        for item in pooled
        if item.question == question
    ]
    return f"with {analysis.questions[question]} is {join_with_and(parts)}"


def join_with_and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
