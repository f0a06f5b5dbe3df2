import io
import json
import re

import pytest
from django.template import Context, Template
from lxml import etree
from python_calamine import CalamineWorkbook

from mtifl_eval.reporting.charts import (
    AXIS_COLOR,
    BACKGROUND_COLOR,
    GREY,
    GRID_COLOR,
    PALETTE,
    TEXT_COLOR,
    Chart,
)
from mtifl_eval.reporting.numbers import Format, Interval
from mtifl_eval.reporting.pages import render_page
from mtifl_eval.reporting.tables import Cell, Column, Table
from mtifl_eval.reporting.tags import render_table_body

UNSAFE_STRINGS = ["=1+1", " @SUM(A1)", "<script>alert(1)</script>", "bell\x07", "constructor"]
TABLE = Table(
    "t",
    "Scores",
    ["Name", Column("F1", Format.DECIMAL)],
    [[name, Cell(-0.25, url='/"x')] for name in UNSAFE_STRINGS],
)
SPEC = {
    "data": {"values": [{"name": name, "n": 1} for name in UNSAFE_STRINGS]},
    "mark": "bar",
    "encoding": {"y": {"field": "name"}, "x": {"field": "n", "type": "quantitative"}},
}


def download_element(rf, name):
    context = {"nested": [{"chart": Chart("c", "Chart", SPEC, "Bars", table=TABLE)}]}
    return render_page(rf.get("/", {"download": name}), "", context).getvalue()


def test_interval_is_one_cell_on_the_page_and_three_columns_in_the_download():
    columns = [
        Column("Recall", Format.PERCENT, has_interval=True),
        Column("Added", Format.COUNT, is_download_only=True),
    ]
    table = Table("t", "Scores", columns, [[Interval(0.5, 0.25, 0.75), 7], [None, 0]])

    assert [[cell.text for _, cell in row] for row in table.format_rows()] == [
        ["50.0% (25.0–75.0)"],
        ["–"],
    ]
    assert list(table.values()) == [
        ["Recall", "Recall, low", "Recall, high", "Added"],
        [0.5, 0.25, 0.75, 7],
        [None, None, None, 0],
    ]


def test_text_is_escaped_in_html_and_terminal_output():
    assert "<script>" not in render_table_body(TABLE)
    assert 'href="/&quot;x"' in render_table_body(TABLE)
    assert "\x07" not in TABLE.as_text()


def test_csv_escapes_formulas_but_not_negative_numbers(rf):
    lines = download_element(rf, "t.csv").decode("utf-8-sig").splitlines()

    assert lines[:3] == ["Name,F1", "'=1+1,-0.25", "' @SUM(A1),-0.25"]


def test_xlsx_stores_formulas_as_strings(rf):
    book = CalamineWorkbook.from_filelike(io.BytesIO(download_element(rf, "t.xlsx")))

    assert book.get_sheet_by_index(0, load_merged_cells=False).to_python()[1] == ["=1+1", -0.25]


def test_text_is_escaped_in_a_chart(rf):
    svg = etree.fromstring(download_element(rf, "c.svg"))

    assert "<script>alert(1)</script>" in list(svg.itertext())
    assert not svg.findall(".//{*}script")
    assert download_element(rf, "c.png").startswith(b"\x89PNG")


def test_list_table_escapes_labels_and_rows_once():
    template = Template(
        '{% list_table text "Size|num" "Action|hidden" caption=text %}'
        "<tr><td>{{ text }}</td></tr>{% endlist_table %}"
    )

    html = template.render(Context({"text": "<b>"}))

    assert html.count("&lt;b&gt;") == 3 and "<b>" not in html
    assert '<th scope="col" class="num">Size</th>' in html
    assert '<th scope="col"><span class="visually-hidden">Action</span></th>' in html


@pytest.mark.parametrize(
    ("row_count", "total", "expected"),
    [(20, 1234, "20 of 1,234; the download has all."), (11, None, "11 rows."), (10, 10, "")],
)
def test_table_states_its_length(row_count, total, expected):
    assert Table("t", "", ["N"], [[1]] * row_count, total=total).describe_length() == expected


def test_charts_are_served_together_and_only_at_the_fixed_widths(rf):
    charts = [Chart(key, "Chart", SPEC, "Bars") for key in "abc"]
    query = {"download": "charts.json", "chart": ["a:330", "b:1040", "c:331", "t:330"]}

    images = json.loads(render_page(rf.get("/", query), "", {"all": [charts, TABLE]}).content)

    widths = {name: etree.fromstring(svg).get("width") for name, svg in images.items()}
    assert widths == {"a:330": "330", "b:1040": "1040"}


def test_narrow_chart_wraps_labels_and_legend_and_has_distinct_percentages():
    names = ["Antineoplastic Combined Chemotherapy", "Journal of Applied Microbiology", "BMJ"]
    spec = {
        "data": {"values": [{"name": name, "share": 0.01} for name in names]},
        "mark": "bar",
        "encoding": {
            "y": {"field": "name"},
            "x": {"field": "share", "type": "quantitative", "axis": {"format": Format.PERCENT}},
            "color": {"field": "name"},
        },
    }
    chart = Chart("c", "Chart", spec, "Bars")

    texts = list(etree.fromstring(chart.render_svg(330)).itertext())

    assert {"Journal of Applied", "Microbiology", "0.0%", "1.0%"} <= set(texts)
    for width, column_count in [(330, 1), (1040, 3)]:
        encoding = json.loads(chart.serialize_spec(width))["encoding"]
        assert encoding["color"]["legend"]["columns"] == column_count


def test_svg_download_embeds_the_font(rf):
    svg = etree.fromstring(download_element(rf, "c.svg"))

    assert svg.findtext("{*}style").count("@font-face { font-family: Inter;") == 2


def test_dark_theme_replaces_each_chart_color(settings):
    css = (settings.ASSET_DIR / "static" / "css" / "reporting.css").read_text()
    colors = {*PALETTE, TEXT_COLOR, GRID_COLOR, AXIS_COLOR, BACKGROUND_COLOR} - {GREY}

    assert set(re.findall(r'\[fill="(.+?)"\]', css)) == colors
    assert set(re.findall(r'\[stroke="(.+?)"\]', css)) == colors


def test_inline_chart_is_hidden_from_screen_readers_which_get_its_alt_text(rf):
    chart = Chart("c", "Chart", SPEC, '"Bars"')

    page = Template("{% render_element chart %}").render(
        Context({"chart": chart, "request": rf.get("/")})
    )

    assert 'role="img" aria-label="&quot;Bars&quot;"' in page
    assert etree.fromstring(chart.render_svg()).get("aria-hidden") == "true"
