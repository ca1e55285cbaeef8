"""What is usual on a network, and for each key that was seen on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.behaviour import surprise
from jaxids.behaviour.keys import BLOCK_ROWS, look_up
from jaxids.behaviour.seen import Seen
from jaxids.behaviour.surprise import Levels
from jaxids.behaviour.table import BEHAVIOURS, CONVERSATION, DAY, HOUR, Behaviour
from jaxids.behaviour.traffic import Traffic, traffic
from jaxids.behaviour.watcher import NO_PEAKS, Watcher, joined
from jaxids.data import Flows

# Given a kind and a table of src_ip, dest_ip and dest_port, says which rows are expected.
Allow = Callable[[str, pa.Table], np.ndarray]
MOST_KEYS = 100_000  # of each behaviour; the habits with the lowest counts are not kept
_KNOWN_SHARE = 0.25  # the ports that a host first uses after this share of its flows count as new


@dataclass(frozen=True, eq=False, repr=False)
class Habits:
    """What `learn` found, as named arrays. `Habits(habits.arrays)` is the same again."""

    arrays: dict[str, np.ndarray]

    @property
    def seen(self) -> Seen | None:
        return Seen(self.arrays["seen"]) if "seen" in self.arrays else None

    def judge(self, peaks: pd.DataFrame) -> pd.DataFrame:
        """The peaks that no habit explains, with their `severity` and their key's `own` habit."""
        own, explained, usual, exponent = np.zeros((4, len(peaks)))
        for number, rows in peaks.groupby("behaviour").indices.items():
            behaviour, some = BEHAVIOURS[number], peaks.take(rows)
            own[rows] = self._levels(f"{behaviour.name}.own").of(some["key"].to_numpy())
            peers = [self._levels(_name_of(behaviour, fields)) for fields in behaviour.peers]
            explained[rows] = surprise.explained(behaviour, some, own[rows], peers)
            tails = self.arrays[f"{behaviour.name}.tails"]
            usual[rows], exponent[rows] = tails[surprise.is_inside(behaviour, some).astype(int)].T
        count = peaks["count"].to_numpy()
        severity = exponent * (np.log10(count) - np.log10(np.maximum(usual, explained)))
        return peaks.assign(severity=severity, own=own)[count > explained]

    def _levels(self, name: str) -> Levels:
        return Levels(self.arrays[f"{name}.keys"], self.arrays[f"{name}.counts"])


