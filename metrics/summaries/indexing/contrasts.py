"""Computes the differences between one group and the reference group."""

from collections.abc import Sequence

import numpy as np
from more_itertools import chunked
from scipy import sparse

from metrics.stats import stratified
from metrics.stats.risk import estimate_risk_difference
from metrics.stats.stratified import Array
from metrics.summaries.indexing.matrix import CitationMatrix
from metrics.summaries.indexing.types import MIN_HEADING_USES, Difference

# Features per call of the test, which has several arrays with a number for each stratum of each.
TEST_CHUNK_SIZE = 200


class StratifiedComparison:
    """Compares a group with the reference, among `rows` of `matrix` and within their `strata`.

    Each list has an item for the group and then one for the reference.
    """

    def __init__(self, matrix: CitationMatrix, rows: Array, strata: Array) -> None:
        self._matrix = matrix
        is_reference = matrix.columns["group"][rows] == 0
        self._rows = [rows[~is_reference], rows[is_reference]]
        sides = [strata[~is_reference], strata[is_reference]]
        self._weights = [stratified.compute_weights(*pair) for pair in (sides, sides[::-1])]
        self._effective_sizes = [*map(stratified.compute_effective_size, self._weights)]
        self._sizes = [np.bincount(side) for side in sides]
        self._counts, self._proportions = [], []
        shape = len(self._sizes[0]), matrix.features.shape[0]
        for side, side_rows, weights in zip(sides, self._rows, self._weights, strict=True):
            indexes = side.astype(np.intc), side_rows.astype(np.intc)  # as in `features`
            members = sparse.csc_array((np.ones(len(side), np.intc), indexes), shape)
            counts = members @ matrix.features
            stratum_weights = np.zeros(shape[0])
            stratum_weights[side] = weights / weights.sum()
            self._counts.append(counts)
            self._proportions.append(np.minimum(stratum_weights @ counts, 1))
        self._uses = np.add(*(counts.sum(axis=0) for counts in self._counts))
        self._tests: dict[str, tuple[float, float]] = {}

    def run_tests(self, keys: Sequence[str]) -> dict[str, float]:
        """Test the frequent features among `keys` as one family, and return their q-values."""
        indexes = self._matrix.feature_indexes
        keys = [key for key in keys if self._uses[indexes[key]] >= MIN_HEADING_USES]
        if not keys:
            return {}
        from scipy.stats import false_discovery_control  # takes half a second to import

        p_values: list[float] = []
        for columns in chunked(map(indexes.get, keys), TEST_CHUNK_SIZE):
            counts = (each[:, columns] for each in self._counts)
            p_values += stratified.compute_conditional_p_values(*counts, *self._sizes).tolist()
        q_values = false_discovery_control(p_values).tolist()
        self._tests.update(zip(keys, zip(p_values, q_values, strict=True), strict=True))
        return dict(zip(keys, q_values, strict=True))

    def compare_measure(self, key: str) -> Difference:
        group, reference = (
            stratified.compute_weighted_mean(self._matrix.columns[key][rows], weights)
            for rows, weights in zip(self._rows, self._weights, strict=True)
        )
        _, _, low, high = stratified.estimate_mean_difference(group, reference)
        return Difference(group.mean - reference.mean, low, high, group.mean, reference.mean)

    def compare_feature(self, key: str) -> Difference:
        group, reference = (float(p[self._matrix.feature_indexes[key]]) for p in self._proportions)
        size, reference_size = self._effective_sizes
        _, _, low, high = estimate_risk_difference(
            (group * size, size), (reference * reference_size, reference_size)
        )
        p, q = self._tests.get(key, (None, None))
        return Difference(group - reference, low, high, group, reference, p, q)
