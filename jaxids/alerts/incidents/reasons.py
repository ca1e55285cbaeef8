"""A group of episodes as an incident: its hosts, its times, and why it stands out, in words."""

import numpy as np

from jaxids.alerts.incidents.episodes import Episode, volume
from jaxids.alerts.incidents.evidence import example_ids
from jaxids.alerts.incidents.grouping import Group
from jaxids.alerts.incidents.incident import MOST_EXAMPLES, Incident, Timeline, counted, one_or_many
from jaxids.behaviour.rows import Rows
from jaxids.behaviour.seen import Seen
from jaxids.behaviour.table import DAY, FOLLOW_UP, HOUR, MINUTE, PAIR, SAME_CONTACT

_TIMELINE_STEPS = 48
# The units of the counts that a habit can be exceeded in.
_UNITS = {
    "ports_tried": "ports",
    "hosts_tried": "hosts",
    "sources": "sources at once",
    "logins": "connections in six hours",
    "logins_from": "connections in six hours",
    "logins_to": "connections in six hours",
    "megabytes_uploaded": "MB",
    "connections": "connections in ten minutes",
    "sustained_connections": "connections in six hours",
}


def described(group: Group, evidence: Rows, seen: Seen | None) -> Incident:
    flows = evidence.take(group.rows())
    alerts = int(flows["alerts"].sum())
    families = flows["family"].drop_null().value_counts().to_pylist()
    return Incident(
        id=group.ids[0],
        kind=group.lead.behaviour.kind,
        severity=round(float(group.severity), 2),
        source=one_or_many(flows["src_ip"][0].as_py(), _distinct(flows, "source"), "host"),
        destination=one_or_many(
            flows["dest_ip"][0].as_py(), _distinct(flows, "destination"), "host"
        ),
        ports=one_or_many(flows["dest_port"].max(), _distinct(flows, "dest_port"), "port"),
        start=float(flows["start"].min()),
        end=float(flows["end"].max()),
        reason=_reason(group, evidence, alerts, seen),
        examples=_examples(group, evidence),
        flows=int(flows["flows"].sum()),
        alerts=alerts,
        family=max(families, key=lambda found: found["counts"])["values"] if families else None,
        score=round(float(np.fmax.reduce(flows["score"])), 4) if alerts else None,
        timeline=_timeline(flows),
        parts=tuple(group.ids),
    )


def _distinct(flows: Rows, name: str) -> int:
    """How many values a column has. A row that stands for several, with a value that no other row
    has, is taken for as many values."""
    is_set = flows[name] != -1
    _, firsts, sizes = np.unique(flows[name][is_set], return_index=True, return_counts=True)
    if len(sizes) == 1:
        return 1
    return int(np.where(sizes == 1, flows["flows"][is_set][firsts], 1).sum())


def _examples(group: Group, evidence: Rows) -> tuple[str, ...]:
    """Flows from all through the behaviour that names the incident."""
    behaviour = group.lead.behaviour
    rows = group.rows(behaviour.kind)
    if len(rows) > MOST_EXAMPLES:
        so_far = volume(behaviour, evidence, rows).cumsum()
        marks = (np.arange(MOST_EXAMPLES) + 0.5) / MOST_EXAMPLES * so_far[-1]
        rows = rows[np.unique(so_far.searchsorted(marks))]
    return tuple(example_ids(evidence.take(rows)).to_pylist())


def _timeline(flows: Rows) -> Timeline:
    start = flows["start"].min()
    step = max((flows["end"].max() - start) / _TIMELINE_STEPS, 0.001)
    steps = ((flows["start"] - start) / step).astype(int).clip(max=_TIMELINE_STEPS - 1)
    counts = np.bincount(steps, flows["flows"], _TIMELINE_STEPS).astype(int)
    return Timeline(float(start), float(step), tuple(counts.tolist()))


