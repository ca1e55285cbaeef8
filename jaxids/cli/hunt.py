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
    """Find incidents in a capture or logs, with no training.

    An incident is a group of flows that make one suspect event, such as a port scan or a beacon.
    The most serious come first. The flows need addresses and times.
    """
    from jaxids.alerts.detection import Detection

    run = findings.Run(
        data, [allow], {"incidents": incidents, "report": report}, overwrite, as_json
    )
    run.carry_out(Detection(budget=budget, allow=allow, zone=zone))
