import json
from dataclasses import replace
from datetime import datetime
from html.parser import HTMLParser

import pytest

from jaxids import InputError
from jaxids.alerts.findings import Findings
from jaxids.alerts.incidents import Incident, Timeline
from jaxids.alerts.output.events import event
from jaxids.behaviour.allow import AllowList

ODD = "<script>x</script>\x1b[2J\u202e"
BEACON = Incident(
    id="1",
    kind="beacon",
    severity=4.2,
    source="10.0.0.5",
    destination="192.0.2.7",
    ports="443",
    start=1700000000.0,
    end=1700003600.0,
    reason="61 connections, every 60 s",
    examples=("CaB1",),
    flows=61,
    alerts=0,
    family=None,
    score=None,
    timeline=Timeline(1700000000.0, 1200.0, (20, 0, 41)),
)
SCAN = replace(BEACON, kind="host-scan", severity=0.5, destination="254 hosts", ports="2 ports")
STRANGE = replace(BEACON, source=ODD, reason=ODD, examples=(ODD,), alerts=1, family=ODD)
BARE = replace(
    SCAN, **dict.fromkeys(["source", "destination", "ports", "start", "end", "timeline"])
)


def findings(*incidents):
    return Findings(list(incidents), 1000, 10, 3.0, True, 2, 1, (), [])


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert all(value[0] == "#" for name, value in attributes if name in ("href", "src"))

    def handle_data(self, text):
        self.texts.append(text)


def test_an_event_has_an_address_or_port_only_where_there_is_one():
    beacon, scan, bare = map(event, (BEACON, SCAN, BARE))
    assert [beacon[key] for key in ("src_ip", "dest_ip", "dest_port")] == [
        "10.0.0.5",
        "192.0.2.7",
        443,
    ]
    assert beacon["timestamp"] == "2023-11-14T23:13:20.000000+0000"
    assert scan.keys() == {"timestamp", "event_type", "src_ip", "alert", "incident"}
    assert (beacon["alert"]["severity"], scan["alert"]["severity"]) == (1, 3)
    assert beacon["alert"]["signature_id"] != scan["alert"]["signature_id"]
    assert datetime.fromisoformat(bare["timestamp"]).tzinfo


def test_the_listing_is_short_and_safe_for_a_terminal():
    lines = str(findings(BEACON, STRANGE, BARE, *[SCAN] * 30)).splitlines()
    assert lines[:5] == [
        "Flows: 1,000. Alerts: 10. Incidents: 33.",
        "",
        " 1. beacon  10.0.0.5 -> 192.0.2.7, port 443  (severity 4.2)",
        "    61 connections, every 60 s",
        "    2023-11-14 22:13:20 to 23:13:20 UTC; 61 flows, such as CaB1",
    ]
    assert all(line.isprintable() and len(line) <= 100 for line in lines)
    assert "13 less serious" in " ".join(lines)
    assert "hid 2 incidents and 1 flow alert." in " ".join(lines)


def test_the_report_has_a_timeline_for_each_and_keeps_text_as_text(tmp_path):
    findings(BEACON, SCAN, STRANGE, BARE).write_report(tmp_path / "a.html")
    page = Page(tmp_path / "a.html")
    assert (page.tags.count("article"), page.tags.count("figure")) == (4, 3)
    assert "script" not in page.tags and "<script>x</script>\\x1b[2J\\u202e" in page.texts
    rules = ["beacon from 10.0.0.5 to 192.0.2.7 port 443", "host-scan from 10.0.0.5"]
    assert set(AllowList(rules).lines) <= set(page.texts)


def test_a_report_replaces_only_a_report(tmp_path):
    for _ in range(2):
        findings().write_report(tmp_path / "a.html")
    (tmp_path / "a.html").write_text("<!DOCTYPE html>\nmine")
    with pytest.raises(InputError, match="already exists"):
        findings().write_report(tmp_path / "a.html")


def test_python_writes_the_same_events_and_a_table_of_none_has_its_columns(tmp_path):
    for _ in range(2):
        findings(BEACON, SCAN).write_incidents(tmp_path / "a.jsonl")
    written = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert [line["incident"]["kind"] for line in written] == ["beacon", "host-scan"]
    assert list(findings().frame()) == list(findings(BEACON).frame()) == list(BEACON.as_dict())
