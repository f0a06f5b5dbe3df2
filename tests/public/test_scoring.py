import json
import random

import numpy as np
import pandas as pd
import pytest

import mtifl_eval
from metrics.scoring import label_pairing
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary
from tests.scoring.examples import VOCABULARY
from tests.support.errors import expect_user_error

MEASURES = ["precision", "recall", "f1"]
MESH = Vocabulary(
    [
        Descriptor("D001249", "Asthma", ("C08.127",), ("Bronchial Asthma",)),
        Descriptor("D000368", "Aged", ("M01.060",)),
    ]
)
REFERENCE = {"01": ["a", "b"], "02": ["c"]}


def get_scores(result, average="micro", weighting="none", level="heading"):
    return result.summary.set_index(["level", "average", "weighting"]).loc[
        level, average, weighting
    ]


def get_counts(result, level="heading"):
    return tuple(get_scores(result, level=level)[["suggested", "final", "retained"]])


def build_long_frame(labels_by_id, columns=("doc_id", "label_id")):
    rows = [(id, label) for id, labels in labels_by_id.items() for label in labels or [None]]
    return pd.DataFrame(rows, columns=columns)


@pytest.mark.parametrize("read", [str, lambda path: pd.read_csv(path, dtype=str)])
def test_scores_equal_casimirs(shared, read):
    data = shared / "data/dnb"
    predictions, reference, frequencies, grades = (
        read(data / f"{name}.csv")
        for name in ("predictions", "gold_standard", "label_distribution", "simulated_grades")
    )
    for cut_off, weightings in json.loads((data / "expected.json").read_text()).items():
        result = mtifl_eval.score_predictions(
            predictions,
            reference,
            top_k=int(cut_off.removeprefix("top_")),
            label_frequencies=frequencies,
            grades=grades,
        )

        for weighting, averages in weightings.items():
            for average, expected in averages.items():
                actual = get_scores(result, average, weighting)[MEASURES].to_dict()
                assert actual == pytest.approx(expected, abs=1e-9, rel=0)
        assert set(result.summary["level"]) == {"heading"}
        assert {"check_tag", "ancestor"} <= set(result.not_provided)


@pytest.mark.parametrize(
    ("directory", "names"),
    [("mti", ("mti.out.gz", "final.nbib.gz")), ("snapshots", ("earlier.nbib.gz", "later.nbib.gz"))],
)
def test_scores_of_citation_files_equal_the_independent_ones(shared, mesh, directory, names):
    data = shared / "data" / directory
    expected = json.loads((data / "expected.json").read_text())

    result = mtifl_eval.score_predictions(*(data / name for name in names), mesh=mesh)

    assert len(result.by_citation) == expected["citations"]
    for level, figures in expected["levels"].items():
        actual = get_scores(result, level=level)[list(figures)].to_dict()
        assert actual == pytest.approx(figures, abs=1e-6)
    for key in ("deleted", "missed_major"):
        assert {name: n for name, n in result.report[key].items() if n} == expected[key]
    heading = expected["levels"]["heading"]
    for table in (result.by_heading, result.by_citation, result.by_frequency):
        assert table["retained"].sum() == heading["retained"]
    assert len(result.changes) == heading["suggested"] + heading["final"] - 2 * heading["retained"]
    assert result.coverage == (0.999 if directory == "mti" else 1)


@pytest.mark.parametrize(
    "options", [{}, {"top_k": 2}, {"threshold": 0.5, "missing_as_empty": True}]
)
def test_long_tables_and_records_give_the_same_report(options, monkeypatch):
    monkeypatch.setattr(label_pairing, "CHUNK_SIZE", 7)
    rng, names = random.Random(0), [descriptor.name for descriptor in VOCABULARY] + ["Invented"]
    first, final = (
        pd.DataFrame(
            [(rng.randint(*ids), rng.choice(names), rng.randint(0, 4) / 4) for _ in range(120)],
            columns=["pmid", "heading", "score"],
        ).drop_duplicates(["pmid", "heading"])
        for ids in ((1, 30), (5, 35))
    )
    citations = (mtifl_eval.read_citations(frame, VOCABULARY) for frame in (first, final))

    actual = mtifl_eval.score_predictions(first, final, VOCABULARY, **options).report
    expected = mtifl_eval.score_predictions(*citations, **options).report

    def round_numbers(report):
        text = json.dumps(report | {"by_journal": None})
        return json.loads(text, parse_float=lambda number: round(float(number), 9))

    assert round_numbers(actual) == round_numbers(expected)


