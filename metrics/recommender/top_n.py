"""`sparse_dot_topn.sp_matmul_topn` in SciPy, for Linux ARM, where that library has no wheel.

Equal similarities are common, and their order decides which neighbours vote. A model must give the
same suggestions after it moves from x86-64 to ARM, so ties are resolved as in the library's Linux
build: by a bounded min-heap, followed by the quicksort of `std::sort`.
"""

from heapq import heappop, heappush
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

BLOCK_ROW_COUNT = 50  # limits memory: a product row can have an entry for every training citation
# `std::sort` leaves ranges up to this length to a final insertion sort, which is stable.
MAX_UNPARTITIONED_LENGTH = 16


class _Entry(float):
    """A value with its index in the row. Unlike a tuple, it compares by the value alone."""

    __slots__ = ("index",)
    index: int


def multiply_top_n(left: csr_array, right: csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and values of the `count` largest positive entries in each product row.

    Each row is in descending order of value, padded with column -1 and value 0.
    """
    top_columns = np.full((left.shape[0], count), -1, np.int32)
    top_values = np.zeros(top_columns.shape, np.float32)
    for start in range(0, left.shape[0], BLOCK_ROW_COUNT):
        # SciPy stores each row's entries in the order in which the library visits them.
        product = left[start : start + BLOCK_ROW_COUNT] @ right
        for row, (first, stop) in enumerate(pairwise(product.indptr), start):
            indices = first + _select_largest(product.data[first:stop], min(count, right.shape[1]))
            top_columns[row, : len(indices)] = product.indices[indices]
            top_values[row, : len(indices)] = product.data[indices]
    return top_columns, top_values


def _select_largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` largest positive `values`, in descending order."""
    cutoff = np.partition(values, -count)[-count] if len(values) > count else 0
    indices = np.flatnonzero(values >= cutoff if cutoff > 0 else values > 0)
    indices = indices[np.argsort(-values[indices])]
    return indices if np.diff(values[indices]).all() else _select_with_ties(values, count)


def _select_with_ties(values: np.ndarray, count: int) -> np.ndarray:
    heap = [_Entry()] * count
    for index, value in enumerate(values.tolist()):
        if value > heap[0]:
            entry = _Entry(value)
            entry.index = index
            heappop(heap)
            heappush(heap, entry)
    _partition_descending(heap, 0, count)
    return np.array([entry.index for entry in sorted(heap, reverse=True) if entry > 0])


def _partition_descending(entries: list[_Entry], start: int, stop: int) -> None:
    """Partition `entries[start:stop]` recursively, by Hoare's scheme with a median-of-3 pivot."""
    if stop - start <= MAX_UNPARTITIONED_LENGTH:
        return
    first, middle, last = start + 1, (start + stop) // 2, stop - 1
    larger, smaller = (first, middle) if entries[first] > entries[middle] else (middle, first)
    if entries[smaller] > entries[last]:
        median = smaller
    else:
        median = last if entries[larger] > entries[last] else larger
    entries[start], entries[median] = entries[median], entries[start]
    pivot, low, high = entries[start], first, last
    while True:
        while entries[low] > pivot:
            low += 1
        while pivot > entries[high]:
            high -= 1
        if low >= high:
            break
        entries[low], entries[high] = entries[high], entries[low]
        low, high = low + 1, high - 1
    _partition_descending(entries, start, low)
    _partition_descending(entries, low, stop)
