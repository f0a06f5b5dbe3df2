"""Describes the report of a study or of uploaded ratings."""

from dataclasses import replace

from metrics.rating_results import descriptions, methods, sections, tables
from metrics.rating_results.sources import ResultSource
from metrics.stats.analysis_types import Analysis
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.credits import Paper
from mtifl_eval.reporting.report import Report, Section
from mtifl_eval.reporting.tables import Table

# A chart with more journals would not be legible on one page.
MAX_CHART_JOURNALS = 5


def build_report(source: ResultSource, analysis: Analysis) -> Report:
    """Raters appear under pseudonyms."""
    tested, names = sections.list_tested_journals(analysis), source.get_pseudonyms()
    design = Table("design", "Design", ["Item", "Value"], source.describe_design())
    citations = sections.build_citations_section(source, analysis, names)
    return Report(
        title=source.name,
        kind="A rating study of MeSH indexing",
        computed_at=source.stored.computed_at,
        findings=[
            descriptions.format_headline(analysis),
            descriptions.describe_journal_verdicts(analysis),
        ],
        cautions=[*_list_interim_cautions(source, analysis), *source.list_warnings()],
        methods=[source.describe_collection(analysis), *methods.describe_statistics(analysis)],
        counts=source.list_counts(analysis),
        sections=[
            Section("Results", sections.build_summary_section(analysis)),
            Section("Differences", _build_differences(analysis, tested)),
            Section("Average ratings", _build_averages(analysis)),
            Section("Raters", sections.build_raters_section(source, analysis, tested, names)),
            Section("Citations and terms to check", citations),
            Section("Design", [design]),
        ],
        papers=[Paper.ROY],
    )


def _list_interim_cautions(source: ResultSource, analysis: Analysis) -> list[str]:
    if analysis.final:
        return []
    more = ", and more has been answered since it was computed" if source.out_of_date else ""
    return [f"Interim report: the study is still open{more}."]


def _build_differences(analysis: Analysis, journals: list[str]) -> sections.ReportElements:
    if len(analysis.arms) == 1:
        return []
    chart, _ = sections.build_differences_section(analysis, journals[:MAX_CHART_JOURNALS])
    return [
        _describe_omitted_journals(chart, journals, "those with a finding first"),
        tables.build_difference_table(analysis, sections.select_cells(analysis, journals)),
        *sections.build_tests_section(analysis, journals),
    ]


def _build_averages(analysis: Analysis) -> sections.ReportElements:
    journals = sections.list_rated_journals(analysis)
    table, _ = sections.build_averages_section(analysis, journals)
    if not journals:
        return [table]
    _, chart = sections.build_averages_section(analysis, journals[:MAX_CHART_JOURNALS])
    return [table, _describe_omitted_journals(chart, journals, "those with most ratings")]


def _describe_omitted_journals(
    chart: Chart | Table | None, journals: list[str], order: str
) -> Chart | Table | None:
    if not chart or len(journals) <= MAX_CHART_JOURNALS:
        return chart
    extent = f"{MAX_CHART_JOURNALS} of {len(journals):,} journals, {order}."
    return replace(chart, note=f"{extent} {chart.note}")
