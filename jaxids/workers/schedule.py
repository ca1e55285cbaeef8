"""Which waiting task a free worker takes.

Tasks of one kind need the same compiled programs and take about as long. A worker keeps to its
kind while that lasts, then takes the largest kind that nobody has, and else joins the one with the
most work left for each worker. Near the end the longest tasks go first, so that all end together.
"""

import dataclasses
import statistics
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Any

WARMING = 10.0  # seconds of the first task of a kind that may have gone into compiling


@dataclasses.dataclass
class Order:
    function: Callable[[Any, Any], Any]
    task: Any
    kind: Hashable
    seconds: float  # a guess, until a task of its kind has been timed
    number: int  # in the order of submission
    losses: int = 0  # workers that were lost while they had it


class Schedule:
    def __init__(self) -> None:
        self._waiting: dict[Hashable, deque[Order]] = {}
        self._timings: dict[Hashable, deque[float]] = defaultdict(lambda: deque(maxlen=5))
        self._kind_of: dict[Hashable, Hashable] = {}  # each worker's last

    def __len__(self) -> int:
        return sum(map(len, self._waiting.values()))

    def add(self, order: Order) -> None:
        self._waiting.setdefault(order.kind, deque()).append(order)

    def timed(self, order: Order, seconds: float) -> None:
        self._timings[order.kind].append(seconds)

    def seconds_left(self) -> float:
        return sum(len(orders) * self._seconds(kind) for kind, orders in self._waiting.items())

    def take_oldest(self) -> Order:
        return self._take(min(self._waiting, key=lambda kind: self._waiting[kind][0].number))

    def take_for(self, worker: Hashable, workers: int) -> Order:
        longest = max(self._waiting, key=self._seconds)
        is_near_the_end = self.seconds_left() / workers <= 2 * self._seconds(longest)
        if is_near_the_end and self._seconds(longest) > WARMING:
            self._kind_of[worker] = longest
        elif worker not in self._kind_of or self._kind_of[worker] not in self._waiting:
            self._kind_of[worker] = max(self._waiting, key=self._need)
        return self._take(self._kind_of[worker])

    def _need(self, kind: Hashable) -> tuple[bool, float]:
        workers = list(self._kind_of.values()).count(kind)
        return not workers, len(self._waiting[kind]) * self._seconds(kind) / max(workers, 1)

    def _take(self, kind: Hashable) -> Order:
        order = self._waiting[kind].popleft()
        if not self._waiting[kind]:
            del self._waiting[kind]
        return order

    def _seconds(self, kind: Hashable) -> float:
        """Of one task."""
        timings = self._timings[kind]
        if len(timings) > 1:
            return statistics.median_low(timings)
        return max([self._waiting[kind][0].seconds, *(first - WARMING for first in timings)])
