"""Creates an empty Word document with the page setup and styles of a report."""

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor

FONT = "Arial"
TEXT_COLOR, SECONDARY_COLOR, CAUTION_COLOR = "1B222C", "58616E", "7A4B06"
CELL_PADDING = Pt(4)
TABLE_FONT_SIZE = 8.5
COMPACT_SCALES = 0.85, 0.6  # of the font sizes, and of the spacing
# Name: font size, space before and space after in points, colour, and whether it is bold.
PARAGRAPH_STYLES = {
    "Normal": (10, 0, 7, TEXT_COLOR, False),
    "Title": (20, 0, 4, TEXT_COLOR, True),
    "Subtitle": (9.5, 0, 12, SECONDARY_COLOR, False),
    "Heading 1": (13, 16, 6, TEXT_COLOR, True),
    "Caption": (9.5, 12, 4, TEXT_COLOR, True),
    "Footer": (8, 0, 0, SECONDARY_COLOR, False),
    "Finding": (11, 0, 7, TEXT_COLOR, False),
    "Caution": (9.5, 0, 7, CAUTION_COLOR, False),
    "Note": (8.5, 4, 8, SECONDARY_COLOR, False),
    "Figure": (10, 0, 0, TEXT_COLOR, False),
    "Table Text": (TABLE_FONT_SIZE, 2, 2, TEXT_COLOR, False),
    "Table Number": (TABLE_FONT_SIZE, 2, 2, TEXT_COLOR, False),
}
TABLE_STYLE = f"""
<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="ReportTable">
  <w:name w:val="Report Table"/>
  <w:basedOn w:val="TableNormal"/>
  <w:tblPr>
    <w:tblBorders>
      <w:top w:val="single" w:sz="6" w:color="{SECONDARY_COLOR}"/>
      <w:bottom w:val="single" w:sz="6" w:color="{SECONDARY_COLOR}"/>
      <w:insideH w:val="single" w:sz="2" w:color="CBD1D9"/>
    </w:tblBorders>
    <w:tblCellMar>
      <w:left w:w="{CELL_PADDING.twips}" w:type="dxa"/>
      <w:right w:w="{CELL_PADDING.twips}" w:type="dxa"/>
    </w:tblCellMar>
  </w:tblPr>
  <w:tblStylePr w:type="firstRow">
    <w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="EEF0F4"/></w:tcPr>
  </w:tblStylePr>
</w:style>
"""
WORD_2013_MODE = f"""
<w:compatSetting {nsdecls("w")} w:name="compatibilityMode" w:val="15"
  w:uri="http://schemas.microsoft.com/office/word"/>
"""


def create_document(*, is_compact: bool) -> Document:
    document = docx.Document()
    section = document.sections[0]
    section.page_width, section.page_height = Mm(210), Mm(297)
    section.left_margin = section.right_margin = Mm(16 if is_compact else 20)
    section.top_margin = section.bottom_margin = Mm(16 if is_compact else 20)
    section.footer_distance = Mm(9)
    for name, properties in PARAGRAPH_STYLES.items():
        _define_style(document, name, *properties, is_compact=is_compact)
    styles = document.styles
    for name in ("Heading 1", "Caption"):
        styles[name].paragraph_format.keep_with_next = True
    styles["Table Number"].paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    styles.add_style("Interval", WD_STYLE_TYPE.CHARACTER).font.color.rgb = RGBColor.from_string(
        SECONDARY_COLOR
    )
    styles.element.append(parse_xml(TABLE_STYLE))
    # python-docx's template would open in compatibility mode, and has a thumbnail of a blank page.
    compatibility = document.settings.element.find(qn("w:compat"))
    compatibility[:] = [parse_xml(WORD_2013_MODE)]
    relationships = document.part.package.rels
    for key in [key for key, it in relationships.items() if it.reltype.endswith("/thumbnail")]:
        del relationships[key]
    return document


def _define_style(
    document: Document,
    name: str,
    font_size: float,
    space_before: float,
    space_after: float,
    color: str,
    is_bold: bool,
    *,
    is_compact: bool,
) -> None:
    font_scale, spacing_scale = COMPACT_SCALES if is_compact else (1, 1)
    if name not in document.styles:
        new_style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        new_style.base_style = document.styles["Normal"]
    style = document.styles[name]
    # The template's theme fonts and borders would override the properties below.
    for element in style.element.xpath("w:rPr | w:pPr/w:pBdr | w:pPr/w:contextualSpacing"):
        element.getparent().remove(element)
    style.font.name, style.font.bold = FONT, is_bold
    style.font.size = Pt(round(2 * font_size * font_scale) / 2)
    style.font.color.rgb = RGBColor.from_string(color)
    paragraph_format = style.paragraph_format
    paragraph_format.space_before = Pt(space_before * spacing_scale)
    paragraph_format.space_after = Pt(space_after * spacing_scale)
    paragraph_format.line_spacing = 1.15 if name in ("Normal", "Finding") and not is_compact else 1
