"""Detecting features that predict the arm, and truncating ranked lists."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats.files import read_file
from mtifl_eval.citations.formats.records import Concept, Heading, Record, Subheading, Terms
from mtifl_eval.citations.selection import Selection
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from surveys.rating import balance, separability
from surveys.rating.blind_check import find_study_predictors
from surveys.rating.design import Design, save_draft, set_shared_detail
from surveys.rating.lifecycle import close_study
from surveys.rating.models import Study
from surveys.rating.presentation import blind_citation
from surveys.rating.separability import find_best_interval, find_predictors
from surveys.rating.simulation import simulate_answers
from surveys.rating.truncation import plan_truncations
from surveys.sampling.draw import SamplingPlan
from tests.rating.studies import PAIRED_ARMS, build_design, import_first_line

pytestmark = pytest.mark.database_independent

LENGTHS = st.lists(st.integers(1, 12), min_size=1, max_size=15)


def build_terms(length, is_ranked=False):
    names = (f"Term {index}" for index in range(length))
    scores = range(length, 0, -1) if is_ranked else [None] * length
    return Terms(tuple(Heading("", n, score=s) for n, s in zip(names, scores, strict=True)))


def generate_arm(rng, size, change=lambda title, abstract, terms: (title, abstract, terms)):
    citations = []
    for _ in range(size):
        headings = tuple(
            Heading("", f"Term {n}", rng.random() < 0.3, (Subheading("blood"),) * rng.randint(0, 1))
            for n in rng.sample(range(200), rng.randint(5, 15))
        )
        texts = "word " * rng.randint(5, 15), "word " * rng.randint(100, 300)
        citations.append(blind_citation(*change(*texts, Terms(headings)), hidden=()))
    return citations


def map_headings(function):
    return lambda title, abstract, terms: (title, abstract, Terms(tuple(function(terms.headings))))


@given(LENGTHS, LENGTHS)
def test_the_best_interval_equals_an_exhaustive_search(inside, outside):
    def compute_accuracy(low, high):
        hit_rate = sum(low <= value <= high for value in inside) / len(inside)
        return (hit_rate + sum(not low <= value <= high for value in outside) / len(outside)) / 2

    low, high, accuracy = find_best_interval(inside, outside)

    assert accuracy == pytest.approx(compute_accuracy(low, high))
    assert accuracy == pytest.approx(
        max(compute_accuracy(a, b) for a in range(14) for b in range(14))
    )


@pytest.mark.parametrize(
    ("feature", "change"),
    [
        ("MeSH terms", map_headings(lambda headings: headings[:4])),
        ("MeSH terms", lambda title, abstract, _: (title, abstract, build_terms(10))),
        ("major topics", map_headings(lambda hs: (replace(h, starred=True) for h in hs))),
        ("subheadings", map_headings(lambda hs: (replace(h, subheadings=()) for h in hs))),
        ("one term", map_headings(lambda hs: (Heading("", "Humans"), *hs[1:]))),
        ("concepts", lambda t, a, terms: (t, a, replace(terms, scrs=(Concept("", "x"),)))),
        ("title", lambda title, abstract, terms: (title * 3, abstract, terms)),
        ("words in the abstract", lambda title, abstract, terms: (title, abstract[:400], terms)),
        ("sections", lambda title, text, terms: (title, f"AIMS: To. RESULTS: {text}", terms)),
    ],
)
def test_each_visible_difference_is_detected(feature, change):
    rng = random.Random(1)
    predictors = find_predictors([generate_arm(rng, 60), generate_arm(rng, 60, change)])

    assert any(feature in predictor.feature for predictor in predictors)


def test_like_arms_are_flagged_at_most_5_percent_of_the_time():
    rng = random.Random(2)
    flagged = [find_predictors([generate_arm(rng, 12), generate_arm(rng, 12)]) for _ in range(60)]

    assert sum(map(bool, flagged)) <= 3


@given(LENGTHS, st.randoms(use_true_random=False))
def test_cut_lists_have_the_other_arms_lengths_and_their_own_best_headings(lengths, rng):
    ranked = [build_terms(rng.randint(13, 30), is_ranked=True) for _ in lengths]
    (truncation,) = plan_truncations([list(map(build_terms, lengths)), ranked], {}, seed=1)

    assert Counter(len(terms.headings) for terms in truncation.lists) == Counter(lengths)
    for before, after in zip(ranked, truncation.lists, strict=True):
        assert after.headings == before.headings[: len(after.headings)]


def test_a_cut_keeps_check_tags_and_leaves_unranked_lists_whole():
    ranked = Terms((*build_terms(9, is_ranked=True).headings, Heading("", "Humans", score=0)))
    arms = [[build_terms(3)], [ranked], [build_terms(10)]]
    (truncation,) = plan_truncations(arms, DEFAULT_CHECK_TAGS, seed=1)

    assert truncation.arm == 1
    assert {h.name for h in truncation.lists[0].headings} == {"Term 0", "Term 1", "Humans"}


@pytest.fixture(scope="module")
def real_records(shared):
    """MEDLINE's and MTI's records of the 999 citations that both have."""
    final, mti = (
        {r.pmid: r for r in read_file(shared / "data/mti" / name) if isinstance(r, Record)}
        for name in ("final.nbib.gz", "mti.out.gz")
    )
    pmids = sorted(final.keys() & mti.keys())
    return [final[pmid] for pmid in pmids], [mti[pmid] for pmid in pmids]


def test_length_predicts_mti_before_the_cut_and_not_after(real_records):
    final, mti = ([record.terms for record in records] for records in real_records)
    (truncation,) = plan_truncations([final, mti], DEFAULT_CHECK_TAGS, seed=1)

    def list_accuracies(lists):
        hidden = ["subheadings", "stars", "scrs"]
        arms = [[blind_citation("", "", terms, hidden) for terms in arm] for arm in (final, lists)]
        return {predictor.feature: predictor.accuracy for predictor in find_predictors(arms)}

    long_counts = [sum(len(terms.headings) >= 22 for terms in arm) for arm in (final, mti)]
    threshold_accuracy = (long_counts[1] + 999 - long_counts[0]) / (2 * 999)
    assert list_accuracies(mti)[separability.HEADING_COUNT] >= threshold_accuracy > 0.8
    assert long_counts == [27, 727]
    # MTI seldom gives Male, with or without the cut.
    assert list(list_accuracies(truncation.lists)) == [separability.TERM_PRESENCE]


def import_mti_design(real_records, raters):
    for source, records in zip(("MEDLINE", "MTI"), real_records, strict=True):
        import_records(records[:60], source=source)
    arms = [(name, Selection(source=name)) for name in ("MEDLINE", "MTI")]
    return Design(
        name="MTI", arms=arms, citations=SamplingPlan(30, seed=1), raters=raters, paired=True
    )


def test_a_head_cuts_mtis_lists_and_the_report_says_so(
    real_records, raters, head, make_client, run_jobs
):
    design = import_mti_design(real_records, raters)
    study, client = save_draft(design, head), make_client(head)
    study_url, pmids = study.get_absolute_url(), set(study.items.values_list("citation"))
    assert "Raters could guess the arm" in client.get(study_url).text
    assert "would reveal their arm" in client.post(f"{study_url}open/", follow=True).text

    assert (
        "Raters could guess"
        not in client.post(f"{study_url}cut/", {"cut": "yes"}, follow=True).text
    )
    assert set(study.items.values_list("citation")) == pmids
    client.post(f"{study_url}open/")
    study = Study.objects.get()
    shown_lengths = {"MEDLINE": [], "MTI": []}
    for assignment in study.raters.first().assignments.all():
        page = make_client(assignment.rater.user).get(assignment.get_absolute_url())
        shown_lengths[assignment.item.arm.name].append(len(page.context["citation"].headings))
    assert max(shown_lengths["MTI"]) <= max(len(r.terms.headings) for r in real_records[0][:60])
    assert sum(shown_lengths["MTI"]) < 1.3 * sum(shown_lengths["MEDLINE"])
    simulate_answers(study, lambda assignment, _: 1 + assignment.pmid % 3)
    close_study(study)
    run_jobs()

    assert "The lists of MTI were cut by rank" in client.get(f"{study_url}results/report/").text


def test_a_study_opened_with_uncut_lists_says_so_in_its_results(
    real_records, raters, head, make_client, run_jobs
):
    design = import_mti_design(real_records, raters)
    study_url, client = save_draft(design, head).get_absolute_url(), make_client(head)
    client.post(f"{study_url}open/", {"uncut": ""})
    run_jobs()
    report = client.get(f"{study_url}results/report/").text

    assert "Raters could guess the arm" in report
    assert "cut by rank" not in report


@pytest.mark.parametrize(("first_line_length", "expected_tones"), [(4, []), (3, ["info"])])
def test_a_small_draft_never_says_that_nothing_predicts_the_arm(
    citations, raters, first_line_length, expected_tones
):
    """The other arm has 3 headings. With 4 citations an arm, no test can be significant."""
    import_first_line(build_terms(first_line_length, is_ranked=True))
    study = save_draft(build_design(raters, arms=PAIRED_ARMS, paired=True))

    def list_tones(topic):
        checks = balance.check_draft(
            study, balance.build_arm_profiles(study), find_study_predictors(study)
        )
        return [check.tone for check in checks if check.topic == topic]

    assert list_tones(balance.SEPARABILITY_TOPIC) == expected_tones
    assert list_tones(balance.TRUNCATION_TOPIC) == ([] if expected_tones else ["warn"])
    set_shared_detail(study, False)
    assert (list_tones("Detail"), list_tones(balance.SEPARABILITY_TOPIC)) == (["warn"], [])
