import json
import os
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

import jaxids
from jaxids import detect, hunt, simulate_network

KEYS = {"kind", "severity", "source", "destination", "ports", "first", "last", "reason", "examples"}


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """A quiet simulated day, but for one scan at noon."""
    flows = simulate_network(hosts=3, attacks=False, first_day=1).drop(columns="label")
    middle = len(flows) // 2
    scan = flows.iloc[[middle] * 500].assign(
        src_ip="10.9.9.9", dest_ip="10.9.9.1", dest_port=range(1, 501), proto="tcp", duration=0.0
    )
    scan["time"] += pd.to_timedelta(range(500), "ms")
    scan[["bytes_received", "packets_received"]], scan["state"] = 0, "S0"
    path = tmp_path_factory.mktemp("day") / "today.csv"
    pd.concat([flows[:middle], scan, flows[middle:]]).to_csv(path, index=False)
    return path


def scans(incidents):
    return [each for each in incidents if each["source"] == "10.9.9.9"]


def test_every_output_has_the_same_incidents(cli, day, tmp_path):
    files = "--incidents", tmp_path / "a.jsonl", "--report", tmp_path / "a.html"
    incidents = cli("hunt", day, *files, "--json").json["incidents"]
    [scan] = scans(incidents)
    assert scan.keys() >= KEYS and (scan["kind"], scan["ports"]) == ("port-scan", "500 ports")
    events = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    assert [event["incident"] for event in events] == incidents
    assert (tmp_path / "a.html").read_text().count("<article") == len(incidents)
    assert hunt(day).frame()["id"].tolist() == [incident["id"] for incident in incidents]
    assert "port-scan  10.9.9.9 -> 10.9.9.1, 500 ports" in cli("hunt", day, *files).out


def test_an_allow_list_hides_its_own_kind_and_counts_it(cli, day, tmp_path):
    for rule, hidden in [("beacon from 10.9.9.9", 0), ("scan from 10.9.9.0/24", 1)]:
        (tmp_path / "allow.txt").write_text(rule)
        totals = cli("hunt", day, "--allow", tmp_path / "allow.txt", "--json").json
        assert (totals["allowed"]["incidents"], len(scans(totals["incidents"]))) == (
            hidden,
            1 - hidden,
        )


def test_a_smaller_budget_gives_a_shorter_list(cli, day):
    few, many = (cli("hunt", day, "--budget", n, "--json").json for n in (0.1, 100))
    assert few["incident_count"] < many["incident_count"]
    assert "above 0" in cli("hunt", day, "--budget", 0).err


def test_a_zone_moves_the_incidents(cli, day):
    utc, local = (
        pd.Timestamp(
            scans(cli("hunt", day, "--zone", zone, "--json").json["incidents"])[0]["first"]
        )
        for zone in ("UTC", "Asia/Tokyo")
    )
    assert utc - local == pd.Timedelta(hours=9)


def test_a_hunt_that_could_find_nothing_is_refused(cli, day, tmp_path):
    flows = pd.read_csv(day, nrows=50)
    flows.drop(columns="src_ip").to_csv(tmp_path / "a.csv", index=False)
    flows.assign(time="10:15:00.5").to_csv(tmp_path / "b.csv", index=False)
    assert "lacks a column" in cli("hunt", tmp_path / "a.csv", "--report", tmp_path / "a.html").err
    assert "no times that can be read" in cli("hunt", tmp_path / "b.csv").err
    assert not (tmp_path / "a.html").exists()


def test_a_pipe_gives_incidents_while_it_is_open_and_needs_no_jax(day, tmp_path):
    (tmp_path / "jax.py").write_text("raise ImportError")
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    with subprocess.Popen(
        [sys.executable, "-m", "jaxids", "hunt", "-", "--incidents", tmp_path / "a.jsonl"],
        env=os.environ | {"PYTHONPATH": paths},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        process.stdin.write(day.read_text())
        process.stdin.flush()
        assert any(line.startswith("new: port-scan  10.9.9.9") for line in process.stdout)
        assert '"src_ip":"10.9.9.9"' in (tmp_path / "a.jsonl").read_text()
        process.terminate()
        assert "Incidents: " in process.stdout.read()
    assert process.returncode == 0


def test_a_baseline_explains_habits_and_a_detector_without_one_still_detects(day):
    baseline = jaxids.read(simulate_network(hosts=3, attacks=False))
    detector = jaxids.train(baseline, settings={"joint.trees": 5, "training.evaluations": 50})
    known, unknown = detect(detector, day), detect(replace(detector, habits=None), day)
    assert known.incidents[0].source == "10.9.9.9" and scans(unknown.as_dict()["incidents"])
    assert len(known.incidents) < len(unknown.incidents)
    assert "no habits learnt" in str(unknown) and "no habits learnt" not in str(known)


def test_incidents_that_are_left_off_the_list_are_counted():
    from jaxids.alerts.findings import Findings

    findings = Findings([], 9, None, 10, False, 0, 0, (), [], unlisted=55)
    assert "55 more" in repr(findings) and findings.as_dict()["unlisted"] == 55
