"""Intuitionistic fuzzy mutual information (IFMI), the filter of the ICSO-RNN paper.

The paper gives no formula; this one is ours. Triangular fuzzy sets cover a number's ranks. With

    membership μ,   non-membership ν = (1 − μ)/(1 + 2μ),   hesitation π = 1 − μ − ν,

a row's weight in a set is proportional to μ + π, and mutual information comes from those soft
counts. Categories, missing values and classes are crisp. Columns are added greedily by
relevance × (1 − mean redundancy with those already kept), where the redundancy of a and b is
I(a; b) / min(I(a; a), I(b; b)).
"""

from itertools import combinations_with_replacement
from typing import Annotated, Any

import jax
import numpy as np
import pandas as pd
from msgspec import Meta

from jaxids.core.settings import Count, checked
from jaxids.data import Flows
from jaxids.selection.cells import Levels, candidates, levels
from jaxids.selection.information import entropy
from jaxids.selection.selector import Selection, Selector, check_classes

# Weights are whole multiples of 1/UNIT, so float64 sums their products exactly, in any order.
UNIT = 4096
CATEGORIES = 255  # rarer ones than these share a set, which bounds the table of counts
TILE = 2048


@checked
def ifmi(
    keep: Count = 20, sets: Annotated[int, Meta(ge=2)] = 5, hesitation: bool = True
) -> Selector:
    """Keep columns that say much about the class and little about each other.

    Args:
        keep: How many.
        sets: How many fuzzy sets cover a numeric column.
        hesitation: Whether π counts. Without it the sets are ordinary fuzzy ones.

    Returns:
        The selector. A score is the column's gain when it was added.

    Example:
        >>> import jaxids
        >>> flows = jaxids.read(jaxids.simulate(500))
        >>> select = ifmi(keep=2)
        >>> len(select(flows, flows.attack.astype(int), jax.random.key(0)).features)
        2
    """

    def select(flows: Flows, targets: np.ndarray, key: jax.Array, *_: Any, **__: Any) -> Selection:
        check_classes(targets)
        columns = candidates(flows)
        names, covered = list(columns), [*columns.values(), levels(pd.Categorical(targets))]
        information = _information(
            [column.codes for column in covered],
            [_weights(column, sets, hesitation) for column in covered],
        )
        diagonal = np.diag(information)[:-1]
        own = np.maximum(diagonal, np.finfo(float).tiny)
        shared = information[:-1, :-1] / np.minimum.outer(own, own)
        redundancy = np.minimum(shared, 1)
        kept: list[int] = []
        scores = {}
        while len(kept) < min(keep, len(names)):
            gain = information[-1, :-1] * (1 - redundancy[kept].sum(0) / max(len(kept), 1))
            gain[kept] = -np.inf
            kept.append(int(gain.argmax()))
            scores[names[kept[-1]]] = float(gain.max())
        return Selection(list(scores), scores)

    return select


def _weights(column: Levels, sets: int, hesitation: bool) -> np.ndarray:
    """[levels, sets]: each distinct value's weight in each set, in units of 1/UNIT."""
    if column.quantiles is None:
        counts = np.bincount(column.codes)
        # Pooled by count, so that equally rare categories fare alike whichever comes first.
        rare = np.sort(counts)[-CATEGORIES - 1] if len(counts) > CATEGORIES else 0
        cells, pooled = pd.factorize(np.where(counts > rare, np.arange(len(counts)), -1))
        return np.eye(len(pooled), dtype=np.int16)[cells] * UNIT
    weights = np.maximum(1 - np.abs(column.quantiles[:, None] * (sets - 1) - np.arange(sets)), 0)
    if hesitation:
        weights = 1 - (1 - weights) / (1 + 2 * weights)  # μ + π = 1 − ν
    table = np.zeros((len(weights) + 1, sets + 1), np.int16)
    table[:-1, :-1] = np.rint(UNIT * weights / weights.sum(1, keepdims=True))
    table[-1, -1] = UNIT  # where the code of a missing value points
    return table


def _information(codes: list[np.ndarray], weights: list[np.ndarray]) -> np.ndarray:
    """[columns, columns]: the mutual information of every pair, from one matrix product."""
    edges = np.cumsum([table.shape[1] for table in weights])
    counts = np.zeros((edges[-1], edges[-1]))
    for start in range(0, len(codes[0]), TILE):
        rows = slice(start, start + TILE)
        parts = [table[code[rows]] for code, table in zip(codes, weights, strict=True)]
        tile = np.concatenate(parts, axis=1, dtype=float)
        counts += tile.T @ tile
    spans = [slice(end - table.shape[1], end) for end, table in zip(edges, weights, strict=True)]
    information = np.zeros((len(codes), len(codes)))
    for i, j in combinations_with_replacement(range(len(codes)), 2):
        joint = counts[spans[i], spans[j]]
        shared = entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint)
        information[i, j] = information[j, i] = max(shared, 0)
    return information
