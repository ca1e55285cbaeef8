"""The packets of pcap and pcapng files, and a copy of them that nfstream meters rightly.

nfstream gives partial flows for a cut file, no duration to packets that are out of order, and no
flow for IPv6 packets cut by the snap length or for some kinds of link, all without a word.
"""

import mmap
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from jaxids.errors import InputError

_PCAP = {  # the byte order, and the clock's ticks in a microsecond
    b"\xd4\xc3\xb2\xa1": ("<", 1),
    b"\x4d\x3c\xb2\xa1": ("<", 1000),
    b"\xa1\xb2\xc3\xd4": (">", 1),
    b"\xa1\xb2\x3c\x4d": (">", 1000),
}
_PCAPNG = b"\x0a\x0d\x0d\x0a"
MAGIC = (*_PCAP, _PCAPNG)
_LONGEST_PACKET = 262_144  # libpcap reads none that is longer
_INTERFACE_BLOCK, _OLD_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _PACKET_BLOCK = 1, 2, 3, 6
_RESOLUTION_OPTION = 9
_ETHERNET, _SLL, _SLL2 = 1, 113, 276
# For each kind of link that can be rewritten as Ethernet: its header's length, and where in the
# header the type of the payload stands, if it does.
_LINKS = {0: (4, None), _SLL: (16, 14), _SLL2: (20, 0)} | dict.fromkeys((101, 228, 229), (0, None))
_IPV4, _IPV6 = b"\x08\x00", b"\x86\xdd"
_IPV6_HEADERS = 68  # Ethernet, IPv6, and TCP up to its flags

# Microseconds since 1970, where its bytes start, how many were kept, how many it had, its link.
Packet = tuple[int, int, int, int, int]


@dataclass(frozen=True)
class Capture:
    """What a walk over an unpacked file found. Times are in microseconds."""

    path: Path
    file: str
    count: int
    links: frozenset[int]
    first: int
    last: int
    is_in_order: bool
    has_cut_ipv6: bool


def survey(path: Path, file: str) -> Capture:
    """Walk a capture's records, and refuse it unless each is whole."""
    count, links, first, last, is_in_order, has_cut_ipv6 = 0, set(), 0, 0, True, False
    with ExitStack() as stack:
        data = _mapped(path, stack)
        try:
            for time, at, kept, length, link in _packets(data):
                if time < last:
                    is_in_order &= time // 1000 == last // 1000  # nfstream's clock is no finer
                    first = min(first, time)
                else:
                    last = time
                    if not count:
                        first = time
                if kept < length and not has_cut_ipv6:
                    has_cut_ipv6 = _is_ipv6(_as_ethernet(data[at : at + kept], link))
                links.add(link)
                count += 1
        except struct.error, IndexError:
            raise InputError(
                f"{file} is cut short or damaged after packet {count:,}; "
                "`tcpdump -r FILE -w NEW` keeps the whole packets"
            ) from None
    return Capture(path, file, count, frozenset(links), first, last, is_in_order, has_cut_ipv6)


def needs_copy(parts: Sequence[Capture]) -> bool:
    """Whether nfstream would misread these consecutive parts as they are."""
    links = frozenset().union(*(part.links for part in parts))
    is_sound = all(part.is_in_order and not part.has_cut_ipv6 for part in parts)
    return not is_sound or len(links) > 1 or _SLL2 in links


def copy(parts: Sequence[Capture], target: IO[bytes]) -> None:
    """Write the packets as one pcap file: in order of time, on one link, with IPv6 padded out."""
    links = sorted(frozenset().union(*(part.links for part in parts)))
    is_known = all(link == _ETHERNET or link in _LINKS for link in links)
    if not is_known and len(links) > 1:
        raise InputError(
            f"{parts[0].file} mixes the link types {links}, which cannot be metered together; "
            "capture each interface to a file of its own"
        )
    link = _ETHERNET if is_known else links[0]
    target.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, _LONGEST_PACKET, link))
    for part in parts:
        with ExitStack() as stack:
            data = _mapped(part.path, stack)
            packets = _packets(data) if part.is_in_order else _by_time(_packets(data))
            for time, at, kept, length, link in packets:
                frame = _as_ethernet(data[at : at + kept], link)
                length = min(max(length - kept, 0) + len(frame), _LONGEST_PACKET)
                if _is_ipv6(frame) and len(frame) >= _IPV6_HEADERS:
                    frame = frame.ljust(length, b"\0")
                seconds, micros = divmod(time, 10**6)
                target.write(
                    struct.pack("<4I", seconds % 2**32, micros, len(frame), length) + frame
                )
    target.flush()


