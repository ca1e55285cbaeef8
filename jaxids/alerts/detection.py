"""One run over a stream of flows: tables of flow alerts as they come, and what they add up to."""

import logging
import math
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from jaxids.alerts import table as alerts
from jaxids.alerts.findings import Findings
from jaxids.alerts.following import Follower, Tell, columns_of, count_unfollowed, lacks_columns
from jaxids.alerts.incidents import Tracker
from jaxids.alerts.shift import Shift
from jaxids.alerts.skips import SkipLog
from jaxids.behaviour import Habits
from jaxids.behaviour.allow import AllowList, Source
from jaxids.data import Flows, stream
from jaxids.data.flows import concatenate
from jaxids.data.sources import is_live
from jaxids.errors import InputError

if TYPE_CHECKING:  # a hunt has no detector, and does without JAX
    from jaxids.detector.detector import Detector

MOST_THREADS = 8
PARTS_AHEAD = 12  # that are read before the first is delivered, and wait in memory
PART_BYTES = 3 << 20  # of files, at least, since each part costs as much as thousands of flows
_NO_ALERTS = alerts.COLUMNS.empty_table()
_log = logging.getLogger(__name__)


class _Judged(NamedTuple):
    """What the detector says of some flows."""

    flagged: pa.Table | None = None  # for the tracker: the position, family and score of each
    written: pa.Table = _NO_ALERTS  # for the user, in the form of `alerts.COLUMNS`
    alerts: int = 0
    allowed: int = 0


class Detection:
    """`run` it over some flows, then take its `findings`.

    With a detector it judges each flow, and follows hosts against the detector's habits. Without
    one it only follows hosts, against `habits` or else against each other.
    """

    def __init__(
        self,
        detector: Detector | None = None,
        *,
        habits: Habits | None = None,
        budget: float | None = None,
        allow: Source | AllowList | None = None,
        zone: str | None = None,
        every_row: bool = False,
        reasons: int = 3,
        alerts_only: bool = False,
    ) -> None:
        if detector is not None:
            habits = detector.habits
            allow = detector.allow if allow is None else allow
        self.detector = detector
        self.allow = AllowList(allow or ())
        self.follower = None
        if not alerts_only:
            tracker = Tracker(habits, budget, self.allow if self.allow.lines else None)
            self.follower = Follower(tracker)
        self.rows = 0
        self._has_baseline = habits is not None
        self._zone, self._every_row, self._reasons = zone, every_row, reasons
        self._alerts = self._allowed_alerts = 0
        self._is_complete = False
        self._skips = SkipLog()
        self._shift = Shift(detector.profile) if detector else None

    def run(
        self,
        source: Any,
        deliver: Callable[[pa.Table], None] = lambda table: None,
        tell: Tell | None = None,
        guard: Callable[[], AbstractContextManager] = nullcontext,
    ) -> None:
        """Call `deliver` with the flow alerts of each part of `source`, and `tell` with news.

        A part that has been read is judged, counted and delivered inside `guard`. An interruption
        is the ordinary end of a pipe, and is not raised.
        """
        is_pipe = is_live(source)
        # Working ahead would hold a pipe's alerts back until more flows came.
        schedule = _in_turn if is_pipe or not self.detector else _ahead
        try:
            with self.follower.running(tell, is_pipe) if self.follower else nullcontext():
                for flows, judge in schedule(self._judge, self._parts(source)):
                    if not self.detector and not self.rows and len(flows):
                        _check_for_hunt(flows, is_pipe)
                    with guard():
                        self._take_in(flows, judge(), deliver)
        except KeyboardInterrupt:
            if not is_pipe:
                raise
        finally:
            self._skips.sum_up()
        self._is_complete = True

    def findings(self) -> Findings:
        """What the flows so far add up to."""
        follower = self.follower
        incidents = follower.ranked() if follower else []
        return Findings(
            incidents=incidents,
            rows=self.rows,
            alert_count=self._alerts if self.detector else None,
            budget=follower.tracker.budget if follower else None,
            has_baseline=self._has_baseline,
            allowed_incidents=follower.tracker.hidden if follower else 0,
            allowed_alerts=self._allowed_alerts,
            unlisted=follower.tracker.unlisted if follower else 0,
            unfollowed=follower.unfollowed if follower else 0,
            skipped=self._skips.records,
            shifted=self._shift.columns() if self._shift else [],
            is_complete=self._is_complete,
        )

    def _parts(self, source: Any) -> Iterator[Flows]:
        if self.detector is None:
            parts = stream(source, schema=None, zone=self._zone)
        else:
            parts = self.detector.stream(source, self._zone)
        if self.detector and self.detector.config.sequence:
            if is_live(source):
                _log.info(
                    "this detector reads sequences of flows, so it answers when the input ends"
                )
            # A host's window may reach back to any earlier row.
            return _gathered(parts, math.inf, kind=lambda flows: None)
        return parts if is_live(source) else _gathered(parts, PART_BYTES, kind=columns_of)

    def _take_in(self, flows: Flows, judged: _Judged, deliver: Callable[[pa.Table], None]) -> None:
        self._skips.add(flows.skipped)
        self.rows += len(flows)
        self._alerts += judged.alerts
        self._allowed_alerts += judged.allowed
        try:
            if len(judged.written):
                deliver(judged.written)
        finally:  # an output that fails must not cost the incidents too
            if self._shift:
                self._shift.add(flows)
            if self.follower and len(flows):
                self.follower.add(flows, judged.flagged)

    def _judge(self, flows: Flows) -> _Judged:
        detector = self.detector
        if detector is None or not len(flows):
            return _Judged()
        score, attack, family = detector.assess(flows)
        positions = np.flatnonzero(attack)
        if not (len(positions) or self._every_row):
            return _Judged()
        flagged = pa.table(
            {
                "position": positions,
                "family": pa.array(family[positions]).cast(pa.string()),
                "score": score[positions],
            }
        )
        if self.allow.lines:
            ends = alerts.endpoints(flows.fields.take(positions), len(positions))
            is_allowed = self.allow("flow-alerts", ends)
            attack[positions[is_allowed]] = False
        suspects = np.flatnonzero(attack)
        columns = np.zeros((len(suspects), 0), int)
        if self._reasons and len(suspects):
            columns = detector.reasons(flows, self._reasons, rows=attack)
        reasons = detector.wording.reasons(flows, suspects, columns)
        rows = np.flatnonzero(attack | self._every_row)
        written = alerts.table(flows, rows, score, attack, family, reasons)
        return _Judged(flagged, written, len(suspects), len(positions) - len(suspects))


