"""The parts of a report that are computed from sums. This module does not import NumPy."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from metrics.scoring.names import (
    COMPOSITE_GROUPS,
    DELETED_COUNTERS,
    MAIN_REMOVAL_GROUPS,
    MISSED_COUNTERS,
    NAME_KINDS,
    PARTITIONS,
    REASON_SUM_KEYS,
    REMOVAL_GROUPS,
    TREE_LEVELS,
)
from metrics.scoring.report_types import (
    Bounds,
    Coverage,
    GroupSummary,
    LevelSummary,
    NameKindSummary,
    PooledSummary,
    ReasonSummary,
)
from metrics.stats.intervals import MIN_CITATIONS_FOR_INTERVAL, Estimate, estimate_mean_proportion
from metrics.stats.measures import MEASURES, PRECISION, divide_or_none
from metrics.stats.ratios import CountSums

if TYPE_CHECKING:
    from metrics.scoring.totals import ScoreTotals

# For each optional level, the level at which both sides need terms for it to be reported. Headings
# are not optional: a first line without any scores zero.
REQUIRED_LEVELS = {
    "subheading": "subheading",
    "pair": "pair",
    "descriptor": "pair",
    "major": "major",
    "scr": "scr",
}


def summarize_sums(sums: CountSums) -> PooledSummary:
    """Return Roy's Table 3 for one set of citations, with F2, F3 and 95% intervals."""
    estimates = {name: sums.estimate(measure) for name, measure in MEASURES.items()}
    return {
        "suggested": sums.suggested,
        "final": sums.final,
        "retained": sums.retained,
        "removed": sums.removed,
        "added": sums.added,
        "removed_share": divide_or_none(sums.removed, sums.suggested),
        "added_share": divide_or_none(sums.added, sums.final),
    } | flatten_estimates(estimates)


def flatten_estimates(estimates: Mapping[str, Estimate]) -> Any:
    """Return each estimate's value under its name, and all their bounds under "intervals"."""
    return {
        **{name: estimate.value for name, estimate in estimates.items()},
        "intervals": {name: _get_bounds(estimate) for name, estimate in estimates.items()},
    }


def summarize_means(moments: Mapping[str, Sequence[float]], names: Iterable[str]) -> Any:
    """Return means over citations. `moments` maps a name to (count, sum, sum of squares)."""
    estimates = {name: estimate_mean_proportion(*moments.get(name, (0, 0, 0))) for name in names}
    return flatten_estimates(estimates)


def summarize_level(totals: "ScoreTotals", level: str) -> LevelSummary | None:
    """Return None, not a score of zero, if one side has no terms at `level`."""
    if level in REQUIRED_LEVELS:
        required = totals.get_sums(REQUIRED_LEVELS[level])
        if not (required.suggested and required.final):
            return None
    summary, moments = summarize_sums(totals.get_sums(level)), totals.means.get(level, {})
    consistency = summarize_means(moments, ["hooper"])
    summary["intervals"] |= consistency["intervals"]
    return {
        **summary,
        "hooper": consistency["hooper"],
        "over_citations": summarize_means(moments, ["precision", "recall", "f1"]),
    }


def summarize_reasons(citation_count: int, summed: Mapping[str, int] | None) -> ReasonSummary:
    """Return Roy's Table 5 and Figure 6. `summed` has REASON_SUM_KEYS; None means no vocabulary."""
    if summed is None:
        return ReasonSummary(
            deleted=None, deleted_levels=None, missed_major=None, reason_intervals=None
        )
    summed = defaultdict(int, summed)
    counts = {
        name: sum(map(summed.__getitem__, keys))
        for partition in PARTITIONS
        for name, keys in partition.items()
    }
    products = {name: summed[f"{name}_product"] for name in counts}

    def compute_bounds(name: str, parts: Iterable[str], partition: Iterable[str]) -> Bounds:
        """Return the interval of the share of `parts`: a ratio of sums, as precision is."""
        if citation_count < MIN_CITATIONS_FOR_INTERVAL:  # as most journals and issues are
            return None
        sums = CountSums(
            citation_count,
            suggested=sum(map(counts.__getitem__, partition)),
            retained=sum(map(counts.__getitem__, parts)),
            ss=sum(map(products.__getitem__, partition)),
            rr=summed[f"{name}_square"],
            sr=sum(map(products.__getitem__, parts)),
        )
        return _get_bounds(sums.estimate(PRECISION))

    intervals = {
        name: compute_bounds(name, [name], partition)
        for partition in PARTITIONS
        for name in partition
    }
    for key in COMPOSITE_GROUPS:
        intervals[key] = None
        if f"{key}_square" in summed:
            intervals[key] = compute_bounds(key, REMOVAL_GROUPS[key].reasons, DELETED_COUNTERS)
    return {
        "deleted": {reason: counts[reason] for reason in DELETED_COUNTERS},
        "deleted_levels": {
            reason: {level: summed[key] for level, key in zip(TREE_LEVELS, keys, strict=True)}
            for reason, keys in DELETED_COUNTERS.items()
            if len(keys) > 1
        },
        "missed_major": {kind: counts[name] for kind, name in MISSED_COUNTERS.items()},
        "reason_intervals": intervals,
    }


class RemovalShare(NamedTuple):
    """The removed headings in one of REMOVAL_GROUPS, and their share with its 95% interval."""

    key: str
    label: str
    heading_count: int
    value: float | None
    low: float | None
    high: float | None


def list_removal_shares(summary: ReasonSummary) -> list[RemovalShare]:
    """Return MAIN_REMOVAL_GROUPS, then other groups with members; or [] without a vocabulary."""
    if (deleted := summary["deleted"]) is None:
        return []
    shares, intervals = [], summary["reason_intervals"] or {}
    for key, group in REMOVAL_GROUPS.items():
        count = sum(deleted[reason] for reason in group.reasons)
        low, high = intervals.get(key if key in COMPOSITE_GROUPS else group.reasons[0]) or (
            None,
            None,
        )
        if count or key in MAIN_REMOVAL_GROUPS:
            share = divide_or_none(count, sum(deleted.values()))
            shares.append(RemovalShare(key, group.label, count, share, low, high))
    return shares


def summarize_group(
    name: str, nlm_id: str | None, totals: Sequence[int], *, with_reasons: bool
) -> GroupSummary:
    """`totals` holds the fields of the heading Sums, the changed count, then REASON_SUM_KEYS."""
    sums = CountSums(*totals[: len(CountSums._fields)])
    summed = dict(zip(REASON_SUM_KEYS, totals[len(CountSums._fields) + 1 :], strict=False))
    return {
        "name": name,
        "citations": sums.citations,
        "changed_citations": totals[len(CountSums._fields)],
        **summarize_sums(sums),
        **summarize_reasons(sums.citations, summed if with_reasons else None),
        "journal_id": nlm_id or None,
    }


def summarize_coverage(covered: int, total: int) -> Coverage:
    """`total` counts the citations with final headings, and `covered` those with a first line."""
    return {"covered": covered, "total": total, "share": divide_or_none(covered, total)}


def summarize_name_kinds(counts: Sequence[int]) -> dict[str, NameKindSummary]:
    """`counts` has the number of suggested headings for each of NAME_KINDS."""
    return {
        kind: {"count": count, "share": divide_or_none(count, sum(counts))}
        for kind, count in zip(NAME_KINDS, counts, strict=True)
    }


def _get_bounds(estimate: Estimate) -> Bounds:
    return None if estimate.low is None or estimate.high is None else [estimate.low, estimate.high]
