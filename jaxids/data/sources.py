"""From whatever names some flows (paths, folders, datasets, a pipe, a DataFrame) to batches."""

import itertools
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxids.data import datasets
from jaxids.data.columns.batch import Batch, Skipped
from jaxids.data.formats import files, folders, frames, streams
from jaxids.data.formats.captures import metering
from jaxids.errors import InputError


def batches(
    source: Any, *, lenient: bool = False, needed: Sequence[str] = ()
) -> Iterator[Batch | Skipped]:
    """The rows of `source` in order, and between them a record of whatever was left out.

    A file is refused at its end if a tenth of its lines could not be read, or, if `lenient`, most
    of them. `needed` names the columns that the caller will look for, since JSON has no header.
    """
    for is_capture, parts in itertools.groupby(list(_parts(source)), key=_is_capture):
        if is_capture:
            yield from metering.batches(list(parts))
            continue
        for part in parts:
            if isinstance(part, Skipped):
                yield part
            elif isinstance(part, Path):
                yield from files.batches(part, lenient, needed)
            else:
                yield frames.batch(part)


def is_live(source: Any) -> bool:
    """Whether `source` includes a pipe or a device, whose rows may be slow and have no end."""
    if isinstance(source, list | tuple):
        return any(map(is_live, source))
    if not isinstance(source, str | os.PathLike):
        return False
    if str(source) == "-":
        with suppress(OSError, ValueError, AttributeError):  # closed, or no real file
            return streams.is_pipe(sys.stdin)
        return True
    path = Path(source)
    return path.exists() and not (path.is_file() or path.is_dir())


def share(source: Any, number: int, count: int) -> list[Path | Skipped]:
    """The `number`-th of `count` shares of the files of `source`, as a source itself.

    Files are dealt out in turn. The parts of a capture stay together, and the first share has the
    record of what a folder holds besides.
    """
    if is_live(source):
        raise InputError("a pipe cannot be shared out; name files or folders")
    parts = list(_parts(source))
    paths = [part for part in parts if isinstance(part, Path)]
    recordings = [list(group) for _, group in itertools.groupby(paths, key=_recording)]
    if number > len(recordings):
        raise InputError(
            f"share {number}/{count} has no file; ask for at most {len(recordings)} shares"
        )
    notes = [part for part in parts if isinstance(part, Skipped) and number == 1]
    return [*notes, *itertools.chain.from_iterable(recordings[number - 1 :: count])]


def _recording(path: Path) -> object:
    """What the files that must be read together have in common."""
    return metering.series(path) if metering.is_capture(path) else path


def _parts(source: Any) -> Iterator[Any]:
    """The DataFrames and paths in `source`, and a record of what its folders hold besides."""
    if isinstance(source, np.ndarray) and source.ndim == 2:
        yield pd.DataFrame(source, copy=False)
    elif isinstance(source, pd.DataFrame | Skipped):
        yield source
    elif isinstance(source, list | tuple):
        for part in source:
            yield from _parts(part)
    elif not isinstance(source, str | os.PathLike):
        raise InputError(
            f"flows come from paths, a dataset name or a DataFrame, not {type(source).__name__}"
        )
    elif datasets.is_name(source):
        yield from datasets.files_of(str(source))
    elif os.path.isdir(source):  # noqa: PTH112 - Path("") would mean the current folder
        yield from folders.contents(Path(source))
    elif str(source) == "-" or os.path.exists(source):  # noqa: PTH110
        yield Path(source)
    elif re.search(r"[./\\]", str(source)):  # as no dataset's name has
        raise InputError(f"{source}: no such file or folder")
    else:
        known = ", ".join(datasets.DATASETS)
        raise InputError(f"{source}: no such file, folder or dataset (those are {known})")


def _is_capture(part: Any) -> bool:
    return isinstance(part, Path) and metering.is_capture(part)
