"""pcap and pcapng files, metered into flows by nfstream in a process of its own.

nfstream gives partial flows for a cut file without a word, so the file's records are walked first.
"""

import importlib.util
import itertools
import mmap
import os
import signal
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from jaxids.data.columns import values
from jaxids.data.columns.batch import Batch, Skipped
from jaxids.data.columns.layouts import LAYOUTS
from jaxids.data.formats import delimited, lines
from jaxids.errors import InputError

_PCAP = {
    b"\xd4\xc3\xb2\xa1": "<",
    b"\x4d\x3c\xb2\xa1": "<",
    b"\xa1\xb2\xc3\xd4": ">",
    b"\xa1\xb2\x3c\x4d": ">",
}
_PCAPNG = b"\x0a\x0d\x0d\x0a"
MAGIC = (*_PCAP, _PCAPNG)
_LONGEST_PACKET = 262_144  # libpcap reads none that is longer
_INTERFACE_BLOCK, _PACKET_BLOCKS = 1, (2, 3, 6)
_NAMES = (
    "bidirectional_first_seen_ms",
    "src_ip",
    "src_port",
    "dst_ip",
    *LAYOUTS["nfstream"].features,
)


def batches(path: Path, chunks: Iterator[bytes], file: str) -> Iterator[Batch | Skipped]:
    """The flows of the capture at `path`, whose unpacked bytes are `chunks`."""
    if importlib.util.find_spec("nfstream") is None:
        raise InputError(f"{file} is a packet capture; to read one, pip install nfstream")
    with tempfile.NamedTemporaryFile() as unpacked:
        with path.open("rb") as stored:
            is_packed = stored.read(4) not in MAGIC
        if is_packed:
            unpacked.writelines(chunks)
            unpacked.flush()
            path = Path(unpacked.name)
        packets, links = _survey(path, file)
        metered = 0
        for batch in _metered(path, file):
            counts = batch.columns[batch.names.index("bidirectional_packets")]
            metered += int(values.numbers(counts)[0].sum())
            yield batch
    if not metered:
        raise InputError(
            f"{file} holds no flows: nfstream found no IP among its {packets:,} packets "
            f"(link type {', '.join(map(str, links))})"
        )
    if metered < packets:
        reason = f"{packets - metered:,} of {packets:,} packets are not IP or could not be decoded"
        yield Skipped(file, reason, 0)


def _survey(path: Path, file: str) -> tuple[int, set[int]]:
    """The number of packets and the link types, if every record is whole."""
    with path.open("rb") as stored, mmap.mmap(stored.fileno(), 0, access=mmap.ACCESS_READ) as data:
        packets, links, at = 0, set(), 0
        try:
            for end, link in _ng_blocks(data) if data[:4] == _PCAPNG else _records(data):
                if end > len(data):
                    break
                at, packets = end, packets + (link is None)
                if link is not None and link >= 0:
                    links.add(link)
        except struct.error:
            pass
        if at != len(data):
            raise InputError(
                f"{file} is cut short or damaged after packet {packets:,}; "
                "`tcpdump -r FILE -w NEW` keeps the whole packets"
            )
    if len(links) > 1:
        raise InputError(
            f"{file} mixes the link types {sorted(links)}, which libpcap cannot read; "
            "capture each interface to a file of its own"
        )
    return packets, links


def _records(data: mmap.mmap) -> Iterator[tuple[int, int | None]]:
    """Where each record ends, with a link type for a header and None for a packet."""
    word = struct.Struct(_PCAP[data[:4]] + "I")
    at = 24
    yield at, word.unpack_from(data, 20)[0] & 0xFFFF
    while (size := word.unpack_from(data, at + 8)[0]) <= _LONGEST_PACKET:
        at += 16 + size
        yield at, None


def _ng_blocks(data: mmap.mmap) -> Iterator[tuple[int, int | None]]:
    """The same for pcapng, with -1 for a block that is neither."""
    at, order = 0, "<"
    while True:
        if data[at : at + 4] == _PCAPNG:
            order = "<" if data[at + 8 : at + 9] == b"\x4d" else ">"
        kind, size, link = struct.unpack_from(order + "IIH", data, at)
        if size < 12 or struct.unpack_from(order + "I", data, at + size - 4)[0] != size:
            return
        at += size
        yield at, None if kind in _PACKET_BLOCKS else link if kind == _INTERFACE_BLOCK else -1


def _metered(path: Path, file: str) -> Iterator[Batch]:
    program = Path(__file__).with_name("capture_meter.py")
    command = [sys.executable, "-P", str(program), str(path.absolute()), *_NAMES]
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=complaints,
            start_new_session=True,
        ) as meter,
    ):
        assert meter.stdout is not None
        try:
            top = meter.stdout.readline(), meter.stdout.readline()
            if top[1]:
                rest = iter(lambda: meter.stdout.read(lines.BLOCK_BYTES), b"")  # type: ignore[union-attr]
                blocks = lines.blocks(
                    itertools.chain([b"".join(top) + next(rest, b"")], rest), file
                )
                for batch in delimited.batches(blocks, file):
                    yield replace(batch, rows=batch.rows - 1, unit="flow")
            if meter.wait():
                complaints.seek(0)
                cause = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise InputError(f"nfstream could not read {file}: {cause}")
        finally:
            if meter.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(meter.pid, signal.SIGKILL)
