"""The stacked bars of answers and the forest plot.

Rows are positioned in pixels and labelled by text marks, because an axis has no group headings.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from metrics.rating_results import descriptions, tables
from metrics.stats.analysis_types import Analysis, AnalysisCell, ArmVerdict, RatingDistribution
from mtifl_eval.reporting.chart_layout import PADDING, Spec, estimate_text_width
from mtifl_eval.reporting.chart_specs import build_interval_layers
from mtifl_eval.reporting.charts import (
    AXIS_COLOR,
    BACKGROUND_COLOR,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    SKY,
    TEXT_COLOR,
    Chart,
)
from mtifl_eval.reporting.numbers import Format, format_percent

# In pixels. Below MIN_WIDE_WIDTH, a row's name and annotation are above it instead of beside it.
MIN_WIDE_WIDTH = 600
ROW_HEIGHT, HEADING_HEIGHT, NAME_HEIGHT = 26, 26, 17
COLUMN_GAP = 14
MIN_LABELLED_SEGMENT_WIDTH = 42
# The fill of each point of the scale, and a text colour that is legible on that fill.
FILLS = [BLUE, SKY, AXIS_COLOR, ORANGE, RED]
TEXT_COLORS = [BACKGROUND_COLOR, "black", TEXT_COLOR, "black", BACKGROUND_COLOR]
VERDICT_COLORS = {ArmVerdict.BETTER: GREEN, ArmVerdict.NOT_WORSE: GREEN, ArmVerdict.WORSE: RED}
Y_POSITION = {"field": "y", "type": "quantitative", "scale": None, "axis": None}


class RowLabel(NamedTuple):
    group: str
    name: str
    annotation: str


class RowLayout(NamedTuple):
    row_centers: list[float]
    x_range: tuple[int, int]
    height: int
    label_layers: list[Spec]


def build_likert_chart(
    key: str, title: str, analysis: Analysis, distributions: Sequence[RatingDistribution]
) -> Chart | None:
    if not distributions:
        return None
    best, *_, worst = analysis.scale_labels
    return Chart(
        key,
        title,
        partial(_build_likert_spec, analysis, distributions),
        alt=f"Stacked bars of the answers for each arm, from {best} to {worst}.",
        note=tables.describe_satisfied(analysis),
        table=tables.build_distribution_table(f"{key}-numbers", analysis, distributions),
    )


def _build_likert_spec(
    analysis: Analysis, distributions: Sequence[RatingDistribution], width: int
) -> Spec:
    labels = [
        RowLabel(
            ": ".join(filter(None, [item.journal, analysis.questions[item.question]])),
            item.arm,
            f"{format_percent(item.satisfied)} satisfied",
        )
        for item in distributions
    ]
    layout = _position_rows(labels, width)
    min_proportion = MIN_LABELLED_SEGMENT_WIDTH / (layout.x_range[1] - layout.x_range[0])
    bars: list[Spec] = []
    for y, distribution in zip(layout.row_centers, distributions, strict=True):
        proportions = [count / distribution.ratings for count in distribution.counts]
        edges = list(accumulate(proportions, initial=0))
        bars += [
            {
                "y": y,
                "answer": analysis.scale_labels[point],
                "start": edges[point],
                "end": edges[point + 1],
                "middle": edges[point] + proportion / 2,
                "text": format_percent(proportion) if proportion >= min_proportion else "",
                "text_color": TEXT_COLORS[point],
            }
            for point, proportion in enumerate(proportions)
            if proportion
        ]
    x = {"type": "quantitative", "axis": None, "scale": {"domain": [0, 1], "range": layout.x_range}}
    color = {
        "field": "answer",
        "scale": {"domain": analysis.scale_labels, "range": FILLS},
        "legend": {"symbolType": "square"},
    }
    bar_mark = {"type": "bar", "height": ROW_HEIGHT - 5, "orient": "horizontal"}
    bar_mark |= {"stroke": BACKGROUND_COLOR}
    layers = [
        _build_layer(bars, bar_mark, x=x | {"field": "start"}, x2={"field": "end"}, color=color),
        _build_layer(
            bars,
            {"type": "text", "fontSize": 11},
            x=x | {"field": "middle"},
            text={"field": "text"},
            fill={"field": "text_color", "scale": None},
        ),
    ]
    return {"height": layout.height, "layer": layers + layout.label_layers}


def build_forest_plot(analysis: Analysis, cells: Sequence[AnalysisCell]) -> Chart | None:
    cells = [cell for cell in cells if cell.difference is not None]
    if not cells:
        return None
    order = list(analysis.questions)
    cells.sort(key=lambda cell: (analysis.arms.index(cell.arm or ""), order.index(cell.question)))
    return Chart(
        "forest-plot",
        f"How much better or worse than {analysis.reference}",
        partial(_build_forest_spec, analysis, cells),
        alt="Each difference with its 95% interval. The table of differences gives the numbers.",
        note="Lines are 95% intervals. The dashed line is the margin: an arm may be "
        f"{analysis.margin:g} points worse and still be good enough.",
    )


def _build_forest_spec(analysis: Analysis, cells: Sequence[AnalysisCell], width: int) -> Spec:
    labels = [
        RowLabel(
            f"{cell.arm}: {analysis.questions[cell.question]}",
            cell.journal or tables.ALL_JOURNALS,
            descriptions.abbreviate_verdict(cell),
        )
        for cell in cells
    ]
    layout = _position_rows(labels, width)
    rows: list[Spec] = [
        {
            "y": y,
            "value": cell.difference,
            "low": cell.ci[0] if cell.ci else cell.difference,
            "high": cell.ci[1] if cell.ci else cell.difference,
            "color": VERDICT_COLORS.get(cell.verdict, TEXT_COLOR) if cell.verdict else BLUE,
            "size": 55 if cell.journal else 130,
        }
        for y, cell in zip(layout.row_centers, cells, strict=True)
    ]
    limit = 1.1 * max(analysis.margin, *(max(-row["low"], row["high"]) for row in rows))
    title = "← Better  ·  Difference in points  ·  Worse →"
    axis = {"title": title, "grid": False, "tickCount": 6, "format": Format.DECIMAL}
    scale = {"domain": [-limit, limit], "nice": False, "range": layout.x_range}
    x = {"type": "quantitative", "axis": axis, "scale": scale}
    size = {"field": "size", "type": "quantitative", "scale": None}
    # A segment in each row, so that no line crosses a label.
    segment: Spec = {"type": "rule", "yOffset": -ROW_HEIGHT / 2, "y2Offset": ROW_HEIGHT / 2}
    lines: list[tuple[float, Spec]] = [
        (0, {"color": GREY}),
        (analysis.margin, {"color": RED, "strokeDash": [3.25, 3.25]}),
    ]
    layers = [
        _build_layer(
            [{"y": y, "at": position} for y in layout.row_centers],
            segment | style,
            x=x | {"field": "at"},
            y2={"field": "y"},
        )
        for position, style in lines
    ]
    intervals = build_interval_layers(x, size, color={"field": "color", "scale": None})
    layers.append({"data": {"values": rows}, "encoding": {"y": Y_POSITION}, "layer": intervals})
    return {"height": layout.height + 4, "layer": layers + layout.label_layers}


def _position_rows(labels: Sequence[RowLabel], image_width: int) -> RowLayout:
    """Position a row for each of `labels`, under a heading wherever the group changes."""
    width, is_wide = image_width - 2 * PADDING, image_width >= MIN_WIDE_WIDTH
    annotation_width = estimate_text_width([label.annotation for label in labels]) + COLUMN_GAP
    name_width = width - annotation_width
    if is_wide:
        name_width = min(estimate_text_width([label.name for label in labels]) + 8, width // 3)
    headings: list[Spec] = []
    rows: list[Spec] = []
    row_centers, height = [], 0
    for index, label in enumerate(labels):
        if not index or label.group != labels[index - 1].group:
            height += HEADING_HEIGHT if index else NAME_HEIGHT + 3
            headings.append({"y": height - 10, "group": label.group})
        height += ROW_HEIGHT if is_wide else ROW_HEIGHT + NAME_HEIGHT
        row_centers.append(center := height - ROW_HEIGHT / 2)
        rows.append({"y": center if is_wide else center - NAME_HEIGHT - 3, **label._asdict()})

    def build_text_layer(data: list[Spec], field: str, x: int, **style: object) -> Spec:
        mark = {"type": "text", "align": "left", **style}
        return _build_layer(data, mark, x={"value": x}, text={"field": field})

    layers = [
        build_text_layer(headings, "group", 0, fontWeight=600, limit=width),
        build_text_layer(rows, "name", 0, limit=name_width),
        build_text_layer(rows, "annotation", width, align="right"),
    ]
    x_range = (name_width + COLUMN_GAP, width - annotation_width) if is_wide else (0, width)
    return RowLayout(row_centers, x_range, height, layers)


def _build_layer(rows: list[Spec], mark: Spec, **encoding: Spec) -> Spec:
    return {"data": {"values": rows}, "mark": mark, "encoding": {"y": Y_POSITION, **encoding}}
