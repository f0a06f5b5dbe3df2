"""One display format for each kind of number. Does not import Django."""

import math
from decimal import ROUND_HALF_UP, Decimal, localcontext
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

UNDEFINED = "–"
MINUS = "−"
SMALLEST_P_VALUE = 0.001


class Format(StrEnum):
    """A kind of number. Templates name it by its value: `{{ f1|format_value:"percent" }}`."""

    COUNT = "count"  # 1,234, or 12.5 if it is fractional
    PERCENT = "percent"  # 82.0%: every proportion, including precision, recall and F
    POINTS = "points"  # +1.2: a difference of two proportions, in percentage points
    DECIMAL = "decimal"  # 1.75: a mean, a ratio or a coefficient of agreement
    DIFFERENCE = "difference"  # +0.25: a difference of two means
    P_VALUE = "p"  # 0.035, or < 0.001


class Notation(NamedTuple):
    fraction_digits: int
    scale: int = 1
    is_signed: bool = False
    unit: str = ""


NOTATIONS = {
    Format.COUNT: Notation(1),
    Format.PERCENT: Notation(1, scale=100, unit="%"),
    Format.POINTS: Notation(1, scale=100, is_signed=True),
    Format.DECIMAL: Notation(2),
    Format.DIFFERENCE: Notation(2, is_signed=True),
    Format.P_VALUE: Notation(3),
}


class IntervalEstimate(Protocol):
    @property
    def value(self) -> float | None: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


class Interval(NamedTuple):
    """A value with the bounds of its 95% interval. None means undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None


def format_value(value: Any, kind: str = "") -> str:
    """Format a number, or an estimate with its interval, as `kind`. Text is returned unchanged.

    None and NaN are shown as a dash.
    """
    if hasattr(value, "high"):
        return _format_estimate(value, kind)
    if _is_undefined(value):
        return UNDEFINED
    if isinstance(value, str) or not kind:
        return str(value)
    return _format_digits(value, Format(kind)) + NOTATIONS[Format(kind)].unit


def format_percent(value: float | IntervalEstimate | None) -> str:
    return format_value(value, Format.PERCENT)


def _is_undefined(value: Any) -> bool:
    return value is None or value != value


def _format_estimate(estimate: IntervalEstimate, kind: str) -> str:
    """Return 36.7% (21.9–54.5). Bounds that can have a sign are joined by "to"."""
    text = format_value(estimate.value, kind)
    if _is_undefined(estimate.low):
        return text
    low = _format_digits(estimate.low, Format(kind))
    if _is_undefined(estimate.high):
        return f"at least {low}{NOTATIONS[Format(kind)].unit}"
    high = _format_digits(estimate.high, Format(kind))
    separator = "–" if low[0].isdigit() and high[0] != "+" else " to "
    return f"{text} ({low}{separator}{high})"


def _format_digits(value: Any, kind: Format) -> str:
    """Round as a spreadsheet does: to 15 significant digits, and then half away from zero."""
    if kind is Format.COUNT and isinstance(value, int):
        return f"{value:,}".replace("-", MINUS)
    if kind is Format.P_VALUE and value < SMALLEST_P_VALUE:
        return f"< {SMALLEST_P_VALUE}"
    if math.isinf(value):
        return "∞" if value > 0 else f"{MINUS}∞"
    notation = NOTATIONS[kind]
    with localcontext(rounding=ROUND_HALF_UP):
        digits = f"{abs(Decimal(f'{value:.15g}')) * notation.scale:,.{notation.fraction_digits}f}"
    if kind is Format.COUNT:
        digits = digits.removesuffix(".0")
    if not digits.strip("0."):
        return digits
    return (MINUS if value < 0 else "+" * notation.is_signed) + digits
