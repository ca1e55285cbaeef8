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


@pytest.mark.parametrize("name", ["router.csv", "router.log", "router-20240305"])
def test_flows_of_no_known_layout_are_not_lost_beside_known_ones(name, saved, tmp_path):
    saved(zeek(3), "conn.log")
    saved('{"ts": 1.5, "fuid": "F1", "seen_bytes": 9}\n', "files.log")
    assert len(read(tmp_path)) == 3
    saved("sIP|dIP|dPort|packets|bytes\n" + "192.0.2.1|192.0.2.2|80|2|120\n" * 3, name)
    with pytest.raises(InputError, match=f"{name} lacks"):
        read(tmp_path)


def test_a_sensor_that_writes_only_reduced_logs_is_read(saved, tmp_path):
    saved(zeek(1), "north/conn.log")
    saved(zeek(2, "conn_red"), "north/conn_red_20240305_10:00:00-11:00:00+0000.log")
    saved(zeek(4), "north/json_streaming_conn.1.log")
    saved(zeek(8, "conn_red"), "south/conn_red.log")
    assert len(read(tmp_path)) == 9


def test_copies_of_a_file_count_once(saved, tmp_path):
    monday, tuesday = (simulate(3000, seed=seed) for seed in (0, 1))
    packed = gzip.compress(monday.to_csv(index=False).encode())
    saved(monday[:100].to_csv(index=False), "monday.csv")
    saved(monday.to_parquet(), "monday.parquet")
    saved(packed, "monday.csv.gz")
    (tmp_path / "latest.csv").hardlink_to(saved(tuesday[:20].to_csv(index=False), "tuesday.csv"))
    saved(gzip.compress(tuesday[20:30].to_csv(index=False).encode()), "tuesday.csv.gz")
    assert len(read(tmp_path)) == 3030


def test_what_is_passed_over_is_named(saved, tmp_path):
    saved(zeek(1), "conn.log")
    for hour in range(12):
        saved(zeek(1, "dns"), f"dns.{hour}.log")
    saved(zeek(2), "old/_kept/conn.log")
    saved(b"\x0c\xa5\x02\x00" + bytes(50), "nfcapd.202403051000")
    others, unread = map(str, read(tmp_path).skipped)
    assert others.endswith("13 files that hold no new flows: dns.0.log, old/_kept, ...")
    assert "nfdump -r FILE -o csv" in unread
