"""Correlation-based feature selection (CFS), after Hall.

A subset of k columns has merit k·r_cf / √(k + k(k − 1)·r_ff), where r_cf is the mean symmetric
uncertainty between its columns and the class, and r_ff the mean among its columns. Best-first
search grows subsets from the empty one, and stops after `patience` expansions without a gain.
"""

import heapq
import math
from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import Any

import jax
import numpy as np

from jaxids.core.settings import Count, checked
from jaxids.data import Flows
from jaxids.selection.cells import DISCRETE, candidates, discretise
from jaxids.selection.information import symmetric_uncertainty
from jaxids.selection.selector import Selection, Selector, check_classes

Subset = tuple[int, ...]  # in rising order


@checked
def cfs(keep: Count | None = None, discrete: Count = DISCRETE, patience: Count = 5) -> Selector:
    """Keep the subset of the highest merit.

    Args:
        keep: The most columns that it may have.
        discrete: A numeric column with no more values than this is taken as categories.
        patience: Expansions without a gain after which the search stops.

    Returns:
        The selector. A score is the column's symmetric uncertainty with the class.

    Example:
        >>> import jaxids
        >>> flows = jaxids.read(jaxids.simulate(500))
        >>> select = cfs(keep=1)
        >>> len(select(flows, flows.attack.astype(int), jax.random.key(0)).features)
        1
    """

    def select(flows: Flows, targets: np.ndarray, key: jax.Array, *_: Any, **__: Any) -> Selection:
        check_classes(targets)
        columns = candidates(flows)
        names = list(columns)
        cells = [discretise(column, targets, discrete) for column in columns.values()]
        relevance = [symmetric_uncertainty(column, targets) for column in cells]
        overlap = cache(lambda i, j: symmetric_uncertainty(cells[i], cells[j]))

        def merit(subset: Subset) -> float:
            shared = sum(overlap(i, j) for i, j in combinations(subset, 2))
            return sum(relevance[i] for i in subset) / math.sqrt(len(subset) + 2 * shared)

        best = best_first(merit, len(names), keep or len(names), patience)
        scores = {names[i]: relevance[i] for i in sorted(best, key=lambda i: -relevance[i])}
        return Selection(list(scores), scores)

    return select


def best_first(merit: Callable[[Subset], float], columns: int, keep: int, patience: int) -> Subset:
    """The best non-empty subset met while always extending the best one not yet extended."""
    best: tuple[float, Subset] = (math.inf, ())
    frontier, seen, stale = [best], set[Subset](), 0
    while frontier and stale < patience:
        _, parent = heapq.heappop(frontier)
        stale += 1
        children = {tuple(sorted({*parent, column})) for column in range(columns)} - seen
        seen |= children
        for entry in sorted((-merit(child), child) for child in children):
            if len(entry[1]) < keep:
                heapq.heappush(frontier, entry)
            if entry[0] < best[0]:
                best, stale = entry, 0
    return best[1]