@pytest.mark.parametrize(
    "predictions",
    [
        {"01": ["a", "x", "a"], "02": []},
        {"01": {"a", "x"}, "02": (), "03": None},
        {"01": {"a": 0.9, "x": np.float32(0.1)}, "02": {}},
        {"01": [("a", 0.9), ("x", 0.1)], "02": []},
        pd.Series({"01": np.array(["a", "x"]), "02": []}),
        {"01": pd.Series({"a": 0.9, "x": 0.1}), "02": []},
        {"01": pd.Series(["a", "x"]), "02": []},
        pd.DataFrame({"doc_id": ["01", "02", "01"], "label_id": ["a", None, "x"]}),
        build_long_frame({"02": [], "01": ["x", " a"]}),
        build_long_frame({"01": ["a", "x"], "02": []}).astype("category"),
        build_long_frame({"01": ["a", "x"], "02": []}, ["Doc ID", "heading"]).set_index("Doc ID"),
        pd.DataFrame({"doc_id": ["01", "02"], "label_id": [["a", "x"], []]}),
    ],
)
@pytest.mark.parametrize("reference", [REFERENCE, build_long_frame(REFERENCE)])
def test_every_form_of_input_gives_the_same_counts(predictions, reference):
    result = mtifl_eval.score_predictions(predictions, reference)

    assert (get_counts(result), result.coverage) == ((2, 3, 1), 1)
    assert result.changes[["doc_id", "label_id", "change"]].values.tolist() == [
        ["01", "x", "removed"],
        ["01", "b", "added"],
        ["02", "c", "added"],
    ]
    assert result.by_citation["precision"].tolist() == pytest.approx([0.5, np.nan], nan_ok=True)


def test_ids_keep_their_leading_zeros_and_letter_case():
    predictions = build_long_frame({"007": ["Q1", "01"], "7": ["q1", "1"]})

    result = mtifl_eval.score_predictions(predictions, {"007": ["q1", "01"], "7": ["q1", "01"]})

    assert result.by_citation[["doc_id", "retained"]].values.tolist() == [["007", 1], ["7", 1]]


def test_decimal_notations_are_labels_of_their_own():
    result = mtifl_eval.score_predictions({1: ["250.0"]}, {1: ["250", "250.0", "401.9"]})

    assert get_counts(result) == (1, 3, 1)


def test_a_series_of_integer_labels_has_scores_unless_its_values_are_integers():
    predictions = {1: pd.Series({7: 0.1, 8: 0.9}), 2: pd.Series([8, 7])}
    predictions[3] = pd.Series([8], index=["3"], name="label_id")

    result = mtifl_eval.score_predictions(predictions, {1: [8], 2: [8], 3: [8]}, top_k=1)

    assert get_counts(result) == (3, 3, 3)


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_a_score_equal_to_the_threshold_passes_at_either_precision(dtype):
    predictions = build_long_frame(REFERENCE).assign(score=np.array([0.7, 0.699999, 0.8], dtype))

    result = mtifl_eval.score_predictions(predictions, REFERENCE, threshold=0.7)

    assert get_counts(result) == (2, 3, 2)


def test_top_k_follows_the_rank_column_of_a_table_without_scores(tmp_path):
    frame = build_long_frame({"01": ["y", "x", "a"], "02": ["c", "x"]})
    frame["rank"] = [None, 10, 9, 1, 2]
    frame.to_csv(tmp_path / "ranked.csv", index=False)

    for predictions in (frame, tmp_path / "ranked.csv"):
        result = mtifl_eval.score_predictions(predictions, REFERENCE, top_k=1)
        assert (get_counts(result), result.notes) == ((2, 3, 2), [])


def test_labels_that_never_match_the_reference_are_reported_and_cannot_pass_the_gate():
    uris = {"01": ["http://example.org/a"]}

    (note,) = mtifl_eval.score_predictions(uris, REFERENCE).notes

    assert "no label in common" in note and "http://example.org/a" in note
    assert not mtifl_eval.compare_systems({"v1": REFERENCE, "v2": uris}, REFERENCE).passed
    with expect_user_error("no_shared_labels"):
        mtifl_eval.compare_systems({"v1": uris, "v2": uris}, REFERENCE)


