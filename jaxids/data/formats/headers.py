"""The top of a text table: its separator, its names and the line on which its rows start."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from jaxids.data.columns import layouts, limits, values
from jaxids.errors import InputError

_SEPARATORS = {",": 1, "\t": 2, ";": 2, "|": 2}  # a comma counts less: it also occurs in numbers
_LABEL_NAMES = frozenset(["label", "labels", "class", "target"])
_GROUPED = r"-?[1-9]\d{0,2}[.,]\d{3}"


class NotFlows(InputError):
    """A well-formed file of another kind, which is passed over in a folder."""


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    separator: str
    start: int  # how many lines precede the first row
    quote: str = '"'
    comment: str = ""
    stray: tuple[int, ...] = ()  # the lines before `start` that are no part of the header
    padded: int = 0  # how many of the last columns are joined by spaces, as in IoT-23

    def split(self, line: str) -> list[str]:
        return _split(line, self.separator, self.quote)


def _split(line: str, separator: str, quote: str = '"') -> list[str]:
    if not quote or quote not in line:
        return line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, quotechar=quote, skipinitialspace=True))
    except csv.Error:
        return [line]


def zeek_names(line: str) -> list[str]:
    return line.replace("#fields", "", 1).split()


def _zeek(lines: Sequence[str], file: str) -> Header | None:
    for number, line in enumerate(lines):
        words = line.split()
        if words[:1] == ["#path"] and not words[-1].startswith("conn"):
            raise NotFlows(f"{file} is Zeek's {words[-1][:40]} log; flows are in its conn log")
        if words[:1] == ["#fields"] and words[1:]:
            names = zeek_names(line)
            padded = len(line.rstrip().rpartition("\t")[2].split()) - 1
            return Header(tuple(names), "\t", number + 1, quote="", comment="#", padded=padded)
    return None


def _arff(lines: Sequence[str]) -> Header | None:
    names = []
    for number, line in enumerate(lines):
        if found := re.match(r"""(?i)\s*@attribute\s+('[^']*'|"[^"]*"|\S+)""", line):
            names.append(values.plain(found[1]))
        elif line.strip().lower() == "@data" and names:
            return Header(tuple(names), ",", number + 1, quote="'", comment="%")
    return None


def _numbers_in(cells: Sequence[str]) -> int:
    return sum(re.fullmatch(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?", c.strip()) is not None for c in cells)


def _is_row(cells: Sequence[str]) -> bool:
    """Whether the cells are values. A title may hold a number or two, but it leaves most empty."""
    filled = [cell.strip().lower() for cell in cells if cell.strip()]
    if _LABEL_NAMES.intersection(filled) or (len(filled) > 2 and layouts.are_placeholders(cells)):
        return False  # a header, even if its other names are numbers
    return _numbers_in(filled) > len(filled) / 8 and len(filled) > len(cells) / 2


def _separator(lines: Sequence[str]) -> tuple[str, int]:
    """The separator that gives most lines the same large number of cells, and that number."""
    best = (0.0, ",", 1)
    for separator, weight in _SEPARATORS.items():
        widths = Counter(len(_split(line, separator)) for line in lines)
        for width, lines_so_wide in widths.items():
            best = max(best, (weight * (width - 1) * lines_so_wide, separator, width))
    return best[1:] if best[0] else (",", 1)


def _delimited(lines: Sequence[str], file: str, is_whole: bool) -> Header | None:
    lines = lines[:300]
    separator, width = _separator([line for line in lines if line.strip()])
    limits.check(width, limits.COLUMNS, f"columns in {file}")
    table = [_split(line, separator) for line in lines]
    fitting = [number for number, cells in enumerate(table) if len(cells) == width]
    start = next((number for number in fitting if _is_row(table[number])), None)
    if start is None and is_whole and len(fitting) > 1:
        start = fitting[1]  # a table of text alone
    if start is None or width == 1:
        return None

    def merit(number: int) -> tuple[bool, int]:
        names = tuple(map(values.plain, table[number]))
        return layouts.identify(names) is not layouts.TABLE, len(set(names) - {""})

    above = [n for n in range(start) if not _is_row(table[n]) and merit(n)[1] > width / 2]
    at = max(above, key=merit, default=None)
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
    while start > 1 + (-1 if at is None else at) and lines[start - 1].count('"') % 2:
        start -= 1  # the first row has a line break in a quoted cell
    stray = tuple(n + 1 for n in range(start) if n != at and lines[n].strip())
    return Header(tuple(names), separator, start, stray=stray)


def find(lines: Sequence[str], file: str, is_whole: bool) -> Header | None:
    """The header of a table that starts with `lines`, or None if they do not show it yet."""
    opening = next((line for line in lines if line.strip() and not line.startswith("%")), "")
    if opening.lstrip().lower().startswith("@relation"):
        return _arff(lines)
    if any(line.lstrip().startswith(("#separator", "#fields")) for line in lines[:20]):
        return _zeek(lines, file)
    return _delimited(lines, file, is_whole)


def decimal_mark(cells: Sequence[str], separator: str, file: str) -> str | None:
    """The decimal mark that these cells show, if any. 1,234 alone shows none, and is refused."""
    marked = [cell for cell in cells if re.fullmatch(r"-?\d+[.,]\d+([eE][-+]?\d+)?", cell)]
    clear = Counter("," if "," in c else "." for c in marked if not re.fullmatch(_GROUPED, c))
    if clear:
        return clear.most_common(1)[0][0]
    for cell in marked:
        if "," in cell or separator == ";":
            raise InputError(
                f"{file} holds {cell!r}, where the mark may be a decimal one or set off "
                "thousands; save numbers with a decimal point and no thousands separator"
            )
    return "." if marked else None
