"""The real data that the benchmarks read, from ../shared/data."""

import random
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from mtifl_eval.citations.formats import jsonl, read_latest_records
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from tests.support.services import ROOT, MissingProgramError

BASELINE, MESH = "baseline/pubmed20n0014.xml.gz", "mesh/desc.xml.gz"
FIRST_COPIED_PMID = 10**8
CORPUS_FILES = ("1970s.xml.gz", "drug-safety.xml.gz", "genetics.nbib.gz")


def get_data_path(name: str) -> Path:
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        raise MissingProgramError(f"../shared/data/{name} is absent")
    return path


def list_corpus_files(split: str, names: Sequence[str] = CORPUS_FILES) -> list[Path]:
    return [get_data_path(f"corpus/{split}/{name}") for name in names]


def read_records(paths: Sequence[Path]) -> dict[int, Record]:
    return read_latest_records(paths).records


def get_headings(record: Record) -> tuple[Heading, ...]:
    return record.terms.headings if record.terms else ()


def simulate_first_line(final: dict[int, Record], seed: int = 0) -> dict[int, Record]:
    """Keep about 70% of each citation's `final` headings, and add six from other citations."""
    rng = random.Random(seed)
    pool = [heading for record in final.values() for heading in get_headings(record)]
    records = {}
    for pmid, record in final.items():
        retained = {it.id: (it, 3_001) for it in get_headings(record) if rng.random() < 0.7}
        chosen = {it.id: (it, 0) for it in rng.sample(pool, 6)} | retained
        # No two scores tie, since Annif breaks ties in another way.
        steps = rng.sample(range(2, 7_000, 2), len(chosen))
        terms = (
            Heading(it.id, it.name, it.starred, it.subheadings, (bonus + step) / 10_000)
            for (it, bonus), step in zip(chosen.values(), steps, strict=True)
        )
        records[pmid] = Record(pmid=pmid, terms=Terms(tuple(terms)))
    return records


def write_corpus_copies(directory: Path, copy_count: int) -> tuple[Path, Path]:
    """Write copies of the training corpus under new PMIDs, and a simulated first line for them.

    Return the paths of the first line and of the citations, both in JSON Lines.
    """
    originals = read_records(list_corpus_files("train")).values()
    first_path, final_path = directory / "first-line.jsonl", directory / "citations.jsonl"
    with first_path.open("wb") as first_file, final_path.open("wb") as final_file:
        for copy_index in range(copy_count):
            pmids = count(FIRST_COPIED_PMID + copy_index * len(originals))
            copies = {
                pmid: replace(record, pmid=pmid)
                for pmid, record in zip(pmids, originals, strict=False)
            }
            jsonl.write_records(copies.values(), final_file)
            jsonl.write_records(simulate_first_line(copies, copy_index).values(), first_file)
    return first_path, final_path
