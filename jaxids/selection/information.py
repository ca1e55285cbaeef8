"""Entropy and mutual information of columns, in nats.

Counts are whole numbers and are sorted before they are summed, so neither the order of the rows
nor the numbering of categories changes a result, even in its last bit. Counting is bound by
memory and its shapes depend on the data, so it is done in NumPy and compiles nothing.
"""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxids.errors import InputError

BINS = 32
MISSING = -1


class Levels(NamedTuple):
    """A column as its distinct values, numbered in rising order."""

    codes: np.ndarray  # [rows], MISSING for NaN
    quantiles: np.ndarray | None  # [levels], each value's average rank in (0, 1); None if unordered


def levels(values: np.ndarray | pd.Categorical) -> Levels:
    """Equal values share one rank: ranked by position, a file sorted by label would leak it."""
    if isinstance(values, pd.Categorical):
        return Levels(pd.factorize(values.codes)[0], None)
    codes, _ = pd.factorize(values, sort=True)
    counts = np.bincount(codes[codes != MISSING])
    return Levels(codes, (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1))


def discretise(column: Levels, bins: int) -> np.ndarray:
    """Each row's cell, from 0. Numbers with over `bins` values go into bins of equal frequency."""
    cells = column.codes
    if column.quantiles is not None and len(column.quantiles) > bins:
        cells = np.append((column.quantiles * bins).astype(int), MISSING)[cells]
    return pd.factorize(cells)[0]


def candidates(columns: Mapping[str, Levels], bins: int) -> dict[str, np.ndarray]:
    """The cells of the columns worth choosing from: not constant, and no copy of an earlier one."""
    distinct: dict[bytes, tuple[str, np.ndarray]] = {}
    for name, column in columns.items():
        cells = discretise(column, bins)
        if cells.any():
            distinct.setdefault(hashlib.sha256(cells.tobytes()).digest(), (name, cells))
    if not distinct:
        raise InputError("every feature column is constant, so there is nothing to select")
    return dict(distinct.values())


def entropy(counts: np.ndarray) -> float:
    """Entropy of a table of counts, of any shape."""
    counts = np.sort(counts[counts > 0])
    shares = counts / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def cell_entropy(cells: np.ndarray) -> float:
    """Entropy of the cells that the rows fall in."""
    if cells.max() > 4 * len(cells):  # pairs of rare categories: a full table would be quadratic
        cells = pd.factorize(cells)[0]
    return entropy(np.bincount(cells))


def mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """I(a; b) = H(a) + H(b) − H(a, b), of two columns of cells."""
    pairs = first.astype(np.int64) * (int(second.max()) + 1) + second
    return max(cell_entropy(first) + cell_entropy(second) - cell_entropy(pairs), 0.0)


def symmetric_uncertainty(first: np.ndarray, second: np.ndarray) -> float:
    """2·I(a; b) / (H(a) + H(b)): 0 for independent columns, 1 for copies."""
    return 2 * mutual_information(first, second) / (cell_entropy(first) + cell_entropy(second))
