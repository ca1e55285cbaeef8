"""The threads that read, judge and follow flows at once."""

import itertools
import threading
import time

import pandas as pd
import pytest

import jaxids
from jaxids.alerts import detection
from jaxids.alerts.incidents import Tracker

LOG = jaxids.simulate_network(hosts=2, first_day=1)[:90]
FLOWS = jaxids.read(LOG)


def test_files_that_write_addresses_in_different_ways_are_joined_without_a_change(tmp_path):
    flow = {"time": [1.7e9], "dest_ip": "192.0.2.1", "dest_port": 80, "bytes": 5}
    for name, host in [("1.csv", "10.0.0.1"), ("2.csv", 167772161)]:
        pd.DataFrame(flow | {"src_ip": host}).to_csv(tmp_path / name, index=False)
    (joined,) = detection.Detection()._parts(tmp_path)
    assert joined.fields.src_ip.to_pylist() == ["10.0.0.1"] * 2


def test_an_interruption_gives_no_gathered_flow_twice():
    parts = detection._gathered(iter([FLOWS, FLOWS]), 1, kind=lambda flows: None)
    next(parts)
    with pytest.raises(KeyboardInterrupt):
        parts.throw(KeyboardInterrupt)


def test_reading_waits_for_slow_judging_and_a_stopped_run_judges_no_more(monkeypatch):
    monkeypatch.setattr(detection, "MOST_THREADS", 1)
    taken, judged, threads = itertools.count(), [], set(threading.enumerate())

    def judge(flows):
        judged.append(flows)
        time.sleep(0.2)

    scheduled = detection._ahead(judge, (FLOWS for _ in taken))
    next(scheduled)
    scheduled.close()
    assert len(judged) < next(taken) == detection.PARTS_AHEAD + 1
    assert set(threading.enumerate()) <= threads


def test_an_error_of_the_tracker_ends_the_run_and_leaves_its_findings(monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(Tracker, "add", fail)
    run = detection.Detection()
    with pytest.raises(MemoryError):
        run.run(LOG)
    assert run.findings().rows == len(LOG) and not run.findings().is_complete
