"""What an analyst reads: one incident."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

MOST_EXAMPLES = 10


class Timeline(NamedTuple):
    """An incident's flows, counted in equal steps of time.

    Attributes:
        start: Of the first step, in seconds since 1970.
        step: Its length in seconds.
        flows: How many fall in each step.

    Example:
        >>> timeline = Timeline(start=0.0, step=60.0, flows=(3, 0, 5))
        >>> timeline.start + timeline.step * len(timeline.flows)  # its end
        180.0
    """

    start: float
    step: float
    flows: tuple[int, ...]


@dataclass(frozen=True)
class Incident:
    """Flows that belong together and are unusual, such as one scan or one beacon.

    Whatever the flows do not say is None.

    Attributes:
        id: Stays the same as the incident grows, unless it joins an earlier one.
        kind: One of KINDS, such as "port-scan".
        severity: 0 is what normal traffic does once a day, 1 once in ten days, and so on.
        source: One address, or a count such as "12 hosts".
        destination: Likewise.
        ports: The destination port, or a count such as "100 ports".
        start: Of its first flow, in seconds since 1970.
        end: Of its last flow.
        reason: What the flows did, and how that compares with the baseline.
        examples: Up to ten flows, by their own ids or else as "file:row".
        flows: How many it has.
        alerts: How many of them are flow alerts.
        family: The commonest family of those alerts.
        score: Their highest score.
        timeline: Its flows over time.
        parts: Every id that it may have had.
        replaces: In `Tracker.news`, the ids of earlier news that it has taken in.

    Example:
        >>> worst = jaxids.hunt(jaxids.simulate_network(hosts=3)).incidents[0]
        >>> line = f"{worst.kind} by {worst.source}: {worst.reason}"
    """

    id: str
    kind: str
    severity: float
    source: str | None
    destination: str | None
    ports: str | None
    start: float | None
    end: float | None
    reason: str
    examples: tuple[str, ...]
    flows: int
    alerts: int
    family: str | None
    score: float | None
    timeline: Timeline | None
    parts: tuple[str, ...] = field(default=(), repr=False)
    replaces: tuple[str, ...] = field(default=(), compare=False)

    @property
    def first(self) -> str | None:
        """`start` in ISO 8601."""
        return iso_time(self.start)

    @property
    def last(self) -> str | None:
        """`end` in ISO 8601."""
        return iso_time(self.end)

    def as_dict(self) -> dict[str, Any]:
        """The fields that are written as JSON."""
        names = (*FIELDS, "replaces") if self.replaces else FIELDS
        return {name: getattr(self, name) for name in names}


FIELDS = (
    *("id", "kind", "severity", "source", "destination", "ports", "first", "last", "reason"),
    *("examples", "flows", "alerts", "family", "score"),
)


def iso_time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f%z")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def one_or_many(value: object, count: int, noun: str) -> str | None:
    """`value` if it is the only one, and else how many there are."""
    if count > 1:
        return counted(count, noun)
    return str(value) if count else None
