"""A restarted watch adds only what its outputs lack."""

import json
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from jaxids.alerts.following import News
from jaxids.alerts.incidents import Incident
from jaxids.alerts.output import destinations, events, repeats, writers
from jaxids.alerts.table import COLUMNS
from jaxids.outputs import ALERT_COLUMNS

READERS = {".csv": pd.read_csv, ".parquet": pd.read_parquet}
READERS[".jsonl"] = lambda path: pd.read_json(path, lines=True)
FLOW = {"timestamp": "2024-03-05T10:00:00.000000+0000", "src_ip": "10.0.0.5", "src_port": 0}
FLOW |= {"flow_id": "77", "alert": True, "family": "scan", "reasons": ['a, "b"']}


def watch(path, *flows):
    """Write one run's alerts, and give the rows that the file then has."""
    with destinations.writing(path, writers.FORMATS[path.suffix], is_live=True) as write:
        for flow in flows:
            write(pa.Table.from_pylist([FLOW | flow], COLUMNS))
    return READERS[path.suffix](path)["row"].tolist()


@pytest.mark.parametrize("suffix", READERS)
def test_an_alert_is_left_out_as_often_as_the_file_has_it(tmp_path, suffix):
    path = tmp_path / f"alerts{suffix}"
    scored = {"src_port": 9, "alert": False, "family": None}
    assert watch(path, {"row": 1}, {"row": 2}, scored | {"row": 3}) == [1, 2, 3]
    alike = [{"row": 11}, {"row": 12}, {"row": 13}]
    now_alerts = {"src_port": 9, "row": 14}
    assert watch(path, now_alerts, *alike, scored | {"row": 15}) == [1, 2, 3, 14, 13]


def test_flows_without_a_source_are_never_taken_for_repeats(tmp_path):
    watch(tmp_path / "a.jsonl", {"src_ip": None, "row": 1})
    assert watch(tmp_path / "a.jsonl", {"src_ip": None, "row": 2}) == [1, 2]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_only_the_end_of_a_long_file_is_read(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"alerts{suffix}"
    watch(path, {"src_port": 1, "row": 1}, {"src_port": 2, "row": 2})
    monkeypatch.setattr(repeats, "MOST_BYTES", len(path.read_text().splitlines()[-1]) + 20)
    assert watch(path, {"src_port": 1, "row": 3}, {"src_port": 2, "row": 4}) == [1, 2, 3]


def test_parquet_with_fewer_columns_is_read_back(tmp_path):
    old = pa.Table.from_pylist([FLOW | {"row": 1}], COLUMNS).select(ALERT_COLUMNS.split(","))
    parquet.write_table(old, tmp_path / "a.parquet")
    assert watch(tmp_path / "a.parquet", {"flow_id": None, "row": 2}, {"row": 3}) == [1, 3]


def incident(name, start, end, kind="beacon", severity=1.0):
    ends = "10.0.0.5", "192.0.2.7", "443"
    return Incident(
        name, kind, severity, *ends, start, end, "", (), 9, 0, None, None, None, (name,)
    )


def told(path, *news):
    """The incidents of the lines that one run adds."""
    before = path.stat().st_size if path.exists() else 0
    with destinations.writing(path, events.FORMATS[".jsonl"], is_live=True) as write:
        for change, each in news:
            write([News(change, each)])
    return [json.loads(line)["incident"] for line in path.read_text()[before:].splitlines()]


def test_an_incident_that_goes_on_replaces_the_earlier_one_once_and_keeps_its_past(tmp_path):
    path = tmp_path / "incidents.jsonl"
    (earlier,) = told(path, ("final", incident("ab-900", 0.1, 500.0, severity=3.0)))
    seen_again = incident("ab-7", 400.0, 500.0)
    going_on = replace(seen_again, end=600.0)
    news = [("new", seen_again), ("worse", going_on), ("final", going_on), ("withdrawn", going_on)]
    first, second = told(path, *news)
    assert first.pop("replaces") == ["ab-900"] and first == second
    assert (first["first"], first["last"], first["severity"]) == (
        earlier["first"],
        going_on.last,
        3,
    )


@pytest.mark.parametrize(
    "other",
    [
        incident("cd-7", 100.0, 200.0),
        incident("ab-7", 100.0, 200.0, kind="upload"),
        incident("ab-7", 501.0, 600.0),
        incident("ab-7", None, None),
    ],
)
def test_an_incident_of_other_hosts_or_another_kind_or_time_is_new(tmp_path, other):
    told(tmp_path / "a.jsonl", ("final", incident("ab-900", 0.0, 500.0)))
    assert told(tmp_path / "a.jsonl", ("new", other)) == [other.as_dict() | {"examples": []}]
