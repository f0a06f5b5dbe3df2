import csv
import json
from unittest.mock import Mock

import pytest
from django.core.management import call_command

from mtifl_eval.citations.management import base
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.subprocesses import ForkedWorker
from tests.support.errors import expect_user_error


def format_records(count, get_headings):
    return "\n".join(
        json.dumps(
            {
                "pmid": pmid,
                "journal": "Odd" if pmid % 2 else "Even",
                "publication_types": ["Review"] * (pmid <= 10) + ["Journal Article"],
                "headings": [{"name": name} for name in get_headings(pmid)],
            }
        )
        for pmid in range(1, count + 1)
    )


@pytest.fixture(autouse=True)
def save_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "final": format_records(20, lambda pmid: ["Gout", "Aged"] if pmid <= 10 else ["Gout"]),
        "old": format_records(20, lambda pmid: ["Zinc"] if pmid > 18 else ["Gout", "Aged"]),
        "skipping": format_records(18, lambda pmid: ["Gout", "Aged"]),
        "no-aged": format_records(20, lambda pmid: ["Zinc"] if pmid > 18 else ["Gout"]),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)


@pytest.fixture
def run_score(capsys):
    def run_command(*arguments):
        try:
            call_command("score", *map(str, arguments))
        except SystemExit as exit:
            return exit.code, capsys.readouterr().out
        return 0, capsys.readouterr().out

    return run_command


def test_a_system_that_skips_its_worst_citations_fails_the_gate(run_score):
    status, text = run_score("skipping", "final", "--baseline", "old")

    assert status == 1
    assert text.startswith("Failed: coverage fell from 20 to 18 of 20 citations.")
    assert "Coverage is 90.0%" in text


def test_covering_other_citations_does_not_make_up_for_skipping_good_ones(run_score, tmp_path):
    old_lines = (tmp_path / "old").read_text().splitlines()
    (tmp_path / "swapped").write_text("\n".join(old_lines[2:]))

    status, text = run_score("swapped", "final", "--baseline", "skipping")

    assert status == 1
    assert (
        f"scored as empty, the difference in F1 is −{100 * (56 / 66 - 48 / 64):.1f} points" in text
    )


def test_the_gate_names_what_got_worse_and_better(run_score):
    status, text = run_score("no-aged", "final", "--baseline", "old")

    words = " ".join(text.split())
    assert status == 1
    assert f"a difference of −{100 * (56 / 68 - 36 / 50):.1f} (−" in words
    assert "No longer suggested: Aged." in words
    assert "Aged 10 0 71.4% 0.0%" in words.partition("Check tags that got worse")[2]
    assert "Review (publication type) 10 100.0% 66.7%" in words


@pytest.mark.parametrize(
    ("arguments", "failures"),
    [
        (["old"], []),
        (["no-aged"], ["f1"]),
        (["no-aged", "--max-drop", 0.11], []),
        (["skipping", "--missing-as-empty"], ["coverage"]),
    ],
)
def test_json_is_printed_whatever_the_exit_status(run_score, arguments, failures):
    status, text = run_score(arguments[0], "final", *arguments[1:], "--baseline", "old", "--json")

    assert (status, json.loads(text)["gate"]["failures"]) == (int(bool(failures)), failures)


def test_results_are_broken_down_by_publication_type_frequency_and_heading(run_score):
    by = [f"--by={kind}" for kind in ("publication_type", "frequency", "heading")]

    report = json.loads(run_score("old", "final", *by, "--json")[1])
    words = " ".join(run_score("old", "final", *by, "--top-k", 1)[1].split())
    rows = list(csv.reader(run_score("old", "final", "--by=heading", "--csv")[1].splitlines()))

    groups = report["by_group"]["publication_type"]
    assert [(each["name"], each["retained"]) for each in groups] == [
        ("Journal Article", 28),
        ("Review", 20),
    ]
    assert "Review 10 20 100.0% 50.0%" in words and "10–99 2 30 100.0% 60.0%" in words
    assert [row[1:5] for row in rows[1:] if row] == [
        ["Gout", "18", "20", "18"],
        ["Aged", "18", "10", "10"],
        ["Zinc", "2", "0", "0"],
    ]


def test_long_tables_are_scored_with_weights(shared, run_score):
    data = shared / "data/dnb"
    expected = json.loads((data / "expected.json").read_text())["top_5"]
    arguments = [
        *(data / "predictions.csv", data / "gold_standard.csv", "--top-k=5"),
        *("--grades", data / "simulated_grades.csv"),
        *("--label-frequencies", data / "label_distribution.csv"),
    ]

    report = json.loads(run_score(*arguments, "--json")[1])
    text = run_score(*arguments, "--all", "--also", data / "gold_standard.csv")[1]

    for name in ("propensity", "graded"):
        assert report[name]["f1"] == pytest.approx(expected[name]["micro"]["f1"], abs=1e-9)
        assert f"{expected[name]['citation']['f1']:.1%}" in text
    assert (report["levels"]["check_tag"], report["deleted"], report["name_kinds"]) == (None,) * 3


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--max-drop=0.1"], "conflicting_options"),
        (["--profile", "--threshold=0"], "conflicting_options"),
        (["--baseline=old", "--max-drop=5"], "invalid_max_drop"),
        (["--by=language"], "unknown_grouping"),
        (["--threshold=0.5"], "no_scores"),
        (["--grades=old"], "missing_column"),
    ],
)
def test_invalid_options_are_refused(run_score, arguments, code):
    with expect_user_error(code):
        run_score("old", "final", *arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        ("old", "final", "--json", "--by", "publication_type"),
        ("old", "final", "--also", "no-aged", "--baseline", "skipping"),
        ("old", "final", "--profile"),
        ("old", "invalid"),
        ("invalid", "final"),
    ],
    ids=" ".join,
)
def test_reading_in_a_subprocess_changes_no_output(arguments, tmp_path, monkeypatch, capsys):
    (tmp_path / "invalid").write_text((tmp_path / "final").read_text()[:-10])
    outcomes, fork_counts = [], []
    for min_bytes in (1, 1_000_000):
        monkeypatch.setattr(base, "MIN_PARALLEL_BYTES", min_bytes)
        monkeypatch.setattr(base, "ForkedWorker", Mock(wraps=ForkedWorker))
        error = ""
        try:
            call_command("score", *arguments)
        except (UserError, SystemExit) as raised:
            error = str(raised)
        outcomes.append((capsys.readouterr(), error))
        fork_counts.append(base.ForkedWorker.call_count)

    assert outcomes[0] == outcomes[1]
    assert ("truncated" in outcomes[0][1]) == ("invalid" in arguments)
    assert fork_counts == [1, 0]
