import gzip
import struct

import pytest

from jaxids.data import read
from jaxids.errors import InputError

pytest.importorskip("nfstream")
ETHERNET, RAW_IP, WIRELESS, LINUX_ANY = 1, 101, 127, 276


def udp(source, target, source_port, target_port):
    addresses = bytes([192, 0, 2, source, 192, 0, 2, target])
    header = struct.pack(">BBHHHBBH", 0x45, 0, 48, 0, 0, 64, 17, 0) + addresses
    return header + struct.pack(">HHHH", source_port, target_port, 28, 0) + bytes(20)


PACKETS = [udp(9, 1, 40000, 53), udp(1, 9, 53, 40000), udp(9, 1, 40000, 53), udp(9, 2, 40001, 123)]
FRAMES = [bytes(12) + b"\x08\x00" + packet for packet in PACKETS]
ARP = bytes(12) + b"\x08\x06" + bytes(28)


def pcap(packets, link=ETHERNET, seconds=range(9), snap=999):
    records = [
        struct.pack("<IIII", 1_700_000_000 + n, 0, len(packet[:snap]), len(packet)) + packet[:snap]
        for n, packet in zip(seconds, packets, strict=False)
    ]
    return struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, link) + b"".join(records)


def pcapng(packets, *links):
    def block(kind, body):
        size = struct.pack("<I", len(body) + 12)
        return struct.pack("<I", kind) + size + body + size

    blocks = [block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [block(1, struct.pack("<HHI", link, 0, 65535)) for link in links]
    for n, packet in enumerate(packets):
        interface = n % len(links)
        time = divmod((1_700_000_000 + n) * 10**6, 2**32)
        top = struct.pack("<5I", interface, *time, len(packet), len(packet))
        blocks.append(block(6, top + packet + bytes(-len(packet) % 4)))
    return b"".join(blocks)


@pytest.mark.parametrize(
    ("capture", "notes"),
    [
        (pcap([*FRAMES, ARP]), 1),
        (
            gzip.compress(pcapng([PACKETS[0], FRAMES[1], PACKETS[2], FRAMES[3]], RAW_IP, ETHERNET)),
            0,
        ),
        (pcap([b"\x08\x00" + bytes(18) + p for p in PACKETS[::-1]], LINUX_ANY, [3, 2, 1, 0]), 0),
    ],
    ids=["pcap", "packed pcapng of two kinds of link", "every interface, out of order"],
)
def test_flows_have_the_right_counts_and_direction(capture, notes, saved):
    flows = read(saved(capture, "eth0"), all_normal=True)
    table = flows.frame().sort_values("dst_port")
    assert flows.schema.layout == "nfstream"
    assert table[["src_ip", "dst_port", "src2dst_packets", "dst2src_packets"]].values.tolist() == [
        ["192.0.2.9", 53, 2, 1],
        ["192.0.2.9", 123, 1, 0],
    ]
    assert table["src2dst_bytes"].tolist() == [96, 48]
    assert table["bidirectional_duration_ms"].tolist() == [2000, 0]
    assert sorted(flows.times("time")) == [1_700_000_000, 1_700_000_003]
    assert len(flows.skipped) == notes


@pytest.mark.parametrize(
    ("capture", "cause"),
    [
        (pcap(FRAMES)[:-5], "cut short or damaged after packet 3"),
        (pcapng(PACKETS, RAW_IP)[:-5], "cut short or damaged after packet 3"),
        (pcap(FRAMES)[:10], "cut short"),
        (pcapng(PACKETS, RAW_IP, WIRELESS), "mixes the link types"),
        (pcap([ARP]), "no IP among its 1 packets"),
    ],
    ids=range(5),
)
def test_no_partial_or_empty_success(capture, cause, saved):
    with pytest.raises(InputError, match=cause):
        read(saved(capture, "day.pcap"))


def test_ipv6_packets_cut_by_the_snap_length_count_in_full(saved):
    addresses = b"".join(b"\x20\x01\x0d\xb8" + bytes(11) + bytes([host]) for host in (1, 2))
    header = struct.pack(">IHBB", 6 << 28, 508, 17, 64) + addresses
    frame = bytes(12) + b"\x86\xdd" + header + struct.pack(">4H", 4000, 53, 508, 0) + bytes(500)
    flows = read(saved(pcap([frame, frame], snap=96), "short.pcap"))
    assert (flows.features["src2dst_bytes"].tolist(), flows.skipped) == ([2 * 548], ())


def test_the_parts_of_a_capture_are_metered_as_one(saved):
    saved(pcap(FRAMES[:1]), "ring/trace.pcap9")
    saved(pcap(FRAMES[1:], seconds=[1, 2, 3]), "ring/trace.pcap10")
    flows = read(saved(pcap(FRAMES[:2]), "ring/other.pcap").parent)
    assert sorted(flows.features["bidirectional_packets"]) == [1, 2, 3]
    assert flows.files[-1].endswith("trace.pcap9 to trace.pcap10")
