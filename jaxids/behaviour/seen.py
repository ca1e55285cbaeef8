"""Who talked to whom in the baseline, and on which ports, as a Bloom filter."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxids.behaviour.keys import KEY_BITS
from jaxids.behaviour.rows import Rows
from jaxids.behaviour.table import PAIR

_SPARSENESS = 8  # bits for each that is set
_KNOWN_HOST = 10  # fewer flows than this do not show which ports a host uses
_MOST_BYTES = 1 << 22
# The fields that name each thing remembered, and the bits that it sets. Hosts set more, since a
# stranger that is taken for a known host would seem to use a new port.
_FACTS = {
    PAIR: 3,
    ("source",): 12,
    ("source", "port"): 3,
    ("source", "service"): 3,
    ("destination",): 12,
    ("destination", "port"): 3,
}


class Seen:
    """A set that now and then takes something new for seen, but never the reverse."""

    def __init__(self, bits: np.ndarray) -> None:
        self.bits = bits

    @classmethod
    def of(cls, flows: Rows, rows: np.ndarray) -> Seen:
        """What these rows show. Only a flow that carried data shows that a port is in use."""
        with_payload = rows[flows["payload"][rows]]
        facts = {}
        for fields in _FACTS:
            codes, keys = pd.factorize(flows.key(fields)[rows if fields == PAIR else with_payload])
            is_host = len(fields) == 1
            facts[fields] = keys[np.bincount(codes) >= _KNOWN_HOST] if is_host else keys
        wanted = sum(len(keys) * _FACTS[fields] for fields, keys in facts.items()) * _SPARSENESS
        size = min(1 << max(wanted // 8, 1000).bit_length(), _MOST_BYTES)
        is_set = np.zeros(8 * size, bool)
        for fields, keys in facts.items():
            for places in _places(fields, keys, size):
                is_set[places] = True
        return cls(np.packbits(is_set, bitorder="little"))

    def has(self, flows: Rows, fields: tuple[str, ...], rows: np.ndarray | slice) -> np.ndarray:
        """For each of `rows`, whether the baseline had a flow with the same `fields`."""
        keys = flows.key(fields)[rows]
        found = np.ones(len(keys), bool)
        for places in _places(fields, keys, len(self.bits)):
            found &= (self.bits.take(places >> 3) >> (places.astype(np.uint8) & 7) & 1).view(bool)
        return found


def add_novelty(flows: Rows, seen: Seen | None) -> None:
    """Add the columns `new_use`, `new_offer` and `known_pair`: its hosts have met before."""
    for name in ("new_use", "new_offer", "known_pair"):
        flows[name] = np.zeros(len(flows), bool)
    if seen is None:
        return
    flows["known_pair"] = seen.has(flows, PAIR, slice(None))

    with_payload = np.flatnonzero(flows["payload"] & (flows["dest_port"] >= 0))
    is_new = ~seen.has(flows, ("source", "port"), with_payload)
    is_named = flows["service"][with_payload] != 0
    is_new[is_named] |= ~seen.has(flows, ("source", "service"), with_payload[is_named])
    flows["new_use"][with_payload[is_new]] = seen.has(flows, ("source",), with_payload[is_new])

    inbound = with_payload[flows["to_inside"][with_payload]]
    offers = inbound[~seen.has(flows, ("destination", "port"), inbound)]
    flows["new_offer"][offers] = seen.has(flows, ("destination",), offers)


def _places(fields: tuple[str, ...], keys: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The bits of each key in a filter of `size` bytes, by double hashing."""
    first = keys + list(_FACTS).index(fields)
    step = first >> KEY_BITS // 2 | 1
    for probe in range(_FACTS[fields]):
        yield (first + probe * step) & (8 * size - 1)
