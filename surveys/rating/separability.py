"""Measures how well the features that raters see predict a citation's arm. No Django."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from surveys.rating.presentation import BlindedCitation

# Accuracy is balanced: the mean of the two arms' hit rates, so guessing scores 0.5 at any sizes.
MIN_ACCURACY = 0.6
SIGNIFICANCE_LEVEL = 0.05

HEADING_COUNT = "the number of MeSH terms"
TERM_PRESENCE = "the presence of one term"
COUNT_FEATURES: dict[str, Callable[[BlindedCitation], int]] = {
    HEADING_COUNT: lambda citation: len(citation.headings),
    "the number of major topics": lambda citation: len(citation.major or ()),
    "the number of subheadings": lambda c: sum(h.qualifiers.count("/") for h in c.headings),
    "the number of supplementary concepts": lambda citation: len(citation.scrs),
    "the number of words in the title": lambda citation: len(citation.title.split()),
    "the number of words in the abstract": lambda c: sum(len(t.split()) for _, t in c.sections),
    "the number of sections in the abstract": lambda citation: len(citation.sections),
}


class Interval(NamedTuple):
    low: int
    high: int
    accuracy: float


class Predictor(NamedTuple):
    """A rule: guess `arm` if `condition` holds for `feature`, and `other_arm` if not."""

    feature: str
    condition: str
    arm: int
    other_arm: int
    accuracy: float


def find_best_interval(inside: Sequence[int], outside: Sequence[int]) -> Interval:
    """Return the interval that best contains the values of `inside` and excludes `outside`.

    It is the maximum subarray of the differences in frequency, and so includes every threshold.
    """
    inside_counts, outside_counts = Counter(inside), Counter(outside)
    values = sorted(inside_counts | outside_counts)
    best, low, total = (0, values[0], values[-1]), values[0], 0
    for value in values:
        if total <= 0:
            low, total = value, 0
        total += inside_counts[value] * len(outside) - outside_counts[value] * len(inside)
        if total > best[0]:
            best = total, low, value
    return Interval(best[1], best[2], 0.5 + best[0] / (2 * len(inside) * len(outside)))


def find_predictors(arms: Sequence[Sequence[BlindedCitation]]) -> list[Predictor]:
    """Return the rules that reach MIN_ACCURACY by more than chance, the most accurate first.

    The level is divided among the features and the pairs of arms (Bonferroni).
    """
    pairs = list(combinations(range(len(arms)), 2))
    test_count = len(pairs) * (len(COUNT_FEATURES) + 1)
    predictors = [
        predictor
        for pair in pairs
        for predictor, p in (*_test_counts(arms, *pair), *_test_terms(arms, *pair))
        if p * test_count <= SIGNIFICANCE_LEVEL
    ]
    return sorted(predictors, key=lambda predictor: -predictor.accuracy)


def _test_counts(
    arms: Sequence[Sequence[BlindedCitation]], first: int, second: int
) -> Iterator[tuple[Predictor, float]]:
    for feature, measure in COUNT_FEATURES.items():
        reference, candidate = (list(map(measure, arms[index])) for index in (first, second))
        low, high, accuracy = find_best_interval(candidate, reference)
        if accuracy >= MIN_ACCURACY:
            from scipy.stats import ks_2samp

            condition = f"{low} to {high}" if low < high else str(low)
            p = ks_2samp(reference, candidate).pvalue
            yield Predictor(feature, condition, second, first, accuracy), p


def _test_terms(
    arms: Sequence[Sequence[BlindedCitation]], first: int, second: int
) -> Iterator[tuple[Predictor, float]]:
    """Test the term whose frequency differs most, allowing for the number of terms."""
    counts = {i: Counter(term for c in arms[i] for term in _list_terms(c)) for i in (first, second)}
    terms = sorted(counts[first] | counts[second])
    if not terms:
        return

    def compute_difference(term: str) -> float:
        return counts[second][term] / len(arms[second]) - counts[first][term] / len(arms[first])

    term = max(terms, key=lambda term: abs(compute_difference(term)))
    if (accuracy := 0.5 + abs(compute_difference(term)) / 2) >= MIN_ACCURACY:
        from scipy.stats import fisher_exact

        table = [[counts[i][term], len(arms[i]) - counts[i][term]] for i in (first, second)]
        arm, other_arm = (second, first) if compute_difference(term) > 0 else (first, second)
        p = fisher_exact(table).pvalue * len(terms)
        yield Predictor(TERM_PRESENCE, term, arm, other_arm, accuracy), p


def _list_terms(citation: BlindedCitation) -> set[str]:
    terms = {term.mark for term in (*citation.headings, *(citation.major or ()), *citation.scrs)}
    return terms | {f"/{name}" for h in citation.headings for name in h.qualifiers.split("/")[1:]}
