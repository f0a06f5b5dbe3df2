"""What the page and the report of a side by side say about each system and the baseline."""

from collections.abc import Sequence
from typing import NamedTuple

from metrics.comparisons import baseline_tables, breakdown_tables
from metrics.comparisons.models import Comparison, SystemComparison, SystemComparisonMember
from metrics.scoring.exclusions import describe_union_difference
from metrics.scoring.report_types import BaselineReport, Coverage, SystemSummary


class System(NamedTuple):
    summary: SystemSummary
    comparison: Comparison
    coverage_text: str
    change: BaselineReport | None  # None for the baseline, and in results that 0.1.0 stored
    change_text: str
    warning_text: str  # lost coverage, and headings that are no longer suggested

    @property
    def name(self) -> str:
        return self.summary["name"]


def describe_coverage(comparison: Comparison, coverage: Coverage) -> str:
    """Return an empty string for snapshots of one source, where no system skipped a citation."""
    first_line, final = comparison.sides
    missing_as_empty = comparison.options.missing_as_empty
    if first_line.source == final.source and not missing_as_empty:
        return ""
    return breakdown_tables.describe_coverage(coverage, missing_as_empty=missing_as_empty)


def list_systems(side_by_side: SystemComparison, comparisons: Sequence[Comparison]) -> list[System]:
    """Return the systems of the stored result. `comparisons` are the members."""
    members = SystemComparisonMember.objects.filter(system_comparison=side_by_side)
    results = {each.comparison_id: each.baseline_result for each in members if each.baseline_json}
    by_id, systems = {comparison.pk: comparison for comparison in comparisons}, []
    for summary in side_by_side.summary["systems"] if side_by_side.summary else ():
        comparison = by_id[summary["comparison"]]
        if comparison.pk not in results:
            gates = [gate for _, gate in results.values()]
            coverage = describe_coverage(comparison, gates[0]["baseline_coverage"]) if gates else ""
            systems.append(System(summary, comparison, coverage, None, "", ""))
            continue
        change, gate = results[comparison.pk]
        changes = [
            baseline_tables.describe_difference(change),
            describe_union_difference(change["union_difference"]),
        ]
        warnings = [
            baseline_tables.describe_lost_coverage(gate),
            baseline_tables.describe_regressions(change),
        ]
        coverage = describe_coverage(comparison, gate["coverage"])
        texts = (" ".join(filter(None, each)) for each in (changes, warnings))
        systems.append(System(summary, comparison, coverage, change, *texts))
    return systems


def find_baseline(systems: Sequence[System]) -> System | None:
    """Return None if no system has been compared with a baseline."""
    unchanged = [system for system in systems if not system.change]
    return unchanged[0] if len(unchanged) == 1 else None