def _reason(group: Group, evidence: Rows, alerts: int, seen: Seen | None) -> str:
    lead = group.lead
    flows = evidence.take(group.rows(lead.behaviour.kind))
    clauses = [_what(lead, flows)]
    if lead.behaviour.kind == "port-scan":  # a scan of a network tries one port on the other hosts
        clauses = [_what(lead, evidence.take(group.rows()))]
    if lead.source is not None and (sources := _distinct(flows, "source")) > 1:
        clauses = [f"{sources:,} sources in step: {clauses[0]}"]
    # A lesser behaviour may name the incident, so the one that makes it serious is told too.
    worst = max(group.episodes, key=lambda episode: episode.severity)
    if worst.behaviour.kind == "beacon" and lead.behaviour.kind != "beacon":
        clauses.append(_rhythm(evidence.take(worst.rows)))
    elif worst.behaviour.kind != lead.behaviour.kind and not worst.behaviour.is_broad:
        clauses.append(_what(worst, evidence.take(group.rows(worst.behaviour.kind))))
    if seen is not None and lead.own and lead.behaviour.name in _UNITS:
        clauses.append(f"up to about {lead.own:,.0f} {_UNITS[lead.behaviour.name]} in the baseline")
    elif seen is not None and lead.behaviour.kind != "new-service":
        is_known = seen.has(flows, PAIR, slice(None)).mean() > 0.5
        clauses.append("unlike these hosts' baseline" if is_known else "never seen in the baseline")
    if alerts and lead.behaviour.kind != "flow-alerts":
        clauses.append(counted(alerts, "flow alert"))
    return "; ".join(clauses)


def _what(episode: Episode, flows: Rows) -> str:
    """What the flows of one kind of behaviour did."""
    total = int(flows["flows"].sum())
    connections = counted(total, "connection")
    span = _duration(flows["end"].max() - flows["start"].min())
    targets = counted(_distinct(flows, "destination"), "host")
    sources = counted(_distinct(flows, "source"), "source")
    unanswered = f"{np.average(flows['failed'], weights=flows['flows']):.0%} unanswered"
    match episode.behaviour.kind:
        case "port-scan":
            ports = counted(_distinct(flows, "dest_port"), "port")
            return f"{ports} tried on {targets} in {span}, {unanswered}"
        case "host-scan":
            return f"{targets} tried in {span}, {unanswered}"
        case "flood":
            return f"{connections} from {sources} in {span}, {unanswered}"
        case "password-guessing":
            size = _size((flows["sent"].sum() + flows["received"].sum()) / total)
            origin = f" from {sources}" if episode.source is None else ""
            service = "a login service" if targets == "1 host" else f"login services of {targets}"
            return f"{connections} of about {size} each{origin} to {service} in {span}"
        case "upload":
            sent, received = _size(flows["sent"].sum()), _size(flows["received"].sum())
            return f"{sent} sent and {received} received, in {connections} over {span}"
        case "retries":
            return f"{counted(total, 'attempt')} over {span}, none answered"
        case "beacon":
            if flows["failed"].mean() > 0.5:
                return f"{connections}, {_rhythm(flows)}, {unanswered}"
            return f"{connections}, {_rhythm(flows)}"
        case "long-connection":
            longest = _duration((flows["end"] - flows["start"]).max())
            pieces = f" in {total:,} flows of up to {longest}" if total > 1 else ""
            return f"connected for {span}{pieces}, with {_size(flows['sent'].sum())} sent"
        case "new-service":
            who = "this source" if "source" in episode.behaviour.key else "this destination"
            return f"{connections} on a port or service that {who} had none on in the baseline"
        case "flow-alerts":
            return f"{counted(total, 'flow alert')} in {span}"
    return f"{connections} in {span}, {unanswered}"


def _rhythm(flows: Rows) -> str:
    """The median gap between contacts, and how far nine in ten gaps lie from it."""
    order = np.argsort(flows["start"], kind="stable")
    order = order[flows["source"][order] == flows["source"][0]]
    gaps = np.diff(flows["start"][order]) / flows["flows"][order][:-1]
    gaps = gaps[gaps >= SAME_CONTACT]
    if not len(gaps):
        return "at regular intervals"
    gaps = gaps[FOLLOW_UP * gaps >= np.minimum(np.roll(gaps, 1), np.roll(gaps, -1))]
    period = np.median(gaps)
    jitter = np.quantile(abs(gaps / period - 1), 0.9)
    if jitter > 1:
        return f"in regular stretches, typically {_duration(period)} apart"
    return f"every {_duration(period)} ± {jitter:.0%}"


def _duration(seconds: float) -> str:
    for unit, length in (("days", DAY), ("h", HOUR), ("min", MINUTE)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"


def _size(count: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:.0f} bytes"
