"""Whether a table's decimal mark is a point or a comma. The first line that shows it decides."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from jaxids.data.columns import layouts
from jaxids.data.formats import lines
from jaxids.data.formats.headers import Header
from jaxids.data.formats.lines import Block
from jaxids.errors import InputError

_LINES = 1000  # the mark is a point unless so many lines show a comma, or semicolons suggest one
_MARKED = r"-?(\d+[.,]|\d{1,3}(\.\d{3})+,)\d+([eE][-+]?\d+)?"
_GROUPED = r"-?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 may be a thousand or little more than one


def marked(blocks: Iterator[Block], header: Header, file: str) -> Iterator[tuple[Block, str]]:
    """Each block with the mark. Lines from a doubtful number on wait until another settles it."""
    mark = None if header.quote else "."  # Zeek's commas join the members of a set
    held, doubtful, last = lines.EMPTY, "", np.inf if header.separator == ";" else _LINES
    while mark is None and (block := next(blocks, None)) is not None:
        for number, cells in _marked_cells(block, header, last):
            if number > last:
                break
            if clear := Counter("," in cell for cell in cells if not re.fullmatch(_GROUPED, cell)):
                mark = "," if clear[True] > clear[False] else "."
            elif header.separator == "," and "," not in "".join(cells):
                mark = "."
            elif not doubtful:
                doubtful, last = max(cells, key=lambda cell: "," in cell), number + _LINES
            if mark:
                break
        held += block
        if mark or not doubtful:
            yield held, mark or "."
            held, doubtful = lines.EMPTY, ""
        if len(block) and block.numbers[-1] >= last:
            break
    if doubtful and ("," in doubtful or header.separator == ";"):
        raise InputError(
            f"{file} holds {doubtful!r}, where the mark may be a decimal one or set off "
            "thousands; save numbers with a decimal point and no thousands separator"
        )
    yield from zip(itertools.chain([held], blocks), itertools.repeat(mark or "."))


def _marked_cells(block: Block, header: Header, last: float) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells with a mark of each whole row that has any."""
    if last < np.inf:  # a doubtful number may move the last line this far
        block = block.before(2 * _LINES)
    edge = f'[{header.separator}" ]'
    found = lines.matching(block.lines, f"(^|{edge}){_MARKED}({edge}|$)")
    for position in np.flatnonzero(found):
        cells = [cell.strip() for cell in header.split(block.lines[position].as_py())]
        numbers = [cell for cell in cells if re.fullmatch(_MARKED, cell)]
        if layouts.identify(header.names).repeats:  # tshark's 64,63 is two values
            numbers = [cell for cell in numbers if not re.fullmatch(r"\d+,\d{1,5}", cell)]
        if numbers and len(cells) == len(header.names):
            yield block.numbers[position], numbers
