"""Tables of alerts as JSON Lines in the shape of Suricata's EVE, as CSV, or as Parquet.

Text is put together column by column in Arrow, since a flood can make an alert of every flow.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from jaxids.alerts.output import repeats
from jaxids.alerts.output.destinations import Format, Write
from jaxids.alerts.table import COLUMNS
from jaxids.data.columns.batch import text_bytes
from jaxids.errors import InputError

JSON_SUFFIXES = (".jsonl", ".json", ".ndjson", ".log", "")
_ROW_GROUP = 65_536
_UNPRINTABLE = r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]"


def _printable(cells: pa.Array) -> pa.Array:
    data = text_bytes(cells)
    if ((data < ord(" ")) | (data > ord("~"))).any():
        return pc.replace_substring_regex(cells, _UNPRINTABLE, "\ufffd")
    return cells


def _join(*parts: pa.Array | str) -> pa.Array:
    """The parts of each row joined, or null if one of them is."""
    return pc.binary_join_element_wise(*parts, "")


def _escaped(cells: pa.Array) -> pa.Array:
    cells = _printable(cells)
    for mark in '\\"':
        if (text_bytes(cells) == ord(mark)).any():
            cells = pc.replace_substring(cells, mark, "\\" + mark)
    return cells


def _each(lists: pa.ListArray, change: Callable[[pa.Array], pa.Array]) -> pa.ListArray:
    return pa.ListArray.from_arrays(lists.offsets, change(lists.values))


def signature_id(name: str) -> int:
    """The same number for a name in every run.

    Suricata leaves 1,000,000 to 1,999,999 to local rules, which people number from the bottom.
    """
    return 1_100_000 + zlib.crc32(name.encode(errors="replace")) % 900_000


def eve_lines(alerts: pa.RecordBatch) -> np.ndarray:
    """One JSON object a line. Keys whose value is not known are left out, as Suricata does."""

    def member(name: str) -> pa.Array | str:
        column = alerts[name]
        if column.null_count == len(column):
            return ""
        if column.type == pa.string():
            return _join(f'"{name}":"', _escaped(column), '",').fill_null("")
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_finite(column), column, None)
        return _join(f'"{name}":', column.cast(pa.string()), ",").fill_null("")

    flow_id = member("flow_id")
    if not isinstance(flow_id, str):  # Suricata's is a number, and CICFlowMeter's is text
        is_number = pc.match_substring_regex(alerts["flow_id"], "^[1-9][0-9]{0,18}$")
        number = _join('"flow_id":', alerts["flow_id"], ",")
        flow_id = pc.if_else(is_number.fill_null(False), number, flow_id)
    family = _escaped(alerts["family"])
    families = alerts["family"].dictionary_encode()
    ids = [str(signature_id(name)) for name in families.dictionary.to_pylist()]
    reasons = pc.binary_join(_each(alerts["reasons"], _escaped), '","')
    reasons = pc.if_else(pc.equal(reasons, ""), "", _join('"', reasons, '"'))
    return text_bytes(
        _join(
            "{",
            member("timestamp"),
            flow_id,
            pc.if_else(alerts["alert"], '"event_type":"alert",', '"event_type":"score",'),
            *map(member, ("src_ip", "src_port", "dest_ip", "dest_port", "proto")),
            *map(member, ("community_id", "uid", "source_time")),
            _join(
                '"alert":{"action":"allowed","gid":1,"signature_id":',
                pa.array(ids, pa.string()).take(families.indices),
                ',"rev":1,"signature":"jaxids: ', family, '","category":"', family,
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
def _json_lines(sink: BinaryIO, earlier: Path | None) -> Iterator[Write]:
    def write(alerts: pa.Table) -> None:
        for part in alerts.to_batches(16_384):
            sink.write(eve_lines(part).data)

    yield write


@contextmanager
def _csv(sink: BinaryIO, earlier: Path | None) -> Iterator[Write]:
    names = COLUMNS.names
    if earlier is None:
        sink.write(",".join(names).encode() + b"\n")
    else:
        with earlier.open(encoding="utf-8", errors="replace") as file:
            names = file.readline().strip().split(",")
        if not set(names) <= set(COLUMNS.names):
            raise InputError(f"alerts cannot be added to {earlier}, which has other columns")

    def write(alerts: pa.Table) -> None:
        for part in alerts.select(names).to_batches():
            flat = pa.table([for_spreadsheets(column) for column in part], names=names)
            csv.write_csv(flat, sink, csv.WriteOptions(include_header=False))

    yield write


@contextmanager
def _parquet(sink: BinaryIO, earlier: Path | None) -> Iterator[Write]:
    from pyarrow import dataset, parquet

    waiting = [COLUMNS.empty_table()]  # a pipe's few alerts at a time would make tiny row groups

    def write(alerts: pa.Table) -> None:
        waiting.append(alerts)
        if len(waiting) > 256 or sum(map(len, waiting)) >= _ROW_GROUP:
            writer.write_table(pa.concat_tables(waiting))
            del waiting[1:]

    with parquet.ParquetWriter(sink, COLUMNS) as writer:
        if earlier is not None:
            for part in dataset.dataset(earlier, COLUMNS).to_batches():
                writer.write_batch(part)
        try:
            yield write
        finally:
            writer.write_table(pa.concat_tables(waiting))


def _earlier(read: Callable[[Path], Iterable[Mapping]]) -> Callable[[Path], repeats.EarlierAlerts]:
    return lambda path: repeats.EarlierAlerts(read(path))


FORMATS = {
    **dict.fromkeys(JSON_SUFFIXES, Format(_json_lines, earlier=_earlier(repeats.json_records))),
    ".csv": Format(_csv, earlier=_earlier(repeats.csv_records)),
    ".parquet": Format(_parquet, is_lines=False, earlier=_earlier(repeats.parquet_records)),
}
