"""What `detect` and `hunt` share: options, and a run that keeps its results however it ends."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from jaxids.cli.output import note, print_json, say
from jaxids.cli.signals import uninterrupted
from jaxids.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from jaxids.alerts.detection import Detection
    from jaxids.alerts.findings import Findings
    from jaxids.alerts.incidents import Incident
    from jaxids.alerts.output.destinations import Write
    from jaxids.outputs import Kind

Budget = Annotated[
    float | None, Option(metavar="N", help="How many false incidents a day you will read.")
]
Allow = Annotated[
    Path | None, Option(metavar="FILE", help="Hosts, networks, ports and kinds that are expected.")
]
Incidents = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write incidents here as JSON Lines, as they open and worsen."),
]
Zone = Annotated[
    str | None,
    Option(metavar="NAME", help="The zone of times that name none, such as Europe/Prague."),
]

STANDARD_OUTPUT = Path("-")
SHIFTS_SHOWN = 8
ROWS_BETWEEN_NEWS = 500_000  # in files, where nobody waits and ranking each part would be slow


class Run:
    """One run of a command over `data`. Making it refuses outputs that would destroy something."""

    def __init__(
        self,
        data: list[str],
        other_inputs: Sequence[Path | None],
        outputs: Mapping["Kind", Path | None],
        overwrite: bool,
        as_json: bool,
    ) -> None:
        from jaxids.alerts.output import destinations, events, report, writers
        from jaxids.data.sources import is_live

        named = {kind: path for kind, path in outputs.items() if path}
        self._files = {kind: path for kind, path in named.items() if path != STANDARD_OUTPUT}
        if len(named) - len(self._files) > 1:
            raise InputError("only one of the outputs can go to standard output")
        destinations.check(self._files, [*data, *filter(None, other_inputs)], overwrite)
        formats = {"alerts": writers.FORMATS, "incidents": events.FORMATS, "report": report.FORMATS}
        self._formats = {
            kind: destinations.format_of(path, formats[kind]) for kind, path in named.items()
        }
        self._data, self._overwrite, self._as_json = data, overwrite, as_json
        self._is_live = is_live(data)
        self._is_stdout_taken = len(named) > len(self._files)
        self._writers: dict[Kind, Write] = {}
        self._announced: set[str] = set()
        self._rows_at_news = 0

    def carry_out(self, detection: "Detection") -> None:
        """Whatever ends the run, what it has found is written and its totals are printed."""
        from jaxids.alerts.output.destinations import writing

        is_complete = False
        with ExitStack() as stack:
            for kind, form in self._formats.items():
                overwrite = self._overwrite or kind == "report"  # a page cannot be added to
                output = writing(self._files.get(kind), form, self._is_live, overwrite)
                self._writers[kind] = stack.enter_context(output)
            if self._is_stdout_taken:
                stack.enter_context(redirect_stdout(sys.stderr))
            try:
                detection.run(self._data, partial(self._deliver, detection), uninterrupted)
                is_complete = True
            except KeyboardInterrupt:
                if not self._is_live:
                    raise
                is_complete = True  # a watch has no other end
            finally:
                if is_complete or detection.rows:
                    with uninterrupted():
                        self._conclude(detection, is_complete)

    def _deliver(self, detection: "Detection", alerts: "pa.Table") -> None:
        if write_alerts := self._writers.get("alerts"):
            write_alerts(alerts)
        write_incidents = self._writers.get("incidents")
        is_due = write_incidents and detection.rows >= self._rows_at_news + ROWS_BETWEEN_NEWS
        if detection.tracker and (self._is_live or is_due):
            self._rows_at_news = detection.rows
            news = detection.tracker.news()
            if write_incidents:
                write_incidents(news)
            if self._is_live:
                self._announce(news)

    def _announce(self, news: "list[Incident]") -> None:
        from jaxids.alerts.output.listing import headline

        for incident in news:
            change = "worse" if incident.id in self._announced else "new"
            self._announced.add(incident.id)
            (note if self._as_json else say)(f"{change}: {headline(incident)}: {incident.reason}")

    def _conclude(self, detection: "Detection", is_complete: bool) -> None:
        from jaxids.alerts.output.report import page

        findings = replace(detection.findings(), is_complete=is_complete)
        _note_shifts(findings)
        if self._as_json:
            print_json(findings.as_dict())
        else:
            print_findings(findings)
            if findings.alert_count and "alerts" not in self._writers:
                say("To keep the flow alerts, add --out alerts.jsonl.")
        if detection.tracker and (write_incidents := self._writers.get("incidents")):
            write_incidents(detection.tracker.news(final=True))
        if write_report := self._writers.get("report"):
            write_report(page(findings, self._data))


def print_findings(findings: "Findings") -> None:
    from jaxids.alerts.output.listing import lines

    for line in lines(findings, min(shutil.get_terminal_size((100, 24)).columns, 120)):
        say(line)


def _note_shifts(findings: "Findings") -> None:
    if findings.shifted:
        note(
            "These columns have shifted far from normal training traffic. Attacks do that, but so "
            "does another network or meter version:"
        )
    for column in findings.shifted[:SHIFTS_SHOWN]:
        note(f"  {column.column}: {column.now} (usually {column.usual})")
    if rest := findings.shifted[SHIFTS_SHOWN:]:
        note(f"  and {len(rest)} more")
