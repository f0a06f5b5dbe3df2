"""Annotates the terms of a page of citations as retained, removed (with the reason) or added."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from metrics.comparisons import queries
from metrics.comparisons.models import ComparedCitation, Comparison
from metrics.scoring import names
from metrics.scoring.heading_encoder import HeadingEncoder
from metrics.scoring.scorer import ScoredPairs, score_pairs
from metrics.stats.measures import compute_f1
from mtifl_eval.citations.difference import TermChange, diff_terms
from mtifl_eval.citations.formats.notation import format_heading
from mtifl_eval.citations.formats.records import Concept, Heading, Terms
from mtifl_eval.mesh.resolution import TermKeyResolver

COLUMN_NAMES = ("retained", "removed", "added")  # in the order of the result of `diff_terms`
GROUP_LABELS = {
    counter: names.REMOVAL_GROUPS[key].label
    for key, counters in names.REMOVAL_GROUP_COUNTERS.items()
    for counter in counters
}


class AnnotatedTerm(NamedTuple):
    key: str
    text: str
    note: str
    reason: str = ""  # one of names.COUNTERS


class AnnotatedCitation(NamedTuple):
    row: ComparedCitation
    f1: float
    columns: dict[str, list[AnnotatedTerm]]  # retained, removed and added


def annotate_citations(
    comparison: Comparison, rows: Sequence[ComparedCitation]
) -> list[AnnotatedCitation]:
    if not rows:
        return []
    vocabulary = comparison.vocabulary
    encoder = HeadingEncoder(vocabulary, comparison.check_tags, queries.read_aliases(comparison))
    pairs = [(row.first_line.terms if row.first_line else Terms(), row.final.terms) for row in rows]
    if comparison.options.has_cut_off:
        pairs = _apply_cut_off(pairs, score_pairs(encoder, pairs, comparison.options))
    notes = _describe_reasons(score_pairs(encoder, pairs)) if vocabulary else {}
    levels = {level for level, summary in comparison.summary["levels"].items() if summary}
    citations = []
    for index, (row, (first, final)) in enumerate(zip(rows, pairs, strict=True)):
        columns: dict[str, list[AnnotatedTerm]] = {name: [] for name in COLUMN_NAMES}
        headings = diff_terms(first.headings, final.headings, encoder.resolver)
        for name, changes in zip(COLUMN_NAMES, headings, strict=True):
            for change in changes:
                note, reason = notes.get((index, change.key), ("", ""))
                note = note or _describe_first_line(change, levels)
                text = _format_term(change, change.term)
                columns[name].append(AnnotatedTerm(change.key, text, note, reason))
        for kind, (before, after) in _collect_other_terms(first, final, levels).items():
            others = diff_terms(before, after, TermKeyResolver())
            for name, changes in zip(COLUMN_NAMES, others, strict=True):
                columns[name] += [AnnotatedTerm("", change.name, kind) for change in changes]
        f1 = compute_f1(row.suggested, row.final_count, row.retained)
        citations.append(AnnotatedCitation(row, f1, columns))
    return citations


def _apply_cut_off(
    pairs: Sequence[tuple[Terms, Terms]], scored: ScoredPairs
) -> list[tuple[Terms, Terms]]:
    """Return `pairs` without the suggested headings that the options of `scored` cut off."""
    is_kept = iter(scored.first.is_kept.tolist())
    return [
        (replace(first, headings=tuple(each for each in first.headings if next(is_kept))), final)
        for first, final in pairs
    ]


def _collect_other_terms(first: Terms, final: Terms, levels: set[str]) -> dict[str, list]:
    """Return both sides' SCRs, and their subheadings if one side gives them without headings."""
    kinds: dict[str, list[Sequence[Concept]]] = {}
    if "subheading" in levels and (first.free_subheadings or "pair" not in levels):
        kinds["Subheading"] = [
            [Concept("", name) for name in terms.free_subheadings]
            + [Concept("", part.name) for heading in terms.headings for part in heading.subheadings]
            for terms in (first, final)
        ]
    if "scr" in levels:
        kinds["SCR"] = [first.scrs, final.scrs]
    return kinds


def _describe_reasons(scored: ScoredPairs) -> dict[tuple[int, str], tuple[str, str]]:
    """Return (note, counter) for each removed heading and added major topic, by (row, key)."""
    notes, encoder = {}, scored.encoder
    for headings, counters, relatives in (scored.deletion_reasons, scored.miss_kinds):
        columns = headings.rows, headings.codes, counters, relatives
        for row, code, counter, relative in zip(*columns, strict=True):
            label = GROUP_LABELS.get(names.COUNTERS[counter])
            note = label or "Major topic"
            if relative >= 0:
                name = encoder.resolver.get_name(encoder.keys[relative])
                note += f" for {name}" if label else f", near {name}"
            notes[int(row), encoder.keys[code]] = note, names.COUNTERS[counter]
    return notes


def _format_term(change: TermChange[Heading], heading: Heading) -> str:
    parts = tuple(sorted(heading.subheadings, key=lambda part: part.name))
    return format_heading(Heading("", change.name, heading.starred, parts))


def _describe_first_line(change: TermChange[Heading], provided_levels: set[str]) -> str:
    """Return the first line's form of a retained heading whose subheadings or stars changed."""
    if change.first and change.final and provided_levels & {"pair", "major"}:
        before = _format_term(change, change.first)
        if before != _format_term(change, change.final):
            return f"Was {before}"
    return ""
