"""Reads comparisons' summaries and rollups, and no per-citation rows except graded ones."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from django.db.models import ExpressionWrapper, F, FloatField, Q, QuerySet, Sum

from metrics.comparisons import updating
from metrics.comparisons.graded import get_graded_summary
from metrics.comparisons.label_groups import PUBLICATION_TYPE, hash_text
from metrics.comparisons.models import (
    Comparison,
    ComparisonCheckpoint,
    Rollup,
    SystemComparison,
    SystemComparisonMember,
)
from metrics.comparisons.references import get_reference_warning
from metrics.scoring.names import GROUPINGS, NO_GROUP_NAME, UNKNOWN_GROUP_NAMES
from metrics.scoring.report_types import (
    BaselineReport,
    GateResult,
    GroupScores,
    GroupSummary,
    HeadingSummary,
    Report,
)
from metrics.scoring.summaries import summarize_coverage, summarize_group, summarize_sums
from metrics.stats.ratios import CountSums
from mtifl_eval.citations.models import Batch, Journal
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.staleness import InputVersions
from mtifl_eval.core.transactions import open_snapshot
from mtifl_eval.jobs.models import Job

ORDERS = {
    "size": "Most citations",
    "low": "Lowest F1",
    "high": "Highest F1",
    "name": "Name",
    "newest": "Newest",
}
# Sorting reads every row, so more citations than this are sorted only within a chosen group.
MAX_SORTED_CITATIONS = 50_000
MIN_RANKED_CITATIONS = 10  # the F1 of a smaller group is too variable to rank


def list_comparisons() -> QuerySet[Comparison]:
    """Return the comparisons that a user created, that have citations or that need a vocabulary."""
    is_listed = Q(created_by__isnull=False) | Q(citations__gt=0) | ~Q(vocabulary_issue="")
    return Comparison.objects.filter(is_listed).defer("summary_json", "check_tags")


def find_latest_job(key: str) -> Job | None:
    return Job.objects.filter(key=key).order_by("-pk").first()


def find_update_job(comparison: Comparison) -> Job | None:
    """Return the comparison's own latest job, or the shared job that is computing its results."""
    job = find_latest_job(comparison.job_key)
    if (job and job.is_active) or comparison.vocabulary_issue or updating.has_results(comparison):
        return job
    keys = [updating.REMOVAL_JOB_KEY, *[updating.AUTO_UPDATE_JOB_KEY] * comparison.auto_update]
    shared = Job.objects.filter(key__in=keys, state__in=[Job.State.QUEUED, Job.State.RUNNING])
    return shared.order_by("pk").first() or job


def get_summary(comparison: Comparison) -> Report:
    """Return the stored report with its `changed_citations`. Call it inside `snapshot()`."""
    batches = comparison.rollups.filter(by="batch")
    changed_count = batches.aggregate(total=Sum("changed_citations", default=0))["total"]
    summary = comparison.summary
    # 0.1.0 did not store these.
    summary.setdefault("auto_mapped", {"added": 0, "citations": 0})
    total = summary["citations"] + summary["left_out"]["final_only"]
    summary.setdefault("coverage", summarize_coverage(summary["citations"], total))
    summary["options"] = msgspec.structs.asdict(comparison.options)
    return {**summary, "changed_citations": changed_count}


def get_kind_sums(summary: Any) -> dict[str, Sequence[int]]:
    """Return the heading sums over the groups of each kind: publication types, then labels."""
    sums = summary.get("kind_sums", {})
    return {kind: sums[kind] for kind in (PUBLICATION_TYPE, *sums) if kind in sums}


def load_report(
    comparison: Comparison, by: Iterable[str] = ("journal",), baseline_id: int | None = None
) -> Report | None:
    """Reload `comparison` and return its report, or None while it has no results."""
    with open_snapshot():
        if not (updating.reload_comparison(comparison) and updating.has_results(comparison)):
            return None
        report = read_report(comparison, by)
        if baseline_id is not None:
            report["baseline"], report["gate"] = _read_baseline_result(comparison, baseline_id)
        return report


