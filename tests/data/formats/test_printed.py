"""Made-up files in the shapes that nfdump, Argus's ra, tshark and AWS write."""

import pytest

from jaxids.data import read
from jaxids.errors import InputError

SUMMARY = """\
Summary: total flows: 2, total bytes: 1.3 M, total packets: 9, avg bps: 7, avg pps: 2, avg bpp: 3
Time window: 2024-03-06 10:00:01 - 2024-03-06 10:05:00
Total flows processed: 2, passed: 2, Blocks skipped: 0, Bytes read: 102
Sys: 0.0000s User: 0.0054s Wall: 0.0040s flows/second: 3.8 Runtime: 0.0040s
"""
NFDUMP = """\
Date first seen          Duration Proto    Src IP Addr:Port      Dst IP Addr:Port  Packets  Bytes
2024-03-06 10:00:01.574     0.250 TCP        192.0.2.1:4000 ->  198.51.100.7:443       900  1.3 M
2024-03-06 10:00:02.000     0.000 UDP    2001:db..cc:19.377 ->   2001:db8::53.53         1     84
"""
NFDUMP_CSV = """\
ts,td,sa,da,dp,ibyt
{}Summary
flows,bytes,packets,avg_bps,avg_pps,avg_bpp
1,2,3,4,5,6
"""
RA = """\
      StartTime   Flgs  Proto        SrcAddr  Sport   Dir        DstAddr  Dport TotPkts State
10:00:01.562172  e s      tcp      192.0.2.1.56884     ->    203.0.113.6.https       12   FIN
10:00:01.574246  e        arp      192.0.2.1          who      192.0.2.9              1   INT
10:00:01.574246  e        tcp      192.0.2.1.56884
"""
TSHARK = """\
    1   0.000000    192.0.2.1 → 203.0.113.6  TCP 54 56884 → 443 [SYN] Seq=0 Win=64240 Len=0
    2   0.012074    192.0.2.1 → 198.51.100.7 ICMP 98 Echo (ping) request  id=0x829a, seq=1/256
"""


def test_nfdump_as_text(saved, cells):
    rows, skipped = cells(saved(NFDUMP + SUMMARY))
    assert list(rows[0]) == [
        *("Date first seen", "Duration", "Proto", "Src IP Addr", "Src Pt"),
        *("Dst IP Addr", "Dst Pt", "Packets", "Bytes"),
    ]
    assert [list(row.values())[1:] for row in rows] == [
        [0.25, "TCP", "192.0.2.1", 4000, "198.51.100.7", 443, 900, "1.3 M"],
        [0, "UDP", "2001:db..cc:19", 377, "2001:db8::53", 53, 1, "84"],
    ]
    assert rows[0]["Date first seen"] == "2024-03-06 10:00:01.574"
    assert skipped == {"nfdump's summary": (4, 5, 6, 7)}


def test_nfdumps_totals_are_no_flow_even_in_a_table_as_wide(saved, cells):
    row = "2024-03-06 10:00:01,    0.250,192.0.2.1,198.51.100.7,443,84\n"
    empty = NFDUMP_CSV.format("No matching flows\n")
    rows, _ = cells(saved(empty + NFDUMP_CSV.format(row) + NFDUMP_CSV.format(row)))
    assert [(row["td"], row["ibyt"]) for row in rows] == [(0.25, 84)] * 2
    for nothing in (empty, "[\nNo matching flows\n]\n", NFDUMP.splitlines()[0] + "\n" + SUMMARY):
        with pytest.raises(InputError, match="holds no flows"):
            read(saved(nothing))


def test_ra_in_fixed_width(saved, cells):
    rows, skipped = cells(saved(RA))
    assert [list(row.values())[1:] for row in rows] == [
        ["e s", "tcp", "192.0.2.1", 56884, "->", "203.0.113.6", "https", 12, "FIN"],
        ["e", "arp", "192.0.2.1", None, "who", "192.0.2.9", "", 1, "INT"],
    ]
    assert skipped == {"too few or too many fields": (4,)}


def test_ra_centres_the_name_of_its_sequence_number(saved, cells):
    text = "   SrcAddr     Seq         TotPkts\n 192.0.2.1           17          3\n"
    assert cells(saved(text))[0] == [{"SrcAddr": "192.0.2.1", "Seq": 17, "TotPkts": 3}]


def test_tsharks_list_of_packets(saved, cells):
    assert [list(row.values()) for row in cells(saved(TSHARK))[0]] == [
        [1, 0, "192.0.2.1", "203.0.113.6", "TCP", 54, 56884, 443],
        [2, 0.012074, "192.0.2.1", "198.51.100.7", "ICMP", 98, None, None],
    ]


def test_tsharks_fields_may_be_mostly_empty(saved, cells):
    names = [f"tcp.field_{letter}" for letter in "abcdefghijkl"]
    text = "\t".join(names) + "\n1.5\t64\t6\t40" + "\t" * 8 + "\n2.5\t64,63\t1\t70" + "\t" * 8
    assert [row["tcp.field_b"] for row in cells(saved(text + "\n"))[0]] == ["64", "64,63"]


def test_the_comma_in_tsharks_dates_is_no_separator(saved, cells):
    row = {"frame.time": "Mar  6, 2024 10:00:01.5 UTC", "ip.ttl": 64, "frame.len": 54}
    text = ",".join(row) + "\n" + (",".join(map(str, row.values())) + "\n") * 5
    assert cells(saved(text)) == ([row] * 5, {})


def test_nfdumps_summary_is_no_flow_even_with_as_many_words(saved, cells):
    text = "Date first seen Proto Src IP Addr Src Pt Dst IP Addr Dst Pt Tos Packets Bytes Flows\n"
    text += "2024-03-06 10:00:01.574,TCP  , 192.0.2.1, 4000, 192.0.2.2, 80, 0, 2, 84, 1\n"
    assert [row["Bytes"] for row in cells(saved(text + SUMMARY))[0]] == [84]


@pytest.mark.parametrize("repeats", [1, 5])
def test_a_table_with_spaces(repeats, saved, cells):
    text = "version interface-id srcaddr dstport bytes action log-status\n"
    text += "2 eni-0a 192.0.2.1 443 2406 ACCEPT OK\n2 eni-0a - - - - NODATA\n" * repeats
    rows, skipped = cells(saved(text))
    assert ([row["bytes"] for row in rows], skipped) == ([2406, None] * repeats, {})


def test_prose_is_no_table(saved):
    with pytest.raises(InputError, match="holds no flows"):
        read(saved("Flows of the north site\nThey were exported on 5 March.\nAsk before use.\n"))


def test_goflow2_as_text(saved):
    rows = [
        f"type=IPFIX time_flow_start_ns=170963370{n}000000000 bytes={64 + n} packets=1 "
        f"src_addr=192.0.2.1 dst_addr=192.0.2.2 proto=TCP dst_port=443 next_hop= as_path=[1 2]"
        for n in range(4)
    ]
    other = rows[0].replace("bytes=", "vlan_id=")
    flows = read(saved("\n".join([rows[0][30:], *rows, other, ""])))
    assert (flows.schema.layout, flows.features["bytes"].tolist()) == ("goflow2", [64, 65, 66, 67])
    assert [record.lines for record in flows.skipped] == [(1,), (6,)]
