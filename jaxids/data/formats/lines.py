"""Chunks of bytes as blocks of numbered lines in UTF-8.

Where one chunk ends and the next starts is chance, above all on a pipe. So every rule here and in
the readers is about a line and the lines near it, and none is about a block.
"""

import codecs
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.data.columns import limits
from jaxids.data.columns.batch import NOT_TEXT, TOO_LONG, NotFlows, Skipped, skip
from jaxids.data.formats import streams

BLOCK_BYTES = 4 << 20
_CONTROL = r"[\x01-\x08\x0e-\x19]"
_SAMPLE_BYTES = 128
_ENDLESS = 1 << 30  # so many bytes without a line end come from a device or a disk image


def _windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("jaxids.windows-1252", _windows_1252)


@dataclass(frozen=True)
class Block:
    """Lines that each end in a line feed, their numbers in the file, and those left out."""

    text: bytes
    numbers: np.ndarray
    skipped: tuple[Skipped, ...] = ()
    is_unfinished: bool = False  # the file ended within the last line

    def __len__(self) -> int:
        return len(self.numbers)

    def __add__(self, other: Block) -> Block:
        return Block(
            self.text + other.text,
            np.concatenate([self.numbers, other.numbers]),
            self.skipped + other.skipped,
            other.is_unfinished if len(other) else self.is_unfinished,
        )

    @cached_property
    def lines(self) -> pa.Array:
        """The lines without their line feeds, as Arrow strings."""
        ends = np.flatnonzero(np.frombuffer(self.text, np.uint8) == ord("\n"))
        offsets = np.r_[0, ends + 1].astype(np.int32)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self.text)]
        ended = pa.Array.from_buffers(pa.binary(), len(ends), buffers)
        return pc.binary_slice(ended, 0, -1).view(pa.string())

    def top(self, count: int) -> list[str]:
        """The first `count` lines."""
        return [line.decode() for line in self.text.split(b"\n", count)[:-1]]

    def holding(self, lines: pa.Array | Sequence[str]) -> Block:
        """The block with each line replaced by the one at its place in `lines`."""
        ended = pa.concat_arrays([pa.array(lines, pa.string()), pa.array([""])])
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "\n")
        return replace(self, text=text[0].as_buffer().to_pybytes() if len(self) else b"")

    def take(self, positions: np.ndarray) -> Block:
        """The lines at these rising positions, without the record of what was skipped."""
        if len(positions) == len(self):
            return replace(self, skipped=())
        has_last = len(self) - 1 in positions[-1:]
        taken = Block(b"", self.numbers[positions], (), self.is_unfinished and has_last)
        return taken.holding(self.lines.take(positions))

    def before(self, count: int) -> Block:
        """The first `count` lines."""
        size = len(self.text) - len(self.after(count).text)
        return Block(self.text[:size], self.numbers[:count])

    def after(self, count: int) -> Block:
        """All but the first `count` lines."""
        text = self.text.split(b"\n", count)[-1]
        return replace(self, text=text, numbers=self.numbers[count:])

    def without(self, unwanted: np.ndarray, file: str, reason: str) -> Block:
        """The block less the lines marked in `unwanted`, which are counted as skipped."""
        skipped = self.skipped + skip(file, reason, self.numbers[unwanted])
        return replace(self.take(np.flatnonzero(~unwanted)), skipped=skipped)


EMPTY = Block(b"", np.zeros(0, np.int64))


def matching(lines: pa.Array, pattern: str) -> np.ndarray:
    """Which lines the regular expression is found in."""
    return pc.match_substring_regex(lines, pattern).to_numpy(zero_copy_only=False)


def blocks(chunks: Iterator[bytes], file: str) -> Iterator[Block]:
    """The lines of UTF-8, UTF-16 or UTF-32 text. Stray bytes in UTF-8 are Windows-1252."""
    done, rest, dropped = 0, b"", 0
    for chunk in _with_line_feeds(_as_utf8(chunks)):
        if dropped:  # the line under way is too long, and has been counted
            passed, line_feed, chunk = chunk.partition(b"\n")
            dropped = 0 if line_feed else dropped + len(passed)
            if dropped > _ENDLESS:
                raise NotFlows(f"{file} is not text: line {done} does not end")
        if end := chunk.rfind(b"\n") + 1:
            text, rest = b"".join([rest, memoryview(chunk)[:end]]), b""
            count = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
            yield _cleaned(Block(text, np.arange(done, done + count) + 1), file)
            done += count
        rest += chunk[end:]
        if len(rest) > limits.LINE_BYTES:
            done, rest, dropped = done + 1, b"", len(rest)
            yield replace(EMPTY, skipped=skip(file, TOO_LONG, [done]))
    if rest:
        yield _cleaned(Block(rest + b"\n", np.array([done + 1]), is_unfinished=True), file)


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first, chunks = streams.peek(chunks, 4)
    if (encoding := json.detect_encoding(first)).startswith("utf-8"):
        return chunks
    # Junk may start as UTF-16 does, but it does not go on to decode as digits and separators.
    first, chunks = streams.peek(chunks, _SAMPLE_BYTES)
    sample = first[:_SAMPLE_BYTES].decode(encoding, "replace")
    if sum(" " <= character <= "~" for character in sample) < len(sample) / 8:
        return chunks
    return map(str.encode, codecs.iterdecode(chunks, encoding, "replace"))


def _with_line_feeds(chunks: Iterator[bytes]) -> Iterator[bytes]:
    after_return = False
    for chunk in chunks:
        text = chunk.removeprefix(b"\n") if after_return else chunk
        after_return = chunk.endswith(b"\r")
        yield text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _cleaned(block: Block, file: str) -> Block:
    if _has_long_line(block.text):
        lengths = pc.binary_length(block.lines).to_numpy()
        block = block.without(lengths > limits.LINE_BYTES, file, TOO_LONG)
    if block.text.isascii() and b"\0" not in block.text:
        return block
    block = replace(block, text=block.text.decode("utf-8", "jaxids.windows-1252").encode())
    is_binary = matching(block.lines, _CONTROL) & matching(block.lines, r"[^\x01-\x7f]")
    block = block.without(is_binary, file, NOT_TEXT)
    # Byte-order marks stand where files were joined, and NULs where a log was cut or padded.
    return replace(block, text=block.text.replace(codecs.BOM_UTF8, b"").replace(b"\0", b""))


def _has_long_line(text: bytes) -> bool:
    start = 0
    while start + limits.LINE_BYTES < len(text):
        start = text.rfind(b"\n", start, start + limits.LINE_BYTES + 1) + 1
        if not start:
            return True
    return False
