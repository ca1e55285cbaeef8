"""The header of a text table: its separator, its names and the line on which its rows start.

It is decided by the fewest lines that leave no doubt, so that a pipe, which shows a few lines at
a time, is read as a file is.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from jaxids.data.columns import layouts, limits, values
from jaxids.data.columns.names import key
from jaxids.data.formats import printed
from jaxids.errors import InputError

LINES = 300  # so many are looked at together, except in ARFF, which has one for each column
ARFF = re.compile(rb"(\s*%.*\n)*+\s*@relation", re.IGNORECASE)
# Zeek's packages write some of the conn log's connections a second time, under these names.
CONN_COPIES = ("conn_long", "conn_red", "open_conn", "long_conn", "json_streaming_conn")
ZEEK_REMARK = r"^\s*#(separator|set_separator|empty_field|unset_field|path|open|types|close)\b"
_SEPARATORS = {",": 1, "\t": 2, ";": 2, "|": 2}  # a comma counts less: it also occurs in numbers
_ENOUGH_CELLS = 12  # in lines of one width; twice as many with spaces, which prose has too
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d([eE][-+]?\d+)?\s*")
_LABEL_NAMES = frozenset(["label", "labels", "class", "target"])


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    separator: str
    start: int  # how many lines precede the first row
    quote: str = '"'
    comment: str = ZEEK_REMARK  # the pattern of lines that say nothing
    stray: tuple[int, ...] = ()  # the lines before `start`, from 0, that are no part of the header
    rewrite: Callable[[pa.Array], pa.Array] | None = None  # puts the separator into lines
    log: str = "conn"  # which of Zeek's logs it is

    def prepared(self, line: str) -> str:
        return self.rewrite(pa.array([line]))[0].as_py() if self.rewrite else line

    def split(self, line: str) -> list[str]:
        """The cells of a line as the file has it."""
        return _split(self.prepared(line), self.separator, self.quote)


def find(lines: Sequence[str], file: str, is_whole: bool) -> Header | None:
    """The header of a table that starts with `lines`, or None if they do not show it yet."""
    pairs = zip(lines, ["", *lines], strict=False)
    lines = ["" if printed.NFDUMP_TOTALS in pair else pair[0] for pair in pairs]
    widths: Counter[tuple[str, int]] = Counter()
    refuted: set[tuple[str, int]] = set()  # shapes that do not fit the header, whatever follows
    log = "conn"
    for number, line in enumerate(lines):
        log = zeek_log(line) or log
        if header := _declared(line) or _printed(printed.untitled(lines[number : number + 2]), 0):
            stray = written(lines[:number])
            return replace(header, start=number + header.start, stray=stray, log=log)
        shapes = _shapes(line)
        widths.update(shapes)
        shape = _commonest(shapes, widths) if shapes else None
        if shape and shape not in refuted and _is_settled(line, *shape, widths[shape]):
            try:
                return _delimited(lines[: number + 1], *shape, file)
            except InputError:  # these lines may be torn, and later ones of another shape whole
                refuted.add(shape)
    if not widths or not (is_whole or len(lines) == LINES):
        return None
    separator, width = _commonest(list(widths), widths)
    alike = widths[separator, width]
    is_rare = alike < len(written(lines)) / 2
    if separator == " " and (is_rare or alike * width < _ENOUGH_CELLS):
        return None
    if is_rare and not is_whole:
        return None
    return _delimited(lines, separator, width, file)


def renewed(line: str, header: Header) -> Header | None:
    """The header that `line` is, in the middle of a table, as after a log's rotation."""
    if declared := _declared(line):
        return replace(declared, log=header.log)
    names = tuple(map(values.plain, header.split(line)))
    if names == header.names:
        return header
    if _numbers_in(names):
        return None
    ours, theirs = ([key(name) for name in each if name] for each in (header.names, names))
    if theirs == ours or (len(theirs) == len(ours) > 2 and theirs[1:] == ours[1:]):
        return header  # in another spelling, or stuck to the end of a torn line
    is_alike = len(set(ours) & set(theirs)) > len(ours) / 2
    # Rows that came without a header are followed by one when their log is rotated.
    is_awaited = layouts.are_placeholders(header.names) and len(set(theirs)) >= len(ours) > 5
    if is_alike or is_awaited or layouts.identify(names) is not layouts.TABLE:
        return replace(header, names=names)
    return None


def zeek_log(line: str) -> str | None:
    """The name of the Zeek log that `line` announces."""
    found = re.match(r"\s*#path\s+(\S+)", line)
    return found[1] if found else None


def written(lines: Sequence[str]) -> tuple[int, ...]:
    """The positions of the lines that are neither blank nor Zeek's remarks."""
    return tuple(n for n, line in enumerate(lines) if not re.match(rf"\s*$|{ZEEK_REMARK}", line))


def _declared(line: str) -> Header | None:
    """The header of a form that one line shows."""
    if not (found := re.match(r"\s*#fields\s+(\S.*)", line)):
        return _printed(printed.titled(line), start=1)
    rewrite = printed.padded if " " in found[1].strip() else None
    return Header(tuple(found[1].split()), "\t", 1, quote="", rewrite=rewrite)


