"""Builds the tables that show a pasted citation's suggestions and their evidence."""

from dataclasses import dataclass
from itertools import groupby

from metrics.recommender.explanations import HeadingExplanation, Span, explain_suggestion
from metrics.recommender.methods import NEIGHBOR_COUNT, Method
from metrics.recommender.model import RecommenderModel
from metrics.recommender.suggesting import Suggestion, suggest_terms
from metrics.recommender.votes import Votes
from metrics.suggestions.models import IndexingModel
from metrics.suggestions.queries import get_recommender
from mtifl_eval.accounts.access import can_open_view
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.blind import get_hidden_pmids
from mtifl_eval.citations.formats.notation import format_heading
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.queries import get_stored_citations
from mtifl_eval.citations.views.citations import show_citation as citation_page
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.tables import Cell, Column, Table


@dataclass(frozen=True)
class PasteResult:
    headline: str
    notes: list[str]
    text_segments: list[list[tuple[str, bool]]]  # (text, is a match) for title and abstract
    terms: Table | None
    vote_tables: list[Table]  # subheadings and pairs, for the paper's methods
    evidence_tables: list[Table]


def build_paste_result(
    *,
    model: IndexingModel,
    title: str,
    abstract: str,
    method: Method,
    min_neighbors: int,
    user: User,
) -> PasteResult:
    trained = get_recommender(model)
    record = Record(pmid=0, title=title, abstract=abstract)
    (suggestion,) = suggest_terms(trained, [record], method, min_neighbors)
    explanations = explain_suggestion(trained, suggestion)
    # If the model was trained on one arm of a study, naming a training citation reveals its arm.
    hidden = get_hidden_pmids(user)
    neighbors = suggestion.word_neighbors | suggestion.gene_neighbors
    rows = [row for row in neighbors if trained.pmids[row] not in hidden]
    notes = [f"{note[0].upper()}{note[1:]}." for note in suggestion.notes]
    (own_row,) = trained.find_own_rows([record])
    if own_row >= 0 and trained.pmids[own_row] not in hidden:
        notes.append("This is one of the training citations, so its own indexing was not used.")
    tables = []
    if suggestion.genes:
        genes = [(name, "; ".join(map(str, ids))) for name, ids in suggestion.genes.items()]
        tables.append(Table("genes", "Genes in the text", ["Name", "Entrez Gene ids"], genes))
    if rows:
        tables.append(_build_neighbor_table(trained, suggestion, rows, user))
    count = format_count(len(explanations), "heading") if explanations else "no heading"
    segments = [
        _split_at_matches(text, [span for each in explanations for span in each.spans[text_index]])
        for text_index, text in enumerate((title, abstract))
    ]
    return PasteResult(
        headline=f"{model} suggests {count} by the {method.label} method.",
        notes=notes,
        text_segments=segments,
        terms=_build_heading_table(suggestion, explanations, rows) if explanations else None,
        vote_tables=_build_vote_tables(suggestion.votes) if explanations else [],
        evidence_tables=tables,
    )


def _build_heading_table(
    suggestion: Suggestion, explanations: list[HeadingExplanation], rows: list[int]
) -> Table:
    def build_row(explanation: HeadingExplanation) -> list[object]:
        heading, score = explanation.heading, explanation.heading.score or 0
        numbers = [str(n) for n, row in enumerate(rows, 1) if row in explanation.neighbors]
        evidence = "; ".join(explanation.words) or None, ", ".join(numbers) or None
        if suggestion.votes:
            return [heading.name or heading.id, round(score * NEIGHBOR_COUNT / 100), *evidence]
        return [Cell(format_heading(heading), bold=heading.major), score, *evidence]

    score_column = (
        Column("Neighbours", Format.COUNT)
        if suggestion.votes
        else Column("Confidence", Format.PERCENT)
    )
    note = "Neighbours are numbered as in the Neighbours table below."
    if suggestion.word_neighbors and suggestion.gene_neighbors:
        note += (
            " The ten by words and the ten by genes are counted separately: Pool shows the "
            "larger count, and Common the smaller."
        )
    if not suggestion.votes:
        note += (
            " A star marks a major topic. Confidence is the estimated probability that an "
            "indexer would assign the heading."
        )
    columns = ("Heading", score_column, "Matched words", "Carried by neighbours")
    table_rows = list(map(build_row, explanations))
    return Table("suggestions", "Suggested headings", columns, table_rows, note)


def _build_vote_tables(votes: Votes | None) -> list[Table]:
    if not votes:
        return []
    counts, neighbors = votes.get_counts_by_name(), Column("Neighbours", Format.COUNT)
    subheadings = [(name, count) for (heading, name), count in counts.items() if not heading]
    pairs = [("/".join(term), count) for term, count in counts.items() if all(term)]
    return [
        Table("subheadings", "Subheadings", ["Subheading", neighbors], subheadings),
        Table("pairs", "Pairs", ["Heading/subheading", neighbors], pairs),
    ]


def _build_neighbor_table(
    model: RecommenderModel, suggestion: Suggestion, rows: list[int], user: User
) -> Table:
    pmids = model.pmids[rows].tolist()
    citations = get_stored_citations().in_bulk(pmids)
    rankings = {"By words": suggestion.word_neighbors, "By genes": suggestion.gene_neighbors}
    rankings = {label: each for label, each in rankings.items() if each}
    table_rows = []
    for number, (row, pmid) in enumerate(zip(rows, pmids, strict=True), 1):
        citation = citations.get(pmid)
        url = citation.get_absolute_url() if citation and can_open_view(user, citation_page) else ""
        title = Cell(citation.title if citation else "No longer stored", url)
        similarities = [each.get(row) for each in rankings.values()]
        table_rows.append([number, title, pmid if citation else None, *similarities])
    columns: list[Column | str] = [Column("No.", Format.COUNT), "Title", "PMID"]
    columns += [Column(label, Format.DECIMAL) for label in rankings]
    note = "The training citations most similar to the text, with their similarity."
    if len(rows) < len(suggestion.word_neighbors | suggestion.gene_neighbors):
        note += " Those that you could be asked to judge blind are left out."
    return Table("neighbours", "Neighbours", columns, table_rows, note)


def _split_at_matches(text: str, spans: list[Span]) -> list[tuple[str, bool]]:
    matched_offsets = {offset for start, end in spans for offset in range(start, end)}
    runs = groupby(enumerate(text), key=lambda each: each[0] in matched_offsets)
    return [("".join(letter for _, letter in run), matched) for matched, run in runs]
