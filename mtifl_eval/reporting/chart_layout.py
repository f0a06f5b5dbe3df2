"""Lays out a Vega-Lite specification for an image of a given width.

Vega-Lite fits the plot to the width, but it wraps neither the labels of an axis nor a legend.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from mtifl_eval.reporting.numbers import Format

Spec = dict[str, Any]

# In pixels.
PADDING = 4
CHARACTER_WIDTH = 6.6  # the mean for Inter at 12 px, rounded up
LINE_HEIGHT = 13
LABEL_PADDING = 8
NUMBER_AXIS_WIDTH = 60
# Vega measures overflow before it narrows the plot, so it underestimates that of a bar's label.
VALUE_LABEL_PADDING = 22
LEGEND_SYMBOL_WIDTH = 18
LEGEND_COLUMN_PADDING = 12
LEGEND_ROW_HEIGHT = 17

MAX_LABEL_FRACTION = 0.42  # of the image's width
# A format without a precision shows as many decimals as the distance between the ticks needs.
AXIS_FORMATS: dict[str, str] = {
    Format.COUNT: ",d",
    Format.PERCENT: "%",
    Format.DECIMAL: ",f",
    Format.DIFFERENCE: "+,f",
}


def fit_spec(spec: Spec, width: int) -> None:
    """Modify `spec`, a single or layered view, so that its image is `width` pixels wide."""
    padding = dict.fromkeys(("top", "right", "bottom", "left"), PADDING)
    spec |= {"width": width, "padding": padding}
    spec["autosize"] = {"type": "fit-x", "contains": "padding"}
    if _has_value_labels(spec):
        padding["right"] += VALUE_LABEL_PADDING
    label_width = 0
    for channel, rows in _iter_channels(spec, "y"):
        is_discrete = channel.get("type", "nominal") in ("nominal", "ordinal")
        if is_discrete and channel.get("axis", {}) is not None:
            label_width = _wrap_labels(channel, _list_labels(channel, rows), width)
    for channel, _ in _iter_channels(spec, "x", "y"):
        _set_number_format(channel.get("axis") or {})
    has_axis = any(channel.get("axis", {}) is not None for channel, _ in _iter_channels(spec, "y"))
    legend_width = width - 2 * PADDING - (NUMBER_AXIS_WIDTH if has_axis and not label_width else 0)
    for channel, rows in _iter_channels(spec, "color", "fill", "stroke", "shape"):
        if channel.get("scale", {}) is not None and channel.get("legend", {}) is not None:
            layout = _build_legend_layout(_list_labels(channel, rows), legend_width)
            channel["legend"] = channel.get("legend", {}) | layout | {"legendX": -label_width}
            # Vega leaves no room for a legend that is positioned by coordinates.
            padding["top"] = max(padding["top"], PADDING - layout["legendY"])


def estimate_text_width(labels: Sequence[str]) -> int:
    """Return the width of the longest of `labels`. Capital letters are about a third wider."""
    lengths = (len(label) + sum(map(str.isupper, label)) / 3 for label in labels)
    return math.ceil(CHARACTER_WIDTH * max(lengths, default=0))


def _has_value_labels(spec: Spec) -> bool:
    """Return whether a layer draws text to the right of a position that depends on the data."""
    mark, x = spec.get("mark"), spec.get("encoding", {}).get("x", {})
    if isinstance(mark, dict) and mark.get("align") == "left":
        return "x" not in mark and "value" not in x
    return any(map(_has_value_labels, spec.get("layer", ())))


def _iter_channels(
    spec: Spec, *names: str, rows: Sequence[Spec] = ()
) -> Iterator[tuple[Spec, Sequence[Spec]]]:
    """Yield each definition of the channels `names` that has a field, with its layer's data."""
    rows = spec.get("data", {}).get("values", rows)
    for name in names:
        if "field" in (channel := spec.get("encoding", {}).get(name, {})):
            yield (
                channel,
                rows or [row for layer in spec.get("layer", ()) for row in _get_rows(layer)],
            )
    for layer in spec.get("layer", ()):
        yield from _iter_channels(layer, *names, rows=rows)


def _get_rows(spec: Spec) -> list[Spec]:
    return spec.get("data", {}).get("values", [])


def _list_labels(channel: Spec, rows: Sequence[Spec]) -> list[str]:
    values = channel.get("scale", {}).get("domain") or (row.get(channel["field"]) for row in rows)
    return list(dict.fromkeys(str(value) for value in values if value is not None))


def _wrap_labels(channel: Spec, labels: Sequence[str], width: int) -> int:
    """Wrap long labels of a y axis to two lines, truncate the rest, and return the axis's width."""
    limit = min(estimate_text_width(labels) + 12, round(width * MAX_LABEL_FRACTION))
    line_length = int(limit / CHARACTER_WIDTH)
    is_wrapped = f"test(/^(?=.{{{line_length + 1}}}).{{1,{line_length}}} /, datum.label)"
    lines = f"split(replace(datum.label, /^(.{{1,{line_length}}}) /, '$1\\n'), '\\n')"
    extent = limit + LABEL_PADDING
    wrapping = {
        "labelExpr": f"{is_wrapped} ? {lines} : datum.label",
        "labelOffset": {"expr": f"{is_wrapped} ? {-LINE_HEIGHT / 2} : 0"},
    }
    axis = channel.get("axis", {})
    channel["axis"] = (axis if "labelExpr" in axis else axis | wrapping) | {
        "labelLineHeight": LINE_HEIGHT,
        "labelLimit": limit,
        "labelPadding": LABEL_PADDING,
        "ticks": False,
        "minExtent": extent,
    }
    return extent


def _set_number_format(axis: Spec) -> None:
    if isinstance(name := axis.get("format"), str):
        axis["format"] = "%" if name.endswith("%") else AXIS_FORMATS.get(name, name)
        if axis["format"] == ",d":
            axis.setdefault("tickMinStep", 1)


def _build_legend_layout(labels: Sequence[str], width: int) -> Spec:
    """Position a legend above the plot, in as many columns as fit in `width`."""

    def measure_columns(count: int) -> int:
        text_width = sum(estimate_text_width(labels[index::count]) for index in range(count))
        return text_width + count * LEGEND_SYMBOL_WIDTH + (count - 1) * LEGEND_COLUMN_PADDING

    counts = range(len(labels), 1, -1)
    column_count = next((count for count in counts if measure_columns(count) <= width), 1)
    return {
        "orient": "none",
        "direction": "horizontal",
        "title": None,
        "columns": column_count,
        "columnPadding": LEGEND_COLUMN_PADDING,
        "rowPadding": LEGEND_ROW_HEIGHT - LINE_HEIGHT,
        "labelLimit": width - LEGEND_SYMBOL_WIDTH,
        "legendY": -12 - LEGEND_ROW_HEIGHT * math.ceil(len(labels) / column_count),
    }
