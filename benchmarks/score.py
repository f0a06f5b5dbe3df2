"""Scoring compared with Annif and scikit-learn, and a stored comparison with its import.

The final terms are those of an NLM baseline file. The first line is simulated from them.
"""

import json
import re
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from isal import igzip
from more_itertools import sliced

from benchmarks import score_frames
from benchmarks.annif_ensemble import REQUIREMENT
from benchmarks.harness import (
    DATABASES,
    install_peer,
    measure_command,
    measure_milliseconds,
    measure_process,
    print_table,
)
from benchmarks.inputs import (
    BASELINE,
    MESH,
    get_data_path,
    get_headings,
    read_records,
    simulate_first_line,
)
from metrics.scoring import error_analysis, systems
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.pairing import score_records
from metrics.scoring.scorer import CHUNK_SIZE, score_pairs
from metrics.scoring.summaries import summarize_level
from metrics.scoring.totals import ScoreTotals
from mtifl_eval.citations.formats import jsonl
from mtifl_eval.citations.formats.records import Heading, Record
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.formats import read_vocabulary
from mtifl_eval.mesh.vocabulary import Vocabulary
from tests.support.services import create_temporary_site

STORED_CITATION_COUNT = 100_000
PMID_STEP = 10_000_000  # between the PMIDs of one copy of the baseline and the next

Records = dict[int, Record]
TableRow = dict[str, str]


def compute_shared_measures(
    first: Records, final: Records, vocabulary: Vocabulary
) -> dict[str, float]:
    """Return the measures that Annif also computes, under Annif's names."""
    encoder, tally = HeadingEncoder(vocabulary, DEFAULT_CHECK_TAGS), ScoreTotals()
    pairs: Any = [(first[pmid].terms, final[pmid].terms) for pmid in final]
    for chunk in sliced(pairs, CHUNK_SIZE):
        scored = score_pairs(encoder, chunk)
        tally.add_level("heading", scored.heading_counts)
        tally.add_headings(scored)
        tally.add_ranks(scored)
    level: Any = summarize_level(tally, "heading")
    ranking: Any = systems.summarize_ranking(tally)
    means = systems.average_over_headings(
        error_analysis.list_heading_counts(tally, encoder), len(vocabulary)
    )
    averages = {
        "doc avg": level["over_citations"],
        "subj avg": means["vocabulary"],
        "weighted subj avg": means["weighted"],
        "microavg": level,
    }
    names = {"Precision": "precision", "Recall": "recall", "F1 score": "f1"}
    return {
        **{f"{it} ({kind})": each[names[it]] for kind, each in averages.items() for it in names},
        **{f"Precision@{k}": ranking[f"precision_at_{k}"] for k in (1, 3, 5)},
        **{f"NDCG@{k}": ranking[f"ndcg_at_{k}"] for k in (5, 10)},
        "NDCG": ranking["ndcg"],
        "F1@5": ranking["f1_at_5"],
        "True positives": level["retained"],
        "False positives": level["removed"],
        "False negatives": level["added"],
        "Documents evaluated": len(pairs),
    }


def benchmark_against_annif(final: Records, vocabulary: Vocabulary, directory: Path) -> TableRow:
    first = simulate_first_line(final)
    ids = {descriptor.id: index for index, descriptor in enumerate(vocabulary)}

    def get_id(heading: Heading) -> int:
        return ids.setdefault(heading.id, len(ids))

    inputs = {
        "suggested": [[(get_id(h), h.score) for h in get_headings(it)] for it in first.values()],
        "final": [list(map(get_id, get_headings(record))) for record in final.values()],
    }
    (directory / "sets.json").write_text(json.dumps(inputs | {"subjects": len(ids)}))
    python = install_peer("annif", REQUIREMENT) / "python"
    script = Path(__file__).with_name("annif_scores.py")
    annif = json.loads(measure_process([python, "-P", script, directory / "sets.json"]).output)
    measures_ms, measures = measure_milliseconds(compute_shared_measures, first, final, vocabulary)
    report_ms, _ = measure_milliseconds(score_records, first, final, vocabulary)
    frames = build_frames(first, final)
    [(api_seconds, _)] = score_frames.measure_best_seconds(
        lambda: score_frames.score_with_api(*frames)
    )
    max_difference = max(abs(measures[name] - value) for name, value in annif["results"].items())
    return {
        "Citations": f"{len(final):,}",
        "Measures": str(len(annif["results"])),
        "Annif": f"{annif['seconds']:.2f} s",
        "Ours": f"{measures_ms / 1000:.2f} s",
        "Ratio": f"{1000 * annif['seconds'] / measures_ms:.0f}×",
        "Largest gap": f"{max_difference:.0e}",
        "Our whole report": f"{report_ms / 1000:.2f} s",
        "From DataFrames": f"{api_seconds:.3f} s",
        "Its ratio": f"{annif['seconds'] / api_seconds:.0f}×",
    }


