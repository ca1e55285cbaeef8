"""A block of JSON Lines whose keys and types are known, parsed whole.

DuckDB takes little over half of Arrow's time for this. But it rounds 1.5 to an integer, takes "007"
for 7 and an object for text, and drops a key that it was not told of. So it gives only floats and
text, which are then cast without loss, and punctuation is counted to find the other faults.
"""

import json
import os
from collections import defaultdict
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.data.columns.batch import text_bytes
from jaxids.data.formats.lines import Block

_PIECE = 2048  # lines that one of DuckDB's threads takes at a time
# DuckDB is only a parser here: it opens no file, and downloads no extension.
_SETTINGS: dict[str, bool | str] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}
Keys = tuple[str, ...]  # that lead to a value
Types = dict[Keys, pa.DataType]


def parsed(block: Block, types: Types, long: Container[Keys]) -> dict[str, Any] | None:
    """The columns, if each line is one object with known keys of known types.

    `long` has the integers that a float would round.
    """
    import duckdb

    known = {path: kind for path, kind in types.items() if kind != pa.null()}
    floats = {
        path: pa.float64()
        for path, kind in known.items()
        if kind in (pa.int64(), pa.bool_()) and path not in long
    }
    try:
        records = _records(block.lines, _nested(known | floats))
        table = pa.Table.from_struct_array(records)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        columns = {".".join(path): _cast(table[".".join(path)], known[path]) for path in known}
    except duckdb.Error, pa.ArrowException, KeyError:
        return None
    is_filled = any(not column.null_count for column in columns.values())
    return columns if is_filled and _is_all_taken(records, _nested(known), block.text) else None


@cache
def _engine(process: int) -> tuple[ThreadPoolExecutor, Any]:
    """DuckDB, with a thread of its own: on the main one, it would take Ctrl-C for an error."""
    import duckdb

    database = duckdb.connect(config={**_SETTINGS, "threads": min(pa.cpu_count(), 8)})
    database.execute("SET enable_progress_bar = false")  # a notebook would show it
    return ThreadPoolExecutor(1), database


def _records(lines: pa.Array, kind: pa.StructType) -> pa.StructArray:
    import duckdb

    thread, database = _engine(os.getpid())  # a forked process has lost the thread
    structure = duckdb.ConstantExpression(json.dumps(_structure(kind)))
    record = duckdb.FunctionExpression("from_json", duckdb.ColumnExpression("line"), structure)

    def query() -> pa.Table:
        pieces = pa.Table.from_batches(pa.table({"line": lines}).to_batches(_PIECE))
        return database.from_arrow(pieces).select(record).to_arrow_table()

    return thread.submit(query).result().column(0).combine_chunks()


def _nested(types: Types) -> pa.StructType:
    """The type of a record that has these paths."""
    groups: dict[str, Types] = defaultdict(dict)
    for path, kind in types.items():
        groups[path[0]][path[1:]] = kind
    return pa.struct(
        [(name, group[()] if () in group else _nested(group)) for name, group in groups.items()]
    )


def _structure(kind: pa.DataType) -> Any:
    """DuckDB's description of a type, with text for every plain value but a float."""
    if pa.types.is_struct(kind):
        return {field.name: _structure(field.type) for field in kind}
    if pa.types.is_list(kind):
        return [_structure(kind.value_type)]
    return "DOUBLE" if kind == pa.float64() else "VARCHAR"


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    """The column as `kind`. Arrow itself refuses a float with a fraction, and text that is none."""
    if kind in (column.type, pa.list_(pa.null())):
        return column
    if column.type == pa.float64():
        least, most = (0, 1) if kind == pa.bool_() else (1 - 2**53, 2**53 - 1)
        column = column.cast(pa.int64())
        if not all(least <= (end or 0) <= most for end in pc.min_max(column).as_py().values()):
            raise pa.ArrowInvalid("a float has rounded an integer, or a number is no truth value")
    return column.cast(kind)


def _is_all_taken(records: pa.StructArray, kind: pa.StructType, text: bytes) -> bool:
    """Whether `text` holds these records and nothing else, but for keys that are null.

    A key that was dropped leaves a colon over. A value that was taken for one of another type
    leaves quotes or brackets over, or short.
    """

    def left(mark: bytes) -> int:
        return _count(mark, text) - _count_in(mark, records, kind)

    if any(pa.types.is_nested(field.type) for field in kind) and (left(b"{") or left(b"[")):
        return False
    null_keys = left(b":")
    if null_keys and null_keys != left(b":null") + left(b": null"):
        return False
    return left(b'"') == 2 * null_keys


def _count_in(mark: bytes, values: pa.Array, kind: pa.DataType) -> int:
    """How often `mark` stands in these values when they are written as JSON."""
    written = len(values) - values.null_count
    if pa.types.is_struct(kind):
        return written * b"{}".count(mark) + sum(
            (len(child) - child.null_count) * f'"{field.name}":'.encode().count(mark)
            + _count_in(mark, child, field.type)
            for field, child in zip(kind, values.flatten(), strict=True)
        )
    if pa.types.is_list(kind):
        return written * b"[]".count(mark) + _count_in(mark, values.flatten(), kind.value_type)
    if kind == pa.string():
        return written * b'""'.count(mark) + _count(mark, text_bytes(values).tobytes())
    return 0


def _count(mark: bytes, text: bytes) -> int:
    if len(mark) > 1:
        return text.count(mark)
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(mark)))  # five times as fast
