"""The trained model and the training procedure."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from more_itertools import sliced
from msgspec.structs import replace

from metrics.recommender.arrays import Array, find_indices
from metrics.recommender.candidates import generate_candidates
from metrics.recommender.gene_files import GeneOptions, read_genes, read_links
from metrics.recommender.genes import GeneIndex
from metrics.recommender.labels import TrainingLabels
from metrics.recommender.matching import PhraseIndex
from metrics.recommender.methods import MAX_CITATIONS, require_min_citations
from metrics.recommender.ranking import Ranker
from metrics.recommender.subheadings import SubheadingClassifier
from metrics.recommender.text import Tokenizer, hash_text
from metrics.recommender.text_features import extract_features
from metrics.recommender.training_index import TrainingIndex
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.vocabulary import Vocabulary

CHUNK_SIZE = 400
# More citations barely improve the networks, and the limit keeps training time linear.
MAX_NETWORK_CITATIONS = 10_000

ProgressCallback = Callable[[float, str], None]
T = TypeVar("T")


class Provenance(msgspec.Struct, frozen=True):
    """What a model was trained on."""

    training_date: date = msgspec.field(name="trained")
    origin: list[str]  # the files or batches
    citation_count: int = msgspec.field(name="citations")
    excluded_count: int = msgspec.field(name="left_out")  # not indexed, or without text
    mesh_year: int | None
    descriptor_count: int = msgspec.field(name="descriptors")
    gene_files: list[str] = []
    gene_options: GeneOptions | None = None
    linked_citation_count: int = msgspec.field(default=0, name="linked_citations")


class RecommenderModel(msgspec.Struct):
    provenance: Provenance
    pmids: Array  # sorted; a citation's index here is its row in every matrix
    fingerprints: Array  # citation × (title, abstract)
    training_index: TrainingIndex = msgspec.field(name="memory")
    ranker: Ranker
    subheading_classifier: SubheadingClassifier = msgspec.field(name="detailer")
    genes: GeneIndex | None

    def find_own_rows(self, records: Sequence[Record]) -> Array:
        """Return each record's training row, or -1. Pasted text (PMID 0) matches by fingerprint."""
        own_rows = find_indices(self.pmids, np.array([record.pmid for record in records]))
        for position, record in enumerate(records):
            if not record.pmid:
                hashes = np.array(_compute_fingerprints(record), np.uint64)
                match_counts = ((self.fingerprints == hashes) & (hashes > 0)).sum(axis=1)
                own_rows[position] = match_counts.argmax() if match_counts.any() else -1
        return own_rows


@dataclass(frozen=True)
class GeneFiles:
    genes: Path
    links: Path
    names: tuple[str, str]
    options: GeneOptions


def train_recommender(
    records: Iterable[Record],
    vocabulary: Vocabulary,
    *,
    origin: Sequence[str] = (),
    gene_files: GeneFiles | None = None,
    progress: ProgressCallback = lambda fraction, step: None,
) -> RecommenderModel:
    usable, excluded_count = _select_training_records(records)
    provenance = Provenance(
        date.today(), list(origin), len(usable), excluded_count, vocabulary.year, len(vocabulary)
    )
    genes = None
    if gene_files:
        progress(0.0, "Reading the gene tables")
        genes = _build_gene_index(usable, gene_files)
        provenance = replace(
            provenance,
            gene_files=list(gene_files.names),
            gene_options=gene_files.options,
            linked_citation_count=len(np.unique(genes.links.indices)),
        )

    def iter_chunks(items: list[T], start: float, end: float, step: str) -> Iterator[list[T]]:
        for chunk_index, chunk in enumerate(sliced(items, CHUNK_SIZE)):
            progress(start + (end - start) * chunk_index * CHUNK_SIZE / len(items), step)
            yield chunk
        progress(end, step)

    tokenizer = Tokenizer()
    labels = TrainingLabels.build([record.terms for record in usable if record.terms], vocabulary)
    phrases = PhraseIndex.build(vocabulary, len(labels.names), tokenizer)
    chunks = iter_chunks(usable, 0.05, 0.2, "Learning the words")
    features = (extract_features(chunk, phrases, tokenizer) for chunk in chunks)
    index = TrainingIndex.build(labels, phrases, features)

    sample_rows = np.random.default_rng(0).permutation(len(usable))[:MAX_NETWORK_CITATIONS].tolist()
    candidates = []
    for rows in iter_chunks(sample_rows, 0.4, 0.65, "Finding each citation's neighbours"):
        queries = [_mask_optional_fields(usable[row], i) for i, row in enumerate(rows)]
        texts = extract_features(queries, phrases, tokenizer)
        candidates.append(generate_candidates(index, texts, np.array(rows)))
    progress(0.65, "Learning to rank headings")
    ranker, shortlists = Ranker.fit(index, candidates)
    progress(0.9, "Learning subheadings and major topics")
    selected = [ranker.select_headings(index, each) for each in shortlists]
    classifier = SubheadingClassifier.fit(index, selected)
    index.ridge = index.ridge.compress()
    pmids = np.array([record.pmid for record in usable])
    fingerprints = np.array([_compute_fingerprints(record) for record in usable], np.uint64)
    return RecommenderModel(provenance, pmids, fingerprints, index, ranker, classifier, genes)


def has_text(record: Record) -> bool:
    return bool(record.title.strip() or record.abstract.strip())


def has_text_and_headings(record: Record) -> bool:
    return bool(record.terms and record.terms.headings) and has_text(record)


def _select_training_records(records: Iterable[Record]) -> tuple[list[Record], int]:
    usable, excluded_count = {}, 0
    for record in records:
        if has_text_and_headings(record):
            usable[record.pmid] = record
        else:
            excluded_count += 1
        if len(usable) > MAX_CITATIONS:
            message = f"A model can be trained on at most {MAX_CITATIONS:,} citations."
            raise UserError(message, code="too_many_citations")
    require_min_citations(len(usable), "with both text and MeSH headings")
    return [usable[pmid] for pmid in sorted(usable)], excluded_count


def _build_gene_index(records: list[Record], files: GeneFiles) -> GeneIndex:
    genes = read_genes(files.genes, files.options.organisms, files.names[0])
    links = read_links(files.links, [record.pmid for record in records], files.names[1])
    return GeneIndex.build(records, genes, links, files.options.frequency)


def _mask_optional_fields(record: Record, position: int) -> Record:
    """Blank the abstract of every 14th record, and the journal and year of every 8th.

    The networks must handle such input: some citations have no abstract, and pasted text has no
    journal or year.
    """
    if position % 14 == 0 and record.title:
        record = replace(record, abstract="")
    if position % 8 == 0:
        record = replace(record, journal="", journal_id="", year=None)
    return record


_NON_ALPHANUMERIC = bytes(code for code in range(256) if not bytes([code]).isalnum())


def _compute_fingerprints(record: Record) -> list[int]:
    """Hash the title and the abstract, ignoring case, spaces and punctuation; 0 if empty."""
    plain = (text.lower().encode("ascii", "ignore") for text in (record.title, record.abstract))
    letters = [text.translate(None, _NON_ALPHANUMERIC).decode() for text in plain]
    return [hash_text(text) if text else 0 for text in letters]
