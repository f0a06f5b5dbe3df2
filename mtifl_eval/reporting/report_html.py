"""Writes a report as one self-contained HTML file."""

import re

from django.template.loader import render_to_string

from mtifl_eval.reporting.charts import build_font_css
from mtifl_eval.reporting.report import Report
from mtifl_eval.reporting.report_blocks import SOFTWARE, FigureRow, list_blocks

CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def render_html(report: Report) -> str:
    blocks = [
        (block, [(it, it.chart.render_svg(block.chart_width)) for it in block.figures])
        if isinstance(block, FigureRow)
        else (block, [])
        for block in list_blocks(report)
    ]
    context = {"report": report, "blocks": blocks, "software": SOFTWARE, "font": build_font_css()}
    return CONTROL_CHARACTERS.sub(" ", render_to_string("reporting/report.html", context))
