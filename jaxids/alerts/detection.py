"""One run of a detector over a stream of flows: tables of alerts, and what they add up to."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from jaxids.alerts import table as alerts
from jaxids.alerts.incidents import Incidents
from jaxids.alerts.shift import Shift
from jaxids.data import Flows, read, stream
from jaxids.data.columns.batch import Skipped, tally
from jaxids.data.formats.sources import is_live
from jaxids.detector.detector import Detector

MOST_THREADS = 3  # each holds a block and its alerts in memory


class Detection:
    """Iterate over `tables`, then read the totals."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self.rows = self.alerts = 0
        self.skipped: tuple[Skipped, ...] = ()
        self.incidents = Incidents()
        self.shift = Shift(detector.profile)

    def tables(self, source: Any, every_row: bool = False, reasons: int = 3) -> Iterator[pa.Table]:
        """The alerts in `source`, or all of its rows, in the form of `alerts.COLUMNS`."""
        detector = self.detector
        if detector.config.sequence:  # a host's window may reach back to any earlier row
            parts = iter([read(source, schema=detector.schema)])
        else:
            parts = stream(source, schema=detector.schema)
        # Working ahead would hold a pipe's alerts back until more flows came.
        apply = map if is_live(source) else _map_ahead
        for flows, table in apply(partial(_judged, detector, every_row, reasons), parts):
            self.skipped = tally(self.skipped + flows.skipped)
            self.rows += len(flows)
            self.shift.add(flows)
            if table is not None:
                found = table.filter(table["alert"]) if every_row else table
                self.alerts += len(found)
                self.incidents.add(found)
                yield table


def _judged(
    detector: Detector, every_row: bool, count: int, flows: Flows
) -> tuple[Flows, pa.Table | None]:
    if not len(flows):
        return flows, None
    score, attack, family = detector.assess(flows)
    rows = np.flatnonzero(attack | every_row)
    if not len(rows):
        return flows, None
    suspects = flows.take(attack)
    if not count or not len(suspects):
        positions = np.zeros((len(suspects), 0), int)
    elif detector.config.sequence:
        positions = detector.reasons(flows, count)[attack]
    else:
        positions = detector.reasons(suspects, count)
    reasons = alerts.worded(suspects, positions, detector.profile.usual)
    return flows, alerts.table(flows, rows, score, attack, family, reasons)


def _map_ahead(function: Callable[[Flows], Any], parts: Iterator[Flows]) -> Iterator[Any]:
    """`map` on several threads, which unlike `Executor.map` reads only a few parts ahead."""
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        coming: deque[Future] = deque()
        for flows in parts:
            coming.append(pool.submit(function, flows))
            if len(coming) > threads:
                yield coming.popleft().result()
        yield from (result.result() for result in coming)
