"""Skipping the zeros of one-hot columns and rare counters.

Sorted by which columns are nonzero, the rows of a tile use few columns between them. The tile
then holds only those, and the model is narrowed to match: the same sums with fewer products.
"""

import numpy as np

WORTHWHILE = 0.8  # the largest share of the columns at which narrowing pays for itself


def group_by_pattern(x: np.ndarray, count: int, size: int) -> tuple[np.ndarray, np.ndarray] | None:
    """An order of the rows, and the columns [count, width] that each tile of `size` then uses."""
    blocks = [slice(first, first + size) for first in range(0, count * size, size)]
    used = np.sum([np.count_nonzero(x[block], axis=0) for block in blocks], axis=0)
    if used.sum() > WORTHWHILE * x.size:
        return None
    # The rarest columns sort first, so that each of them lands in few tiles.
    ranking = np.argsort(used, kind="stable")
    patterns = np.concatenate([np.packbits((x[block] != 0)[:, ranking], 1) for block in blocks])
    order = np.lexsort(patterns.T[::-1])
    unions = [np.bitwise_or.reduce(patterns[order[block]], axis=0) for block in blocks]
    is_used = np.unpackbits(np.array(unions), axis=1, count=x.shape[1])
    width = max(int(is_used.sum(axis=1).max()), 1)
    if width > WORTHWHILE * x.shape[1]:
        return None
    return order, ranking[np.argsort(1 - is_used, axis=1, kind="stable")[:, :width]]
