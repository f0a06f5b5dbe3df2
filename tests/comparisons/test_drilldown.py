from datetime import date
from itertools import product

import pytest

from metrics.comparisons import drilldown, updating
from metrics.comparisons.drilldown import CitationFilter
from metrics.comparisons.models import Swap
from mtifl_eval.citations.actions import import_records
from tests.scoring.examples import generate_records


def list_filters(comparison):
    groups = {rollup.by: rollup for rollup in comparison.rollups.all()}.values()
    swap = Swap.objects.order_by("-citations")[0]
    conditions = [{"heading": swap.deleted, "change": change} for change in drilldown.CHANGES]
    conditions += [{"heading": swap.deleted, "swapped_for": swap.added}, {"heading": "absent"}]
    conditions += [{"trait": "changed", "heading": swap.added}, {"trait": "category_K"}]
    return [
        *(CitationFilter(comparison, **condition) for condition in conditions),
        *(CitationFilter(comparison, *each) for each in product(groups, ["", "check_tag"])),
    ]


def list_pmids(citation_filter):
    pmids = sorted(citation_filter.select_rows().values_list("citation", flat=True))
    assert list(citation_filter.list_pmids()) == pmids
    return pmids


@pytest.mark.parametrize("max_literal_pmids", [2, 100])
def test_the_index_agrees_with_a_scan_after_updates(comparison, monkeypatch, max_literal_pmids):
    monkeypatch.setattr(drilldown, "MAX_LITERAL_PMIDS", max_literal_pmids)
    for seed in (7, 8):
        records = generate_records(range(110, 130), seed, revised=date(2026, 1, seed))
        import_records(records.values())
        updating.update_comparison(comparison)

    indexed = [(list_pmids(each), each.count_citations()) for each in list_filters(comparison)]
    assert comparison.index_segments.all().delete()[0]

    expected = list(map(list_pmids, list_filters(comparison)))
    assert indexed == [(pmids, len(pmids)) for pmids in expected]
    assert [each.count_citations() for each in list_filters(comparison)] == list(map(len, expected))
    assert sum(map(bool, expected)) > 15