def learn(
    flows: Flows, allow: Allow | None = None, alerted: np.ndarray | None = None
) -> Habits | None:
    """Learn what is usual from a baseline. A day or more of it is best.

    Args:
        flows: the baseline, in any order. Rows that are labelled as attacks are left out.
        allow: says which flows are expected. They do not count towards what is usual for others.
        alerted: for each row, whether the detector alerts on it.

    Returns:
        The habits, or None if the flows have no addresses or no times.

    Example:
        >>> habits = learn(jaxids.read("last-week/"))
        >>> tracker = jaxids.alerts.incidents.Tracker(habits)
    """
    baseline = traffic(flows.fields)
    if baseline is None:
        return None
    if alerted is not None:
        baseline["alert"] = np.asarray(alerted, bool)[baseline["position"]]
    order = np.argsort(baseline["end"], kind="stable")
    if flows.labels is not None:
        order = order[~flows.attack[baseline["position"][order]]]
    if not len(order):
        return None

    # The earlier half stands in for a baseline, and the later half shows how often it is exceeded.
    halves = np.array_split(order, [(len(order) + 1) // 2])
    watcher = Watcher(Seen.of(baseline, _earliest_of_each_source(baseline, order)))
    earlier, later = (_watch(watcher, baseline, half, allow) for half in halves)
    days = days_covered(baseline["end"][order])
    arrays = {"seen": Seen.of(baseline, order).bits}
    every = joined([earlier, later], by=())
    peers = _peers_needed(every)
    for number, behaviour in enumerate(BEHAVIOURS):
        before, after, whole = (p[p["behaviour"] == number] for p in (earlier, later, every))
        if behaviour.kind == "new-service":
            tails = surprise.fit_tails(behaviour, whole, days * (1 - _KNOWN_SHARE))
        else:
            own = _highest(before).of(after["key"].to_numpy())
            others = surprise.peer_levels(behaviour, whole, peers + 1, 2)  # one may be the key
            is_new = after["count"] > surprise.explained(behaviour, after, own, others)
            tails = surprise.fit_tails(behaviour, after[is_new], days / 2)
        whole = whole.nlargest(MOST_KEYS, "count")
        levels = surprise.peer_levels(behaviour, whole, peers, 1)
        arrays |= _arrays(behaviour, _highest(whole), levels, tails)
    return Habits(arrays)


def habits_within(peaks: pd.DataFrame, days: float) -> Habits:
    """What is usual among these peaks themselves, for when there is no baseline."""
    arrays: dict[str, np.ndarray] = {}
    peers = _peers_needed(peaks)
    for number, behaviour in enumerate(BEHAVIOURS):
        some = peaks[peaks["behaviour"] == number]
        own = _highest(some[:0])
        if behaviour.kind == "flood":  # a server that is busy for hours is not being flooded
            counts = some.groupby("key")["count"]
            typical = counts.median()[counts.size() * behaviour.window > 2 * HOUR]
            own = Levels(typical.index.to_numpy(), typical.to_numpy())
        # A host's other keys vouch for nothing here, as a beacon may have several servers.
        others = surprise.peer_levels(behaviour, some, peers + 1, len(some) + 1)
        explained = surprise.explained(behaviour, some, own.of(some["key"].to_numpy()), others)
        tails = surprise.fit_tails(behaviour, some[some["count"] > explained], max(days, 1))
        # The attacks are among these peaks, so the fit is trusted only halfway. Flow alerts have
        # been judged by a detector already.
        trust = 0 if behaviour.kind == "flow-alerts" else 0.5
        tails[:, 0] = tails[:, 0] ** trust * behaviour.floor ** (1 - trust)
        tails[:, 1] = behaviour.tail
        arrays |= _arrays(behaviour, own, others, tails)
    return Habits(arrays)


def days_covered(times: np.ndarray) -> float:
    """The length of the hours that have flows, so that gaps and wild times add nothing."""
    return len(pd.unique((times / HOUR).astype(np.int64))) * HOUR / DAY


def _earliest_of_each_source(baseline: Traffic, order: np.ndarray) -> np.ndarray:
    flows = pd.Series(order).groupby(baseline["source"][order], sort=False)
    return order[flows.cumcount() < _KNOWN_SHARE * flows.transform("size")]


def _watch(
    watcher: Watcher, baseline: Traffic, rows: np.ndarray, allow: Allow | None
) -> pd.DataFrame:
    """The highest peak of each behaviour and key among `rows`."""
    peaks = [NO_PEAKS]
    for start in range(0, len(rows), BLOCK_ROWS):
        for block in watcher.blocks(baseline.take(rows[start : start + BLOCK_ROWS])):
            for behaviour in BEHAVIOURS:
                weights = behaviour.weight(block)
                if allow is not None:
                    weights = weights * ~_is_allowed(allow, behaviour.kind, block, weights != 0)
                peaks += watcher.peaks(behaviour, block, weights)
    return joined(peaks, by=())


def _is_allowed(allow: Allow, kind: str, block: Traffic, matters: np.ndarray) -> np.ndarray:
    """Asks once for each conversation."""
    rows, conversation = np.flatnonzero(matters), block.key(CONVERSATION)
    if not len(rows):
        return matters
    keys, firsts = np.unique(conversation[rows], return_index=True)
    answers = np.asarray(allow(kind, endpoints(block.take(rows[firsts]))), bool)
    return look_up(keys, answers, conversation) > 0


def endpoints(flows: Traffic) -> pa.Table:
    """The flows as `Allow` takes them."""
    ports = pa.array(flows["dest_port"], pa.int64(), mask=flows["dest_port"] < 0)
    return pa.table({"src_ip": flows["src_ip"], "dest_ip": flows["dest_ip"], "dest_port": ports})


def _peers_needed(peaks: pd.DataFrame) -> int:
    """How many must share a habit to vouch for it. A few infected hosts of many do not."""
    return int(np.clip(peaks["source"][peaks["from_inside"]].nunique() // 4, 2, 5))


def _highest(peaks: pd.DataFrame) -> Levels:
    return surprise.highest(peaks["key"].to_numpy(), peaks["count"].to_numpy())


def _name_of(behaviour: Behaviour, fields: tuple[str, ...]) -> str:
    return f"{behaviour.name}.{'+'.join(fields)}"


def _arrays(
    behaviour: Behaviour, own: Levels, peers: list[Levels], tails: np.ndarray
) -> dict[str, np.ndarray]:
    names = [f"{behaviour.name}.own", *(_name_of(behaviour, fields) for fields in behaviour.peers)]
    arrays = {f"{behaviour.name}.tails": tails.astype(float)}
    for name, levels in zip(names, [own, *peers], strict=True):
        arrays |= {f"{name}.keys": levels.keys, f"{name}.counts": levels.counts}
    return arrays
