import json
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxids.data import read, simulate
from jaxids.data.columns.values import plain
from jaxids.data.formats import jsonblocks, jsonlines, lines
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


def test_suricata_gives_its_flow_events_only(saved):
    counters = {"pkts_toserver": 2, "pkts_toclient": 1, "bytes_toserver": 120, "bytes_toclient": 60}
    flow = {"event_type": "flow", "src_ip": "192.0.2.1", "dest_port": 80, "proto": "TCP"}
    flow["flow"] = counters | {"age": 0, "state": "new", "reason": "timeout", "alerted": True}
    flows = read(saved(json_lines([{"event_type": "stats"}, flow, flow | {"event_type": "alert"}])))
    assert (flows.schema.layout, flows.rows.tolist(), flows.labels) == ("suricata", [2], None)
    assert flows.skipped[0].lines == (1, 3)
    assert flows.features["flow.bytes_toserver"].tolist() == [120]
    assert "flow.alerted" not in flows.features


FRAME = simulate(40, seed=2)
TEXT = json_lines(FRAME.astype({"time": str}).to_dict("records"))
JUNK = [b"", b"\n", b'"', b"{", b"[", b"\xff", b"null", b"NaN", b"9" * 30, b"\\ud800", b'":{"a']


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.integers(2, len(TEXT)), st.integers(0, 30), st.sampled_from(JUNK))
def test_damage_costs_only_the_lines_that_it_touches(tmp_path_factory, at, lost, junk):
    data = TEXT.encode()[:at] + junk + TEXT.encode()[at + lost :]
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_bytes(data)
    try:
        flows = read(path)
    except InputError as error:
        assert "not a plain number" in str(error)
        return
    written, good = data.splitlines(), TEXT.encode().splitlines()
    assert len(flows) + sum(r.count for r in flows.skipped) == sum(map(bool, written))
    sent = dict(zip(flows.rows, flows.features["bytes_sent"], strict=True))
    for number, line in enumerate(written, 1):
        assert line not in good or sent[number] == FRAME["bytes_sent"][good.index(line)]


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("[\n" + ",\n".join(json.dumps(r, indent="\t") for r in CONN) + "]\n", [2, 19, 36]),
        (json.dumps(CONN, indent=2), [2, 19, 36]),
        ("\n".join(json.dumps(record, indent=2) for record in CONN), [1, 18, 35]),
        ("[" + ",\n".join(map(json.dumps, CONN)) + "]", [1, 2, 3]),
        (json.dumps(CONN), [1, 2, 3]),
    ],
    ids=["nfdump's array", "indented array", "indented objects", "a line each", "one line"],
)
def test_arrays_and_indented_objects(text, starts, saved, assert_same, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 3)
    flows = read(saved(text))
    assert_same(flows, read(saved(json_lines(CONN))))
    assert (flows.rows.tolist(), flows.skipped) == (starts, ())


def test_a_torn_object_in_an_array_costs_only_itself(saved, cells):
    rows, skipped = cells(saved('[\n{\n\t"a" : 1,\n{\n\t"a" : 2\n},\n{\n\t"a" : 3'))
    assert (rows, skipped) == ([{"a": 2}], {"not a JSON object": (2, 7)})


ODD_LINES = [
    '{"n": 1}{"n": 2}',
    '{"n": 1, "deep": {"ok": {}\n}}',
    "null",
    "{}",
    "[1]",
    '{"n": "text"}',
    '{"n": 1.5}',
    '{"n": 1, "when": "inf,}", }',
    '{"n": 1, "x": -inf}',
    '{"n": 1, "x": -nan}',
    '{"n": "007"}',
    '{"n": 1, "x": "1_000"}',
    '{"n": 1, "when": {"s": 5}}',
    '{"n": 1, "when": ["a", "b"]}',
    '{"n": 1, "when": true}',
    '{"n": 1, "when": "a:null", "new": 1}',
    r'{"n": 1, "when": "a\u003ab", "new": 1}',
    '{"n": 9007199254740993}',
    '{"n": null, "new": 1}',
    '{"n": 1, "N": 2}',
    '{"n": 1, "deep": 5}',
    '{"n": 1, "hops": 5}',
    '{"n": 1, "hops": [[0.5]]}',
    '{"n": 1, "deep": {"new": "a:b"}}',
    '{"n": 1, "id": 99999999999999999999}',
    '{"n": 0.5, "new": [1]}',
    '{"n": 1, "n": 2}',
    '{"n": 1, "when": "\\udc00"}',
    '{"n": 1, "new": ' + "[" * 5000 + "]" * 5000 + "}",
]


