"""The incident report: one HTML page that needs no other file and runs no script."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from jaxids import __version__
from jaxids.alerts.incidents import Incident, Timeline
from jaxids.alerts.output import destinations, events, listing
from jaxids.behaviour import KINDS
from jaxids.errors import printable
from jaxids.outputs import REPORT_START

if TYPE_CHECKING:
    from jaxids.alerts.findings import Findings

INCIDENTS_SHOWN = 200


class _Bar(NamedTuple):
    """A stretch of time, in percent of its picture."""

    left: float
    width: float
    height: float = 100
    title: str = ""


def page(findings: Findings, sources: Sequence[str] = ()) -> str:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=printable,
    )
    template = resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    shown = findings.incidents[:INCIDENTS_SHOWN]
    times = [time for one in shown for time in (one.start, one.end) if time is not None]
    start, end = min(times, default=None), max(times, default=None)
    return REPORT_START + environment.from_string(template).render(
        findings=findings,
        incidents=shown,
        sources=sources,
        start=start,
        end=end,
        kinds=KINDS,
        version=__version__,
        listing=listing,
        priority=events.priority,
        extent=_extent,
        bars=_bars,
        duration=_duration,
        allow_rule=_allow_rule,
    )


def _extent(incident: Incident, start: float, end: float) -> _Bar | None:
    """Where the incident lies between `start` and `end`."""
    if incident.start is None or incident.end is None:
        return None
    scale = 100 / max(end - start, 1)
    return _Bar((incident.start - start) * scale, (incident.end - incident.start) * scale)


def _bars(timeline: Timeline) -> list[_Bar]:
    width, most = 100 / len(timeline.flows), max(timeline.flows)
    return [
        _Bar(
            left=step * width,
            width=width,
            height=100 * flows / most,
            title=f"{listing.moment(timeline.start + step * timeline.step)}: {flows:,}",
        )
        for step, flows in enumerate(timeline.flows)
        if flows
    ]


def _duration(seconds: float) -> str:
    for unit, size in [("h", 3600), ("min", 60)]:
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def _allow_rule(incident: Incident) -> str | None:
    """The narrowest line of an allow list that would hide this incident."""
    parts = {
        "from": events.address(incident.source),
        "to": events.address(incident.destination),
        "port": events.port(incident.ports),
    }
    if not (parts["from"] or parts["to"]):
        return None
    known = (f"{word} {value}" for word, value in parts.items() if value is not None)
    return " ".join([incident.kind, *known])


@contextmanager
def _html(sink: BinaryIO, earlier: Path | None) -> Iterator[destinations.Write]:
    def write(text: str) -> None:
        sink.write(text.encode())

    yield write


FORMATS = dict.fromkeys([".html", ".htm"], destinations.Format(_html, is_lines=False))
