"""A pipe gives what a file gives, however its bytes are split in time."""

import json
import os
import threading
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxids
from jaxids.alerts import detection, following
from jaxids.alerts.incidents import Tracker


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector") / "ids"
    quiet = jaxids.read(jaxids.simulate_network(hosts=2, attacks=False))
    jaxids.train(quiet, settings={"joint.trees": 5, "training.evaluations": 50}).save(folder)
    return folder


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    """A day with attacks, torn lines and junk, which is rotated and gains a column."""
    day = jaxids.simulate_network(hosts=2, first_day=1).drop(columns="label")
    middle = len(day) // 2
    header, *rows = day[:middle].to_csv(index=False).encode().splitlines()
    later = day[middle:].assign(sensor="north").to_csv(index=False).encode().splitlines()
    torn = [row[: 30 + 5 * n] for n, row in enumerate(rows[:6])]
    junk = np.random.default_rng(0).bytes(600)
    path = tmp_path_factory.mktemp("day") / "today.csv"
    path.write_bytes(b"\n".join([header, *rows[:20], *torn, *rows[20:], junk, *later, torn[0]]))
    return path


def events(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def final_state(path):
    """The incidents that a follower of --incidents is left with, read as the manual says."""
    latest = {}
    for incident in (event["incident"] for event in events(path)):
        for name in incident.pop("replaces", []):
            del latest[name]
        latest[incident["id"]] = incident
    return {name: each for name, each in latest.items() if not each.get("withdrawn")}


def results(cli, command, source, folder):
    """All that a run gives, without the name of its source."""
    options = ["--incidents", folder / "incidents.jsonl", "--json", "--overwrite"]
    if command[0] == "detect":
        options += ["--out", folder / "alerts.jsonl"]
    totals = cli(*command, source, *options).json
    assert final_state(folder / "incidents.jsonl") == {i["id"]: i for i in totals["incidents"]}
    alerts = events(folder / "alerts.jsonl") if command[0] == "detect" else []
    del totals["shifted"]  # judged on a sample
    return json.loads(json.dumps([totals, alerts]).replace(str(source), "source"))


@pytest.mark.parametrize("name", ["detect", "hunt"])
def test_cuts_and_delays_change_nothing(cli, name, folder, damaged, tmp_path, monkeypatch):
    monkeypatch.setattr(following, "SECONDS_BETWEEN_NEWS", 0.05)
    command = ["detect", folder] if name == "detect" else ["hunt"]
    totals, alerts = expected = results(cli, command, damaged, tmp_path)
    assert totals["skipped"] > 7 and totals["incident_count"] > 3
    assert len(alerts) == totals["alerts"] and bool(alerts) == (name == "detect")
    data = damaged.read_bytes()
    places = st.integers(1, len(data) - 1) | st.integers(1, 4000)

    @settings(max_examples=3, derandomize=True, deadline=None, database=None)
    @given(st.dictionaries(places, st.sampled_from([0.01, 0, 0.06]), min_size=6, max_size=12))
    def check(delays):
        ours, theirs = os.pipe()

        def feed():
            cuts = sorted(delays)
            with os.fdopen(theirs, "wb") as end:
                for start, stop in zip([0, *cuts], [*cuts, len(data)], strict=True):
                    end.write(data[start:stop])
                    end.flush()
                    time.sleep(delays.get(stop, 0))

        threading.Thread(target=feed, daemon=True).start()
        with os.fdopen(ours):
            assert results(cli, command, f"/dev/fd/{ours}", tmp_path) == expected

    check()


def test_an_incident_that_leaves_the_list_is_withdrawn(cli, tmp_path, monkeypatch):
    """The first host to poll a server stands out, until all the others do the same."""
    monkeypatch.setattr(following, "ROWS_BETWEEN_NEWS", 1)
    monkeypatch.setattr(detection, "PART_BYTES", 1)
    polls = {"time": 1.7e9 + 60 * np.arange(100), "dest_port": 443, "proto": "tcp", "bytes": 500}
    hosts = [
        pd.DataFrame(polls).assign(src_ip=f"10.0.0.{n}", dest_ip=f"192.0.2.{n}") for n in range(200)
    ]
    (tmp_path / "logs").mkdir()
    hosts[0].to_csv(tmp_path / "logs" / "1.csv", index=False)
    pd.concat(hosts[1:]).eval("time = time + 6000").to_csv(tmp_path / "logs" / "2.csv", index=False)
    results(cli, ["hunt", "--budget", 1], tmp_path / "logs", tmp_path)
    written = events(tmp_path / "incidents.jsonl")
    opened, last = (event for event in written if event["src_ip"] == "10.0.0.0")
    assert last["incident"] == opened["incident"] | {"withdrawn": True}
    assert last["alert"]["signature"] == "jaxids incident withdrawn: beacon"


def test_a_trickle_is_followed_in_one_call_with_the_same_result(folder, monkeypatch):
    detector = jaxids.load(folder)
    day = jaxids.simulate_network(hosts=2, first_day=1)
    flows = detector.read(day[day["label"] != "normal"][:300])
    monkeypatch.setattr(following, "SECONDS_BETWEEN_NEWS", 600)
    found = []
    for step in (300, 7):
        follower = following.Follower(Tracker(detector.habits))
        with follower.running(None, is_live=True):
            for start in range(0, 300, step):
                rows = np.arange(start, min(start + step, 300))
                alerts = {"position": np.flatnonzero(rows % 3), "family": "scan", "score": 1.0}
                follower.add(flows.take(rows), pa.table(pd.DataFrame(alerts)))
            assert follower.tracker.followed == 0
        found.append(follower.ranked())
    assert found[0] == found[1] and found[0][0].alerts


def watch(cli, folder, log, outputs):
    ours, theirs = os.pipe()

    def feed():
        with os.fdopen(theirs, "w") as end:
            log.to_csv(end, index=False)

    threading.Thread(target=feed, daemon=True).start()
    options = (
        "--incidents",
        outputs / "incidents.jsonl",
        "--out",
        outputs / "alerts.jsonl",
        "--reasons",
        0,
    )
    with os.fdopen(ours):
        assert cli("detect", folder, f"/dev/fd/{ours}", *options).status == 0


def test_a_restarted_watch_loses_and_doubles_nothing(cli, folder, tmp_path):
    day = jaxids.simulate_network(hosts=2, first_day=1).drop(columns="label")
    rotated, stopped = len(day) // 4, 3 * len(day) // 4
    watch(cli, folder, day, tmp_path / "whole")
    watch(cli, folder, day[:stopped], tmp_path)
    watch(cli, folder, day[rotated:], tmp_path)

    def found(outputs):
        incidents = final_state(outputs / "incidents.jsonl").values()
        alerts = [alert["uid"] for alert in events(outputs / "alerts.jsonl")]
        return alerts, sorted((i["kind"], i["source"], i["first"], i["last"]) for i in incidents)

    alerts, incidents = found(tmp_path)
    assert (alerts, incidents) == found(tmp_path / "whole") and alerts and len(incidents) > 3
    before = (tmp_path / "incidents.jsonl").read_text()
    watch(cli, folder, day[rotated:], tmp_path)
    assert found(tmp_path)[0] == alerts and (tmp_path / "incidents.jsonl").read_text() == before
