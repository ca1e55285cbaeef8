"""`jaxids detect`."""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxids.cli import options
from jaxids.cli.output import note, print_json, print_table, say
from jaxids.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from jaxids.alerts.detection import Detection
    from jaxids.alerts.incidents import Incident

INCIDENTS_SHOWN = 20
INCIDENTS_IN_JSON = 200
SHIFTS_SHOWN = 8


def detect(
    detector: options.DetectorFolder,
    data: options.Data,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write alerts here: .jsonl, .csv or .parquet."),
    ] = None,
    every_row: Annotated[
        bool, typer.Option("--all", help="Write every row's score, not only the alerts.")
    ] = False,
    reasons: Annotated[
        int, typer.Option(min=0, max=10, metavar="N", help="Reasons for each alert; 0 is fastest.")
    ] = 3,
    as_json: Annotated[bool, typer.Option("--json", help="Print the totals as JSON.")] = False,
) -> None:
    """Find attacks in flows.

    A terminal shows incidents. Alerts go to --out, or as JSON Lines to a redirected output.
    """
    import jaxids
    from jaxids.alerts.detection import Detection
    from jaxids.alerts.writers import writing
    from jaxids.data.formats.sources import is_live

    if out and out.exists() and any(Path(p).exists() and out.samefile(p) for p in data):
        raise InputError(f"{out} is one of the inputs; choose another name for the alerts")
    to_stdout = str(out) == "-" or (not (out or as_json) and (every_row or not sys.stdout.isatty()))
    jaxids.cache_compilations()
    run = Detection(jaxids.load(detector))
    announce = _Announcer() if is_live(data) and not (to_stdout or as_json) else None
    with writing(None if to_stdout else out) if to_stdout or out else nullcontext() as write:
        try:
            for table in run.tables(data, every_row, reasons if write else 0):
                if write:
                    write(table)
                if announce:
                    announce(table)
        except KeyboardInterrupt:
            if not is_live(data):  # an endless pipe has no other end, so its alerts are kept
                raise
    _note_doubts(run)
    with redirect_stdout(sys.stderr) if to_stdout else nullcontext():
        _print_totals(run, as_json)


class _Announcer:
    """Says at once when a source raises its first alert."""

    def __init__(self) -> None:
        self.known: set[str] = set()

    def __call__(self, table: "pa.Table") -> None:
        from jaxids.alerts.incidents import MOST_GROUPS

        alerts = table.filter(table["alert"]).select(["src_ip", "dest_ip", "family", "row"])
        for source, destination, family, row in zip(*alerts.to_pydict().values(), strict=True):
            if (source or family) not in self.known and len(self.known) < MOST_GROUPS:
                self.known.add(source or family)
                ends = f" from {source} to {destination}" if source else ""
                say(f"new: {family}{ends}, at row {row:,}")
        sys.stdout.flush()


def _note_doubts(run: "Detection") -> None:
    for skipped in run.skipped:
        note(skipped)
    if shifted := run.shift.columns():
        note(
            f"{len(shifted)} of {len(run.detector.features)} columns have shifted far from normal "
            "training traffic. Attacks do that, but so does another network or meter version:"
        )
        for column in shifted[:SHIFTS_SHOWN]:
            note(f"  {column.column}: {column.now} (usually {column.usual})")


def _print_totals(run: "Detection", as_json: bool) -> None:
    incidents, count = run.incidents.largest(INCIDENTS_IN_JSON if as_json else INCIDENTS_SHOWN)
    if as_json:
        return print_json(
            {
                "rows": run.rows,
                "alerts": run.alerts,
                "skipped": sum(record.count for record in run.skipped),
                "shifted": [vars(column) for column in run.shift.columns()],
                "incident_count": count,
                "incidents": [vars(incident) for incident in incidents],
            }
        )
    say(f"Flows: {run.rows:,}. Alerts: {run.alerts:,}. Incidents: {count:,}.")
    if incidents:
        titles = ("source", "destination", "port", "family", "first", "last", "alerts", "top score")
        print_table(titles, map(_row, incidents), text=6)
    if rest := run.alerts - sum(incident.alerts for incident in incidents):
        say(f"{rest:,} more alerts are in smaller incidents.")


def _row(incident: "Incident") -> list[str]:
    first, last = (time and time[:19].replace("T", " ") for time in (incident.first, incident.last))
    if first and last and first[:11] == last[:11] and len(last) == 19:
        last = last[11:]  # the same day
    texts = incident.source, incident.destination, incident.ports, incident.family, first, last
    return [
        *((text or "-")[:45] for text in texts),
        f"{incident.alerts:,}",
        f"{incident.score:.3g}",
    ]
