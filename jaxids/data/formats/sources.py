"""From whatever names some flows (paths, folders, datasets, a pipe, a DataFrame) to batches."""

import io
import itertools
import os
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.data import datasets
from jaxids.data.columns import limits
from jaxids.data.columns.batch import Batch, Column, Skipped, arrow
from jaxids.data.formats import captures, delimited, jsonlines, lines
from jaxids.data.formats.headers import NotFlows
from jaxids.errors import InputError

STANDARD_INPUT = "standard input"
_FLOW_FILE = re.compile(
    r"(?!readme|license).*\.(arff|binetflow|cap|csv|data|(nd)?jsonl?|log|parquet|pcap(ng)?|tsv|txt)"
    r"(\..*|\d*)",
    re.IGNORECASE,
)
_PARQUET_CELLS = 2_000_000


def batches(source: Any) -> Iterator[Batch | Skipped]:
    """The rows of `source` in order, and a record of each file in a folder that was passed over."""
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = pd.DataFrame(source, copy=False)
    if isinstance(source, pd.DataFrame):
        yield _frame(source)
    elif isinstance(source, list | tuple):
        for part in source:
            yield from batches(part)
    elif not isinstance(source, str | os.PathLike):
        raise InputError(
            f"flows come from paths, a dataset name or a DataFrame, not {type(source).__name__}"
        )
    elif datasets.is_name(source):
        yield from _file(datasets.locate(str(source)))
    elif os.path.isdir(source):  # noqa: PTH112 - Path("") would mean the current folder
        yield from _folder(Path(source))
    else:
        yield from _file(Path(source))


def is_live(source: Any) -> bool:
    """Whether `source` includes a pipe, whose rows may be slow to come and have no end."""
    if isinstance(source, list | tuple):
        return any(map(is_live, source))
    return isinstance(source, str | os.PathLike) and (str(source) == "-" or Path(source).is_fifo())


def _frame(frame: pd.DataFrame) -> Batch:
    limits.check(frame.shape[1], limits.COLUMNS, "columns in the DataFrame")
    names = tuple(str(name).strip() for name in frame.columns.tolist())
    # frame[name] builds a Series for each column, which costs more than scoring one flow does.
    columns = [_column(array) for array in frame._iter_column_arrays()]
    return Batch("the DataFrame", names, columns, np.arange(1, len(frame) + 1), unit="row")


def _column(array: Any) -> Column:
    if isinstance(array, np.ndarray):
        return array
    if array.dtype.kind == "m":
        return _in_seconds(pa.array(array))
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


def _folder(folder: Path) -> Iterator[Batch | Skipped]:
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if not path.is_dir() and all(part[0] not in "._" for part in path.relative_to(folder).parts)
    ]
    zeek_folders = {path.parent for path in paths if _is_conn_log(path)}
    for path in paths:
        if not _FLOW_FILE.fullmatch(path.name):
            yield Skipped(str(path), "its name is not that of a flow file", 0)
            continue
        if path.parent in zeek_folders and ".log" in path.suffixes and not _is_conn_log(path):
            yield Skipped(str(path), "only Zeek's conn log holds flows", 0)
            continue
        try:
            yield from _file(path)
        except NotFlows as error:
            yield Skipped(str(path), str(error).replace(str(path), "it"), 0)


def _is_conn_log(path: Path) -> bool:
    return re.match(r"conn([._]|-\d)", path.name) is not None and ".log" in path.suffixes


def _opened(path: Path) -> AbstractContextManager[Any]:
    if str(path) == "-":
        return nullcontext(sys.stdin.buffer)
    try:
        return path.open("rb")
    except FileNotFoundError:
        known = ", ".join(datasets.DATASETS)
        raise InputError(f"{path}: no such file, folder or dataset (those are {known})") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None


def _file(path: Path) -> Iterator[Batch | Skipped]:
    file = STANDARD_INPUT if str(path) == "-" else os.fsencode(path).decode(errors="replace")
    with _opened(path) as source:
        chunks = lines.chunks(source, file)
        first = next(chunks, b"")
        chunks = itertools.chain([first], chunks)
        if not first:
            raise NotFlows(f"{file} is empty")
        if first.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise InputError(f"{file} is a zip archive or a workbook; unpack it, or save it as CSV")
        if first.startswith(b"PAR1"):
            yield from _parquet(source, file)
        elif first.startswith(captures.MAGIC):
            if file == STANDARD_INPUT or lines.is_pipe(source):
                raise InputError(f"{file}: a packet capture is read from a file only, not a pipe")
            yield from captures.batches(path, chunks, file)
        else:
            yield from _text(lines.blocks(chunks, file), file)


def _text(blocks: Iterator[bytes], file: str) -> Iterator[Batch]:
    head = b""
    for block in blocks:
        head += block
        if head.strip() or len(head) > limits.LINE_BYTES:
            break
    reader = jsonlines if jsonlines.starts(head, file) else delimited
    return reader.batches(itertools.chain([head], blocks), file)


def _parquet(source: io.BufferedReader, file: str) -> Iterator[Batch]:
    from pyarrow import parquet

    if lines.is_pipe(source):
        raise InputError(f"{file}: Parquet cannot be read from a pipe; name the file")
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
