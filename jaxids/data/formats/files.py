"""One file or pipe to batches. Its content decides the format."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from jaxids.data.columns import limits
from jaxids.data.columns.batch import (
    ABOVE_ROWS,
    NO_JSON,
    NOT_TEXT,
    TOO_LONG,
    WRONG_WIDTH,
    Batch,
    NotFlows,
    Skipped,
    skip,
    tally,
)
from jaxids.data.formats import delimited, frames, headers, jsonlines, lines, streams
from jaxids.data.formats.captures import packets
from jaxids.data.formats.lines import Block
from jaxids.errors import InputError

# Files that are known by their first bytes, and cannot be read as they are.
_REFUSED: dict[bytes | tuple[bytes, ...], str] = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a zip archive or a workbook; unpack it, or save as CSV",
    packets.MAGIC: "a packet capture, which is read from a named file, not a pipe",
    (b"\x0c\xa5\x01\0", b"\x0c\xa5\x02\0"): "nfcapd's own file; give `nfdump -r FILE -o csv`",
    b"\x83\x10\x00\x20": "Argus's own file; give `ra -r FILE -n -u -c ,`",
}
_MOST_ABOVE = 1000  # lines above a file's first row


def batches(
    path: Path, lenient: bool = False, needed: Sequence[str] = (), chunk_bytes: int | None = None
) -> Iterator[Batch | Skipped]:
    """The rows of the file at `path`, and a record of each line that is none."""
    file = streams.title(path)
    if chunk_bytes is None:  # larger blocks suit a caller that keeps them all
        chunk_bytes = lines.BLOCK_BYTES if lenient else 4 * lines.BLOCK_BYTES
    with streams.opened(path) as source:
        is_pipe = streams.is_pipe(source)
        chunks = streams.chunks(source, file, chunk_bytes)
        first, chunks = streams.peek(chunks, 4)
        if not first:
            raise NotFlows(f"{file} is empty")
        for magic, advice in _REFUSED.items():
            if first.startswith(magic):
                raise InputError(f"{file} is {advice}")
        if not first.startswith(b"PAR1"):
            blocks = lines.blocks(jsonlines.broken_up(chunks), file)
            yield from _refused_if_misread(
                _text(blocks, file, needed, is_pipe and lenient), file, lenient
            )
        elif is_pipe:
            raise InputError(f"{file}: Parquet cannot be read from a pipe; name the file")
        else:
            yield from frames.parquet_batches(source, file)


def _text(
    blocks: Iterator[Block], file: str, needed: Sequence[str], is_watch: bool
) -> Iterator[Batch | Skipped]:
    """JSON or a table, whichever starts first. A watch goes on searching without a limit."""
    head, is_ended = lines.EMPTY, False
    reasons: set[str] = set()
    while True:
        is_arff = headers.ARFF.match(head.text)
        window = headers.LINES + (limits.COLUMNS if is_arff else 0)
        top = head.top(window)
        start = jsonlines.start(top, is_ended)
        header, is_whole = None, is_ended and start is None
        # A header that its rows belie refuses a file, but a watch may have joined within it.
        with suppress(InputError) if is_watch and not is_whole else nullcontext():
            header = headers.arff(top) if is_arff else headers.find(top[:start], file, is_whole)
        if header and not (is_watch or header.log.startswith("conn")):
            raise NotFlows(f"{file} is Zeek's {header.log[:40]} log; flows are in its conn log")
        if header:
            yield from delimited.batches(header, head, blocks, file)
            return
        if start is not None:
            yield from jsonlines.batches(head, start, blocks, file, needed)
            return
        if is_ended or (len(top) == window and head.numbers[0] > _MOST_ABOVE and not is_watch):
            raise _not_flows(file, reasons)
        if len(top) == window:  # a table may have begun in the second half
            passed = headers.written(top[: window // 2])
            yield from skip(file, ABOVE_ROWS, head.numbers[list(passed)])
            head = head.after(window // 2)
        elif (block := next(blocks, None)) is None:
            is_ended = True
        else:
            yield from block.skipped
            reasons.update(record.reason for record in block.skipped)
            head += replace(block, skipped=())


def _not_flows(file: str, reasons: set[str]) -> NotFlows:
    """The refusal of a file in which no table starts, by why some of its lines were skipped."""
    if NOT_TEXT in reasons:
        return NotFlows(f"{file} is not text, Parquet or a packet capture")
    if TOO_LONG in reasons:
        return NotFlows(f"{file} holds no flows: it has a line {TOO_LONG}")
    return NotFlows(
        f"{file} holds no flows: it has no rows of fields set off by commas, tabs, semicolons or "
        "spaces"
    )


def _refused_if_misread(
    parts: Iterator[Batch | Skipped], file: str, lenient: bool
) -> Iterator[Batch | Skipped]:
    """The parts, and at their end an error if so many lines failed that the file was misread."""
    reasons = (WRONG_WIDTH, NO_JSON) if lenient else (WRONG_WIDTH, NO_JSON, NOT_TEXT, TOO_LONG)
    failed: tuple[Skipped, ...] = ()
    rows = others = 0
    for part in parts:
        if isinstance(part, Batch):
            rows += len(part.rows)
        elif part.reason in reasons:
            failed = tally((*failed, part))
        else:
            others += part.count
        yield part
    count = sum(record.count for record in failed)
    tolerated = max(1000, rows + others) if lenient else max(5, (rows + others + count) / 10)
    if count > tolerated:
        first = min(failed, key=lambda record: record.lines[0])
        raise InputError(
            f"{file} is not one table: line {first.lines[0]} and {count - 1:,} more cannot be "
            f"read ({first.reason})"
        )
