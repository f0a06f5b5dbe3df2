from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from metrics.comparisons import system_tables
from metrics.comparisons.tables import get_interval
from metrics.scoring.names import (
    COUNT_LABELS,
    DELETION_REASONS,
    MAIN_REMOVAL_GROUPS,
    MISS_KINDS,
    REMOVAL_GROUPS,
)
from metrics.scoring.report_types import (
    PooledSummary,
    RankingSummary,
    ReasonSummary,
    Report,
    get_level,
)
from metrics.scoring.summaries import list_removal_shares
from metrics.stats.intervals import Estimate
from mtifl_eval.reporting.chart_specs import LABEL_AXIS, build_interval_spec, build_trend_spec
from mtifl_eval.reporting.charts import BLUE, GREEN, GREY, ORANGE, RED, Chart
from mtifl_eval.reporting.numbers import Format, format_percent, format_value

COUNT_COLORS = {
    "suggested": GREY,
    "final": BLUE,
    "retained": GREEN,
    "removed": RED,
    "added": ORANGE,
}
PERCENT_AXIS = {"format": Format.PERCENT, "tickCount": 5}
F1_AXIS = {"title": "F1, with its 95% interval", "scale": {"zero": False}, "axis": PERCENT_AXIS}


def _build_bar_chart(
    key: str, title: str, bars: Sequence[tuple[str, Any, str]], kind: Format, step: int = 32
) -> Chart:
    """Draw each (label, value, colour) in `bars`. A bar shows its value, so there is no axis."""
    rows = [
        {"label": label, "value": value, "color": color, "text": format_value(value, kind)}
        for label, value, color in bars
    ]
    # The margin is room for the longest bar's text, even on a phone.
    scale = {"domain": [0, 1.3 * (max(value for _, value, _ in bars) or 1)], "nice": False}
    spec = {
        "data": {"values": rows},
        "height": {"step": step},
        "encoding": {
            "y": LABEL_AXIS | {"axis": {"ticks": False, "domain": False, "labelPadding": 8}},
            "x": {"field": "value", "type": "quantitative", "axis": None, "scale": scale},
        },
        "layer": [
            {
                "mark": {"type": "bar", "height": 20, "cornerRadiusEnd": 3},
                "encoding": {"color": {"field": "color", "scale": None}},
            },
            {
                "mark": {"type": "text", "align": "left", "dx": 5},
                "encoding": {"text": {"field": "text"}},
            },
        ],
    }
    return Chart(key, title, spec, "Bars: " + "; ".join(f"{r['label']} {r['text']}" for r in rows))


def build_counts_chart(level: PooledSummary) -> Chart:
    bars = [(COUNT_LABELS[key], level.get(key), color) for key, color in COUNT_COLORS.items()]
    return _build_bar_chart("counts-chart", "Headings", bars, Format.COUNT)


def build_removal_groups_chart(summary: ReasonSummary) -> Chart:
    """`summary` must have a removed heading."""
    bars = [
        (share.label, share.value, BLUE if share.key in MAIN_REMOVAL_GROUPS else GREY)
        for share in list_removal_shares(summary)
    ]
    return _build_bar_chart(
        "removed-chart", "Removed headings, by reason", bars, Format.PERCENT, 44
    )


def _build_shares_chart(
    key: str, title: str, counts: Mapping[str, int], labels: Mapping[str, tuple[str, str]]
) -> Chart:
    total = sum(counts.values())
    bars = [(labels[name][0], count / total, BLUE) for name, count in counts.items()]
    return _build_bar_chart(key, title, bars, Format.PERCENT)


def build_reasons_chart(counts: Mapping[str, int]) -> Chart:
    """`counts` has the removed headings by reason, and is not all zero."""
    ordered = {key: counts[key] for group in REMOVAL_GROUPS.values() for key in group.reasons}
    return _build_shares_chart("deleted-chart", "Share of each reason", ordered, DELETION_REASONS)


def build_major_topics_chart(counts: Mapping[str, int]) -> Chart:
    """`counts` has the added major topics by kind, and is not all zero."""
    title = "Added major topics, by nearest suggestion"
    return _build_shares_chart("missed-chart", title, counts, MISS_KINDS)


def build_f1_chart(title: str, summaries: Sequence[tuple[str, PooledSummary]]) -> Chart:
    rows = [(name, get_interval(summary, "f1")) for name, summary in summaries]
    spec = build_interval_spec(rows, F1_AXIS, point_size=70, y_axis={"grid": True})
    return Chart("f1-chart", title, spec, f"{title}, with 95% intervals. The table has the values.")


def build_trend_chart(months: Sequence[tuple[date, Estimate]]) -> Chart:
    x = {"timeUnit": "utcyearmonth", "axis": {"tickCount": 6}}
    style = {"opacity": 0.45, "strokeWidth": 2}
    spec = build_trend_spec(months, F1_AXIS, interval_style=style, x=x)
    return Chart("f1-chart", "F1 by month", spec, alt="F1 by month. The table has the values.")


def build_levels_chart(summary: Report) -> Chart:
    summaries = [
        (label, level)
        for name, label in system_tables.EXACT_LEVELS.items()
        if (level := get_level(summary["levels"], name)) and level["f1"] is not None
    ]
    return build_f1_chart("F1 at each level", summaries)


def build_curve_chart(ranking: RankingSummary) -> Chart:
    best = ranking["best_cut_off"]
    label = f"{system_tables.format_cut_off(best['cut_off'])}, with F1 {format_percent(best['f1'])}"
    axis = {"type": "quantitative", "scale": {"domain": [0, 1]}, "axis": PERCENT_AXIS}
    spec = {
        "encoding": {
            "x": axis | {"field": "recall", "title": "Recall"},
            "y": axis | {"field": "precision", "title": "Precision"},
        },
        "layer": [
            {
                "data": {"values": ranking["curve"]},
                "mark": "line",
                "encoding": {"order": {"field": "suggested"}},
            },
            {
                "data": {"values": [best]},
                "mark": {"type": "circle", "size": 90, "color": ORANGE, "opacity": 1},
            },
        ],
    }
    return Chart(
        "curve",
        "Precision against recall, as the threshold falls",
        spec,
        alt=f"The precision-recall curve. The best threshold is {label}.",
        note=f"The dot is the best threshold: {label}. Expect a little less on other citations.",
        table=system_tables.build_curve_table(ranking),
    )
