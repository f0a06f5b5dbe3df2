import csv
import io
import json
from datetime import date

import pytest

from metrics.comparisons.models import Comparison
from metrics.summaries.management.commands import score
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats import read_file
from mtifl_eval.mesh.actions import store_vocabulary
from tests.comparisons.commands import run_command
from tests.scoring.examples import build_records, generate_records
from tests.support.errors import expect_user_error

REAL_FILES = {
    "mti": ("mti.out.gz", "final.nbib.gz"),
    "snapshots": ("earlier.nbib.gz", "later.nbib.gz"),
}


def assert_contains(report, expected):
    for key, value in expected.items():
        if isinstance(value, dict):
            assert_contains(report[key], value)
        else:
            assert report[key] == pytest.approx(value, abs=1e-6), key


@pytest.mark.parametrize("directory", REAL_FILES)
def test_score_on_real_data(shared, mesh, directory, monkeypatch):
    monkeypatch.setattr(score, "read_cached_vocabulary", lambda path: mesh)
    data = shared / "data" / directory

    report = json.loads(
        run_command(
            "score", *(data / item for item in REAL_FILES[directory]), "--mesh", "-", "--json"
        )
    )

    assert_contains(report, json.loads((data / "expected.json").read_text()))
    assert report["changed_citations"] == {"mti": 999, "snapshots": 106}[directory]
    assert len(report["skipped"]) == (directory == "mti")


def test_compare_on_real_snapshots(db, shared, mesh):
    data = shared / "data/snapshots"
    store_vocabulary(mesh, file_name="desc.xml.gz")
    for name in reversed(REAL_FILES["snapshots"]):
        import_records(read_file(data / name))

    report = json.loads(run_command("compare", "medline", "MEDLINE", "--json"))

    assert_contains(report, json.loads((data / "expected.json").read_text()))


def test_score_prints_its_scores_and_its_inputs(save_records):
    first, final = (
        save_records("a", build_records("A; B", "C")),
        save_records("b", build_records("A; D; E", "C", "F")),
    )

    text = " ".join(run_command("score", first, final, "--all", "--by", "month").split())

    assert "Precision 66.7%" in text and "Recall 50.0%" in text
    assert "removed or added on 1 of the 2 citations" in text
    assert "Left out: 1 with a reference and no suggested terms" in text
    assert "Check tags: Humans; Animals" in text


def test_score_as_csv(save_records):
    first, final = (
        save_records("a", build_records("A; B")),
        save_records("b", build_records("A; D; E", journal="=J")),
    )

    [row] = csv.DictReader(io.StringIO(run_command("score", first, final, "--csv")))

    assert [row[f"heading_{item}"] for item in ("suggested", "final", "retained")] == [
        "2",
        "3",
        "1",
    ]
    assert not row["journal"].startswith("=")


def test_score_takes_other_check_tags_and_other_systems(save_records):
    first, other = (
        save_records("a", build_records("Mice; Rats")),
        save_records("c", build_records("Rats")),
    )
    final = save_records("b", build_records("Mice; Humans"))

    report = json.loads(
        run_command("score", first, final, "--also", other, "--check-tags", "mice", "--json")
    )

    assert report["check_tags"] == {"D051379": "Mice"}
    assert report["levels"]["check_tag"]["f1"] == 1
    assert [item["levels"]["heading"]["f1"] for item in report["side_by_side"]["systems"]] == [
        0.5,
        0,
    ]


def test_score_refuses_files_with_no_pmid_in_common(save_records):
    with expect_user_error("no_shared_citations"):
        run_command(
            "score",
            save_records("a", build_records("A")),
            save_records("b", build_records("A", start=2)),
        )


def test_compare_reuses_one_auto_updated_comparison(comparison):
    report = json.loads(run_command("compare", "mti", "medline", "--json", "--by", "batch"))

    assert list(Comparison.objects.filter_monitored()) == [comparison]
    assert [item["citations"] for item in report["by_batch"]] == [38]
    assert len(run_command("compare", "MTI", "MEDLINE", "--csv").splitlines()) == 39


def test_a_refused_compare_keeps_nothing(db):
    import_records(build_records("A").values(), source="MTI")
    import_records(build_records("A", start=2).values())

    with expect_user_error("no_shared_citations", match="1 with suggested terms and no reference"):
        run_command("compare", "MTI", "MEDLINE")
    assert not Comparison.objects.exists()


def test_compare_narrows_each_side(release):
    snapshots = ("old", 2023, "Asthma; Bees"), ("middle", 2024, "Asthma"), ("new", 2025, "Drugs")
    for name, year, text in snapshots:
        import_records(build_records(text, revised=date(year, 1, 1)).values(), name=name)

    output = run_command(
        "compare", "MEDLINE", "MEDLINE", "--first-batch=old", "--final-to=2024-12-31", "--json"
    )

    assert json.loads(output)["levels"]["heading"]["precision"] == 0.5


def test_compare_sets_systems_side_by_side(comparison):
    import_records(generate_records(range(110, 120), 5, first_line=True).values(), source="Other")

    assert "On the 10 citations that all the systems share" in run_command(
        "compare", "MTI", "MEDLINE", "--also", "other"
    )


def test_both_commands_profile_journals(db, save_records):
    one, other = (
        generate_records(range(1, 30), 1, method="Manual"),
        generate_records(range(30, 60), 2, method="Curated"),
    )
    import_records((one | other).values())

    stored = run_command(
        "compare",
        "MEDLINE",
        "MEDLINE",
        "--first-method=manual",
        "--final-method=curated",
        "--profile",
    )

    assert "Manual: 29 counted, none left out." in stored
    assert "t-tests" in run_command(
        "score", save_records("a", one), save_records("b", other), "--profile"
    )
