"""How results appear in a notebook and in the terminal."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from metrics.scoring.names import LEVELS, MEASURE_LABELS
from mtifl_eval.reporting.numbers import Format, Interval, format_value
from mtifl_eval.reporting.tables import sanitize_text

MAX_ROWS = 60
# The following apply to display alone. A result's DataFrames keep their names and unrounded values.
_LABELS = MEASURE_LABELS | {"pmid": "PMID", "row": "Measure", "p_holm": "Adjusted p"}
_FORMATS = dict.fromkeys(MEASURE_LABELS, Format.PERCENT) | {
    "citations": Format.COUNT,
    "value": Format.DECIMAL,
    "difference": Format.DIFFERENCE,
    "p_holm": Format.P_VALUE,
}
_BOUND_COLUMNS = {"f1": ["f1_low", "f1_high"], "difference": ["low", "high"]}
_VALUE_LABELS = {
    "level": LEVELS,
    "average": {"micro": "Pooled", "citation": "Over citations", "heading": "Over headings"},
}


class DisplayedResult:
    """Displays as a few sentences and one table, with the words and formats of the pages."""

    def _describe(self) -> tuple[Iterable[str], pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        sentences, table = self._describe()
        text = _format_frame(table).to_string(index=False, max_rows=MAX_ROWS)
        lines = [*filter(None, sentences), "", *text.splitlines()]
        return "\n".join(map(sanitize_text, lines))

    def _repr_html_(self) -> str:
        sentences, table = self._describe()
        paragraphs = "".join(f"<p>{escape(text)}</p>" for text in sentences if text)
        return paragraphs + _format_frame(table).to_html(index=False, max_rows=MAX_ROWS)


def _format_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` as text under its display labels, with each interval in its value's cell."""
    frame = frame.astype(object).where(frame.notna(), None)
    bounds = {name: _BOUND_COLUMNS[name] for name in _BOUND_COLUMNS if name in frame}
    columns = {}
    for name in frame.columns.drop([column for pair in bounds.values() for column in pair]):
        labels = _VALUE_LABELS.get(name, {})
        values = [labels.get(value, value) for value in frame[name]]
        if name in bounds:
            values = list(map(Interval, values, *(frame[column] for column in bounds[name])))
        texts = [format_value(value, _FORMATS.get(name, "")) for value in values]
        columns[_LABELS.get(name, name.capitalize())] = texts
    return pd.DataFrame(columns)


def build_frame(
    rows: Iterable[Mapping[str, Any]], columns: Iterable[str], floats: Iterable[str] = ()
) -> pd.DataFrame:
    """`floats` are further columns, which are numeric even if every value is None."""
    rows = list(rows)
    return pd.DataFrame(
        {name: [row.get(name) for row in rows] or np.array([], object) for name in columns}
        | {name: np.array([row.get(name) for row in rows], float) for name in floats}
    )
