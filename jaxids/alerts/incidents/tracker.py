"""A stream of flows to a ranked list of incidents."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.alerts.incidents import untimed
from jaxids.alerts.incidents.evidence import Evidence, add_details
from jaxids.alerts.incidents.grouping import Group, episodes, grouped
from jaxids.alerts.incidents.incident import Incident
from jaxids.alerts.incidents.reasons import described
from jaxids.behaviour import Allow, Habits
from jaxids.behaviour.habits import endpoints, habits_within
from jaxids.behaviour.keys import BLOCK_ROWS
from jaxids.behaviour.table import BEHAVIOURS, DAY, HOUR
from jaxids.behaviour.traffic import Traffic, concatenate, traffic
from jaxids.behaviour.watcher import NO_PEAKS, Watcher, joined
from jaxids.data import Flows
from jaxids.errors import InputError

BUDGET, HUNTING_BUDGET = 2.0, 20.0  # false incidents a day, with habits and without
SHARES = 3  # of the budget: about so many behaviours of a network make false incidents
MOST_OF_A_KIND = 200  # incidents in the list
MOST_PEAKS = 100_000  # the latest are kept, beside the suspects
MOST_SUSPECTS = 5000  # of each behaviour
_TIDY_BLOCKS = 3  # old flows and peaks are dropped after every so many blocks
_WORSE = 0.5  # an incident is news again when its severity has grown by this
_SERIOUS = 1.0  # incidents of a lower severity are lesser ones,
_LESSER = 4  # of which each kind has room for at least this many a day
_FEW_FLOWS = 2 * untimed.BURST  # a stream this short cannot show whether its alerts are scattered
_FLOORS = np.array([behaviour.floor for behaviour in BEHAVIOURS])


class Tracker:
    """Finds the incidents in a stream of flows. How the stream is cut into parts changes nothing.

    Args:
        habits: what `jaxids.behaviour.learn` found in a baseline. Without them, what is usual is
            judged from the stream itself.
        budget: how many false incidents a day to accept: by default 2, or 20 without habits.
        allow: given a kind and a table of src_ip, dest_ip and dest_port, says which rows are
            expected. An incident is hidden if the rest of its flows are not unusual.

    Attributes:
        hidden: how many incidents `allow` hid from the latest list.
        followed: how many flows had both addresses and a time.

    Example:
        >>> tracker = Tracker(learn(jaxids.read("last-week/")))
        >>> for flows in jaxids.data.stream("today.log"):
        ...     tracker.add(flows)
        >>> for incident in tracker.ranked():
        ...     print(incident.kind, incident.source, incident.reason)
    """

    def __init__(
        self, habits: Habits | None = None, budget: float | None = None, allow: Allow | None = None
    ) -> None:
        if budget is None:
            budget = HUNTING_BUDGET if habits is None else BUDGET
        if not 0 < budget < math.inf:
            raise InputError(f"the budget is {budget:g}, but must be a number above 0")
        self.habits, self.budget, self.allow = habits, budget, allow
        self.hidden = 0
        self._threshold = math.log10(SHARES / budget)
        self._seen = None if habits is None else habits.seen
        self._watcher = Watcher(self._seen)
        self._evidence = Evidence()
        self._untimed, self._opening = untimed.AlertGroups(), untimed.AlertGroups()
        self._waiting: list[Traffic] = []
        self.followed = 0
        self._peaks = [NO_PEAKS]
        self._hours: set[int] = set()
        self._told: dict[str, Incident] = {}
        self._standing: object = None

    def add(self, flows: Flows, alerts: pa.Table | None = None) -> None:
        """Take in the next part of the stream.

        Args:
            flows: the part.
            alerts: its flow alerts, with the columns "position" (in the part), "family", "score".
        """
        placed = traffic(flows.fields) if len(flows) else None
        if alerts is not None and len(alerts):
            self._add_untimed(flows, alerts, placed)
        if placed is None:
            return
        add_details(placed, flows, alerts)
        self._waiting.append(placed)
        self.followed += len(placed)
        if self.followed // BLOCK_ROWS > self._watcher.rows // BLOCK_ROWS:
            self._catch_up(spare=self.followed % BLOCK_ROWS)

    def ranked(self) -> list[Incident]:
        """The incidents so far, the most serious first."""
        return self._incidents(self._suspects())

    def news(self, final: bool = False) -> list[Incident]:
        """The incidents that have opened or grown worse since the last call.

        With `final`, also those that have changed in any other way.
        """
        suspects = self._suspects()
        serious = suspects[suspects["severity"] >= self._threshold]
        steps = (serious["severity"] / _WORSE * 2).astype(int)
        standing = set(zip(serious["key"], serious["period"], steps, strict=True))
        standing.add((self._untimed.alerts, 0, 0))
        if standing == self._standing and not final:
            return []
        self._standing = standing
        news = []
        for incident in self._incidents(suspects):
            told = self._told.get(incident.id)
            if (
                told is None
                or incident.severity >= told.severity + _WORSE
                or (final and incident != told)
            ):
                self._told[incident.id] = incident
                news.append(incident)
        return news

    def _add_untimed(self, flows: Flows, alerts: pa.Table, placed: Traffic | None) -> None:
        is_placed = np.zeros(len(flows), bool)
        if placed is not None:
            is_placed[placed["position"]] = True
        is_placed = is_placed[alerts["position"].to_numpy()]
        if not is_placed.all():
            self._untimed.add(untimed.rows_of(flows, alerts.filter(~is_placed)))
        if self.followed + len(placed or ()) < _FEW_FLOWS:
            self._opening.add(untimed.rows_of(flows, alerts))

    def _catch_up(self, spare: int = 0) -> None:
        """Count the waiting flows, but for the last `spare`. Whole blocks are counted fastest."""
        if not self._waiting:
            return
        waiting = concatenate(self._waiting)
        ready = len(waiting) - spare
        self._waiting = [waiting.take(slice(ready, None))] if spare else []
        for block in self._watcher.blocks(waiting.take(slice(ready))):
            for behaviour in BEHAVIOURS:
                self._peaks += self._watcher.peaks(behaviour, block, behaviour.weight(block))
            self._evidence.add(block)
            if len(self._hours) < MOST_PEAKS:
                self._hours.update(pd.unique((block["end"] / HOUR).astype(np.int64)).tolist())
            if (block["row"][-1] + 1) % (_TIDY_BLOCKS * BLOCK_ROWS) == 0:
                self._tidy()

    def _tidy(self) -> None:
        suspects = self._judged()
        self._evidence.retire(suspects)
        [peaks] = self._peaks
        latest = peaks.nlargest(MOST_PEAKS, "row").index
        self._peaks = [peaks.loc[latest.union(suspects.index)]]

    def _judged(self) -> pd.DataFrame:
        """The most severe peaks that no habit explains."""
        self._peaks = [joined(self._peaks)]
        [peaks] = self._peaks
        judged = (self.habits or habits_within(peaks, self._days())).judge(peaks)
        place = judged.groupby("behaviour")["severity"].rank(method="first", ascending=False)
        return judged[place <= MOST_SUSPECTS]

    def _days(self) -> float:
        return len(self._hours) * HOUR / DAY

    def _suspects(self) -> pd.DataFrame:
        """The peaks that pass the threshold, and lesser ones that may belong with them."""
        self._catch_up()
        peaks = self._judged()
        is_serious = peaks["severity"] >= self._threshold
        is_strong = peaks["count"] >= _FLOORS[peaks["behaviour"]]
        return peaks[is_serious | (is_strong & peaks["source"].isin(peaks["source"][is_serious]))]

    def _incidents(self, suspects: pd.DataFrame) -> list[Incident]:
        self.hidden = 0
        incidents = list(self._timed(suspects)) if len(suspects) else []
        if self.followed >= _FEW_FLOWS or incidents:
            incidents += self._grouped_alerts(self._untimed, least=untimed.BURST)
        else:
            incidents += self._grouped_alerts(self._opening if self.followed else self._untimed)
        return sorted(incidents, key=lambda incident: (-incident.severity, -incident.flows))

    def _timed(self, suspects: pd.DataFrame) -> Iterator[Incident]:
        evidence = self._evidence.of(suspects)
        groups = grouped(episodes(suspects, evidence), evidence)
        # A network that has changed makes many lesser incidents of one kind. The worst will do.
        room = max(_LESSER, self.budget / 2) * max(1, round(self._days()))
        listed: Counter[str] = Counter()
        for group in sorted(groups, key=lambda group: -group.severity):
            kind = group.episodes[0].behaviour.kind
            if group.severity < self._threshold:
                return
            if listed[kind] >= (MOST_OF_A_KIND if group.severity >= _SERIOUS else room):
                continue
            if self._is_allowed(group, evidence):
                self.hidden += 1
            else:
                listed[kind] += 1
                yield described(group, evidence, self._seen)

    def _is_allowed(self, group: Group, evidence: Traffic) -> bool:
        """Whether the group would be under the threshold with only the flows not allowed."""
        if self.allow is None:
            return False
        behaviour, flows = group.episodes[0].behaviour, evidence.take(group.rows())
        is_left = ~np.asarray(self.allow(behaviour.kind, endpoints(flows)), bool)
        share = np.average(is_left, weights=flows["flows"])
        return bool(share**behaviour.tail < 10 ** (self._threshold - group.severity))

    def _grouped_alerts(self, groups: untimed.AlertGroups, least: int = 1) -> Iterator[Incident]:
        for subject, alerts in groups.largest(MOST_OF_A_KIND):
            if alerts["alerts"].sum() < least:
                return
            if self.allow is not None:
                ends = pa.Table.from_pandas(alerts, _ENDPOINTS, preserve_index=False)
                alerts = alerts[~np.asarray(self.allow("flow-alerts", ends), bool)]
            if alerts["alerts"].sum() < least:
                self.hidden += 1
            else:
                yield untimed.summed_up(subject, alerts)


_ENDPOINTS = pa.schema({"src_ip": pa.string(), "dest_ip": pa.string(), "dest_port": pa.int64()})
