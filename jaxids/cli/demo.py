"""`jaxids demo`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxids.cli import options
from jaxids.cli.findings import print_findings
from jaxids.cli.machine import use_whole_machine
from jaxids.cli.output import note, say
from jaxids.cli.report import check_report, unused_name
from jaxids.cli.train import train_and_report

if TYPE_CHECKING:
    from jaxids.alerts.findings import Findings

ROWS = 20_000
HOSTS = 10


def demo(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the detector here.")] = None,
    config: options.ConfigName = "default",
    settings: options.Settings = None,
    seed: options.Seed = 0,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write the HTML report here. By default to a new jaxids-demo.html."
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Try jaxids on simulated flows, with nothing to download.

    It trains and tests a detector, writes a report, and lists the incidents of a simulated day.
    """
    import jaxids
    from jaxids.atomic import check_writable
    from jaxids.config.loading import parse_settings
    from jaxids.detector.training import settled

    if out:
        check_writable(out, overwrite)
    if report is None and os.access(".", os.W_OK):
        report = unused_name("jaxids-demo")
    check_report(report, overwrite)
    use_whole_machine()
    chosen = settled(config, parse_settings(settings or []), None)
    (note if as_json else say)(f"These {ROWS:,} flows are simulated: they are no real network's.")
    flows = jaxids.read(jaxids.simulate(ROWS, seed), keep=chosen.data.identifiers)
    findings = _incidents_of_a_day(seed)
    train_and_report(
        flows,
        chosen,
        seed,
        out=out,
        overwrite=overwrite,
        as_json=as_json,
        report=report,
        is_simulated=True,
        more_json={"simulated": True, "incidents": findings.as_dict()["incidents"]},
    )
    if not as_json:
        say()
        say(f"A day on a simulated network of {HOSTS} hosts, after learning from a quiet day:")
        print_findings(findings)


def _incidents_of_a_day(seed: int) -> Findings:
    from jaxids.alerts.detection import Detection
    from jaxids.behaviour import learn
    from jaxids.data import read
    from jaxids.data.simulator import simulate_network

    detection = Detection(habits=learn(read(simulate_network(HOSTS, attacks=False, seed=seed))))
    detection.run(simulate_network(HOSTS, seed=seed, first_day=1))
    return detection.findings()
