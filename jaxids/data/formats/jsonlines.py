"""JSON Lines, as Zeek and Suricata write them. Nested keys become names such as flow.age.

A block is parsed whole, given the keys and types that earlier records had. A block with a new
key, another type or a damaged line is decoded line by line, which also teaches the next ones.
"""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from jaxids.data.columns import layouts, limits
from jaxids.data.columns.batch import NO_FLOW, NO_JSON, Batch, Skipped, arrow, skip
from jaxids.data.columns.names import lookup
from jaxids.data.formats import headers, jsonblocks, streams
from jaxids.data.formats.lines import Block, matching

COUNTS = "byte|octet|packet|pkt"  # every exporter of flows has a name with one of these words
_RECORDS_TO_LEARN_FROM = 512  # records that are decoded one by one before a block is parsed whole
_FEWEST_LINES = 256  # fewer are decoded sooner than a query starts
_WAIT_FOR_ALL_KEYS = 16_384  # records that may come before each needed key has been seen
_WAIT_FOR_MOST_KEYS = 20  # and before most have: a program may first say that it has started
_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*(No matching flows\s*)?\]\s*$')
_NUMBER = re.compile(r'[:,\[]\s*"?-?[\d.]+"?\s*[],}]')
# What JSON forbids but programs write, and DuckDB takes: a comma too many, NaN and infinities.
# Strings are matched too, so that nothing within them is mended.
_LAX = re.compile(rb'"(?:\\.|[^"\\])*+"?|,(?=\s*+[]}])|(?i:-?nan|infinity|inf)')
_MENDED = {b",": b"", b"nan": b"NaN", b"inf": b"Infinity", b"infinity": b"Infinity"}
_KEY_BYTES = 100
_WRAPPED = "a list of records under a key; `jq -c '.[][]'` puts each on a line"
_DEEPEST = 20  # levels of nesting that make columns; what lies deeper is text
_MOST_LEVELS = 100  # a line with more is skipped, since Arrow would take seconds over it
_SURICATA_KEY = r'"(flow_id|stats)"\s*:'
_COUNTING_KEY = rf'(?i)"[^"]*({COUNTS})[^"]*"\s*:'


def _marks() -> dict[str, list[str]]:
    """For each key that tells kinds of record apart, the values that mark a flow."""
    marks: dict[str, list[str]] = defaultdict(list)
    for layout in layouts.LAYOUTS.values():
        if layout.flows and layout.flows[1] not in marks[layout.flows[0]]:
            marks[layout.flows[0]].append(layout.flows[1])
    return marks


_MARKS = _marks()


def start(top: Sequence[str], is_whole: bool) -> int | None:
    """The position of the line which shows that these lines are JSON.

    An object without a number does not, since a program may log a message or two before a table.
    """
    openings = [
        position
        for position, line in enumerate(top)
        if line.lstrip().startswith(("[", "{")) and _OPENING.match("".join(top[position:][:3]))
    ]
    for count, position in enumerate(openings, 1):
        if count == 3 or not top[position].endswith("}") or _NUMBER.search(top[position]):
            return position
    return openings[0] if openings and is_whole else None


def batches(
    head: Block, start: int, blocks: Iterator[Block], file: str, needed: Sequence[str]
) -> Iterator[Batch | Skipped]:
    """The flows in JSON that line `start` of `head` has shown, and a record of the other lines."""
    *above, first = head.top(start + 1)
    if first.lstrip().startswith("[") or first.strip() == "{":
        yield from skip(file, NO_JSON, head.numbers[list(headers.written(above))])
        blocks = _on_one_line(itertools.chain([head.after(start)], blocks))
    else:
        blocks = itertools.chain([head], blocks)
    readers: dict[str, _Reader] = defaultdict(lambda: _Reader(file, needed))
    for block in blocks:
        if (columns := readers[""].unmarked(block)) is not None:
            yield from block.skipped
            yield from readers[""].add(columns, block.numbers)
            continue
        for kind, alike in _by_kind(block, file):
            yield from alike.skipped
            yield from readers[kind].read(alike)
    for reader in readers.values():
        yield from reader.released()


