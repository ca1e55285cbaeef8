"""A stream of flows to each behaviour's counts, and to the peaks that they reach."""

from collections.abc import Iterator

import numpy as np

from jaxids.behaviour.history import History
from jaxids.behaviour.keys import BLOCK_ROWS, runs
from jaxids.behaviour.memory import Counter
from jaxids.behaviour.peaks import NO_PEAKS, NOTABLE, peaks_of
from jaxids.behaviour.rows import Rows
from jaxids.behaviour.seen import Seen, add_novelty
from jaxids.behaviour.table import BEHAVIOURS, DAY, HOUR, Behaviour

_MOST_HOURS = 100_000


class Watcher:
    """Counts flows by every behaviour. Give `count` or `peaks` each block that `blocks` yields."""

    def __init__(self, seen: Seen | None = None) -> None:
        self.rows = 0
        self._seen = seen
        self._hours: set[int] = set()
        self._history = History()
        self._counters = {
            behaviour: Counter(behaviour.window, 1 << (17 if behaviour.window > HOUR else 14))
            for behaviour in BEHAVIOURS
        }

    @property
    def days(self) -> float:
        """The length of the hours that had flows, so that gaps and wild times add nothing."""
        return len(self._hours) * HOUR / DAY

    def blocks(self, flows: Rows) -> Iterator[Rows]:
        """The flows with their history, cut wherever a block of the whole stream ends."""
        done = 0
        while done < len(flows):
            block = flows.take(slice(done, done + BLOCK_ROWS - self.rows % BLOCK_ROWS))
            block["row"] = self.rows + np.arange(len(block))
            add_novelty(block, self._seen)
            self._history.add(block)
            if len(self._hours) < _MOST_HOURS:
                hours = (block["end"] / HOUR).astype(np.int64)
                self._hours.update(np.unique(hours[runs(hours)]).tolist())
            yield block
            done += len(block)
            self.rows += len(block)
            if self.rows % BLOCK_ROWS == 0:
                self._history.end_block()
                for counter in self._counters.values():
                    counter.end_block()

    def count(
        self, behaviour: Behaviour, block: Rows, weights: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Add the weights of `rows` to a behaviour, and give the count at each."""
        keys = block.key(behaviour.key + behaviour.apart)
        return self._counters[behaviour].add(keys[rows], block["end"][rows], weights[rows])

    def peaks(self, behaviour: Behaviour, block: Rows, weights: np.ndarray) -> Rows:
        """Add a block to a behaviour, and give the peaks that it reached there."""
        rows = np.flatnonzero(weights != 0)
        if not len(rows):
            return NO_PEAKS
        counts = self.count(behaviour, block, weights, rows)
        notable = np.flatnonzero((counts >= NOTABLE * behaviour.floor) & (weights[rows] > 0))
        if not len(notable):
            return NO_PEAKS
        return peaks_of(behaviour, block, rows[notable], counts[notable])
