"""What `detect` and `hunt` share: options, and a run that keeps its results however it ends."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from jaxids.cli.output import note, print_json, say
from jaxids.cli.signals import uninterrupted
from jaxids.errors import InputError

if TYPE_CHECKING:
    from jaxids.alerts.detection import Detection
    from jaxids.alerts.findings import Findings
    from jaxids.alerts.following import News
    from jaxids.alerts.output.destinations import Write
    from jaxids.data.columns.batch import Skipped
    from jaxids.outputs import Kind

Budget = Annotated[
    float | None,
    Option(
        metavar="N",
        help="How many false incidents a day you will read; more gives a longer list. By default "
        "2, or 10 where no normal traffic was learnt from, as in `hunt`.",
    ),
]
Incidents = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Write incidents here as JSON Lines, as they open and worsen; - is standard output.",
    ),
]

SHIFTS_SHOWN = 8


class Run:
    """One run of a command over `data`. Making it refuses outputs that would destroy something."""

    def __init__(
        self,
        data: list[str],
        other_inputs: Sequence[Path | None],
        outputs: Mapping[Kind, Path | None],
        overwrite: bool,
        as_json: bool,
    ) -> None:
        from jaxids.alerts.output import destinations, events, report, writers
        from jaxids.data.sources import is_live

        named = {kind: path for kind, path in outputs.items() if path}
        self._files = {
            kind: path for kind, path in named.items() if not destinations.is_standard_output(path)
        }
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

    def carry_out(self, detection: Detection, share: list[Path | Skipped] | None = None) -> None:
        """Read the data, or only this `share` of it.

        Whatever ends the run, what it has found is written and its totals are printed.
        """
        from jaxids.alerts.output.destinations import writing

        with ExitStack() as stack:
            for kind, form in self._formats.items():
                overwrite = self._overwrite or kind == "report"  # a page cannot be added to
                output = writing(self._files.get(kind), form, self._is_live, overwrite)
                self._writers[kind] = stack.enter_context(output)
            if self._is_stdout_taken:
                stack.enter_context(redirect_stdout(sys.stderr))
            write_alerts = self._writers.get("alerts", lambda alerts: None)
            tell = self._tell if self._is_live or "incidents" in self._writers else None
            try:
                detection.run(share or self._data, write_alerts, tell, uninterrupted)
            except BaseException:
                if detection.rows:
                    with uninterrupted():
                        self._conclude(detection)
                raise
            with uninterrupted():
                self._conclude(detection)
                stack.close()

    def _tell(self, news: list[News]) -> None:
        from jaxids.alerts.output.listing import headline

        if news and (write_incidents := self._writers.get("incidents")):
            write_incidents(news)
        if self._is_live:
            show = note if self._as_json else say
            for change, incident in news:
                show(f"{change}: {headline(incident)}: {incident.reason}")

    def _conclude(self, detection: Detection) -> None:
        from jaxids.alerts.output.report import page

        findings = detection.findings()
        try:
            if detection.follower and (write_incidents := self._writers.get("incidents")):
                write_incidents(detection.follower.last_news(findings.incidents))
            if write_report := self._writers.get("report"):
                write_report(page(findings, self._data))
        finally:
            self._print(findings)

    def _print(self, findings: Findings) -> None:
        _note_shifts(findings)
        if self._as_json:
            print_json(findings.as_dict())
            return
        print_findings(findings)
        if findings.alert_count and "alerts" not in self._writers:
            say("To keep the flow alerts, add --out alerts.jsonl.")


def print_findings(findings: Findings) -> None:
    from jaxids.alerts.output.listing import lines

    for line in lines(findings, min(shutil.get_terminal_size((100, 24)).columns, 120)):
        say(line)


def _note_shifts(findings: Findings) -> None:
    if findings.shifted:
        note(
            "These columns have shifted far from normal training traffic. Attacks do that, but so "
            "does another network or meter version:"
        )
    for column in findings.shifted[:SHIFTS_SHOWN]:
        note(f"  {column.column}: {column.now} (usually {column.usual})")
    if rest := findings.shifted[SHIFTS_SHOWN:]:
        note(f"  and {len(rest)} more")
