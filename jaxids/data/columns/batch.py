"""What every format's reader gives: named columns as the file has them, and what it left out."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from jaxids.data.columns import limits
from jaxids.errors import InputError

type Column = np.ndarray | pa.Array | pa.ChunkedArray
_LINES_SHOWN = 20
# Reasons for skipping a line that more than one module gives or asks about.
WRONG_WIDTH = "too few or too many fields"
ABOVE_ROWS = "text above the first row"
NO_JSON = "not a JSON object"
NO_FLOW = "a record that is no flow"
NOT_TEXT = "not text"
TOO_LONG = f"longer than the limit of {limits.LINE_BYTES:,} bytes"


class NotFlows(InputError):
    """A file of another kind, which is passed over in a folder."""


@dataclass(frozen=True)
class Skipped:
    """Lines of one file that gave no flow, for one reason. `lines` holds the first few."""

    file: str
    reason: str
    count: int
    lines: tuple[int, ...] = ()

    def __str__(self) -> str:
        if not self.lines:
            return f"{self.file}: skipped, {self.reason}"
        shown = ", ".join(map(str, self.lines)) + (", ..." if self.count > len(self.lines) else "")
        noun = "line" if self.count == 1 else "lines"
        return f"{self.file}: skipped {self.count:,} {noun} ({shown}): {self.reason}"


def skip(file: str, reason: str, lines: Sequence[int] | np.ndarray) -> tuple[Skipped, ...]:
    """The record of these lines, or nothing if there are none."""
    first = tuple(int(line) for line in lines[:_LINES_SHOWN])
    return (Skipped(file, reason, len(lines), first),) if first else ()


def tally(records: Iterable[Skipped]) -> tuple[Skipped, ...]:
    """One record for each file and reason."""
    joined: dict[tuple[str, str], Skipped] = {}
    for new in records:
        old = joined.get((new.file, new.reason), replace(new, count=0, lines=()))
        lines = (old.lines + new.lines)[:_LINES_SHOWN]
        joined[new.file, new.reason] = replace(new, count=old.count + new.count, lines=lines)
    return tuple(joined.values())


@dataclass(frozen=True)
class Batch:
    """Some rows of one source. `rows` counts from 1: lines in text, records otherwise."""

    file: str
    names: tuple[str, ...]
    columns: Sequence[Column]
    rows: np.ndarray
    skipped: tuple[Skipped, ...] = ()
    decimal: str = "."
    unit: str = "line"

    def without(self, unwanted: np.ndarray, reason: str) -> Batch:
        """The batch less the rows marked in `unwanted`, which are counted as skipped."""
        if not unwanted.any():
            return self
        kept = np.flatnonzero(~unwanted)
        return replace(
            self,
            columns=[column.take(kept) for column in self.columns],
            rows=self.rows[kept],
            skipped=self.skipped + skip(self.file, reason, self.rows[unwanted]),
        )

    def by_name(self) -> dict[str, Column]:
        """The columns in order. Of two with one name, the first counts."""
        columns: dict[str, Column] = {}
        for name, column in zip(self.names, self.columns, strict=True):
            columns.setdefault(name, column)
        return columns

    def place(self, position: int) -> str:
        return f"{self.file}, {self.unit} {self.rows[position]}"


def arrow(column: Column) -> pa.Array | pa.ChunkedArray:
    """`column` in Arrow's form. Python objects of mixed types become text."""
    if not isinstance(column, np.ndarray):
        return column
    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowException, OverflowError, UnicodeError:
        return pa.array([str(value).encode(errors="replace") for value in column], pa.string())


def text(column: Column) -> pa.Array | pa.ChunkedArray:
    """`column` as Arrow strings."""
    column = arrow(column)
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # lists, and bytes that are not text
        return pa.array([None if value is None else str(value) for value in column.to_pylist()])


def text_bytes(cells: pa.Array) -> np.ndarray:
    """The text of all cells end to end, without a copy."""
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, np.int32)[cells.offset :]
    return np.frombuffer(data or b"", np.uint8)[ends[0] : ends[len(cells)]]


def joined(parts: Sequence[Column]) -> Column:
    """The parts end to end, as text where their types differ by more than integer and float."""
    columns = [arrow(part) for part in parts]
    kinds = {column.type for column in columns if column.null_count < len(column)}
    if kinds == {pa.int64(), pa.float64()}:
        with suppress(pa.ArrowInvalid):  # an integer that a float would round
            columns = [c.cast(pa.float64()) if c.type == pa.int64() else c for c in columns]
            kinds = {pa.float64()}
    kind = next(iter(kinds)) if len(kinds) == 1 else pa.string()
    chunks: list[pa.Array] = []
    for column in columns:
        if column.type != kind:
            column = text(column) if kind == pa.string() else pa.nulls(len(column), kind)
        chunks += getattr(column, "chunks", [column])
    return pa.chunked_array(chunks, kind)
