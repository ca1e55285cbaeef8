"""A stream of flows to a ranked list of incidents."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from jaxids.alerts.incidents import untimed
from jaxids.alerts.incidents.episodes import CROWD, episodes
from jaxids.alerts.incidents.evidence import Evidence, add_details
from jaxids.alerts.incidents.grouping import Group, grouped
from jaxids.alerts.incidents.incident import Incident
from jaxids.alerts.incidents.ordering import CHECKED_AT, Sorter, Stretches, is_out_of_order
from jaxids.alerts.incidents.reasons import described
from jaxids.alerts.incidents.suspects import Peaks, Suspects, above
from jaxids.behaviour import Allow, Habits
from jaxids.behaviour.keys import BLOCK_ROWS
from jaxids.behaviour.rows import Rows, concatenate
from jaxids.behaviour.table import BEHAVIOURS, DAY
from jaxids.behaviour.traffic import endpoints, traffic
from jaxids.behaviour.watcher import Watcher
from jaxids.data import Flows
from jaxids.errors import InputError

BUDGET, HUNTING_BUDGET = 2.0, 10.0  # false incidents a day, with habits and without
SHARES = 3  # of the budget: about so many behaviours of a network make false incidents
MOST_OF_A_KIND = 200  # incidents that are listed for one day,
_MOST_LESSER = 5  # and of those with a severity under 1, unless half the budget is more
_PRUNE_BLOCKS = 3  # old flows and peaks are dropped after every so many blocks
_WORSE = 0.5  # an incident is news again when its severity has grown by this
_MOST_REPORTED = 20_000
_MOST_PARTS = 256  # of the first flows are kept apart, since a pipe may bring one flow a part
_FEW_FLOWS = 2 * untimed.BURST  # a stream this short cannot show whether its alerts are scattered


class Tracker:
    """Finds the incidents in a stream of flows. How it is cut into parts does not change them.

    A stream that is shuffled, or has the newest flows first, is sorted in a temporary file. It has
    news only at its end. Where the disorder begins late, only that part of the stream waits.

    Args:
        habits: what `jaxids.behaviour.learn` found in a baseline. Without them, what is usual is
            judged from the stream itself.
        budget: how many false incidents a day to accept: by default 2, or 10 without habits.
        allow: given a kind and a table of src_ip, dest_ip and dest_port, says which rows are
            expected. An incident is hidden if the rest of its flows are not unusual.

    Attributes:
        hidden: how many incidents `allow` hid from the latest list.
        unlisted: how many were left off it because their kind had too many that day.
        followed: how many flows had both addresses and a time.

    Example:
        >>> tracker = Tracker(learn(jaxids.read("last-week/")))
        >>> tracker.add(jaxids.read("today.log"))
        >>> for incident in tracker.ranked():
        ...     print(incident.kind, incident.source, incident.reason)
    """

    def __init__(
        self, habits: Habits | None = None, budget: float | None = None, allow: Allow | None = None
    ) -> None:
        if budget is None:
            budget = HUNTING_BUDGET if habits is None else BUDGET
        if not 0 < budget < math.inf:
            raise InputError(f"the budget is a number of incidents a day, above 0; got {budget}")
        self.budget, self.allow = budget, allow
        self.hidden = self.unlisted = self.followed = self._flows = 0
        self._threshold = math.log10(SHARES / budget)
        self._seen = None if habits is None else habits.seen
        self._habits = habits
        self._start_counting()
        self._sample: list[Rows] = []  # the first flows, until they have shown the stream's order
        self._sorter: Sorter | None = None
        self._ranked: list[Incident] | None = None
        self._untimed, self._opening = untimed.AlertGroups(), untimed.AlertGroups()
        self._reported: dict[str, Incident] = {}
        self._fingerprint: list[object] = []

    def add(self, flows: Flows, alerts: pa.Table | None = None) -> None:
        """Take in the next part of the stream.

        Args:
            flows: the part.
            alerts: its flow alerts, with the columns "position" (in the part), "family", "score".
        """
        self._ranked = None
        self._flows += len(flows)
        placed = traffic(flows.fields) if len(flows) else None
        if alerts is not None and len(alerts):
            self._add_untimed(flows, alerts, placed)
        if placed is None:
            return
        add_details(placed, flows, alerts)
        self.followed += len(placed)
        if self._sorter is not None:
            self._sorter.add(placed)
            return
        if (before := self.followed - len(placed)) < CHECKED_AT[-1]:
            self._sample.append(placed)
            if len(self._sample) > _MOST_PARTS:
                self._sample = [concatenate(self._sample)]
            for count in CHECKED_AT:
                if before < count <= self.followed:
                    self._check_order(count)
            if self.followed >= CHECKED_AT[-1]:
                self._sample = []
        if self._sorter is None:
            for ready in self._stretches.add(placed):
                self._count(ready)

    def ranked(self) -> list[Incident]:
        """The incidents so far, the most serious first."""
        if self._ranked is None:
            self._check_order(self.followed)
            if self._sorter is not None:
                self._start_counting()
            for block in self._sorter.blocks() if self._sorter else self._stretches.release():
                self._count(block)
            groups = self._groups(self._serious())
            incidents = [described(group, evidence, self._seen) for group, evidence in groups]
            is_short = 0 < self.followed < _FEW_FLOWS and not incidents
            incidents += self._grouped_alerts(self._opening if is_short else self._untimed)
            self._ranked = sorted(incidents, key=lambda found: (-found.severity, -found.flows))
        return list(self._ranked)

    def news(self, final: bool = False) -> list[Incident]:
        """The incidents that have opened or grown worse since the last call.

        One that has taken in others that were news before names them in `replaces`. With `final`,
        incidents that have changed in any way are news too.
        """
        if final:
            news = [found for found in self.ranked() if found != self._reported.get(found.id)]
            return [self._report(incident) for incident in news]
        if self._sorter is not None:
            return []
        suspects = self._serious()
        fingerprint = self._fingerprint_of(suspects)
        if fingerprint == self._fingerprint:
            return []
        self._fingerprint, self._ranked = fingerprint, None
        news = [
            described(group, evidence, self._seen)
            for group, evidence in self._groups(suspects)
            if self._is_news(group.ids[0], group.severity)
        ]
        alerts = self._grouped_alerts(self._untimed)
        news += [found for found in alerts if self._is_news(found.id, found.severity)]
        return [self._report(incident) for incident in news]

    def _fingerprint_of(self, suspects: Peaks) -> list[object]:
        """Something that changes when there may be news, and is far quicker to work out."""
        fingerprint: list[object] = [self._untimed.alerts]
        for peaks in suspects.values():
            steps = np.floor((peaks["severity"] - self._threshold) / _WORSE * 2)
            fingerprint += zip(peaks["row"][steps >= 0], steps[steps >= 0], strict=True)
        return fingerprint

    def _is_news(self, name: str, severity: float) -> bool:
        return name not in self._reported or severity >= self._reported[name].severity + _WORSE

    def _report(self, incident: Incident) -> Incident:
        replaced = [name for name in incident.parts if self._reported.pop(name, None)]
        self._reported[incident.id] = incident
        if len(self._reported) > _MOST_REPORTED:
            del self._reported[next(iter(self._reported))]
        return replace(incident, replaces=tuple(name for name in replaced if name != incident.id))

    def _add_untimed(self, flows: Flows, alerts: pa.Table, placed: Rows | None) -> None:
        is_placed = np.zeros(len(flows), bool)
        if placed is not None:
            is_placed[placed["position"]] = True
        is_untimed = ~is_placed[alerts["position"].to_numpy()]
        if is_untimed.any():
            self._untimed.add(untimed.rows_of(flows, alerts.filter(is_untimed)))
        if self.followed + is_placed.sum() < _FEW_FLOWS:
            self._opening.add(untimed.rows_of(flows, alerts))

    def _check_order(self, count: int) -> None:
        """Turn to sorting if the first `count` flows are out of order."""
        if self._sorter is None and self._sample:
            flows = concatenate(self._sample)
            if is_out_of_order(flows.take(slice(count))):
                self._sorter = Sorter()
                self._sorter.add(flows)
                self._sample = []

    def _start_counting(self) -> None:
        self._stretches = Stretches()
        self._watcher = Watcher(self._seen)
        self._waiting: list[Rows] = []
        self._arrived = 0
        self._suspects, self._evidence = Suspects(self._habits), Evidence()

    def _count(self, flows: Rows) -> None:
        self._waiting.append(flows)
        self._arrived += len(flows)
        if self._arrived // BLOCK_ROWS > self._watcher.rows // BLOCK_ROWS:
            self._catch_up(spare=self._arrived % BLOCK_ROWS)

    def _catch_up(self, spare: int = 0) -> None:
        """Count the waiting flows, but for the last `spare`. Whole blocks are counted fastest."""
        if not self._waiting:
            return
        waiting = concatenate(self._waiting)
        ready = len(waiting) - spare
        self._waiting = [waiting.take(slice(ready, None))] if spare else []
        for block in self._watcher.blocks(waiting.take(slice(ready))):
            for behaviour in BEHAVIOURS:
                peaks = self._watcher.peaks(behaviour, block, behaviour.weight(block))
                self._suspects.add(behaviour, peaks)
            self._evidence.add(block)
            if (block["row"][-1] + 1) % (_PRUNE_BLOCKS * BLOCK_ROWS) == 0:
                self._evidence.retire(self._suspects.prune(self._watcher.days))

    def _serious(self) -> Peaks:
        self._catch_up()
        return above(self._threshold, self._suspects.judged(self._watcher.days))

    def _groups(self, suspects: Peaks) -> Iterator[tuple[Group, Rows]]:
        """The groups to list, the most severe first, each with the flows that its rows are in."""
        self.hidden = self.unlisted = 0
        if not suspects:
            return
        evidence = self._evidence.of(suspects)
        groups = grouped(episodes(suspects, evidence), evidence)
        listed: Counter[tuple[str, float]] = Counter()
        for group in sorted(groups, key=lambda group: -group.severity):
            if group.severity < self._threshold:
                return
            # A network that has changed makes many lesser incidents of a kind. The worst will do.
            place = group.lead.behaviour.kind, group.start // DAY
            room = MOST_OF_A_KIND if group.severity >= 1 else max(_MOST_LESSER, self.budget / 2)
            if listed[place] >= room:
                self.unlisted += 1
            elif self._is_allowed(group, evidence):
                self.hidden += 1
            else:
                listed[place] += 1
                yield group, evidence

    def _is_allowed(self, group: Group, evidence: Rows) -> bool:
        """Whether the group would be under the threshold with only the flows not allowed."""
        if self.allow is None:
            return False
        behaviour, rows = group.lead.behaviour, group.rows()
        is_left = ~np.asarray(self.allow(behaviour.kind, endpoints(evidence, rows)), bool)
        share = np.average(is_left, weights=evidence["flows"][rows])
        return bool(share**behaviour.tail < 10 ** (self._threshold - group.severity))

    def _grouped_alerts(self, groups: untimed.AlertGroups) -> Iterator[Incident]:
        """A few alerts are scattered ones, unless the stream is too short to tell."""
        if self.followed and groups is self._untimed:
            least = untimed.BURST
        else:
            least = 1 if self.followed or self._flows < _FEW_FLOWS else CROWD
        for subject, alerts in groups.largest(MOST_OF_A_KIND, least):
            if self.allow is not None:
                alerts = alerts[~untimed.is_allowed(alerts, self.allow)]
            if alerts["alerts"].sum() < least:
                self.hidden += 1
            else:
                yield untimed.summed_up(subject, alerts)
