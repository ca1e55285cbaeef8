"""Incidents as JSON Lines in the shape of Suricata's EVE alerts."""

import ipaddress
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from jaxids.alerts.following import News
from jaxids.alerts.incidents import Incident
from jaxids.alerts.incidents.incident import iso_time
from jaxids.alerts.output.destinations import Format, Write
from jaxids.alerts.output.repeats import EarlierIncidents, json_records
from jaxids.alerts.output.writers import JSON_SUFFIXES, signature_id

_LOWEST = 3  # of Suricata's severities


def event(incident: Incident, is_withdrawn: bool = False) -> dict[str, Any]:
    """EVE's keys for an address and a port are there only where the incident has just one."""
    title, details = "incident", incident.as_dict()
    if is_withdrawn:
        title = "incident withdrawn"
        details.pop("replaces", None)
        details["withdrawn"] = True
    known = {
        "timestamp": incident.last or iso_time(time.time()),
        "event_type": "alert",
        "src_ip": address(incident.source),
        "dest_ip": address(incident.destination),
        "dest_port": port(incident.ports),
        "alert": {
            "action": "allowed",
            "gid": 1,
            "signature_id": signature_id(f"{title} {incident.kind}"),
            "rev": 1,
            "signature": f"jaxids {title}: {incident.kind}",
            "category": incident.kind,
            "severity": _LOWEST if is_withdrawn else priority(incident),
        },
        "incident": details,
    }
    return {key: value for key, value in known.items() if value is not None}


def priority(incident: Incident) -> int:
    """Suricata's severity, where 1 is the highest."""
    if incident.severity >= 2:
        return 1
    return 2 if incident.severity >= 1 else _LOWEST


def address(text: str | None) -> str | None:
    """`text` if it is one IP address, and not a count such as "12 hosts"."""
    with suppress(ValueError):
        ipaddress.ip_address(text or "")
        return text
    return None


def port(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() else None


@contextmanager
def _json_lines(sink: BinaryIO, earlier: Path | None) -> Iterator[Write]:
    def write(news: list[News]) -> None:
        for change, incident in news:
            line = event(incident, is_withdrawn=change == "withdrawn")
            sink.write(json.dumps(line, separators=(",", ":"), allow_nan=False).encode() + b"\n")

    yield write


FORMATS = dict.fromkeys(
    JSON_SUFFIXES, Format(_json_lines, earlier=lambda path: EarlierIncidents(json_records(path)))
)
