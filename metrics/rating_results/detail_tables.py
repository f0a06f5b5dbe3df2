"""Tables about raters and individual citations. Does not import Django."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from metrics.rating_results.tables import hide_empty_columns
from metrics.stats.analysis_types import Analysis, RatedCitation
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.tables import Cell, Column, Table

MAX_DISPLAYED_ROWS = 10
MAX_DISPLAYED_COMMENTS = 6


class RaterCompletion(NamedTuple):
    rater: str
    rated: int
    skipped: int
    total: int
    withdrawn: bool
    unavailable_reason: str


class TermFeedback(NamedTuple):
    """A term that one rater objected to, or reported missing, on one citation."""

    term: str
    arm: str
    pmid: int


def build_progress_table(
    rows: Sequence[RaterCompletion], analysis: Analysis, names: Mapping[str, str]
) -> Table:
    return Table(
        "progress",
        "Progress",
        [
            "Rater",
            *(Column(label, Format.COUNT) for label in ("Rated", "Skipped", "Left")),
            Column("Median seconds", Format.COUNT),
            "Status",
        ],
        [
            [
                names.get(row.rater, row.rater),
                row.rated,
                row.skipped,
                row.total - row.rated - row.skipped,
                analysis.timing.by_rater.get(row.rater),
                _build_state_cell(row),
            ]
            for row in sorted(rows, key=lambda row: names.get(row.rater, row.rater))
        ],
    )


def _build_state_cell(row: RaterCompletion) -> Cell:
    if row.rated + row.skipped == row.total and not row.withdrawn:
        return Cell("Finished", tone="good")
    if row.withdrawn or row.unavailable_reason:
        return Cell(row.unavailable_reason or "Withdrawn", tone="muted")
    return Cell("Unfinished" if row.rated + row.skipped else "Not started", tone="warn")


def build_rater_table(analysis: Analysis, names: Mapping[str, str]) -> Table:
    candidates = analysis.arms[1:]
    note = "Leniency is how many points better a rater rates than the others on the same citations."
    if candidates:
        note += f" A difference above zero is worse than {analysis.reference}."
    return Table(
        "raters",
        "Each rater's answers",
        [
            "Rater",
            "Question",
            Column("Ratings", Format.COUNT),
            Column("Average rating", Format.DECIMAL),
            Column("Leniency", Format.DIFFERENCE),
            *(Column(f"Difference, {arm}", Format.DIFFERENCE) for arm in candidates),
        ],
        [
            [
                names.get(row.rater, row.rater),
                analysis.questions[row.question],
                row.ratings,
                row.mean,
                row.leniency,
                *(row.differences.get(arm) for arm in candidates),
            ]
            for row in sorted(analysis.raters, key=lambda row: names.get(row.rater, row.rater))
        ],
        note=note,
        empty="Nobody has answered.",
    )


def build_timing_table(analysis: Analysis) -> Table | None:
    if analysis.timing.overall is None:
        return None
    rows = [*analysis.timing.by_arm.items(), (Cell("All arms", bold=True), analysis.timing.overall)]
    return Table("time", "Time per citation", ["Arm", Column("Median seconds", Format.COUNT)], rows)


def build_citation_table(
    key: str,
    title: str,
    rated: Iterable[RatedCitation],
    analysis: Analysis,
    names: Mapping[str, str],
    links: Mapping[str, Cell],
    empty: str,
) -> Table:
    rows = [
        [
            citation.pmid,
            links.get(citation.pmid) or Cell(citation.journal, text=f"PMID {citation.pmid}"),
            citation.arm,
            analysis.questions[citation.question],
            citation.mean,
            _format_ratings(citation.ratings),
            _build_comments_cell(citation, names),
        ]
        for citation in rated
    ]
    columns: list[Column | str] = [
        Column("PMID", is_download_only=True),
        "Citation",
        Column("Arm", is_download_only=len(analysis.arms) == 1),
        "Question",
        Column("Average", Format.DECIMAL),
        Column("Ratings", Format.COUNT),
        "Comments",
    ]
    displayed = rows[:MAX_DISPLAYED_ROWS]
    table = Table(key, title, columns, displayed, "", empty, lambda: rows, len(rows))
    return hide_empty_columns(table, "Comments")


def _format_ratings(ratings: list[int]) -> str:
    if len(ratings) <= 6:
        return ", ".join(map(str, ratings))
    return ", ".join(f"{point} (×{count})" for point, count in Counter(ratings).items())


def _build_comments_cell(rated: RatedCitation, names: Mapping[str, str]) -> Cell:
    comments = [f"“{text}” ({names.get(rater, rater)})" for rater, text in rated.comments]
    hidden_count = len(comments) - MAX_DISPLAYED_COMMENTS
    shown = comments[:MAX_DISPLAYED_COMMENTS] + [f"and {hidden_count} more"] * (hidden_count > 0)
    return Cell(" ".join(comments), text=" ".join(shown))


def build_feedback_table(
    key: str, title: str, feedback: Sequence[TermFeedback], arms: Sequence[str]
) -> Table:
    by_arm = Counter((item.term, item.arm) for item in feedback)
    pmids: dict[str, Counter[int]] = defaultdict(Counter)
    for item in feedback:
        pmids[item.term][item.pmid] += 1
    rows = [
        [
            term,
            *(by_arm[term, arm] for arm in arms),
            len(pmid_counts),
            ", ".join(str(pmid) for pmid, _ in pmid_counts.most_common(3)),
        ]
        for term, pmid_counts in sorted(pmids.items(), key=lambda item: (-item[1].total(), item[0]))
    ]
    note = "Under each arm, how many times a rater named the term." if rows else ""
    return Table(
        key,
        title,
        [
            "Term",
            *(Column(arm, Format.COUNT) for arm in arms),
            Column("Citations", Format.COUNT),
            "Example PMIDs",
        ],
        rows[:MAX_DISPLAYED_ROWS],
        note=note,
        empty="No rater named any.",
        all_rows=lambda: rows,
        total=len(rows),
    )
