"""Peaks to episodes, and episodes to the groups that become incidents.

An episode is one behaviour of one key, without a long break. One attack is often several: a scan
of a network is a port scan of each host and a host scan of each port, and raises flow alerts too.
Episodes are one incident if they are mostly the same flows, or parts of one scan.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from jaxids.alerts.incidents.evidence import concerned
from jaxids.behaviour.table import BEHAVIOURS, MINUTE, Behaviour
from jaxids.behaviour.traffic import Traffic

CROWD = 5  # a flood has at least this many sources
_RECENT = 20  # a group is compared with this many earlier ones at most
_NEAR = 10 * MINUTE
_SCANS = ("port-scan", "host-scan")
_SIDE_EFFECTS = ("burst", "flow-alerts")


@dataclass(frozen=True, eq=False)
class Episode:
    behaviour: Behaviour
    key: int
    row: int  # where in the stream it began to be notable
    severity: float  # of its most severe peak
    own: float  # the highest count of its key in the baseline
    source: int | None  # the key of its one source
    rows: np.ndarray  # its flows in the evidence
    start: float
    end: float


@dataclass(eq=False)
class Group:
    """Episodes of which the first names the incident."""

    episodes: list[Episode]
    start: float
    end: float

    @property
    def severity(self) -> float:
        return max(episode.severity for episode in self.episodes)

    def rows(self) -> np.ndarray:
        return np.unique(np.concatenate([episode.rows for episode in self.episodes]))


def episodes(peaks: pd.DataFrame, flows: Traffic) -> Iterator[Episode]:
    """The episodes of some judged peaks, which are in the order of behaviour, key and period."""
    for number, some in peaks.groupby("behaviour"):
        behaviour = BEHAVIOURS[number]
        rows = concerned(flows, behaviour)
        rows = rows[np.lexsort((flows["end"][rows], flows.key(behaviour.key)[rows]))]
        keys = flows.key(behaviour.key)[rows]
        for peak in _chained(some, behaviour.window).itertuples():
            of_key = rows[keys.searchsorted(peak.key) : keys.searchsorted(peak.key, "right")]
            span = peak.first - 2 * behaviour.window, peak.last + behaviour.window / 2
            found = of_key[slice(*flows["end"][of_key].searchsorted(span))]
            found = _trimmed(behaviour, flows, found)
            if behaviour.kind == "flood":
                found = _crowd(flows, found)
            if len(found):
                yield Episode(
                    behaviour,
                    *(peak.key, peak.row, peak.severity, peak.own),
                    source=peak.source if "source" in behaviour.key else None,
                    rows=found,
                    start=flows["start"][found].min(),
                    end=flows["end"][found].max(),
                )


def _chained(peaks: pd.DataFrame, window: float) -> pd.DataFrame:
    """One row for each run of a key's peaks that follow one another."""
    is_apart = peaks["first"] - peaks["last"].shift() > 2 * window
    chains = peaks.groupby((is_apart | (peaks["key"].diff() != 0)).cumsum())
    worst = peaks.loc[chains["severity"].idxmax()]
    totals = chains.agg({"first": "min", "last": "max", "row": "min"})
    return worst.assign(**{name: totals[name].to_numpy() for name in totals})


def heft(behaviour: Behaviour, flows: Traffic, rows: np.ndarray) -> np.ndarray:
    """How much of a behaviour each of its flows is."""
    if behaviour.kind == "upload":
        return flows["sent"][rows]
    if behaviour.kind == "long-connection":
        return flows["end"][rows] - flows["start"][rows]
    return flows["flows"][rows]


def _trimmed(behaviour: Behaviour, flows: Traffic, rows: np.ndarray) -> np.ndarray:
    """The rows, in order of time, without the few strays long before or after the rest."""
    if len(rows) < 2:
        return rows
    weights = heft(behaviour, flows, rows)
    share = weights.cumsum()[:-1] / weights.sum()  # before each gap
    gaps = np.diff(flows["end"][rows])
    is_early, is_late = share < 0.1, share > 0.9
    pace = np.mean(gaps[~is_early & ~is_late]) if (~is_early & ~is_late).any() else 0
    is_pause = gaps > max(10 * pace, behaviour.window / 200)
    first = np.flatnonzero(is_pause & is_early).max(initial=-1) + 1
    last = np.flatnonzero(is_pause & is_late).min(initial=len(gaps))
    return rows[first : last + 1]


