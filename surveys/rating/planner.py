"""Calculates a study's sample size and its raters' workload. No Django."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from mtifl_eval.reporting.numbers import Format, format_value

DEFAULT_MARGIN = 0.3  # scale points; a policy choice
SD = 1.1  # of single ratings on the five-point scale
ICC = 0.3  # intraclass correlation of the ratings of one citation
POWER = 0.8
MINUTES_PER_CITATION = 2.0  # to read and rate one citation


def compute_arm_size(
    difference: float,
    ratings_per_item: float,
    *,
    comparison_count: int = 1,
    sd: float = SD,
    icc: float = ICC,
    power: float = POWER,
) -> int:
    """Return the citations per arm needed to detect, or rule out, `difference` scale points.

    The 5% significance level is divided among `comparison_count` tests (Bonferroni). The last term
    corrects the normal approximation for the t distribution.
    """
    z = NormalDist().inv_cdf(1 - 0.025 / comparison_count)
    variance = sd**2 * (icc + (1 - icc) / ratings_per_item)
    return math.ceil(
        2 * (z + NormalDist().inv_cdf(power)) ** 2 * variance / difference**2 + z**2 / 4
    )


def compute_ratings_per_item(rater_count: int, k: int | None, version_count: int) -> float:
    """`version_count` is the number of arms if the design is paired, and otherwise 1."""
    return k or rater_count / version_count


@dataclass(frozen=True)
class Workload:
    per_rater: int  # citations
    hours: float

    @property
    def duration(self) -> str:
        if round(self.hours, 1) <= 1:
            return f"{round(self.hours * 60)} minutes"
        return f"{format_value(self.hours, Format.COUNT)} hours"


def estimate_workload(
    answer_count: float, rater_count: int, minutes: float = MINUTES_PER_CITATION
) -> Workload:
    """Divide the study's `answer_count` among the raters. Each answer takes `minutes`."""
    per_rater = math.ceil(round(answer_count / rater_count, 6))
    return Workload(per_rater, per_rater * minutes / 60)


def compute_round_size(
    *, rater_count: int, k: int, budget_minutes: float, minutes: float = MINUTES_PER_CITATION
) -> int:
    """Return the most citations for which `k` ratings each keep every rater in `budget_minutes`."""
    return rater_count * int(budget_minutes // minutes) // min(k, rater_count) if rater_count else 0
