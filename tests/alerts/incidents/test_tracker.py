"""The stream: how it is cut, wrong times, news, memory, and flows that cannot be followed."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxids import InputError
from jaxids.alerts.incidents import Tracker, evidence, ordering, suspects, tracker, untimed
from jaxids.behaviour import memory, watcher
from jaxids.behaviour.allow import AllowList
from jaxids.data import read
from jaxids.data.simulator import attacks, simulate_network
from jaxids.data.simulator.connections import DAY, HOUR, as_log, connections, inside

HOST, VICTIM, SERVER = "10.0.0.11", "10.0.0.2", "203.0.113.9"


@pytest.fixture(scope="module")
def attacked():
    return read(simulate_network(hosts=4, first_day=1))


@pytest.fixture(scope="module")
def little_memory():
    """Limits so low that a few thousand flows pass them all."""
    begin = memory.Memory.__init__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory.Memory, "__init__", lambda self, _, *names: begin(self, 600, *names))
        patch.setattr(watcher, "BLOCK_ROWS", 1000)
        patch.setattr(tracker, "BLOCK_ROWS", 1000)
        patch.setattr(ordering, "BLOCK_ROWS", 1000)
        patch.setattr(evidence, "MOST_OLD_FLOWS", 1500)
        patch.setattr(suspects, "MOST_PEAKS", 10)
        yield


@pytest.mark.parametrize("has_baseline", [True, False])
def test_cutting_a_stream_and_asking_for_news_change_nothing(
    attacked, habits, flagged, little_memory, has_baseline
):
    is_alert = (attacked.labels == "password-guessing") | (attacked.rows % 50 == 0)

    def run(cuts):
        found, told = Tracker(habits if has_baseline else None), {}
        for start, end in pairwise([0, *sorted(cuts), len(attacked)]):
            found.add(attacked.take(slice(start, end)), flagged(is_alert[start:end]))
            for incident in (
                found.news(final=end == len(attacked)) if end % 2 or end == len(attacked) else ()
            ):
                told[incident.id] = incident
        assert all(told[incident.id] == incident for incident in found.ranked())
        return found.ranked()

    whole = run([])
    assert {incident.kind for incident in whole} >= set(attacked.labels) - {"normal"}

    @settings(max_examples=6, deadline=None)
    @given(st.lists(st.integers(0, len(attacked) - 1), min_size=1, max_size=8))
    def check(cuts):
        assert run(cuts) == whole

    check()


ORDERS = {
    "shuffled": lambda log: log.sample(frac=1, random_state=0),
    "newest first": lambda log: log[::-1],
    "by size": lambda log: log.sort_values("bytes_sent", kind="stable"),
    "by host": lambda log: log.sort_values("src_ip", kind="stable"),
    "by label": lambda log: log.sort_values("label", kind="stable"),
    "two files that overlap": lambda log: pd.concat([log[::2], log[1::2]]),
}


@pytest.mark.parametrize("order", ORDERS)
def test_the_order_of_a_log_loses_no_attack(habits, order):
    log = simulate_network(hosts=4, first_day=1)
    labels, flows, found = log.set_index("uid")["label"], read(ORDERS[order](log)), Tracker(habits)
    for start, end in pairwise([0, 5, 1500, 4000, len(log)]):
        found.add(flows.take(slice(start, end)))
        found.news()
    listed = [(labels[incident.examples[0]], incident.kind) for incident in found.ranked()]
    attacks = sorted(pair for pair in listed if pair[0] != "normal")
    assert attacks == sorted((kind, kind) for kind in set(labels) - {"normal"})
    assert len(listed) <= len(attacks) + 2


def test_a_shuffled_log_of_many_blocks_gives_the_same_incidents(attacked, habits, little_memory):
    def run(flows):
        found = Tracker(habits)
        for start in range(0, len(flows), 3000):
            found.add(flows.take(slice(start, start + 3000)))
        return [(i.kind, i.severity, i.source, i.flows, i.reason) for i in found.ranked()]

    shuffled = attacked.take(np.random.default_rng(0).permutation(len(attacked)))
    assert run(shuffled) == run(attacked)


def test_disorder_that_begins_late_is_sorted_and_holds_up_no_later_news(
    quiet, habits, random, monkeypatch
):
    monkeypatch.setattr(tracker, "CHECKED_AT", (512,))
    monkeypatch.setattr(ordering, "STRETCH", 256)
    monkeypatch.setattr(ordering, "_SAMPLE", 256)
    attacked = simulate_network(hosts=4, first_day=2)
    scan = attacks.port_scan(random, 3 * DAY + 20 * HOUR, HOST, "10.0.0.77", ports=100)
    later = as_log(
        [simulate_network(hosts=4, attacks=False, first_day=3).drop(columns="uid"), scan]
    )
    days = [as_log([quiet]), ORDERS["shuffled"](attacked), later]
    log = pd.concat(days).assign(uid=lambda log: [f"C{n}" for n in range(len(log))])
    labels, flows = log.set_index("uid")["label"], read(log)

    def run(step):
        found = Tracker(habits)
        for start in range(0, len(flows), step):
            found.add(flows.take(slice(start, start + step)))
        return found.news(), found.ranked()

    news, ranked = run(len(flows))
    assert "10.0.0.77" in [incident.destination for incident in news]
    listed = {(labels[incident.examples[0]], incident.kind) for incident in ranked}
    assert listed >= {(kind, kind) for kind in set(labels) - {"normal"}}
    beacon = next(incident for incident in ranked if labels[incident.examples[0]] == "beacon")
    assert re.search("every (59|60|61) s", beacon.reason)  # the median of gaps with jitter
    assert run(1000)[1] == ranked


def test_a_long_flood_of_new_sources_hides_nothing_and_keeps_its_total(random, little_memory):
    flood = attacks.flood(random, 0, VICTIM, sources=30_000, seconds=2 * HOUR)
    beacon = attacks.beacon(random, 0, HOST, SERVER, period=30, hours=2)
    scan = attacks.port_scan(random, 0, "203.0.113.5", "10.0.0.9", ports=100, gap=60)
    found = Tracker()
    found.add(read(as_log([flood, beacon, scan])))
    flows = {incident.kind: incident.flows for incident in found.ranked()}
    assert flows == pytest.approx({"flood": 30_000, "beacon": 240, "port-scan": 100}, rel=0.05)
    assert len(found._evidence.of(found._serious())) < 8000


@pytest.mark.parametrize("wild", ["1970-01-01", "2106-02-07", None])
def test_a_wild_time_changes_no_other_incident(find, random, wild):
    def spoil(log):
        log.loc[log.index[::500], "time"] = pd.Timestamp(wild)
        return log

    added = (
        attacks.beacon(random, DAY, HOST, SERVER),
        attacks.port_scan(random, DAY, HOST, VICTIM, ports=200, gap=200),
    )
    found = find(*added, export=spoil)
    assert sorted(incident.kind for incident in found) == ["beacon", "port-scan"]
    assert all(incident.first[:10] == incident.last[:10] == "2024-03-05" for incident in found)


def test_an_incident_is_news_when_it_opens_and_when_it_grows_worse(habits, random):
    scan, found = read(as_log([attacks.port_scan(random, DAY, HOST, VICTIM)])), Tracker(habits)
    news = []
    for start, end in pairwise([0, 5, 20, 21, 500, 501]):
        found.add(scan.take(slice(start, end)))
        news.append(found.news())
    assert [[incident.flows for incident in some] for some in news] == [[], [20], [], [500], []]
    [last] = found.news(final=True)
    assert (last.id, last.flows) == (news[1][0].id, 501)


def test_an_incident_names_those_that_it_has_taken_in(habits, random):
    targets, ports = np.tile(inside(500 + np.arange(50)), 30), np.arange(1, 31).repeat(50)
    times = DAY + np.arange(1500.0)
    sweeps = read(as_log([connections(random, times, HOST, targets, ports, answered=False)]))
    found, still_open = Tracker(habits), set()
    for start in range(0, 1500, 100):
        found.add(sweeps.take(slice(start, start + 100)))
        for incident in found.news():
            still_open = still_open - set(incident.replaces) | {incident.id}
    assert still_open == {incident.id for incident in found.ranked()}


def test_times_compare_as_times(flagged):
    times = ["7/7/2017 9:58", "7/7/2017 10:02", "7/7/2017 13:00"]
    log = pd.DataFrame({"time": times, "src_ip": HOST, "dest_ip": VICTIM, "bytes": [1, 2, 3]})
    found = Tracker()
    found.add(read(log), flagged([True] * 3))
    assert found.news() == []  # more flows may yet show these alerts to be scattered
    [incident] = found.ranked()
    assert (incident.first[11:16], incident.last[11:16]) == ("09:58", "13:00")


def grouped(alerts, part=7):
    log = pd.DataFrame(alerts).assign(bytes=1)
    flows, found = read(log.drop(columns="family")), Tracker()
    for start in range(0, len(log), part):
        family = pa.array(log["family"][start : start + part])
        rows = np.arange(len(family))
        found.add(
            flows.take(slice(start, start + part)),
            pa.table({"position": rows, "family": family, "score": rows / 2}),
        )
    return [(i.source, i.destination, i.ports, i.family, i.alerts) for i in found.ranked()]


def alert(source, destination, port, family="scan"):
    return {"src_ip": source, "dest_ip": destination, "dest_port": port, "family": family}


def test_without_times_a_scan_a_sweep_and_a_flood_are_one_incident_each():
    scan = [alert(HOST, VICTIM, n, "scan" if n % 9 else "flood") for n in range(100)]
    flood = [alert(f"10.1.0.{n % 40}", VICTIM, 80, "flood") for n in range(120)]
    sweep = [alert(SERVER, f"10.2.0.{n}", 22) for n in range(30)]
    assert grouped(scan + flood + sweep) == [
        ("40 hosts", VICTIM, "80", "flood", 120),
        (HOST, VICTIM, "100 ports", "scan", 100),
        (SERVER, "30 hosts", "22", "scan", 30),
    ]


def test_without_addresses_alerts_are_grouped_by_family():
    found = grouped([{"family": name} for name in ["DoS", "Probe", "DoS"]])
    assert found == [(None, None, None, "DoS", 2), (None, None, None, "Probe", 1)]
    assert grouped([{"family": "DoS"}]) == [(None, None, None, "DoS", 1)]


def test_without_times_scattered_alerts_in_a_long_log_make_no_incident():
    scattered = [alert(f"10.1.0.{n}", f"10.2.0.{n}", 80) for n in range(40)]
    found = grouped(scattered + [alert(HOST, VICTIM, 80)] * 6)
    assert found == [(HOST, VICTIM, "80", "scan", 6)]


def test_without_times_an_allow_list_hides_a_group(flagged):
    log = pd.DataFrame([alert(HOST, VICTIM, 80)] * 6 + [alert(SERVER, VICTIM, None)] * 6)
    found = Tracker(allow=AllowList(["port 80"]))
    found.add(read(log.drop(columns="family").assign(bytes=1)), flagged([True] * 12))
    assert [(each.source, each.ports) for each in found.ranked()] == [(SERVER, None)]
    assert found.hidden == 1


def test_without_times_a_large_group_outlasts_many_forged_sources(monkeypatch):
    monkeypatch.setattr(untimed, "MOST_GROUPS", 20)
    forged = [alert(f"10.1.0.{n}", f"10.2.0.{n}", 80) for n in range(200)]
    found = grouped([alert(HOST, VICTIM, 80)] * 20 + forged)
    assert found[0] == (HOST, VICTIM, "80", "scan", 20)
    assert len(found) <= 20


@pytest.mark.parametrize("budget", [0, -1, float("nan"), float("inf")])
def test_a_budget_must_be_a_positive_number(budget):
    with pytest.raises(InputError, match="budget"):
        Tracker(budget=budget)
