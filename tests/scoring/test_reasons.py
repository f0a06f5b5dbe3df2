from collections import Counter

import numpy as np
import pytest
from scipy.special import expit, logit, stdtrit

from metrics.scoring.pairing import score_records
from metrics.scoring.summaries import list_removal_shares
from metrics.stats.measures import PRECISION
from metrics.stats.ratios import CountSums
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.resolution import resolve_descriptor
from mtifl_eval.mesh.tree import count_levels_under, get_categories
from mtifl_eval.mesh.vocabulary import Descriptor
from tests.scoring.examples import VOCABULARY, build_records, generate_records


def score_texts(first, final):
    return score_records(build_records(*first), build_records(*final), VOCABULARY).report


def drop_zeros(counts):
    return {key: count for key, count in counts.items() if count}


@pytest.mark.parametrize(
    ("first", "final", "reason"),
    [
        ("Male", "Asthma", "check_tag"),
        ("Unplaced", "Asthma", "not_in_tree"),
        ("Not in MeSH", "Asthma", "not_in_tree"),
        ("Allergic Asthma; Asthma", "Asthma; Lung Diseases", "not_matched_more_specific"),
        ("Asthma; Lung Diseases", "Lung Diseases; Birch Asthma", "not_matched_more_general"),
        ("Asthma; Lung Diseases", "Lung Diseases; Pneumonia", "matched_more_specific"),
        # Asthma is not under Allergy, though its child is.
        ("Asthma", "Allergy", "not_matched_same_category"),
        ("Bees; Animals", "Animals; Humans", "out_of_the_ballpark"),
    ],
)
def test_the_first_applicable_reason_is_counted(first, final, reason):
    assert drop_zeros(score_texts([first], [final])["deleted"]) == {reason: 1}


@pytest.mark.parametrize(
    ("first", "final", "kinds"),
    [
        ("Allergic Asthma; Lung Diseases", "*Asthma", ["one_level_down"]),
        ("Lung Diseases", "Asthma/*genetics; Lung Diseases", ["one_level_up"]),
        ("Birch Asthma", "*Asthma", ["same_branch"]),
        ("Pneumonia", "*Asthma", ["missed_completely"]),
        ("Animals", "*Bees", ["missed_completely"]),
        ("Asthma", "*Unplaced", ["not_in_tree"]),
        ("Asthma", "*Asthma; Bees", []),
    ],
)
def test_how_a_major_topic_was_missed(first, final, kinds):
    assert list(drop_zeros(score_texts([first], [final])["missed_major"])) == kinds


def classify_one_heading(deleted, added, retained):
    """A reference implementation without arrays, based on `mesh.tree`."""
    if deleted.id in DEFAULT_CHECK_TAGS:
        return "check_tag", None
    if not deleted.tree_numbers:
        return "not_in_tree", None
    sides = {"not_matched": added, "matched": retained}
    sides = {
        name: [item for item in side if item.id not in DEFAULT_CHECK_TAGS]
        for name, side in sides.items()
    }
    for name, others in sides.items():
        for way, steps in (
            ("specific", [count_levels_under(deleted, item) for item in others]),
            ("general", [count_levels_under(item, deleted) for item in others]),
        ):
            if any(steps):
                return f"{name}_more_{way}", {1: "1", 2: "2"}.get(min(filter(None, steps)), "3+")
    for name, others in sides.items():
        if any(get_categories(deleted) & get_categories(item) for item in others):
            return f"{name}_same_category", None
    return "out_of_the_ballpark", None


def test_arrays_agree_with_the_rules_on_random_citations():
    first, final = generate_records(range(600), 1, first_line=True), generate_records(range(600), 2)
    expected = Counter()
    for pmid in first:
        before, after = (
            {
                resolve_descriptor(VOCABULARY, name=item.name) or Descriptor("", item.name)
                for item in side[pmid].terms.headings
            }
            for side in (first, final)
        )
        expected.update(
            classify_one_heading(item, after - before, after & before) for item in before - after
        )

    report = score_records(first, final, VOCABULARY).report

    actual = {
        (reason, level): count
        for reason, total in report["deleted"].items()
        for level, count in report["deleted_levels"].get(reason, {None: total}).items()
    }
    assert actual == expected and len(actual) == 17


