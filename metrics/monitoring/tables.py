from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from django.core.paginator import Page
from django.db.models import QuerySet
from django.urls import reverse

from metrics.comparisons.models import ComparedCitation
from metrics.monitoring import ratings
from metrics.monitoring.measures import (
    F1,
    LOW,
    RATING,
    RULES,
    JournalAssessment,
    JournalMeasure,
    ScorePoint,
)
from metrics.monitoring.models import DashboardSnapshot, Flag, JournalStatus, StatusLevel
from metrics.stats.measures import compute_f1
from metrics.stats.windows import MIN_CITATIONS
from mtifl_eval.citations.models import Citation
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format, format_percent, format_value
from mtifl_eval.reporting.tables import Cell, Column, Table

STATUS_TONES = {
    StatusLevel.DROPPING: "bad",
    StatusLevel.LOW: "bad",
    StatusLevel.UNCLEAR: "warn",
    StatusLevel.ABOVE: "info",
    StatusLevel.GOOD: "good",
    StatusLevel.UNKNOWN: "muted",
}
STATE_TONES = {"open": "bad", "acknowledged": "warn", "closed": "muted"}

# By sort key: the measure that a column needs, the column, and its value in a row.
JOURNAL_COLUMNS: dict[str, tuple[JournalMeasure, Column, Callable[[JournalStatus], Any]]] = {
    "compared": (F1, Column("Compared", Format.COUNT), lambda row: row.compared),
    "f1": (F1, Column("F1", Format.PERCENT, has_interval=True), lambda row: row.f1_estimate),
    "change": (F1, Column("Change in F1", Format.POINTS), lambda row: row.change),
    "rated": (RATING, Column("Rated", Format.COUNT), lambda row: row.rated),
    "rating": (RATING, Column("Mean rating", Format.DECIMAL), lambda row: row.rating),
    "rules": (RULES, Column("Break a rule", Format.PERCENT), lambda row: row.failing),
}
# With both F1 and ratings there are too many columns, so these are in the download alone.
SECONDARY_COLUMNS = ("rated", "rules")

JOURNAL_NOTES = {
    F1.key: " The change is the latest 3 months against the 12 before, in points, less any "
    "system-wide shift.",
    RATING.key: " Ratings run from 1 (best) to 5.",
}


def _build_month_cell(month: date | None) -> Cell:
    return Cell(f"{month:%Y-%m}", text=f"{month:%b}\u00a0{month:%Y}")


def _build_journal_cell(row: JournalStatus, dashboard: DashboardSnapshot) -> Cell:
    url = reverse("monitoring:journal", args=[row.journal_id])
    query = f"?comparison={dashboard.comparison_id}" if dashboard.comparison_id else ""
    return Cell(row.name, url + query)


def _list_journal_columns(dashboard: DashboardSnapshot) -> dict[str, Column]:
    """Return the columns that `dashboard` has data for, by sort key."""
    is_crowded = {F1.key, RATING.key} <= dashboard.summaries.keys()
    return {
        key: replace(column, is_download_only=is_crowded and key in SECONDARY_COLUMNS)
        for key, (measure, column, _) in JOURNAL_COLUMNS.items()
        if measure.key in dashboard.summaries
    }


def list_sort_keys(dashboard: DashboardSnapshot) -> list[str]:
    """Return the sort key of each displayed column."""
    columns = _list_journal_columns(dashboard)
    return ["journal", "status", *(key for key in columns if not columns[key].is_download_only)]


def build_journals_table(dashboard: DashboardSnapshot, page: Page[JournalStatus]) -> Table:
    columns = _list_journal_columns(dashboard)

    def build_row(each: JournalStatus, journal: Cell | str) -> list[Any]:
        status = StatusLevel(each.status)
        values = [JOURNAL_COLUMNS[key][2](each) for key in columns]
        return [journal, Cell(status.label, tone=STATUS_TONES[status]), *values]

    return Table(
        "journals",
        "Journals",
        ["Journal", "Status", *columns.values()],
        [build_row(each, _build_journal_cell(each, dashboard)) for each in page],
        note=f"Over the last 12 months; a dash means fewer than {MIN_CITATIONS} citations."
        + "".join(JOURNAL_NOTES.get(key, "") for key in dashboard.summaries),
        empty="No journal matches.",
        all_rows=lambda: (build_row(each, each.name) for each in page.paginator.object_list),
    )


def build_candidates_table(dashboard: DashboardSnapshot, threshold: float, limit: int) -> Table:
    good = dashboard.journal_statuses.filter(status=StatusLevel.GOOD).order_by("-f1_low", "rank")

    def build_row(each: JournalStatus, journal: Cell | str) -> list[Any]:
        return [journal, each.compared, each.f1_estimate]

    return Table(
        "candidates",
        "Candidates for machine indexing",
        ["Journal", JOURNAL_COLUMNS["compared"][1], JOURNAL_COLUMNS["f1"][1]],
        [build_row(each, _build_journal_cell(each, dashboard)) for each in good[:limit]],
        note=f"Their F1 is 95% certain to exceed {format_percent(threshold)}, and nothing is low "
        "or dropping.",
        empty="No journal qualifies yet.",
        all_rows=lambda: (build_row(each, each.name) for each in good),
        total=dashboard.count_journals(StatusLevel.GOOD),
    )


