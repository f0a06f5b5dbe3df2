"""Arranges a `Report` as a sequence of blocks, so that its HTML and Word files have one content."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, groupby
from typing import Literal

from django.conf import settings
from django.utils import dateformat, timezone

from mtifl_eval import __version__
from mtifl_eval.reporting.charts import DOCUMENT_WIDTH, Chart
from mtifl_eval.reporting.credits import REFERENCES
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.report import Report, Section
from mtifl_eval.reporting.tables import Column, Table

MAX_ROWS = 200
MAX_COMPACT_ROWS = 8
COMPACT_CHART_WIDTH = 420
SOFTWARE = f"mtifl-eval {__version__}"
DEMO_NOTICE = "Demo: the citations are invented and the ratings are simulated."
PAGE_INSTRUCTION = re.compile(r"\b(download|click|hover)", re.IGNORECASE)

Style = Literal["title", "subtitle", "heading", "finding", "caution", "body", "note"]


@dataclass(frozen=True)
class TextBlock:
    style: Style
    text: str


@dataclass(frozen=True)
class TableBlock:
    number: int
    table: Table
    note: str


@dataclass(frozen=True)
class Figure:
    number: int
    chart: Chart
    note: str


@dataclass(frozen=True)
class FigureRow:
    figures: list[Figure]
    chart_width: int  # in pixels


Block = TextBlock | TableBlock | FigureRow


def list_blocks(report: Report) -> list[Block]:
    blocks: list[Block] = [TextBlock("title", report.title)]
    blocks.append(TextBlock("subtitle", _format_subtitle(report)))
    blocks += [TextBlock("caution", DEMO_NOTICE)] * settings.DEMO
    blocks += [TextBlock("finding", text) for text in report.findings if text]
    blocks += [TextBlock("caution", text) for text in report.cautions if text]
    references = [f"{REFERENCES[paper]}." for paper in report.papers]
    if report.is_compact:
        blocks += _iter_section_blocks(report.sections, is_compact=True)
        steps = [f"{label}: {value:,}." for label, value in report.counts]
        notes = (" ".join(each) for each in (report.methods, steps, references))
        return [*blocks, TextBlock("heading", "Methods"), *_build_notes(notes)]
    columns = [Column("Step"), Column("Count", Format.COUNT)]
    counts = Table("counts", "Counts at each step", columns, report.counts)
    methods = Section("Methods", [*report.methods, counts if report.counts else None])
    sections = [methods, *report.sections, Section("References", references)]
    return [*blocks, *_iter_section_blocks(sections, is_compact=False)]


def _format_subtitle(report: Report) -> str:
    date = report.computed_at and timezone.localtime(report.computed_at)
    computed = f"Computed on {dateformat.format(date, 'j F Y')}" if date else "Generated"
    return f"{report.kind.removesuffix('.')}. {computed} with {SOFTWARE}."


def _build_notes(texts: Iterable[str]) -> list[TextBlock]:
    return [TextBlock("note", text) for text in texts if text]


def _iter_section_blocks(sections: Iterable[Section], *, is_compact: bool) -> Iterator[Block]:
    table_numbers, figure_numbers = count(1), count(1)
    for section in sections:
        if not (content := [each for each in section.content if each]):
            continue
        yield TextBlock("heading", section.title)
        for _, run in groupby(content, type):
            figures = []
            for item in run:
                if isinstance(item, str):
                    yield TextBlock("body", item)
                elif isinstance(item, Chart):
                    note = remove_page_instructions(item.note)
                    figures.append(Figure(next(figure_numbers), item, note))
                elif item.rows:
                    max_rows = MAX_COMPACT_ROWS if is_compact else MAX_ROWS
                    yield _build_table_block(next(table_numbers), item, max_rows)
                else:
                    yield TextBlock("body", f"{item.title}: {remove_page_instructions(item.empty)}")
            per_row, width = (2, COMPACT_CHART_WIDTH) if is_compact else (1, DOCUMENT_WIDTH)
            for start in range(0, len(figures), per_row):
                yield FigureRow(figures[start : start + per_row], width)


def _build_table_block(number: int, table: Table, max_rows: int) -> TableBlock:
    shown = replace(table, rows=table.rows[:max_rows], note=remove_page_instructions(table.note))
    notes = [shown.describe_intervals(), shown.note]
    if table.row_count > len(shown.rows):
        notes.insert(0, f"The first {len(shown.rows):,} of {table.row_count:,} rows.")
    return TableBlock(number, shown, " ".join(filter(None, notes)))


def remove_page_instructions(note: str) -> str:
    """Remove the sentences of `note` that apply only to a web page."""
    sentences = re.split(r"(?<=[.?!])\s+", note)
    return " ".join(each for each in sentences if not PAGE_INSTRUCTION.search(each))
