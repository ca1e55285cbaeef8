"""Peaks to episodes: one behaviour of one key, without a long break, and the flows that it is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jaxids.alerts.incidents.evidence import involved
from jaxids.alerts.incidents.suspects import Peaks
from jaxids.behaviour.rows import Rows
from jaxids.behaviour.table import CONVERSATION, HOUR, PAIR, Behaviour

CROWD = 5  # the fewest sources that are many
_ALIKE = 10  # a host or port with this many times the flows of the others is another matter
_SCANNED = {"port-scan": "port", "host-scan": "destination"}


@dataclass(frozen=True, eq=False)
class Episode:
    behaviour: Behaviour
    key: int
    peaks: list[int]  # for each, where in the stream it began
    severity: float  # of the most severe
    count: float  # of the highest
    own: float  # the highest count of its key in the baseline
    source: int | None  # the key of its source, if it has only one
    rows: np.ndarray  # its flows in the evidence
    start: float
    end: float


def episodes(suspects: Peaks, flows: Rows) -> Iterator[Episode]:
    """The episodes of judged peaks, which are in the order of key and period."""
    for behaviour, peaks in suspects.items():
        rows = involved(flows, behaviour)
        rows = rows[np.lexsort((flows["end"][rows], flows.key(behaviour.key)[rows]))]
        keys, ends = flows.key(behaviour.key)[rows], flows["end"][rows]
        lead_in, lead_out = 2 * behaviour.window, behaviour.window / 2
        # Nothing else is mixed up in one conversation, so its bursts may lie further apart.
        longest_break = max(lead_in, 6 * HOUR) if behaviour.key == CONVERSATION else lead_in
        breaks = peaks["first"][1:] - peaks["last"][:-1]
        is_break = (np.diff(peaks["key"]) != 0) | (breaks > longest_break)
        for chain in np.split(np.arange(len(peaks)), np.flatnonzero(is_break) + 1):
            first, last = chain[0], chain[-1]
            key = peaks["key"][first]
            of_key = slice(*keys.searchsorted([key, key + 1]))
            span = peaks["first"][first] - lead_in, peaks["last"][last] + lead_out
            found = _belonging(
                behaviour, flows, rows[of_key][slice(*ends[of_key].searchsorted(span))]
            )
            if len(found):
                sources = flows["source"][found]
                yield Episode(
                    behaviour=behaviour,
                    key=int(key),
                    peaks=peaks["row"][chain].tolist(),
                    severity=float(peaks["severity"][chain].max()),
                    count=float(peaks["count"][chain].max()),
                    own=float(peaks["own"][first]),
                    source=int(sources[0]) if (sources == sources[0]).all() else None,
                    rows=found,
                    start=flows["start"][found].min(),
                    end=flows["end"][found].max(),
                )


def volume(behaviour: Behaviour, flows: Rows, rows: np.ndarray) -> np.ndarray:
    """How much of a behaviour each of its flows is."""
    if behaviour.kind == "upload":
        return flows["sent"][rows]
    if behaviour.kind == "long-connection":
        return flows["end"][rows] - flows["start"][rows]
    return flows["flows"][rows]


def _belonging(behaviour: Behaviour, flows: Rows, rows: np.ndarray) -> np.ndarray:
    """Of a key's flows around its peaks, in order of time, those that make the peaks."""
    if behaviour.kind in _SCANNED and len(rows):
        targets = flows[_SCANNED[behaviour.kind]][rows]
        _, target, sizes = np.unique(targets, return_inverse=True, return_counts=True)
        is_alike = sizes[target] <= _ALIKE * np.median(sizes)
        return _trimmed(behaviour, flows, rows[is_alike], 1 / sizes[target][is_alike])
    if behaviour.sums_pairs and len(rows):
        _, pair = np.unique(flows.key(PAIR)[rows], return_inverse=True)
        sizes = np.bincount(pair, volume(behaviour, flows, rows))
        rows = rows[_ALIKE * sizes[pair] >= sizes.max()]
    rows = _trimmed(behaviour, flows, rows, volume(behaviour, flows, rows))
    return _crowd(flows, rows) if behaviour.kind == "flood" else rows


def _trimmed(
    behaviour: Behaviour, flows: Rows, rows: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The rows without the few strays long before or after the rest."""
    if len(rows) < 2:
        return rows
    share = weights.cumsum()[:-1] / weights.sum()  # before each gap
    gaps = np.diff(flows["end"][rows])
    is_early, is_late = share < 0.1, share > 0.9
    pace = np.mean(gaps[~is_early & ~is_late]) if (~is_early & ~is_late).any() else 0
    is_pause = gaps > max(10 * pace, behaviour.window / 200)
    first = np.flatnonzero(is_pause & is_early).max(initial=-1) + 1
    last = np.flatnonzero(is_pause & is_late).min(initial=len(gaps))
    return rows[first : last + 1]


def _crowd(flows: Rows, rows: np.ndarray) -> np.ndarray:
    """Of the flows to a flooded host, those that are like most, if they come from many sources."""
    _, port, sizes = np.unique(flows["port"][rows], return_inverse=True, return_counts=True)
    if 2 * sizes.max(initial=0) > len(rows):
        rows = rows[port == sizes.argmax()]
    _, source, sizes = np.unique(flows["source"][rows], return_inverse=True, return_counts=True)
    if len(sizes) < CROWD or 2 * sizes.max() > len(rows):
        return rows[:0]
    return rows[sizes[source] <= _ALIKE * np.median(sizes[source])]
