"""One made-up flow in the shape of each exporter: 192.0.2.1:40000 to 198.51.100.2:443 over TCP."""

import json

import msgspec
import numpy as np
import pandas as pd
import pytest

from jaxids.data import read, stream
from jaxids.errors import InputError

START = 1709633700
A, B, ISO = "192.0.2.1", "198.51.100.2", "2024-03-05T10:15:00"
LATER = "2024-03-05T10:15:02"


def table(**cells):
    return ",".join(cells) + "\n" + ",".join(map(str, cells.values())) + "\n"


def line(record):
    return json.dumps(record) + "\n"


ZEEK = {"ts": START, "uid": "C1", "id.orig_h": A, "id.orig_p": 40000, "id.resp_h": B}
ZEEK |= {"id.resp_p": 443, "proto": "tcp", "service": "ssl", "duration": 2, "conn_state": "SF"}
ZEEK |= {"history": "ShAD", "orig_pkts": 7, "orig_ip_bytes": 900, "resp_pkts": 5}
ZEEK |= {"resp_ip_bytes": 400, "missed_bytes": 0}
UWF = {"id.orig_h": "src_ip_zeek", "id.orig_p": "src_port_zeek"}
UWF |= {"id.resp_h": "dest_ip_zeek", "id.resp_p": "dest_port_zeek"}
ENDS = {"src_ip": A, "src_port": 40000, "dest_ip": B, "dest_port": 443, "proto": "TCP"}
SPAN = {"start": ISO + "+0000", "end": LATER + "+0000", "age": 2}
NETFLOW = ENDS | {"event_type": "netflow", "netflow": SPAN | {"pkts": 7, "bytes": 900}}
FLOW = ENDS | {"event_type": "flow", "flow": SPAN | {"pkts_toserver": 7, "bytes_toserver": 900}}
IPFIX = {"flowStartMilliseconds": START * 1000, "flowEndMilliseconds": START * 1000 + 2000}
IPFIX |= {"sourceIPv4Address": A, "destinationIPv4Address": B, "sourceTransportPort": 40000}
IPFIX |= {"destinationTransportPort": 443, "protocolIdentifier": 6, "octetDeltaCount": 900}
IPFIX |= {"packetDeltaCount": 7, "ingressInterface": 3}
AWS = f"2 111122223333 eni-1 {A} {B} 40000 443 6 7 900 {START} {START + 2} ACCEPT OK\n"
AWS_HEADER = (
    "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start "
    "end action log-status\n"
)

