"""Scores from stored grades."""

import csv
import json

import pytest
from more_itertools import map_reduce

import mtifl_eval
from metrics.review_results import gradings
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from tests.review import cases


def test_stored_grades_give_casimirs_scores_and_export_to_the_python_api(
    shared, senior, head, make_client, tmp_path
):
    def read_rows(name):
        return list(csv.reader((shared / f"data/dnb/{name}.csv").read_text().splitlines()))[1:]

    def store_rows(rows, source):
        headings = map_reduce(
            rows,
            lambda row: pmids[row[0]],
            lambda row: Heading(row[1], score=float(row[2]) if row[2:] else None),
        )
        records = [
            Record(pmid=id, title="A", terms=Terms(tuple(it))) for id, it in headings.items()
        ]
        return cases.store_records(records, source)

    gold, predictions = read_rows("gold_standard"), read_rows("predictions")
    pmids = {id: number for number, id in enumerate(sorted({row[0] for row in gold}), 1)}
    grades = {(pmids[id], label): grade for id, label, grade in read_rows("simulated_grades")}
    store_rows(predictions, "Model")
    review = cases.make_grading(
        [senior], store_rows(gold, "Gold"), ("Model",), top_k=5, includes_reference=False
    )
    for assignment in review.assignments.select_related("item"):
        item = assignment.item
        cases.save_answers(assignment, [grades[item.citation_id, term.id] for term in item.terms])
    expected = json.loads((shared / "data/dnb/expected.json").read_text())["top_5"]

    citations = gradings.load_graded_citations(review, review.items.all())
    for weighting in ("graded", "none"):
        report = gradings.score_systems(review, citations, uses_grades=weighting == "graded")
        scores = report["systems"]["Model"]
        for average, values in (("micro", scores), ("citation", scores["over_citations"])):
            measures = {name: values[name] for name in gradings.MEASURE_LABELS}
            assert measures == pytest.approx(expected[weighting][average])

    response = make_client(head).get(f"/reviews/{review.pk}/judgements.csv?layout=grades")
    (path := tmp_path / "grades.csv").write_bytes(b"".join(response.streaming_content))
    for name, rows, header in (("gold", gold, ""), ("model", predictions, ",score")):
        lines = [",".join((str(pmids[id]), *cells)) for id, *cells in rows]
        (tmp_path / f"{name}.csv").write_text("\n".join([f"doc_id,label_id{header}", *lines]))
    result = mtifl_eval.score_predictions(
        tmp_path / "model.csv", tmp_path / "gold.csv", top_k=5, grades=path
    )
    pooled = result.summary.query("weighting == 'graded' and average == 'micro'")
    assert pooled["f1"].item() == pytest.approx(expected["graded"]["micro"]["f1"])


def test_results_list_only_fully_graded_citations_and_put_the_leader_first(senior):
    references = [final for _, final in cases.store_pairs(7)]
    cases.store_system("Third", ["Asthma", "Cough"], 7)
    review = cases.make_grading([senior], references, ("MTI", "Third"), includes_reference=False)
    for assignment, grade in zip(cases.list_assignments(review, senior), "323232", strict=False):
        cases.save_answers(assignment, [grade, "0", "0"])  # Cough, Lung Diseases, Malus

    results = gradings.build_results(review)

    assert results.citation_count == 6
    label, _, difference, _ = cases.list_tables(results)["graded-tests"].rows[0]
    # Third retains 6 + 5, of 12 suggested and 18 + 5 final. MTI retains 6, of 18 and 18.
    assert (label, difference.value) == ("Third − MTI", pytest.approx(22 / 35 - 1 / 3))
    assert 0 < difference.low < difference.value < difference.high
    assert cases.list_tables(results)["grade-shares"].rows == [
        ["MTI", 12, 1, 0, 0, 0],
        ["Third", 6, 0, 0, 0.5, 0.5],
    ]


def test_citations_with_nothing_to_grade_do_not_bias_an_unfinished_grading(senior):
    references = [final for _, final in cases.store_pairs(6)]
    cases.store_system("Third", ["Asthma"], 6)
    cases.store_system("Third", ["Cough"], 2)
    review = cases.make_grading([senior], references, ("Third",), includes_reference=False)
    assert gradings.build_results(review) is None

    for count, assignment in zip((3, 6), cases.list_assignments(review, senior), strict=True):
        cases.save_answers(assignment, "0")
        results = gradings.build_results(review)
        assert results.citation_count == count
        assert results.tables[0].rows[0][2].value == pytest.approx(2 / 3)  # precision


def test_a_tied_system_is_not_called_the_highest(senior):
    references = [final for _, final in cases.store_pairs(2)]
    for name in ("A", "B"):
        cases.store_system(name, ["Asthma"])
    review = cases.make_grading([senior], references, ("A", "B"), includes_reference=False)

    assert gradings.build_results(review).findings[0].startswith("A has a graded F1 of 50.0%")
