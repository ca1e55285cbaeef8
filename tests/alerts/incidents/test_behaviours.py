"""Each attack is found, as one incident of its own kind, and habits are not."""

import re

import numpy as np
import pandas as pd
import pytest

from jaxids.alerts.incidents import Tracker
from jaxids.alerts.incidents.tracker import BUDGET
from jaxids.behaviour import learn
from jaxids.behaviour.allow import AllowList
from jaxids.data import read
from jaxids.data.simulator import attacks, simulate_network
from jaxids.data.simulator.connections import DAY, HOUR, as_log, connections, inside, ticks

HOST, OTHER, VICTIM, SERVER = "10.0.0.11", "10.0.0.12", "10.0.0.2", "203.0.113.9"
START = DAY + HOUR
SERVERS = np.array([f"203.0.113.{n}" for n in range(100, 160)], object)
NEIGHBOURS = inside(500 + np.arange(12))


def kinds(incidents):
    return sorted(incident.kind for incident in incidents)


def repeated(random, times, port, sent=900, received=3000, source=HOST, target=SERVER):
    return connections(random, times, source, target, port, sent, received, label="attack")


def calls(random, servers, port=443):
    """Flows of one size, every two minutes."""
    times = ticks(random, START + 7 * HOUR, 10 * HOUR, 120, 0.1)
    return repeated(random, times, port, target=servers).assign(bytes_sent=1300)


ATTACKS = {
    "fast scan": ("port-scan", lambda r: attacks.port_scan(r, START, HOST, VICTIM)),
    "slow scan": ("port-scan", lambda r: attacks.port_scan(r, START, HOST, VICTIM, 60, 1200)),
    "scattered scan": (
        "port-scan",
        lambda r: attacks.port_scan(r, START, SERVER, inside(500 + np.arange(20)), 20),
    ),
    "scattered scan that is answered": (
        "port-scan",
        lambda r: repeated(
            r, START + np.arange(20), 3000 + np.arange(20), 0, 0, target=inside(500 + np.arange(20))
        ),
    ),
    "web sweep": ("host-scan", lambda r: attacks.host_scan(r, START, HOST, 443, gap=0.1)),
    "slow sweep": ("host-scan", lambda r: attacks.host_scan(r, START, HOST, hosts=120, gap=600)),
    "jitter": ("beacon", lambda r: attacks.beacon(r, START, HOST, SERVER, jitter=0.6)),
    "hourly": ("beacon", lambda r: attacks.beacon(r, START, HOST, SERVER, 80, HOUR, 0.1, 22)),
    "two requests": (
        "beacon",
        lambda r: repeated(r, np.add.outer(ticks(r, START, 6 * HOUR, 60, 0), [0, 5]).ravel(), 443),
    ),
    "two requests with jitter": (
        "beacon",
        lambda r: repeated(
            r,
            np.add.outer(ticks(r, START, 9 * HOUR, 240, 0.2), [0, 5]).ravel() + r.random(270),
            443,
        ),
    ),
    "servers in turn": ("beacon", lambda r: calls(r, np.resize(SERVERS[:4], 300))),
    "servers at random": ("beacon", lambda r: calls(r, r.choice(SERVERS[:5], 300))),
    "a server each hour": ("beacon", lambda r: calls(r, SERVERS[:10].repeat(30))),
    "among lookups": ("beacon", lambda r: calls(r, "10.0.0.1", port=53)),
    "overlapping": (
        "beacon",
        lambda r: attacks.beacon(r, START, HOST, SERVER, jitter=0.1, hours=8).assign(
            duration=r.uniform(0, 300, 480)
        ),
    ),
    "dead server": ("retries", lambda r: attacks.retries(r, START, HOST, SERVER, hours=2)),
    "guessing": ("password-guessing", lambda r: attacks.password_guessing(r, START, HOST, VICTIM)),
    "slow guessing": (
        "password-guessing",
        lambda r: attacks.password_guessing(r, START, SERVER, VICTIM, 3389, 150, 300),
    ),
    "spraying": (
        "password-guessing",
        lambda r: repeated(r, START + 20 * np.arange(96), 3389, target=np.tile(NEIGHBOURS, 8)),
    ),
    "guessing by a botnet": (
        "password-guessing",
        lambda r: repeated(
            r, START + r.uniform(0, HOUR, 240), 22, source=r.choice(SERVERS, 240), target=VICTIM
        ),
    ),
    "guessing in few bytes": (
        "password-guessing",
        lambda r: repeated(r, START + 3 * np.arange(99), 21, 20, 40).assign(service="ftp"),
    ),
    "to many servers": (
        "upload",
        lambda r: repeated(r, START + r.uniform(0, HOUR, 60), 443, 2e7, target=SERVERS),
    ),
    "whole": ("upload", lambda r: attacks.upload(r, START, HOST, SERVER, pieces=1)),
    "pieces": ("upload", lambda r: attacks.upload(r, START, HOST, SERVER, 443, 2e9, 2000, 10)),
    "long": ("long-connection", lambda r: attacks.long_connection(r, START, HOST, SERVER)),
    "flood": ("flood", lambda r: attacks.flood(r, START, "10.0.0.3")),
    "tunnel": (
        "burst",
        lambda r: repeated(r, ticks(r, START, HOUR, 0.7, 0.9), 53, 200, 200, target="10.0.0.1"),
    ),
    "slow tunnel": (
        "burst",
        lambda r: repeated(
            r, START + r.uniform(0, 9 * HOUR, 5000), 53, 200, 200, target="10.0.0.1"
        ),
    ),
    "first login": ("new-service", lambda r: repeated(r, np.array([START]), 3389, 1e5, 1e6)),
}


