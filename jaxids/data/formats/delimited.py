"""CSV, TSV, Zeek's tab form, ARFF and printed tables, a block at a time.

Arrow parses a block whole, and types each column from all of its cells there. If that does not give
a row of values for each line, the odd lines are picked out first, and each is counted as skipped,
mended or taken for a new header.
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
from jaxids.data.columns.batch import NO_FLOW, WRONG_WIDTH, Batch, Skipped, skip
from jaxids.data.formats import decimals, headers, lines, printed
from jaxids.data.formats.headers import Header
from jaxids.data.formats.lines import Block, matching

_LOOK_AHEAD = 50  # lines within which a quoted cell ends, or a row follows a new header
_NULLS = ["", "-", "?", "NA", "N/A", "null", "NULL", "(empty)"]
_NUMBER = re.compile(r"-?((0|[1-9]\d*)([.,]\d*)?([eE][-+]?\d+)?|NaN|nan|Infinity|inf)")
_TOTALS = "Total|TOTAL|total|Totals|Sum|Grand Total"
_SUMMARY = "nfdump's summary"


def batches(
    header: Header, head: Block, blocks: Iterator[Block], file: str
) -> Iterator[Batch | Skipped]:
    """The rows of a table that starts with `head`, and a record of each other line."""
    yield from skip(file, "text above the first row", head.numbers[list(header.stray)])
    reader = _Reader(header, file)
    rows = itertools.chain([head.after(header.start)], blocks)
    for block, decimal in decimals.marked(rows, header, file):
        reader.decimal = decimal
        yield from block.skipped
        yield from reader.read(replace(block, skipped=()), is_last=False)
    yield from reader.read(lines.EMPTY, is_last=True)


class _Undecided(Exception):
    """What a line is depends on lines that have not come yet."""


class _Reader:
    """Keeps the header in force, and the lines that wait for the next ones."""

    def __init__(self, header: Header, file: str) -> None:
        self.file, self.decimal = file, "."
        self.held = lines.EMPTY
        self.is_other_log = False
        self._start(header)

    def _start(self, header: Header) -> None:
        limits.check(len(header.names), limits.COLUMNS, f"columns in {self.file}")
        self.header = header
        self.text_columns: set[int] | None = None  # known from the first row on
        self.endings: set[str] = set()  # the words that rows have ended in

    def read(self, block: Block, is_last: bool) -> Iterator[Batch | Skipped]:
        block, self.held = self.held + block, lines.EMPTY
        while len(block):
            rows = block.holding(self.header.rewrite(block.lines)) if self.header.rewrite else block
            if (table := self._parsed_if_plain(block, rows)) is not None:
                yield from self._batch(table, rows)
                return
            rows, used, header = self._sifted(block, rows, is_last)
            yield from rows.skipped
            if self.is_other_log:
                yield from skip(self.file, NO_FLOW, rows.numbers)
            elif len(rows):
                yield from self._batch(self._parsed(rows), rows)
            if header is None:
                self.held = block.after(used)
                return
            if log := headers.zeek_log(block.lines[used - 1].as_py()):
                self.is_other_log = log != "conn"
            self._start(header)
            block = block.after(used)

    def _parsed(self, rows: Block) -> pa.Table:
        """Columns of integers, of floats, of text or of nothing, whichever loses no cell."""
        header = self.header
        if self.text_columns is None:
            # An id such as 12e45 must stay text even where it is the only one in its block.
            first = replace(header, rewrite=None).split(rows.top(1)[0])
            self.text_columns = {
                position
                for position, cell in enumerate(map(str.strip, first))
                if cell not in _NULLS and not _NUMBER.fullmatch(cell)
            }
        table = csv.read_csv(
            pa.BufferReader(rows.text),
            csv.ReadOptions(
                column_names=[str(position) for position in range(len(header.names))],
                block_size=len(rows.text) + 1,
                use_threads=pa.cpu_count() > 2,  # with fewer, they only take from scoring
            ),
            csv.ParseOptions(delimiter=header.separator, quote_char=header.quote or False),
            csv.ConvertOptions(
                column_types={str(position): pa.string() for position in self.text_columns},
                null_values=_NULLS,
                check_utf8=False,
                decimal_point=self.decimal,
            ),
        )
        if altered := {n for n, column in enumerate(table.columns) if _is_altered(column)}:
            self.text_columns |= altered
            return self._parsed(rows)
        return table

    def _parsed_if_plain(self, block: Block, rows: Block) -> pa.Table | None:
        """The table, if it shows that `_sifted` would keep every line as it is."""
        header = self.header
        if self.text_columns is None or self.is_other_log:
            return None
        last = rows.text[rows.text.rfind(b"\n", 0, -1) + 1 :].decode()
        if header.quote and last.count(header.quote) % 2:
            return None
        if header.names[0].isdigit() and header.separator.join(header.names).encode() in rows.text:
            return None
        try:
            table = self._parsed(rows)
        except pa.ArrowInvalid:
            return None
        has_numbers = any(values.is_numeric(c) and not c.null_count for c in table.columns)
        if len(table) != len(rows) or not has_numbers:
            return None
        starts = block.lines if header.rewrite else table.column(0).combine_chunks()
        if starts.type == pa.string() and matching(starts, self._remark()).any():
            return None
        return table

    def _remark(self) -> str:
        """The pattern of lines that start as no row does."""
        totals = rf'^"?({_TOTALS})"?([{self.header.separator}]|$)'
        return "|".join([self.header.comment, totals, printed.NFDUMP_SUMMARY])

    def _odd(self, block: Block, rows: Block) -> list[int]:
        """The positions of the lines that are not plainly rows."""
        texts, quote, separator = rows.lines, self.header.quote, self.header.separator
        edge = f"[{separator}]"
        odd = matching(block.lines, self._remark())
        odd |= ~matching(texts, rf"""(^|{edge})["' -]*\d[\d.,]*["' ]*({edge}|$)""")
        odd |= pc.equal(texts, separator.join(self.header.names)).to_numpy(zero_copy_only=False)
        if quote and quote.encode() in rows.text:
            quoted = f"(^|{edge}){quote}([^{quote}]|{quote}{quote})*{quote}"
            texts = pc.replace_substring_regex(texts, quoted, r"\1")
            odd |= matching(texts, f"(^|{edge}){quote}")
        odd |= pc.count_substring(texts, separator).to_numpy() != len(self.header.names) - 1
        return np.flatnonzero(odd).tolist()

    def _sifted(self, block: Block, rows: Block, is_last: bool) -> tuple[Block, int, Header | None]:
        """The rows up to a new header or an undecided line, how many lines that is, and the header.

        `block` has the lines as the file has them, and `rows` as they are rewritten for Arrow.
        """
        kept, mended = np.ones(len(block), bool), {}
        left: dict[str, list[int]] = defaultdict(list)
        used, header, resume = len(block), None, 0
        for position in self._odd(block, rows):
            if position < resume:
                continue
            line = block.lines[position].as_py()
            try:
                if header := self._new_header(line, _following(block, position, is_last)):
                    kept[position], used = False, position + 1
                    break
                row, reason, spanned = self._judged(line, _following(block, position, is_last))
            except _Undecided:
                used = position
                break
            resume = position + spanned
            kept[position:resume] = False
            if row:
                kept[position], mended[position] = True, row
            elif reason:
                left[reason] += block.numbers[position:resume].tolist()
        if mended:
            is_mended = np.isin(np.arange(len(rows)), list(mended))
            rows = rows.holding(pc.replace_with_mask(rows.lines, is_mended, list(mended.values())))
        skipped = tuple(s for reason, at in left.items() for s in skip(self.file, reason, at))
        return replace(rows.take(np.flatnonzero(kept[:used])), skipped=skipped), used, header

    def _new_header(self, line: str, following: Iterator[str]) -> Header | None:
        """The header that takes over at `line`. A torn one is known by the rows after it."""
        old = self.header
        if log := headers.zeek_log(line):
            return old if self.is_other_log == (log == "conn") else None
        new = headers.renewed(line, old)
        if new is None or new.names == old.names:
            return None
        for row in following:
            if not re.match(old.comment, row):
                if len(new.split(row)) == len(new.names):
                    break
                if len(old.split(row)) == len(old.names):
                    return None
        return new

    def _judged(self, line: str, following: Iterator[str]) -> tuple[str, str, int]:
        """The row that starts at an odd line or else why there is none, and the lines it takes."""
        header = self.header
        if not line.strip() or re.match(header.comment, line):
            return "", "", 1
        if line == printed.NFDUMP_TOTALS:
            return "", _SUMMARY, 1 + bool(re.fullmatch(r"[\d,]+", next(following, "")))
        if re.match(printed.NFDUMP_SUMMARY, line):
            return "", _SUMMARY, 1
        if headers.renewed(line, header):
            return "", "" if line.lstrip().startswith("#fields") else "the header again", 1
        row, spanned = header.prepared(line), 1
        if header.quote and header.quote in row:
            row, spanned = self._requoted(row, following)
        elif row.count(header.separator) != len(header.names) - 1:
            row = ""
        if not line.strip(header.separator + header.quote + " "):
            return "", "no values", 1
        if not row:
            return "", WRONG_WIDTH, 1
        return ("", "a row of totals", 1) if re.match(self._remark(), line) else (row, "", spanned)

    def _requoted(self, record: str, following: Iterator[str]) -> tuple[str, int]:
        """The row that starts so on one line, if there is one, and how many lines it took."""
        quote, separator, width = self.header.quote, self.header.separator, len(self.header.names)
        for spanned in itertools.count(1):
            if record.count(quote) % 2 == 0:
                cells = self.header.split(record)
                if len(cells) != width:
                    break
                quoted = (quote + cell.replace(quote, 2 * quote) + quote for cell in cells)
                return separator.join(quoted), spanned
            line = next(following, None)
            # A stray quote must not swallow the whole rows that follow it.
            if line is None or line.count(separator) + 1 >= width:
                break
            record += " " + line
        return "", 1

    def _batch(self, table: pa.Table, rows: Block) -> Iterator[Batch | Skipped]:
        batch = Batch(self.file, self.header.names, table.columns, rows.numbers, (), self.decimal)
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


def _following(block: Block, position: int, is_last: bool) -> Iterator[str]:
    """The next few lines. To ask for one that is still to come raises `_Undecided`."""
    for ahead in range(position + 1, position + 1 + _LOOK_AHEAD):
        if ahead < len(block):
            yield block.lines[ahead].as_py()
        elif not is_last:
            raise _Undecided


def _is_altered(column: pa.ChunkedArray) -> bool:
    """Whether Arrow took text for times or truth values, or rounded integers past 64 bits."""
    if column.type == pa.float64():
        return 2.0**63 <= (pc.max(column).as_py() or 0) < 1e40
    return column.type not in (pa.int64(), pa.string(), pa.null())
