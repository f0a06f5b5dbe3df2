from collections.abc import Callable

from metrics.summaries.indexing.types import IndexingSummary, Row, TrendPoint
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.numbers import Format
from mtifl_eval.reporting.tables import Cell, Column, Table

# A point with fewer citations would mostly show chance.
MIN_CITATIONS_PER_POINT = 10


def build_trend_chart(result: IndexingSummary, row: Row, link: Callable[..., str]) -> Chart | None:
    """Plot `row` by year of publication, with a line for each group."""
    is_measure = row.kind == "measure"
    title = f"{row.label} per citation, by year" if is_measure else f"{row.label}, by year"
    points = [(name, point) for name, trend in row.trends.items() for point in trend]
    drawn = [pair for pair in points if pair[1].citations >= MIN_CITATIONS_PER_POINT]
    # `run` is constant over a group's consecutive years, so that no line crosses a gap.
    data = [
        {"group": name, "run": point.year - index, **point._asdict()}
        for index, (name, point) in enumerate(drawn)
    ]
    if not data:
        return None
    years = {datum["year"] for datum in data}
    x = {
        "field": "year",
        "type": "quantitative",
        "title": "Year of publication",
        "scale": {"domain": [min(years) - 1, max(years) + 1], "nice": False},
        "axis": {"format": "d", "tickMinStep": 1, "tickCount": 10, "grid": False},
    }
    y = {"type": "quantitative", "title": "Mean" if is_measure else "Share of citations"}
    value_format = Format.DECIMAL if is_measure else Format.PERCENT
    y_axis = {"axis": {"format": value_format, "tickCount": 6}}
    names = [group.name for group in result.groups]
    group = {"field": "group", "type": "nominal", "title": None, "scale": {"domain": names}}
    value = {"y": y | y_axis | {"field": "value"}}
    spec = {
        "data": {"values": data},
        "height": 220,
        "encoding": {"x": x, "color": group | {"legend": {"symbolOpacity": 1}}},
        "layer": [
            {
                "mark": {"type": "rule", "opacity": 0.3, "strokeWidth": 3},
                "encoding": {"y": y | y_axis | {"field": "low"}, "y2": {"field": "high"}},
            },
            {"mark": "line", "encoding": value | {"detail": {"field": "run"}}},
            {
                "mark": {"type": "point", "filled": True, "opacity": 1},
                "encoding": value | {"shape": group},
            },
        ],
    }

    def build_row(name: str, point: TrendPoint) -> list:
        return [name, point.year, Cell(point.citations, link(group=name, year=point.year)), point]

    columns: list[Column | str] = ["Group", "Year", Column("Citations", Format.COUNT)]
    columns.append(Column(y["title"], value_format, has_interval=True))
    table = Table("trend-numbers", title, columns, [build_row(*each) for each in points])
    note = (
        f"Bars are 95% intervals. A group's years with fewer than {MIN_CITATIONS_PER_POINT} "
        "citations are not drawn."
    )
    return Chart("trend", title, spec, f"{title}. The numbers follow.", note, table)