def _printed(form: printed.Form | None, start: int) -> Header | None:
    return Header(form.names, "\t", start, quote="", rewrite=form.rewrite) if form else None


def arff(lines: Sequence[str]) -> Header | None:
    """The header of an ARFF file, or None if `lines` do not reach its rows."""
    names = []
    for number, line in enumerate(lines):
        if found := re.match(r"""(?i)\s*@attribute\s+('[^']*'|"[^"]*"|\S+)""", line):
            names.append(values.plain(found[1]))
        elif line.strip().lower() == "@data" and names:
            return Header(tuple(names), ",", number + 1, quote="'", comment=r"^\s*%")
    return None


def _split(line: str, separator: str, quote: str = '"') -> list[str]:
    if separator == " ":
        return line.split()
    if separator == ",":
        line = re.sub(printed.BARE_DATE, r'\1"\2"', line)
    if not quote or quote not in line:
        return line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, quotechar=quote, skipinitialspace=True))
    except csv.Error:
        return [line]


def _numbers_in(cells: Sequence[str]) -> int:
    return sum(map(bool, map(_NUMBER.fullmatch, cells)))


def _is_row(cells: Sequence[str]) -> bool:
    """Whether the cells are values. A title may hold a number or two, but it leaves most empty."""
    filled = [cell.strip().lower() for cell in cells if cell.strip()]
    numbers = _numbers_in(filled)
    if numbers <= len(filled) / 8 or (len(filled) <= len(cells) / 2 and numbers <= 3):
        return False
    # A header's other names may be numbers.
    is_numbered = len(filled) > 2 and layouts.are_placeholders(cells)
    return not (is_numbered or _LABEL_NAMES.intersection(filled))


def _shapes(line: str) -> list[tuple[str, int]]:
    """Each separator that the line holds, with the number of cells that it gives."""
    if re.match(ZEEK_REMARK, line):
        return []
    separators = [separator for separator in _SEPARATORS if separator in line] or [" "]
    shapes = [(separator, len(_split(line, separator))) for separator in separators]
    fewest = 3 if separators == [" "] else 2
    return [(separator, width) for separator, width in shapes if width >= fewest]


def _commonest(shapes: list[tuple[str, int]], widths: Counter[tuple[str, int]]) -> tuple[str, int]:
    """The shape that gives most lines the same large number of cells."""
    return max(shapes, key=lambda s: _SEPARATORS.get(s[0], 0.5) * (s[1] - 1) * widths[s])


def _is_settled(line: str, separator: str, width: int, alike: int) -> bool:
    """Whether `line` is a row, and with the lines of its width above it too much for chance."""
    fewest_lines, fewest_cells = (3, 2 * _ENOUGH_CELLS) if separator == " " else (2, _ENOUGH_CELLS)
    is_enough = alike >= fewest_lines and alike * width >= fewest_cells
    return is_enough and _is_row(_split(line, separator))


def _delimited(lines: Sequence[str], separator: str, width: int, file: str) -> Header | None:
    limits.check(width, limits.COLUMNS, f"columns in {file}")
    is_dated = separator == "," and any(re.search(printed.BARE_DATE, line) for line in lines)
    table = {number: _split(lines[number], separator) for number in written(lines)}
    fitting = [number for number, cells in table.items() if len(cells) == width]
    start = next((number for number in fitting if _is_row(table[number])), None)
    if start is None and len(fitting) > 1 and separator != " ":
        start = fitting[1]  # a table of text alone
    if start is None:
        return None

    def rank(number: int) -> tuple[bool, int]:
        """As a header: whether a layout knows the line's names, and how many it has."""
        names = tuple(map(values.plain, table[number]))
        return layouts.identify(names) is not layouts.TABLE, len(set(names) - {""})

    above = [n for n in table if n < start and not _is_row(table[n]) and rank(n)[1] > width / 2]
    at = max(above, key=rank, default=None)
    if at is None:
        names = [str(position) for position in range(width)]
    else:
        start = next((n for n in fitting if at < n < start and _numbers_in(table[n])), start)
        names = [values.plain(cell) for cell in table[at]]
        if len(names) == width - 1 and not any(table[n][-1].strip() for n in fitting):
            names.append("")  # only the rows end in a separator
        elif len(names) == width + 1 and not names[-1]:
            names.pop()
        if len(names) != width:
            raise InputError(
                f"{file}, line {at + 1} names {len(names)} columns, but line {start + 1} and most "
                f"others have {width} fields"
            )
    earliest = 0 if at is None else at + 1
    while start > earliest and lines[start - 1].count('"') % 2:
        start -= 1  # the first row has a line break in a quoted cell
    stray = tuple(number for number in table if number < start and number != at)
    if separator == " ":
        return Header(tuple(names), "\t", start, quote="", stray=stray, rewrite=printed.spaced)
    rewrite = printed.dated if is_dated else None
    return Header(tuple(names), separator, start, stray=stray, rewrite=rewrite)
