import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxids.data import read, simulate
from jaxids.errors import InputError

CONN = [
    {"ts": 1700000000.5 + n, "uid": f"C{n}", "id.orig_h": "192.0.2.1", "id.orig_p": 40000 + n}
    | {"id.resp_h": "2001:db8::1", "id.resp_p": 53, "proto": "udp", "conn_state": "SF"}
    | {"local_orig": n == 0, "missed_bytes": 0, "history": "Dd", "orig_pkts": n + 1}
    | {"orig_ip_bytes": 70, "resp_pkts": 1, "resp_ip_bytes": 90}
    for n in range(3)
]
UNSET = ["service", "duration", "orig_bytes", "resp_bytes", "local_resp"]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def tab_log(path="conn"):
    cells = [["FT"[v] if isinstance(v, bool) else str(v) for v in r.values()] for r in CONN]
    rows = ["\t".join(row + ["-"] * len(UNSET)) for row in cells]
    top = ["#separator \\x09", f"#path\t{path}", "\t".join(["#fields", *CONN[0], *UNSET])]
    return "\n".join([*top, "#types\ttime", *rows, "#close\t2023-11-14-23-00-00\n"])


def test_zeek_json_reads_as_its_tab_form_does(saved, assert_same):
    flows = read(saved(json_lines([CONN[0] | {"tos": 4}, *CONN[1:]]), "conn.log"))
    assert_same(flows, read(saved(tab_log())))
    assert flows.features["local_orig"].tolist() == [1, 0, 0]
    assert np.isnan(flows.features["duration"]).all()
    assert flows.times("ts").tolist() == [1700000000.5, 1700000001.5, 1700000002.5]


def test_a_log_that_has_lost_its_header_is_known_by_its_shape(saved):
    row = "1.5 C1 192.0.2.1 4000 192.0.2.2 53 udp - 0.1 37 77 SF T F 0 Dd 1 85 1 125 -\n"
    flows = read(saved(row.replace(" ", "\t")))
    assert (flows.schema.layout, flows.features["resp_ip_bytes"][0]) == ("zeek", 125)


def test_only_the_conn_logs_of_a_zeek_folder_are_read(saved):
    saved(json_lines([{"ts": 1, "query": "example.org"}]), "logs/capture_loss.log")
    saved(tab_log() + tab_log(), "logs/conn.00:00:00-01:00:00.log")
    saved("Notes", "logs/README.txt")
    flows = read(saved(json_lines(CONN), "logs/conn.log").parent)
    assert (len(flows), len(flows.skipped)) == (9, 2)
    with pytest.raises(InputError, match="Zeek's dns log"):
        read(saved(tab_log("dns")))


def test_suricata_gives_its_flow_events_only(saved):
    counters = {"pkts_toserver": 2, "pkts_toclient": 1, "bytes_toserver": 120, "bytes_toclient": 60}
    flow = {"event_type": "flow", "src_ip": "192.0.2.1", "dest_port": 80, "proto": "TCP"}
    flow["flow"] = counters | {"age": 0, "state": "new", "reason": "timeout", "alerted": True}
    flows = read(saved(json_lines([{"event_type": "stats"}, flow, flow | {"event_type": "alert"}])))
    assert (flows.schema.layout, flows.rows.tolist(), flows.labels) == ("suricata", [2], None)
    assert flows.skipped[0].lines == (1, 3)
    assert flows.features["flow.bytes_toserver"].tolist() == [120]
    assert "flow.alerted" not in flows.features


def test_an_array_is_refused_with_the_remedy(saved):
    with pytest.raises(InputError, match="jq -c"):
        read(saved(json.dumps(CONN)))


FRAME = simulate(40, seed=2)
TEXT = json_lines(FRAME.astype({"time": str}).to_dict("records"))
JUNK = [b"", b"\n", b'"', b"{", b"[", b"\xff", b"null", b"NaN", b"9" * 30, b"\\ud800", b'":{"a']


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.integers(0, len(TEXT)), st.integers(0, 30), st.sampled_from(JUNK))
def test_damage_costs_only_the_lines_that_it_touches(tmp_path_factory, at, lost, junk):
    data = TEXT.encode()[:at] + junk + TEXT.encode()[at + lost :]
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_bytes(data)
    try:
        flows = read(path)
    except InputError as error:
        assert "not a plain number" in str(error) or "one object on each line" in str(error)
        return
    written, good = data.splitlines(), TEXT.encode().splitlines()
    assert len(flows) + sum(r.count for r in flows.skipped) == sum(map(bool, written))
    sent = dict(zip(flows.rows, flows.features["bytes_sent"], strict=True))
    for number, line in enumerate(written, 1):
        assert line not in good or sent[number] == FRAME["bytes_sent"][good.index(line)]