def read_report(comparison: Comparison, by: Iterable[str]) -> Report:
    """Return what `score` reports, for a comparison with results. Call it inside `snapshot()`."""
    report: Any = get_summary(comparison)
    kind_sums = get_kind_sums(report)
    del report["unresolved_count"]
    report.pop("kind_sums", None)
    for key in ("name_kinds", "propensity", "by_frequency"):
        report.setdefault(key, None)
    report["graded"] = get_graded_summary(comparison)
    report["unresolved"] = read_unresolved_headings(comparison)
    report["reference_warning"] = get_reference_warning(comparison.sides[1]) or None
    for kind in by:
        if kind in GROUPINGS:
            rows = summarize_rollups(comparison, list_rollups(comparison, kind, "key"))
            if not kind.endswith("batch"):
                # As `score` orders them. Databases differ in collation and in where nulls sort.
                rows.sort(key=lambda row: (row["name"], row["journal_id"] or ""))
            report[f"by_{kind}"] = rows
        elif kind == "heading":
            from metrics.comparisons.heading_table import read_headings, summarize_heading

            report["by_heading"] = list(map(summarize_heading, read_headings(comparison)))
        elif kind in kind_sums:
            groups = _summarize_kind(comparison, kind, kind_sums[kind])
            report.setdefault("by_group", {})[kind] = groups
        elif kind != "frequency":
            kinds = ", ".join([*GROUPINGS, "frequency", "heading", *kind_sums])
            raise UserError(
                f"“{comparison}” has no “{kind}” to group by; it has {kinds}.",
                code="unknown_grouping",
            )
    return report


def _summarize_kind(comparison: Comparison, kind: str, sums: Sequence[int]) -> list[GroupScores]:
    """`sums` covers the groups of `kind`. The remaining citations form the group NO_GROUP_NAME."""
    groups = {each.value: each.sums for each in list_rollups(comparison, hash_text(kind), "key")}
    if kind != PUBLICATION_TYPE and sums[0] < comparison.citations:
        parts = [each.sums for each in comparison.rollups.filter(by="batch")]
        parts += [CountSums(*(-value for value in sums)), groups.get(NO_GROUP_NAME, CountSums())]
        groups[NO_GROUP_NAME] = CountSums.from_parts(parts)
    return [
        {"name": name, "citations": groups[name].citations, **summarize_sums(groups[name])}
        for name in sorted(groups)
    ]


def read_system_versions(
    comparisons: Sequence[Comparison], baseline_id: int | None
) -> InputVersions:
    """Return the inputs of a side-by-side table: its members' results, and its baseline."""
    versions = {f"comparison_{member.pk}": member.input_versions for member in comparisons}
    return versions | {"baseline": baseline_id or min(member.pk for member in comparisons)}


def _read_baseline_result(
    comparison: Comparison, baseline_id: int
) -> tuple[BaselineReport, GateResult]:
    """Return `comparison` minus a baseline, from a side-by-side table that has their results."""
    members = SystemComparisonMember.objects.filter(comparison=comparison).exclude(baseline_json="")
    for member in members.defer("baseline_json").order_by("-pk"):
        table = member.system_comparison
        pair = [each for each in table.comparisons.all() if each.pk in (comparison.pk, baseline_id)]
        if baseline_id and not table.is_stale(read_system_versions(pair, baseline_id)):
            return member.baseline_result
    raise UserError(
        f"No up-to-date side by side has “{comparison}” and the baseline {baseline_id}; "
        "create or update one under Comparisons.",
        code="no_baseline_result",
    )


def read_unresolved_headings(comparison: Comparison) -> list[HeadingSummary]:
    stored = ComparisonCheckpoint.objects.filter(comparison=comparison)
    return msgspec.json.decode(stored.values_list("unresolved", flat=True).first() or "[]")


