"""One table definition for pages, the terminal and downloads. Does not import Django."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mtifl_eval.reporting.numbers import format_value

Rows = Iterable[Sequence[Any]]
INTERVAL_NOTE = "Brackets are 95% intervals."
LONG_TABLE_ROW_COUNT = 10


@dataclass(frozen=True)
class Column:
    label: str
    format: str = ""  # a `Format`, or empty for text
    # Its values are estimates, shown as 36.7% (21.9–54.5). A download gives each bound a column.
    has_interval: bool = False
    is_download_only: bool = False


@dataclass(frozen=True)
class Cell:
    """A value with a link, emphasis or its own display text. Downloads contain only the value."""

    value: Any
    url: str = ""
    bold: bool = False
    text: str = ""
    tone: str = ""  # "good", "bad", "warn" or "muted": shown as a badge


@dataclass(frozen=True)
class Table:
    key: str  # the download's file name, unique on its page
    title: str
    columns: Sequence[Column | str]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    empty: str = "Nothing to show."
    all_rows: Callable[[], Rows] | None = None  # for downloads, if `rows` is only a subset
    total: int | None = None  # the number of `all_rows`

    @property
    def column_specs(self) -> list[Column]:
        """The columns that are displayed."""
        return [column for column in self._all_columns if not column.is_download_only]

    @property
    def _all_columns(self) -> list[Column]:
        return [Column(each) if isinstance(each, str) else each for each in self.columns]

    @property
    def row_count(self) -> int:
        """The number of rows in the download."""
        return max(self.total or 0, len(self.rows))

    def describe_length(self) -> str:
        if self.row_count > len(self.rows):
            return f"{len(self.rows):,} of {self.row_count:,}; the download has all."
        is_complete = self.total is not None or not self.all_rows
        is_long = self.row_count > LONG_TABLE_ROW_COUNT
        return f"{self.row_count:,} rows." if is_long and is_complete else ""

    def describe_intervals(self) -> str:
        """Explain the brackets, if a cell has them and `note` does not explain them."""
        columns = self._all_columns
        has_intervals = any(
            getattr(get_export_value(cell), "low", None) is not None
            for row in self.rows
            for column, cell in zip(columns, row, strict=True)
            if not column.is_download_only
        )
        return INTERVAL_NOTE if has_intervals and "95%" not in self.note else ""

    def values(self) -> Rows:
        """Yield the header and every row, with unrounded values."""
        columns = self._all_columns
        yield [label for column in columns for label in _list_export_labels(column)]
        for row in self.all_rows() if self.all_rows else self.rows:
            pairs = zip(columns, row, strict=True)
            yield [value for column, cell in pairs for value in _list_export_values(column, cell)]

    def format_rows(self) -> list[list[tuple[Column, Cell]]]:
        columns = self._all_columns
        return [
            [
                (column, format_cell(cell, column))
                for column, cell in zip(columns, row, strict=True)
                if not column.is_download_only
            ]
            for row in self.rows
        ]

    def as_text(self) -> str:
        from tabulate import tabulate

        if not self.rows:
            return f"{self.title}\n{self.empty}\n"
        body = tabulate(
            [[sanitize_text(cell.text) for _, cell in row] for row in self.format_rows()],
            headers=[sanitize_text(column.label) for column in self.column_specs],
            colalign=["right" if column.format else "left" for column in self.column_specs],
            disable_numparse=True,
        )
        is_shortened = self.row_count > len(self.rows)
        length = f"The first {len(self.rows):,} of {self.row_count:,} rows." if is_shortened else ""
        footer = " ".join(filter(None, (length, self.describe_intervals(), self.note)))
        return "\n".join(part for part in (self.title, body, footer) if part) + "\n"


def sanitize_text(text: str) -> str:
    """Replace non-printable characters with spaces, so that a terminal cannot interpret them."""
    return "".join(each if each.isprintable() else " " for each in text)


def _list_export_labels(column: Column) -> list[str]:
    suffixes = ("", ", low", ", high") if column.has_interval else ("",)
    return [column.label + suffix for suffix in suffixes]


def _list_export_values(column: Column, cell: Any) -> list[Any]:
    value = get_export_value(cell)
    if not column.has_interval:
        return [value]
    return [value.value, value.low, value.high] if hasattr(value, "high") else [value, None, None]


def get_export_value(cell: Any) -> Any:
    if not isinstance(cell, Cell):
        return cell
    return cell.text or None if cell.value is None else cell.value


def split_interval(cell: Cell) -> tuple[str, str]:
    """Split a formatted cell's text into its value and its bracketed interval, which may be ""."""
    if not hasattr(cell.value, "high"):
        return cell.text, ""
    value, bracket, bounds = cell.text.partition(" (")
    return value, bracket.lstrip() + bounds


def format_cell(cell: Any, column: Column) -> Cell:
    cell = cell if isinstance(cell, Cell) else Cell(cell)
    text = cell.text or format_value(cell.value, column.format)
    return Cell(cell.value, cell.url, cell.bold, text, cell.tone)
