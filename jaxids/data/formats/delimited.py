"""CSV, TSV, Zeek's tab form, ARFF and printed tables, a block at a time.

Arrow parses a block whole, and types each column from all of its cells there. Only if that does not
give a row of values for each line are the odd lines sifted out first.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from jaxids.data.columns import limits, values
from jaxids.data.columns.batch import ABOVE_ROWS, NO_FLOW, Batch, Skipped, skip
from jaxids.data.formats import decimals, headers, lines, sifting
from jaxids.data.formats.headers import Header
from jaxids.data.formats.lines import Block, matching

_COLUMN_BYTES = 2048  # that Arrow converts at a time, at least, since each piece has its cost
_NULLS = ["", "-", "?", "NA", "N/A", "null", "NULL", "(empty)"]
_NUMBER = re.compile(r"-?((0|[1-9]\d*)([.,]\d*)?([eE][-+]?\d+)?|NaN|nan|Infinity|inf)")


def batches(
    header: Header, head: Block, blocks: Iterator[Block], file: str
) -> Iterator[Batch | Skipped]:
    """The rows of a table that starts with `head`, and a record of each other line."""
    yield from skip(file, ABOVE_ROWS, head.numbers[list(header.stray)])
    reader, rows = _Reader(header, file), head.after(header.start)
    if rows.text.startswith(b"#types"):  # so that Zeek's first block needs no sifting
        rows = rows.after(1)
    for block, decimal in decimals.marked(itertools.chain([rows], blocks), header, file):
        reader.decimal = decimal
        yield from block.skipped
        yield from reader.read(replace(block, skipped=()), is_last=False)
    yield from reader.read(lines.EMPTY, is_last=True)


class _Reader:
    """Keeps the header in force, and the lines that wait for the next ones."""

    def __init__(self, header: Header, file: str) -> None:
        self.file, self.decimal, self.held, self.first_log = file, ".", lines.EMPTY, header.log
        self._start(header)

    def _start(self, header: Header) -> None:
        limits.check(len(header.names), limits.COLUMNS, f"columns in {self.file}")
        is_copy = header.log in headers.CONN_COPIES and header.log != self.first_log
        self.header, self.is_other_log = header, is_copy or not header.log.startswith("conn")
        self.text_columns: set[int] | None = None  # known from the first row on
        self.endings: set[str] = set()  # the words that rows have ended in

    def read(self, block: Block, is_last: bool) -> Iterator[Batch | Skipped]:
        block, self.held = self.held + block, lines.EMPTY
        last = block.text.rfind(b"\n", 0, -1) + 1
        if block.text.startswith(b"#close\t", last) and not self.header.quote:
            block = Block(block.text[:last], block.numbers[:-1])  # so Zeek's logs need no sifting
        while len(block):
            rows = block.holding(self.header.rewrite(block.lines)) if self.header.rewrite else block
            if (table := self._parsed_if_plain(block, rows)) is not None:
                yield from self._batch(table, rows)
                return
            rows, used, header = sifting.sifted(block, rows, self.header, self.file, is_last)
            yield from rows.skipped
            if self.is_other_log:
                yield from skip(self.file, NO_FLOW, rows.numbers)
            elif len(rows):
                size = len(rows.text) + 1  # a mended row may be longer than any line
                yield from self._batch(self._parsed(rows, self._text_columns(rows), size), rows)
            block = block.after(used)
            if header is None:
                self.held = block
                return
            self._start(header)

    def _text_columns(self, rows: Block) -> set[int]:
        """Those with text in the first row. An id such as 12e45 may be alone in a later block."""
        if self.text_columns is not None:
            return self.text_columns
        first = map(str.strip, replace(self.header, rewrite=None).split(rows.top(1)[0]))
        return {
            n for n, cell in enumerate(first) if not (cell in _NULLS or _NUMBER.fullmatch(cell))
        }

    def _parsed(self, rows: Block, texts: set[int], size: int) -> pa.Table:
        """Columns of integers, of floats, of text or of nothing, whichever loses no cell."""
        header = self.header
        table = csv.read_csv(
            pa.BufferReader(rows.text),
            csv.ReadOptions(
                column_names=[str(position) for position in range(len(header.names))],
                block_size=size,
                # A stream's blocks are small, and on two cores its scoring needs the other.
                use_threads=pa.cpu_count() > 2 or len(rows.text) > 2 * lines.BLOCK_BYTES,
            ),
            csv.ParseOptions(delimiter=header.separator, quote_char=header.quote or False),
            csv.ConvertOptions(
                column_types={str(position): pa.string() for position in texts},
                null_values=_NULLS,
                check_utf8=False,
                decimal_point=self.decimal,
            ),
        )
        if altered := {n for n, column in enumerate(table.columns) if _is_altered(column)}:
            texts.update(altered)
            return self._parsed(rows, texts, size)
        return table

    def _parsed_if_plain(self, block: Block, rows: Block) -> pa.Table | None:
        """The table, if it shows that sifting would keep every line as it is."""
        header = self.header
        last = rows.text[rows.text.rfind(b"\n", 0, -1) + 1 :].decode()
        is_open = header.quote and last.count(header.quote) % 2
        if self.is_other_log or is_open or last.startswith("#close"):
            return None
        if header.names[0].isdigit() and header.separator.join(header.names).encode() in rows.text:
            return None
        size = max(2 * limits.LINE_BYTES, _COLUMN_BYTES * len(header.names))
        try:
            table = self._parsed(rows, self._text_columns(rows), size)
        except pa.ArrowInvalid:
            return None
        has_numbers = any(values.is_numeric(c) and not c.null_count for c in table.columns)
        if len(table) != len(rows) or not has_numbers:
            return None
        starts = block.lines if header.rewrite else table.column(0).combine_chunks()
        if starts.type == pa.string() and matching(starts, sifting.remark(header)).any():
            return None
        return table

    def _batch(self, table: pa.Table, rows: Block) -> Iterator[Batch | Skipped]:
        batch = Batch(self.file, self.header.names, table.columns, rows.numbers, (), self.decimal)
        if self.text_columns is None:
            self.text_columns = self._text_columns(rows)
        last = table.columns[-1]
        self._note_endings(last[:-1] if rows.is_unfinished else last)
        if rows.is_unfinished and self._is_cut(last[-1].as_py()):
            batch = batch.without(rows.numbers == rows.numbers[-1], "the last line is cut short")
        yield from batch.skipped
        if len(batch.rows):
            yield replace(batch, skipped=())

    def _note_endings(self, column: pa.ChunkedArray) -> None:
        if len(self.endings) > limits.CLASSES or not len(column):
            return
        if values.is_numeric(column):
            column = column.take([0, pc.index(column.is_null(), True).as_py() % len(column)])
        self.endings.update(map(_ending, pc.unique(column).to_pylist()))

    def _is_cut(self, cell: object) -> bool:
        """Whether the file's last cell is the start of a word above it, and no value itself."""
        end = _ending(cell)
        is_new = end not in self.endings and len(self.endings) <= limits.CLASSES
        return is_new and end != "0" and any(word.startswith(end) for word in self.endings)


def _ending(cell: object) -> str:
    """A last cell as text. All numbers are alike, since a cut within one cannot be seen."""
    word = values.plain(cell)
    return "" if word in _NULLS else "0" if _NUMBER.fullmatch(word) else word


def _is_altered(column: pa.ChunkedArray) -> bool:
    """Whether Arrow took text for times or truth values, or rounded integers past 64 bits."""
    if column.type == pa.float64():
        return 2.0**63 <= (pc.max(column).as_py() or 0) < 1e40
    return column.type not in (pa.int64(), pa.string(), pa.null())
