"""Sums stored by 0.1.0 cannot give the intervals of groups of several reasons."""

import json

from metrics.comparisons import queries, updating
from metrics.comparisons.models import Comparison, ComparisonCheckpoint
from metrics.scoring.summaries import list_removal_shares
from mtifl_eval.citations.actions import import_records
from tests.scoring.examples import generate_records

COMPOSITE_GROUPS = ("too_broad", "too_narrow", "related")


def read_shares(comparison):
    report = queries.load_report(comparison, ["batch"])
    return [list_removal_shares(summary) for summary in (report, *report["by_batch"])]


def test_old_sums_give_shares_without_intervals_until_they_are_recomputed(comparison):
    for rollup in comparison.rollups.all():
        rollup.counters = json.dumps(json.loads(rollup.counters)[: -len(COMPOSITE_GROUPS)])
        rollup.save()
    tally = json.loads(ComparisonCheckpoint.objects.get().tally)
    for key in COMPOSITE_GROUPS:
        del tally["counters"][f"{key}_square"]
    ComparisonCheckpoint.objects.update(tally=json.dumps(tally))
    Comparison.objects.update(has_breakdowns=False)
    import_records(generate_records(range(135, 144), 3, first_line=True).values(), source="MTI")

    updating.update_comparison(comparison)
    updated = read_shares(comparison)
    updating.update_comparison(comparison, add_breakdowns=True)
    recomputed = read_shares(comparison)

    assert all(share.low < share.value < share.high for share in recomputed[0][:4])
    assert updated == [
        [it._replace(low=None, high=None) if it.key in COMPOSITE_GROUPS else it for it in shares]
        for shares in recomputed
    ]