@pytest.mark.parametrize(("label", "passed", "f1"), [("x", False, 2 / 5), ("a", True, 4 / 5)])
def test_the_gate_counts_the_citations_that_only_one_system_covers(label, passed, f1):
    systems = {"v1": {1: ["a"], 2: ["a"]}, "v2": {1: ["a"], 3: [label]}}

    result = mtifl_eval.compare_systems(systems, {id: ["a"] for id in (1, 2, 3, 4)})

    assert result.passed == passed
    assert result.gate[["difference", "union_difference"]].values.tolist() == [
        [0, pytest.approx(f1 - 4 / 5)]
    ]
    assert f"the difference in F1 is {100 * (f1 - 4 / 5):.1f} points".replace("-", "−") in repr(
        result
    )


def test_a_summary_refuses_an_unknown_column():
    with expect_user_error("unknown_grouping"):
        mtifl_eval.summarize_indexing(REFERENCE, by="language")


def test_names_of_any_vocabulary_are_kept_whole():
    reference = {"a": ["input/output", "TCP/IP", "http://x.org/A/b", "1984", "004.6", "error"]}
    predictions = {"a": ["Input/Output", "TCP", "<http://x.org/A/b>", "http://x.org/a/b", 1984]}

    assert get_counts(mtifl_eval.score_predictions(predictions, reference)) == (5, 6, 3)


def test_mesh_notation_in_a_dictionary_gives_subheadings_and_major_topics():
    predictions = {1: ["Asthma/*genetics", "Aged"], "x": ["Asthma/therapy"]}
    reference = {"1": ["http://id.nlm.nih.gov/mesh/D000368", "D001249/*genetics"], "x": ["*Aged"]}

    result = mtifl_eval.score_predictions(
        predictions,
        reference,
        MESH,
        grades=pd.DataFrame({"doc_id": ["x"], "label_id": ["Bronchial Asthma"], "grade": [3]}),
    )

    levels = "heading", "pair", "major"
    assert [get_counts(result, level) for level in levels] == [(3, 3, 2), (2, 1, 1), (1, 2, 1)]
    assert get_scores(result, weighting="graded")["precision"] == 1


def test_names_are_reported_as_exact_synonyms_or_invented():
    predictions = {1: ["asthma", "Wheeze"], 2: ["asthma, bronchial", "D000368", "N/A"]}

    result = mtifl_eval.score_predictions(predictions, {1: ["Asthma"], 2: ["Asthma"]}, MESH)

    assert result.name_kinds.set_index("kind")["share"].to_dict() == {
        "exact": 0.5,
        "synonym": 0.25,
        "invented": 0.25,
    }
    assert get_counts(result) == (4, 2, 2)
    assert "“N/A”" in result.notes[0]


def test_a_result_displays_its_coverage_and_escapes_names():
    result = mtifl_eval.compare_systems(
        {"<i>v1": {"01": ["a"], "02": ["c"]}, "v2": {"01": ["x"]}}, REFERENCE
    )

    for text in (repr(result), result._repr_html_(), repr(result.results["v2"])):
        assert "Coverage is 50.0%" in text
    assert "<table" in result._repr_html_() and "<i>" not in result._repr_html_()


def test_the_reference_can_be_grouped_by_any_column():
    reference = build_long_frame(REFERENCE).assign(year=[2020, 2020, None], types=[["A", "B"]] * 3)
    result = mtifl_eval.score_predictions({"01": ["a"], "02": ["x"]}, reference)

    assert result.group_by("year")[["year", "recall"]].values.tolist() == [
        ["(none)", 0],
        ["2020", 0.5],
    ]
    assert result.group_by("types")["citations"].tolist() == [2, 2]
    with expect_user_error("unknown_grouping", "year, types"):
        result.group_by("journal")


