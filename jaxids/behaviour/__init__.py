"""What hosts do over time, and what is usual on a network."""

from jaxids.behaviour.features import COUNTS, Counts, with_counts
from jaxids.behaviour.habits import Allow, Habits, learn
from jaxids.behaviour.table import KINDS

__all__ = ["COUNTS", "KINDS", "Allow", "Counts", "Habits", "learn", "with_counts"]
