"""What hosts do over time, and what is usual on a network."""

from jaxids.behaviour.habits import Allow, Habits, learn
from jaxids.behaviour.table import KINDS

__all__ = ["KINDS", "Allow", "Habits", "learn"]
