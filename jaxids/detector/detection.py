"""One run of a detector over a stream of flows: tables of alerts, and what they add up to."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from jaxids.data import Flows, read, stream
from jaxids.data.batch import Skipped, tally
from jaxids.data.sources import is_live
from jaxids.detector import alerts
from jaxids.detector.detector import Detector
from jaxids.detector.incidents import Incidents
from jaxids.detector.shift import Shift


class Detection:
    """Iterate over `tables`, then read the totals."""

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self.rows = self.alerts = 0
        self.skipped: tuple[Skipped, ...] = ()
        self.incidents = Incidents()
        self.shift = Shift(detector.profile)

    def tables(self, source: Any, every_row: bool = False) -> Iterator[pa.Table]:
        """The alerts in `source`, or all of its rows, in the form of `alerts.COLUMNS`."""
        for flows in self._parts(source):
            self.skipped = tally(self.skipped + flows.skipped)
            if not len(flows):
                continue
            self.rows += len(flows)
            self.shift.add(flows)
            score, attack, family = self.detector.assess(flows)
            rows = np.flatnonzero(attack | every_row)
            if len(rows):
                table = alerts.table(
                    flows, rows, score, attack, family, self._reasons(flows, attack)
                )
                self.alerts += int(attack.sum())
                self.incidents.add(table.filter(table["alert"]) if every_row else table)
                yield table

    def _reasons(self, flows: Flows, attack: np.ndarray) -> pa.ListArray:
        suspects = flows.take(attack)
        positions = self.detector.reasons(suspects) if len(suspects) else np.zeros((0, 0), int)
        return alerts.worded(suspects, positions, self.detector.profile.usual)

    def _parts(self, source: Any) -> Iterator[Flows]:
        if self.detector.config.sequence:  # a host's window may reach back to any earlier row
            return iter([read(source, schema=self.detector.schema)])
        parts = stream(source, schema=self.detector.schema)
        # A thread that waits on a pipe could not be stopped.
        return parts if is_live(source) else _read_ahead(parts)


def _read_ahead(parts: Iterator[Flows]) -> Iterator[Flows]:
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, parts, None)
        while (flows := coming.result()) is not None:
            coming = reader.submit(next, parts, None)
            yield flows
