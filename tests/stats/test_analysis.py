import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metrics.rating_results import descriptions
from metrics.stats.analysis import analyze_ratings
from metrics.stats.analysis_types import (
    Analysis,
    AnalysisCell,
    AnalysisPlan,
    ArmVerdict,
    FitStatus,
    RatingObservation,
)
from metrics.stats.verdicts import apply_holm_correction, assign_verdicts

PLAN = AnalysisPlan(arms=["A", "B"], questions=["mesh"], cells=[("J", "mesh")])


def build_observations(*rows):
    return [
        RatingObservation(rater, str(pmid), "J", arm, "mesh", *rest)
        for rater, pmid, arm, *rest in rows
    ]


def test_holm_counts_a_missing_p_as_one():
    assert apply_holm_correction([0.04, None, 0.01, 0.011]) == pytest.approx(
        [0.08, None, 0.04, 0.04]
    )


@pytest.mark.parametrize(
    ("difference", "p", "p_noninferior", "expected_text"),
    [
        (-0.5, 0.05, 0.001, "Better"),
        (0.5, 0.01, 0.9, "Worse"),
        (0.1, 0.01, 0.02, "Worse, but within the margin of 0.3 points"),
        (0.1, 0.06, 0.025, "Not worse by more than 0.3 points"),
        (0.0, 1.0, 0.03, "Inconclusive"),
    ],
)
def test_verdicts(difference, p, p_noninferior, expected_text):
    cell = AnalysisCell(
        journal=None, question="mesh", arm="B", status=FitStatus.OK, citations=30, se=0.2,
        difference=difference, p=p, p_noninferior=p_noninferior,
    )  # fmt: skip

    assign_verdicts([cell], PLAN)

    assert descriptions.format_verdict(cell, 0.3) == expected_text
    # 2.8016² × 30 × 0.2² / 0.3² + 1.96² / 4 = 105.6 citations in all.
    assert cell.more_citations == (106 - 30 if expected_text == "Inconclusive" else None)


def test_no_verdict_until_the_study_closes():
    rows = build_observations(
        *[("R", n, "AB"[n % 2], 1 + 3 * (n % 2) + n % 3 // 2) for n in range(20)]
    )

    closed, running = (
        analyze_ratings(rows, msgspec.structs.replace(PLAN, final=final)) for final in (True, False)
    )

    assert closed.pooled[0].verdict == ArmVerdict.WORSE
    assert [cell.verdict for cell in running.pooled + running.cells] == [None, None]
    assert running.pooled[0].ci == closed.pooled[0].ci
    assert descriptions.format_headline(running).startswith(
        "So far, satisfaction with mesh is 100.0% for A and 0.0% for B"
    )


def test_each_arm_is_compared_only_with_the_reference_and_enlarges_the_holm_family():
    two = build_observations(
        *[("R", n, "AB"[n % 2], 1 + 3 * (n % 2) + n % 3 // 2) for n in range(20)]
    )
    third = build_observations(*[("R", 100 + n, "C", 1 + n % 2) for n in range(10)])

    (alone,) = analyze_ratings(two, PLAN).pooled
    b, c = analyze_ratings(two + third, AnalysisPlan(["A", "B", "C"], ["mesh"], [])).pooled

    assert (b.arm, c.arm, b.p, b.alpha) == ("B", "C", alone.p, alone.alpha)
    assert b.p_holm == pytest.approx(2 * alone.p)


def test_rater_statistics_median_times_and_notable_citations():
    analysis = analyze_ratings(
        build_observations(
            ("Kind", 1, "A", 1, 10), ("Stern", 1, "A", 2, 30),
            ("Kind", 2, "B", 1, 20), ("Stern", 2, "B", 5, 900, "No Humans"),
            ("Kind", 3, "B", 4, 60), ("Stern", 3, "B", 5, 40), ("Stern", 4, "A", None, 1),
        ),
        PLAN,
    )  # fmt: skip

    assert [(r.rater, r.leniency, r.differences) for r in analysis.raters] == [
        ("Kind", 2.0, {"B": 1.5}),
        ("Stern", -2.0, {"B": 3.0}),
    ]
    assert (analysis.timing.overall, analysis.timing.by_rater) == (35, {"Kind": 20, "Stern": 40})
    assert [citation.pmid for citation in analysis.worst] == ["3", "2"]
    assert [(c.pmid, c.ratings, c.comments) for c in analysis.disputed] == [
        ("2", [1, 5], [("Stern", "No Humans")])
    ]
    assert (analysis.ratings, analysis.missing, analysis.pooled[0].missing) == (6, 1, 1)


def test_stored_json_keys_include_those_of_release_0_1_0():
    stored = msgspec.to_builtins(
        analyze_ratings(build_observations(("R", 1, "A", 5, 10), ("R", 2, "B", 1)), PLAN)
    )

    assert " ".join(stored) == (
        "reference arms questions scale_labels margin final ratings missing citations "
        "pooled cells spreads raters pace worst disputed"
    )
    assert " ".join(stored["pace"]) == "overall by_rater by_arm"
    assert " ".join(stored["spreads"][0]) == "journal question arm counts citations student_t"
    assert " ".join(stored["raters"][0]) == "rater question ratings mean leniency differences"
    assert " ".join(stored["worst"][0]) == "pmid journal arm question ratings comments"
    assert " ".join(stored["pooled"][0]) == (
        "journal question arm status difference se df p ci p_holm p_noninferior "
        "p_noninferior_holm p_equivalent p_equivalent_holm verdict within_margin more_citations "
        "means satisfied satisfied_difference student_t across_raters alpha ac2 agreement "
        "citations ratings ratings_used missing raters_used raters_dropped"
    )


ANY_RATINGS = st.dictionaries(
    st.tuples(st.sampled_from("PQR"), st.integers(1, 12), st.sampled_from("AB")),
    st.sampled_from([None, 1, 1, 2, 4, 5]),
    max_size=40,
).map(lambda given: build_observations(*[(*key, rating) for key, rating in given.items()]))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=60, derandomize=True, deadline=None)
@given(ANY_RATINGS)
def test_any_ratings_give_numbers_or_an_explanation(rows):
    analysis = analyze_ratings(rows, PLAN)
    (cell,) = analysis.pooled
    (swapped,) = analyze_ratings(rows[::-1], AnalysisPlan(["B", "A"], ["mesh"], [])).pooled

    # JSON turns NaN and infinity into null, so neither would come back equal.
    assert msgspec.json.decode(msgspec.json.encode(analysis), type=Analysis) == analysis
    assert cell.status == FitStatus.OK or descriptions.describe_limitations(cell)
    assert descriptions.format_headline(analysis).endswith(".")
    assert (swapped.status, swapped.p) == (cell.status, pytest.approx(cell.p))
    assert (swapped.difference or 0) == pytest.approx(-(cell.difference or 0))