def as_netflow(log):
    """One record for each direction, cut every five minutes, with flags in place of states."""
    pieces = log.loc[log.index.repeat(log["duration"] // 300 + 1)]
    number, count = pieces.groupby("uid").cumcount(), pieces.groupby("uid").transform("size")
    requests = pieces.assign(
        time=pieces["time"] + pd.to_timedelta(300 * number, "s"),
        duration=(pieces["duration"] - 300 * number).clip(upper=299),
        bytes=pieces["bytes_sent"] // count,
        packets=pieces["packets_sent"] // count + 1,
        flags=np.where(pieces["state"] == "S0", "......S.", "...AP.SF"),
    )
    requests.loc[requests["proto"] == "udp", "flags"] = "........"
    ends = {"src_ip": "dest_ip", "src_port": "dest_port"}
    replies = requests.assign(bytes=pieces["bytes_received"] // count)[pieces["state"] != "S0"]
    replies = replies.rename(columns=ends | {b: a for a, b in ends.items()})
    columns = ["time", "uid", "duration", "proto", *ends, *ends.values()]
    records = pd.concat([requests, replies])[[*columns, "bytes", "packets", "flags", "label"]]
    return records.sort_values("time", kind="stable")


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_one_incident_of_its_kind(find, random, name):
    kind, attack = ATTACKS[name]
    flows = attack(random)
    [incident] = find(flows)
    assert incident.kind == kind
    assert incident.flows == pytest.approx(len(flows), rel=0.05)
    assert sum(incident.timeline.flows) == incident.flows
    assert pd.Timestamp(incident.first).tz_localize(None) - flows["time"].min() < pd.Timedelta("1h")


@pytest.fixture(scope="module")
def netflow_habits(baseline):
    return learn(read(as_netflow(as_log([baseline]))))


@pytest.mark.parametrize(
    "name", ["slow scan", "slow sweep", "jitter", "dead server", "guessing", "whole", "long"]
)
def test_records_of_one_direction_give_the_same_incident(find, random, netflow_habits, name):
    kind, attack = ATTACKS[name]
    found = find(attack(random), habits=netflow_habits, export=as_netflow)
    assert [(incident.kind, incident.source) for incident in found] == [(kind, HOST)]


@pytest.mark.parametrize("name", ["web sweep", "jitter", "whole"])
def test_flows_without_ports_still_show_what_they_can(find, random, name):
    kind, attack = ATTACKS[name]
    portless = ["src_port", "dest_port", "service"]
    [incident] = find(attack(random), habits=None, export=lambda log: log.drop(columns=portless))
    assert (incident.kind, incident.ports) == (kind, None)


def test_a_reason_gives_numbers(find, random):
    [incident] = find(attacks.beacon(random, START, HOST, SERVER, jitter=0.03, hours=8))
    assert (incident.source, incident.destination, incident.ports) == (HOST, SERVER, "443")
    assert incident.reason == "480 connections, every 60 s ± 3%; never seen in the baseline"
    assert len(set(incident.examples)) == 10


def test_flows_without_ids_are_named_by_file_and_row(random, tmp_path):
    attacks.port_scan(random, START, HOST, VICTIM).to_csv(tmp_path / "scan.csv", index=False)
    tracker = Tracker()
    tracker.add(read(tmp_path / "scan.csv"))
    assert all(re.search(r"scan\.csv:\d+$", name) for name in tracker.ranked()[0].examples)


def test_a_scan_of_a_network_is_one_incident(find, random):
    targets, ports = inside(500 + np.arange(60)).repeat(40), np.tile(np.arange(1, 41), 60)
    times = START + np.arange(len(ports))
    scan = connections(random, times, HOST, targets, ports, answered=False, label="scan")
    [incident] = find(scan)
    assert (incident.destination, incident.ports, incident.flows) == ("60 hosts", "40 ports", 2400)


def test_attacks_by_one_host_at_one_time_stay_apart_though_all_raise_alerts(find, random):
    found = find(
        attacks.port_scan(random, START + HOUR, HOST, VICTIM),
        attacks.password_guessing(random, START + HOUR, HOST, OTHER),
        attacks.beacon(random, START, HOST, SERVER),
        attacks.upload(random, START, HOST, "203.0.113.10"),
        alerts=lambda log: log["label"] != "normal",
    )
    assert {(i.kind, i.destination) for i in found} == {
        ("port-scan", VICTIM),
        ("password-guessing", OTHER),
        ("beacon", SERVER),
        ("upload", "203.0.113.10"),
    }
    assert [(i.alerts, i.family, i.score) for i in found] == [(i.flows, "odd", 3) for i in found]


def test_a_sweep_does_not_take_in_other_attacks_on_its_port(find, random):
    found = find(
        attacks.host_scan(random, START, HOST, port=22),
        attacks.retries(random, START, HOST, SERVER, port=22, hours=3),
        attacks.password_guessing(random, START + HOUR, HOST, VICTIM),
    )
    assert kinds(found) == ["host-scan", "password-guessing", "retries"]


def test_the_lookups_of_a_scanner_are_part_of_its_scan(find, random):
    lookups = repeated(random, START + np.arange(3), 53, target=VICTIM)
    [incident] = find(lookups, attacks.port_scan(random, START + 5, HOST, SERVER))
    assert (incident.kind, incident.destination) == ("port-scan", SERVER)


def test_a_server_that_fails_now_and_then_is_not_dead(find, random):
    times = START + random.uniform(0, 8 * HOUR, 900)
    answered = random.random(900) < 0.9
    assert not find(connections(random, times, HOST, SERVER, 443, 900, 900, 1, answered, "flaky"))


@pytest.mark.parametrize("count", [50, 1000, 20_000])
def test_random_arrivals_are_no_beacon_at_any_rate(find, random, count):
    assert "beacon" not in kinds(find(repeated(random, START + random.uniform(0, DAY, count), 443)))


def test_many_clients_that_log_in_once_are_no_guessing(find, random):
    clients = inside(1000 + np.arange(400))
    logins = repeated(random, START + random.uniform(0, 6 * HOUR, 400), 22, source=clients)
    assert not find(logins)


def test_sources_in_step_are_one_incident(find, random):
    bots = [f"203.0.113.{n}" for n in range(20, 28)]
    [incident] = find(*(attacks.password_guessing(random, START, bot, VICTIM) for bot in bots))
    assert (incident.kind, incident.source) == ("password-guessing", "8 hosts")


def test_a_flood_hides_no_other_attack_on_its_victim(find, random):
    found = find(
        attacks.flood(random, START, VICTIM, 22, 5000, 600),
        attacks.password_guessing(random, START + 60, HOST, VICTIM, attempts=100),
        attacks.upload(random, START + 60, OTHER, VICTIM, 22, 1e9, pieces=1, hours=0),
    )
    assert kinds(found) == ["flood", "password-guessing", "upload"]


def test_scattered_alerts_make_no_incident_and_a_burst_makes_one(habits, quiet, flagged, random):
    burst = repeated(random, START + random.uniform(0, 60, 100), 443)
    log = as_log([quiet, burst])
    tracker = Tracker(habits)
    tracker.add(read(log), flagged((log["label"] != "normal") | (random.random(len(log)) < 0.02)))
    [incident] = [found for found in tracker.ranked() if found.kind == "flow-alerts"]
    assert (incident.source, incident.destination, incident.alerts) == (HOST, SERVER, 100)


@pytest.mark.parametrize("name", ["fast scan", "jitter", "whole", "long"])
def test_what_a_conversation_did_in_the_baseline_is_usual_for_it_alone(
    find, baseline, random, name
):
    kind, attack = ATTACKS[name]
    known = attack(random).assign(label="normal")
    habits = learn(read(as_log([baseline, known.assign(time=known["time"] - pd.Timedelta("24h"))])))
    again = attack(random)
    assert find(again, habits=habits) == []
    elsewhere = again.assign(src_ip=OTHER)
    assert kinds(find(elsewhere, habits=habits)) == [kind]


def test_a_known_backup_is_an_incident_when_it_grows_tenfold(find, baseline, random):
    backup = attacks.upload(random, HOUR, HOST, SERVER, size=1e9).assign(label="normal")
    habits = learn(read(as_log([baseline, backup])))
    [incident] = find(attacks.upload(random, START, HOST, SERVER, size=1e10), habits=habits)
    assert re.search(r"up to about 1,0\d\d MB in the baseline", incident.reason)


@pytest.mark.parametrize("scanners", [1, 3, 7])
def test_scanners_in_the_baseline_hide_no_other_scan(find, baseline, random, scanners):
    scans = [attacks.port_scan(random, 20 * HOUR, f"10.9.0.{n}", VICTIM) for n in range(scanners)]
    habits = learn(read(as_log([baseline, *scans]).drop(columns="label")))
    scan = attacks.port_scan(random, START, HOST, VICTIM, ports=20)
    assert kinds(find(scan, habits=habits)) == ["port-scan"]


def test_the_new_timers_of_one_host_in_the_baseline_hide_no_beacon(find, baseline, random):
    timers = [
        attacks.beacon(random, 17 * HOUR, OTHER, server, 8000 + n, hours=6)
        for n, server in enumerate(SERVERS[:12])
    ]
    habits = learn(read(as_log([baseline, *timers]).drop(columns="label")))
    beacon = attacks.beacon(random, START, HOST, SERVER, hours=3)
    assert kinds(find(beacon, habits=habits)) == ["beacon"]


def test_allowed_scanners_in_the_baseline_do_not_raise_what_is_usual(find, baseline, random):
    scans = [attacks.port_scan(random, 20 * HOUR, f"10.9.0.{n}", VICTIM) for n in range(1, 13)]
    flows = read(as_log([baseline, *scans]).drop(columns="label"))
    scan = attacks.port_scan(random, START, HOST, VICTIM, ports=100)
    assert find(scan, habits=learn(flows)) == []
    assert kinds(find(scan, habits=learn(flows, AllowList(["10.9.0.0/24"])))) == ["port-scan"]


def test_guessing_after_a_scan_of_the_same_host_keeps_its_own_flows(find, random):
    found = find(
        attacks.port_scan(random, START, HOST, VICTIM, ports=500),
        attacks.password_guessing(random, START + 60, HOST, VICTIM, attempts=200, gap=2),
        alerts=lambda log: log["label"] != "normal",
    )
    flows = {incident.kind: incident.flows for incident in found}
    assert flows == pytest.approx({"port-scan": 500, "password-guessing": 200}, abs=2)


def test_an_allow_list_hides_an_incident_only_if_little_of_it_is_left(random):
    scans = [attacks.port_scan(random, START, host, VICTIM) for host in (HOST, OTHER)]

    def allow(kind, ends):
        return (ends["src_ip"].to_numpy() == HOST) | (ends["dest_port"].to_numpy() < 5000)

    tracker = Tracker(allow=allow)
    tracker.add(read(as_log(scans)))
    assert [incident.source for incident in tracker.ranked()] == [OTHER]
    assert tracker.hidden == 1


def test_a_network_that_has_changed_gives_a_short_list(habits, random):
    starts = START + 600 * np.arange(60)
    scans = [
        attacks.port_scan(random, at, f"10.7.0.{n}", VICTIM, 20) for n, at in enumerate(starts)
    ]
    tracker = Tracker(habits)
    tracker.add(read(as_log(scans)))
    assert kinds(tracker.ranked()) == ["port-scan"] * 5
    assert tracker.unlisted == 55


def test_false_incidents_stay_near_the_budget():
    false = 0
    for seed in range(6):
        tracker = Tracker(learn(read(simulate_network(10, attacks=False, seed=seed))))
        tracker.add(read(simulate_network(10, 2, attacks=False, seed=seed, first_day=1)))
        false += len(tracker.ranked())
    assert BUDGET / 4 < false / 12 < 1.5 * BUDGET
