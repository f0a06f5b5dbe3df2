from fractions import Fraction

import pytest

from mtifl_eval.reporting.numbers import Format, Interval, format_value


@pytest.mark.parametrize(
    ("value", "kind", "text"),
    [
        (None, Format.DECIMAL, "–"),
        (float("nan"), Format.PERCENT, "–"),
        (0, Format.COUNT, "0"),
        (12345, Format.COUNT, "12,345"),
        (1200.0, Format.COUNT, "1,200"),
        (2.25, Format.COUNT, "2.3"),
        (0.8203, Format.PERCENT, "82.0%"),
        # Halves go away from zero, even where the nearest double is below the half.
        (1 / 16, Format.PERCENT, "6.3%"),
        (2.675, Format.DECIMAL, "2.68"),
        (1.005, Format.DECIMAL, "1.01"),
        (-0.125, Format.DIFFERENCE, "−0.13"),
        (-0.001, Format.DIFFERENCE, "0.00"),
        (0.012, Format.POINTS, "+1.2"),
        (0.00001, Format.P_VALUE, "< 0.001"),
        (0.0355, Format.P_VALUE, "0.036"),
        (float("inf"), Format.DECIMAL, "∞"),
        (Interval(11 / 30, 0.2187, 0.5449), Format.PERCENT, "36.7% (21.9–54.5)"),
        (Interval(0.01, -0.02, 0.04), Format.POINTS, "+1.0 (−2.0 to +4.0)"),
        (Interval(0.5), Format.PERCENT, "50.0%"),
        (Interval(None, 1.5), Format.DECIMAL, "at least 1.50"),
    ],
)
def test_value_is_formatted_as_its_kind(value, kind, text):
    assert format_value(value, kind) == text


def test_percent_equals_exact_arithmetic_rounded_half_up():
    for total in (16, 80, 200, 400, 2000, 997):
        for count in range(total + 1):
            tenths = int(Fraction(1000 * count, total) + Fraction(1, 2))
            assert format_value(count / total, Format.PERCENT) == f"{tenths // 10}.{tenths % 10}%"
