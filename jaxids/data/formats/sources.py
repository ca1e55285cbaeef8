"""Moved to jaxids.data.sources."""

from jaxids.data.sources import STANDARD_INPUT, batches, is_live

__all__ = ["STANDARD_INPUT", "batches", "is_live"]
