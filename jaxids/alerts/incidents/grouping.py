"""Episodes to the groups that become incidents.

One attack is often several episodes: a scan of a network is a port scan of each host and a host
scan of each port, and raises flow alerts too. Episodes are one incident if they are mostly the same
flows, if they are parts of one scan, or if many sources act in step.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from jaxids.alerts.incidents.episodes import CROWD, Episode
from jaxids.behaviour.keys import runs
from jaxids.behaviour.rows import Rows
from jaxids.behaviour.table import BEHAVIOURS, LIKE_FLOWS, MINUTE, PAIR

_RECENT = 20  # a group is compared with this many earlier ones at most
_NEAR = 10 * MINUTE
SCANS = ("port-scan", "host-scan")


@dataclass(eq=False)
class Group:
    """Episodes that are one incident. The first decides which others may join."""

    episodes: list[Episode]
    start: float
    end: float
    scanned: set[int] = field(default_factory=set)  # the keys of the hosts, if it is a scan

    @property
    def severity(self) -> float:
        return max(episode.severity for episode in self.episodes)

    @property
    def lead(self) -> Episode:
        """The episode that names the incident: the first that is not slight beside the others."""
        specific = [e for e in self.episodes if e.behaviour.sums_pairs or not e.behaviour.is_broad]
        if not specific:
            return self.episodes[0]
        least = max(episode.severity for episode in specific) - 1
        return next(episode for episode in specific if episode.severity >= least)

    @property
    def ids(self) -> list[str]:
        """A name for each of its peaks. The first is of the earliest, and so seldom changes."""
        peaks = sorted({(row, episode.key) for episode in self.episodes for row in episode.peaks})
        return [f"{key:012x}-{row}" for row, key in peaks]

    def rows(self, kind: str | None = None) -> np.ndarray:
        """Its flows in the evidence: all, or those of one kind of behaviour."""
        parts = [e.rows for e in self.episodes if kind in (None, e.behaviour.kind)]
        rows = np.sort(np.concatenate(parts))
        return rows[runs(rows)]


def key_in(name: str) -> str:
    """The part of one of `Group.ids` that does not depend on where the stream began."""
    return name.partition("-")[0]


def grouped(found: Iterator[Episode], flows: Rows) -> list[Group]:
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
        if episode.behaviour.is_broad and number is None:
            episode = replace(episode, rows=episode.rows[owners < 0])
        elif episode.behaviour.is_broad and number is not None:
            episode = _narrowed(episode, owners, number, groups[number], flows)
        if number is None:
            number = len(groups)
            groups.append(Group([], episode.start, episode.end))
            sizes.append(0)
            if episode.behaviour.fans_out or episode.behaviour.kind == "beacon":
                of_source[episode.source].append(number)
        group = groups[number]
        if episode.behaviour.key == LIKE_FLOWS and group.episodes:
            _drop_background(group, episode)
        group.episodes.append(episode)
        group.start, group.end = min(group.start, episode.start), max(group.end, episode.end)
        unowned = episode.rows[owner[episode.rows] < 0]
        owner[unowned] = number
        sizes[number] += len(unowned)
        if episode.behaviour.kind in SCANS:
            group.scanned.update(flows["destination"][unowned].tolist())
    return _with_crowds_joined(groups, flows)


def _narrowed(
    episode: Episode, owners: np.ndarray, number: int, group: Group, flows: Rows
) -> Episode:
    """A broad episode with only those of its flows that are about the group with this number."""
    is_kept = (owners == number) | (owners < 0)
    is_same_kind = episode.behaviour.kind == group.episodes[0].behaviour.kind
    is_larger = episode.severity > group.severity and np.mean(owners < 0) > 1 / 3
    if not (is_same_kind and is_larger):  # or else the group is only a part of the episode
        pairs = flows.key(PAIR)[episode.rows]
        is_kept &= np.isin(pairs, pairs[owners == number])
    rows = episode.rows[is_kept]
    return replace(episode, rows=rows, start=group.start, end=group.end)


def _drop_background(group: Group, alike: Episode) -> None:
    """Where flows of one size are more regular than their conversation, they are the beacon."""
    group.episodes = [
        replace(episode, rows=alike.rows)
        if episode.behaviour.kind == "beacon" and episode.count < alike.count
        else episode
        for episode in group.episodes
    ]


def _with_crowds_joined(groups: list[Group], flows: Rows) -> list[Group]:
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
    if lead.behaviour.kind in ("flood", "host-scan") and kind in ("upload", "long-connection"):
        return None  # their few flows are no part of these, even if they end during one
    if 2 * shared.sum() > len(owners):
        return number
    is_of_one_host = lead.source is not None and kind not in ("flood", "flow-alerts")
    return number if is_of_one_host and 2 * shared.max() > sizes[number] else None


def _continues(episode: Episode, group: Group, flows: Rows) -> bool:
    """Whether an episode is more of what its source was doing in `group`, at the same time."""
    if episode.start > group.end + _NEAR or episode.end < group.start - _NEAR:
        return False
    kind, lead = episode.behaviour.kind, group.episodes[0].behaviour.kind
    if lead in SCANS and kind == "new-service":  # scanners look up names, and greet what is open
        return episode.start > group.start - _NEAR and episode.end < group.end + _NEAR
    shorter, longer = sorted([episode.end - episode.start, group.end - group.start])
    if longer > 10 * (shorter + _NEAR):
        return False
    if lead == "beacon":  # one that calls several servers in turn
        return kind == lead and _are_alike(episode, group.episodes[0], flows)
    if (
        lead in SCANS
        and (kind != lead or episode.behaviour.is_broad)
        and kind in (*SCANS, "retries", "burst", "flow-alerts")
    ):
        return not group.scanned.isdisjoint(flows["destination"][episode.rows].tolist())
    return kind == lead


def _are_alike(one: Episode, other: Episode, flows: Rows) -> bool:
    """Whether their flows have about the same port, size and pace."""

    def traits(episode: Episode) -> np.ndarray:
        sizes = (np.median(flows[name][episode.rows]) for name in ("sent", "received"))
        return np.array([*sizes, (episode.end - episode.start) / len(episode.rows)])

    is_same_port = flows["port"][one.rows[0]] == flows["port"][other.rows[0]]
    return bool(is_same_port and np.allclose(traits(one), traits(other), rtol=0.2))
