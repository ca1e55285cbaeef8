"""Cells to numbers and categories, so that every way of writing a value gives the same one."""

import math
import re
import socket
import unicodedata
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.data.columns import limits
from jaxids.data.columns.batch import Column, arrow, text
from jaxids.data.columns.names import KNOWN, field_of

UNSET = "-"  # the category of a cell with no value
MISSING = frozenset(["", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "(empty)"])
_MARKS_OF_UNSET = pa.array(MISSING)
_LONGEST_MARK = max(map(len, MISSING))
_WORDS = {"t": 1.0, "true": 1.0, "f": 0.0, "false": 0.0, "∞": math.inf, "-∞": -math.inf}
_DECIMAL = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII)
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")
ADDRESS = re.compile(
    r"(\d{1,3}\.){3}\d{1,3}([:/,].*)?|[0-9a-f]{0,4}(:[0-9a-f]{0,4}){3,7}|[0-9a-f:]*::\S*"
    r"|([0-9a-f]{2}-){5}[0-9a-f]{2}",
    re.IGNORECASE,
)
_AMOUNT = re.compile(
    r"\W*\d[\d.,'’ ]*(e[+-]?\d*|[kmgt]?i?(b|bytes?|bits?|bps)?|[mμun]?s(ec)?)\W*", re.IGNORECASE
)
_NUMERIC_TYPES = {
    pa.type_for_alias(name).id
    for name in "null bool f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8".split()  # noqa: SIM905
}
_SAMPLE = 2000
_SCALES = {"K": 3, "M": 6, "G": 9, "T": 12}
_FEW_ROWS = 32  # below this, Python's own loops beat a call into Arrow

Reader = Callable[[object, str], float | None]


class Cells(Counter[str]):
    """How often each value occurs in a sample."""

    def share(self, test: Callable[[str], object]) -> float:
        return sum(count for cell, count in self.items() if test(cell)) / self.total()


def plain(value: object) -> str:
    """`value` as text without padding, quotes or typographic forms. 6.0 is written 6."""
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    cell = _INVISIBLE.sub("", unicodedata.normalize("NFKC", str(value))).replace("−", "-")
    cell = " ".join(cell.split()).strip("'\"")
    return cell if len(cell) <= limits.CELL_CHARACTERS else cell[: limits.CELL_CHARACTERS] + "…"


def number(value: object, decimal: str = ".") -> float | None:
    """The number that `value` spells, NaN if it is unset, or None if it is no number."""
    cell = plain(value)
    if decimal == ",":
        cell = cell.translate({ord(","): ".", ord("."): ","})
    if scaled := re.fullmatch(r"(\d+(?:\.\d+)?) ([KMGT])", cell):  # nfdump writes 2.1 M
        return float(f"{scaled[1]}e{_SCALES[scaled[2]]}")
    cell = cell.lower()
    if cell in MISSING:
        return math.nan
    if _DECIMAL.fullmatch(cell):
        return float(cell)
    if re.fullmatch(r"0x[0-9a-f]{1,16}", cell):  # Argus writes ICMP's ports so
        return float(int(cell, 16))
    return _WORDS.get(cell)


