"""Tables whose columns already have types: DataFrames and Parquet files."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.data.columns import limits
from jaxids.data.columns.batch import Batch, Column, arrow
from jaxids.errors import InputError

_PARQUET_CELLS = 2_000_000
_FEW_ROWS = 4  # for these, a Series for each column would cost as much as scoring them


def batch(frame: pd.DataFrame) -> Batch:
    """All rows of a DataFrame."""
    limits.check(frame.shape[1], limits.COLUMNS, "columns in the DataFrame")
    names = tuple(str(name).strip() for name in frame.columns.tolist())
    dtypes = frame.dtypes.tolist()
    if len(frame) <= _FEW_ROWS and all(map(_is_simple, dtypes)):
        cells, rows = frame.iat, range(len(frame))
        columns: list[Column] = [
            np.fromiter([cells[row, at] for row in rows], dtype if dtype.kind in "fiub" else object)
            for at, dtype in enumerate(dtypes)
        ]
    else:
        columns = [_column(series) for _, series in frame.items()]
    return Batch("the DataFrame", names, columns, np.arange(1, len(frame) + 1), unit="row")


def _is_simple(dtype: Any) -> bool:
    """Whether the values are the same after a round trip through Python objects."""
    if isinstance(dtype, np.dtype):
        return dtype.kind in "fiubOM"
    return isinstance(dtype, pd.StringDtype | pd.CategoricalDtype | pd.DatetimeTZDtype)


def _column(series: pd.Series) -> Column:
    if series.dtype.kind == "m":
        return _in_seconds(pa.array(series))
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "M":
        return series.to_numpy()
    array = series.array
    if hasattr(array, "__arrow_array__"):
        return array.__arrow_array__()
    if isinstance(array, pd.Categorical):
        names = arrow(np.asarray(array.categories))
        return pa.DictionaryArray.from_arrays(array.codes, names, mask=array.codes < 0)
    return np.asarray(array)


def _in_seconds(column: pa.Array) -> Column:
    """Durations as the numbers that a log has for them, and any other column as it is."""
    if not pa.types.is_duration(column.type):
        return column
    return column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")


def parquet_batches(source: io.BufferedReader, file: str) -> Iterator[Batch]:
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
        names = tuple(name.strip() for name in table.schema_arrow.names)
        limits.check(len(names), limits.COLUMNS, f"columns in {file}")
        done = 0
        for part in table.iter_batches(min(65_536, _PARQUET_CELLS // (len(names) + 1))):
            part.validate(full=True)
            columns = [_in_seconds(column) for column in part.columns]
            yield Batch(file, names, columns, done + 1 + np.arange(len(part)), unit="row")
            done += len(part)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{file} is damaged or cut short: {error}") from None
