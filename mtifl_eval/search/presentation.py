"""The table of a strategy's lines, and the highlighted citations of a result page."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mtifl_eval.citations.formats.notation import format_heading
from mtifl_eval.citations.queries import sort_methods
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.tables import Column, Table
from mtifl_eval.search.exports import FoundCitation
from mtifl_eval.search.running import UNKNOWN_METHOD_NAME, SearchResult
from mtifl_eval.search.syntax.strategy import Line
from mtifl_eval.search.tree import Field, Node

if TYPE_CHECKING:
    from mtifl_eval.search.index.highlights import Highlighter

_CONTEXT_LENGTH = 110  # characters before the first match in an abstract, and twice that after
Segments = list[tuple[str, bool]]  # (text, is highlighted)


@dataclass(frozen=True)
class ResultItem:
    found: FoundCitation
    title: Segments
    excerpt: Segments
    terms: list[Segments]  # the headings and other values that match


def list_methods(result: SearchResult) -> list[str]:
    """Return the indexing methods for which any line has a match."""
    return sort_methods(
        {m for each in result.lines if each.matches for m in each.matches.by_method}
    )


def describe_missing_count(line: Line) -> str:
    """Return why `line` is left out or has no count, or else an empty string."""
    if line.error:
        return f"Column {line.error.column}: {line.error.message}"
    if numbers := line.failed_dependencies:
        return f"Depends on line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}."
    return "Left out." if line.is_omitted else ""


def build_lines_table(result: SearchResult, *, max_text_length: int | None = None) -> Table:
    """Return each line's counts. With `max_text_length`, cut its text and omit its notes."""
    methods, rows = list_methods(result), []
    for each in result.lines:
        line, matches = each.line, each.matches
        is_cut = max_text_length is not None and len(line.text) > max_text_length
        row: list[Any] = [line.number, line.text[:max_text_length] + "…" * is_cut]
        row.append(matches.count if matches else None)
        row += [matches.by_method.get(method, 0) if matches else None for method in methods]
        notes = " ".join(filter(None, [describe_missing_count(line), *line.notes]))
        rows.append(row if max_text_length else [*row, notes])
    counts = [
        Column(label or UNKNOWN_METHOD_NAME, Format.COUNT) for label in ("Citations", *methods)
    ]
    columns: list[Column | str] = [Column("Line", Format.COUNT), "Search", *counts]
    if not max_text_length:
        columns.append(Column("Notes", is_download_only=not any(row[-1] for row in rows)))
    return Table("lines", "Counts by line", columns, rows)


def build_items(
    citations: Iterable[FoundCitation], trees: Sequence[Node | None]
) -> list[ResultItem]:
    """Highlight in `citations` the terms of the last of `trees`."""
    from mtifl_eval.search.index.highlights import Highlighter

    highlighter, items = Highlighter(trees), []
    for found in citations:
        title = found.citation.title or "(no title yet)"
        title_segments = _split_text(title, highlighter.find_ranges(Field.TITLE, title))
        excerpt = _build_excerpt(found.citation.abstract, highlighter)
        terms = list(_iter_matching_terms(found, highlighter))
        items.append(ResultItem(found, title_segments, excerpt, terms))
    return items


def _split_text(text: str, ranges: Iterable[tuple[int, int]]) -> Segments:
    segments, position = [], 0
    for start, end in ranges:
        segments += [(text[position:start], False), (text[start:end], True)]
        position = end
    return [*segments, (text[position:], False)]


def _build_excerpt(abstract: str, highlighter: Highlighter) -> Segments:
    if not (ranges := highlighter.find_ranges(Field.ABSTRACT, abstract)):
        return []
    start = abstract.rfind(" ", 0, max(ranges[0][0] - _CONTEXT_LENGTH, 0)) + 1
    end = abstract.find(" ", ranges[0][1] + 2 * _CONTEXT_LENGTH)
    end = len(abstract) if end < 0 else end
    shifted = [(first - start, last - start) for first, last in ranges if first < end]
    segments = _split_text(abstract[start:end], shifted)
    return [("… " * (start > 0), False), *segments, (" …" * (end < len(abstract)), False)]


def _iter_matching_terms(found: FoundCitation, highlighter: Highlighter) -> Iterator[Segments]:
    for heading in found.headings:
        if (
            highlighter.matches_heading(heading)
            or highlighter.find_ranges(Field.HEADINGS, heading.name)
            or any(highlighter.find_ranges(Field.SUBHEADINGS, s.name) for s in heading.subheadings)
        ):
            yield [(format_heading(heading), True)]
    heading_names = {heading.name for heading in found.headings}
    substances = (*found.terms.scrs, *found.terms.substances) if found.terms else ()
    values = {
        Field.SUBSTANCES: sorted({each.name for each in substances} - heading_names),
        Field.PUBLICATION_TYPES: found.citation.publication_types,
        Field.KEYWORDS: found.extra_text.keywords,
        Field.ORIGINAL_TITLE: [found.extra_text.original_title],
    }
    for field, texts in values.items():
        for text in texts:
            if text and (ranges := highlighter.find_ranges(field, text)):
                yield _split_text(text, ranges)
