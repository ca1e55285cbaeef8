"""What a run of `detect` or `hunt` found."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from jaxids.alerts.following import News
from jaxids.alerts.incidents import Incident
from jaxids.alerts.incidents.incident import FIELDS
from jaxids.alerts.shift import Shifted
from jaxids.data.columns.batch import Skipped


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The result of `jaxids.detect` and `jaxids.hunt`. Printing it lists the incidents.

    Attributes:
        incidents: Most serious first.
        rows: How many flows were read.
        alert_count: How many of them raised a flow alert; None in a hunt.
        budget: The false incidents a day that the list was cut for; None if none were looked for.
        has_baseline: Whether hosts were compared with learnt habits, and not only with each other.
        allowed_incidents: How many incidents the allow list hid.
        allowed_alerts: How many flow alerts it hid.
        unlisted: How many incidents were left off because their kind had too many in one day.
        unfollowed: How many flows lack the addresses or the time that a behaviour needs.
        skipped: The lines that gave no flow, by file and reason.
        shifted: The columns whose values lie far from normal training traffic.
        is_complete: False if an error or a signal ended the run before the end of its files.
        alerts: The flow alerts, one a row, with the columns of `jaxids detect --out FILE.csv`.

    Example:
        >>> found = jaxids.hunt(jaxids.simulate_network(hosts=3))
        >>> kinds = found.frame()["kind"].value_counts()
    """

    incidents: list[Incident]
    rows: int
    alert_count: int | None
    budget: float | None
    has_baseline: bool
    allowed_incidents: int
    allowed_alerts: int
    skipped: tuple[Skipped, ...]
    shifted: list[Shifted]
    unlisted: int = 0
    unfollowed: int = 0
    is_complete: bool = True
    alerts: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        from jaxids.alerts.output.listing import lines

        return "\n".join(lines(self))

    def frame(self) -> pd.DataFrame:
        """The incidents as a table.

        Returns:
            A row for each, most serious first, with the fields of `Incident.as_dict`.
        """
        return pd.DataFrame([incident.as_dict() for incident in self.incidents], columns=FIELDS)

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "rows": self.rows,
            "alerts": self.alert_count or 0,
            "skipped": sum(record.count for record in self.skipped),
            "shifted": [vars(column) for column in self.shifted],
            "allowed": {"incidents": self.allowed_incidents, "alerts": self.allowed_alerts},
            "budget": self.budget,
            "complete": self.is_complete,
            "incident_count": len(self.incidents),
            "unlisted": self.unlisted,
            "incidents": [incident.as_dict() for incident in self.incidents],
        }

    def write_report(self, path: str | os.PathLike, overwrite: bool = False) -> None:
        """Write one HTML page that lists the incidents, each with its timeline.

        Args:
            path: A name that ends in .html.
            overwrite: Replace a file there even if it is no earlier report.
        """
        from jaxids.alerts.output import destinations, report

        destinations.write_once(Path(path), "report", report.FORMATS, report.page(self), overwrite)

    def write_incidents(self, path: str | os.PathLike, overwrite: bool = False) -> None:
        """Write the incidents as JSON Lines in the shape of EVE alerts, as `--incidents` does.

        Args:
            path: A name such as incidents.jsonl.
            overwrite: Replace a file there even if it holds no earlier incidents.
        """
        from jaxids.alerts.output import destinations, events

        news = [News("final", incident) for incident in self.incidents]
        destinations.write_once(Path(path), "incidents", events.FORMATS, news, overwrite)