def read_aliases(comparison: Comparison) -> dict[str, str]:
    stored = ComparisonCheckpoint.objects.filter(comparison=comparison)
    return msgspec.json.decode(stored.values_list("aliases", flat=True).first() or "{}")


def build_f1_expression(final_field: str = "final") -> ExpressionWrapper:
    return ExpressionWrapper(2.0 * F("retained") / (F("suggested") + F(final_field)), FloatField())


def list_rollups(comparison: Comparison, by: str, order: str = "size") -> QuerySet[Rollup]:
    rollups = Rollup.objects.filter(comparison=comparison, by=by).alias(f1=build_f1_expression())
    fields = {
        "size": ["-citations"],
        "low": ["f1"],
        "high": ["-f1"],
        "name": ["journal__name"] if by in ("journal", "issue") else ["value"],
        "key": [],
        "newest": ["-key"],
    }
    return rollups.order_by(*fields[order], "key")


def find_extreme_rollups(rollups: QuerySet[Rollup], by: str) -> list[Rollup]:
    """Return the lowest and highest F1 among known groups of at least MIN_RANKED_CITATIONS."""
    group_field = {"journal": "journal", "issue": "journal", "month": "month"}.get(by, "batch")
    is_unknown = Q(**{group_field: None}) if by in GROUPINGS else Q(value=NO_GROUP_NAME)
    ranked = rollups.filter(citations__gte=MIN_RANKED_CITATIONS).exclude(is_unknown)
    return [rollup for order in ("f1", "-f1") for rollup in ranked.order_by(order, "key")[:1]]


def get_orders(by: str) -> dict[str, str]:
    excluded_order = "name" if by in ("month", "batch", "first_line_batch") else "newest"
    return {order: label for order, label in ORDERS.items() if order != excluded_order}


def find_group(comparison: Comparison, group: str) -> Rollup | None:
    by, _, key = group.partition("/")
    return Rollup.objects.filter(comparison=comparison, by=by, key=key).first()


def find_system_comparison(comparison: Comparison, pk: str) -> SystemComparison | None:
    if not pk.isdecimal() or len(pk) > 9:
        return None
    return comparison.system_comparisons.defer("summary").filter(pk=int(pk)).first()


def summarize_rollups(
    comparison: Comparison,
    rollups: Iterable[Rollup],
    *,
    with_links: bool = False,
    with_reasons: bool = True,
) -> list[GroupSummary]:
    rollups = list(rollups)
    ids = {rollup.batch for rollup in rollups if rollup.batch}
    batches = dict(Batch.objects.filter(pk__in=ids).values_list("pk", "name"))
    ids = {rollup.journal_id for rollup in rollups if rollup.journal_id}
    journal_rows = Journal.objects.filter(pk__in=ids).values_list("pk", "name", "nlm_id")
    journals = {pk: name for pk, name, _ in journal_rows}
    nlm_ids: dict[int | None, str] = {pk: nlm_id for pk, _, nlm_id in journal_rows}
    with_reasons = with_reasons and comparison.release_id is not None
    rows = []
    for rollup in rollups:
        name, nlm_id = _format_group_name(rollup, journals, batches), nlm_ids.get(rollup.journal_id)
        row = summarize_group(name, nlm_id, rollup.totals, with_reasons=with_reasons)
        if with_links:
            row["group"], row["url"] = rollup.group, rollup.get_absolute_url()
        rows.append(row)
    return rows


def _format_group_name(rollup: Rollup, journals: dict[Any, str], batches: dict[int, str]) -> str:
    if rollup.kind:
        return rollup.value
    if rollup.batch:
        return f"{rollup.batch}. {batches[rollup.batch]}"
    month = f"{rollup.month:%Y-%m}" if rollup.month else UNKNOWN_GROUP_NAMES["month"]
    journal = journals.get(rollup.journal_id, UNKNOWN_GROUP_NAMES["journal"])
    journal = f"{journal} {rollup.issue}".strip()
    return {"month": month, "journal_month": f"{journal}, {month}"}.get(rollup.by, journal)
