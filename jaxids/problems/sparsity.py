"""Skipping the zeros of one-hot columns and rare counters.

Sorted by which columns are nonzero, neighbouring rows use few columns between them. A tile then
holds only those, and the model is narrowed to match: the same sums with fewer products.
"""

from typing import NamedTuple

import numpy as np

OVERHEAD = 24  # the work on a row that narrowing leaves, counted in columns
WORTHWHILE = 0.85  # the largest share of the dense work at which narrowing is used
STRIDE = 8  # widths tried are multiples of this


class Grouping(NamedTuple):
    rows: list[np.ndarray]  # the row numbers of each tile
    columns: np.ndarray  # [tiles, width], the inputs that each tile holds


def group_by_pattern(x: np.ndarray, size: int) -> Grouping | None:
    """The cheapest tiles of at most `size` rows, or None if dense tiles are about as cheap."""
    blocks = np.array_split(x, -(-len(x) // size))
    used = np.sum([np.count_nonzero(block, axis=0) for block in blocks], axis=0)
    # The rarest columns sort first, so that each of them lands in few tiles.
    ranking = np.argsort(used, kind="stable")
    patterns = np.concatenate([np.packbits((block != 0)[:, ranking], axis=1) for block in blocks])
    order = np.lexsort(patterns.T[::-1])
    patterns = patterns[order]

    best, least_work = None, WORTHWHILE * len(blocks) * (x.shape[1] + OVERHEAD)
    widest_row = max(int(np.bitwise_count(patterns).sum(axis=1).max()), 1)
    for width in range(STRIDE * -(-widest_row // STRIDE), x.shape[1], STRIDE):
        affordable = int(least_work / (width + OVERHEAD))
        if affordable < len(blocks):
            break
        if starts := _cuts(patterns, size, width, affordable):
            best, least_work = (starts, width), len(starts) * (width + OVERHEAD)
    if best is None:
        return None
    starts, width = best
    is_used = np.unpackbits(np.bitwise_or.reduceat(patterns, starts), axis=1, count=x.shape[1])
    columns = ranking[np.argsort(1 - is_used, axis=1, kind="stable")[:, :width]]
    return Grouping(np.split(order, starts[1:]), columns)


def _cuts(patterns: np.ndarray, size: int, width: int, most: int) -> list[int] | None:
    """Where each tile starts if it takes all the rows it can, or None past `most` tiles."""
    starts = [0]
    while len(starts) <= most:
        union = np.bitwise_or.accumulate(patterns[starts[-1] : starts[-1] + size])
        end = starts[-1] + int(np.sum(np.bitwise_count(union).sum(axis=1) <= width))
        if end == len(patterns):
            return starts
        starts.append(end)
    return None
