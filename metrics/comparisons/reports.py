"""The reports of a comparison and of a side by side. They name no citation."""

from collections.abc import Sequence
from dataclasses import replace

from metrics.comparisons import (
    baseline_tables,
    charts,
    error_tables,
    methods,
    queries,
    reason_tables,
    sentences,
    system_tables,
    tables,
    updating,
)
from metrics.comparisons.models import Comparison, SystemComparison
from metrics.comparisons.references import get_reference_warning
from metrics.comparisons.side_by_side import System, describe_coverage, find_baseline
from metrics.scoring import report_types
from metrics.scoring.exclusions import EXCLUSION_REASONS
from mtifl_eval.reporting.credits import Paper
from mtifl_eval.reporting.report import Report, Section

MAX_JOURNALS = 20
OUT_OF_DATE_TEXT = "These results are out of date: their inputs have changed since."


def build_comparison_report(comparison: Comparison, summary: report_types.Report) -> Report:
    """`summary` must have a scored citation. Call it inside a snapshot."""
    heading = summary["levels"]["heading"]
    findings = [
        sentences.describe_scores(summary["citations"], heading),
        describe_coverage(comparison, summary["coverage"]),
        sentences.describe_changed(summary),
        sentences.describe_reasons(summary),
        sentences.describe_top_errors(summary),
    ]
    cautions = [
        "" if updating.is_current(comparison) else OUT_OF_DATE_TEXT,
        get_reference_warning(comparison.sides[1]),
        sentences.describe_bulk_change(summary),
    ]
    errors = error_tables.build_top_heading_tables(summary)
    sections = [
        Section("Scores", [tables.build_counts_table(heading)]),
        _build_reasons_section(summary),
        Section("What to fix", [*errors, error_tables.build_swaps_table(summary)]),
        _build_journals_section(comparison),
        Section(
            "Other kinds of terms",
            [
                system_tables.build_levels_table(summary),
                system_tables.build_consistency_table(summary),
            ],
        ),
        Section("Check tags", ["; ".join(summary["check_tags"].values()) or "None."]),
    ]
    return Report(
        title=comparison.name,
        kind="A comparison of suggested terms with a reference",
        computed_at=comparison.updated_at,
        findings=list(filter(None, findings)),
        methods=methods.list_comparison_methods(comparison, summary),
        counts=_list_citation_counts(summary),
        sections=list(filter(None, sections)),
        cautions=list(filter(None, cautions)),
        papers=[Paper.ROY, Paper.NEVEOL],
    )


def _list_citation_counts(summary: report_types.Report) -> list[tuple[str, int]]:
    scored, changed, left_out = (
        summary["citations"],
        summary["changed_citations"],
        summary["left_out"],
    )
    return [
        ("Citations on either side", scored + sum(left_out.values())),
        *((f"Left out: citations {EXCLUSION_REASONS[key]}", n) for key, n in left_out.items() if n),
        ("Scored", scored),
        ("Scored, with a heading removed or added", changed),
        ("Scored, with the same headings on both sides", scored - changed),
    ]


def _build_reasons_section(summary: report_types.Report) -> Section | None:
    deleted, major_topics = summary["deleted"] or {}, summary["missed_major"] or {}
    content: list = []
    if any(deleted.values()):
        content += [
            charts.build_removal_groups_chart(summary),
            tables.build_deleted_table(summary),
            reason_tables.build_reasons_table(summary),
        ]
    if any(major_topics.values()):
        content.append(reason_tables.build_major_topics_table(summary))
    return Section("Reasons", content) if content else None


def _build_journals_section(comparison: Comparison) -> Section | None:
    rollups = queries.list_rollups(comparison, "journal")
    if (total := rollups.count()) < 2:
        return None
    groups = queries.summarize_rollups(comparison, rollups[:MAX_JOURNALS], with_reasons=False)
    chart = charts.build_f1_chart("F1 by journal", [(each["name"], each) for each in groups])
    scope = f"The {len(groups)} journals with the most citations, of {total:,}."
    content = [
        scope if total > len(groups) else None,
        chart,
        tables.build_groups_table("journal", groups),
    ]
    return Section("Journals", content)


def build_side_by_side_report(
    side_by_side: SystemComparison, systems: Sequence[System], *, is_current: bool
) -> Report:
    """The systems must share a citation."""
    result = side_by_side.summary
    assert result is not None
    shared = result["citations"]
    counts = []
    for system in systems:
        left_out = system.summary["left_out"]
        counts.append((f"Scored for {system.name}", shared + left_out))
        counts += [(f"Left out of {system.name}: not shared", left_out)] * bool(left_out)
    headings = [(system.name, system.summary["levels"]["heading"]) for system in systems]
    chart = charts.build_f1_chart("F1 of each system: Headings", headings)
    heading_table = system_tables.build_systems_table(result, "heading")
    all_levels = system_tables.build_systems_table(result)
    # The rows of the headings come first, one for each system.
    other_levels = replace(
        all_levels,
        title="Scores: other kinds of terms",
        rows=all_levels.rows[len(systems) :],
        note="",
    )
    sections = [
        Section("Scores", [heading_table, chart, other_levels if other_levels.rows else None]),
        Section("Differences", [system_tables.build_tests_table(result)]),
    ]
    if baseline := find_baseline(systems):
        sections += [_build_change_section(it, baseline) for it in systems if it is not baseline]
    warnings = {get_reference_warning(system.comparison.sides[1]) for system in systems}
    return Report(
        title=side_by_side.name,
        kind="Several systems' suggested terms, side by side",
        computed_at=side_by_side.updated_at,
        findings=[
            sentences.describe_systems(result),
            *(f"{it.name}. {it.coverage_text}" for it in systems if it.coverage_text),
        ],
        methods=methods.list_side_by_side_methods(
            {it.name: it.comparison for it in systems}, shared
        ),
        counts=[*counts, ("Shared by all systems, and compared", shared)],
        sections=sections,
        cautions=[*[OUT_OF_DATE_TEXT] * (not is_current), *sorted(filter(None, warnings))],
        papers=[Paper.NEVEOL],
    )


def _build_change_section(system: System, baseline: System) -> Section:
    assert system.change is not None
    changes = [table for table in baseline_tables.build_change_tables(system.change) if table.rows]
    return Section(
        f"{system.name} against the baseline, {baseline.name}",
        [
            f"{system.change_text} {system.warning_text}".strip(),
            baseline_tables.build_difference_table(system.change),
            *changes,
        ],
    )
