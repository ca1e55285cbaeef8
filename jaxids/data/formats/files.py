"""One file or pipe to batches. Its content decides the format."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxids.data.columns import limits
from jaxids.data.columns.batch import (
    NO_JSON,
    NOT_TEXT,
    TOO_LONG,
    WRONG_WIDTH,
    Batch,
    NotFlows,
    Skipped,
    tally,
)
from jaxids.data.formats import delimited, frames, headers, jsonlines, lines, streams
from jaxids.data.formats.captures import packets
from jaxids.data.formats.lines import Block
from jaxids.errors import InputError

_ARCHIVES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BINARY_FLOWS = {
    b"\x0c\xa5": "nfcapd's own file; give the output of `nfdump -r FILE -o csv`",
    b"\x83\x10\x00\x20": "Argus's own file; give the output of `ra -r FILE -n -u -c ,`",
}


def batches(
    path: Path, lenient: bool = False, needed: Sequence[str] = (), chunk_bytes: int | None = None
) -> Iterator[Batch | Skipped]:
    """The rows of the file at `path`, and a record of each line that is none."""
    file = streams.title(path)
    with streams.opened(path) as source:
        chunks = streams.chunks(source, file, chunk_bytes or lines.BLOCK_BYTES)
        first = next(chunks)
        if not first:
            raise NotFlows(f"{file} is empty")
        if first.startswith(_ARCHIVES):
            raise InputError(f"{file} is a zip archive or a workbook; unpack it, or save it as CSV")
        for magic, advice in _BINARY_FLOWS.items():
            if first.startswith(magic):
                raise NotFlows(f"{file} is {advice}")
        if first.startswith(packets.MAGIC):
            raise InputError(f"{file}: a packet capture is read from a named file, not a pipe")
        if not first.startswith(b"PAR1"):
            chunks = itertools.chain([first], chunks)
            if first.startswith(b"[{"):
                chunks = jsonlines.broken_up(chunks)
            blocks = lines.blocks(chunks, file)
            yield from _judged(_text(blocks, file, needed), file, lenient)
        elif streams.is_pipe(source):
            raise InputError(f"{file}: Parquet cannot be read from a pipe; name the file")
        else:
            yield from frames.parquet_batches(source, file)


def _text(blocks: Iterator[Block], file: str, needed: Sequence[str]) -> Iterator[Batch | Skipped]:
    """JSON if an object comes before a table does: a log that `tail` cut may start mid-record."""
    head, most = lines.EMPTY, limits.COLUMNS + headers.LINES  # ARFF has a line for each column
    for block in itertools.chain(blocks, [None]):
        head += lines.EMPTY if block is None else block
        top = head.top(most)
        start = jsonlines.start(top[: headers.LINES])
        above = top[:start]
        if header := headers.find(above, file, is_whole=block is None and start is None):
            return delimited.batches(header, head, blocks, file)
        if start is not None:
            return jsonlines.batches(itertools.chain([head], blocks), top[start], file, needed)
        if len(head) + sum(record.count for record in head.skipped) >= most:
            break
    if not head.skipped:
        raise NotFlows(
            f"{file} holds no flows: it has no rows of fields set off by commas, tabs, semicolons "
            "or spaces"
        )
    if head.skipped[0].reason == TOO_LONG:
        raise NotFlows(f"{file} holds no flows: it has a line {TOO_LONG}")
    raise NotFlows(f"{file} is not text, Parquet or a packet capture")


def _judged(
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
