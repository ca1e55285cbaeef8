import csv
import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from jaxids.alerts import table as alerts
from jaxids.alerts.output.destinations import format_of, writing
from jaxids.alerts.output.writers import FORMATS
from jaxids.data import read

ODD = '=HYPERLINK("x")\\\x1b[2J\u202e'
FLOWS = read(
    pd.DataFrame(
        {
            "ts": [1700000000.25, None, 1700000002],
            "SrcAddr": ["2001:db8::1", ODD, "-"],
            "Sport": ["0x0303", "-", "80"],
            "Protocol": [6, 17, 47],
            "bytes": [1500, np.nan, 3],
            "state": ["S0", "SF", "SF"],
        }
    )
)
ATTACK = np.array([True, True, False])
REASONS = pa.array([["state = s0 (never seen)", "bytes = 1500 (usually 0)"], [ODD]])
SCORES = np.array([0.75, 0.5, 0.25], np.float32)
TABLE = alerts.table(
    FLOWS, np.arange(3), SCORES, ATTACK, np.array(["scan", ODD, "normal"]), REASONS
)


def written(path):
    with writing(path, format_of(path, FORMATS)) as write:
        write(TABLE[:1])
        write(TABLE[1:])
    return path


def test_json_lines_have_the_shape_of_eve_alerts(tmp_path):
    first, odd, normal = map(json.loads, written(tmp_path / "a.jsonl").read_bytes().splitlines())
    assert first.pop("alert")["signature"] == "jaxids: scan"
    assert first == {
        "timestamp": "2023-11-14T22:13:20.250000+0000",
        "event_type": "alert",
        "src_ip": "2001:db8::1",
        "src_port": 771,
        "proto": "TCP",
        "family": "scan",
        "score": 0.75,
        "reasons": ["state = s0 (never seen)", "bytes = 1500 (usually 0)"],
        "file": "the DataFrame",
        "row": 1,
    }
    assert odd["src_ip"] == odd["family"] == '=HYPERLINK("x")\\\ufffd[2J\ufffd'
    assert odd["reasons"] == [odd["family"]]
    assert (normal["event_type"], normal["proto"], normal["score"]) == ("score", "GRE", 0.25)
    assert not {"alert", "src_ip", "family"} & set(normal)


def test_text_in_a_csv_file_is_no_formula(tmp_path):
    with written(tmp_path / "a.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["alert"] for row in rows] == ["true", "true", "false"]
    assert rows[1]["src_ip"].startswith("'=HYPERLINK")
    assert rows[0]["reasons"] == "state = s0 (never seen); bytes = 1500 (usually 0)"


def test_parquet_holds_the_table_as_it_is(tmp_path):
    pd.testing.assert_frame_equal(
        pd.read_parquet(written(tmp_path / "a.parquet")), TABLE.to_pandas()
    )


def events(tmp_path, columns, families=("scan", "scan"), **options):
    flows = read(pd.DataFrame(columns | {"bytes": [1, 2]}), **options)
    table = alerts.table(flows, np.arange(2), SCORES, ATTACK, np.array(families), REASONS)
    with writing(tmp_path / "a.jsonl", FORMATS[".jsonl"]) as write:
        write(table)
    return [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("columns", [{}, {"StartTime": ["10:15:00.5", "10:15:01.5"]}])
def test_a_time_that_cannot_be_known_is_that_of_the_detection(tmp_path, columns):
    before = datetime.now(UTC)
    event = events(tmp_path, columns)[0]
    assert before <= datetime.fromisoformat(event["timestamp"]) <= datetime.now(UTC)
    assert event.get("source_time") == ("10:15:00.5" if columns else None)


def test_local_times_are_read_in_the_zone_given(tmp_path):
    times = {"time": ["2024-01-15 12:00:00", "2024-07-15 12:00:00"]}
    assert [event["timestamp"] for event in events(tmp_path, times, zone="Europe/Prague")] == [
        "2024-01-15T11:00:00.000000+0000",
        "2024-07-15T10:00:00.000000+0000",
    ]


def test_an_alert_has_the_ids_of_its_flow(tmp_path):
    ids = {"uid": ["CaB1", "-"], "flow_id": [str(2**62 + 1), "a-b-1"], "community_id": ["1:x="] * 2}
    first, second = events(tmp_path, ids)
    assert [first[name] for name in ids] == ["CaB1", 2**62 + 1, "1:x="]
    assert [second.get(name) for name in ids] == [None, "a-b-1", "1:x="]


def test_a_family_keeps_its_signature_id(tmp_path):
    for families in (["scan", "flood"], ["flood", "scan"]):
        ids = {e["family"]: e["alert"]["signature_id"] for e in events(tmp_path, {}, families)}
        assert ids == {"scan": 1_811_278, "flood": 1_142_175}


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.jsonl"):
        written(tmp_path / "a.xlsx")
