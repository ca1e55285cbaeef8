"""A stream of flows to each behaviour's counts, and to the peaks that they reach.

A peak is a row of a DataFrame: the highest count of one behaviour and key in one period.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from jaxids.behaviour.history import History
from jaxids.behaviour.keys import BLOCK_ROWS, Groups
from jaxids.behaviour.memory import Counter, in_period
from jaxids.behaviour.seen import Seen, add_novelty
from jaxids.behaviour.table import BEHAVIOURS, HOUR, Behaviour
from jaxids.behaviour.traffic import Traffic

NOTABLE = 0.25  # lower counts than this share of a behaviour's floor leave no peak
# How the peaks of one key are joined. A notable flow is one that raised a notable count.
_JOINED = {
    "count": "max",
    "first": "min",  # when the first and last notable flows ended
    "last": "max",
    "row": "min",  # of the first notable flow in the stream, whose are the next four
    "source": "first",
    "destination": "first",
    "port": "first",
    "from_inside": "first",
    "flows": "sum",  # notable flows, and the sums of these logarithms
    "log_sent": "sum",
    "log_received": "sum",
    "log_gap": "sum",
}
NO_PEAKS = pd.DataFrame(columns=["behaviour", "key", "period", *_JOINED], dtype=np.int64).astype(
    {"count": float, "first": float, "last": float, "from_inside": bool}
)
SHAPE = ("sent", "received", "gap")
LOG_STEPS = 64  # logarithms are whole numbers, this many to a factor of e


class Watcher:
    """Counts flows by every behaviour. Feed it what `blocks` gives, in order."""

    def __init__(self, seen: Seen | None = None) -> None:
        self.rows = 0
        self._seen = seen
        self._history = History()
        self._counters = {
            behaviour: Counter(behaviour.window, 1 << (17 if behaviour.window > HOUR else 14))
            for behaviour in BEHAVIOURS
        }

    def blocks(self, flows: Traffic) -> Iterator[Traffic]:
        """The flows with their history, cut wherever a block of the whole stream ends."""
        done = 0
        while done < len(flows):
            block = flows.take(slice(done, done + BLOCK_ROWS - self.rows % BLOCK_ROWS))
            block["row"] = self.rows + np.arange(len(block))
            self._history.add(block)
            add_novelty(block, self._seen)
            yield block
            done += len(block)
            self.rows += len(block)
            if self.rows % BLOCK_ROWS == 0:
                self._history.end_block()
                for counter in self._counters.values():
                    counter.end_block()

    def count(
        self, behaviour: Behaviour, block: Traffic, weights: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Add the weights of `rows` to a behaviour, and give the count at each."""
        keys = block.key(behaviour.key + behaviour.apart)
        return self._counters[behaviour].add(keys[rows], block["end"][rows], weights[rows])

    def peaks(
        self, behaviour: Behaviour, block: Traffic, weights: np.ndarray
    ) -> list[pd.DataFrame]:
        """Add a block to a behaviour, and give the table of the peaks that it reached, if any."""
        rows = np.flatnonzero(weights)
        if not len(rows):
            return []
        counts = self.count(behaviour, block, weights, rows)
        is_notable = (counts >= NOTABLE * behaviour.floor) & (weights[rows] > 0)
        if not is_notable.any():
            return []
        return [_peaks(behaviour, block, rows[is_notable], counts[is_notable])]


def _peaks(
    behaviour: Behaviour, block: Traffic, rows: np.ndarray, counts: np.ndarray
) -> pd.DataFrame:
    key = block.key(behaviour.key)
    period = (block["end"][rows] / behaviour.window).astype(np.int64)
    groups = Groups(in_period(key[rows], period))
    rows, starts = rows[groups.order], groups.firsts
    first, end = rows[starts], block["end"][rows]
    peaks = {
        "behaviour": np.full(len(first), BEHAVIOURS.index(behaviour)),
        "key": key[first],
        "period": period[groups.order[starts]],
        "count": np.maximum.reduceat(counts[groups.order], starts),
        "first": np.minimum.reduceat(end, starts),
        "last": np.maximum.reduceat(end, starts),
        "flows": groups.sizes,
    }
    for name in ("row", "source", "destination", "port", "from_inside"):
        peaks[name] = block[name][first]
    for name in SHAPE:
        logarithms = (LOG_STEPS * np.log1p(block[name][rows])).astype(np.int64)
        peaks[f"log_{name}"] = np.add.reduceat(logarithms, starts)
    return pd.DataFrame(peaks, copy=False)


def joined(peaks: Sequence[pd.DataFrame], by: Sequence[str] = ("period",)) -> pd.DataFrame:
    """One peak for each behaviour, key and `by`. The parts come in the order of the stream."""
    groups = pd.concat(peaks, ignore_index=True).groupby(["behaviour", "key", *by], as_index=False)
    return groups.agg(_JOINED)
