"""The measures that journals are monitored on, and the stored results for each.

The structs are stored as JSON: keep their encoded names, and the field order of `ScorePoint`.
"""

from dataclasses import dataclass
from datetime import date

from msgspec import Struct, field

from metrics.stats.windows import RECENT_MONTHS, YEAR_MONTHS
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.numbers import Format, IntervalEstimate, format_value


@dataclass(frozen=True)
class JournalMeasure:
    key: str
    label: str
    sign: int  # 1 where higher is better
    format: Format
    min_drop: float  # a smaller drop raises no flag, even if it is significant
    flag_labels: tuple[str, str]  # for LOW and DROP
    noun: str = "citation"

    def format_value(self, value: float | IntervalEstimate | None) -> str:
        return format_value(value, self.format)

    def format_change(self, change: float) -> str:
        if self.format is Format.PERCENT:
            return f"{format_value(change, Format.POINTS)} points"
        return format_value(change, Format.DIFFERENCE)


F1 = JournalMeasure("f1", "F1", 1, Format.PERCENT, 0.03, ("Low F1", "F1 dropping"))
RATING = JournalMeasure(
    "rating",
    "Mean rating",
    -1,
    Format.DECIMAL,
    0.2,
    ("Low ratings", "Ratings dropping"),
    "rated citation",
)
RULES = JournalMeasure(
    "rules",
    "Share breaking a rule",
    -1,
    Format.PERCENT,
    0.05,
    ("Breaks rules", "Breaks more rules"),
)
MEASURES = {measure.key: measure for measure in (F1, RATING, RULES)}

LOW, DROP = "low", "drop"


class ScorePoint(Struct, array_like=True):
    """A score with its 95% interval, over a window that ends with `month`."""

    month: date
    citations: int
    value: float | None
    low: float | None = None
    high: float | None = None


class JournalAssessment(Struct):
    """One journal's results on one measure. A window with too few citations has no value."""

    year: ScorePoint
    recent: ScorePoint  # ends earlier than `year` if the journal's latest months cannot be tested
    before: ScorePoint
    floor: float
    probability_low: float | None = field(name="chance_low")  # that `year` is worse than `floor`
    change: float | None  # `recent` minus `before`, minus `shift`
    shift: float | None  # the median change of all journals
    p_drop: float | None
    is_low: bool = field(name="low")
    is_dropping: bool = field(name="drop")
    passes_floor: bool = field(name="clear")  # 95% certain to be better than `floor`
    is_good: bool = field(name="good")  # 95% certain to exceed `Settings.f_good`
    months: list[ScorePoint] = []  # stored for flags only
    bulk_correction: str = ""  # a sentence, if one dominates the changes in a window

    @property
    def month(self) -> date:
        return self.year.month

    def has_problem(self, kind: str) -> bool:
        return self.is_low if kind == LOW else self.is_dropping

    def get_window(self, kind: str) -> ScorePoint:
        return self.year if kind == LOW else self.recent


class MeasureSummary(Struct):
    """The results of one measure over all journals."""

    year: ScorePoint  # for ratings, this and the trend are the weighted share satisfied
    trend: list[ScorePoint]
    floor: float
    judged_count: int = field(name="judged")  # journals with enough data
    low_count: int = field(name="low")
    shift: float | None  # the median change of the journals, if there are enough
    change: float | None  # the change of all citations pooled
    citation_variance: float
    month_variance: float
    rater_offsets: dict[int, float] = field(name="offsets", default_factory=dict)
    change_month: date | None = None  # the last month that `shift` and `change` cover
    bulk_correction: str = ""  # a sentence, if one dominates the whole comparison
    bulk_corrected_journals: int = 0


def get_window_length(kind: str) -> int:
    return YEAR_MONTHS if kind == LOW else RECENT_MONTHS


def describe_flag(measure: JournalMeasure, kind: str, assessment: JournalAssessment) -> str:
    """Return the sentences that say why `assessment` raised a flag of `kind`."""
    point, before, shift = assessment.get_window(kind), assessment.before.value, assessment.shift
    assert point.value is not None
    value = measure.format_value(point.value)
    scope = (
        f"on {format_count(point.citations, measure.noun)} "
        f"in the {get_window_length(kind)} months to {point.month:%B %Y}"
    )
    if kind == LOW:
        subject = {
            F1: f"F1 is {value}, below the floor of",
            RATING: f"The mean rating is {value} (1 is best), worse than the floor of",
            RULES: f"{value} of citations break an indexing rule, above the limit of",
        }[measure]
        return f"{subject} {measure.format_value(assessment.floor)}, {scope}."
    assert before is not None
    subject = {
        F1: "F1 fell",
        RATING: "The mean rating (1 is best) worsened",
        RULES: "The share of citations that break an indexing rule rose",
    }[measure]
    if measure.sign * (point.value - before) >= 0:
        label = measure.label if measure is F1 else measure.label.lower()
        subject = f"While other journals improved, this one's {label} went"
    text = f"{subject} from {measure.format_value(before)} to {value}, {scope}."
    if shift is not None and abs(shift) >= measure.min_drop / 3:
        text += f" The typical journal changed by {measure.format_change(shift)}."
    return text
