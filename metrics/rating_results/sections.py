"""Builds the tables and charts of each results tab. The report reuses them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from django.urls import reverse

from metrics.rating_results import charts, detail_tables, queries, tables
from metrics.rating_results.sources import ResultSource
from metrics.stats.analysis_types import Analysis, AnalysisCell
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.tables import Cell, Table

ReportElements = list[Chart | Table | None]
JOURNALS_PER_PAGE = 8


def list_tested_journals(analysis: Analysis) -> list[str]:
    """Return the journals that have cells, starting with those with a better or worse verdict."""
    significant = {cell.journal for cell in analysis.cells if cell.verdict in ("better", "worse")}
    journals = dict.fromkeys(cell.journal for cell in analysis.cells if cell.journal)
    return sorted(journals, key=lambda journal: journal not in significant)


def list_rated_journals(analysis: Analysis) -> list[str]:
    """Return the journals in descending order of their number of ratings."""
    ratings: Counter[str] = Counter()
    for distribution in analysis.distributions:
        if distribution.journal:
            ratings[distribution.journal] += distribution.ratings
    return [journal for journal, _ in ratings.most_common()]


def build_summary_section(analysis: Analysis) -> ReportElements:
    pooled = analysis.pooled_distributions
    return [
        charts.build_likert_chart("answers", "The raters' answers", analysis, pooled),
        tables.build_verdict_table(analysis) if len(analysis.arms) > 1 else None,
    ]


def build_differences_section(analysis: Analysis, journals: Sequence[str]) -> ReportElements:
    cells = select_cells(analysis, journals)
    return [
        charts.build_forest_plot(analysis, cells),
        tables.build_difference_table(analysis, cells),
    ]


def build_tests_section(analysis: Analysis, journals: Sequence[str]) -> ReportElements:
    cells = select_cells(analysis, journals)
    return [
        tables.build_satisfaction_table(analysis, cells),
        tables.build_test_table(analysis, cells),
    ]


def build_averages_section(analysis: Analysis, journals: Sequence[str]) -> ReportElements:
    order = {journal: index for index, journal in enumerate([*journals, None])}
    distributions = [item for item in analysis.distributions if item.journal in order]
    distributions.sort(key=lambda item: order[item.journal])
    by_journal = [item for item in distributions if item.journal] or distributions
    title = "Answers in each journal" if by_journal != distributions else "Answers"
    return [
        tables.build_average_table(analysis, distributions),
        charts.build_likert_chart("roy-figure-10", title, analysis, by_journal),
    ]


def build_raters_section(
    source: ResultSource, analysis: Analysis, journals: Sequence[str], names: Mapping[str, str]
) -> ReportElements:
    progress = source.load_progress()
    return [
        detail_tables.build_progress_table(progress, analysis, names) if progress else None,
        tables.build_agreement_table(analysis, select_cells(analysis, journals)),
        detail_tables.build_rater_table(analysis, names),
        detail_tables.build_timing_table(analysis),
    ]


def build_citations_section(
    source: ResultSource, analysis: Analysis, names: Mapping[str, str]
) -> ReportElements:
    worst, disputed = analysis.worst, analysis.disputed
    titles = {
        pmid: Cell(title, reverse("citations:detail", args=[pmid]), text=f"{title} (PMID {pmid})")
        for pmid, title in queries.load_titles(each.pmid for each in worst + disputed).items()
    }
    return [
        detail_tables.build_citation_table(
            *("rated-worst", "Rated worst", worst, analysis, names, titles),
            empty=f"No citation averages worse than {analysis.scale_labels[1]}.",
        ),
        detail_tables.build_citation_table(
            *("most-disputed", "Most disputed", disputed, analysis, names, titles),
            empty="No citation has ratings two or more points apart.",
        ),
        *source.build_feedback_tables(analysis.arms),
    ]


def select_cells(analysis: Analysis, journals: Sequence[str]) -> list[AnalysisCell]:
    """Return the pooled cells, followed by the cells of `journals` in that order."""
    journal_index = {journal: number for number, journal in enumerate(journals)}
    cells = [cell for cell in analysis.cells if cell.journal in journal_index]
    return analysis.pooled + sorted(cells, key=lambda cell: journal_index[cell.journal or ""])
