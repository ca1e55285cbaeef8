"""A block of JSON Lines whose keys and types are known, parsed whole.

DuckDB takes little over half of Arrow's time for this. But it rounds 1.5 to an integer, and drops a
key that it was not told of. So it gives only floats and text, which are then cast without loss, and
the colons are counted to show that every key was taken.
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
    except (duckdb.Error, pa.ArrowException, KeyError):
        return None
    is_filled = any(not column.null_count for column in columns.values())
    return columns if is_filled and _has_every_key(records, block.text) else None


@cache
def _engine(process: int) -> tuple[ThreadPoolExecutor, Any]:
    """DuckDB, with a thread of its own: on the main one, it would take Ctrl-C for an error."""
    import duckdb

    return ThreadPoolExecutor(1), duckdb.connect(config={"threads": min(pa.cpu_count(), 8)})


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


def _has_every_key(records: pa.StructArray, text: bytes) -> bool:
    """Whether each colon of `text` follows a key that was taken or is null, or lies in a string."""
    left = _colons(text) - _colons_in(records)
    return not left or left == text.count(b":null") + text.count(b": null")


def _colons_in(values: pa.Array) -> int:
    """How many colons it takes to write these values."""
    if pa.types.is_struct(values.type):
        return sum(
            (1 + field.name.count(":")) * (len(child) - child.null_count) + _colons_in(child)
            for field, child in zip(values.type, values.flatten(), strict=True)
        )
    if pa.types.is_list(values.type):
        return _colons_in(values.flatten())
    return _colons(text_bytes(values)) if values.type == pa.string() else 0


def _colons(text: Any) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(":")))
