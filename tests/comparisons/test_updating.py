import json
import random
from datetime import date

import pytest

from metrics.comparisons import actions, chunk_scorer, queries, updating
from metrics.comparisons.definitions import split_into_sides
from metrics.comparisons.models import ComparedCitation, Comparison, ExcludedCitation, Rollup, Swap
from metrics.scoring.evaluation import Evaluation
from metrics.scoring.inputs import ScoringInputs, ScoringSettings
from metrics.stats.ratios import CountSums
from mtifl_eval.citations.actions import import_records, remove_batch
from mtifl_eval.citations.formats.records import Record, Withdrawal
from mtifl_eval.citations.selection import Selection
from mtifl_eval.mesh.actions import store_vocabulary
from surveys.sampling.actions import save_sample
from tests.scoring.examples import VOCABULARY, build_records, generate_records
from tests.support.errors import expect_user_error

MTI, MEDLINE = Selection(source="MTI"), Selection(source="MEDLINE")
BY = ("journal", "issue", "month")


def normalize_json(report):
    return json.loads(json.dumps(report), parse_float=lambda text: round(float(text), 7))


def load_stored_report(comparison):
    comparison.refresh_from_db()
    return normalize_json(queries.load_report(comparison, BY))


def compute_report(first, final, vocabulary=VOCABULARY):
    inputs = ScoringInputs({"MTI": first}, final, ScoringSettings(vocabulary))
    return normalize_json(Evaluation(inputs, "MTI").build_report(BY)) | {"reference_warning": None}


@pytest.mark.parametrize("vocabulary", [VOCABULARY, None])
def test_batch_by_batch_equals_scoring_the_latest_records_at_once(
    vocabulary, run_jobs, monkeypatch
):
    monkeypatch.setattr(updating, "CHUNK_SIZE", 17)
    if vocabulary:
        store_vocabulary(vocabulary, file_name="invented.xml")
    rng, first, final = random.Random(4), {}, {}
    comparison = actions.create_comparison(first_line=MTI, final=MEDLINE, auto_update=True)
    for month in range(1, 5):
        day = date(2025, month, 1)
        for source, side in (("MTI", first), ("MEDLINE", final)):
            pmids = rng.sample(range(1, 50), 25)
            batch = generate_records(pmids, rng.random(), first_line=side is first, revised=day)
            side |= batch
            import_records(batch.values(), source=source)
        run_jobs()

        assert load_stored_report(comparison) == compute_report(first, final, vocabulary)


def test_only_new_citations_are_scored(comparison, run_jobs, monkeypatch):
    sizes, scored = [], chunk_scorer.ChunkScorer.score_changes
    monkeypatch.setattr(
        chunk_scorer.ChunkScorer,
        "score_changes",
        lambda self, changes: sizes.append(len(changes.new_pairs)) or scored(self, changes),
    )
    import_records(generate_records([141, 142, 500], 3, first_line=True).values(), source="MTI")
    run_jobs()
    updating.update_auto_comparisons()

    assert sizes == [2]
    assert load_stored_report(comparison)["citations"] == 40


def test_a_killed_update_resumes(release, monkeypatch):
    monkeypatch.setattr(updating, "CHUNK_SIZE", 10)
    first, final = (
        generate_records(range(1, 40), 1, first_line=True),
        generate_records(range(1, 40), 2),
    )
    import_records(first.values(), source="MTI")
    import_records(final.values())
    comparison = actions.create_comparison(first_line=MTI, final=MEDLINE, auto_update=True)

    def raise_after_20(done, total, message):
        if done == 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        updating.update_comparison(comparison, raise_after_20)
    assert not Comparison.objects.filter_monitored().exists()
    updating.update_comparison(comparison)

    assert load_stored_report(comparison) == compute_report(first, final)


def test_journal_month_rollups_hold_the_sums_of_their_citations(comparison):
    rollups = Rollup.objects.filter(by="journal_month")

    assert len(rollups) == 6
    for rollup in rollups:
        rows = comparison.compared.filter(journal=rollup.journal, month=rollup.month)
        assert rollup.sums == CountSums.from_counts(
            rows.values_list("suggested", "final_count", "retained")
        )


def test_excluded_citations_are_counted(comparison, run_jobs):
    import_records([Record(pmid=101, title="Not yet indexed"), Withdrawal(110)])
    run_jobs()

    report = load_stored_report(comparison)
    assert report["citations"] == 37
    assert {reason: n for reason, n in report["left_out"].items() if n} == {
        "first_line_only": 1,
        "not_indexed": 1,
        "final_only": 3,
    }