@pytest.mark.parametrize("odd", ODD_LINES, ids=range(len(ODD_LINES)))
def test_a_block_parsed_whole_reads_as_each_line_does(odd, saved, cells, monkeypatch):
    record = {"id": 2**60 + 1, "when": "2024-03-05T10:00:00+01:00", "deep": {"ok": True}, "x": 0.5}
    usual = json_lines(record | {"n": n, "hops": [0.5]} for n in range(200))
    path = saved(usual + odd + "\n" + usual)

    def reading():
        rows, skipped = cells(path)
        return [{k: plain(v) for k, v in row.items() if v is not None} for row in rows], skipped

    by_line = reading()
    monkeypatch.setattr(jsonlines, "_RECORDS_TO_LEARN_FROM", 32)
    monkeypatch.setattr(jsonlines, "_FEWEST_LINES", 32)
    assert reading() == by_line
    assert by_line[0][-1] == {"id": str(2**60 + 1), "when": record["when"]} | {
        "deep.ok": "True",
        "hops": "[0.5]",
        "n": "199",
        "x": "0.5",
    }


@pytest.mark.parametrize(("levels", "is_read"), [(99, True), (100, False), (50_000, False)])
def test_a_record_that_is_nested_too_deeply_is_skipped(levels, is_read, saved, cells):
    deep = '{"n": 1, "new": ' + "[" * levels + "]" * levels + "}\n"
    wide = '{"n": 2, "new": [' + "[1], " * 500 + "[1]]}\n"
    rows, skipped = cells(saved(json_lines([{"n": 0}]) + deep + wide))
    assert (len(rows), bool(skipped)) == (2 + is_read, not is_read)


@pytest.mark.parametrize("separators", [(",", ":"), (", ", " : ")])
def test_usual_records_are_not_decoded_line_by_line(separators, saved, cells, monkeypatch):
    extras = {
        "it's": None,
        "a:b": 1,
        "'); DROP TABLE *; --": "{'a':null}",
        "never": None,
        "empty": [],
        "hops": [{"as": 2**60 + 1}],
        "at": {"x": 0.1},
    }
    records = [CONN[n % 3] | extras | ({"it's": 'a":b'} if n % 2 else {}) for n in range(300)]
    path = saved("".join(json.dumps(record, separators=separators) + "\n" for record in records))
    by_line, decoded, record = cells(path), [], jsonlines._record
    monkeypatch.setattr(jsonlines, "_RECORDS_TO_LEARN_FROM", 32)
    monkeypatch.setattr(jsonlines, "_record", lambda line: decoded.append(line) or record(line))
    assert cells(path) == by_line and len(decoded) == 32


def test_duckdb_may_open_no_file_and_install_no_extension():
    names = "enable_external_access", "autoinstall_known_extensions", "temp_directory"
    _, database = jsonblocks._engine(os.getpid())
    for name in names:
        assert not database.execute("SELECT current_setting(?)", [name]).fetchone()[0]


def test_a_key_that_the_first_records_lack_is_waited_for(saved, cells, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 16)
    path = saved(json_lines([{"bytes": 1}, {"bytes": 2}, {"bytes": 3, "flags": 18}]))
    assert [row["flags"] for row in cells(path, needed=["bytes", "flags"])[0]] == [None, None, 18]


@pytest.mark.parametrize("block", [16, 1 << 20])
def test_records_of_another_kind_are_no_flows(block, saved, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block)
    schema = read(saved(json_lines(CONN))).schema
    dns = {"ts": 1.5, "uid": "C9", "id.resp_p": 53, "proto": "udp", "query": "example.org"}
    flows = read(saved(json_lines([{"message": "started"}, *CONN, dns])), schema=schema)
    assert (flows.rows.tolist(), flows.skipped[0].lines) == ([2, 3, 4], (1, 5))


def test_other_exporters_have_an_event_type_too(saved, cells):
    flow = {"event_type": "purge", "ip_src": "192.0.2.1", "packets": 2, "bytes": 120}
    assert cells(saved(json_lines([{"event_type": "purge_init"}, flow])))[0] == [flow]


def test_objects_within_a_record_do_not_break_up_an_array(saved, cells, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 7)
    records = [{"bytes": n, "hops": [{"as": 1}, {"as": 2}]} for n in range(9)]
    assert cells(saved(json.dumps(records))) == (records, {})


@pytest.mark.parametrize("indent", [None, 2])
def test_records_under_a_key_are_refused_with_the_remedy(indent, saved):
    with pytest.raises(InputError, match="jq -c"):
        read(saved(json.dumps({"records": CONN}, indent=indent)))
