import io
from dataclasses import replace
from datetime import UTC, datetime

import docx
import pytest
from django.http import Http404
from lxml import html

from mtifl_eval import __version__
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.credits import Paper
from mtifl_eval.reporting.numbers import Format, Interval
from mtifl_eval.reporting.pages import render_page
from mtifl_eval.reporting.report import Report, Section
from mtifl_eval.reporting.tables import Cell, Column, Table

TEXT = "<b>{{ 1 }}</b> & \x00\x0b\x1b=1"
SANITIZED_TEXT = "<b>{{ 1 }}</b> &    =1"
TABLE = Table(
    "scores",
    "Scores",
    ["Journal", Column("Recall", Format.PERCENT, has_interval=True)],
    [[Cell(TEXT, url="/journals/1/"), Interval(0.5, 0.25, 0.75)]] * 201,
    note="Lowest first. Click a journal for its citations. The download has every column.",
    total=1234,
)
SPEC = {"data": {"values": [{"name": TEXT}]}, "mark": "bar", "encoding": {"y": {"field": "name"}}}
REPORT = Report(
    title=f"MTI: 2024/25 {TEXT}",
    kind="A comparison",
    computed_at=datetime(2025, 3, 4, 12, tzinfo=UTC),
    findings=[TEXT],
    methods=["Terms were compared."],
    counts=[("Imported", 1200), ("Compared", 1000)],
    sections=[
        Section("Results", [TABLE, None, Chart("bars", "Bars", SPEC, alt=TEXT)]),
        Section("Omitted", [None]),
    ],
    cautions=["Interim report."],
    papers=[Paper.ROY],
)
TABLE_NOTE = "The first 200 of 1,234 rows. Brackets are 95% intervals. Lowest first."


def download_report(rf, extension, report=REPORT):
    return render_page(rf.get("/", {"download": f"report.{extension}"}), "", {}, lambda: report)


def test_word_report_has_styles_captions_and_editable_tables(rf):
    document = docx.Document(io.BytesIO(download_report(rf, "docx").content))

    paragraphs = [
        (each.style.name, "".join(each._p.xpath(".//w:t/text()"))) for each in document.paragraphs
    ]
    assert [each for each in paragraphs if each[1]][:-1] == [
        ("Title", f"MTI: 2024/25 {SANITIZED_TEXT}"),
        ("Subtitle", f"A comparison. Computed on 4 March 2025 with mtifl-eval {__version__}."),
        ("Finding", SANITIZED_TEXT),
        ("Caution", "Interim report."),
        ("Heading 1", "Methods"),
        ("Normal", "Terms were compared."),
        ("Caption", "Table 1. Counts at each step"),
        ("Heading 1", "Results"),
        ("Caption", "Table 2. Scores"),
        ("Note", TABLE_NOTE),
        ("Caption", "Figure 1. Bars"),
        ("Heading 1", "References"),
    ]
    counts, scores = document.tables
    assert [cell.text for cell in counts.columns[1].cells] == ["Count", "1,200", "1,000"]
    assert [cell.text for cell in scores.rows[200].cells] == [SANITIZED_TEXT, "50.0% (25.0–75.0)"]
    assert len(scores._tbl.xpath("w:tr[1]//w:tblHeader")) == 1 and len(scores.rows) == 201
    assert document.inline_shapes[0]._inline.docPr.get("descr") == SANITIZED_TEXT
    assert document.core_properties.title == f"MTI: 2024/25 {SANITIZED_TEXT}"


def test_html_report_is_self_contained_and_escapes_text(rf):
    page = html.fromstring(download_report(rf, "html").text)

    assert not page.xpath("//b | //script | //*[@href or @src]")
    assert page.xpath("//h2/text()") == ["Methods", "Results", "References"]
    assert page.xpath("//p[@class='finding']/text()") == [SANITIZED_TEXT]
    assert page.xpath("//p[@class='note']/text()") == [TABLE_NOTE]
    assert page.xpath("//figure/div[svg]/@aria-label") == [SANITIZED_TEXT]
    assert "font-family: Inter" in page.findtext(".//style")


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ('MTI: "2024" \r\n../x', "mti-2024-x-report"),
        ("???", "report"),
        ("Report on May", "report-on-may"),
        ("a" * 300, "a" * 60 + "-report"),
    ],
)
def test_file_name_is_made_from_the_title(rf, title, name):
    response = download_report(rf, "html", replace(REPORT, title=title, sections=[]))

    assert response["Content-Disposition"] == f'attachment; filename="{name}.html"'


def test_demo_report_says_that_its_data_is_invented(rf, settings):
    settings.DEMO = True
    report = replace(REPORT, sections=[], is_compact=True)

    document = docx.Document(io.BytesIO(download_report(rf, "docx", report).content))

    assert "invented" in document.paragraphs[2].text
    assert "invented" in download_report(rf, "html", report).text


def test_page_without_a_report_serves_none(rf):
    with pytest.raises(Http404):
        render_page(rf.get("/", {"download": "report.docx"}), "", {})
