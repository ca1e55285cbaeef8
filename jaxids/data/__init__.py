"""Flows from files, datasets and DataFrames; their splits; and the encoder."""

from jaxids.data import splits
from jaxids.data.datasets import DATASETS, official_test
from jaxids.data.flows import NORMAL, Flows, Schema
from jaxids.data.reading import read
from jaxids.data.simulator import simulate, simulate_network
from jaxids.data.streaming import stream

__all__ = [
    "DATASETS",
    "NORMAL",
    "Flows",
    "Schema",
    "official_test",
    "read",
    "simulate",
    "simulate_network",
    "splits",
    "stream",
]
