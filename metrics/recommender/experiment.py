"""The experiment of Névéol et al. (2007), on any model and test citations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from more_itertools import sliced

from metrics.recommender.methods import (
    NEIGHBOR_COUNT,
    PAPER_LEVELS,
    PAPER_MEASURES,
    PAPER_METHODS,
    Method,
)
from metrics.recommender.model import (
    CHUNK_SIZE,
    ProgressCallback,
    RecommenderModel,
    has_text_and_headings,
)
from metrics.recommender.suggesting import require_genes, suggest_terms
from metrics.recommender.text_features import hash_journal
from metrics.recommender.votes import Votes
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.names import LEVELS
from metrics.scoring.scorer import score_pairs
from metrics.scoring.systems import compare_systems
from metrics.stats.measures import MEASURES
from metrics.stats.ratios import CountSums
from mtifl_eval.citations.formats.records import Record, Terms
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.resolution import TermKeyResolver
from mtifl_eval.mesh.vocabulary import Vocabulary

GENETICS = "genetics"


def run_experiment(
    model: RecommenderModel,
    records: Sequence[Record],
    vocabulary: Vocabulary,
    *,
    naming_a_gene: bool = False,
    genetics_journals: bool = False,
    progress: ProgressCallback = lambda fraction, step: None,
) -> dict[str, Any]:
    """Score every method on `records`. The result is stored, so its keys must not change.

    table: the paper's Table 2, with Ranked added.
    left_out: the number of excluded records for each reason.
    without_gene_neighbours: the number of records for which GRC found no neighbour.
    curve: the measures for each method, level and minimum neighbour count ("least").
    alone: the headings that only one of PRC and GRC suggested, with the number of citations where
        that was "right" and "wrong". A heading that was never right is omitted.
    """
    require_genes(model, "The experiment")
    records, exclusions = _select_test_records(model, records, naming_a_gene, genetics_journals)
    encoder, resolver = (
        HeadingEncoder(vocabulary, DEFAULT_CHECK_TAGS, None),
        TermKeyResolver(vocabulary),
    )
    counts: dict[tuple[Method, int], list[np.ndarray]] = defaultdict(list)
    exclusive: Counter[tuple[str, str, bool]] = Counter()  # by (method, heading key, is correct)
    no_neighbor_count = 0

    for chunk_index, chunk in enumerate(sliced(records, CHUNK_SIZE)):
        progress(chunk_index * CHUNK_SIZE / len(records), "Suggesting and scoring")
        finals = [record.terms or Terms() for record in chunk]
        by_words, by_genes = (
            [each.votes for each in suggest_terms(model, chunk, method) if each.votes]
            for method in (Method.PRC, Method.GRC)
        )
        no_neighbor_count += sum(not votes.counts for votes in by_genes)
        for method in PAPER_METHODS:
            votes = [Votes.combine(method, *both) for both in zip(by_words, by_genes, strict=True)]
            for min_neighbors in range(1, NEIGHBOR_COUNT + 1):
                votes = [each.filter_by_count(min_neighbors) for each in votes]
                pairs = list(zip(map(Votes.to_terms, votes), finals, strict=True))
                counts[method, min_neighbors].append(score_pairs(encoder, pairs).counts)
        ranked = [each.terms for each in suggest_terms(model, chunk)]
        pairs = list(zip(ranked, finals, strict=True))
        counts[Method.RANKED, 1].append(score_pairs(encoder, pairs).counts)
        for final, *vote_sets in zip(finals, by_words, by_genes, strict=True):
            final_keys = set(map(resolver.get_key, final.headings))
            prc, grc = (set(map(resolver.get_key, each.to_terms().headings)) for each in vote_sets)
            exclusive.update(("PRC", key, key in final_keys) for key in prc - grc)
            exclusive.update(("GRC", key, key in final_keys) for key in grc - prc)

    pmids = np.array([record.pmid for record in records])
    joined = {setting: np.concatenate(each) for setting, each in counts.items()}
    systems = {each.label: (pmids, joined[each, 1]) for each in (*PAPER_METHODS, Method.RANKED)}
    del joined[Method.RANKED, 1]
    return {
        "table": compare_systems(systems),
        "left_out": exclusions,
        "without_gene_neighbours": no_neighbor_count,
        "curve": [
            _compute_curve_point(*setting, level, each)
            for setting, each in joined.items()
            for level in PAPER_LEVELS
        ],
        "alone": [
            {
                "method": label,
                "heading": resolver.get_name(key),
                "right": exclusive[label, key, True],
                "wrong": exclusive[label, key, False],
            }
            for label, key, is_correct in sorted(exclusive, key=lambda it: (-exclusive[it], it))
            if is_correct
        ],
    }


def _compute_curve_point(
    method: Method, min_neighbors: int, level: str, counts: np.ndarray
) -> dict[str, Any]:
    sums = CountSums.from_counts(counts[:, list(LEVELS).index(level)].tolist())
    values = {name: sums.compute_value(MEASURES[name]) for name in PAPER_MEASURES}
    return {"method": method.label, "least": min_neighbors, "level": level, **values}


def _select_test_records(
    model: RecommenderModel, records: Sequence[Record], naming_a_gene: bool, genetics_journals: bool
) -> tuple[Sequence[Record], dict[str, int]]:
    """Return the test records, and the number of records excluded for each reason."""
    exclusions: dict[str, int] = {}

    def apply_mask(reason: str, mask: Iterable[object]) -> list[Record]:
        kept = list(compress(records, mask))
        if len(kept) < len(records):
            exclusions[reason] = len(records) - len(kept)
        return kept

    records = apply_mask("without text or headings", map(has_text_and_headings, records))
    records = apply_mask("that the model was trained on", model.find_own_rows(records) < 0)
    if genetics_journals:
        journals = _find_genetics_journals(model, records)
        mask = [hash_journal(record) in journals for record in records]
        records = apply_mask("not from a genetics journal", mask)
    if naming_a_gene and model.genes:
        records = apply_mask("that name no gene", map(model.genes.names.find, records))
    if not records:
        reasons = "".join(f"; {count:,} left out {reason}" for reason, count in exclusions.items())
        raise UserError(f"No test citation remains{reasons}.", code="no_test_citations")
    return records, exclusions


def _find_genetics_journals(model: RecommenderModel, records: Sequence[Record]) -> set[int]:
    """Return the journals where over half the training citations and `records` have /genetics."""
    index = model.training_index
    counts = Counter(
        (journal, any(name == GENETICS for _, name in index.labels.get_pairs(row)))
        for row, journal in enumerate(index.journal.tolist())
    )
    for record in records:
        headings = record.terms.headings if record.terms else ()
        names = {each.name for heading in headings for each in heading.subheadings}
        counts[hash_journal(record), GENETICS in names] += 1
    return {key for key, _ in counts if key and counts[key, True] > counts[key, False]}
