"""Columns as ranks and as cells, which is all that the filters see of them.

Categories, and numbers with few distinct values, are their own cells. Other numbers are cut where
Fayyad and Irani's description-length rule finds that a cut pays for itself. Fixed bins would
inflate a number's entropy, and gain ratio and CFS would then pass it over for any category.
"""

import hashlib
import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxids.data import Flows
from jaxids.errors import InputError
from jaxids.selection.information import entropy

DISCRETE = 32  # a number with at most this many distinct values is not cut
GRID = 256  # cuts are tried at this many quantiles
MISSING = -1


class Levels(NamedTuple):
    """A column as its distinct values, numbered in rising order."""

    codes: np.ndarray  # [rows], MISSING for NaN
    quantiles: np.ndarray | None  # [levels], each value's average rank in (0, 1); None if unordered

    def on_grid(self) -> np.ndarray:
        """`codes`, with the values between two quantiles of the grid as one."""
        if self.quantiles is None or len(self.quantiles) <= GRID:
            return self.codes
        return np.append((self.quantiles * GRID).astype(int), MISSING)[self.codes]


def levels(values: np.ndarray | pd.Categorical) -> Levels:
    """Equal values share one rank: ranked by position, a file sorted by label would leak it."""
    if isinstance(values, pd.Categorical):
        return Levels(pd.factorize(values.codes)[0], None)
    codes, _ = pd.factorize(values, sort=True)
    counts = np.bincount(codes[codes != MISSING])
    return Levels(codes, (np.cumsum(counts) - counts / 2) / max(int(counts.sum()), 1))


def candidates(flows: Flows) -> dict[str, Levels]:
    """The columns worth choosing from: not constant, and no copy of an earlier one."""
    distinct: dict[str, Levels] = {}
    by_grouping: dict[bytes, list[Levels]] = {}
    for name, values in flows.features.items():
        column = levels(values)
        groups = pd.factorize(column.on_grid())[0]
        alike = by_grouping.setdefault(hashlib.sha256(groups.tobytes()).digest(), [])
        if groups.any() and not any(_is_copy(column, earlier) for earlier in alike):
            distinct[name] = column
            alike.append(column)
    if not distinct:
        raise InputError("every feature column is constant, so there is nothing to select")
    return distinct


def _is_copy(column: Levels, other: Levels) -> bool:
    """Of two columns that group the rows alike, as any two do if each row has its own value."""
    if column.quantiles is None or other.quantiles is None:
        return True
    is_known = column.codes != MISSING
    steps = np.diff(other.on_grid()[is_known][np.argsort(column.codes[is_known])])
    return bool((steps >= 0).all() or (steps <= 0).all())


def discretise(column: Levels, targets: np.ndarray, discrete: int) -> np.ndarray:
    """Each row's cell, from 0. Missing values have a cell of their own."""
    if column.quantiles is None or len(column.quantiles) <= discrete:
        return column.codes - MISSING
    places, classes = column.on_grid() - MISSING, int(targets.max()) + 1
    counts = np.bincount(places * classes + targets, minlength=(GRID + 1) * classes)
    starts = [1, *(cut + 1 for cut in cuts(counts.reshape(-1, classes)[1:]))]
    return np.searchsorted(starts, np.arange(GRID + 1), side="right")[places]


def cuts(counts: np.ndarray) -> list[int]:
    """Before which rows to cut a table [values in order, classes], best cut first, recursively."""
    whole = counts.sum(axis=0)
    below = np.cumsum(counts, axis=0)[:-1]
    costs = _nats(below) + _nats(whole - below)
    if len(costs) == 0 or np.count_nonzero(whole) < 2:
        return []
    best = int(costs.argmin())
    rows, gain = int(whole.sum()), _nats(whole) - costs[best]
    parts = whole, below[best], whole - below[best]
    before, left, right = (np.count_nonzero(part) * entropy(part) for part in parts)
    price = math.log((rows - 1) * (3 ** int(np.count_nonzero(whole)) - 2)) - before + left + right
    if gain <= price:
        return []
    cut = best + 1
    return [*cuts(counts[:cut]), cut, *(cut + later for later in cuts(counts[cut:]))]


def _nats(counts: np.ndarray) -> np.ndarray:
    """Rows × entropy, along the last axis."""
    shares = np.maximum(counts, 1) / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return -(counts * np.log(shares)).sum(axis=-1)
