"""Writes a report as a Word document, with editable tables and numbered captions."""

import io
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from django.conf import settings
from django.utils import timezone
from docx.document import Document
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_TAB_ALIGNMENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Mm, Pt
from docx.text.paragraph import Paragraph

from mtifl_eval.reporting.docx_styles import CELL_PADDING, TABLE_FONT_SIZE, create_document
from mtifl_eval.reporting.report import Report
from mtifl_eval.reporting.report_blocks import (
    DEMO_NOTICE,
    SOFTWARE,
    Figure,
    FigureRow,
    TableBlock,
    list_blocks,
)
from mtifl_eval.reporting.tables import Cell, Column, sanitize_text, split_interval

STYLE_IDS = {
    "title": "Title",
    "subtitle": "Subtitle",
    "heading": "Heading1",
    "finding": "Finding",
    "caution": "Caution",
    "body": "Normal",
    "note": "Note",
}
MAX_PROPERTY_LENGTH = 255
MAX_FIGURE_HEIGHT = Mm(215)
MAX_UNSPLIT_ROWS = 12  # a table with more rows may continue on the next page
CHARACTER_WIDTH = Pt(0.56 * TABLE_FONT_SIZE)
BOLD_SCALE = 1.25
# In characters: a longer word may be broken, and longer text gets no wider column.
MAX_WORD_LENGTH, MAX_LINE_LENGTH = 18, 60


def render_docx(report: Report) -> bytes:
    document = create_document(is_compact=report.is_compact)
    section: Any = document.sections[0]
    text_width = Emu(section.page_width - section.left_margin - section.right_margin)
    _set_properties(document, report)
    _add_footer(document, text_width)
    for block, next_block in pairwise([*list_blocks(report), None]):
        assert block
        if isinstance(block, TableBlock):
            _add_table(document, block, text_width)
            # An empty paragraph separates the table from what follows. Before a heading it would
            # make LibreOffice leave that heading at the foot of a page.
            if block.note or getattr(next_block, "style", "") != "heading":
                style_id = "Note" if block.note else "Figure"
                _fill_paragraph(document.add_paragraph(), style_id, block.note)
        elif isinstance(block, FigureRow):
            _add_figure_row(document, block, text_width, is_compact=report.is_compact)
        else:
            _fill_paragraph(document.add_paragraph(), STYLE_IDS[block.style], block.text)
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _set_properties(document: Document, report: Report) -> None:
    properties = document.core_properties
    properties.title = sanitize_text(report.title)[:MAX_PROPERTY_LENGTH]
    properties.subject = sanitize_text(report.kind)[:MAX_PROPERTY_LENGTH]
    properties.author = properties.last_modified_by = SOFTWARE
    properties.comments = DEMO_NOTICE if settings.DEMO else ""
    properties.created = properties.modified = report.computed_at or timezone.now()
    properties.language = "en"


def _fill_paragraph(paragraph: Paragraph, style_id: str, text: str = "") -> Paragraph:
    # By id, because `paragraph.style` searches all the styles on each assignment.
    paragraph._p.style = style_id
    if text:
        paragraph.add_run(sanitize_text(text))
    return paragraph


def _add_field(paragraph: Paragraph, instruction: str, value: int) -> None:
    """Append a field that Word updates, showing `value` until it does."""
    field = OxmlElement("w:fldSimple", {qn("w:instr"): instruction})
    field.append(paragraph.add_run(str(value))._r)
    paragraph._p.append(field)


def _add_footer(document: Document, text_width: Emu) -> None:
    tab_stops = document.styles["Footer"].paragraph_format.tab_stops
    tab_stops.clear_all()
    tab_stops.add_tab_stop(text_width, WD_TAB_ALIGNMENT.RIGHT)
    paragraph = document.sections[0].footer.paragraphs[0]
    paragraph.add_run(f"{SOFTWARE}. {DEMO_NOTICE}" if settings.DEMO else SOFTWARE)
    paragraph.add_run("\tPage ")
    _add_field(paragraph, "PAGE", 1)
    paragraph.add_run(" of ")
    _add_field(paragraph, "NUMPAGES", 1)


def _fill_caption(paragraph: Paragraph, label: str, number: int, title: str) -> None:
    _fill_paragraph(paragraph, "Caption", f"{label} ")
    _add_field(paragraph, f"SEQ {label} \\* ARABIC", number)
    paragraph.add_run(f". {sanitize_text(title)}")


