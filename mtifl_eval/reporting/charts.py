"""Vega-Lite charts, rendered on the server with a shared style."""

import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.conf import settings
from django.core.cache import caches

from mtifl_eval.reporting.chart_layout import LINE_HEIGHT, Spec, fit_spec
from mtifl_eval.reporting.renderer import render_image
from mtifl_eval.reporting.tables import Table, sanitize_text

# reporting.css maps each colour in this module to its replacement in the dark theme.
# Okabe and Ito's colours, darkened for a white page: distinct to colour-blind readers too.
BLUE, ORANGE, GREEN, PURPLE, SKY, RED, GREY = PALETTE = [
    "#1f5f99",
    "#d9822b",
    "#2a8c6d",
    "#a05c94",
    "#6fb1dd",
    "#b93a32",
    "#8a94a0",
]
TEXT_COLOR = "#3b4652"
GRID_COLOR = "#e9edf1"
AXIS_COLOR = "#c3cbd4"
BACKGROUND_COLOR = "white"
# The widths in pixels that a chart is laid out for. reporting.js requests the nearest.
WIDTHS = (330, 480, 640, 820, 1040)
DOCUMENT_WIDTH = 640
FONT_DIRECTORY = "static/fonts"  # under ASSET_DIR; importing this module must not need settings
FONT_FILES = {400: "inter-charts-regular.otf", 600: "inter-charts-semibold.otf"}
JAVASCRIPT_BUILTIN = re.compile(
    r"__\w+__|constructor|to(Locale)?String|[a-z]\w+(Of|Property|Enumerable)"
)

STYLE = {
    "font": "Inter, Helvetica, Arial, sans-serif",
    "background": BACKGROUND_COLOR,
    "aria": False,  # the chart is one image with alternative text
    "view": {"stroke": None, "continuousHeight": 240, "step": 30},
    "range": {"category": PALETTE},
    "scale": {"bandPaddingInner": 0.3},
    "mark": {"color": BLUE},
    "text": {"color": TEXT_COLOR, "fontSize": 12, "lineHeight": LINE_HEIGHT},
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "labelColor": TEXT_COLOR,
        "titleColor": TEXT_COLOR,
        "gridColor": GRID_COLOR,
        "domainColor": AXIS_COLOR,
        "tickColor": AXIS_COLOR,
    },
    "axisX": {"labelOverlap": True, "labelSeparation": 8, "titleLimit": {"expr": "width + 100"}},
    "legend": {"labelFontSize": 12, "labelColor": TEXT_COLOR},
}
DEMO_TITLE = {
    "text": "Demo: invented citations and simulated ratings",
    "orient": "bottom",
    "anchor": "end",
    "fontSize": 10,
    "offset": 10,
    "fontWeight": "normal",
    "color": TEXT_COLOR,
}


@dataclass(frozen=True)
class Chart:
    """A chart. Put user text only in the data values of `spec`, never in a field or expression.

    `spec` is a single or layered view, or a function that returns one for an image width.
    `fit_spec` sets its width, wraps its labels and legend, and accepts a `Format` for an axis.
    """

    key: str  # the download's file name, unique on its page
    title: str
    spec: Spec | Callable[[int], Spec]
    alt: str  # the image's alternative text
    note: str = ""
    table: Table | None = None  # the plotted values, shown in a collapsed section

    def serialize_spec(self, width: int = DOCUMENT_WIDTH) -> str:
        spec = sanitize_spec(self.spec(width) if callable(self.spec) else self.spec)
        overrides = spec.get("config", {})
        spec["config"] = STYLE | overrides
        for name in STYLE.keys() & overrides.keys():
            if isinstance(defaults := STYLE[name], dict):
                spec["config"][name] = defaults | overrides[name]
        if settings.DEMO:
            spec["title"] = DEMO_TITLE
        fit_spec(spec, width)
        return json.dumps(spec, default=str)

    def render_svg(self, width: int = DOCUMENT_WIDTH) -> str:
        """Return an SVG element for an HTML document, which supplies the font and `alt`."""
        svg = _render_cached(self.serialize_spec(width), "svg").decode()
        svg = svg.replace("<svg ", '<svg aria-hidden="true" ', 1)
        # Vega numbers the clip paths of every image from 1, and ids must be unique in a document.
        prefix = hashlib.sha256(svg.encode()).hexdigest()[:8]
        return re.sub(r'(<clipPath id="|clip-path="url\(#)', rf"\1chart-{prefix}-", svg)

    def render_svg_file(self) -> str:
        """Return an SVG document with the font embedded."""
        svg = _render_cached(self.serialize_spec(), "svg").decode()
        return svg.replace(">", f"><style>{build_font_css()}</style>", 1)

    def render_png(self, width: int = DOCUMENT_WIDTH) -> bytes:
        return _render_cached(self.serialize_spec(width), "png")


def _render_cached(spec: str, image_format: str) -> bytes:
    key = f"{image_format}-{hashlib.sha256(spec.encode()).hexdigest()}"
    if (image := caches["charts"].get(key)) is None:
        image = render_image(spec, image_format, settings.ASSET_DIR / FONT_DIRECTORY)
        caches["charts"].set(key, image, None)
    return image


@cache
def build_font_css() -> str:
    """Return the @font-face rules that embed the font in a self-contained file."""
    rules = []
    for weight, name in FONT_FILES.items():
        data = b64encode((settings.ASSET_DIR / FONT_DIRECTORY / name).read_bytes()).decode()
        source = f"url(data:font/otf;base64,{data})"
        rules.append(f"@font-face {{ font-family: Inter; font-weight: {weight}; src: {source}; }}")
    return "\n".join(rules)


def sanitize_spec(value: Any) -> Any:
    """Copy `value`, altering what breaks Vega: invalid XML characters and JavaScript built-ins."""
    if isinstance(value, dict):
        return {key: sanitize_spec(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [sanitize_spec(each) for each in value]
    if isinstance(value, str):
        return f"{value} " if JAVASCRIPT_BUILTIN.fullmatch(value) else sanitize_text(value)
    return value
