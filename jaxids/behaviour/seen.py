"""Who talked to whom in the baseline, and on which ports, as a Bloom filter."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxids.behaviour.table import PAIR
from jaxids.behaviour.traffic import Traffic

_BITS_A_KEY = 32
_MOST_BYTES = 1 << 22
_PROBES = 3
# The fields that name each thing remembered. Its place in this list keeps it apart from the rest.
_FACTS = (
    PAIR,
    ("source",),
    ("source", "port"),
    ("source", "service"),
    ("destination",),
    ("destination", "port"),
)


class Seen:
    """A set that now and then takes something new for seen, but never the reverse."""

    def __init__(self, bits: np.ndarray) -> None:
        self.bits = bits

    @classmethod
    def of(cls, flows: Traffic, rows: np.ndarray) -> "Seen":
        """What these rows show. Only a flow that carried data shows that a port is in use."""
        talk = rows[flows["talk"][rows]]
        facts = (_fact(flows, fields, rows if fields == PAIR else talk) for fields in _FACTS)
        keys = np.concatenate([pd.unique(fact) for fact in facts])
        size = min(1 << (max(len(keys), 256) * _BITS_A_KEY // 8).bit_length(), _MOST_BYTES)
        is_set = np.zeros(8 * size, bool)
        for places in _places(keys, size):
            is_set[places] = True
        return cls(np.packbits(is_set, bitorder="little"))

    def has(self, flows: Traffic, fields: tuple[str, ...], rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, whether the baseline had a flow with the same `fields`."""
        found = np.ones(len(rows), bool)
        for places in _places(_fact(flows, fields, rows), len(self.bits)):
            found &= (self.bits[places >> 3] >> (places & 7).astype(np.uint8) & 1).view(bool)
        return found


def add_novelty(flows: Traffic, seen: Seen | None) -> None:
    """Add the columns `new_use`, `new_offer` and, for alerts between known partners, `familiar`."""
    for name in ("new_use", "new_offer", "familiar"):
        flows[name] = np.zeros(len(flows), bool)
    if seen is None:
        return
    alerts = np.flatnonzero(flows["alert"])
    flows["familiar"][alerts] = seen.has(flows, PAIR, alerts)

    talk = np.flatnonzero(flows["talk"] & (flows["dest_port"] >= 0))
    is_new = ~seen.has(flows, ("source", "port"), talk)
    is_named = flows["service"][talk] != 0
    is_new[is_named] |= ~seen.has(flows, ("source", "service"), talk[is_named])
    flows["new_use"][talk[is_new]] = seen.has(flows, ("source",), talk[is_new])

    inbound = talk[flows["to_inside"][talk]]
    offers = inbound[~seen.has(flows, ("destination", "port"), inbound)]
    is_known = seen.has(flows, ("destination",), offers)
    flows["new_offer"][offers] = is_known


def _fact(flows: Traffic, fields: tuple[str, ...], rows: np.ndarray) -> np.ndarray:
    return flows.key(fields)[rows] + _FACTS.index(fields)


def _places(keys: np.ndarray, size: int) -> Iterator[np.ndarray]:
    for probe in range(_PROBES):
        yield (keys >> 10 * probe) & (8 * size - 1)
