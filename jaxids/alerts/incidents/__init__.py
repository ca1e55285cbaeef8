"""Unusual behaviour and flow alerts, grouped into incidents and ranked."""

from jaxids.alerts.incidents.incident import Incident, Timeline
from jaxids.alerts.incidents.tracker import Tracker
from jaxids.behaviour import KINDS

__all__ = ["KINDS", "Incident", "Timeline", "Tracker"]
