"""`jaxids hunt`."""

from jaxids.cli import findings, options


def hunt(
    data: options.Data,
    budget: findings.Budget = None,
    allow: options.Allow = None,
    report: options.Report = None,
    incidents: findings.Incidents = None,
    zone: options.Zone = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Rank the incidents in a capture or a day of logs, with no training."""
    from jaxids.alerts.detection import Detection

    run = findings.Run(
        data, [allow], {"incidents": incidents, "report": report}, overwrite, as_json
    )
    run.carry_out(Detection(budget=budget, allow=allow, zone=zone))