def _mapped(path: Path, stack: ExitStack) -> mmap.mmap:
    stored = stack.enter_context(path.open("rb"))
    return stack.enter_context(mmap.mmap(stored.fileno(), 0, access=mmap.ACCESS_READ))


def _by_time(packets: Iterator[Packet]) -> Iterator[Packet]:
    table = np.fromiter(packets, np.dtype("u8, i8, u4, u4, u2"))
    return (table[position].item() for position in np.argsort(table["f0"], kind="stable"))


def _as_ethernet(packet: bytes, link: int) -> bytes:
    if link not in _LINKS:
        return packet
    size, at = _LINKS[link]
    if at is not None:
        return bytes(12) + packet[at : at + 2] + packet[size:]
    return bytes(12) + (_IPV6 if packet[size : size + 1] >= b"\x60" else _IPV4) + packet[size:]


def _is_ipv6(frame: bytes) -> bool:
    return _IPV6 in (frame[12:14], frame[16:18], frame[20:22])  # after up to two VLAN tags


def _packets(data: mmap.mmap) -> Iterator[Packet]:
    """Each packet in the file's order. A record that is not whole raises `struct.error`."""
    return _ng_packets(data) if data[:4] == _PCAPNG else _pcap_packets(data)


def _pcap_packets(data: mmap.mmap) -> Iterator[Packet]:
    order, ticks = _PCAP[data[:4]]
    link = struct.unpack_from(order + "I", data, 20)[0] & 0xFFFF
    record, at, end = struct.Struct(order + "4I"), 24, len(data)
    while at < end:
        seconds, fraction, kept, length = record.unpack_from(data, at)
        at += 16 + kept
        if kept > _LONGEST_PACKET or at > end:
            raise struct.error
        yield seconds * 10**6 + fraction // ticks, at - kept, kept, length, link


def _ng_packets(data: mmap.mmap) -> Iterator[Packet]:
    at, order, time = 0, "<", 0
    interfaces: list[tuple[int, int]] = []  # the link of each, and its clock's ticks in a second
    while at < len(data):
        if data[at : at + 4] == _PCAPNG:
            order, interfaces = "<" if data[at + 8 : at + 9] == b"\x4d" else ">", []
        kind, size, word = struct.unpack_from(order + "IIH", data, at)
        if size < 12 or struct.unpack_from(order + "I", data, at + size - 4)[0] != size:
            raise struct.error
        if kind == _INTERFACE_BLOCK:
            interfaces.append((word, _ticks(data[at + 16 : at + size - 4], order)))
        elif kind in (_PACKET_BLOCK, _OLD_PACKET_BLOCK):
            number, high, low, kept, length = struct.unpack_from(order + "5I", data, at + 8)
            link, ticks = interfaces[number if kind == _PACKET_BLOCK else word]
            time = (high << 32 | low) * 10**6 // ticks % 2**64
            yield time, at + 28, min(kept, size - 32), length, link
        elif kind == _SIMPLE_PACKET_BLOCK:  # it has no time of its own
            (length,) = struct.unpack_from(order + "I", data, at + 8)
            yield time, at + 12, min(length, size - 16), length, interfaces[0][0]
        at += size


def _ticks(options: bytes, order: str) -> int:
    """How often an interface's clock ticks in a second."""
    at = 0
    with suppress(struct.error):
        while True:
            code, size, power = struct.unpack_from(order + "HHB", options, at)
            if code == _RESOLUTION_OPTION:
                return 2 ** (power - 128) if power >= 128 else 10**power
            at += 4 + size + -size % 4
    return 10**6
