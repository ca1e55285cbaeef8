"""Simulated traffic, for the demo and for tests. It imitates no real network."""

from jaxids.data.simulator.independent import simulate
from jaxids.data.simulator.network import simulate_network

__all__ = ["simulate", "simulate_network"]
