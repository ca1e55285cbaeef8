"""What is remembered for each key, in bounded space.

Keys are forgotten only when a block of rows ends, so nothing depends on how a stream is cut.
"""

import numpy as np

from jaxids.behaviour.keys import KEY_BITS, ROW_BITS, Groups

_BUSY = (2, 8)  # keys of fewer rows than each of these compete for room only with one another
_UNIT = 1024  # sums are kept as whole numbers, since those add up the same in any grouping


class Memory:
    """Integer columns by key, which start at 0.

    Keys with one row, with a few and with many each have `capacity`, in which the most recent stay.
    So a flood of new keys cannot push out a conversation that has begun to repeat.
    """

    def __init__(self, capacity: int, *columns: str) -> None:
        self.capacity = capacity
        self.keys = np.zeros(0, np.int64)
        self.columns = {name: np.zeros(0, np.int64) for name in columns}
        self.columns |= {name: np.zeros(0, np.int16) for name in ("rows", "age")}

    def places(self, groups: Groups) -> np.ndarray:
        """Where the columns hold each group's key."""
        at = np.searchsorted(self.keys, groups.keys)
        is_new = at == len(self.keys)
        is_new[~is_new] = self.keys[at[~is_new]] != groups.keys[~is_new]
        if is_new.any():
            at += is_new.cumsum() - is_new
            self._make_room(at[is_new])
            self.keys[at] = groups.keys
        rows = self.columns["rows"]
        rows[at] = np.minimum(rows[at] + groups.sizes, _BUSY[-1])
        self.columns["age"][at] = 0
        return at

    def _make_room(self, new_places: np.ndarray) -> None:
        is_old = np.ones(len(self.keys) + len(new_places), bool)
        is_old[new_places] = False
        old_places = np.flatnonzero(is_old)

        def spread(column: np.ndarray) -> np.ndarray:
            wider = np.zeros(len(is_old), column.dtype)
            wider[old_places] = column
            return wider

        self.keys = spread(self.keys)
        self.columns = {name: spread(column) for name, column in self.columns.items()}

    def lag(self, name: str, groups: Groups, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each sorted row, the value of the row before it in its group. Keeps the last ones."""
        before = np.roll(values, 1)
        before[groups.firsts] = self.columns[name][places]
        self.columns[name][places] = values[groups.lasts]
        return before

    def end_block(self) -> None:
        """Forget the keys that have no room."""
        age = self.columns["age"]
        if len(age) > self.capacity:
            rows, ages = self.columns["rows"], int(age.max()) + 1
            cohort = sum((rows >= busy) * ages for busy in _BUSY) + age
            sizes = np.bincount(cohort, minlength=(len(_BUSY) + 1) * ages).reshape(-1, ages)
            younger = sizes.cumsum(axis=1) - sizes
            if (younger + sizes > 2 * self.capacity).any():  # seldom, as it copies everything
                kept = np.flatnonzero((younger < self.capacity).ravel()[cohort])
                self.keys = self.keys[kept]
                self.columns = {name: column[kept] for name, column in self.columns.items()}
        self.columns["age"] += self.columns["age"] < np.iinfo(np.int16).max


class Counter(Memory):
    """Sums of weights by key over a sliding window, from earlier rows only.

    Time is cut into periods as long as the window. A row's count is its own period's sum so far,
    plus the share of the period before that the window still covers. There is no common clock:
    a late row counts where it belongs, and one with a wild time is alone in its period.
    """

    def __init__(self, window: float, capacity: int) -> None:
        super().__init__(capacity, "sum")
        self.window = window

    def add(self, keys: np.ndarray, times: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each row's count, its own weight included."""
        position = times / self.window
        period = position.astype(np.int64)
        current, previous = self.sums(keys, period, np.rint(weights * _UNIT).astype(np.int64))
        return (current + previous * (period + 1 - position)) / _UNIT

    def sums(
        self, keys: np.ndarray, period: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row, its key's sums so far in its period and in the one before."""
        groups = Groups(in_period(keys, period))
        places = self.places(groups)
        sums, weights = self.columns["sum"], weights[groups.order]
        current = weights.cumsum()
        current += (sums[places] - (current - weights)[groups.firsts]).repeat(groups.sizes)

        # The period before has the next lower key, so it is a neighbour in both sorted arrays.
        has_previous = self.keys[places - 1] == groups.keys - 1
        previous = (sums[places - 1] * has_previous).repeat(groups.sizes)
        follows = np.diff(groups.keys, prepend=-2) == 1
        rows = np.flatnonzero(follows.repeat(groups.sizes))
        same_moment = groups.packed[rows] - (1 << ROW_BITS)
        latest = np.searchsorted(groups.packed, same_moment) - 1
        has_begun = (latest >= 0) & (groups.packed[latest] >> ROW_BITS == same_moment >> ROW_BITS)
        previous[rows[has_begun]] = current[latest[has_begun]]

        sums[places] = current[groups.lasts]
        return groups.unsorted(current), groups.unsorted(previous)


def in_period(keys: np.ndarray, period: np.ndarray) -> np.ndarray:
    """A key for each key and period. That of the next period is one more."""
    return (keys + period) & ((1 << KEY_BITS) - 1)