def build_frames(first: Records, final: Records) -> tuple[Any, Any]:
    predictions = score_frames.build_frame(first, with_scores=True)
    return predictions, score_frames.build_frame(final, with_scores=False)


def benchmark_frames(final: Records, directory: Path) -> None:
    frames = build_frames(simulate_first_line(final), final)
    print_table(
        "Three averages from DataFrames, in CPU time; ours with intervals (target: 2×)",
        [score_frames.benchmark_against_sklearn(*frames)],
    )
    paths = directory / "predictions.pickle", directory / "reference.pickle"
    for frame, path in zip(frames, paths, strict=True):
        frame.to_pickle(path)
    process = measure_process([sys.executable, "-m", score_frames.__name__, *paths])
    print_table("A process with its DataFrames (target: 2 GB)", [json.loads(process.output)])


def write_copies(final: Records, directory: Path) -> tuple[Path, Path]:
    """Write copies of the baseline file with new PMIDs, and a first line for each citation."""
    with igzip.open(get_data_path(BASELINE)) as file:
        articles = re.findall(rb"<PubmedArticle>.*?</PubmedArticle>", file.read(), re.DOTALL)
    offsets = range(0, PMID_STEP * (STORED_CITATION_COUNT // len(articles) + 1), PMID_STEP)

    def iter_renumbered() -> Iterator[bytes]:
        for offset in offsets:
            for article in articles:
                before, pmid, after = re.split(rb"(\d+)(?=</PMID>)", article, maxsplit=1)
                yield b"%s%d%s\n" % (before, int(pmid) + offset, after)

    citations, suggestions = directory / "citations.xml.gz", directory / "first-line.jsonl"
    with igzip.open(citations, "wb") as file:
        file.write(b"<PubmedArticleSet>\n")
        file.writelines(islice(iter_renumbered(), STORED_CITATION_COUNT))
        file.write(b"</PubmedArticleSet>\n")
    lines = (
        Record(pmid=pmid + offset, terms=record.terms)
        for offset in offsets
        for pmid, record in simulate_first_line(final, offset).items()
    )
    with suggestions.open("wb") as out:
        jsonl.write_records(islice(lines, STORED_CITATION_COUNT), out)
    return citations, suggestions


def benchmark_stored_comparison(database: str, citations: Path, suggestions: Path) -> TableRow:
    with create_temporary_site(database) as site:
        site.run("mesh", "load", get_data_path(MESH))
        finals = measure_command(site, "import", citations)
        firsts = measure_command(site, "import", suggestions, "--source", "Simulated")
        compared = measure_command(site, "compare", "Simulated", "MEDLINE", "--json")
    return {
        "Database": database,
        "Scored": f"{json.loads(compared.output)['citations']:,}",
        "Import citations": f"{finals.seconds:.1f} s",
        "Import first line": f"{firsts.seconds:.1f} s",
        "Compare": f"{compared.seconds:.1f} s",
        "Ratio": f"{compared.seconds / (finals.seconds + firsts.seconds):.2f}",
        "Memory": f"{compared.megabytes:.0f} MB",
    }


def main() -> None:
    vocabulary = read_vocabulary(get_data_path(MESH))
    records = read_records([get_data_path(BASELINE)])
    final = {pmid: record for pmid, record in records.items() if get_headings(record)}
    # Trigger the lazy imports before timing. Annif's imports are not timed either.
    warmup_records = dict(islice(final.items(), 10))
    score_records(simulate_first_line(warmup_records), warmup_records, vocabulary)
    with tempfile.TemporaryDirectory() as name:
        benchmark_frames(final, Path(name))
        subsets = (dict(islice(final.items(), size)) for size in (3_000, 30_000))
        rows = [benchmark_against_annif(subset, vocabulary, Path(name)) for subset in subsets]
        print_table("Scoring in memory (targets: 10× Annif 1.5.0, and 100× from DataFrames)", rows)
        files = write_copies(final, Path(name))
        print_table(
            "A stored comparison with reasons, as whole processes (target: ratio 1, 1 GB)",
            [benchmark_stored_comparison(database, *files) for database in DATABASES],
        )
