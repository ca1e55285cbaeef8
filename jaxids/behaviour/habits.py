"""What is usual on a network, and for each key that was seen on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxids.behaviour.keys import BLOCK_ROWS, look_up
from jaxids.behaviour.peaks import joined
from jaxids.behaviour.rows import Rows
from jaxids.behaviour.seen import Seen
from jaxids.behaviour.surprise import Levels, Usual, fit_tails, highest, peer_levels
from jaxids.behaviour.table import BEHAVIOURS, CONVERSATION, HOUR, Behaviour
from jaxids.behaviour.traffic import endpoints, traffic
from jaxids.behaviour.watcher import Watcher
from jaxids.data import Flows

Allow = Callable[[str, pa.Table], np.ndarray]
"""Says which flows are expected, given a kind of incident and their src_ip, dest_ip and dest_port.

A `jaxids.AllowList` is one.
"""
MOST_KEYS = 100_000  # of each behaviour; the habits with the lowest counts are not kept
_KNOWN_SHARE = 0.25  # the ports that a host first uses after this share of its flows count as new
_NO_LEVELS = Levels(np.zeros(0, np.int64), np.zeros(0, np.float32))


@dataclass(frozen=True, eq=False, repr=False)
class Habits:
    """What is usual on a network, as `learn` found it. Incidents are what departs from it.

    Attributes:
        arrays: All of it, as named arrays that safetensors can store.

    Example:
        >>> import jaxids
        >>> habits = learn(jaxids.read(jaxids.simulate_network(hosts=2, attacks=False)))
        >>> same = Habits(habits.arrays)
    """

    arrays: dict[str, np.ndarray]

    @property
    def seen(self) -> Seen:
        """Who talked to whom in the baseline, and on which ports."""
        return Seen(self.arrays["seen"])

    def usual(self, behaviour: Behaviour) -> Usual:
        """The usual counts of a behaviour. One that is newer than the habits gets its floor."""
        own, *peers = (
            Levels(self.arrays[f"{name}.keys"], self.arrays[f"{name}.counts"])
            if f"{name}.keys" in self.arrays
            else _NO_LEVELS
            for name in _names_of_levels(behaviour)
        )
        assumed = np.array([[behaviour.floor, behaviour.tail]] * 2, float)
        return Usual(own, peers, self.arrays.get(f"{behaviour.name}.tails", assumed))


def learn(flows: Flows, allow: Allow | None = None) -> Habits | None:
    """Learn what is usual from a baseline: flows of a quiet time, best a day or more.

    Args:
        flows: The baseline, in any order. Rows that are labelled as attacks are left out.
        allow: Says which flows are expected. They do not count towards what is usual for others.

    Returns:
        The habits, or None if the flows have no addresses or no times.

    Example:
        >>> import jaxids
        >>> habits = learn(jaxids.read(jaxids.simulate_network(hosts=2, attacks=False)))
        >>> from jaxids.alerts.incidents import Tracker
        >>> tracker = Tracker(habits)
    """
    baseline = traffic(flows.fields)
    if baseline is None:
        return None
    if allow is None:  # nothing else reads text, and it is slow to put in order
        del baseline.columns["src_ip"], baseline.columns["dest_ip"]
    order = np.argsort(baseline["end"], kind="stable")
    if flows.labels is not None:
        order = order[~flows.attack[baseline["position"][order]]]
    if not len(order):
        return None

    # The earlier half stands in for a baseline, and the later half shows how often it is exceeded.
    watcher = Watcher(Seen.of(baseline, _earliest_of_each_source(baseline, order)))
    earlier, later = (_watch(watcher, baseline, half, allow) for half in np.array_split(order, 2))
    whole = {b: joined([earlier[b], later[b]], by_period=False) for b in BEHAVIOURS}
    hosts = _peer_quorum(whole.values())
    arrays = {"seen": Seen.of(baseline, order).bits}
    for behaviour, peaks in whole.items():
        if behaviour.kind == "new-service":
            tails = fit_tails(behaviour, peaks, _NO_LEVELS, [], watcher.days * (1 - _KNOWN_SHARE))
        else:
            others = peer_levels(behaviour, peaks, hosts + 1, keys=2)  # one may be the key itself
            own = _own(earlier[behaviour])
            tails = fit_tails(behaviour, later[behaviour], own, others, watcher.days / 2)
        arrays[f"{behaviour.name}.tails"] = tails
        kept = peaks.highest("count", MOST_KEYS)
        levels = [_own(kept), *peer_levels(behaviour, kept, hosts, keys=1)]
        for name, (keys, counts) in zip(_names_of_levels(behaviour), levels, strict=True):
            arrays |= {f"{name}.keys": keys, f"{name}.counts": counts}
    return Habits(arrays)


def usual_within(peaks: dict[Behaviour, Rows], days: float) -> dict[Behaviour, Usual]:
    """What is usual among these peaks themselves, for when there is no baseline."""
    hosts = _peer_quorum(peaks.values())
    usual = {}
    for behaviour, periods in peaks.items():
        own = _typical(behaviour, periods) if behaviour.kind == "flood" else _NO_LEVELS
        tops = joined([periods], by_period=False)
        # A host's other keys are no peers here, as a beacon may have several servers.
        others = peer_levels(behaviour, tops, hosts + 1, keys=len(tops) + 1)
        tails = fit_tails(behaviour, tops, own, others, max(days, 1), share=1)
        # The attacks are among these peaks, so the fit is trusted only halfway. Flow alerts have
        # been judged by a detector already.
        trust = 0 if behaviour.kind == "flow-alerts" else 0.5
        tails[:, 0] = tails[:, 0] ** trust * behaviour.floor ** (1 - trust)
        tails[:, 1] = behaviour.tail
        usual[behaviour] = Usual(own, others, tails)
    return usual


def _typical(behaviour: Behaviour, peaks: Rows) -> Levels:
    """The median peak of each key that has been busy for hours, and so is not being flooded."""
    order = np.lexsort((peaks["count"], peaks["key"]))
    keys, starts, sizes = np.unique(peaks["key"][order], return_index=True, return_counts=True)
    is_busy = sizes * behaviour.window > 2 * HOUR
    return Levels(
        keys[is_busy], peaks["count"][order[(starts + sizes // 2)[is_busy]]].astype(float)
    )


def _earliest_of_each_source(baseline: Rows, order: np.ndarray) -> np.ndarray:
    sources, _ = pd.factorize(baseline["source"][order])
    by_source, sizes = np.argsort(sources, kind="stable"), np.bincount(sources)
    place = np.arange(len(order)) - (sizes.cumsum() - sizes).repeat(sizes)
    is_early = place < _KNOWN_SHARE * sizes.repeat(sizes)
    return order[by_source][is_early]


def _watch(
    watcher: Watcher, baseline: Rows, rows: np.ndarray, allow: Allow | None
) -> dict[Behaviour, Rows]:
    """The highest peak of each behaviour and key among `rows`."""
    peaks: dict[Behaviour, list[Rows]] = {behaviour: [] for behaviour in BEHAVIOURS}
    while len(rows):
        some, rows = np.split(rows, [BLOCK_ROWS - watcher.rows % BLOCK_ROWS])
        for block in watcher.blocks(baseline.take(some)):
            for behaviour in BEHAVIOURS:
                if behaviour.kind == "flow-alerts":  # no detector has judged a baseline
                    continue
                weights = behaviour.weight(block)
                if allow is not None:
                    weights = weights * ~_is_allowed(allow, behaviour.kind, block, weights != 0)
                peaks[behaviour].append(watcher.peaks(behaviour, block, weights))
    return {behaviour: joined(parts, by_period=False) for behaviour, parts in peaks.items()}


def _is_allowed(allow: Allow, kind: str, block: Rows, matters: np.ndarray) -> np.ndarray:
    """Asks once for each conversation."""
    rows, conversation = np.flatnonzero(matters), block.key(CONVERSATION)
    if not len(rows):
        return matters
    keys, firsts = np.unique(conversation[rows], return_index=True)
    answers = np.asarray(allow(kind, endpoints(block, rows[firsts])), bool)
    return look_up(keys, answers, conversation) > 0


def _peer_quorum(peaks: Iterable[Rows]) -> int:
    """How many must share a habit for it to be usual. A few infected hosts of many do not."""
    sources = np.concatenate([some["source"][some["from_inside"]] for some in peaks])
    return min(max(len(pd.unique(sources)) // 4, 2), 5)


def _own(peaks: Rows) -> Levels:
    return highest(peaks["key"], peaks["count"])


def _names_of_levels(behaviour: Behaviour) -> list[str]:
    return [f"{behaviour.name}.{'+'.join(fields)}" for fields in (("own",), *behaviour.peers)]
