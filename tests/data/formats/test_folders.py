import gzip
import json

import pytest

from jaxids import outputs
from jaxids.data import read, simulate
from jaxids.data.columns.layouts import LAYOUTS
from jaxids.errors import InputError

FIELDS = "\t".join(["#fields", *LAYOUTS["zeek"].features])
ROW = "53 udp dns 0.1 37 77 SF T F 0 Dd 1 85 1 125".replace(" ", "\t")
FLOW = {"event_type": "flow", "dest_port": 80, "proto": "TCP"} | {
    "flow": dict.fromkeys(["pkts_toserver", "pkts_toclient", "bytes_toserver", "age"], 2)
}


def zeek(rows, path="conn"):
    return "\n".join([f"#path\t{path}", FIELDS, *[ROW] * rows, "#close\tsoon\n"])


def test_a_zeek_folder_gives_each_connection_once(saved, tmp_path):
    saved(gzip.compress(zeek(2).encode()), "logs/2024-03-05/conn.10:00:00-11:00:00.log.gz")
    saved(zeek(4), "spool/conn.log")
    saved(zeek(8, "conn_long"), "spool/conn_long.log")
    saved(zeek(16, "dns"), "spool/dns.log")
    saved('{"ts": 1, "query": "example.org"}\n', "spool/weird.log")
    saved("1709633700.12 zeek parent pid 4242\n" * 9, "logs/stats/stats.log")
    saved("uid,label\nC1,1\nC2,0\n", "logs/truth.csv")
    saved(f"{outputs.ALERT_COLUMNS}\n", "logs/alerts.csv")
    for link, target in {"current": "../spool", "latest": "2024-03-05", "up": ".."}.items():
        (tmp_path / "logs" / link).symlink_to(target)
    (tmp_path / "spool" / "back").symlink_to("../logs")
    (tmp_path / "spool" / "again.log").symlink_to("conn.log")
    flows = read(tmp_path / "logs")
    assert len(flows) == 6
    assert flows.files[-1] == str(tmp_path / "logs/current/conn.log")
    (record,) = flows.skipped
    assert "5 files that hold no new flows: current/conn_long.log, current/dns.log" in str(record)
    assert len(read(tmp_path / "spool/conn_long.log")) == 8
    with pytest.raises(InputError, match="Zeek's dns log"):
        read(tmp_path / "spool/dns.log")


def test_rotated_logs_are_read_under_any_name(saved, tmp_path):
    event = json.dumps(FLOW).encode() + b"\n"
    for name in ("eve.json.1.gz", "eve.json-20240304.gz", "yesterday"):
        saved(gzip.compress(event), name)
    saved("", "eve.json")
    saved("decoder.pkts | Total | 1234\n" * 9, "stats.log")
    assert len(read(tmp_path)) == 3
    saved(gzip.compress(event)[:-12], "eve.json.2.gz")
    with pytest.raises(InputError, match=r"eve\.json\.2\.gz is damaged"):
        read(tmp_path)


def test_tables_of_no_known_layout_are_all_read(saved, tmp_path):
    text = simulate(10, seed=0).to_csv(index=False)
    for name in ("monday.csv", "tuesday.txt", "README.txt", ".hidden.csv"):
        saved(text, name)
    assert len(read(tmp_path)) == 20
