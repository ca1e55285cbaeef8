"""Files and pipes as blocks of whole lines in UTF-8, however they are packed or encoded."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import os
import select
import stat
import zlib
from collections.abc import Iterator
from typing import Any

import charset_normalizer
import numpy as np

from jaxids.data.columns import limits
from jaxids.errors import InputError

BLOCK_BYTES = 4 << 20
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]


def is_pipe(source: io.BufferedReader) -> bool:
    return not stat.S_ISREG(os.fstat(source.fileno()).st_mode)


def _has_more(pipe: io.BufferedReader, seconds: float) -> bool:
    return os.name == "posix" and bool(select.select([pipe], [], [], seconds)[0])


def _arrivals(pipe: io.BufferedReader) -> Iterator[bytes]:
    """Each time the pipe holds something, all of that."""
    while first := pipe.read1(BLOCK_BYTES):
        parts, size = [first], len(first)
        while parts[-1] and size < BLOCK_BYTES and _has_more(pipe, 0.005):
            parts.append(pipe.read1(BLOCK_BYTES))
            size += len(parts[-1]) + 4096  # so that a steady trickle is not held back for long
        yield b"".join(parts)
        # A blocking read misses a Ctrl-C that comes just before it, or goes to another thread.
        while parts[-1] and os.name == "posix" and not _has_more(pipe, 0.2):
            pass


def chunks(source: io.BufferedReader, file: str) -> Iterator[bytes]:
    """The bytes of `source`, unpacked."""
    start = source.peek(8)
    unpack = next((u for magic, u in _UNPACKERS.items() if start.startswith(magic)), None)
    try:
        if unpack is None and is_pipe(source):
            yield from _arrivals(source)
        else:
            stream = unpack(source) if unpack else source
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{file} is damaged or cut short: {error}") from None


def _as_utf8(raw: Iterator[bytes], file: str) -> Iterator[bytes]:
    first = next(raw, b"")
    sample = first[:32_768].rstrip(bytes(range(128, 256)))  # no half of a character at the end
    guess = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=10).best()
    if guess is None or str(guess).count("\0") > len(sample) / 500 + 1:
        raise InputError(f"{file} is not text, Parquet or a packet capture")
    decoder = codecs.getincrementaldecoder(guess.encoding)(errors="replace")
    for chunk in itertools.chain([first], raw):
        is_ready = guess.encoding == "utf_8" and chunk.isascii()
        yield chunk if is_ready else decoder.decode(chunk).replace("\ufeff", "").encode()


def blocks(raw: Iterator[bytes], file: str) -> Iterator[bytes]:
    """Runs of lines that end in a line feed. Only the file's very last line may lack one."""
    rest, after_return = b"", False
    for chunk in _as_utf8(raw, file):
        if after_return:
            chunk = chunk.removeprefix(b"\n")
        after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        end = chunk.rfind(b"\n") + 1
        block = b"".join([rest, memoryview(chunk)[:end]]) if end else b""
        rest = chunk[end:] if end else rest + chunk
        if len(rest) > limits.LINE_BYTES or _has_long_line(block):
            raise InputError(
                f"{file} has a line longer than the limit, {limits.LINE_BYTES:,} bytes"
            )
        if block:
            yield block
    if rest:
        yield rest


def _has_long_line(block: bytes) -> bool:
    start = 0
    while start + limits.LINE_BYTES < len(block):
        start = block.rfind(b"\n", start, start + limits.LINE_BYTES + 1) + 1
        if not start:
            return True
    return False


def count(block: bytes) -> int:
    """The number of lines in a block."""
    pieces = np.array_split(np.frombuffer(block, np.uint8), len(block) // 200_000 + 1)
    feeds = sum(np.count_nonzero(piece == ord("\n")) for piece in pieces)  # beats bytes.count
    return int(feeds) + (not block.endswith(b"\n"))
