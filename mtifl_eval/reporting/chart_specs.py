"""Vega-Lite specifications that several pages share. Pass the result to `Chart` as `spec`."""

from collections.abc import Iterable, Sequence
from datetime import date

from mtifl_eval.reporting.chart_layout import Spec as Spec
from mtifl_eval.reporting.charts import BACKGROUND_COLOR, BLUE
from mtifl_eval.reporting.numbers import IntervalEstimate

# A y axis with one row for each `label`, in the order of the data.
LABEL_AXIS: Spec = {"field": "label", "type": "nominal", "sort": None, "title": None}


def build_interval_spec(
    rows: Iterable[tuple[str, IntervalEstimate]],
    x: Spec,
    *,
    point_size: int,
    y_axis: Spec,
) -> Spec:
    """Draw a point and a horizontal interval for each (label, estimate) in `rows`.

    `x` holds the title, scale and axis of the values. `y_axis` configures the labels' axis.
    """
    return {
        "data": {"values": [{"label": label, **_to_datum(estimate)} for label, estimate in rows]},
        "encoding": {"y": LABEL_AXIS | {"axis": y_axis}},
        "layer": build_interval_layers(x, {"value": point_size}),
    }


def build_interval_layers(x: Spec, point_size: Spec, **encoding: Spec) -> list[Spec]:
    """Return a line from the field `low` to `high` and a point at `value`, both with `encoding`."""
    x = {"type": "quantitative"} | x
    return [
        {
            "mark": {"type": "rule", "strokeWidth": 2, "color": BLUE},
            "encoding": {"x": x | {"field": "low"}, "x2": {"field": "high"}, **encoding},
        },
        {
            "mark": {"type": "circle", "opacity": 1},
            "encoding": {"x": x | {"field": "value"}, "size": point_size, **encoding},
        },
    ]


def build_trend_spec(
    points: Sequence[tuple[date, IntervalEstimate]],
    y: Spec,
    *,
    color: str = BLUE,
    hollow_months: Iterable[date] = (),
    extra_layers: Iterable[Spec] = (),
    interval_style: Spec | None = None,
    x: Spec | None = None,
) -> Spec:
    """Draw a line through each (month, estimate) in `points`, with vertical intervals.

    `y` holds the title, scale and axis of the values. `interval_style` overrides the intervals'
    mark properties, and `x` replaces the default scale and axis of the months.
    """
    months, hollow = [month for month, _ in points], set(hollow_months)
    month_span = (max(months) - min(months)).days // 30
    ticks = {"interval": "month", "step": 1 if month_span < 7 else 3 if month_span < 20 else 6}
    x = {"field": "month", "type": "temporal", "title": None} | (
        x
        or {
            "scale": {"type": "utc", "padding": 10},
            "axis": {"format": "%b %Y", "tickCount": ticks, "grid": False},
        }
    )
    y = {"type": "quantitative"} | y
    position = {"x": x, "y": y | {"field": "value"}}
    interval_mark = {"type": "rule", "color": color, "opacity": 0.3, "strokeWidth": 4}
    fill = {"condition": {"test": "datum.hollow", "value": BACKGROUND_COLOR}, "value": color}
    data = [{"month": month, "hollow": month in hollow, **_to_datum(it)} for month, it in points]
    return {
        "data": {"values": data},
        "layer": [
            {
                "mark": interval_mark | (interval_style or {}),
                "encoding": {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}},
            },
            {"mark": {"type": "line", "color": color}, "encoding": position},
            {
                "mark": {"type": "point", "stroke": color, "opacity": 1, "size": 24},
                "encoding": position | {"fill": fill},
            },
            *extra_layers,
        ],
    }


def build_reference_line(value: float, label: str, color: str, y: Spec) -> list[Spec]:
    """Return the layers of a dashed horizontal line at `value`, labelled at its right end."""
    y = {"type": "quantitative", "field": "at"} | y
    layer = {"data": {"values": [{"at": value}]}, "encoding": {"y": y}}
    text = {"type": "text", "text": label, "x": "width", "align": "left", "dx": 4, "fontSize": 11}
    return [
        layer | {"mark": {"type": "rule", "color": color, "strokeDash": [5, 4]}},
        layer | {"mark": text | {"color": color}},
    ]


def _to_datum(estimate: IntervalEstimate) -> Spec:
    return {"value": estimate.value, "low": estimate.low, "high": estimate.high}
