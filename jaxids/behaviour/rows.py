"""A table of plain arrays. A live stream makes many small ones, which pandas is too slow for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from jaxids.behaviour.keys import combine


class Rows:
    """Columns of one length by name: NumPy arrays, and Arrow arrays for text."""

    def __init__(self, columns: dict[str, Any]) -> None:
        self.columns = columns
        self._keys: dict[tuple[str, ...], np.ndarray] = {}

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def __setitem__(self, name: str, column: Any) -> None:
        self.columns[name] = column

    def key(self, names: tuple[str, ...]) -> np.ndarray:
        """For each row, one key for its values in these columns."""
        if names not in self._keys:
            self._keys[names] = combine(*(self[name] for name in names))
        return self._keys[names]

    def take(self, rows: np.ndarray | slice) -> Rows:
        """The rows at some positions, under a mask or in a slice."""
        if isinstance(rows, slice):
            return Rows({name: column[rows] for name, column in self.columns.items()})
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Rows({name: column.take(rows) for name, column in self.columns.items()})

    def highest(self, name: str, most: int) -> Rows:
        """The rows with the `most` highest values in a column, in their present order."""
        if len(self) <= most:
            return self
        return self.take(np.sort(np.argsort(-self[name], kind="stable")[:most]))


def concatenate(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    columns = {}
    for name, first in parts[0].columns.items():
        join = np.concatenate if isinstance(first, np.ndarray) else pa.concat_arrays
        columns[name] = join([part[name] for part in parts])
    return Rows(columns)
