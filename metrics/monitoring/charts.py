import math
from collections.abc import Sequence
from typing import Any

from metrics.monitoring.measures import F1, RATING, MeasureSummary, ScorePoint
from metrics.monitoring.models import DashboardSnapshot, Flag, StatusLevel
from metrics.stats.intervals import MIN_CITATIONS_FOR_INTERVAL, Z_95
from metrics.stats.windows import MIN_CITATIONS
from mtifl_eval.reporting.chart_specs import build_reference_line, build_trend_spec
from mtifl_eval.reporting.charts import BLUE, GREEN, GREY, ORANGE, RED, TEXT_COLOR, Chart
from mtifl_eval.reporting.numbers import Format, format_value
from mtifl_eval.reporting.tables import Column, Table

TREND_HEIGHT = 200
STATUS_COLORS = {
    StatusLevel.DROPPING: (RED, "triangle-down"),
    StatusLevel.LOW: (ORANGE, "diamond"),
    StatusLevel.UNCLEAR: (GREY, "circle"),
    StatusLevel.ABOVE: (BLUE, "circle"),
    StatusLevel.GOOD: (GREEN, "triangle-up"),
}


def build_f1_chart(points: Sequence[ScorePoint], floor: float) -> Chart | None:
    return _build_trend_chart("f1-trend", "F1 by month", points, "F1", F1.format, floor=floor)


def build_satisfaction_chart(points: Sequence[ScorePoint]) -> Chart | None:
    return _build_trend_chart(
        "satisfaction",
        "Raters satisfied, by month",
        points,
        "Answers that agree",
        Format.PERCENT,
        color=GREEN,
        note="Weighted by each citation's chance of selection.",
    )


def build_rating_chart(points: Sequence[ScorePoint], floor: float) -> Chart | None:
    return _build_trend_chart(
        "rating-trend",
        "Mean rating by month",
        points,
        "Mean rating (1 is best)",
        RATING.format,
        floor=floor,
        color=GREEN,
        scale={"domain": [1, 5], "reverse": True},
        note="Each rater's leniency is taken out.",
    )


def build_evidence_chart(flag: Flag) -> Chart | None:
    measure = flag.journal_measure
    return _build_trend_chart(
        "evidence",
        "The months that raised it",
        flag.evidence.months,
        measure.label,
        measure.format,
        floor=flag.evidence.floor,
        scale={"zero": False, "reverse": measure is RATING},
    )


def _build_trend_chart(
    key: str,
    title: str,
    points: Sequence[ScorePoint],
    label: str,
    format: Format,
    *,
    floor: float | None = None,
    color: str = BLUE,
    scale: dict[str, Any] | None = None,
    note: str = "",
) -> Chart | None:
    known = [each for each in points if each.value is not None]
    if not known:
        return None
    axis = {"format": format, "tickCount": 5}
    y = {"title": label, "scale": scale or {"zero": False}, "axis": axis}
    sparse_months = [each.month for each in known if each.citations < MIN_CITATIONS_FOR_INTERVAL]
    spec = build_trend_spec(
        [(each.month, each) for each in known],
        y,
        color=color,
        hollow_months=sparse_months,
        extra_layers=[] if floor is None else build_reference_line(floor, "Floor", RED, y),
    )
    has_intervals = any(each.low is not None for each in known)
    value_column = Column(label, format, has_interval=has_intervals)
    columns: list[Column | str] = ["Month", Column("Citations", Format.COUNT), value_column]
    rows = [[f"{it.month:%Y-%m}", it.citations, it if has_intervals else it.value] for it in known]
    if sparse_months:
        note = f"A hollow point has under {MIN_CITATIONS_FOR_INTERVAL} citations. {note}".strip()
    if has_intervals:
        note = f"Bars are 95% intervals. {note}".strip()
    first, last = known[0], known[-1]
    return Chart(
        key,
        title,
        spec | {"height": TREND_HEIGHT},
        alt=f"{label}: from {format_value(first.value, format)} in {first.month:%B %Y} "
        f"to {format_value(last.value, format)} in {last.month:%B %Y}.",
        note=note,
        table=Table(f"{key}-numbers", title, columns, rows),
    )


def build_funnel_chart(dashboard: DashboardSnapshot, summary: MeasureSummary) -> Chart | None:
    centre = summary.year.value
    if not dashboard.funnel or centre is None:
        return None
    min_count, max_count = MIN_CITATIONS * 0.9, max(n for n, _, _ in dashboard.funnel) * 1.5
    limits = []
    for step in range(31):
        n = min_count * (max_count / min_count) ** (step / 30)
        # For citations spread evenly over the 12 months.
        half_width = Z_95 * math.sqrt(summary.citation_variance / n + summary.month_variance / 12)
        low, high = max(0, centre - half_width), min(1, centre + half_width)
        limits.append({"n": n, "low": low, "high": high})
    x = {
        "field": "n",
        "type": "quantitative",
        "title": "Citations compared in 12 months",
        "scale": {"type": "log", "nice": False},
        "axis": {
            "grid": False,
            "format": Format.COUNT,
            "values": [each * 10**power for power in range(1, 7) for each in (1, 2, 5)],
        },
    }
    axis = {"format": Format.PERCENT, "tickCount": 5}
    y = {"type": "quantitative", "title": "F1", "scale": {"zero": False}, "axis": axis}
    statuses = [each for each in STATUS_COLORS if any(each == row[2] for row in dashboard.funnel)]
    status = {"field": "status", "type": "nominal", "title": None}
    domain = [each.label for each in statuses]
    colors, shapes = zip(*(STATUS_COLORS[each] for each in statuses), strict=True)
    labels = dict(StatusLevel.choices)
    # Flagged journals are drawn last, on top.
    points = sorted(dashboard.funnel, key=lambda row: -row[2])
    spec = {
        "height": 230,
        "layer": [
            {
                "data": {"values": limits},
                "mark": {"type": "area", "color": GREY, "opacity": 0.18},
                "encoding": {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}},
            },
            {
                "data": {"values": [{"n": n, "f1": f, "status": labels[s]} for n, f, s in points]},
                "mark": {
                    "type": "point",
                    "filled": True,
                    "size": 90 if len(points) < 40 else 22,
                    "opacity": 0.85,
                },
                "encoding": {
                    "x": x,
                    "y": y | {"field": "f1"},
                    "color": status | {"scale": {"domain": domain, "range": colors}},
                    "shape": status | {"scale": {"domain": domain, "range": shapes}},
                },
            },
            *build_reference_line(centre, "All", TEXT_COLOR, y),
            *build_reference_line(summary.floor, "Floor", RED, y),
        ],
    }
    return Chart(
        "funnel",
        "Each journal's F1 against its size",
        spec,
        alt=f"Funnel plot of {summary.judged_count:,} journals. "
        "The table of journals has the values.",
        note="If journals differed by chance alone, 95% would lie in the grey funnel. "
        "Small journals stray further, which is why a low score alone raises no flag.",
    )