def test_a_reasons_share_has_the_interval_of_a_ratio():
    deleted = [(2, 1), (1, 0), (3, 2), (0, 0), (2, 0), (1, 1)]  # in all, and check tags among them
    first = ["Male; Drugs", "Drugs", "Male; Humans; Drugs", "", "Drugs; Ethics", "Male"]

    report = score_texts(first, ["Asthma"] * 6)

    expected = CountSums.from_counts((whole, 0, part) for whole, part in deleted).estimate(
        PRECISION
    )
    assert report["reason_intervals"]["check_tag"] == pytest.approx([expected.low, expected.high])


@pytest.mark.parametrize("seed", range(3))
def test_a_groups_share_has_the_interval_of_its_counts_by_citation(seed):
    first = generate_records(range(40), seed, first_line=True)
    final = generate_records(range(40), seed + 10)
    suffixes = {
        "too_broad": "more_general",
        "too_narrow": "more_specific",
        "related": "same_category",
        "unrelated": "ballpark",
    }
    rows = [
        score_records({pmid: first[pmid]}, {pmid: final[pmid]}, VOCABULARY).report["deleted"]
        for pmid in first
    ]

    shares = list_removal_shares(score_records(first, final, VOCABULARY).report)

    assert sum(share.value for share in shares) == pytest.approx(1)
    for share, (key, suffix) in zip(shares[:4], suffixes.items(), strict=True):
        part = np.array(
            [sum(n for name, n in row.items() if name.endswith(suffix)) for row in rows]
        )
        whole = np.array([sum(row.values()) for row in rows])
        ratio = part.sum() / whole.sum()
        se = ((part - ratio * whole) / whole.mean()).std(ddof=1) / np.sqrt(len(rows))
        margin = stdtrit(len(rows) - 1, 0.975) * se / (ratio * (1 - ratio))
        assert (share.key, share.heading_count) == (key, part.sum())
        assert [share.low, share.high] == pytest.approx(
            expit(logit(ratio) + np.array([-margin, margin]))
        )


def test_a_swap_is_a_relative_or_the_only_change():
    report = score_texts(
        ["Asthma; Drugs", "Asthma; Male", "Ethics", "Ethics; Bees"],
        ["Birch Asthma; Allergic Asthma", "Allergic Asthma", "Drugs; Humans", "Drugs"],
    )

    swaps = [(item["deleted"], item["added"], item["citations"]) for item in report["swaps"]]
    assert swaps == [("Asthma", "Allergic Asthma", 2), ("Ethics", "Drugs", 1)]


def test_a_bulk_correction_is_detected():
    removal = score_texts(["Asthma; Ethics"] * 12 + ["Asthma"], ["Asthma"] * 12 + ["Asthma; Bees"])
    swap = score_texts(["Ethics"] * 12 + ["Asthma"], ["Drugs"] * 12 + ["Asthma; Bees"])
    mixed = score_texts(["Ethics; Bees; Drugs"] * 12, ["Asthma"] * 12)

    assert removal["bulk_change"]["heading"]["name"] == "Ethics"
    assert (swap["bulk_change"]["changes"], swap["bulk_change"]["of"]) == (24, 25)
    assert mixed["bulk_change"] is None


def test_error_analysis_ranks_headings_tags_and_categories():
    report = score_texts(
        ["Drugs; Humans", "Drugs; Male; Allergic Asthma"],
        ["Humans; Bees", "Humans; Allergic Asthma"],
    )

    def list_fields(key, *fields):
        return [tuple(item[field] for field in fields) for item in report[key]]

    assert list_fields("most_removed", "name", "removed") == [("Drugs", 2), ("Male", 1)]
    assert list_fields("most_missed", "name", "added") == [("Bees", 1), ("Humans", 1)]
    assert list_fields("by_check_tag", "name", "precision", "recall") == [
        ("Humans", 1, 0.5),
        ("Male", 0, None),
    ]
    assert list_fields("by_category", "key", "suggested", "final") == [
        ("B", 0, 1),
        ("C", 1, 1),
        ("D", 2, 0),
    ]
