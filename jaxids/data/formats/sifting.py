"""The odd lines of a table. Each is counted as skipped, mended, or taken for a new header.

Arrow's `invalid_row_handler` cannot do this: it is not shown a header or a total that is as wide as
the rows, and after a stray quote it takes many lines for one and loses their numbers.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from jaxids.data.columns.batch import WRONG_WIDTH, skip
from jaxids.data.formats import headers, printed
from jaxids.data.formats.headers import Header
from jaxids.data.formats.lines import Block, matching

_LOOK_AHEAD = 50  # lines within which a quoted cell ends, or a row follows a new header
_TOTALS = "Total|TOTAL|total|Totals|Sum|Grand Total"
_SUMMARY = "nfdump's summary"


class _Undecided(Exception):
    """What a line is depends on lines that have not come yet."""


def remark(header: Header) -> str:
    """The pattern of lines that start as no row does."""
    totals = rf'^"?({_TOTALS})"?([{header.separator}]|$)'
    return "|".join([header.comment, totals, printed.NFDUMP_SUMMARY])


def _odd(block: Block, rows: Block, header: Header) -> list[int]:
    """The positions of the lines that are not plainly rows."""
    texts, quote, separator = rows.lines, header.quote, header.separator
    edge = f"[{separator}]"
    odd = matching(block.lines, remark(header))
    odd |= ~matching(texts, rf"""(^|{edge})["' -]*\d[\d.,]*["' ]*({edge}|$)""")
    odd |= pc.equal(texts, separator.join(header.names)).to_numpy(zero_copy_only=False)
    if quote and quote.encode() in rows.text:
        quoted = f"(^|{edge}){quote}([^{quote}]|{quote}{quote})*{quote}"
        texts = pc.replace_substring_regex(texts, quoted, r"\1")
        odd |= matching(texts, f"(^|{edge}){quote}")
    odd |= pc.count_substring(texts, separator).to_numpy() != len(header.names) - 1
    return np.flatnonzero(odd).tolist()


def sifted(
    block: Block, rows: Block, header: Header, file: str, is_last: bool
) -> tuple[Block, int, Header | None]:
    """The rows up to a new header or an undecided line, how many lines that is, and the header.

    `block` has the lines as the file has them, and `rows` as they are rewritten for Arrow.
    """
    kept, mended = np.ones(len(block), bool), {}
    left: dict[str, list[int]] = defaultdict(list)
    used, new, resume = len(block), None, 0
    for position in _odd(block, rows, header):
        if position < resume:
            continue
        line = block.lines[position].as_py()
        try:
            if new := _new_header(line, header, _following(block, position, is_last)):
                kept[position], used = False, position + 1
                break
            row, reason, spanned = _row_or_reason(
                line, header, _following(block, position, is_last)
            )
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
    skipped = tuple(s for reason, at in left.items() for s in skip(file, reason, at))
    return replace(rows.take(np.flatnonzero(kept[:used])), skipped=skipped), used, new


def _new_header(line: str, old: Header, following: Iterator[str]) -> Header | None:
    """The header that takes over at `line`. A torn one is known by the rows after it."""
    if log := headers.zeek_log(line):
        return replace(old, log=log) if log != old.log else None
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


def _row_or_reason(line: str, header: Header, following: Iterator[str]) -> tuple[str, str, int]:
    """The row that starts at an odd line or else why there is none, and the lines it takes."""
    if not line.strip() or re.match(header.comment, line):
        return "", "", 1
    if line == printed.NFDUMP_TOTALS:
        has_numbers = re.fullmatch(r"[\d,]+", next(following, ""))
        return "", _SUMMARY, 2 if has_numbers else 1
    if re.match(printed.NFDUMP_SUMMARY, line):
        return "", _SUMMARY, 1
    if headers.renewed(line, header):
        return "", "" if line.lstrip().startswith("#fields") else "the header again", 1
    row, spanned = header.prepared(line), 1
    if header.quote and header.quote in row:
        row, spanned = _requoted(row, header, following)
    elif row.count(header.separator) != len(header.names) - 1:
        row = ""
    if not line.strip(header.separator + header.quote + " "):
        return "", "no values", 1
    if not row:
        return "", WRONG_WIDTH, 1
    return ("", "a row of totals", 1) if re.match(remark(header), line) else (row, "", spanned)


def _requoted(record: str, header: Header, following: Iterator[str]) -> tuple[str, int]:
    """The row that starts so on one line, if there is one, and how many lines it took."""
    quote, separator, width = header.quote, header.separator, len(header.names)
    for spanned in itertools.count(1):
        if record.count(quote) % 2 == 0:
            cells = header.split(record)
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


def _following(block: Block, position: int, is_last: bool) -> Iterator[str]:
    """The next few lines. To ask for one that is still to come raises `_Undecided`."""
    for ahead in range(position + 1, position + 1 + _LOOK_AHEAD):
        if ahead < len(block):
            yield block.lines[ahead].as_py()
        elif not is_last:
            raise _Undecided
