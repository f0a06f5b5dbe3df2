"""The built-in indexer against Annif's ensemble: accuracy, speed, memory, scaling and Table 2."""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.annif_ensemble import REQUIREMENT, AnnifEnsemble
from benchmarks.harness import Measurement, install_peer, measure_process, print_table
from benchmarks.inputs import CORPUS_FILES, MESH, get_data_path, list_corpus_files, read_records
from metrics.recommender.experiment import run_experiment
from metrics.recommender.methods import PUBLISHED_TABLE_2
from metrics.recommender.storage import load_model
from metrics.scoring.pairing import score_records
from metrics.suggestions.elements import build_published_table, compute_percentages
from mtifl_eval.citations.formats import jsonl
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from mtifl_eval.mesh.formats import read_vocabulary
from mtifl_eval.mesh.vocabulary import Vocabulary
from mtifl_eval.reporting.numbers import format_percent

COMMAND = [sys.executable, "-m", "mtifl_eval"]


@dataclass(frozen=True)
class SystemResult:
    training_runs: list[Measurement]
    suggest_run: Measurement
    levels: Mapping[str, Any]

    @property
    def training_seconds(self) -> float:
        return sum(run.seconds for run in self.training_runs)

    def format_f1(self, level: str = "heading") -> str:
        return format_percent((self.levels[level] or {}).get("f1"))


def time_training(paths: Sequence[Path], model: Path, *options: object) -> Measurement:
    mesh = get_data_path(MESH)
    return measure_process([*COMMAND, "train", *paths, "--mesh", mesh, "--out", model, *options])


def evaluate_ranked(training: list[Path], test: list[Path], vocabulary: Vocabulary) -> SystemResult:
    with tempfile.TemporaryDirectory() as directory:
        model, output = Path(directory, "model"), Path(directory, "suggested.jsonl")
        trained = time_training(training, model)
        print(f"The model is {model.stat().st_size / 1e6:.0f} MB.")
        suggested = measure_process([*COMMAND, "suggest", model, *test])
        output.write_text(suggested.output)
        scores = score_records(read_records([output]), read_records(test), vocabulary)
    return SystemResult([trained], suggested, scores.report["levels"])


def evaluate_annif(training: list[Path], test: list[Path], vocabulary: Vocabulary) -> SystemResult:
    final = read_records(test)
    with tempfile.TemporaryDirectory() as directory:
        python = install_peer("annif", REQUIREMENT) / "python"
        ensemble = AnnifEnsemble(python, Path(directory), vocabulary)
        ensemble.prepare(list(read_records(training).values()), list(final.values()))
        environment = os.environ | ensemble.environment
        trained = [measure_process(each, environment) for each in ensemble.build_train_commands()]
        suggested = measure_process(ensemble.build_suggest_command(), environment)
        best = ensemble.select_best_headings(list(final.values()))
    first = {
        pmid: Record(pmid=pmid, terms=Terms(tuple(map(Heading, ids))))
        for pmid, ids in zip(final, best, strict=True)
    }
    scores = score_records(first, final, vocabulary)
    return SystemResult(trained, suggested, scores.report["levels"])


def compare_systems(vocabulary: Vocabulary) -> SystemResult:
    training, test = list_corpus_files("train"), list_corpus_files("test")
    ranked = evaluate_ranked(training, test, vocabulary)
    annif = evaluate_annif(training, test, vocabulary)
    test_count = len(read_records(test))
    rows = [
        [f"{label} F1", ranked.format_f1(level), annif.format_f1(level), ""]
        for level, label in [("heading", "Heading"), ("pair", "Pair"), ("major", "Major topic")]
    ]
    for label, a, b in [
        ("Training", ranked.training_seconds, annif.training_seconds),
        (f"Suggesting for {test_count:,}", ranked.suggest_run.seconds, annif.suggest_run.seconds),
    ]:
        rows.append([label, f"{a:.1f} s", f"{b:.1f} s", f"{b / a:.1f}× as fast"])
    for label, runs in [
        ("Memory, training", (ranked.training_runs, annif.training_runs)),
        ("Memory, suggesting", ([ranked.suggest_run], [annif.suggest_run])),
    ]:
        rows.append([label, *(f"{max(r.megabytes for r in each):,.0f} MB" for each in runs), ""])
    print_table(
        "Trained on corpus/train, tested on corpus/test; whole commands. Annif's limit and "
        "threshold are tuned on the test citations.",
        rows,
        ["", "Ranked", "Annif ensemble", "Ratio"],
    )
    return ranked


def benchmark_scaling(full_seconds: float) -> None:
    records = list(read_records(list_corpus_files("train")).values())
    with tempfile.TemporaryDirectory() as directory:
        tenth = Path(directory, "tenth.jsonl")
        with tenth.open("wb") as file:
            jsonl.write_records(records[::10], file)
        seconds = time_training([tenth], Path(directory, "model")).seconds
    rows = [
        [f"{len(records[::10]):,}", f"{seconds:.1f} s", ""],
        [f"{len(records):,}", f"{full_seconds:.1f} s", f"{full_seconds / seconds:.1f}×"],
    ]
    print_table("Growth", rows, ["Training citations", "Training", "Ratio"])


def print_table_2(vocabulary: Vocabulary) -> None:
    genes = get_data_path("genes/Homo_sapiens.gene_info.gz")
    links = get_data_path("genes/gene2pubmed.gz")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model")
        time_training(list_corpus_files("train"), path, "--genes", genes, "--gene-links", links)
        model = load_model(path)
    tests = list(read_records(list_corpus_files("test", CORPUS_FILES[2:])).values())
    result = run_experiment(model, tests, vocabulary, naming_a_gene=True)
    rows = []
    for method, values in compute_percentages(result).items():
        rows.append([method, *("–" if value is None else f"{value:.0f}" for value in values)])
        if method in PUBLISHED_TABLE_2:
            rows.append([f"{method}, published", *map(str, PUBLISHED_TABLE_2[method])])
    print_table(
        f"Table 2 of Névéol et al., on the {result['table']['citations']} genetics test "
        "citations that name a gene (per cent)",
        rows,
        [column.label for column in build_published_table().column_specs],
    )
    curves = {method: {"Method": method} for method in PUBLISHED_TABLE_2}
    for point in result["curve"]:
        if point["level"] == "heading":
            curves[point["method"]][str(point["least"])] = format_percent(point["f1"])
    print_table("Heading F1 by the minimum number of neighbours", list(curves.values()))


def main() -> None:
    vocabulary = read_vocabulary(get_data_path(MESH))
    benchmark_scaling(compare_systems(vocabulary).training_seconds)
    print_table_2(vocabulary)