def broken_up(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The chunks, with a line for each object if they hold an array on one line of any length."""
    first, chunks = streams.peek(chunks, 3)
    if first.startswith(b'[{"'):
        first, chunks = streams.peek(chunks, _KEY_BYTES)
    if not (key := re.match(rb'\[(\{"[^"]*")', first[:_KEY_BYTES])):
        yield from chunks
        return
    rest = b""
    for chunk in chunks:
        # Objects in a list within a record are told from records by their first key.
        text = re.sub(rb"\}, ?(?=%s)" % re.escape(key[1]), b"}\n", rest + chunk)
        end = text.rfind(b"\n") + 1
        rest = text[end:][-_KEY_BYTES:]
        yield text.removesuffix(rest)
    yield rest


def _on_one_line(blocks: Iterator[Block]) -> Iterator[Block]:
    """An array, as nfdump writes it, or indented objects, with each object on its first line.

    An object ends at the first brace that is indented as its own, so damage costs only that one.
    """
    parts: list[str] = []
    indent, opened, size = None, 0, 0
    for block in blocks:
        records: dict[int, str] = {}
        for number, line in zip(block.numbers.tolist(), block.lines.to_pylist(), strict=True):
            if indent is None and "{" in line:
                indent = re.match(r"\s*", line)[0]  # type: ignore[index]
            opens = line.startswith((f"{indent}{{", "[{", "[ {"))
            if parts and (opens or size > limits.LINE_BYTES):
                records[opened], parts = "".join(parts), []
            if opens:
                parts, opened, size = [line.lstrip("[ \t")], number, len(line)
            elif parts:
                parts.append(line)
                size += len(line)
            elif line.strip("[], \t") not in ("", "No matching flows"):
                records[number] = line
            is_outer = opens or line.startswith(f"{indent}}}")
            if parts and is_outer and line.rstrip("], \t").endswith("}"):
                records[opened], parts = "".join(parts).rstrip("], \t"), []
        numbers = np.array(list(records), np.int64)
        yield Block(b"", numbers, block.skipped).holding(list(records.values()))
    if parts:
        yield Block(b"", np.array([opened])).holding(["".join(parts)])


def _by_kind(block: Block, file: str) -> list[tuple[str, Block]]:
    """The lines that may be flows, apart for each kind that one log may mix, as EVE does.

    The rest are dropped unparsed, since Suricata's other events have thousands of keys.
    """
    others = []
    for name, marks in _MARKS.items():
        if f'"{name}"'.encode() in block.text:
            value = rf'"{re.escape(name)}"\s*:\s*"\s*'
            is_flow = matching(block.lines, rf'{value}(?i:{"|".join(marks)})\s*"')
            if not is_flow.all():
                is_other = matching(block.lines, value) & ~is_flow
                if name == "event_type":  # a key that other exporters have too, such as pmacct
                    unsure = np.flatnonzero(is_other & ~matching(block.lines, _SURICATA_KEY))
                    is_other[unsure] = ~matching(block.lines.take(unsure), _COUNTING_KEY)
                block = block.without(is_other, file, NO_FLOW)
            for mark in marks[1:]:
                if (is_other := matching(block.lines, rf'{value}(?i:{mark})\s*"')).any():
                    others.append((mark, block.take(np.flatnonzero(is_other))))
                    block = replace(block.take(np.flatnonzero(~is_other)), skipped=block.skipped)
    kinds = [("", block), *others]
    return sorted(kinds, key=lambda kind: kind[1].numbers[:1].tolist())


class _Reader:
    """Keeps the keys seen so far with their types, so that batches agree."""

    def __init__(self, file: str, needed: Sequence[str]) -> None:
        self.file, self.needed = file, needed
        self.types: jsonblocks.Types = {}
        self.long: set[jsonblocks.Keys] = set()
        self.held: list[tuple[dict[str, Any], np.ndarray]] = []

    def read(self, block: Block) -> Iterator[Batch | Skipped]:
        columns = self._parsed(block)
        if columns is None and len(block) > 2 * _RECORDS_TO_LEARN_FROM:
            # Each half that has no fault in it is still parsed whole.
            half = len(block) // 2 if self.types else _RECORDS_TO_LEARN_FROM
            yield from self.read(block.before(half))
            yield from self.read(block.after(half))
            return
        numbers = block.numbers
        if columns is None:
            columns, numbers, skipped = self._decoded(block)
            yield from skipped
        yield from self.add(columns, numbers)

    def unmarked(self, block: Block) -> dict[str, Any] | None:
        """The columns, if no key in them tells kinds of record apart. That saves a search."""
        is_marked = any(name in _MARKS for path in self.types for name in path)
        return None if is_marked else self._parsed(block)

    def add(self, columns: dict[str, Any], numbers: np.ndarray) -> Iterator[Batch | Skipped]:
        if len(numbers):
            self.held.append((columns, numbers))
        if not self._awaits_keys():
            yield from self.released()

    def released(self) -> Iterator[Batch | Skipped]:
        """The rows that are held, with each key that is absent from them unset."""
        names = self._names()
        while self.held:
            columns, numbers = self.held.pop(0)
            unset = pa.nulls(len(numbers))
            batch = Batch(self.file, names, [columns.get(name, unset) for name in names], numbers)
            batch = batch.without(_are_other_records(batch), NO_FLOW)
            yield from batch.skipped
            if len(batch.rows):
                yield replace(batch, skipped=())

    def _names(self) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(".".join(path) for path in self.types))
        layout = layouts.identify(names)
        absent = [n for n in layout.features if lookup(n, names) is None] if layout.sparse else []
        return (*names, *absent)

    def _awaits_keys(self) -> bool:
        """Whether needed keys are yet to be seen: a first record may lack optional ones."""
        names = self._names()
        missing = [name for name in self.needed if name not in names and not lookup(name, names)]
        rows = sum(len(numbers) for _, numbers in self.held)
        if len(missing) > len(self.needed) / 2:
            return rows < _WAIT_FOR_MOST_KEYS and layouts.identify(names) is layouts.TABLE
        return bool(missing) and rows < _WAIT_FOR_ALL_KEYS

    def _parsed(self, block: Block) -> dict[str, Any] | None:
        if not self.types or len(block) < _FEWEST_LINES:
            return None
        return jsonblocks.parsed(block, self.types, self.long)

    def _decoded(self, block: Block) -> tuple[dict[str, Any], np.ndarray, tuple[Skipped, ...]]:
        """The columns, the numbers of their lines, and a record of the other lines."""
        records, numbers, unreadable, wrapped = [], [], [], []
        for number, line in zip(block.numbers.tolist(), block.text.split(b"\n"), strict=False):
            record = _record(line)
            if record and all(isinstance(value, list) for value in record.values()):
                wrapped.append(number)
            elif record:
                records.append(record)
                numbers.append(number)
            elif line.strip():
                unreadable.append(number)
        paths = dict.fromkeys(path for record in records for path in record)
        limits.check(len(paths.keys() | self.types), limits.COLUMNS, f"keys in {self.file}")
        cells: dict[str, list[Any]] = {".".join(path): [None] * len(records) for path in paths}
        by_path = {path: cells[".".join(path)] for path in paths}  # "a.b" may also be b within a
        for row, record in enumerate(records):
            for path, value in record.items():
                by_path[path][row] = value
        columns = {name: _column(column) for name, column in cells.items()}
        for path in paths:
            name = ".".join(path)
            self.types[path] = _wider(self.types.get(path, pa.null()), columns[name].type)
            if any(type(cell) is int and abs(cell) >= 2**53 for cell in cells[name]):
                self.long.add(path)
        skipped = skip(self.file, NO_JSON, unreadable) + skip(self.file, _WRAPPED, wrapped)
        return columns, np.array(numbers, np.int64), skipped


def _are_other_records(batch: Batch) -> np.ndarray:
    """Records such as Zeek's dns, which would pass for flows whose other keys are unset."""
    layout, weights = layouts.identify(batch.names), np.zeros(len(batch.rows), np.int16)
    if not layout.sparse:
        return np.zeros(len(batch.rows), bool)
    for name in reversed(layout.features):  # a flow has a count, or else three other features
        column = batch.columns[batch.names.index(str(lookup(name, batch.names)))]
        weights += np.asarray(arrow(column).is_valid()) * (3 if re.search(COUNTS, name) else 1)
        if (weights >= 3).all():
            break
    return weights < 3


def _record(line: bytes) -> dict[tuple[str, ...], Any] | None:
    try:
        try:
            record = msgspec.json.decode(line)
        except msgspec.DecodeError:
            line = _LAX.sub(
                lambda found: _MENDED.get(found[0].lower().lstrip(b"-"), found[0]), line
            )
            record = json.loads(json.dumps(json.loads(line), ensure_ascii=False).encode())
    except ValueError, RecursionError:
        return None
    could_be_too_deep = line.count(b"[") + line.count(b"{") > _MOST_LEVELS
    if not isinstance(record, dict) or (could_be_too_deep and _levels(record) > _MOST_LEVELS):
        return None
    return _flat(record, ())


def _levels(record: dict[str, Any]) -> int:
    """How deeply its arrays and objects are nested."""
    count = 0
    level: list[Any] = [record]
    while level:
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for values in inner for value in values if isinstance(value, dict | list)]
        count += 1
    return count


def _flat(record: dict[str, Any], path: tuple[str, ...]) -> dict[tuple[str, ...], Any]:
    flat = {}
    for name, value in record.items():
        if isinstance(value, dict) and len(path) < _DEEPEST:
            flat.update(_flat(value, (*path, name)))
        else:
            flat[*path, name] = value
    return flat


def _column(cells: list[Any]) -> pa.Array:
    """The cells as one type, or as text where they are of several."""
    with suppress(pa.ArrowException, OverflowError):
        column = pa.array(cells)
        has_truth = column.type != pa.bool_() and any(isinstance(cell, bool) for cell in cells)
        if not has_truth and str(column.type).count("<") < _DEEPEST:
            return column
    return pa.array([None if cell is None else str(cell) for cell in cells])


def _wider(old: pa.DataType, new: pa.DataType) -> pa.DataType:
    """A type that holds both, or else the later one."""
    schemas = [pa.schema([("", old)]), pa.schema([("", new)])]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return new
