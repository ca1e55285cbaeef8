"""Simulated connections as the rows of a flow log."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from jaxids.data.flows import NORMAL

MINUTE, HOUR, DAY = 60, 3600, 86_400
_MIDNIGHT = np.datetime64("2024-03-04T00:00:00", "us")  # when day 0 begins
_SERVICES = {22: "ssh", 53: "dns", 80: "http", 123: "ntp", 443: "tls", 445: "smb", 993: "tls"}
_UDP_PORTS = (53, 123)
_HEADER_BYTES, _PACKET_BYTES = 52, 1400


def inside(number: Any) -> np.ndarray:
    """The addresses of the network's own hosts, by their numbers."""
    return _addresses(10, 0, number)


def outside(number: Any) -> np.ndarray:
    """The addresses of hosts on the internet, from a range that is set aside for benchmarks."""
    return _addresses(198, 18, number)


def _addresses(first: int, second: int, number: Any) -> np.ndarray:
    distinct, position = np.unique(number, return_inverse=True)
    names = [f"{first}.{second + n // 62_500}.{n // 250 % 250}.{n % 250 + 1}" for n in distinct]
    return np.array(names, object)[position]


def connections(
    random: np.random.Generator,
    start: np.ndarray,
    source: Any,
    destination: Any,
    port: Any,
    sent: Any = 0,
    received: Any = 0,
    duration: Any = 0.2,
    answered: Any = True,
    label: str = NORMAL,
) -> pd.DataFrame:
    """A flow for each of `start`, in seconds since day 0 began. Sizes are bytes of payload."""
    count = len(start)
    port, answered = np.broadcast_to(port, count), np.broadcast_to(answered, count)
    is_udp = np.isin(port, _UDP_PORTS)
    sent = np.where(answered | is_udp, sent, 0) * random.lognormal(0, 0.03, count)
    received = np.where(answered, received, 0) * random.lognormal(0, 0.03, count)
    overhead = np.where(is_udp, 1, 4 + (sent + received) // (8 * _PACKET_BYTES))
    packets_sent = np.where(answered, overhead + sent // _PACKET_BYTES, 1).astype(int)
    packets_received = np.where(answered, overhead + received // _PACKET_BYTES, 0).astype(int)
    return pd.DataFrame(
        {
            "time": _MIDNIGHT + (start * 1e6).astype("timedelta64[us]"),
            "src_ip": source,
            "src_port": random.integers(32_768, 61_000, count),
            "dest_ip": destination,
            "dest_port": port,
            "proto": np.where(is_udp, "udp", "tcp"),
            "service": pd.Series(port).map(_SERVICES).where(answered).fillna("-"),
            "state": np.where(answered, "SF", "S0"),
            "duration": (answered * duration * random.lognormal(0, 0.1, count)).round(6),
            "packets_sent": packets_sent,
            "packets_received": packets_received,
            "bytes_sent": (sent + _HEADER_BYTES * packets_sent).astype(int),
            "bytes_received": (received + _HEADER_BYTES * packets_received).astype(int),
            "label": label,
        }
    )


def ticks(
    random: np.random.Generator, start: float, seconds: float, period: float, jitter: float
) -> np.ndarray:
    """The times of a timer whose every wait is `period`, give or take the share `jitter`."""
    waits = period * random.uniform(1 - jitter, 1 + jitter, max(1, round(seconds / period)))
    return start + waits.cumsum() - waits[0]


def as_log(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The flows in the order in which they ended, as meters write them, each with an id."""
    flows = pd.concat([part for part in parts if len(part)], ignore_index=True)
    end = flows["time"] + pd.to_timedelta(flows["duration"], unit="s")
    flows = flows.take(np.argsort(end.to_numpy(), kind="stable")).reset_index(drop=True)
    flows.insert(1, "uid", "S" + flows.index.astype(str))
    return flows
