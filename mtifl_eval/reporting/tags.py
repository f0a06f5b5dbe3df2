"""Template tags that every template can use without `{% load %}`."""

from typing import Any

from django import template
from django.template.context import Context
from django.template.loader import render_to_string
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from mtifl_eval.reporting.charts import WIDTHS, Chart
from mtifl_eval.reporting.credits import REFERENCES, Paper
from mtifl_eval.reporting.numbers import format_value
from mtifl_eval.reporting.pages import CHART_BATCH_NAME, build_download_url
from mtifl_eval.reporting.tables import Cell, Column, Table, split_interval

register = template.Library()
register.filter("format_value", format_value)


@register.inclusion_tag("reporting/element.html", takes_context=True)
def render_element(
    context: Context, element: Table | Chart | None, level: int = 2
) -> dict[str, Any]:
    """Render a table or chart with its title and downloads. The view must use `render_page`."""
    return {
        "request": context.get("request"),
        "element": element,
        "chart": isinstance(element, Chart),
        "level": level,
    }


@register.simple_tag(takes_context=True, name="download_url")
def build_element_url(context: Context, element: Table | Chart, extension: str) -> str:
    return build_download_url(context["request"], f"{element.key}.{extension}")


@register.inclusion_tag("reporting/chart.html", takes_context=True)
def render_chart(context: Context, chart: Chart) -> dict[str, Any]:
    """Render the placeholder that reporting.js fills with the chart's image."""
    request = context["request"]
    url = build_download_url(request, CHART_BATCH_NAME)
    return {"request": request, "chart": chart, "url": url, "widths": WIDTHS}


@register.simple_block_tag(name="provenance")
def render_provenance(content: SafeString, *summary: str) -> SafeString:
    """Collapse where a result came from into one line: `{% provenance "Computed" date %}…`."""
    template = '<details class="provenance"><summary>{}</summary>{}</details>'
    return format_html(template, " ".join(map(str, summary)), content)


@register.simple_tag(name="credit")
def render_credit(paper: str, parts: str = "the method") -> SafeString:
    """Credit a paper in a footnote: `{% credit "roy" "Tables 3 and 4" %}`."""
    return format_html('<p class="footnote">After {}: {}.</p>', REFERENCES[Paper(paper)], parts)


@register.simple_block_tag(name="list_table")
def render_list_table(
    content: SafeString, *columns: str, caption: str = "", css_class: str = ""
) -> SafeString:
    """Wrap `<tr>` rows in a table: `{% list_table "Name" "Size|num" %}…`.

    Each of `columns` is a label, optionally followed by `|` and CSS classes. With the class
    `hidden`, only screen readers get the label. `caption` is also for screen readers only.
    """
    headers = [column.partition("|")[::2] for column in columns]
    context = {"rows": content, "headers": headers, "caption": caption, "css_class": css_class}
    return render_to_string("reporting/list_table.html", context)


@register.filter
def mark_interval(text: str) -> SafeString:
    """Style the brackets of a formatted estimate, as a table's cell does."""
    value, _, bounds = text.partition(" (")
    return _append_interval(escape(value), bounds and f"({bounds}")


def _append_interval(html: SafeString, interval: str) -> SafeString:
    return format_html('{} <span class="interval">{}</span>', html, interval) if interval else html


def _render_cell(column: Column, cell: Cell, has_links: bool) -> SafeString:
    text, interval = split_interval(cell)
    html = escape(text)
    if cell.bold:
        html = format_html("<strong>{}</strong>", html)
    if cell.tone:
        html = format_html('<span class="tag tag-{}">{}</span>', cell.tone, html)
    if cell.url and has_links:
        html = format_html('<a href="{}">{}</a>', cell.url, html)
    html = _append_interval(html, interval)
    return format_html('<td class="num">{}</td>' if column.format else "<td>{}</td>", html)


@register.simple_tag(name="table_body")
def render_table_body(table: Table, has_links: bool = True) -> SafeString:
    """Render the rows in Python, because a template takes several times as long per cell."""
    return format_html_join(
        "", "<tr>{}</tr>\n", ([_render_row(row, has_links)] for row in table.format_rows())
    )


def _render_row(row: list[tuple[Column, Cell]], has_links: bool) -> SafeString:
    return format_html("{}" * len(row), *(_render_cell(*pair, has_links) for pair in row))
