"""Findings in words, for a terminal and for the report."""

import textwrap
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from jaxids.alerts.incidents import Incident
from jaxids.alerts.incidents.incident import counted
from jaxids.errors import printable

if TYPE_CHECKING:
    from jaxids.alerts.findings import Findings

INCIDENTS_SHOWN = 20
_LONGEST_ADDRESS = 45


def lines(findings: Findings, width: int = 100) -> Iterator[str]:
    """The totals, the most serious incidents, and what is to be said about them."""
    yield totals(findings)
    for rank, incident in enumerate(findings.incidents[:INCIDENTS_SHOWN], 1):
        yield ""
        yield f"{rank:>2}. {headline(incident)}"
        for text in (incident.reason, details(incident)):
            yield from textwrap.wrap(
                printable(text), width, initial_indent="    ", subsequent_indent="    "
            )
    after = remarks(findings)
    if (rest := len(findings.incidents) - INCIDENTS_SHOWN) > 0:
        after.insert(0, f"{rest:,} less serious ones are not shown; see --report or --json.")
    if after:
        yield ""
        yield from textwrap.wrap(" ".join(after), width, break_on_hyphens=False)


def totals(findings: Findings) -> str:
    parts = [f"Flows: {findings.rows:,}."]
    if findings.alert_count is not None:
        parts.append(f"Alerts: {findings.alert_count:,}.")
    if findings.budget is not None:
        parts.append(f"Incidents: {len(findings.incidents):,}.")
    return " ".join(parts)


def remarks(findings: Findings) -> list[str]:
    """Sentences on how the list came about."""
    said = []
    if not findings.is_complete:
        said.append("The run was cut short, so these are not all of the flows.")
    if findings.allowed_incidents or findings.allowed_alerts:
        hidden = [counted(findings.allowed_incidents, "incident")]
        if findings.alert_count is not None:
            hidden.append(counted(findings.allowed_alerts, "flow alert"))
        said.append(f"The allow list hid {' and '.join(hidden)}.")
    if findings.unlisted:
        said.append(f"Left off, as their kind had many in one day: {findings.unlisted:,} more.")
    if findings.unfollowed:
        said.append(
            f"Behaviour such as a scan cannot be seen in {counted(findings.unfollowed, 'flow')} "
            "without addresses or a readable time."
        )
    is_followed = findings.budget is not None and findings.unfollowed < findings.rows
    if is_followed and not findings.has_baseline:
        said.append("With no habits learnt, hosts were compared with each other.")
        if findings.alert_count is not None:
            said.append("Train the detector again on a log with addresses and times to learn them.")
    if findings.incidents:
        said.append(
            "Severity 0 is what normal traffic does once a day, 1 once in ten days, and so on. "
            f"The budget is {findings.budget:g} false incidents a day."
        )
    elif is_followed:
        said.append(f"A budget above {findings.budget:g} false incidents a day may show some.")
    return said


def headline(incident: Incident) -> str:
    """Such as "beacon  10.0.0.5 -> 192.0.2.7, port 443  (severity 4.2)"."""
    parts = [incident.kind, parties(incident), f"(severity {incident.severity:.1f})"]
    return printable("  ".join(filter(None, parts)))


def parties(incident: Incident) -> str:
    parts = []
    if incident.source or incident.destination:
        ends = ((end or "?")[:_LONGEST_ADDRESS] for end in (incident.source, incident.destination))
        parts.append(" -> ".join(ends))
    if incident.ports:
        parts.append(f"port {incident.ports}" if incident.ports.isdecimal() else incident.ports)
    return ", ".join(parts)


def details(incident: Incident) -> str:
    flows = counted(incident.flows, "flow")
    if incident.examples:
        flows += f", such as {incident.examples[0]}"
    return "; ".join(filter(None, [period(incident.start, incident.end), flows]))


def period(start: float | None, end: float | None) -> str:
    """Such as "2024-03-04 09:00:12 to 17:30:00 UTC"."""
    if start is None or end is None:
        return ""
    first, last = moment(start), moment(end)
    if first == last:
        return f"{first} UTC"
    return f"{first} to {last.removeprefix(first[:11])} UTC"


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")
