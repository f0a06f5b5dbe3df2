"""Assigns citations to groups by their indexing method or their year."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from typing import NamedTuple

from mtifl_eval.citations.term_spool import AnyRecord
from mtifl_eval.core.errors import UserError

# NLM replaced MTIA with MTIX in April 2024.
DEFAULT_MTIX_DATE = date(2024, 4, 1)
MAX_GROUPS = 12
# Below this share of the citations, those of unknown method are left out instead of compared.
MIN_UNKNOWN_SHARE = 0.001
UNKNOWN_METHOD = "Unknown"
BEFORE_MTIX, MTIX, UNDATED = "Automated before MTIX", "Automated by MTIX", "Automated, undated"
_METHOD_ORDER = ("Manual", "Automated", BEFORE_MTIX, MTIX, "Curated")
_PERIOD = re.compile(r"(\d{4})|(\d{4})?\s*[-–—]\s*(\d{4})?")


class Grouping(NamedTuple):
    get_group: Callable[[AnyRecord], str | None]  # None leaves the record out
    order: Sequence[str] = ()  # these groups come first, and the others follow by size
    notes: Sequence[str] = ()


def group_by_method(mtix_date: date | None = None) -> Grouping:
    """With `mtix_date`, Automated records that were completed from that date on are MTIX's."""

    def get_group(record: AnyRecord) -> str:
        if record.method != "Automated" or not mtix_date:
            return record.method or UNKNOWN_METHOD
        if not record.completed:
            return UNDATED
        return MTIX if record.completed >= mtix_date else BEFORE_MTIX

    if not mtix_date:
        return Grouping(get_group, _METHOD_ORDER)
    note = (
        "The MTIX split is inferred: records do not name the algorithm, so Automated records "
        f"completed from {mtix_date.day} {mtix_date:%B %Y} are taken to be MTIX's."
    )
    return Grouping(get_group, _METHOD_ORDER, [note])


def group_by_period(text: str) -> Grouping:
    """Group by year of publication. `text` lists periods, as in "-2018, 2019-2021, 2022-"."""
    periods: dict[str, range] = {}
    for part in filter(None, map(str.strip, re.split(r"[,;\n]", text))):
        match = _PERIOD.fullmatch(part)
        first, last = (match[1] or match[2], match[1] or match[3]) if match else (None, None)
        years = range(int(first or 0), int(last or 9999) + 1)
        if not (first or last) or not years:
            raise UserError(
                f"“{part}” is not a period; write 2019, 2019-2021, -2018 or 2022-.",
                code="invalid_period",
            )
        if any(years[0] in other or other[0] in years for other in periods.values()):
            raise UserError(f"The period “{part}” overlaps another.", code="overlapping_periods")
        if first and last:
            periods[first if first == last else f"{first}–{last}"] = years
        else:
            periods[f"{first} or later" if first else f"{last} or earlier"] = years
    if len(periods) < 2:
        raise UserError("Give two or more periods, as in “-2021, 2022-”.", code="too_few_groups")
    if len(periods) > MAX_GROUPS:
        raise UserError(f"Give at most {MAX_GROUPS} periods.", code="too_many_groups")

    def get_group(record: AnyRecord) -> str | None:
        return next(
            (name for name in periods if record.year and record.year in periods[name]), None
        )

    return Grouping(get_group, list(periods))


def group_by_label(name: str) -> Grouping:
    return Grouping(lambda record: record.labels.get(name) or None)
