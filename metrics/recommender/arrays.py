"""Sparse matrix operations. A padded array lists each row's columns, filled up with -1."""

import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, csr_matrix

from metrics.recommender.top_n import multiply_top_n

try:
    from sparse_dot_topn import sp_matmul_topn
except ModuleNotFoundError:  # not a dependency on Linux ARM
    sp_matmul_topn = None

Array = np.ndarray
THREAD_COUNT = min(os.cpu_count() or 1, 8)


def build_matrix(
    rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int], values: ArrayLike = 1
) -> csr_array:
    """Return a matrix with `values` at (`rows`, `columns`), summing duplicates."""
    rows, columns = np.asarray(rows, np.int32), np.asarray(columns, np.int32)
    return csr_array((np.full(len(rows), values, np.float32), (rows, columns)), shape=shape)


def build_indicators(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> csr_array:
    """Return a matrix with 1 at each (`rows`, `columns`)."""
    return replace_values(build_matrix(rows, columns, shape), 1)


def get_row_indices(matrix: csr_array) -> Array:
    """Return the row index of each value in `matrix.data`."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def get_row(matrix: csr_array, row: int) -> tuple[Array, Array]:
    """Return the column indices and the values of `row`."""
    span = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[span], matrix.data[span]


def replace_values(matrix: csr_array, values: ArrayLike) -> csr_array:
    data = np.full(matrix.nnz, values, np.float32)
    return csr_array((data, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)


def narrow_values(matrix: csr_array) -> csr_array:
    """Round the non-negative values of `matrix`, to the smallest integer type that holds them."""
    data = np.rint(matrix.data)
    data = data.astype(np.min_scalar_type(int(data.max(initial=0))))
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def count_per_column(matrix: csr_array) -> Array:
    return np.bincount(matrix.indices, minlength=matrix.shape[1]).astype(np.float32)


def find_largest_counts(counts: Array, max_length: int, min_count: int = 1) -> Array:
    """Return up to `max_length` indices where `counts >= min_count`, the largest count first."""
    return np.argsort(-counts, kind="stable")[: min(max_length, (counts >= min_count).sum())]


def normalize_rows(matrix: csr_array) -> csr_array:
    rows = get_row_indices(matrix)
    lengths = np.sqrt(np.bincount(rows, matrix.data**2)) + 1e-12
    return replace_values(matrix, matrix.data / lengths[rows])


def find_indices(keys: Array, values: Array) -> Array:
    """Return the index of each of `values` in the sorted `keys`, or -1 if absent."""
    if not len(keys):
        return np.full(values.shape, -1)
    indices = np.searchsorted(keys, values).clip(max=len(keys) - 1)
    return np.where(keys[indices] == values, indices, -1)


def select_columns(matrix: csr_array, columns: Array) -> csr_array:
    """Return `matrix[:, columns]` for sorted `columns`, at a cost independent of its width."""
    indices = find_indices(columns, matrix.indices)
    kept = indices >= 0
    shape = (matrix.shape[0], len(columns))
    return build_matrix(get_row_indices(matrix)[kept], indices[kept], shape, matrix.data[kept])


def convert_to_sparse(columns: Array, values: ArrayLike, width: int) -> csr_array:
    """Return a matrix with `width` columns from the padded `columns` and their `values`."""
    kept = columns >= 0
    data = np.broadcast_to(values, columns.shape)[kept].astype(np.float32)
    starts = np.concatenate([[0], kept.sum(axis=1).cumsum()]).astype(np.int32)
    return csr_array((data, columns[kept].astype(np.int32), starts), shape=(len(columns), width))


def convert_to_padded(matrix: csr_array, width: int) -> tuple[Array, Array]:
    """Return each row's columns and values, padded to `width` with -1 and 0."""
    filled = np.arange(width) < np.diff(matrix.indptr)[:, None]
    columns, values = np.full(filled.shape, -1, np.int32), np.zeros(filled.shape, np.float32)
    columns[filled], values[filled] = matrix.indices, matrix.data
    return columns, values


def find_top_products(left: csr_array, right: csr_array, count: int) -> tuple[Array, Array]:
    """Return padded columns and values of each product row's `count` largest positive entries."""
    if not left.nnz or not right.nnz:
        return convert_to_padded(csr_array((left.shape[0], 1)), count)
    if sp_matmul_topn is None:
        return multiply_top_n(left, right, count)
    threads = THREAD_COUNT if left.shape[0] > 1 else None
    operands = csr_matrix(left), csr_matrix(right)
    product = sp_matmul_topn(*operands, count, 0.0, sort=True, n_threads=threads)
    return convert_to_padded(product, count)


def find_top_entries(matrix: csr_array, count: int) -> tuple[Array, Array]:
    """Return padded columns and values of each row's `count` largest positive entries."""
    diagonal = np.arange(matrix.shape[1])[:, None]
    return find_top_products(matrix, convert_to_sparse(diagonal, 1, len(diagonal)), count)


def get_values(matrix: csr_array, rows: Array, columns: Array) -> Array:
    """Return `matrix[rows, columns]`, with 0 where either index is -1."""
    rows, columns = np.broadcast_arrays(rows, columns)
    values = np.zeros(rows.shape, np.float32)
    if (is_valid := (rows >= 0) & (columns >= 0)).any():
        values[is_valid] = matrix[rows[is_valid], columns[is_valid]]
    return values


def stack_features(shape: tuple[int, ...], *features: ArrayLike) -> Array:
    """Broadcast each of `features` to `shape`, and stack them along a new last axis."""
    stacked = np.empty((len(features), *shape), np.float32)
    for index, feature in enumerate(features):
        stacked[index] = feature
    return np.moveaxis(stacked, 0, -1)


class CandidateGrid:
    """Maps (row, column) to a position in the padded `columns`, which has at most 255 per row."""

    def __init__(self, columns: Array, width: int) -> None:
        self.columns = columns
        self._slots = np.zeros((len(columns), width), np.uint8)  # 0 for a column not listed
        rows, slots = np.nonzero(columns >= 0)
        self._slots[rows, columns[rows, slots]] = slots + 1

    def find_cells(self, rows: Array, columns: Array) -> "GridCells":
        slots = self._slots.take(rows * self._slots.shape[1] + columns)
        value_indices = np.flatnonzero(slots)
        row_starts = rows[value_indices].astype(np.intp) * self.columns.shape[1]
        return GridCells(self.columns.shape, value_indices, row_starts + slots[value_indices] - 1)

    def extract_values(self, matrix: csr_array) -> Array:
        return self.find_cells(get_row_indices(matrix), matrix.indices).compute_sum(matrix.data)

    def sum_votes(self, matrix: csr_array, voters: Array, *weightings: Array) -> list[Array]:
        """For each of `weightings`, sum the weights of the `voters` that have each grid column.

        `voters` lists rows of `matrix` for each grid row. Each weighting has the same shape.
        """
        voter_rows = matrix[voters.ravel()]
        voter = get_row_indices(voter_rows)
        cells = self.find_cells(voter // voters.shape[1], voter_rows.indices)
        return [cells.compute_sum(weights.take(voter)) for weights in weightings]


@dataclass(frozen=True)
class GridCells:
    """The grid cells of an array of values, for aggregation. A cell without values gives 0."""

    shape: tuple[int, ...]
    value_indices: Array  # the values whose column is in the grid
    cell_indices: Array  # their positions in the flattened grid

    def compute_sum(self, values: Array) -> Array:
        return self._combine(np.add, values)

    def compute_max(self, values: Array) -> Array:
        return self._combine(np.maximum, values)

    def _combine(self, ufunc: np.ufunc, values: Array) -> Array:
        combined = np.zeros(self.shape, np.float32)
        ufunc.at(combined.ravel(), self.cell_indices, values[self.value_indices].astype(np.float32))
        return combined