# The layout, the file, and the features in the file's order.
EXPORTS = [
    (
        "nfdump-csv",
        f"ts,te,td,sa,da,sp,dp,pr,flg,ipkt,ibyt,in,exid\n{ISO},{LATER},2,{A},{B},40000,443,TCP,"
        "...AP.SF,7,900,1,1\n",
        "td dp pr flg ipkt ibyt",
    ),
    (
        "nfdump",
        f"firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes\n{ISO},2,6,{A},"
        f"40000,{B},443,7,900\n",
        "duration proto dstPort packets bytes",
    ),
    (
        "nfdump",
        "Date first seen,Duration,Proto,Src IP Addr,Src Pt,Dst IP Addr,Dst Pt,Packets,Bytes\n"
        f"{ISO},00:00:02.000,TCP  ,{A},40000,{B},443,7,0.9 K\n",
        "Duration Proto Dst Pt Packets Bytes",
    ),
    (
        "nfdump-json",
        line(
            {"export_sysid": 1, "first": ISO, "last": LATER, "in_packets": 7, "in_bytes": 900}
            | {"proto": 6, "src_port": 40000, "dst_port": 443, "src4_addr": A, "dst4_addr": B}
            | {"label": "<none>"}
        ),
        "in_packets in_bytes proto dst_port tcp_flags src_tos icmp_type icmp_code duration",
    ),
    (
        "ipfix",
        line({f"iana:{name}": cell for name, cell in IPFIX.items()}),
        "iana:destinationTransportPort iana:protocolIdentifier iana:octetDeltaCount "
        "iana:packetDeltaCount duration",
    ),
    (
        "ipfix-biflow",
        table(**IPFIX, reverseOctetDeltaCount=400),
        "destinationTransportPort protocolIdentifier octetDeltaCount packetDeltaCount "
        "reverseOctetDeltaCount duration",
    ),
    (
        "goflow2",
        "type,sequence_num,time_flow_start_ns,time_flow_end_ns,bytes,packets,src_addr,dst_addr,"
        f"proto,src_port,dst_port,in_if\nIPFIX,5,{START}000000000,{START + 2}000000000,900,7,{A},"
        f"{B},TCP,40000,443,2\n",
        "bytes packets proto dst_port duration",
    ),
    ("aws-vpc", AWS_HEADER + AWS, "dstport protocol packets bytes action duration"),
    ("aws-vpc", AWS.replace(" ", ","), "dstport protocol packets bytes action duration"),
    (
        "suricata-netflow",
        line(NETFLOW),
        "dest_port proto netflow.age netflow.pkts netflow.bytes app_proto netflow.min_ttl "
        "netflow.max_ttl tcp.tcp_flags",
    ),
    (
        "zeek",
        table(**{UWF.get(name, name): cell for name, cell in ZEEK.items()}),
        "dest_port_zeek proto service duration conn_state history orig_pkts orig_ip_bytes "
        "resp_pkts resp_ip_bytes missed_bytes",
    ),
    (
        "zeek-elastic",
        "@timestamp,source.ip,source.port,source.bytes,source.packets,destination.ip,"
        "destination.port,network.transport,event.duration,zeek.connection.state,log.offset\n"
        f"{ISO}Z,{A},40000,900,7,{B},443,tcp,2000000000,SF,398\n",
        "source.bytes source.packets destination.port network.transport event.duration "
        "zeek.connection.state",
    ),
    (
        "ton-iot",
        "ts,src_ip,src_port,dst_ip,dst_port,proto,duration,src_bytes,conn_state,src_pkts,"
        "src_ip_bytes,dns_query,dns_qclass,ssl_version,label,type\n"
        f"{START},{A},40000,{B},443,tcp,2,0.0.0.0,SF,7,900,example.org,0,-,1,ddos\n",
        "dst_port proto duration src_bytes conn_state src_pkts src_ip_bytes dns_qclass ssl_version",
    ),
    (
        "bot-iot",
        "pkSeqID,stime,proto,saddr,sport,daddr,dport,seq,dur,stddev,spkts,sbytes,srate,drate,"
        f"N_IN_Conn_P_SrcIP,attack\n1,{START},tcp,{A},40000,{B},0x01bb,9,2,0,7,900,3,2,80,1\n",
        "proto dport dur stddev spkts sbytes srate drate N_IN_Conn_P_SrcIP",
    ),
    (
        "netflow",
        "FLOW_START_MILLISECONDS,FLOW_END_MILLISECONDS,IPV4_SRC_ADDR,L4_SRC_PORT,IPV4_DST_ADDR,"
        "L4_DST_PORT,PROTOCOL,IN_BYTES,IN_PKTS,FLOW_DURATION_MILLISECONDS,SRC_TO_DST_IAT_MAX\n"
        f"{START}000,{START + 2}000,{A},40000,{B},443,6,900,7,2000,30\n",
        "L4_DST_PORT PROTOCOL IN_BYTES IN_PKTS FLOW_DURATION_MILLISECONDS SRC_TO_DST_IAT_MAX",
    ),
    (
        "argus",
        "StartTime,Dur,Proto,SrcAddr,Sport,DstAddr,Dport,SrcPkts,SrcBytes,State,Offset,SrcTCPBase\n"
        f"2024/03/05 10:15:00.000000,2,tcp,{A},40000,{B},https,7,900,FIN,344,1494353383\n",
        "Dur Proto Dport SrcPkts SrcBytes State",
    ),
    (
        "cicflowmeter",
        "Src IP,Src Port,Dst IP,Dst Port,Protocol,Timestamp,Flow Duration,Tot Fwd Pkts,"
        f"Tot Bwd Pkts,TotLen Fwd Pkts\n"
        f"{A},40000,{B},443,6,05/03/2024 10:15:00 AM,2000000,7,5,900\n",
        "Dst Port Protocol Flow Duration Tot Fwd Pkts Tot Bwd Pkts TotLen Fwd Pkts",
    ),
    (
        "table",
        "begin,client_ip,client_port,server_ip,server_port,transport,duration_ms,sent_bytes,"
        f"sent_packets\n{ISO},{A},40000,{B},443,tcp,2000,900,7\n",
        "server_port transport duration_ms sent_bytes sent_packets",
    ),
]


@pytest.mark.parametrize(("layout", "text", "features"), EXPORTS, ids=[e[0] for e in EXPORTS])
def test_every_exporter_gives_its_features_and_the_same_fields(layout, text, features, saved):
    path = saved(text)
    flows = read(path)
    assert (flows.schema.layout, " ".join(flows.features)) == (layout, features)
    narrowed = flows.schema.keep(list(flows.features)[:1])
    streamed = [part for schema in (narrowed, None) for part in stream(path, schema=schema)]
    for fields in (each.fields for each in (flows, *streamed) if len(each)):
        ends = fields.src_ip[0].as_py(), fields.src_port[0], fields.dest_ip[0].as_py()
        assert (*ends, fields.dest_port[0], fields.proto[0]) == (A, 40000, B, 443, "tcp")
        assert (fields.start[0], fields.end[0], fields.duration[0]) == (START, START + 2, 2)
        assert (fields.bytes_sent[0], fields.packets_sent[0]) == (900, 7)


def test_tshark_has_a_column_for_each_kind_of_header(saved):
    rows = [
        "frame.time_epoch ip.src ipv6.src tcp.dstport udp.dstport ip.ttl tcp.seq frame.len",
        f"{START}.25 {A},{B}   53 64,63  70",
        f"{START}  2001:db8::1 443   9 90",
    ]
    flows = read(saved("".join(row.replace(" ", "\t") + "\n" for row in rows)))
    assert list(flows.features) == ["tcp.dstport", "udp.dstport", "ip.ttl", "frame.len"]
    assert flows.fields.src_ip.to_pylist() == [A, "2001:db8::1"]
    assert (flows.fields.dest_port.tolist(), flows.features["ip.ttl"][0]) == ([53, 443], 64)


