"""A stream of flows to a ranked list of incidents."""

import pyarrow as pa

from jaxids.alerts.incidents.incident import Incident
from jaxids.alerts.incidents.released import Incidents
from jaxids.behaviour import Allow, Habits
from jaxids.data import Flows


class Tracker:
    """Groups flow alerts into incidents."""

    def __init__(
        self, habits: Habits | None = None, budget: float | None = None, allow: Allow | None = None
    ) -> None:
        self.budget = budget or 3.0
        self.hidden = 0
        self._groups = Incidents()
        self._told: set[str] = set()

    def add(self, flows: Flows, alerts: pa.Table | None = None) -> None:
        if alerts is not None:
            self._groups.add(alerts)

    def news(self, final: bool = False) -> list[Incident]:
        news = [incident for incident in self.ranked() if incident.id not in self._told]
        self._told.update(incident.id for incident in news)
        return news

    def ranked(self) -> list[Incident]:
        return [
            Incident(
                *(f"{group.source} {group.family}", "flow-alerts", 0.0),
                *(group.source, group.destination, group.ports, None, None),
                *(f"{group.alerts:,} flow alerts", (), group.alerts, group.alerts),
                *(group.family, group.score, None),
            )
            for group in self._groups.largest(200)[0]
        ]
