"""Simulated flows that are drawn one by one, with no habits over time.

Each kind of traffic draws its sizes and timings from log-normal distributions. The attacks use
the services that normal traffic uses, and each has a normal look-alike (failed connections,
short logins, backups, polling), so no detector separates them perfectly.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxids.data.flows import NORMAL
from jaxids.errors import InputError


class _Traffic(NamedTuple):
    label: str
    share: float
    service: str
    port: int  # 0 for any
    packets: float  # the medians: packets sent,
    sent: float  # bytes in each,
    received: float  # bytes in each reply,
    gap: float  # seconds between packets,
    recent: float  # and flows from the same host in the last minute
    answered: float  # the probability of a reply


_TRAFFIC = (
    _Traffic(NORMAL, 0.33, "tls", 443, 14, 180, 900, 0.15, 8, 0.98),
    _Traffic(NORMAL, 0.11, "http", 80, 7, 140, 700, 0.08, 8, 0.97),
    _Traffic(NORMAL, 0.15, "dns", 53, 1, 70, 140, 0.02, 12, 0.98),
    _Traffic(NORMAL, 0.04, "ssh", 22, 50, 110, 190, 0.7, 2, 0.97),
    _Traffic(NORMAL, 0.03, "smtp", 25, 16, 600, 80, 0.1, 3, 0.97),
    _Traffic(NORMAL, 0.01, "tls", 443, 150, 900, 90, 0.03, 4, 1.0),
    _Traffic(NORMAL, 0.01, "http", 80, 5, 120, 260, 0.5, 4, 1.0),
    _Traffic(NORMAL, 0.02, "-", 0, 2, 60, 50, 0.5, 7, 0.2),
    _Traffic("scan", 0.09, "-", 0, 1, 48, 44, 0.01, 70, 0.1),
    _Traffic("flood", 0.10, "http", 80, 5, 90, 200, 0.008, 110, 0.55),
    _Traffic("brute-force", 0.05, "ssh", 22, 16, 95, 130, 0.2, 22, 0.98),
    _Traffic("beacon", 0.035, "tls", 443, 5, 260, 150, 1.2, 2, 0.98),
    _Traffic("exfiltration", 0.025, "tls", 443, 420, 1250, 60, 0.012, 2, 1.0),
)
_START = np.datetime64("2024-03-04T08:00:00", "us")


def simulate(rows: int, seed: int = 0) -> pd.DataFrame:
    """Simulated flows that are drawn one by one, about 30% of them attacks of five families.

    For hosts with habits and attacks that unfold over time, use `simulate_network`.

    Args:
        rows: How many flows to draw.
        seed: The same seed gives the same flows.

    Returns:
        Flows in order of time. Column `label` holds "normal" or the attack's family.

    Example:
        >>> sorted(jaxids.simulate(1000)["label"].unique())
        ['beacon', 'brute-force', 'exfiltration', 'flood', 'normal', 'scan']
    """
    if rows < 0:
        raise InputError(f"rows must be at least 0, not {rows}")
    random = np.random.default_rng(seed)
    kinds = pd.DataFrame(_TRAFFIC)
    kind = random.choice(len(kinds), rows, p=kinds["share"].to_numpy())
    flow = kinds.take(kind).reset_index(drop=True)

    def around(median: str, spread: float) -> np.ndarray:
        return flow[median].to_numpy() * random.lognormal(0, spread, rows)

    is_answered = random.random(rows) < flow["answered"].to_numpy()
    is_udp = (flow["service"] == "dns").to_numpy()
    is_attack = (flow["label"] != NORMAL).to_numpy()
    is_reset = random.random(rows) < np.where(is_attack, 0.2, 0.06)
    sent = np.ceil(around("packets", 0.6)).astype(int)
    received = np.ceil(sent * random.lognormal(0, 0.3, rows)).astype(int) * is_answered
    sent_size, received_size = (around(way, 0.35).clip(40, 1500) for way in ("sent", "received"))
    duration = (sent + received - 1) * around("gap", 0.7)
    recent = np.ceil(around("recent", 0.7)).astype(int)
    state = np.where(is_answered, np.where(is_reset & ~is_udp, 2, 1), 3 * (is_reset & ~is_udp))
    clients = np.array([f"192.0.2.{host}" for host in range(10, 74)])
    servers = np.array([f"198.51.100.{host}" for host in range(10, 42)])
    # An attack comes from one host and aims at one, so that its alerts form an incident.
    client, server = (
        np.where(is_attack, kind, random.integers(len(hosts), size=rows))
        for hosts in (clients, servers)
    )
    waits = random.exponential(50_000, rows).astype("timedelta64[us]")
    return pd.DataFrame(
        {
            "time": _START + waits.cumsum(),
            "src_ip": clients[client],
            "src_port": random.integers(32_768, 61_000, rows),
            "dest_ip": servers[server],
            "dest_port": np.where(flow["port"], flow["port"], random.integers(1, 10_000, rows)),
            "proto": np.where(is_udp, "udp", "tcp"),
            "service": flow["service"],
            "state": np.array(["S0", "SF", "RSTO", "REJ"])[state],
            "duration": duration.round(6),
            "packets_sent": sent,
            "packets_received": received,
            "bytes_sent": (sent * sent_size).astype(int),
            "bytes_received": (received * received_size).astype(int),
            "mean_size_sent": sent_size.round(1),
            "mean_size_received": (received_size * is_answered).round(1),
            "packets_per_second": ((sent + received) / (duration + 0.001)).round(3),
            "ttl": random.choice([64, 128], rows) - random.integers(0, 12, rows),
            "recent_flows": recent,
            "recent_failures": random.binomial(recent, 1.02 - flow["answered"].to_numpy()),
            "label": flow["label"],
        }
    )
