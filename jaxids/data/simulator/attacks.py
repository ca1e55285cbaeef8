"""Simulated attacks that unfold over time.

Each takes a random generator, its start in seconds since day 0 began, and the hosts involved.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator

from jaxids.data.simulator.connections import HOUR, connections, inside, outside, ticks


def port_scan(
    random: Generator, start: float, source: str, target: str, ports: int = 1000, gap: float = 0.05
) -> pd.DataFrame:
    times = start + random.exponential(gap, ports).cumsum()
    tried = 1 + random.choice(max(ports, 10_000), ports, replace=False)
    is_open = random.random(ports) < 0.01
    return connections(random, times, source, target, tried, answered=is_open, label="port-scan")


def host_scan(
    random: Generator, start: float, source: str, port: int = 445, hosts: int = 250, gap: float = 60
) -> pd.DataFrame:
    times = start + random.exponential(gap, hosts).cumsum()
    targets = inside(50_000 + np.arange(hosts))
    is_open = random.random(hosts) < 0.1
    return connections(random, times, source, targets, port, answered=is_open, label="host-scan")


def beacon(
    random: Generator,
    start: float,
    source: str,
    server: str,
    port: int = 443,
    period: float = 60,
    jitter: float = 0.2,
    hours: float = 12,
) -> pd.DataFrame:
    times = ticks(random, start, hours * HOUR, period, jitter)
    sent, received = random.lognormal(6.5, 0.7, 2)
    return connections(random, times, source, server, port, sent, received, label="beacon")


def retries(
    random: Generator,
    start: float,
    source: str,
    server: str,
    port: int = 6667,
    period: float = 45,
    hours: float = 8,
) -> pd.DataFrame:
    times = ticks(random, start, hours * HOUR, period, 0.9)
    return connections(random, times, source, server, port, answered=False, label="retries")


def password_guessing(
    random: Generator,
    start: float,
    source: str,
    target: str,
    port: int = 22,
    attempts: int = 400,
    gap: float = 4,
) -> pd.DataFrame:
    times = ticks(random, start, attempts * gap, gap, 0.5)
    return connections(
        random, times, source, target, port, 1200, 1900, 3, label="password-guessing"
    )


def upload(
    random: Generator,
    start: float,
    source: str,
    server: str,
    port: int = 443,
    size: float = 8e9,
    pieces: int = 40,
    hours: float = 3,
) -> pd.DataFrame:
    times = start + np.sort(random.uniform(0, hours * HOUR, pieces))
    piece = size / pieces
    return connections(
        random, times, source, server, port, piece, 4000, piece / 5e6, label="upload"
    )


def long_connection(
    random: Generator, start: float, source: str, server: str, port: int = 443, hours: float = 20
) -> pd.DataFrame:
    times = np.array([start])
    return connections(
        random, times, source, server, port, 3e5, 2e5, hours * HOUR, label="long-connection"
    )


def flood(
    random: Generator,
    start: float,
    target: str,
    port: int = 80,
    sources: int = 3000,
    seconds: float = 120,
) -> pd.DataFrame:
    times = start + np.sort(random.uniform(0, seconds, sources))
    forged = outside(60_000 + np.arange(sources))
    return connections(random, times, forged, target, port, answered=False, label="flood")
