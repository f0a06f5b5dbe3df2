"""The results of a screening: the rate of an answer, in total and by indexing method."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from metrics.review_results.charts import build_rate_chart
from metrics.review_results.counts import (
    ALL_CITATIONS,
    MAX_GROUPS,
    UNKNOWN_METHOD,
    CitationCounts,
    CitationGroup,
    group_counts,
    round_count,
)
from metrics.review_results.lists import link_citation, truncate_table
from metrics.review_results.methods import compare_methods
from metrics.review_results.results import KeyFigure, ReviewResults
from metrics.stats.intervals import Estimate
from metrics.stats.risk import EventCounts, estimate_stratified_proportion
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format, format_percent, format_value
from mtifl_eval.reporting.report import Section
from mtifl_eval.reporting.tables import Cell, Column, Table
from surveys.review import reasons
from surveys.review.models import Review
from surveys.review.reasons import SCREENING_ANSWERS, ReviewReason
from surveys.review.screen import describe_answer
from surveys.review.terms import TermSide
from surveys.review.verdicts import ReviewedItem


class AnswerCounts(NamedTuple):
    """Citations by final answer. An unsettled one is divided equally among its screeners."""

    yes: float
    no: float
    unsure: float

    @classmethod
    def from_group(cls, group: CitationGroup) -> Self:
        counts = dict.fromkeys(SCREENING_ANSWERS, 0.0)
        for key, count in group.totals.items():
            if key.startswith("terms:"):
                counts[reasons.get_screening_answer(key.removeprefix("terms:"))] += count
        return cls(**counts)

    def get_events(self, answer: ReviewReason) -> EventCounts:
        return getattr(self, answer.code), self.yes + self.no


def choose_counted_answer(review: Review, requested_code: str = "") -> ReviewReason:
    """Return the answer whose rate is reported. For a heading, the default is the error."""
    if requested_code in (reasons.YES.code, reasons.NO.code):
        return SCREENING_ANSWERS[requested_code]
    return reasons.NO if review.screening_side == TermSide.CARRIED else reasons.YES


def estimate_weighted_rate(
    methods: Mapping[str, AnswerCounts], population: Mapping[str, int], answer: ReviewReason
) -> Estimate:
    """Return the rate of `answer` among the citations of `population` that would be Yes or No."""
    strata = {name: counts for name, counts in methods.items() if counts.yes + counts.no}
    weights = [population[name] * (it.yes + it.no) / sum(it) for name, it in strata.items()]
    return estimate_stratified_proportion(
        [counts.get_events(answer) for counts in strata.values()], weights
    )


def build_results(
    review: Review, rows: list[CitationCounts], answer: ReviewReason
) -> ReviewResults:
    """Return the results, with the rates of `answer`."""
    groups = group_counts(rows, "method")
    overall = AnswerCounts.from_group(groups[0])
    by_name = sorted(groups[1:] or groups, key=lambda group: group.name)
    methods = {group.name: AnswerCounts.from_group(group) for group in by_name}
    population = {name or UNKNOWN_METHOD: count for name, count in review.population.items()}
    is_weighted = bool(population) and len(methods) > 1
    rates = {name: _estimate_rate(counts, answer) for name, counts in methods.items()}
    total, total_label = _estimate_rate(overall, answer), ALL_CITATIONS
    if is_weighted:
        total, total_label = estimate_weighted_rate(methods, population, answer), "All, weighted"
    table_rows = [_build_row(name, counts, rates[name]) for name, counts in methods.items()]
    if len(methods) > 1:
        table_rows.append(_build_row(total_label, overall, total))
        rates[total_label] = total
    comparison = compare_methods(
        {name: counts.get_events(answer) for name, counts in methods.items()},
        f"get a {answer.label}",
    )
    note = _describe_rates(answer, population if is_weighted else {}, methods)
    chart_rows = [(name, rate) for name, rate in rates.items() if rate.value is not None]
    chart_title = f"{answer.label}, by indexing method"
    has_chart = len(chart_rows) > 1
    answer_counts = zip(SCREENING_ANSWERS.values(), overall, strict=True)
    return ReviewResults(
        citation_count=len(rows),
        unsettled_count=int(groups[0].totals["unsettled"]),
        findings=[_describe_total(total, answer, overall, is_weighted), *comparison.sentences],
        figures=[
            KeyFigure.from_share(f"Rate of {answer.label}{', weighted' * is_weighted}", total),
            *(
                KeyFigure(f"Answered {it.label}", format_value(count, Format.COUNT))
                for it, count in answer_counts
            ),
        ],
        charts=[build_rate_chart("methods-chart", chart_title, chart_rows)] if has_chart else [],
        tables=[_build_table("methods", "Indexing method", answer, table_rows, note)],
        details=[
            Section("Risk ratios between methods", comparison.tables),
            Section("Reasons for the answers", _build_reason_tables(review, by_name)),
            Section("Answers by journal", [_build_journal_table(rows, answer)]),
        ],
        compares_methods=bool(comparison.tables),
        is_weighted=is_weighted,
    )


def _estimate_rate(counts: AnswerCounts, answer: ReviewReason) -> Estimate:
    return estimate_stratified_proportion([counts.get_events(answer)], [1])


def _describe_total(
    total: Estimate, answer: ReviewReason, counts: AnswerCounts, is_weighted: bool
) -> str:
    if total.value is None:
        return "Every answer so far is Unsure."
    subject = f"the {format_count(round(sum(counts)), 'citation')} screened"
    if counts.unsure:
        subject = f"the {format_value(counts.yes + counts.no, Format.COUNT)} answered Yes or No"
    if is_weighted:
        subject = "citations, weighting each method by its size"
    return f"The answer is {answer.label} for {format_percent(total)} of {subject}."


def _describe_rates(
    answer: ReviewReason, population: Mapping[str, int], methods: Mapping[str, AnswerCounts]
) -> str:
    note = f"The rate is {answer.label} out of Yes and No."
    if population:
        sizes = ", ".join(f"{name} {population[name]:,}" for name in methods)
        note += f" The total weights each method by the citations that it was drawn from: {sizes}."
        if missing := sorted(population.keys() - methods.keys()):
            note += f" It leaves out {', '.join(missing)}, of which none has been screened."
    return note


def _build_row(name: str, counts: AnswerCounts, rate: Estimate) -> list[Any]:
    return [name, round(sum(counts)), *map(round_count, counts), rate]


def _build_table(
    key: str, group_label: str, answer: ReviewReason, rows: list[list[Any]], note: str = ""
) -> Table:
    counts = [Column(label, Format.COUNT) for label in ("Screened", "Yes", "No", "Unsure")]
    columns = [
        Column(group_label),
        *counts,
        Column(f"Rate of {answer.label}", Format.PERCENT, has_interval=True),
    ]
    return Table(key, f"By {group_label.lower()}", columns, rows, note)


def _build_journal_table(rows: list[CitationCounts], answer: ReviewReason) -> Table:
    groups = group_counts(rows, "journal")
    journals = {group.name: AnswerCounts.from_group(group) for group in groups[1:] or groups}
    cells = [_build_row(name, it, _estimate_rate(it, answer)) for name, it in journals.items()]
    table = _build_table("journals", "Journal", answer, cells, "These rates are not weighted.")
    return truncate_table(table, MAX_GROUPS)


def _build_reason_tables(review: Review, methods: Sequence[CitationGroup]) -> list[Table]:
    rows = [
        [reason.label, *(round_count(it.totals[f"terms:{reason.code}"]) for it in methods)]
        for reason in review.error_reasons
    ]
    columns = [Column("Reason"), *(Column(group.name, Format.COUNT) for group in methods)]
    note = "Numbers of citations. A reason that only one of two screeners gave counts half."
    return [Table("reasons", "Reasons given", columns, rows, note)] if rows else []


def build_citations_table(review: Review, items: Sequence[ReviewedItem]) -> Table:
    """Return a row for each citation, with its final answer and each screener's."""
    screeners = {row.reviewer_id: row.reviewer for it in items for row in it.assignments}
    screener_ids, rows = sorted(screeners), []
    for reviewed in sorted(items, key=lambda reviewed: -reviewed.item.citation_id):
        item, [verdict] = reviewed.item, reviewed.verdicts
        final = Cell("Not settled", tone="warn")
        if not verdict.is_unsettled:
            code = reasons.get_screening_answer(next(iter(verdict.final_answers.values())).reason)
            final = Cell(SCREENING_ANSWERS[code].label, bold=True)
        labels = {
            pk: describe_answer(review, verdict.term.side, it) for pk, it in verdict.answers.items()
        }
        notes = " ".join(f"{row.reviewer}: {row.note}" for row in reviewed.assignments if row.note)
        citation = link_citation(item), item.title, item.final.method or UNKNOWN_METHOD
        rows.append([*citation, final, *map(labels.get, screener_ids), notes])
    columns = ["PMID", "Title", "Method", "Answer", *(str(screeners[pk]) for pk in screener_ids)]
    title = f"{format_count(len(rows), 'citation')} screened"
    return truncate_table(
        Table("citations", title, [*columns, "Notes"], rows, empty="None has been submitted.")
    )