@pytest.mark.parametrize(("mark", "length"), [(".", "1,254"), (",", "1.254")])
def test_a_spreadsheets_thousands_are_not_taken_for_tsharks_repeats(mark, length, saved):
    text = f"frame.time_epoch\tip.len\n{START}{mark}250000\t60\n{START}\t{length}\n"
    with pytest.raises(InputError, match=f"'ip.len' holds '{length}'"):
        read(saved(text))


def test_a_duration_needs_no_word_on_whether_the_day_comes_first():
    span = {
        "flowStartMilliseconds": "05/03/2024 23:59:59",
        "flowEndMilliseconds": "06/03/2024 00:00:01",
    }
    assert read(pd.DataFrame([IPFIX | span])).features["duration"].tolist() == [2]


def test_ipfix_takes_unlisted_measures_but_no_other_numbers():
    extra = {"flows.smallPacketCount": 3, "flows.bgpSourceAsNumber": 64500}
    roles = read(pd.DataFrame([IPFIX | extra])).roles
    assert [roles[name] for name in extra] == ["number", "other"]


def zeek(**columns):
    return pd.DataFrame(ZEEK | columns)


def test_case_is_kept_and_sets_have_no_order_except_under_an_older_schema():
    flows = read(zeek(history=["Dd", "dD"], service=["ssl,quic", "quic,ssl"]))
    assert list(flows.features["history"]) == ["Dd", "dD"]
    assert list(flows.features["service"]) == ["quic,ssl"] * 2
    older = read(flows, schema=msgspec.structs.replace(flows.schema, readings={}))
    assert list(older.features["history"]) == ["dd", "dd"]
    assert list(older.features["service"]) == ["ssl,quic", "quic,ssl"]


def test_a_log_with_both_of_suricatas_kinds_counts_each_flow_once(saved):
    flows = read(saved(line(NETFLOW) * 2 + line(FLOW)))
    assert (flows.schema.layout, len(flows)) == ("suricata", 1)
    with pytest.raises(InputError, match="netflow events, where Suricata flow events are needed"):
        list(stream(saved(line(NETFLOW)), schema=flows.schema))


def test_aws_records_without_data_are_no_flows(saved):
    idle = f"2 111122223333 eni-1 - - - - - - - {START} {START} - NODATA\n"
    assert len(read(saved(AWS_HEADER + idle + AWS))) == 1


def test_nfstreams_own_export_is_another_meter_than_a_capture():
    names = ["dst_port", "protocol", "bidirectional_packets", "bidirectional_bytes"]
    metered = pd.DataFrame({name: [1] for name in [*names, "src2dst_bytes", "dst2src_bytes"]})
    metered["bidirectional_first_seen_ms"] = START * 1000
    export = metered.assign(expiration_id=0)
    for training, later in ((metered, export), (export, metered)):
        with pytest.raises(InputError, match="another flow meter"):
            read(later, schema=read(training).schema)


@pytest.mark.parametrize(("before", "after"), [("", ",checked"), ("7,", "")])
def test_kdd_is_known_with_a_column_added(before, after, saved):
    row = before + "0,tcp,http,SF" + ",1" * 37 + ",normal,20" + after + "\n"
    flows = read(saved(row * 2))
    assert flows.schema.layout == "kdd" and flows.roles["difficulty"] == "label"


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            {"conn_state": ["SF", "S0", "REJ", "OTH"], "orig_pkts": 1, "resp_pkts": [1, 0, 1, 4]},
            [1, 0, 0, 1],
        ),
        ({"State": ["RST", "RST", "CON", "REQ"], "TotPkts": [2, 9, 2, 3]}, [0, 1, 1, 0]),
        ({"flags": ["...AP.SF", "......S.", "...A.R..", "........"]}, [1, 0, np.nan, np.nan]),
        ({"tcp_flags": [27, 2], "packets_sent": 3, "packets_received": [3, 0]}, [1, 0]),
    ],
)
def test_whether_a_connection_was_answered(columns, expected):
    np.testing.assert_equal(read(pd.DataFrame(columns).assign(ttl=64)).fields.answered, expected)


def test_fields_under_a_prefix_and_a_date_in_a_column_of_its_own():
    cells = {"date": "2024-03-05", "time": "10:15:00", "conn.src_port": 40000, "ttl": [64]}
    fields = read(pd.DataFrame(cells)).fields
    assert (fields.start[0], fields.src_port[0]) == (START, 40000)


def test_fields_of_some_rows_keep_ids_exact_and_absent_ones_are_none():
    fields = read(pd.DataFrame({"flow_id": [1, 2**60 + 1], "ttl": 64})).fields.take([1])
    assert fields.ids["flow_id"].to_pylist() == [str(2**60 + 1)]
    assert fields.start is fields.src_ip is fields.answered is None
