"""From whatever names some flows (paths, folders, datasets, a pipe, a DataFrame) to batches."""

import io
import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.data import datasets, delimited, limits, lines
from jaxids.data.batch import Batch, Column, Skipped, arrow
from jaxids.data.headers import NotFlows
from jaxids.errors import InputError

STANDARD_INPUT = "standard input"
_SUFFIXES = frozenset(
    ".arff .binetflow .cap .csv .data .json .jsonl .labeled .log .ndjson .parquet .pcap .pcapng "
    ".pq .tsv .txt".split()
)
_PARQUET_ROWS = 65_536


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


def _frame(frame: pd.DataFrame) -> Batch:
    limits.check(frame.shape[1], limits.COLUMNS, "columns in the DataFrame")
    names = tuple(str(name).strip() for name in frame.columns.tolist())
    # frame[name] builds a Series for each column, which costs more than scoring one flow does.
    columns = [_column(array) for array in frame._iter_column_arrays()]
    return Batch("the DataFrame", names, columns, np.arange(1, len(frame) + 1), unit="row")


def _column(array: Any) -> Column:
    if isinstance(array, np.ndarray):
        return array
    if hasattr(array, "__arrow_array__"):
        return array.__arrow_array__()
    if isinstance(array, pd.Categorical):
        names = arrow(np.asarray(array.categories))
        return pa.DictionaryArray.from_arrays(array.codes, names, mask=array.codes < 0)
    return np.asarray(array)


def _folder(folder: Path) -> Iterator[Batch | Skipped]:
    for path in sorted(folder.rglob("*")):
        if path.is_dir() or any(part[0] in "._" for part in path.relative_to(folder).parts):
            continue
        is_readme = path.stem.lower() in ("readme", "license")
        if is_readme or not _SUFFIXES.intersection(map(str.lower, path.suffixes)):
            yield Skipped(str(path), "its name is not that of a flow file", 0)
            continue
        try:
            yield from _file(path)
        except NotFlows as error:
            yield Skipped(str(path), str(error).replace(str(path), "it"), 0)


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


def _file(path: Path) -> Iterator[Batch]:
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
        else:
            yield from delimited.batches(lines.blocks(chunks, file), file)


def _parquet(source: io.BufferedReader, file: str) -> Iterator[Batch]:
    from pyarrow import parquet

    if lines.is_pipe(source):
        raise InputError(f"{file}: Parquet cannot be read from a pipe; name the file")
    try:
        table = parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
        names = tuple(name.strip() for name in table.schema_arrow.names)
        limits.check(len(names), limits.COLUMNS, f"columns in {file}")
        done = 0
        for part in table.iter_batches(_PARQUET_ROWS):
            part.validate(full=True)
            yield Batch(file, names, part.columns, done + 1 + np.arange(len(part)), unit="row")
            done += len(part)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{file} is damaged or cut short: {error}") from None