def _crowd(flows: Traffic, rows: np.ndarray) -> np.ndarray:
    """Of the flows to a flooded host, those that are like most, if they come from many sources."""
    _, port, sizes = np.unique(flows["port"][rows], return_inverse=True, return_counts=True)
    if 2 * sizes.max(initial=0) > len(rows):
        rows = rows[port == sizes.argmax()]
    _, source, sizes = np.unique(flows["source"][rows], return_inverse=True, return_counts=True)
    if len(sizes) < CROWD or 2 * sizes.max() > len(rows):
        return rows[:0]
    return rows[sizes[source] <= 10 * np.median(sizes[source])]


def grouped(found: Iterator[Episode], flows: Traffic) -> list[Group]:
    """Each episode joins one earlier group or starts its own, so that none links two attacks."""
    groups: list[Group] = []
    sizes: list[int] = []
    owner = np.full(len(flows), -1)
    of_source: dict[int | None, list[int]] = defaultdict(list)
    for episode in sorted(found, key=lambda e: (BEHAVIOURS.index(e.behaviour), e.start, e.key)):
        owners = owner[episode.rows]
        number = _sharing_flows(episode, owners, groups, sizes)
        if number is None and episode.source is not None:
            earlier = of_source[episode.source][-_RECENT:]
            number = next((n for n in earlier if _continues(episode, groups[n], flows)), None)
        if number is None:
            number = len(groups)
            groups.append(Group([], episode.start, episode.end))
            sizes.append(0)
            if episode.behaviour.spreads:
                of_source[episode.source].append(number)
        group = groups[number]
        group.episodes.append(episode)
        group.start, group.end = min(group.start, episode.start), max(group.end, episode.end)
        owner[episode.rows[owners < 0]] = number
        sizes[number] += int((owners < 0).sum())
    return _with_crowds_joined(groups, flows)


def _with_crowds_joined(groups: list[Group], flows: Traffic) -> list[Group]:
    """Many sources that do the same to one host, from the same start to the same end, are one."""
    at_target: dict[tuple[str, int], list[list[Group]]] = defaultdict(list)
    for group in groups:
        lead = group.episodes[0]
        crowds = at_target[lead.behaviour.kind, flows["destination"][lead.rows[0]]]
        crowd = next((crowd for crowd in crowds[-_RECENT:] if _in_step(crowd[0], group)), None)
        if crowd is None:
            crowds.append([group])
        else:
            crowd.append(group)
    joined = []
    for crowd in chain.from_iterable(at_target.values()):
        if len(crowd) < CROWD:
            joined += crowd
        else:
            every = [episode for group in crowd for episode in group.episodes]
            joined.append(Group(every, min(g.start for g in crowd), max(g.end for g in crowd)))
    return joined


def _in_step(one: Group, other: Group) -> bool:
    slack = 0.1 * (one.end - one.start)
    sizes = sorted(len(group.episodes[0].rows) for group in (one, other))
    is_together = abs(one.start - other.start) <= slack and abs(one.end - other.end) <= slack
    return is_together and sizes[1] <= 1.5 * sizes[0]


def _sharing_flows(
    episode: Episode, owners: np.ndarray, groups: list[Group], sizes: list[int]
) -> int | None:
    """The group that has most of the episode's flows, or most of whose flows the episode has."""
    numbers, shared = np.unique(owners[owners >= 0], return_counts=True)
    if not len(numbers):
        return None
    number = int(numbers[shared.argmax()])
    kind, lead = episode.behaviour.kind, groups[number].episodes[0]
    if lead.behaviour.kind == "flood" and kind in ("upload", "long-connection"):
        return None  # their few flows are no part of a flood, even if they end during one
    if 2 * shared.sum() > len(owners):
        return number
    is_of_one_host = lead.source is not None and kind not in ("flood", "flow-alerts")
    return number if is_of_one_host and 2 * shared.max() > sizes[number] else None


def _continues(episode: Episode, group: Group, flows: Traffic) -> bool:
    """Whether an episode is more of what its source was doing in `group`, at the same time."""
    if episode.start > group.end + _NEAR or episode.end < group.start - _NEAR:
        return False
    lengths = sorted([episode.end - episode.start, group.end - group.start])
    kind, lead = episode.behaviour.kind, group.episodes[0].behaviour.kind
    if kind == lead:
        return lengths[1] < 10 * (lengths[0] + _NEAR)
    if lead in _SCANS and kind == "new-service":  # scanners look up names, and greet what is open
        return episode.start > group.start - _NEAR and episode.end < group.end + _NEAR
    if lead in _SCANS and kind in _SCANS + _SIDE_EFFECTS:
        targets = flows["destination"]
        return bool(np.isin(targets[episode.rows], targets[group.rows()]).any())
    return False
