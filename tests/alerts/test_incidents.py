import pyarrow as pa

from jaxids.alerts.incidents import released as incidents
from jaxids.alerts.incidents.released import Incident, Incidents
from jaxids.alerts.table import COLUMNS


def alert(source, destination, port, family="scan", second=0):
    ends = {"src_ip": source, "dest_ip": destination, "dest_port": port}
    return ends | {"family": family, "score": second / 4, "timestamp": f"08:00:{second:02}"}


def grouped(alerts, batch=7):
    found = Incidents()
    for start in range(0, len(alerts), batch):
        found.add(pa.Table.from_pylist(alerts[start : start + batch], COLUMNS))
    return found.largest(10)


def test_a_scan_a_sweep_and_a_distributed_flood_are_one_incident_each():
    scan = [alert("a", "web", n, "scan" if n % 9 else "flood", n // 2) for n in range(100)]
    flood = [alert(f"bot{n % 40}", "web", 80, "flood") for n in range(120)]
    sweep = [alert("b", f"host{n}", 22) for n in range(30)]
    assert grouped(scan + flood + sweep) == (
        [
            Incident("40 hosts", "web", "80", "flood", 120, 0, "08:00:00", "08:00:00"),
            Incident("a", "web", "100 ports", "scan", 100, 12.25, "08:00:00", "08:00:49"),
            Incident("b", "30 hosts", "22", "scan", 30, 0, "08:00:00", "08:00:00"),
        ],
        3,
    )


def test_a_single_alert_is_an_incident():
    assert grouped([alert("a", "web", 80)])[0][0].destination == "web"


def test_flows_without_addresses_are_grouped_by_family():
    found, _ = grouped([{"family": name, "score": 1} for name in ["DoS", "Probe", "DoS"]])
    assert [(i.source, i.family, i.alerts) for i in found] == [(None, "DoS", 2), (None, "Probe", 1)]


def test_the_largest_groups_survive_a_flood_of_forged_sources(monkeypatch):
    monkeypatch.setattr(incidents, "MOST_GROUPS", 10)
    forged = [alert(f"s{n}", f"d{n}", 80) for n in range(200)]
    found, count = grouped([alert("a", "web", 80)] * 9 + forged)
    assert (found[0].source, found[0].alerts, count) == ("a", 9, 10)
