import io
import json
from pathlib import Path

import msgspec
import pytest
from django.core.management import call_command
from django.urls import reverse

from metrics.rating_results import tables
from metrics.rating_results.models import StudyResult
from metrics.stats.analysis_types import Analysis
from surveys.rating.questions import IM, MESH
from tests.rating_results.files import SAMPLES, read_with_mapping
from tests.support.errors import expect_user_error

ORACLES = Path(__file__).parents[1] / "stats" / "oracles"
TABLE_8 = ORACLES / "table8_RECONSTRUCTED_not_original.csv"


def run_command(*arguments):
    out = io.StringIO()
    call_command(*map(str, arguments), stdout=out, stderr=io.StringIO())
    return out.getvalue()


def test_roys_table_8_to_the_printed_digits():
    analysis = msgspec.json.decode(run_command("analyze", TABLE_8, "--json"), type=Analysis)
    _, *rows = tables.build_average_table(analysis, []).values()
    by_group = {(journal, question, arm): row for journal, question, arm, *row in rows}

    for journal, question, human, mtifl, t, p in [
        ("J Appl Microbiol", MESH.label, 2.29, 1.58, 2.1704, 0.0352),
        ("J Appl Microbiol", IM.label, 2.38, 1.54, 2.4949, 0.0163),
        ("ISME J", MESH.label, 1.88, 1.96, 0.2838, 0.7778),
        ("ISME J", IM.label, 1.79, 1.96, 0.5599, 0.5783),
    ]:
        means = [pytest.approx(mean, abs=0.00501) for mean in (human, mtifl)]
        t, p = (pytest.approx(value, abs=0.00005) for value in (t, p))
        assert by_group[journal, question, "Human"] == [6, 24, means[0], None, None, None]
        assert by_group[journal, question, "MTIFL"] == [6, 24, means[1], t, 46, p]


def test_terminal_prints_the_average_ratings():
    lines = [" ".join(line.split()) for line in run_command("analyze", TABLE_8).splitlines()]

    assert "J Appl Microbiol MeSH terms MTIFL 24 1.58 2.17 0.035" in lines


def test_json_has_the_public_keys_and_follows_the_reference():
    result = json.loads(
        run_command("analyze", ORACLES / "02_incomplete.csv", "--json", "--reference", "mtifl")
    )

    (pooled,), (cell,) = result["pooled"], result["cells"]
    expected = {
        "journal": "Journal A",
        "question": "mesh",
        "arm": "Human",
        "status": "ok",
        "verdict": "better",
        "difference": -0.56332796199,
        "se": 0.19107933083,
        "df": 55.3231347774,
        "p": 0.004675024493,
        "p_holm": 0.004675024493,
        "alpha": 0.30146051306,
        "ac2": 0.66932559826,
    }
    assert {key: cell[key] for key in expected} == pytest.approx(expected)
    assert cell["student_t"] == pytest.approx(
        {"t": -4.0666522905, "df": 178, "p": 7.1532056783e-05}
    )
    assert pooled == cell | {"journal": None}


@pytest.mark.parametrize(
    ("name", "explanations"),
    [
        ("06_degenerate.csv", ["do not vary", "Too few", "one rater's view", "No rater saw both"]),
        ("07_krippendorff_published.csv", ["nothing to compare"]),
    ],
)
def test_what_cannot_be_computed_is_explained(name, explanations):
    text = run_command("analyze", ORACLES / name)

    assert [words for words in explanations if words not in text] == []
    assert " nan" not in text


@pytest.mark.parametrize("margin", ["0", "nan", "4"])
def test_margin_out_of_range_is_rejected(margin):
    with expect_user_error("invalid_margin"):
        run_command("analyze", TABLE_8, "--margin", margin)


def test_mapping_is_printed_and_can_be_overridden():
    path, error_output = SAMPLES / "years-column.csv", io.StringIO()
    call_command(
        "analyze", path, "--column", "im=unused", stdout=io.StringIO(), stderr=error_output
    )

    assert "--scale mesh=1-best" in error_output.getvalue()
    assert "Not read: Columns “im”, “Years indexing”." in error_output.getvalue()
    with expect_user_error("unmatched_override", match="nearest is --scale mesh=5-best"):
        run_command("analyze", path, "--scale", "mseh=5-best")


def test_exported_workbook_is_read_without_a_question(closed_study, make_client, head, tmp_path):
    url = reverse("results:ratings", args=[closed_study.pk])
    (tmp_path / "r.xlsx").write_bytes(make_client(head).get(url, {"format": "xlsx"}).getvalue())

    file, mapping = read_with_mapping(tmp_path / "r.xlsx")

    assert len(file.answers) == len(run_command("export_ratings").splitlines()) - 1
    assert mapping.notes == []


def test_question_names_the_column_and_the_option(tmp_path):
    (tmp_path / "r.csv").write_text("rater,pmid,arm,Fit (out of 5)\nAnn,1,A,5\n")

    with expect_user_error("ambiguous_file", match=r"--scale 'Fit \(out of 5\)=5-best'"):
        run_command("analyze", tmp_path / "r.csv")


def test_an_export_analyses_to_the_studys_own_result(closed_study, tmp_path):
    (tmp_path / "out.csv").write_text(run_command("export_ratings"), newline="")

    reanalyzed = json.loads(run_command("analyze", tmp_path / "out.csv", "--json"))

    stored = json.loads(StudyResult.objects.get().data)
    for key in ("difference", "se", "p_holm", "verdict", "alpha"):
        actual, expected_values = (
            [c[key] for c in each["pooled"] + each["cells"]] for each in (reanalyzed, stored)
        )
        assert actual == pytest.approx(expected_values)
    assert "rating,1,Strongly Agree" in run_command("export_ratings", "--codebook")
    with expect_user_error("study_not_opened", match="Study 0"):
        run_command("export_ratings", "--study", 0)