def test_systems_are_compared_on_shared_citations_with_weighted_tests():
    reference = build_long_frame(
        {id: ["Asthma", "Aged"] for id in range(1, 9)}, ["pmid", "heading"]
    )
    systems = {
        "v2": {id: ["Asthma", "Cough"] for id in range(8, 1, -1)},
        "v1": {id: ["Asthma", "Aged"] for id in range(1, 9)},
    }
    grades = pd.DataFrame({"doc_id": [2], "label_id": "Cough", "grade": 3})

    result = mtifl_eval.compare_systems(systems, reference, grades=grades, baseline="v1")

    tests = result.tests.query("level == 'heading' and measure == 'precision'")
    assert tests.set_index("weighting")["difference"].to_dict() == pytest.approx(
        {"none": -0.5, "graded": 8 / 14 - 1}
    )
    assert result.gate[
        ["system", "passed", "citations", "difference", "coverage"]
    ].values.tolist() == [["v2", False, 7, -0.5, 7 / 8]]
    assert result.by_heading["heading"].tolist() == ["Aged", "Cough"]
    assert "without credit: 6 false positives" in repr(result)
    assert not result.passed and result.by_group.empty


def test_a_baseline_with_ids_and_a_system_with_names_share_their_headings(tmp_path):
    path = tmp_path / "baseline.jsonl"
    path.write_text('{"pmid": 1, "headings": [{"id": "D001249", "name": "Asthma"}]}')

    result = mtifl_eval.compare_systems({"v1": path, "v2": {1: ["Asthma"]}}, {1: ["Asthma"]})

    assert result.passed and result.by_heading.empty


def build_grades(*grades):
    return pd.DataFrame({"doc_id": "01", "label_id": "x", "grade": grades})


def build_frequencies(labels, counts, document_count=100):
    return pd.DataFrame({"label_id": labels, "label_freq": counts, "n_docs": document_count})


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"predictions": {"01": "a"}}, "invalid_labels"),
        ({"predictions": {"01": [["a", "b"]]}}, "invalid_labels"),
        ({"predictions": {"7": ["a"], 7: ["b"]}}, "invalid_id"),
        ({"predictions": {1: ["a"]}}, "leading_zeros_lost"),
        ({"predictions": build_long_frame({2: ["a"]})}, "leading_zeros_lost"),
        ({"predictions": {"1": ["a"]}}, "leading_zeros_lost"),
        ({"predictions": {"01": ["7"]}, "reference": {"01": ["07"]}}, "leading_zeros_lost"),
        ({"predictions": {"1.0": ["a"]}}, "decimal_ids"),
        ({"predictions": {"01": ["7.0", ""]}, "reference": {"01": [7]}}, "decimal_ids"),
        ({"predictions": build_long_frame({"01": ["a"], None: ["b", "c"]})}, "missing_id"),
        (
            {"predictions": build_long_frame({"01": ["a"], None: ["b"]}).astype("string")},
            "missing_id",
        ),
        (
            {"predictions": build_long_frame(REFERENCE).assign(rank="first"), "top_k": 1},
            "invalid_number",
        ),
        ({"predictions": build_long_frame({"01": ["a; b"]})}, "several_labels"),
        ({"predictions": build_long_frame({None: ["a"]})}, "missing_id"),
        ({"predictions": build_long_frame(REFERENCE, ["id", "tag"])}, "missing_column"),
        ({"predictions": build_long_frame(REFERENCE).assign(score="high")}, "invalid_number"),
        ({"predictions": build_long_frame({})}, "no_shared_citations"),
        ({"predictions": {"03": ["a"]}, "missing_as_empty": True}, "no_shared_citations"),
        ({"predictions": {"01": ["D001249"]}}, "vocabulary_required"),
        ({"threshold": 0.5}, "no_scores"),
        ({"grades": build_grades(4)}, "invalid_grade"),
        ({"grades": build_grades(1, 2)}, "conflicting_grades"),
        ({"grades": build_long_frame(REFERENCE)}, "missing_column"),
        ({"label_frequencies": build_frequencies(["a", "a"], [1, 2])}, "invalid_label_frequency"),
        ({"label_frequencies": build_frequencies(["a"], [101])}, "invalid_label_frequency"),
        ({"label_frequencies": build_frequencies(["a"], [1], 2)}, "invalid_document_count"),
        ({"label_frequencies": build_frequencies(["z"], [1])}, "no_shared_labels"),
    ],
)
def test_invalid_input_is_refused(arguments, code):
    with expect_user_error(code):
        mtifl_eval.score_predictions(
            **{"predictions": REFERENCE, "reference": REFERENCE} | arguments
        )
