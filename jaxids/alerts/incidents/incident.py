"""What an analyst reads: one incident."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

MOST_EXAMPLES = 10


class Timeline(NamedTuple):
    """An incident's flows, counted in equal steps of time."""

    start: float  # seconds since 1970
    step: float  # seconds
    flows: tuple[int, ...]


@dataclass(frozen=True)
class Incident:
    """Flows that belong together and are unusual, such as one scan or one beacon.

    `source`, `destination` and `ports` are each one value, or a count such as "100 ports".
    Whatever the flows do not say is None.
    """

    id: str  # stays the same as the incident grows, unless it joins an earlier one
    kind: str  # one of KINDS
    severity: float  # 0 is what normal traffic does once a day, 1 once in ten days, and so on
    source: str | None
    destination: str | None
    ports: str | None
    start: float | None  # of its first and last flow, in seconds since 1970
    end: float | None
    reason: str
    examples: tuple[str, ...]  # up to ten flows, by their own ids or else as "file:row"
    flows: int
    alerts: int  # how many of its flows are flow alerts,
    family: str | None  # their commonest family
    score: float | None  # and their highest score
    timeline: Timeline | None
    parts: tuple[str, ...] = field(default=(), repr=False)  # every id that it may have had
    replaces: tuple[str, ...] = field(default=(), compare=False)  # only in `Tracker.news`

    @property
    def first(self) -> str | None:
        """`start` in ISO 8601."""
        return _written(self.start)

    @property
    def last(self) -> str | None:
        """`end` in ISO 8601."""
        return _written(self.end)

    def as_dict(self) -> dict[str, Any]:
        """The fields that are written as JSON."""
        names = (*FIELDS, "replaces") if self.replaces else FIELDS
        return {name: getattr(self, name) for name in names}


FIELDS = (
    *("id", "kind", "severity", "source", "destination", "ports", "first", "last", "reason"),
    *("examples", "flows", "alerts", "family", "score"),
)


def _written(seconds: float | None) -> str | None:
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
