"""Addresses and ports as integer keys, and rows grouped by key.

A key and a row's position share one 64-bit integer, so that grouping is one plain sort.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ROW_BITS = 17
BLOCK_ROWS = 1 << ROW_BITS  # the most rows that are grouped at once
KEY_BITS = 63 - ROW_BITS
_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ divided by the golden ratio
_LONGEST_NAME = 64  # bytes of an address that tell it from others


def combine(*columns: np.ndarray) -> np.ndarray:
    """One key for each row of these integer columns. Saved habits rely on it staying the same."""
    key = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        key += column.astype(np.int64, copy=False).view(np.uint64)
        key *= _ODD
    return (_mixed(key) >> np.uint64(64 - KEY_BITS)).view(np.int64)


def of_text(names: pa.Array) -> np.ndarray:
    """A key for each string, whatever others are beside it."""
    width = min(pc.max(pc.binary_length(names)).as_py() or 1, _LONGEST_NAME)
    width += -width % 8
    padded = pc.binary_slice(pc.ascii_rpad(names, width, "\0").cast(pa.binary()), 0, width)
    cells = padded.cast(pa.binary(width)).buffers()[1]
    words = np.frombuffer(cells, "<u8", len(names) * width // 8).reshape(len(names), width // 8)
    key = np.zeros(len(names), np.uint64)
    for word in words.T[::-1]:  # padding comes first, and leaves the key at zero
        key = _mixed((key + word) * _ODD)
    return key.view(np.int64)


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits ^= bits >> np.uint64(32)
    bits *= _ODD
    return bits


def look_up(keys: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The value of each of `wanted` among the sorted `keys`, or 0."""
    if not len(keys):
        return np.zeros(len(wanted), values.dtype)
    at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[at] == wanted, values[at], 0)


def runs(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts."""
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return np.flatnonzero(is_first)


class Groups:
    """Up to BLOCK_ROWS rows, sorted by key. Rows of one key stay in their order."""

    def __init__(self, keys: np.ndarray) -> None:
        self.packed = np.sort(keys << ROW_BITS | np.arange(len(keys)))
        self.order = self.packed & (BLOCK_ROWS - 1)  # where each sorted row came from
        in_order = self.packed >> ROW_BITS
        self.firsts = runs(in_order)
        self.sizes = np.diff(self.firsts, append=len(keys))
        self.lasts = self.firsts + self.sizes - 1
        self.keys = in_order[self.firsts]

    def unsorted(self, values: np.ndarray) -> np.ndarray:
        """Values of the sorted rows, in the rows' own order."""
        result = np.empty_like(values)
        result[self.order] = values
        return result
