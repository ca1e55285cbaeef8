"""A simulated office network over days.

Hosts keep habits that look like attacks: timers, nightly backups, a monitoring sweep. They also do
such things once, at sizes with heavy tails, so that no baseline has seen everything that is normal.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.random import Generator

from jaxids.data.simulator import attacks as attack
from jaxids.data.simulator.connections import (
    DAY,
    HOUR,
    MINUTE,
    as_log,
    connections,
    inside,
    outside,
    ticks,
)
from jaxids.errors import InputError

_RESOLVER, _FILE_SERVER, _WEB_SERVER, _MONITOR = inside(np.arange(4))
_FIRST_HOST = 9
# The numbers of hosts on the internet.
_SITES, _SHARED_SERVICES, _OWN_SERVICES, _STRANGERS, _ATTACKERS = 0, 5000, 6000, 20_000, 59_000


def simulate_network(
    hosts: int = 20, days: int = 1, attacks: bool = True, seed: int = 0, first_day: int = 0
) -> pd.DataFrame:
    """The flow log of a simulated network, with about 1,500 flows a day for each host.

    Args:
        hosts: How many workstations there are, beside four servers.
        days: How many days the log covers.
        attacks: Whether each day holds eight attacks, one of each kind. Column `label` names them.
        seed: The same seed gives the same hosts and habits, and the same flows on the same day.
        first_day: The day on which the log begins. Day 0 is 4 March 2024.

    Returns:
        Flows in the order in which they ended.

    Example:
        >>> baseline = jaxids.simulate_network(hosts=3, attacks=False)
        >>> next_day = jaxids.simulate_network(hosts=3, first_day=1)
        >>> baseline["label"].nunique(), next_day["label"].nunique()
        (1, 9)
    """
    if hosts < 1 or days < 1 or first_day < 0:
        raise InputError("hosts and days must be at least 1, and first_day at least 0")
    workstations = inside(_FIRST_HOST + np.arange(hosts))
    parts: list[pd.DataFrame] = []
    for day in range(first_day, first_day + days):
        random, midnight = np.random.default_rng([seed, day + 1]), day * DAY
        parts += _habits(np.random.default_rng([seed, 0]), random, midnight, workstations)
        parts += _browsing(random, midnight, workstations)
        parts += _one_offs(random, midnight, workstations)
        if attacks:
            parts += _attacks(random, midnight, workstations)
    return as_log(parts)


def _habits(
    lasting: Generator, random: Generator, midnight: float, hosts: np.ndarray
) -> Iterator[pd.DataFrame]:
    """What recurs every day. `lasting` gives the same draws on each, and `random` does not."""

    def timers(sources: np.ndarray, servers: np.ndarray, port: int, period: float) -> pd.DataFrame:
        count = round(DAY / period)
        waits = period * random.uniform(0.97, 1.03, (len(sources), count))
        times = midnight + waits.cumsum(axis=1) - random.uniform(0, period, (len(sources), 1))
        sizes = lasting.lognormal(6, 1, (2, len(sources))).repeat(count, axis=1)
        ends = sources.repeat(count), np.broadcast_to(servers, len(sources)).repeat(count)
        return connections(random, times.ravel(), *ends, port, *sizes)

    for number, (port, period) in enumerate([(123, 1024), (443, HOUR), (993, 10 * MINUTE)]):
        yield timers(hosts, outside([_SHARED_SERVICES + number]), port, period)
    for period in (2 * MINUTE, 15 * MINUTE):
        users = np.flatnonzero(lasting.random(len(hosts)) < 0.3)
        yield timers(hosts[users], outside(_OWN_SERVICES + users), 443, period)

    saved = hosts[::4]
    times = midnight + lasting.uniform(1, 4, len(saved)) * HOUR
    size = lasting.lognormal(21, 1, len(saved)) * random.lognormal(0, 0.2, len(saved))
    yield connections(random, times, saved, _FILE_SERVER, 445, size, 9000, size / 2e7)

    rounds = np.arange(0, DAY, 2 * HOUR).repeat(len(hosts))
    times = midnight + rounds + random.uniform(0, 30, len(rounds))
    is_up = random.random(len(rounds)) < 0.8
    yield connections(random, times, _MONITOR, np.resize(hosts, len(rounds)), 22, answered=is_up)

    times = midnight + random.uniform(0, DAY, 30 * len(hosts))
    visitors = outside(_STRANGERS + random.integers(30_000, size=len(times)))
    pages = random.lognormal(9, 1, len(times))
    yield connections(random, times, visitors, _WEB_SERVER, 80, 400, pages)


def _working_hours(random: Generator, midnight: float, count: int) -> np.ndarray:
    return midnight + random.normal(13, 3, count).clip(1, 22) * HOUR


def _browsing(random: Generator, midnight: float, hosts: np.ndarray) -> Iterator[pd.DataFrame]:
    visitors = hosts.repeat(random.poisson(100, len(hosts)))
    visits = _working_hours(random, midnight, len(visitors))
    yield connections(random, visits, visitors, _RESOLVER, 53, 40, 120, 0.01)

    sites = _SITES + random.zipf(1.3, len(visits)) % 5000
    visit = np.arange(len(visits)).repeat(random.geometric(1 / 8, len(visits)))
    count = len(visit)
    yield connections(
        random,
        visits[visit] + random.lognormal(0.5, 1.5, count),
        visitors[visit],
        outside(sites[visit]),
        np.where(sites[visit] % 7, 443, 80),
        sent=random.lognormal(7, 1, count),
        received=random.lognormal(9.5, 1.8, count),
        duration=random.lognormal(1, 1.6, count),
        answered=random.random(count) < 0.98,
    )


def _one_offs(random: Generator, midnight: float, hosts: np.ndarray) -> Iterator[pd.DataFrame]:
    """Harmless things that look like attacks, each with a server that is new."""

    def events(a_day: float) -> Iterator[tuple[float, str, str]]:
        count = random.poisson(a_day * len(hosts))
        servers = outside(_STRANGERS + random.integers(30_000, size=count))
        starts = _working_hours(random, midnight, count)
        return zip(starts, random.choice(hosts, count), servers, strict=True)

    for start, host, server in events(0.5):  # a page that polls while it is open
        seconds, period = random.lognormal(np.log(20 * MINUTE), 0.8), random.choice([30, 60, 300])
        times = ticks(random, start, seconds, float(period), 0.05)
        yield connections(random, times, host, server, 443, *random.lognormal(7, 1, 2))
    for start, host, server in events(0.2):  # a server that is down for a while
        times = ticks(random, start, random.lognormal(np.log(10 * MINUTE), 0.8), 30, 0.5)
        yield connections(random, times, host, server, 443, answered=False)
    for start, host, server in events(0.4):  # a file that is shared
        size = random.lognormal(np.log(1e7), 1.3)
        yield connections(random, np.array([start]), host, server, 443, size, 6000, size / 2e6)
    for start, host, server in events(0.4):  # a call or a remote desktop
        seconds = random.lognormal(np.log(HOUR), 0.6)
        port = random.choice([443, 8443, 3478, 5222], p=[0.7, 0.1, 0.1, 0.1])
        yield connections(random, np.array([start]), host, server, port, 2e7, 3e7, seconds)
    for start, host, _ in events(0.1):  # a search for peers, most of which are gone
        count = int(random.lognormal(2, 0.7)) + 1
        peers = outside(_STRANGERS + random.integers(30_000, size=count))
        times = start + random.uniform(0, MINUTE, count)
        yield connections(random, times, host, peers, 7680, answered=False)


def _attacks(random: Generator, midnight: float, hosts: np.ndarray) -> Iterator[pd.DataFrame]:
    infected = iter(np.resize(random.permutation(hosts), 7))
    servers = iter(outside(_ATTACKERS + random.choice(1000, 4, replace=False)))

    def between(earliest: float, latest: float) -> float:
        return midnight + random.uniform(earliest, latest) * HOUR

    yield attack.port_scan(random, between(1, 22), next(infected), _FILE_SERVER)
    yield attack.host_scan(random, between(1, 18), next(infected))
    yield attack.beacon(random, between(1, 11), next(infected), next(servers))
    yield attack.retries(random, between(1, 15), next(infected), next(servers))
    yield attack.password_guessing(random, between(1, 22), next(infected), _FILE_SERVER)
    yield attack.upload(random, between(1, 20), next(infected), next(servers))
    yield attack.long_connection(random, between(0, 1), next(infected), next(servers))
    yield attack.flood(random, between(1, 22), _WEB_SERVER)
