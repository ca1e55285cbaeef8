"""The flows that incidents are described from, in bounded memory.

The latest flows are all kept, so that an incident includes those from before it opened. Of older
ones only the suspects' stay, and where those are many, one flow stands for several.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.alerts.incidents.suspects import Peaks
from jaxids.behaviour.rows import Rows, concatenate
from jaxids.behaviour.table import BEHAVIOURS, Behaviour
from jaxids.behaviour.traffic import as_string_array
from jaxids.data import Flows

MOST_OLD_FLOWS = 200_000
_KEPT = (
    *("row", "start", "end", "source", "destination", "port", "dest_port", "sent", "received"),
    *("size", "failed", "src_ip", "dest_ip", "uid", "file", "line", "family", "score"),
)
_SUMMED = ("flows", "alerts", "sent", "received")
_SIEVE = 1 << 16


class Evidence:
    """Flows with the columns above, and `flows` and `alerts`: how many each row stands for."""

    def __init__(self) -> None:
        self._old: list[Rows] = []
        self._recent: list[Rows] = []
        self._latest: list[Rows] = []

    def add(self, block: Rows) -> None:
        kept = Rows({name: block[name] for name in _KEPT})
        kept["flows"] = np.ones(len(block), np.int32)
        kept["alerts"] = block["alert"].astype(np.int32)
        kept["involves"] = np.zeros(len(block), np.uint32)  # a bit for each behaviour
        for number, behaviour in enumerate(BEHAVIOURS):
            kept["involves"] |= behaviour.involves(block).astype(np.uint32) << number
        self._latest.append(kept)
        # A pipe brings many small parts, and each search costs a little for every one.
        while len(self._latest) > 1 and len(self._latest[-2]) < min(2 * len(kept), 1 << 15):
            kept = concatenate(self._latest[-2:])
            self._latest[-2:] = [kept]

    def of(self, suspects: Peaks) -> Rows:
        """The flows of these peaks' keys, in the order of the stream."""
        parts = [*self._old, *self._recent, *self._latest]
        return concatenate([_of_suspects(part, suspects)[0] for part in parts])

    def retire(self, suspects: Peaks) -> None:
        """Of the flows from before the last call, keep only those of these peaks' keys."""
        if self._recent:
            parts = [_of_suspects(part, suspects) for part in (*self._old, *self._recent)]
            flows, owners = zip(*parts, strict=True)
            self._old = [_thinned(concatenate(flows), np.concatenate(owners))]
        self._recent, self._latest = self._latest, []


def add_details(placed: Rows, flows: Flows, alerts: pa.Table | None) -> None:
    """Add where each flow came from, and the detector's verdict on it."""
    position = placed["position"]
    placed.columns |= origins(flows, position).columns
    entry = np.full(len(flows), -1)
    if alerts is None:
        alerts = pa.table({"family": pa.nulls(0), "score": pa.nulls(0)})
    else:
        entry[alerts["position"].to_numpy()] = np.arange(len(alerts))
    entry = entry[position]
    placed["alert"] = entry >= 0
    placed["family"] = as_string_array(alerts["family"]).take(pa.array(entry, mask=entry < 0))
    scores = alerts["score"].cast(pa.float32(), safe=False).to_numpy()
    placed["score"] = np.append(scores, np.float32("nan"))[entry]


def origins(flows: Flows, rows: np.ndarray) -> Rows:
    """The rows' own ids, files and lines."""
    fields = flows.fields if len(rows) == len(flows) else flows.fields.take(rows)
    ids = (fields.ids[name] for name in ("uid", "flow_id") if name in fields.ids)
    # A name is kept once, however many rows have it.
    files = pa.DictionaryArray.from_arrays(
        flows.files.codes[rows].astype(np.int32), pa.array(list(flows.files.categories))
    )
    uid = as_string_array(next(ids, pa.nulls(len(rows))))
    return Rows({"uid": uid, "file": files, "line": flows.rows[rows].astype(np.int64)})


def example_ids(flows: Rows) -> pa.Array:
    """The flows' own ids, or else their files and lines."""
    file, line = (pa.array(flows[name]).cast(pa.string()) for name in ("file", "line"))
    return pc.coalesce(flows["uid"], pc.binary_join_element_wise(file, line, ":"))


def involved(flows: Rows, behaviour: Behaviour) -> np.ndarray:
    """The rows that are part of a behaviour."""
    return np.flatnonzero(flows["involves"] & (1 << BEHAVIOURS.index(behaviour)) != 0)


def _of_suspects(flows: Rows, suspects: Peaks) -> tuple[Rows, np.ndarray]:
    """The flows of the suspects' keys, and for each a key for the set of suspects that it is of."""
    owners = np.zeros(len(flows), np.int64)
    keyed = Rows(flows.columns)  # whose keys are not kept afterwards
    for behaviour, peaks in suspects.items():
        rows, keys = involved(flows, behaviour), peaks["key"]
        found = keyed.key(behaviour.key)[rows]
        sieve = np.zeros(_SIEVE, bool)
        sieve[keys % _SIEVE] = True
        likely = np.flatnonzero(sieve[found & (_SIEVE - 1)])
        matches = likely[pd.Index(found[likely]).isin(keys)]
        owners[rows[matches]] += found[matches] + BEHAVIOURS.index(behaviour) + 1
    rows = np.flatnonzero(owners)
    return flows.take(rows), owners[rows]


def _thinned(flows: Rows, owners: np.ndarray) -> Rows:
    """At most about MOST_OLD_FLOWS rows with the same totals. The largest owners give way first."""
    if len(flows) <= MOST_OLD_FLOWS:
        return flows
    order = np.argsort(owners, kind="stable")
    _, firsts, sizes = np.unique(owners[order], return_index=True, return_counts=True)
    room = MOST_OLD_FLOWS
    while room > 1 and np.minimum(sizes, room).sum() > MOST_OLD_FLOWS:
        room //= 2
    # Each owner's flows are cut into `room` runs of equal weight, and a run's first row stays.
    weights = flows["flows"][order].astype(np.int64)
    before = weights.cumsum() - weights
    before -= before[firsts].repeat(sizes)
    totals = np.add.reduceat(weights, firsts).repeat(sizes)
    stays = np.diff(before * room // totals, prepend=-1) != 0
    stays |= (before == 0) | (sizes <= room).repeat(sizes)
    runs = np.flatnonzero(stays)
    thinned = flows.take(order[runs])
    for name in _SUMMED:
        thinned[name] = np.add.reduceat(flows[name][order], runs, dtype=flows[name].dtype)
    thinned["score"] = np.fmax.reduceat(flows["score"][order], runs)
    return thinned.take(np.argsort(thinned["row"]))
