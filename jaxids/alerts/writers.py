"""Tables of alerts as JSON Lines in the shape of Suricata's EVE, as CSV, or as Parquet.

Text is put together column by column in Arrow, since a flood can make an alert of every flow.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from jaxids.alerts.table import COLUMNS
from jaxids.atomic import writing_file
from jaxids.errors import InputError

Write = Callable[[pa.Table], None]
SIGNATURE_ID = 1_999_001  # in the range that Suricata leaves to local rules
_UNPRINTABLE = r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]"


def _bytes(cells: pa.Array) -> np.ndarray:
    """The text of all cells end to end, without a copy."""
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, np.int32)[cells.offset :]
    return np.frombuffer(data or b"", np.uint8)[ends[0] : ends[len(cells)]]


def _printable(cells: pa.Array) -> pa.Array:
    data = _bytes(cells)
    if ((data < ord(" ")) | (data > ord("~"))).any():
        return pc.replace_substring_regex(cells, _UNPRINTABLE, "\ufffd")
    return cells


def _join(*parts: pa.Array | str) -> pa.Array:
    """The parts of each row joined, or null if one of them is."""
    return pc.binary_join_element_wise(*parts, "")


def _escaped(cells: pa.Array) -> pa.Array:
    cells = _printable(cells)
    for mark in '\\"':
        if (_bytes(cells) == ord(mark)).any():
            cells = pc.replace_substring(cells, mark, "\\" + mark)
    return cells


def _each(lists: pa.ListArray, change: Callable[[pa.Array], pa.Array]) -> pa.ListArray:
    return pa.ListArray.from_arrays(lists.offsets, change(lists.values))


def eve_lines(alerts: pa.RecordBatch) -> np.ndarray:
    """One JSON object a line. Keys whose value is not known are left out, as Suricata does."""

    def member(name: str) -> pa.Array:
        column = alerts[name]
        if column.type == pa.string():
            return _join(f'"{name}":"', _escaped(column), '",').fill_null("")
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_finite(column), column, None)
        return _join(f'"{name}":', column.cast(pa.string()), ",").fill_null("")

    family = _escaped(alerts["family"])
    signature = f'"alert":{{"action":"allowed","gid":1,"signature_id":{SIGNATURE_ID},"rev":1,'
    reasons = pc.binary_join(_each(alerts["reasons"], _escaped), '","')
    reasons = pc.if_else(pc.equal(reasons, ""), "", _join('"', reasons, '"'))
    return _bytes(
        _join(
            "{",
            member("timestamp"),
            pc.if_else(alerts["alert"], '"event_type":"alert",', '"event_type":"score",'),
            *map(member, ("src_ip", "src_port", "dest_ip", "dest_port", "proto")),
            _join(
                signature + '"signature":"jaxids: ', family, '","category":"', family,
                '","severity":2},"family":"', family, '",',
            ).fill_null(""),
            member("score"),
            '"reasons":[', reasons, "],",
            member("file"),
            '"row":',
            alerts["row"].cast(pa.string()),
            "}\n",
        )
    )  # fmt: skip


def for_spreadsheets(column: pa.Array) -> pa.Array:
    """A leading apostrophe keeps text that starts like a formula from being run as one."""
    if pa.types.is_list(column.type):
        column = pc.binary_join(column, "; ")
    if column.type != pa.string():
        return column
    column = _printable(column)
    first = pc.utf8_slice_codeunits(column, 0, 1)
    is_formula = pc.is_in(first, pa.array(list("=+-@ ")))
    return pc.if_else(is_formula, _join("'", column), column)


@contextmanager
def _json_lines(sink: BinaryIO) -> Iterator[Write]:
    def write(alerts: pa.Table) -> None:
        for part in alerts.to_batches(16_384):
            sink.write(eve_lines(part).data)
        sink.flush()

    yield write


@contextmanager
def _csv(sink: BinaryIO) -> Iterator[Write]:
    def write(alerts: pa.Table) -> None:
        for part in alerts.to_batches():
            flat = pa.table([for_spreadsheets(column) for column in part], names=COLUMNS.names)
            csv.write_csv(flat, sink, csv.WriteOptions(include_header=False))
        sink.flush()

    sink.write(",".join(COLUMNS.names).encode() + b"\n")
    yield write


@contextmanager
def _parquet(sink: BinaryIO) -> Iterator[Write]:
    from pyarrow import parquet

    with parquet.ParquetWriter(sink, COLUMNS) as writer:
        yield writer.write_table


_FORMATS = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson", ".log", ""], _json_lines),
    ".csv": _csv,
    ".parquet": _parquet,
}


@contextmanager
def writing(path: Path | None) -> Iterator[Write]:
    """Yield a function that writes alerts to `path`, or to standard output if that is None.

    An earlier file stays whole until the block has ended well.
    """
    suffix = "" if path is None else path.suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"{path}: the name must end in .jsonl, .json, .csv or .parquet")
    if path is not None and path.is_dir():
        raise InputError(f"{path} is a folder, where the name of a file is needed")
    with ExitStack() as stack:
        if path is None:
            sink = sys.stdout.buffer
        else:
            is_special = path.exists() and not path.is_file()  # a pipe or device is not replaced
            draft = path if is_special else stack.enter_context(writing_file(path))
            sink = stack.enter_context(draft.open("wb"))
        yield stack.enter_context(_FORMATS[suffix](sink))
