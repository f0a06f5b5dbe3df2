"""The tables and the chart of an experiment."""

from collections.abc import Mapping, Sequence
from typing import Any

from metrics.recommender.methods import (
    NEIGHBOR_COUNT,
    PAPER_LEVELS,
    PAPER_MEASURES,
    PAPER_METHODS,
    PUBLISHED_TABLE_2,
)
from metrics.scoring.names import LEVELS
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.numbers import Format, format_percent
from mtifl_eval.reporting.tables import Cell, Column, Table

ExperimentResult = Mapping[str, Any]
MAX_SHOWN_HEADINGS = 12
_MEASURE_COLUMNS = [Column(label, Format.PERCENT) for label in ("Precision", "Recall", "F1", "F3")]
_PAPER_LABELS = [method.label for method in PAPER_METHODS]


def build_headline(result: ExperimentResult) -> str:
    citations = format_count(result["table"]["citations"], "test citation")
    f1 = {each["name"]: each["levels"]["heading"]["f1"] for each in result["table"]["systems"]}
    points = [point for point in result["curve"] if point["level"] == "heading"]
    best = max(points, key=lambda point: point["f1"] or 0)
    return (
        f"On {citations}, Ranked reaches F1 {format_percent(f1['Ranked'])} on headings. The best "
        f"of the other methods is {best['method']} with at least {best['least']} of "
        f"{NEIGHBOR_COUNT} neighbours: F1 {format_percent(best['f1'])}."
    )


def compute_percentages(result: ExperimentResult) -> dict[str, list[float | None]]:
    """Return each method's row of Table 2, by method label."""

    def get_percent(summary: ExperimentResult | None, measure: str) -> float | None:
        return None if not summary or summary[measure] is None else 100 * summary[measure]

    return {
        each["name"]: [
            get_percent(each["levels"][level], measure)
            for level in PAPER_LEVELS
            for measure in PAPER_MEASURES
        ]
        for each in result["table"]["systems"]
    }


def build_level_table(result: ExperimentResult, level: str) -> Table:
    rows = [
        [each["name"], *((each["levels"][level] or {}).get(name) for name in PAPER_MEASURES)]
        for each in result["table"]["systems"]
    ]
    note = "Each method keeps every term that any neighbour carries. F3 favours recall."
    return Table("methods", f"{LEVELS[level]} by method", ["Method", *_MEASURE_COLUMNS], rows, note)


def build_table_2(result: ExperimentResult) -> Table:
    note = (
        "Per cent, pooled over citations, keeping every term that any neighbour carries. SH: "
        "subheadings; MH: headings; MH/SH: pairs; DESC: headings and pairs. P is precision, R "
        "recall; F1 weighs them equally and F3 favours recall. Bold is the best of the paper's "
        "four methods."
    )
    title = "Every level, on these citations"
    return _build_measure_table("table-2", title, compute_percentages(result), note)


def build_published_table() -> Table:
    note = "Per cent, on 3,962 citations, with neighbours from all of MEDLINE."
    return _build_measure_table("published", "Every level, as published", PUBLISHED_TABLE_2, note)


def _build_measure_table(
    key: str, title: str, rows: Mapping[str, Sequence[float | None]], note: str
) -> Table:
    paper_columns = zip(*(rows[label] for label in _PAPER_LABELS), strict=True)
    maxima = [max(value or 0 for value in column) for column in paper_columns]
    columns = [
        Column(f"{level} {measure}", Format.COUNT)
        for level in PAPER_LEVELS.values()
        for measure in PAPER_MEASURES.values()
    ]
    table_rows = []
    for name, row in rows.items():
        in_paper = name in _PAPER_LABELS
        cells = [Cell(v, bold=in_paper and v == top) for v, top in zip(row, maxima, strict=True)]
        table_rows.append([name, *cells])
    return Table(key, title, ["Method", *columns], table_rows, note)


def build_curve_chart(result: ExperimentResult, level: str) -> Chart:
    points = [point for point in result["curve"] if point["level"] == level]
    scale = {"domain": _PAPER_LABELS}
    by_method = {"field": "method", "type": "nominal", "scale": scale, "title": None}
    spec = {
        "data": {"values": [{key: p[key] for key in ("method", "least", "f1")} for p in points]},
        "height": 220,
        "mark": {"type": "line", "point": True},
        "encoding": {
            "x": {
                "field": "least",
                "type": "ordinal",
                "title": "Minimum number of neighbours",
                "axis": {"labelAngle": 0},
            },
            "y": {
                "field": "f1",
                "type": "quantitative",
                "title": None,
                "axis": {"format": Format.PERCENT},
            },
            "color": by_method,
            "shape": by_method,
        },
    }
    title = "F1 by the minimum number of neighbours"
    columns: list[Column | str] = ["Method", Column("Least neighbours", Format.COUNT)]
    columns += [Column(label, Format.PERCENT) for label in PAPER_MEASURES.values()]
    rows = [[p["method"], p["least"], *(p[name] for name in PAPER_MEASURES)] for p in points]
    alt = f"F1 of each method as terms need 1 to {NEIGHBOR_COUNT} neighbours."
    return Chart("curve", title, spec, alt, table=Table("curve-numbers", title, columns, rows))


def build_difference_table(result: ExperimentResult, method: str, other: str) -> Table:
    rows = [
        (each["heading"], each["right"], each["wrong"])
        for each in result["alone"]
        if each["method"] == method
    ]
    return Table(
        f"{method.lower()}-alone",
        f"Right by {method}, not suggested by {other}",
        ["Heading", Column("Right", Format.COUNT), Column("Wrong", Format.COUNT)],
        rows[:MAX_SHOWN_HEADINGS],
        f"Citations where {method} suggested the heading and {other} did not.",
        f"{method} found no right heading that {other} did not.",
        all_rows=lambda: rows,
        total=len(rows),
    )
