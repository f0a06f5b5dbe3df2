"""The content of a review's Results tab, from which its report is also built."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from metrics.stats.intervals import Estimate
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.numbers import format_percent
from mtifl_eval.reporting.report import Section
from mtifl_eval.reporting.tables import Table


class KeyFigure(NamedTuple):
    label: str
    value: str
    detail: str = ""

    @classmethod
    def from_share(cls, label: str, share: Estimate) -> Self:
        return cls(label, format_percent(share))


@dataclass(frozen=True)
class ReviewResults:
    """Holds no PMID, title or reviewer's name."""

    citation_count: int  # of the citations that the results cover
    unsettled_count: int
    findings: Sequence[str]
    figures: Sequence[KeyFigure]
    charts: Sequence[Chart]
    tables: Sequence[Table]
    details: Sequence[Section]  # collapsed on the page; one with no content is omitted
    compares_methods: bool = False
    is_weighted: bool = False  # whether the overall rate weights the indexing methods
