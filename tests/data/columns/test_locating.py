"""Endpoints and times in tables of no known layout."""

import numpy as np
import pandas as pd
import pytest

from jaxids.data import read, stream

ROWS, START = 60, 1709633700
A, B = "192.0.2.1", "198.51.100.2"
CELLS = {
    "time": START + np.arange(ROWS),
    "uptime": 86_000_000 + 1000 * np.arange(ROWS),
    "mac": "02:00:00:00:00:01",
    "source": A,
    "destination": B,
    "packed source": 0xC0000201,
    "packed destination": 0xC6336402,
    "source and port": f"{A}:40000",
    "destination and port": f"{B}:443",
    "source port": 40000,
    "destination port": 443,
    "protocol": "TCP",
    "size": 900,
}
USUAL = ["time", "source", "source port", "destination", "destination port", "protocol"]


def table(names, contents):
    columns = {name: CELLS[cells] for name, cells in zip(names.split(), contents, strict=True)}
    return pd.DataFrame(columns | {"ttl": [64] * ROWS})


def assert_found(fields):
    ends = fields.src_ip[0].as_py(), fields.src_port[0], fields.dest_ip[0].as_py()
    assert (*ends, fields.dest_port[0]) == (A, 40000, B, 443)
    assert (fields.start[0], fields.proto[0]) == (START, "tcp")


@pytest.mark.parametrize(
    ("names", "contents"),
    [
        ("a b c d e f", USUAL),
        (
            "a b c d e f g",
            ["time", "mac", "source", "destination", "source port", "destination port", "protocol"],
        ),
        (
            "x.start_time x.y.dest_ip x.y.dest_port x.y.src_ip x.y.src_port x.y.protocol timestamp",
            ["time", *USUAL[3:5], *USUAL[1:3], "protocol", "uptime"],
        ),
        ("FlowStartTime_t SrcIP_s SrcPort_d DestIP_s DestPort_d L4Protocol_s", USUAL),
        ("first unix_secs a b c d e", ["uptime", *USUAL]),
        ("a b c d", ["time", "source and port", "destination and port", "protocol"]),
        (
            "time src_ip src_port dst_ip dst_port proto",
            ["time", "packed source", "source port", "packed destination", *USUAL[4:]],
        ),
    ],
)
def test_endpoints_and_times_are_found_for_training_scoring_and_hunting(names, contents, saved):
    path = saved(table(names, contents).to_csv(index=False))
    flows = read(path)
    assert not any(column[0] == 40000 for column in flows.features.values())
    for each in (flows, next(stream(path, schema=flows.schema)), next(stream(path, schema=None))):
        assert_found(each.fields)


def test_addresses_as_whole_numbers_need_no_name():
    contents = ["time", "packed source", "source port", "packed destination", *USUAL[4:]]
    flows = read(table("a b c d e f", contents))
    assert list(flows.features) == ["e", "f", "ttl"]
    assert_found(flows.fields)


def test_sizes_after_the_addresses_are_no_ports():
    flows = read(table("a b c d", ["source", "destination", "size", "size"]))
    assert list(flows.features) == ["c", "d", "ttl"]
    assert flows.fields.src_port is None


def test_an_address_as_a_number_is_dotted_whatever_the_other_rows_hold():
    hosts = ["2001:db8::1", "167772161", "10.0.0.2", None]
    frame = pd.DataFrame({"src_ip": hosts, "dest_ip": "192.0.2.1", "bytes": [1, 2, 3, 4]})
    assert read(frame).fields.src_ip.to_pylist() == ["2001:db8::1", "10.0.0.1", "10.0.0.2", None]
