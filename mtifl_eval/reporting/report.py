"""The content of a report, from which the HTML and Word files are written."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from mtifl_eval.reporting.charts import Chart
from mtifl_eval.reporting.credits import Paper
from mtifl_eval.reporting.tables import Table


@dataclass(frozen=True)
class Section:
    title: str
    content: Sequence[str | Table | Chart | None]  # a string is a paragraph, and None is omitted


@dataclass(frozen=True)
class Report:
    """Every string is plain text. The writers add the software version and the demo's notice."""

    title: str
    kind: str  # the subtitle, such as "A comparison of suggested terms with a reference"
    computed_at: datetime | None
    findings: Sequence[str]  # the answer, in a few sentences
    methods: Sequence[str]  # paragraphs in the past tense, ready for a manuscript
    counts: Sequence[tuple[str, int]]  # each step from imported to judged, with what was left out
    sections: Sequence[Section]
    cautions: Sequence[str] = ()  # such as "Interim report: the study is still open."
    papers: Sequence[Paper] = ()
    is_compact: bool = False  # small figures, side by side, so that it fits on one page


def list_step_counts(steps: Iterable[tuple[str, str, int | None]]) -> list[tuple[str, int]]:
    """Return each step's count, preceded by the number left out since the previous step.

    A step is (why items were left out before it, label, count). A count of None omits the step.
    """
    counts: list[tuple[str, int]] = []
    for loss_label, label, count in steps:
        if count is None:
            continue
        if counts and counts[-1][1] > count:
            counts.append((f"Left out: {loss_label}", counts[-1][1] - count))
        counts.append((label, count))
    return counts
