"""Tables whose columns already have types: DataFrames and Parquet files."""

import io
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.data.columns import limits
from jaxids.data.columns.batch import Batch, Column, arrow
from jaxids.errors import InputError

_PARQUET_CELLS = 2_000_000


def batch(frame: pd.DataFrame) -> Batch:
    """All rows of a DataFrame."""
    limits.check(frame.shape[1], limits.COLUMNS, "columns in the DataFrame")
    names = tuple(str(name).strip() for name in frame.columns.tolist())
    if len(frame) == 1:  # a Series for each column would cost as much as scoring the flow
        cells = frame.iat
        columns = [_alone(cells[0, position]) for position in range(len(names))]
    else:
        columns = [_column(series) for _, series in frame.items()]
    return Batch("the DataFrame", names, columns, np.arange(1, len(frame) + 1), unit="row")


def _alone(cell: Any) -> Column:
    """The column that holds just this cell."""
    if isinstance(cell, np.number | np.bool_):
        return np.array([cell])
    if isinstance(cell, timedelta):
        return np.array([cell.total_seconds()])
    column = np.empty(1, object)
    column[0] = None if cell is pd.NA or cell is pd.NaT else cell
    return column


def _column(series: pd.Series) -> Column:
    dtype = series.dtype
    if dtype.kind == "m":
        return _in_seconds(pa.array(series))
    if isinstance(dtype, np.dtype):
        return np.asarray(series.values)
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
