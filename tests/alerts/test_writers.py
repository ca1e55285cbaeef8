import csv
import json

import numpy as np
import pandas as pd
import pytest

from jaxids.alerts import table as alerts
from jaxids.alerts.writers import writing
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
REASONS = alerts.worded(FLOWS.take(ATTACK), np.array([[2, 1], [1, -1]]), lambda name: "less")
SCORES = np.array([0.75, 0.5, 0.25], np.float32)
TABLE = alerts.table(
    FLOWS, np.arange(3), SCORES, ATTACK, np.array(["scan", ODD, "normal"]), REASONS
)


def written(path):
    with writing(path) as write:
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
        "reasons": ["state = s0 (usually less)", "bytes = 1500 (usually less)"],
        "file": "the DataFrame",
        "row": 1,
    }
    assert odd["src_ip"] == odd["family"] == '=HYPERLINK("x")\\\ufffd[2J\ufffd'
    assert odd["reasons"] == ["bytes = unset (usually less)"]
    assert "timestamp" not in odd
    assert (normal["event_type"], normal["proto"], normal["score"]) == ("score", "47", 0.25)
    assert not {"alert", "src_ip", "family"} & set(normal)


def test_text_in_a_csv_file_is_no_formula(tmp_path):
    with written(tmp_path / "a.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["alert"] for row in rows] == ["true", "true", "false"]
    assert rows[1]["src_ip"].startswith("'=HYPERLINK")
    assert rows[0]["reasons"] == "state = s0 (usually less); bytes = 1500 (usually less)"


def test_parquet_holds_the_table_as_it_is(tmp_path):
    pd.testing.assert_frame_equal(
        pd.read_parquet(written(tmp_path / "a.parquet")), TABLE.to_pandas()
    )


def test_doubtful_times_are_passed_on_as_written():
    flows = read(pd.DataFrame({"Timestamp": ["7/7/2017 3:30"] * 2, "bytes": [1, 2]}))
    table = alerts.table(flows, np.arange(2), SCORES, ATTACK, np.array(["scan"] * 2), REASONS)
    assert table["timestamp"].to_pylist() == ["7/7/2017 3:30"] * 2


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.jsonl"):
        written(tmp_path / "a.xlsx")
