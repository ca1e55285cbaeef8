"""Files and pipes as chunks of bytes, unpacked."""

import bz2
import gzip
import io
import itertools
import lzma
import os
import re
import select
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from jaxids.errors import InputError

STANDARD_INPUT = "standard input"
COMPRESSED = "(gz|bz2|xz|zst)"  # how the name of a compressed file ends
_MAGIC_BYTES = 6
_UNPACKERS: dict[bytes, Any] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": partial(pa.input_stream, compression="zstd"),
}


def title(path: Path) -> str:
    """What messages and alerts call the file at `path`."""
    return STANDARD_INPUT if str(path) == "-" else os.fsencode(path).decode(errors="replace")


def series(path: Path) -> str:
    """What the names of a log's rotated parts have in common."""
    return re.sub(rf"[\W\d_]+{COMPRESSED}$|[\W\d_]", "", path.name)


def opened(path: Path) -> AbstractContextManager[Any]:
    """The file at `path`, or standard input for "-"."""
    if str(path) == "-":
        return nullcontext(sys.stdin.buffer)
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None


def is_pipe(source: Any) -> bool:
    return not stat.S_ISREG(os.fstat(source.fileno()).st_mode)


def chunks(source: io.BufferedReader, file: str, size: int) -> Iterator[bytes]:
    """The bytes of `source`, unpacked. The first chunk is long enough to show the format."""
    is_polled = is_pipe(source) and os.name == "posix"
    try:
        raw = _arrivals(source, size) if is_polled else iter(partial(source.read1, size), b"")
        first, raw = peek(raw, _MAGIC_BYTES)
        for magic, unpack in _UNPACKERS.items():
            if first.startswith(magic):
                raw = iter(partial(unpack(io.BufferedReader(_Replay(raw))).read, size), b"")
        yield from raw
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{file} is damaged or cut short: {error}") from None


def peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """At least the first `size` bytes, if there are so many, and all of the chunks again."""
    first = b""
    while len(first) < size and (more := next(chunks, b"")):
        first += more
    return first, itertools.chain([first], chunks)


def _has_more(pipe: io.BufferedReader, seconds: float) -> bool:
    return bool(select.select([pipe], [], [], seconds)[0])


def _arrivals(pipe: io.BufferedReader, most: int) -> Iterator[bytes]:
    """Each time the pipe holds something, all of that."""
    parts: list[bytes] = []
    while b"" not in parts:
        # A blocking read misses a signal that comes just before it, or goes to another thread.
        while not _has_more(pipe, 0.2):
            pass
        parts, size = [pipe.read1(most)], 0
        while parts[-1] and size < most and _has_more(pipe, 0.005):
            parts.append(pipe.read1(most))
            size += len(parts[-1]) + 4096  # so that a steady trickle is not held back for long
        if parts[0]:
            yield b"".join(parts)


class _Replay(io.RawIOBase):
    """Chunks as a file again, since a pipe cannot seek back to the start that was looked at."""

    def __init__(self, raw: Iterator[bytes]) -> None:
        self.raw, self.chunk = raw, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self.chunk.readinto(buffer):
            return count
        self.chunk = io.BytesIO(next(self.raw, b""))
        return self.chunk.readinto(buffer)