def _check_for_hunt(first: Flows, is_pipe: bool) -> None:
    """Refuse flows in which a hunt could find nothing, which would look like good news."""
    problem = f"a hunt follows hosts over time, but {first.files[0]}"
    if lacks_columns(first):
        raise InputError(f"{problem} lacks a column for the source, the destination or the time")
    if count_unfollowed(first) == len(first) and not is_pipe:  # a pipe's may be one odd flow
        raise InputError(
            f"{problem} has no times that can be read; export them as Unix times, or with "
            "their dates, as in 2024-03-04 15:30:00"
        )


_Judge = Callable[[Flows], _Judged]
_Scheduled = tuple[Flows, Callable[[], _Judged]]


def _in_turn(judge: _Judge, parts: Iterator[Flows]) -> Iterator[_Scheduled]:
    return ((flows, partial(judge, flows)) for flows in parts)


def _ahead(judge: _Judge, parts: Iterator[Flows]) -> Iterator[_Scheduled]:
    """Judge on several threads, and unlike `Executor.map` read only a few parts ahead."""
    coming: deque[_Scheduled] = deque()
    first: Future[_Judged] | None = None

    def judge_after(earlier: Future[_Judged] | None, flows: Flows) -> _Judged:
        if earlier:  # the first flows are judged alone, so that the scorer is compiled once
            earlier.result()
        return judge(flows)

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))
    try:
        for flows in parts:
            judged = pool.submit(judge_after, first, flows)
            if first is None and len(flows):
                first = judged
            coming.append((flows, judged.result))
            if len(coming) > PARTS_AHEAD:
                yield coming.popleft()
    except Exception, KeyboardInterrupt:
        yield from coming  # the flows before a fault still count
        raise
    else:
        yield from coming
    finally:
        pool.shutdown(cancel_futures=True)  # a run that was stopped has no use for the rest


def _gathered(
    parts: Iterator[Flows], size: float, kind: Callable[[Flows], object]
) -> Iterator[Flows]:
    """Parts of one `kind` joined until they take `size` bytes. No fault loses what was read."""
    held: list[Flows] = []
    taken, last_kind = 0, None

    def release() -> Iterator[Flows]:
        nonlocal held, taken
        ready, held, taken = held, [], 0  # first, so that no interruption gives them out twice
        if ready:
            yield concatenate(ready)

    try:
        for flows in parts:
            if taken and len(flows) and kind(flows) != last_kind:
                yield from release()
            held.append(flows)
            if len(flows):
                columns = (flows.rows, *flows.features.values(), *flows.context.values())
                taken, last_kind = taken + sum(column.nbytes for column in columns), kind(flows)
            if taken >= size:
                yield from release()
    except Exception, KeyboardInterrupt:
        yield from release()
        raise
    yield from release()
