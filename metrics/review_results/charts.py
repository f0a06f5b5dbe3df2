"""The charts of a review's results."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from metrics.stats.intervals import Estimate
from mtifl_eval.reporting.chart_specs import LABEL_AXIS, Spec, build_interval_spec
from mtifl_eval.reporting.charts import BLUE, PALETTE, SKY, Chart
from mtifl_eval.reporting.numbers import Format, format_percent, format_value

_PERCENT_AXIS = {"format": Format.PERCENT, "tickCount": 5}
_VALUE_LABELS = {
    "mark": {"type": "text", "align": "left", "dx": 4},
    "encoding": {"text": {"field": "text"}},
}


def build_rate_chart(
    key: str, title: str, rows: Sequence[tuple[str, Estimate]], x_title: str = "Share of citations"
) -> Chart:
    x = {"title": x_title, "axis": _PERCENT_AXIS}
    return Chart(
        key,
        title,
        build_interval_spec(rows, x, point_size=90, y_axis={}),
        alt=f"{title}: {', '.join(f'{name} {format_percent(it.value)}' for name, it in rows)}.",
        note="Lines are 95% intervals.",
    )


def describe_shares(shares: Mapping[str, float]) -> str:
    return ", ".join(f"{label} {format_percent(share)}" for label, share in shares.items())


def _build_color_encoding(names: Sequence[str], colors: Sequence[str]) -> Spec:
    scale = {"domain": list(names), "range": list(colors)}
    return {"field": "series", "title": None, "scale": scale}


def _build_labelled_scale(values: Sequence[Mapping[str, Any]]) -> Spec:
    """Return a scale that leaves room for the label of the longest bar."""
    return {"domain": [0, 1.2 * max(each["value"] for each in values) or 1], "nice": False}


def build_share_bars_spec(shares: Mapping[str, float]) -> Spec:
    """Draw a labelled bar for each of `shares`."""
    values = [
        {"label": label, "value": share, "text": format_percent(share)}
        for label, share in shares.items()
    ]
    x: Spec = {"field": "value", "type": "quantitative", "title": None, "axis": _PERCENT_AXIS}
    x["scale"] = _build_labelled_scale(values)
    return {
        "data": {"values": values},
        "encoding": {"y": LABEL_AXIS, "x": x},
        "layer": [{"mark": "bar"}, _VALUE_LABELS],
    }


def build_paired_bars_spec(rows: Iterable[Sequence[Any]], names: Sequence[str]) -> Spec:
    """Draw a dark and a light bar, as in Roy's figures, for each (label, mean, mean) in `rows`."""
    values = [
        {"label": label, "series": name, "value": mean, "text": format_value(mean, Format.DECIMAL)}
        for label, *means in rows
        for name, mean in zip(names, means, strict=True)
    ]
    x = {"field": "value", "type": "quantitative", "title": "Headings per citation"}
    return {
        "data": {"values": values},
        "height": {"step": 15},
        "encoding": {
            "y": LABEL_AXIS,
            "yOffset": {"field": "series", "sort": list(names)},
            "x": {**x, "axis": {"tickCount": 4}, "scale": _build_labelled_scale(values)},
        },
        "layer": [
            {"mark": "bar", "encoding": {"color": _build_color_encoding(names, [BLUE, SKY])}},
            _VALUE_LABELS,
        ],
    }


def build_stacked_shares_spec(
    rows: Sequence[tuple[str, dict[str, float]]], colors: Sequence[str] = PALETTE
) -> Spec:
    """Draw a stacked bar for each (label, shares by series name) in `rows`."""
    names = list(rows[0][1])
    values = [
        {"label": label, "series": name, "order": order, "value": value}
        for label, shares in rows
        for order, (name, value) in enumerate(shares.items())
        if value
    ]
    scale = {"scale": {"domain": [0, 1]}, "axis": _PERCENT_AXIS, "title": None}
    return {
        "data": {"values": values},
        "height": {"step": 32},
        "mark": "bar",
        "encoding": {
            "y": LABEL_AXIS,
            "x": {"field": "value", "type": "quantitative", **scale},
            "color": _build_color_encoding(names, colors[: len(names)]),
            "order": {"field": "order"},
        },
    }