def _add_figure_row(
    document: Document, row: FigureRow, text_width: Emu, *, is_compact: bool
) -> None:
    if not is_compact:
        _add_figure(document, document.add_paragraph(), row.figures[0], row.chart_width, text_width)
        return
    width = Emu(text_width // 2 - Mm(4))
    for cell, figure in zip(document.add_table(1, 2).rows[0].cells, row.figures, strict=False):
        _add_figure(cell, cell.paragraphs[0], figure, row.chart_width, width)


def _add_figure(
    container: Any, caption: Paragraph, figure: Figure, chart_width: int, width: Emu
) -> None:
    _fill_caption(caption, "Figure", figure.number, figure.chart.title)
    paragraph = _fill_paragraph(container.add_paragraph(), "Figure")
    image = io.BytesIO(figure.chart.render_png(chart_width))
    picture = paragraph.add_run().add_picture(image, width=width)
    if picture.height > MAX_FIGURE_HEIGHT:
        picture.width = Emu(width * MAX_FIGURE_HEIGHT // picture.height)
        picture.height = MAX_FIGURE_HEIGHT
    picture._inline.attrib.update({"distL": "0", "distR": "0"})  # LibreOffice would indent it
    picture._inline.docPr.set("descr", sanitize_text(figure.chart.alt))
    if figure.note:
        paragraph.paragraph_format.keep_with_next = True
        _fill_paragraph(container.add_paragraph(), "Note", figure.note)


def _add_table(document: Document, block: TableBlock, text_width: Emu) -> None:
    _fill_caption(document.add_paragraph(), "Table", block.number, block.table.title)
    columns = block.table.column_specs
    header = [Cell(None, bold=True, text=column.label) for column in columns]
    rows = [[cell for _, cell in row] for row in block.table.format_rows()]
    table = document.add_table(0, len(columns), "Report Table")
    table.autofit = False
    widths = compute_column_widths(columns, rows, text_width)
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Emu(width)
    # Word would otherwise break an interval at its dash.
    separators = [
        "\n" if _measure_cell(max(len(cell.text) for cell in cells)) > width else " "
        for cells, width in zip(zip(*rows, strict=True), widths, strict=True)
    ]
    unsplit_count = len(rows) if len(rows) <= MAX_UNSPLIT_ROWS else 2
    for index, cells in enumerate([header, *rows]):
        row = table.add_row()
        row_properties = row._tr.get_or_add_trPr()
        row_properties.append(OxmlElement("w:cantSplit"))
        if index == 0:
            row_properties.append(OxmlElement("w:tblHeader"))
        for target, spec, cell, separator in zip(
            row.cells, columns, cells, separators, strict=True
        ):
            paragraph = _fill_cell(target.paragraphs[0], spec, cell, separator)
            if index == 0:
                target.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM
            if index < unsplit_count or (index == len(rows) and block.note):
                paragraph.paragraph_format.keep_with_next = True


def _fill_cell(paragraph: Paragraph, column: Column, cell: Cell, separator: str) -> Paragraph:
    text, interval = split_interval(cell)
    _fill_paragraph(paragraph, "TableNumber" if column.format else "TableText")
    run = paragraph.add_run(sanitize_text(text))
    if cell.bold:
        run.bold = True
    if interval:
        paragraph.add_run(separator + sanitize_text(interval))._r.style = "Interval"
    return paragraph


def _measure_cell(character_count: float) -> float:
    return character_count * CHARACTER_WIDTH + 2 * CELL_PADDING


def compute_column_widths(
    columns: Sequence[Column], rows: Sequence[Sequence[Cell]], total_width: int
) -> list[int]:
    """Divide `total_width` as a browser does: first fit each word, and then each whole text."""
    minimums, maximums = [], []
    for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
        lengths = [len(cell.text) for cell in cells]
        word_lengths: list[float] = [len(split_interval(cell)[1]) for cell in cells]
        word_lengths += [
            len(word) * (BOLD_SCALE if cell.bold else 1)
            for cell in (Cell(None, bold=True, text=column.label), *cells)
            for word in cell.text.split()
        ]
        minimum = min(max(word_lengths) + 1, MAX_WORD_LENGTH)
        # A few long cells do not widen a column that is otherwise empty.
        line_length = min(max(lengths), 3 * fmean(lengths), MAX_LINE_LENGTH)
        maximum = max(minimum, line_length, len(column.label) / 2)
        minimums.append(_measure_cell(minimum))
        maximums.append(_measure_cell(maximum))
    spare, growth = total_width - sum(minimums), sum(maximums) - sum(minimums)
    fraction = min(max(spare / growth, 0), 1) if growth else 0
    widths = [low + fraction * (high - low) for low, high in zip(minimums, maximums, strict=True)]
    return [int(total_width * width / sum(widths)) for width in widths]
