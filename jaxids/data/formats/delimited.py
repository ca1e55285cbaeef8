"""CSV, TSV, Zeek's tab form and ARFF, a block at a time.

Arrow parses a block whole. Only if that fails, or does not give one row for each line, are the
lines looked at one by one, so that each is either a row or counted as skipped.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from jaxids.data.columns import limits, values
from jaxids.data.columns.batch import WRONG_WIDTH, Batch, Skipped, skip
from jaxids.data.columns.layouts import key
from jaxids.data.formats import headers, lines
from jaxids.data.formats.headers import Header
from jaxids.errors import InputError

_HEAD_LINES = limits.COLUMNS + 300  # ARFF spends a line on each column
_SAMPLE_CELLS = 20_000
_LINES_IN_A_CELL = 50
_NULLS = ["", "-", "?", "NA", "N/A", "null", "NULL", "(empty)"]
_SHORT_NUMBER = re.compile(r"-?(\d{1,15}([.,]\d*)?([eE][-+]?\d+)?|NaN|nan|Infinity|inf)")
_TOTAL_WORDS = frozenset(["Total", "TOTAL", "total", "Totals", "Sum", "Grand Total"])
_TOTALS = pa.array(_TOTAL_WORDS)


def batches(blocks: Iterator[bytes], file: str) -> Iterator[Batch]:
    head, header = b"", None
    for block in itertools.chain(blocks, [b""]):
        head += block
        top = [line.decode() for line in head.split(b"\n", _HEAD_LINES)[:_HEAD_LINES]]
        is_whole = not block or len(top) == _HEAD_LINES
        header = headers.find(top, file, is_whole)
        if header or is_whole:
            break
    if header is None:
        raise InputError(
            f"{file} holds no flows: it has no rows of fields set off by commas, tabs or semicolons"
        )
    limits.check(len(header.names), limits.COLUMNS, f"columns in {file}")
    reader = _Reader(header, file)
    rows = b"".join(head.split(b"\n", header.start)[header.start :])
    skipped = skip(file, "text above the first row", header.stray)
    for block in itertools.chain([rows], blocks):
        if block:
            batch = reader.batch(block)
            yield replace(batch, skipped=skipped + batch.skipped)
            skipped = ()


class _Reader:
    """Keeps the line count, and what earlier blocks showed about each column's type."""

    def __init__(self, header: Header, file: str) -> None:
        self.header, self.file = header, file
        self.next_line = header.start + 1
        separator = re.escape(header.separator)
        self.numeric_cell = re.compile(rf"""(^|{separator})["' -]*\d[\d.,]*["' ]*({separator}|$)""")
        self.is_number: list[bool] = []
        self.decimal: str | None = None
        self.last_column: pa.ChunkedArray | None = None

    def batch(self, block: bytes) -> Batch:
        numbers = np.arange(self.next_line, self.next_line + lines.count(block))
        self.next_line += len(numbers)
        is_unfinished = not block.endswith(b"\n")
        if self.header.padded:
            block = block.replace(b"   ", b"\t")
        if not self.is_number or self.decimal is None:
            self._learn(block)
        skipped: tuple[Skipped, ...] = ()
        table = self._parse(block, self.is_number)
        if table is None or len(table) != len(numbers) or self._looks_odd(table):
            block, numbers, skipped = self._screen(block, numbers)
            table = self._parse(block, self.is_number)
        if table is None:
            table = self._parse(block, [False] * len(self.is_number))
            if table is not None:  # so that hexadecimal ports, say, slow down only this block
                pairs = zip(self.is_number, table.columns, strict=True)
                self.is_number = [yes and self._holds_numbers(column) for yes, column in pairs]
        if table is None or len(table) != len(numbers):
            raise InputError(f"{self.file}: the quotes after line {numbers[0]} do not pair up")
        batch = Batch(
            self.file, self.header.names, table.columns, numbers, skipped, self.decimal or "."
        )
        if is_unfinished and len(table) and self._is_cut(table.columns[-1][-1].as_py()):
            return batch.without(numbers == numbers[-1], "the last line is cut short")
        self.last_column = table.columns[-1]
        return batch

    def _learn(self, block: bytes) -> None:
        """Take a column for numbers if a sample of it holds nothing else."""
        width = len(self.header.names)
        wanted = _SAMPLE_CELLS // width + 5
        top = [line.decode() for line in block.split(b"\n", wanted)[:wanted]]
        table = [self.header.split(line) for line in top if self.numeric_cell.search(line)]
        rows = [row for row in table if len(row) == width and not row[0].startswith("#")]
        columns = [{cell.strip() for cell in cells} for cells in zip(*rows, strict=True)]
        cells = [cell for column in columns for cell in column]
        is_zeek = not self.header.quote  # its commas join the members of a set
        self.decimal = (
            "." if is_zeek else headers.decimal_mark(cells, self.header.separator, self.file)
        )
        self.is_number = [
            bool(filled := column.difference(_NULLS)) and all(map(_SHORT_NUMBER.fullmatch, filled))
            for column in columns
        ] or [False] * width
        if not rows:
            self.decimal = None

    def _parse(self, block: bytes, is_number: list[bool]) -> pa.Table | None:
        types = {str(n): pa.float64() if yes else pa.string() for n, yes in enumerate(is_number)}
        if not block:
            return pa.schema(types).empty_table()
        try:
            return csv.read_csv(
                pa.BufferReader(block),
                csv.ReadOptions(
                    column_names=list(types),
                    block_size=2 * limits.LINE_BYTES,
                    use_threads=pa.cpu_count() > 2,  # with fewer, they only take from scoring
                ),
                csv.ParseOptions(
                    delimiter=self.header.separator, quote_char=self.header.quote or False
                ),
                csv.ConvertOptions(
                    column_types=types,
                    null_values=_NULLS,
                    check_utf8=False,
                    decimal_point=self.decimal or ".",
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _holds_numbers(self, cells: pa.ChunkedArray) -> bool:
        matches = pc.match_substring_regex(
            values.without_unset(cells), f"^ *{_SHORT_NUMBER.pattern} *$"
        )
        return pc.all(matches, min_count=0).as_py()

    def _looks_odd(self, table: pa.Table) -> bool:
        """Whether a line that is no flow may have passed for one."""
        numeric = [column for column, yes in zip(table.columns, self.is_number, strict=True) if yes]
        if all(column.null_count for column in numeric):
            return True
        first = table.column(0)
        return not self.is_number[0] and pc.any(pc.is_in(first, _TOTALS)).as_py()

    def _is_header(self, line: str, number: int) -> bool:
        """Whether the line repeats the header, as where files were joined end to end."""
        header = self.header
        if self.numeric_cell.search(line):
            return line == header.separator.join(header.names)
        ours, theirs = (
            [key(name) for name in names] for names in (header.names, header.split(line))
        )
        if sum(name in ours for name in theirs if name) <= len(ours) / 2:
            return False
        if list(filter(None, theirs)) != list(filter(None, ours)):
            raise self._other_columns(number)
        return True

    def _screen(
        self, block: bytes, numbers: np.ndarray
    ) -> tuple[bytes, np.ndarray, tuple[Skipped, ...]]:
        """The lines that are rows, their numbers, and a record of the others."""
        header, texts = self.header, block.decode().split("\n")
        width = len(header.names)
        kept, kept_at, left = [], [], defaultdict(list)
        resume = 0
        for position, line in enumerate(texts[: len(numbers)]):
            if position < resume or not line.strip():
                continue
            if header.comment and line.lstrip().startswith(header.comment):
                if "#fields" in line and tuple(headers.zeek_names(line)) != header.names:
                    raise self._other_columns(numbers[position])
                continue
            fields = line.count(header.separator) + 1
            if header.quote and header.quote in line:
                line, spanned = self._requoted(texts[position : position + _LINES_IN_A_CELL])
                fields, resume = width if spanned else 0, position + spanned
            if not line.strip(header.separator + header.quote + " ") and fields:
                reason = "no values"
            elif self._is_header(line, numbers[position]):
                reason = "the header again"
            elif fields != width:
                reason = WRONG_WIDTH
            elif line.partition(header.separator)[0].strip(header.quote) in _TOTAL_WORDS:
                reason = "a row of totals"
            else:
                kept.append(line + "\n")
                kept_at.append(position)
                continue
            left[reason].append(numbers[position])
        skipped = tuple(s for reason, at in left.items() for s in skip(self.file, reason, at))
        return "".join(kept).encode(), numbers[kept_at], skipped

    def _requoted(self, texts: list[str]) -> tuple[str, int]:
        """The record that starts at the first line, on one line, and how many lines it took."""
        quote, separator = self.header.quote, self.header.separator
        for spanned in range(1, len(texts) + 1):
            record = " ".join(texts[:spanned])
            cells = self.header.split(record)
            if len(cells) == len(self.header.names) and record.count(quote) % 2 == 0:
                quoted = (quote + cell.replace(quote, 2 * quote) + quote for cell in cells)
                return separator.join(quoted), spanned
            following = texts[spanned] if spanned < len(texts) else ""
            # A stray quote must not swallow the whole rows that follow it.
            if record.count(quote) % 2 == 0 or following.count(separator) + 1 >= len(
                self.header.names
            ):
                break
        return texts[0], 0

    def _other_columns(self, number: int) -> InputError:
        return InputError(
            f"{self.file}, line {number}: a table with other columns, or another order, starts "
            "here; give the tables as separate files"
        )

    def _is_cut(self, cell: object) -> bool:
        """Whether the file's last cell is the start of a value above it, and no value itself."""
        if self.last_column is None:
            return False
        if self.last_column.type != pa.string():
            return cell is None and not self.last_column.null_count
        above = {values.plain(value) for value in pc.unique(self.last_column).to_pylist()}
        end = values.plain(cell)
        return end not in above and any(value.startswith(end) for value in above)
