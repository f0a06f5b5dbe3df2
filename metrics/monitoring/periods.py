"""The periods that the overview's report covers."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from django.utils import timezone

from metrics.stats.windows import to_month_date, to_month_number

PRESET_MONTH_COUNTS = {"month": 1, "quarter": 3, "year": 12}


class Period(NamedTuple):
    start: date
    end: date  # inclusive

    def __str__(self) -> str:
        start, end = self.start, self.end
        if start.day != 1 or (end + timedelta(days=1)).day != 1:
            return f"{start.day} {start:%B %Y} to {end.day} {end:%B %Y}"
        return self.describe_months()

    @property
    def months(self) -> tuple[date, date]:
        """The first days of the first and last months that the period touches."""
        return self.start.replace(day=1), self.end.replace(day=1)

    @property
    def month_count(self) -> int:
        return to_month_number(self.end) - to_month_number(self.start) + 1

    @property
    def time_range(self) -> tuple[datetime, datetime]:
        """The inclusive bounds in the site's time zone, for a `__range` lookup."""
        zone = timezone.get_current_timezone()
        return datetime.combine(self.start, time.min, zone), datetime.combine(
            self.end, time.max, zone
        )

    def describe_months(self) -> str:
        if self.month_count == 1:
            return f"{self.start:%B %Y}"
        same_year = self.start.year == self.end.year
        return f"{self.start:{'%B' if same_year else '%B %Y'}} to {self.end:%B %Y}"

    def get_previous_months(self) -> "Period":
        """Return the same number of whole months, directly before `months`."""
        return build_month_period(to_month_number(self.start), self.month_count)


def build_month_period(next_month: int, month_count: int) -> Period:
    """Return the `month_count` whole months before the month numbered `next_month`."""
    end = to_month_date(next_month) - timedelta(days=1)
    return Period(to_month_date(next_month - month_count), end)


def build_presets(today: date) -> dict[str, Period]:
    """Return the last calendar month, quarter and year that ended before `today`."""
    month = to_month_number(today)
    return {
        name: build_month_period(month - month % count, count)
        for name, count in PRESET_MONTH_COUNTS.items()
    }
