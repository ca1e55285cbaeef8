"""`jaxids detect`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from jaxids.cli import findings, options
from jaxids.errors import InputError


def detect(
    detector: options.DetectorFolder,
    data: options.Data,
    budget: findings.Budget = None,
    allow: options.Allow = None,
    report: options.Report = None,
    incidents: findings.Incidents = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the alerts to this .jsonl, .csv or .parquet file."),
    ] = None,
    every_row: Annotated[
        bool, Option("--all", help="Write every flow with its score, not only the alerts.")
    ] = False,
    reasons: Annotated[
        int,
        Option(
            min=0,
            max=10,
            metavar="N",
            help="How many odd values to name as the reasons for each alert; 0 is fastest.",
        ),
    ] = 3,
    alerts_only: Annotated[
        bool, Option("--alerts-only", help="Look for no incidents, which is faster.")
    ] = False,
    share: Annotated[
        str | None,
        Option(
            metavar="K/N",
            help="Read only every N-th file, from the K-th, as one of N jobs. Needs --alerts-only.",
        ),
    ] = None,
    zone: options.Zone = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Find incidents and suspect flows, with a trained detector.

    An alert is one flow that the detector flags. An incident is a group of flows that make one
    suspect event, such as a port scan. A terminal shows the incidents, most serious first. Alerts
    go to --out, or else as JSON Lines to standard output if that is redirected.
    """
    import jaxids
    from jaxids.alerts.detection import Detection
    from jaxids.alerts.output.destinations import STANDARD_OUTPUT, is_standard_output
    from jaxids.data import sources

    if alerts_only and (incidents or report or budget is not None):
        raise InputError("--incidents, --report and --budget do not go with --alerts-only")
    if share and not alerts_only:
        raise InputError(
            "--share needs --alerts-only, since incidents come from all flows together"
        )
    part = sources.share(data, *options.parse_share(share)) if share else None
    others = filter(None, [incidents, report])
    is_stdout_free = not (as_json or any(map(is_standard_output, others)))
    if not out and is_stdout_free and (every_row or alerts_only or not sys.stdout.isatty()):
        out = STANDARD_OUTPUT
    run = findings.Run(
        data,
        [detector, allow],
        {"alerts": out, "incidents": incidents, "report": report},
        overwrite,
        as_json,
    )
    jaxids.cache_compilations()
    trained = jaxids.load(detector)
    if share and (trained.config.sequence or trained.config.data.behaviour):
        raise InputError(
            f"--share does not go with {detector}, which looks at hosts' earlier flows"
        )
    run.carry_out(
        Detection(
            trained,
            budget=budget,
            allow=allow,
            zone=zone,
            every_row=every_row,
            reasons=reasons if out else 0,
            alerts_only=alerts_only,
        ),
        part,
    )