def build_flags_table(title: str, flags: QuerySet[Flag], page: Iterable[Flag], empty: str) -> Table:
    def build_row(flag: Flag) -> list[Any]:
        remarks = "" if flag.closed_at else f" {flag.remarks}".rstrip()
        source = f" ({flag.comparison_name})" if flag.comparison_name else ""
        closing = f" Closed: {flag.note}" if flag.note else ""
        return [
            flag.journal.name,
            Cell(flag.label, flag.get_absolute_url()),
            _build_month_cell(flag.month),
            Cell(flag.state.capitalize(), tone=STATE_TONES[flag.state]),
            f"{flag.reason[:-1]}{source}.{remarks}{closing}",
        ]

    return Table(
        "flags",
        title,
        ["Journal", "Flag", "As of", "State", "Reason"],
        [build_row(flag) for flag in page],
        empty=empty,
        all_rows=lambda: map(build_row, flags.iterator(chunk_size=500)),
    )


def build_evidence_table(flag: Flag) -> Table:
    measure = flag.journal_measure

    def format_point(point: ScorePoint) -> str:
        count = format_count(point.citations, "citation")
        if point.value is None:
            return f"Not enough data ({count})"
        return f"{measure.format_value(point)}, {count}"

    def format_figures(assessment: JournalAssessment) -> dict[str, str | None]:
        as_of = f"{assessment.get_window(flag.kind).month:%B %Y}"
        if flag.kind == LOW:
            p = assessment.probability_low
            p_text = None if p is None else "over 99%" if p > 0.99 else format_percent(p)
            return {
                "As of": as_of,
                "Last 12 months": format_point(assessment.year),
                "Floor": measure.format_value(assessment.floor),
                "Chance that it is past the floor": p_text,
            }
        p, shift, change = assessment.p_drop, assessment.shift, assessment.change
        return {
            "As of": as_of,
            "Last 3 months": format_point(assessment.recent),
            "The 12 before": format_point(assessment.before),
            "System-wide shift": None if shift is None else measure.format_change(shift),
            "Its own change": None if change is None else measure.format_change(change),
            "One-sided p": None if p is None else format_value(p, Format.P_VALUE),
        }

    columns = {"When raised": format_figures(flag.evidence)}
    if flag.latest != flag.evidence:
        columns["When closed" if flag.closed_at else "Now"] = format_figures(flag.latest)
    rows = [[name, *(each[name] for each in columns.values())] for name in columns["When raised"]]
    notes = ["Brackets are 95% intervals."] * (measure is not RULES)
    if flag.kind != LOW and flag.latest.before.value != flag.evidence.before.value:
        notes.append(
            "The flag's sentence keeps the 12 months before it was raised as its baseline."
        )
    return Table(
        "evidence-table",
        f"Evidence: {flag.journal_measure.label}",
        ["Figure", *columns],
        [row for row in rows if any(row[1:])],
        note=" ".join(notes),
    )


def _build_citation_cell(citation: Citation) -> Cell:
    return Cell(citation.title or f"PMID {citation.pmid}", citation.get_absolute_url())


def build_worst_compared_table(worst: Sequence[ComparedCitation]) -> Table:
    counts = [Column(name, Format.COUNT) for name in ("Retained", "Removed", "Added")]
    return Table(
        "worst-first-lines",
        "Citations with the lowest F1",
        ["Citation", "Month", *counts, Column("F1", Format.PERCENT)],
        [
            [
                _build_citation_cell(each.citation),
                _build_month_cell(each.month),
                *(each.retained, each.suggested - each.retained, each.final_count - each.retained),
                compute_f1(each.suggested, each.final_count, each.retained),
            ]
            for each in worst
        ],
        empty="No citation was compared in the last 12 months.",
    )


def build_worst_rated_table(answers: Iterable[ratings.Answer], limit: int) -> Table:
    rated = ratings.aggregate_by_citation(answers, offsets={})  # the ratings as they were given
    rows = ((each.rating, each.month, each.pmid) for each in rated if each.satisfied < 1)
    worst = sorted(rows, reverse=True)[:limit]
    citations = Citation.objects.only("title").in_bulk([pmid for _, _, pmid in worst])
    return Table(
        "worst-rated",
        "Citations rated worst",
        ["Citation", "Month", Column("Mean rating", Format.DECIMAL)],
        [
            [_build_citation_cell(citations[pmid]), _build_month_cell(month), rating]
            for rating, month, pmid in worst
        ],
        empty="Raters were satisfied with every citation of the last 12 months.",
    )


def build_rounds_table(page: Page[Any]) -> Table:
    """`page` is a page of `queries.list_rounds`."""

    def build_row(each: Any) -> list[Any]:
        closed, week = each.study.closed_at, each.week
        return [
            Cell(week, each.study.get_absolute_url(), text=f"{week.day} {week:%b %Y}"),
            Cell("Closed" if closed else "Open", tone="muted" if closed else "info"),
            f"{each.first_month:%b %Y} to {each.last_month:%b %Y}",
            *(each.frame_size, each.raters, each.asked, each.answered),
        ]

    counts = [Column("Drawn out of", Format.COUNT, is_download_only=True)]
    counts += [Column(name, Format.COUNT) for name in ("Raters", "Asked", "Answered")]
    return Table(
        "rounds",
        "Rounds",
        ["Week of", "State", "Months", *counts],
        [build_row(each) for each in page],
        note="Answers count once a round closes: at the week's end, or when all have finished.",
        empty="No round has been drawn yet.",
        all_rows=lambda: map(build_row, page.paginator.object_list),
    )
