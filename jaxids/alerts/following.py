"""Hands flows to a tracker of incidents, and passes its news on.

The tracker works on a thread of its own, beside the reading and the scoring. A call of it costs as
much as thousands of flows do, and a pipe may bring one flow at a time. So a pipe's flows are
gathered for a short time, and hold up no flow alert.
"""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxids.alerts.incidents import Incident, Tracker
from jaxids.data import Flows
from jaxids.data.flows import concatenate

ROWS_BETWEEN_NEWS = 500_000  # in files, where nobody waits
SECONDS_BETWEEN_NEWS = 0.5  # on a pipe, at least
_REST = 4  # after each round the thread rests this many times as long as it worked
_PARTS_AHEAD = 8  # of files, that may wait in memory, since the tracker counts in bursts
_LARGE_PART = 1000  # rows: followed at once, so that a fast pipe cannot fill the memory


class News(NamedTuple):
    change: Literal["new", "worse", "final", "withdrawn"]
    incident: Incident


Tell = Callable[[list[News]], None]
_Part = tuple[Flows, pa.Table | None]  # with its flow alerts, as `Tracker.add` takes them


class Follower:
    """`add` the parts of a stream while it is `running`."""

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self.unfollowed = 0  # flows without addresses or a time
        self._waiting: deque[_Part] = deque()
        self._lock = threading.RLock()
        self._thread: Future | None = None  # that keeps up with a pipe
        self._rounds: deque[Future] = deque()  # of files
        self._tell: Tell | None = None
        self._rows_since_news = 0
        self._open: dict[str, Incident] = {}  # as last told, by id

    @contextmanager
    def running(self, tell: Tell | None, is_live: bool) -> Iterator[None]:
        """Call `tell` from time to time, with the incidents that have opened or grown worse."""
        self._tell = tell
        is_over = threading.Event()
        with ThreadPoolExecutor(1) as self._pool:
            self._thread = self._pool.submit(self._keep_up, is_over) if is_live else None
            try:
                yield
            finally:
                is_over.set()
        rounds, self._rounds = self._rounds, deque()  # so that an error is raised only once
        for work in filter(None, [self._thread, *rounds]):
            work.result()  # an error among the last flows still makes the run incomplete

    def add(self, flows: Flows, alerts: pa.Table | None) -> None:
        if self._thread is None:
            self._rows_since_news += len(flows)
            self._rounds.append(self._pool.submit(self._follow, flows, alerts))
            if len(self._rounds) > _PARTS_AHEAD:
                self._rounds.popleft().result()
            if self._tell and self._rows_since_news >= ROWS_BETWEEN_NEWS:
                self._catch_up()
                self._tell_news()
            return
        self._waiting.append((flows, alerts))
        if self._thread.done():
            self._thread.result()  # raises what ended it, such as a full disk
        elif len(flows) >= _LARGE_PART:
            self._catch_up()

    def ranked(self) -> list[Incident]:
        self._catch_up()
        return self.tracker.ranked()

    def last_news(self, ranked: list[Incident]) -> list[News]:
        """What brings a listener to the final list, whatever it was told on the way."""
        news = [News("final", incident) for incident in self.tracker.news(final=True)]
        explained = {name for _, incident in news for name in incident.replaces}
        explained.update(incident.id for incident in ranked)
        gone = (incident for name, incident in self._open.items() if name not in explained)
        return news + [News("withdrawn", incident) for incident in gone]

    def _keep_up(self, is_over: threading.Event) -> None:
        worked = 0.0
        while not is_over.wait(max(SECONDS_BETWEEN_NEWS, _REST * worked)):
            start = time.thread_time()
            with self._lock:
                self._catch_up()
                self._tell_news()
            worked = time.thread_time() - start

    def _catch_up(self) -> None:
        with self._lock:
            while self._rounds:
                self._rounds.popleft().result()
            parts = [self._waiting.popleft() for _ in range(len(self._waiting))]
            for _, alike in itertools.groupby(parts, lambda part: columns_of(part[0])):
                flows, alerts = _joined(list(alike))
                self._follow(flows, alerts)
                self._rows_since_news += len(flows)

    def _follow(self, flows: Flows, alerts: pa.Table | None) -> None:
        self.tracker.add(flows, alerts)
        self.unfollowed += count_unfollowed(flows)

    def _tell_news(self) -> None:
        if not (self._tell and self._rows_since_news):
            return
        self._rows_since_news = 0
        news = []
        for incident in self.tracker.news():
            news.append(News("worse" if incident.id in self._open else "new", incident))
            for name in incident.replaces:
                self._open.pop(name, None)
            self._open[incident.id] = incident
        self._tell(news)


def columns_of(flows: Flows) -> object:
    """What parts must have in common to be joined without a change to their fields."""
    return flows.schema, list(flows.context)


def _joined(parts: list[_Part]) -> _Part:
    if len(parts) == 1:
        return parts[0]
    tables, rows = [], 0
    for flows, alerts in parts:
        if alerts is not None:
            others = alerts.drop_columns("position")
            tables.append(others.append_column("position", pc.add(alerts["position"], rows)))
        rows += len(flows)
    return concatenate([flows for flows, _ in parts]), pa.concat_tables(tables) if tables else None


def lacks_columns(flows: Flows) -> bool:
    fields = flows.fields
    return fields.start is None or fields.src_ip is None or fields.dest_ip is None


def count_unfollowed(flows: Flows) -> int:
    """Hosts cannot be followed without addresses and times."""
    start = flows.fields.start
    return len(flows) if start is None or lacks_columns(flows) else int(np.isnan(start).sum())
