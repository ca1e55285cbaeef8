"""Moved to output/writers.py."""

from jaxids.alerts.output.writers import for_spreadsheets

__all__ = ["for_spreadsheets"]
