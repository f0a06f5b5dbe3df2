"""A multi-output ridge regression from text features to the frequent terms."""

import msgspec
import numpy as np
from scipy.sparse import csr_array, hstack

from metrics.recommender.arrays import (
    Array,
    find_largest_counts,
    get_row,
    narrow_values,
    normalize_rows,
    replace_values,
    select_columns,
)

MAX_STEMS = 4500
MAX_MENTIONS = 1500
MAX_CONTEXTS = 400
CONTEXT_WEIGHT = 0.2
MENTION_WEIGHT = 0.6
PENALTY = 1.4
MAX_INT8, MAX_UINT8 = 127, 255

SparseRow = tuple[Array, Array]  # column indices and values


class TfidfWeighting(msgspec.Struct):
    """Selects the most frequent columns of a count matrix, and weights them by TF-IDF."""

    columns: Array
    idf: Array

    @classmethod
    def fit(cls, counts: csr_array, max_columns: int) -> "TfidfWeighting":
        columns, frequencies = np.unique(counts.indices, return_counts=True)
        kept = np.sort(find_largest_counts(frequencies, max_columns, min_count=2))
        return cls(columns[kept], np.log(counts.shape[0] / frequencies[kept]) + 1)

    def compute_weights(self, counts: csr_array) -> csr_array:
        kept = select_columns(counts, self.columns)
        return normalize_rows(replace_values(kept, np.log1p(kept.data) * self.idf[kept.indices]))


class InputEncoder(msgspec.Struct):
    stems: TfidfWeighting
    mentions: TfidfWeighting
    context: TfidfWeighting

    @classmethod
    def fit(cls, counts: csr_array, mentions: csr_array, context: csr_array) -> "InputEncoder":
        return cls(
            TfidfWeighting.fit(counts, MAX_STEMS),
            TfidfWeighting.fit(mentions, MAX_MENTIONS),
            TfidfWeighting.fit(context, MAX_CONTEXTS),
        )

    def encode(self, counts: csr_array, mentions: csr_array, context: csr_array) -> csr_array:
        blocks = [
            self.stems.compute_weights(counts),
            self.mentions.compute_weights(mentions) * MENTION_WEIGHT,
            select_columns(context, self.context.columns) * CONTEXT_WEIGHT,
        ]
        return hstack(blocks, format="csr", dtype=np.float32)


class Compression(msgspec.Struct):
    """What a compressed `Ridge` has instead of exact weights and the inverse Gram matrix."""

    weight_scales: Array  # for each target
    leverages: Array  # for each training row
    inverse_diagonal: Array


class Ridge(msgspec.Struct):
    """Stores its training data, for leave-one-out predictions.

    It is uncompressed during training, and in a model file of format 1.
    """

    inputs: csr_array
    targets: csr_array
    inverse: Array | None  # of the penalised Gram matrix
    weights: Array
    compression: Compression | None = None

    @classmethod
    def fit(cls, inputs: csr_array, targets: csr_array) -> "Ridge":
        # Only training needs these, and they take a second to import.
        from scipy.linalg import inv
        from sklearn.utils.extmath import safe_sparse_dot

        transposed = inputs.T.tocsr()
        gram = safe_sparse_dot(transposed, inputs, dense_output=True)
        gram[np.diag_indices_from(gram)] += PENALTY
        inverse = inv(gram.T, overwrite_a=True, check_finite=False, assume_a="pos").T
        weights = inverse @ safe_sparse_dot(transposed, targets, dense_output=True)
        return cls(inputs, targets, inverse.astype(np.float16), weights)

    def compress(self) -> "Ridge":
        """Return a sixth of the size: one byte for each weight and input, and no inverse."""
        assert self.inverse is not None
        leverages = [
            self._multiply_by_inverse(*[get_row(self.inputs, row)] * 2)
            for row in range(self.inputs.shape[0])
        ]
        weight_scales = np.abs(self.weights).max(axis=0).clip(min=1e-9) / MAX_INT8
        return Ridge(
            inputs=narrow_values(replace_values(self.inputs, self.inputs.data * MAX_UINT8)),
            targets=narrow_values(self.targets),
            inverse=None,
            weights=np.rint(self.weights / weight_scales).astype(np.int8),
            compression=Compression(
                weight_scales, np.array(leverages, np.float32), self.inverse.diagonal().copy()
            ),
        )

    def predict(self, inputs: csr_array, own_rows: Array) -> Array:
        """Predict each row of `inputs` as if its row in `own_rows` were not in the training data.

        Removing one row from a ridge regression has a closed form (the Sherman-Morrison formula).
        """
        scores = np.empty((len(own_rows), self.weights.shape[1]), np.float32)
        for query_index, own_row in enumerate(own_rows.tolist()):
            query = get_row(inputs, query_index)
            scores[query_index] = self._score_row(query)
            if own_row >= 0:
                columns, values = get_row(self.inputs, own_row)
                own = columns, values / np.float32(MAX_UINT8 if self.compression else 1)
                residuals = self._score_row(own)
                target_columns, target_values = get_row(self.targets, own_row)
                residuals[target_columns] -= target_values
                leverage, cross_leverage = self._compute_leverages(query, own, own_row)
                scores[query_index] += cross_leverage / (1 - leverage) * residuals
        return scores

    def _score_row(self, row: SparseRow) -> Array:
        scores = row[1] @ self.weights[row[0]]
        return scores * self.compression.weight_scales if self.compression else scores

    def _compute_leverages(
        self, query: SparseRow, own: SparseRow, own_row: int
    ) -> tuple[float, float]:
        """Return `own @ inverse @ own` and `query @ inverse @ own`.

        After compression, the second is exact if `query` equals `own`. Otherwise its ratio to the
        first is estimated from the diagonal of the inverse.
        """
        if not self.compression:
            return self._multiply_by_inverse(own, own), self._multiply_by_inverse(query, own)
        product = np.zeros(len(self.weights), np.float32)
        product[own[0]] = own[1] * self.compression.inverse_diagonal[own[0]]
        ratio = query[1] @ product[query[0]] / (own[1] @ product[own[0]] + 1e-12)
        leverage = self.compression.leverages[own_row]
        return leverage, leverage * ratio

    def _multiply_by_inverse(self, left: SparseRow, right: SparseRow) -> float:
        assert self.inverse is not None
        block = self.inverse.take(left[0][:, None] * len(self.inverse) + right[0])
        return left[1] @ block.astype(np.float32) @ right[1]
