"""64-bit hashes of rows, by which duplicates are found and rows are put in a seeded order."""

import zlib
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxids.data.columns.names import key

BLOCK = 32_768  # rows, whose hashes stay in cache while they are mixed


def mix(bits: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014), in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def of_names(column: pd.Categorical) -> np.ndarray:
    """A hash of each category, and last of a missing one, to be indexed by the codes."""
    return pd.util.hash_array(np.asarray([*column.categories, ""], object), categorize=False)


def of_rows(columns: Mapping[str, Any], rows: int) -> np.ndarray:
    """A hash of each row, whatever the order of the columns."""
    total = np.zeros(rows, np.uint64)
    for column, salt in zip(columns.values(), _salts(list(columns)), strict=True):
        if isinstance(column, pd.Categorical):
            total += mix(of_names(column) ^ salt)[column.codes]
            continue
        for start in range(0, rows, BLOCK):
            # Adding zero joins -0 and 0, and NaN has many bit patterns.
            values = column[start : start + BLOCK] + np.float32(0)
            values[np.isnan(values)] = np.nan
            total[start : start + BLOCK] += mix(values.view(np.uint32) ^ salt)
    return total


def _salts(names: list[str]) -> list[np.uint64]:
    """One for each column, whatever its spelling. Stored fingerprints depend on these.

    Columns that would share one, as f1_1 and f11 would, could swap values unnoticed. Theirs come
    from their exact names.
    """
    usual = [zlib.crc32(key(name).encode()) for name in names]
    counts = Counter(usual)
    return [
        np.uint64((salt if counts[salt] == 1 else zlib.crc32(ascii(name).encode())) << 32)
        for name, salt in zip(names, usual, strict=True)
    ]
