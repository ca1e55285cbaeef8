"""JSON Lines, as Zeek and Suricata write them. Nested keys become names such as flow.age."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from jaxids.data.columns import layouts, limits
from jaxids.data.columns.batch import NO_FLOW, NO_JSON, Batch, Column, skip
from jaxids.data.flows import lookup
from jaxids.errors import InputError

_RECORDS = 16_384
_MARKS = [layout.flows for layout in layouts.LAYOUTS.values() if layout.flows]


def starts(block: bytes, file: str) -> bool:
    """Whether a file that starts so is JSON Lines. A log that `tail` cut may start mid-record."""
    top = [line.strip() for line in block[: limits.LINE_BYTES].split(b"\n", 8)[:8] if line.strip()]
    if top and (top[0] in (b"[", b"{") or top[0].startswith((b"[{", b"[ {"))):
        raise InputError(
            f"{file} is JSON, but not with one object on each line; `jq -c '.[]'` converts an "
            "array, and `jq -c .` indented objects"
        )
    return any(line.startswith(b"{") and b'":' in line.replace(b" ", b"") for line in top)


def batches(blocks: Iterator[bytes], file: str) -> Iterator[Batch]:
    names: dict[str, None] = {}
    done = 0
    for block in blocks:
        texts = block.removesuffix(b"\n").split(b"\n")
        for start in range(0, len(texts), _RECORDS):
            part = texts[start : start + _RECORDS]
            yield _batch(enumerate(part, done + 1), names, file)
            done += len(part)


def _batch(texts: Iterator[tuple[int, bytes]], names: dict[str, None], file: str) -> Batch:
    """The flows on these lines. `names` gathers every key seen, so that batches agree."""
    records, rows, left = [], [], defaultdict(list)
    for number, line in texts:
        record = _record(line)
        if record is None:
            if line.strip():
                left[NO_JSON].append(number)
        elif any(str(record.get(name, value)).strip().lower() != value for name, value in _MARKS):
            left[NO_FLOW].append(number)  # early, since Suricata's other events have many keys
        else:
            records.append(record)
            rows.append(number)
            if not names.keys() >= record.keys():
                names |= dict.fromkeys(record)
                limits.check(len(names), limits.COLUMNS, f"keys in {file}")
    layout = layouts.identify(tuple(names))
    absent = [n for n in layout.features if lookup(n, names) is None] if layout.sparse else []
    columns = [_column([record.get(name) for record in records]) for name in (*names, *absent)]
    skipped = tuple(s for reason, lines in left.items() for s in skip(file, reason, lines))
    return Batch(file, (*names, *absent), columns, np.array(rows, np.int64), skipped)


def _record(line: bytes) -> dict[str, Any] | None:
    try:
        try:
            record = msgspec.json.decode(line)
        except msgspec.DecodeError:  # Python's own writer leaves NaN and Infinity in
            record = json.loads(json.dumps(json.loads(line), ensure_ascii=False).encode())
        if not isinstance(record, dict) or not record:
            return None
        return _flat(record) if line.count(b"{") > 1 else record
    except (ValueError, RecursionError):
        return None


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat.update(_flat(value, f"{prefix}{name}."))
        else:
            flat[prefix + name] = value
    return flat


def _column(cells: list[Any]) -> Column:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if cell is None else str(cell) for cell in cells])