def test_last_automated_is_compared_with_first_curated_automatically(release, run_jobs):
    history = [
        ("Automated", ["Drugs", "Ethics"]),
        ("Automated", ["Asthma; Drugs"]),
        ("Curated", ["Asthma; Bees; Ethics"]),
        ("Curated", ["Pneumonia"]),
    ]
    for month, (method, texts) in enumerate(history, 1):
        import_records(build_records(*texts, method=method, revised=date(2025, month, 1)).values())
    run_jobs()

    [comparison] = Comparison.objects.filter_monitored()
    assert comparison.name == "MEDLINE: Automated against Curated"
    assert comparison.rollups.get(by="journal").sums[:4] == (1, 2, 3, 1)
    assert comparison.summary["left_out"]["not_curated"] == 1
    assert split_into_sides(MEDLINE) == comparison.sides


def test_a_term_set_is_never_scored_against_itself(release, run_jobs):
    import_records(build_records("Asthma", "Drugs", revised=date(2024, 1, 1)).values())
    import_records(build_records("Asthma; Bees", revised=date(2025, 1, 1)).values())
    earliest, latest = split_into_sides(MEDLINE)
    comparison = actions.create_comparison(first_line=earliest, final=latest)
    run_jobs()

    report = load_stored_report(comparison)
    assert (report["citations"], report["left_out"]["one_term_set"]) == (1, 1)
    with expect_user_error("identical_sides"):
        actions.create_comparison(first_line=MEDLINE, final=MEDLINE)


def test_a_sample_limits_a_comparison(comparison, run_jobs):
    sample = save_sample(name="Three", pmids=[101, 105, 120], description="Chosen")
    limited = actions.create_comparison(first_line=MTI, final=MEDLINE, sample=sample)
    run_jobs()

    assert sorted(limited.compared.values_list("citation", flat=True)) == [105, 120]
    assert sum(load_stored_report(limited)["left_out"].values()) == 1


def test_results_stay_fixed_without_auto_update(comparison, run_jobs):
    actions.set_auto_update(comparison=comparison, auto_update=False, user=None)
    import_records(generate_records([141], 3, first_line=True).values(), source="MTI")
    run_jobs()

    assert load_stored_report(comparison)["citations"] == 38
    assert not updating.is_current(comparison)


@pytest.mark.parametrize("auto_update", [True, False])
def test_removing_a_batch_restores_the_earlier_report(comparison, admin, run_jobs, auto_update):
    before = load_stored_report(comparison)
    revised = generate_records(range(130, 144), 3, first_line=True, revised=date(2025, 1, 1))
    batch = import_records(revised.values(), source="MTI")
    run_jobs()
    assert load_stored_report(comparison) != before
    actions.set_auto_update(comparison=comparison, auto_update=auto_update, user=None)

    remove_batch(batch=batch, user=admin)
    run_jobs()

    assert load_stored_report(comparison) == before


def test_a_fixed_comparison_ignores_a_removed_withdrawal_after_an_update(
    comparison, admin, run_jobs
):
    before = load_stored_report(comparison)
    withdrawal = import_records([Withdrawal(110)])
    run_jobs()
    actions.set_auto_update(comparison=comparison, auto_update=False, user=None)
    remove_batch(batch=withdrawal, user=admin)
    run_jobs()
    assert load_stored_report(comparison)["citations"] == 37 and not updating.is_current(comparison)

    updating.update_comparison(comparison)

    assert load_stored_report(comparison) == before


def test_a_new_vocabulary_resets_an_auto_updated_comparison(run_jobs):
    import_records(build_records("Pulmonary Diseases").values(), source="MTI")
    import_records(build_records("Lung Diseases").values())
    comparison = actions.create_comparison(first_line=MTI, final=MEDLINE, auto_update=True)
    run_jobs()
    assert load_stored_report(comparison)["levels"]["heading"]["retained"] == 0

    store_vocabulary(VOCABULARY, file_name="invented.xml")
    updating.update_auto_comparisons()

    assert load_stored_report(comparison)["levels"]["heading"]["retained"] == 1


def test_an_equal_definition_reuses_the_comparison(comparison):
    assert actions.create_comparison(first_line=MTI, final=MEDLINE) == comparison


def test_deleting_a_comparison_leaves_no_rows(comparison, head, run_jobs):
    actions.delete_comparison(comparison=comparison, user=head)
    run_jobs()

    models = (Comparison, ComparedCitation, ExcludedCitation, Rollup, Swap)
    assert [model.objects.count() for model in models] == [0] * 5
