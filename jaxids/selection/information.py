"""Entropy and mutual information of columns, in nats.

Counts are whole numbers and are sorted before they are summed, so neither the order of the rows
nor the numbering of categories changes a result, even in its last bit. Counting is bound by
memory and its shapes depend on the data, so it is done in NumPy and compiles nothing.
"""

import numpy as np
import pandas as pd


def entropy(counts: np.ndarray) -> float:
    """Entropy of a table of counts, of any shape."""
    counts = np.sort(counts[counts > 0])
    shares = counts / counts.sum()
    return abs(float((shares * np.log(shares)).sum()))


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
    total = cell_entropy(first) + cell_entropy(second)
    return 2 * mutual_information(first, second) / total if total else 0.0