def is_numeric(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return column.dtype.kind in "fiub"
    return column.type.id in _NUMERIC_TYPES


def without_unset(column: Column) -> pa.Array | pa.ChunkedArray:
    """The column as text, with nulls for the usual marks of an unset cell."""
    cells = text(column)
    if len(cells) > _SAMPLE and (pc.min(pc.binary_length(cells)).as_py() or 0) > _LONGEST_MARK:
        return cells  # as ids and addresses are
    is_unset = pc.is_in(cells, _MARKS_OF_UNSET)
    return pc.if_else(is_unset, None, cells) if pc.any(is_unset).as_py() else cells


def is_empty(column: Column) -> bool:
    """Whether every cell of a numeric column is unset."""
    return all(np.isnan(numbers(part)[0]).all() for part in (column[:_FEW_ROWS], column))


def as_column(values: Any) -> Column:
    """A feature or a carried column, in the form of the latter."""
    return pa.array(values) if isinstance(values, pd.Categorical) else values


def sample(column: Column, most: int = _SAMPLE) -> Cells:
    """Cells from all over the column that are set, however few those are.

    There are none if they have more than `most` values.
    """
    cells = _set_cells(spread(column))
    if len(cells) < _SAMPLE / 4 < len(column) / 4:
        cells = spread(_set_cells(column))
    counts = pc.value_counts(cells)
    found = Cells()
    if len(counts) <= most:
        for value, count in zip(*(part.to_pylist() for part in counts.flatten()), strict=True):
            if (cell := plain(value)).lower() not in MISSING:
                found[cell] += count
    return found


def _set_cells(column: Column) -> pa.Array | pa.ChunkedArray:
    return (arrow(column) if is_numeric(column) else without_unset(column)).drop_null()


def spread(column: Column) -> Column:
    """At most 2,000 cells from all over the column."""
    return every(column, len(column) // _SAMPLE + 1)


def every(column: Column, step: int) -> Column:
    """`column[::step]`. Each chunk gives its own cells, or Arrow would first join them all."""
    if step == 1:
        return column
    if not isinstance(column, pa.ChunkedArray):
        return column.take(np.arange(0, len(column), step))
    chunks, start = [], 0
    for chunk in column.chunks:
        chunks.append(chunk.take(np.arange(-start % step, len(chunk), step)))
        start += len(chunk)
    return pa.chunked_array(chunks, column.type)


def whole_text(column: Column) -> pa.Array | pa.ChunkedArray:
    """The column as text, with whole numbers written out in full."""
    column = arrow(column)
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    return text(column)


def cast(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    """Arrow's cast, tried on a few cells first: one that fails on every row is slow."""
    cells[:_FEW_ROWS].cast(kind)
    return cells.cast(kind)


def distinct(column: Column) -> tuple[np.ndarray, list[Any]]:
    """The distinct values of `column`, and for each row the position of its value among them."""
    if len(column) <= _FEW_ROWS:
        cells = column.tolist() if isinstance(column, np.ndarray) else column.to_pylist()
        return np.arange(len(cells)), [c if isinstance(c, float | None) else str(c) for c in cells]
    column = arrow(column)
    if not pa.types.is_dictionary(column.type):
        is_flat = is_numeric(column) or column.type == pa.large_string()
        column = pc.dictionary_encode(column if is_flat else text(column))
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    codes, values = column.indices, column.dictionary.to_pylist()
    if codes.null_count:
        codes, values = codes.cast(pa.int32()).fill_null(len(values)), [*values, None]
    return codes.to_numpy(), values


def numbers(
    column: Column, decimal: str = ".", read: Reader = number
) -> tuple[np.ndarray, np.ndarray | None]:
    """The column's numbers at full width, and a mask of the cells that hold none (or None)."""
    if not is_numeric(column) and len(column) > _FEW_ROWS:
        column = arrow(column)
        if decimal == "." and not is_numeric(column):
            with suppress(pa.ArrowException):
                column = cast(without_unset(column), pa.float64())
    if is_numeric(column):
        if isinstance(column, np.ndarray):
            return column, None
        is_whole = pa.types.is_integer(column.type) and not column.null_count
        if not is_whole and not pa.types.is_float64(column.type):
            column = column.cast(pa.float64(), safe=False)
        return column.to_numpy(zero_copy_only=False), None
    codes, values = distinct(column)
    parsed = [v if isinstance(v, float) else read(v, decimal) for v in values]
    unreadable = np.array([value is None for value in parsed], bool)[codes]
    return np.array(parsed, float)[codes], unreadable if unreadable.any() else None


@lru_cache(maxsize=65_536)
def _port(value: object, decimal: str) -> float | None:
    """A port's number, also from its name. One that this system does not know is unset."""
    found, name = number(value, decimal), plain(value).lower()
    if found is not None or not re.fullmatch(r"\d?[a-z][a-z\d_+.-]*\*?", name):
        return found
    try:
        return KNOWN["ports"].get(name) or socket.getservbyname(name)
    except OSError:
        return math.nan


def _duration(value: object, decimal: str) -> float | None:
    """A number, or the seconds in nfdump's 1d 02:03:04.5."""
    clock = re.fullmatch(r"(?:(\d+) ?d\w* )?(\d+):(\d\d):(\d\d(?:\.\d+)?)", plain(value))
    if clock is None:
        return number(value, decimal)
    days, hours, minutes, seconds = map(float, clock.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def is_word(value: object) -> bool:
    """Whether a cell that is no number does not try to be one, as 1,234 and 12 kB do."""
    cell = plain(value)
    return _AMOUNT.fullmatch(cell) is None or ADDRESS.fullmatch(cell) is not None


@lru_cache(maxsize=8192)
def reader(name: str, reading: str | None = None) -> Reader:
    """What turns the cells of the column `name` into numbers."""
    readers: dict[str | None, Reader] = {
        "src_port": _port,
        "dest_port": _port,
        "duration": _duration,
    }
    read = readers.get(field_of(name), number)
    if reading == "first":
        return partial(_first, read, re.search("len|port", name) is not None)
    return read


def _first(read: Reader, is_large: bool, value: object, decimal: str) -> float | None:
    """tshark gives a field once for each header that has it. A spreadsheet's 1,254 is not that."""
    cell = plain(value)
    if re.fullmatch(r"[1-9][.,]\d{3}", cell) and (is_large or (decimal == "," and "." in cell)):
        return None
    return read(cell.partition(",")[0], ".")


@lru_cache(maxsize=65_536)
def _category(value: object, reading: str | None) -> str:
    name = plain(value).rstrip(". ")
    if name.casefold() in MISSING:
        return UNSET
    if reading != "cased":
        name = name.casefold()
    if reading == "set":
        name = ",".join(sorted(set(re.findall(r"[^\s,;'\"\[\]]+", name))))
    # A column of codes is "02" as text and 2.0 once any program has taken it for numbers.
    if code := re.fullmatch(r"0*(\d+)(?:(\.\d*[1-9])0*|\.0*)?", name):
        name = code[1] + (code[2] or "")
    return KNOWN["protocols"].get(name, name) if reading == "protocol" else name or UNSET


@lru_cache(maxsize=256)
def _dtype(names: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(names, dtype=object))


def categorical(codes: np.ndarray, names: list[Any]) -> pd.Categorical:
    """Rows that point into `names`, which may repeat or be None. The categories are sorted."""
    ordered = tuple(sorted({name for name in names if name is not None}))
    positions = {name: position for position, name in enumerate(ordered)}
    width = np.int8 if len(ordered) < 127 else np.int32
    recoded = np.array([positions.get(name, -1) for name in names], width).take(codes)
    return pd.Categorical.from_codes(recoded, dtype=_dtype(ordered), validate=False)


def categories(column: Column, reading: str | None = None) -> pd.Categorical:
    """The column's values in lower case without padding. No row is NaN: unset ones are UNSET."""
    codes, values = distinct(column)
    cells = (str(value) if isinstance(value, bool) else value for value in values)
    return categorical(codes, [_category(cell, reading) for cell in cells])
