"""How surprising a peak is, given what its key, its peers and the whole network usually reach.

Normal traffic is taken to pass a count x of one behaviour (level / x)^exponent times a day: a
Pareto tail, fitted to the peaks that no habit explained. Severity is −log₁₀ of that rate. A key
with a habit, its own or its peers', is measured against the habit where that is above the level.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxids.behaviour.keys import combine, look_up, runs
from jaxids.behaviour.peaks import LOG_STEPS, SHAPE
from jaxids.behaviour.rows import Rows
from jaxids.behaviour.table import Behaviour

OWN_MARGIN, PEER_MARGIN = 2, 4  # a habit explains counts up to this many times its own
_SHAPE_STEP = 0.4  # flows have one shape if their mean logarithms share steps of this width
_PRIOR_PEAKS = 20  # the assumed exponent weighs as much as this many peaks
_ANCHORS = 8  # the highest peaks that a tail is fitted to; fewer cannot raise it above the floor


class Levels(NamedTuple):
    """A count for each of some sorted keys."""

    keys: np.ndarray
    counts: np.ndarray

    def of(self, keys: np.ndarray) -> np.ndarray:
        return look_up(self.keys, self.counts, keys)


class Usual(NamedTuple):
    """What is usual for one behaviour."""

    own: Levels
    peers: list[Levels]  # for each of the behaviour's kinds of peer
    tails: np.ndarray  # [source outside or inside, level and exponent]


def judge(behaviour: Behaviour, peaks: Rows, usual: Usual) -> Rows:
    """The peaks that no habit explains, with their `severity` and their key's `own` habit."""
    explained = _explained(behaviour, peaks, usual.own, usual.peers)
    is_new = peaks["count"] > explained
    peaks = peaks.take(is_new)
    level, exponent = usual.tails[_is_inside(behaviour, peaks).astype(int)].T
    peaks["severity"] = exponent * np.log10(peaks["count"] / np.maximum(level, explained[is_new]))
    peaks["own"] = usual.own.of(peaks["key"])
    return peaks


def highest(keys: np.ndarray, counts: np.ndarray, place: int = 1) -> Levels:
    """For each key that has so many, the count in this place from the top."""
    order = np.lexsort((-counts, keys))
    starts = runs(keys[order])
    placed = order[starts[np.diff(starts, append=len(keys)) >= place] + place - 1]
    return Levels(keys[placed], counts[placed].astype(np.float32))


def peer_levels(behaviour: Behaviour, peaks: Rows, hosts: int, keys: int) -> list[Levels]:
    """For each kind of peer, the count that so many `hosts`, or so many `keys` of one host, reach.

    There is one peak for each key.
    """
    strong = peaks.take(peaks["count"] >= behaviour.floor)
    return [
        highest(_peer_keys(strong, fields), strong["count"], keys if "source" in fields else hosts)
        for fields in behaviour.peers
    ]


def fit_tails(
    behaviour: Behaviour,
    peaks: Rows,
    own: Levels,
    peers: list[Levels],
    days: float,
    share: float = 0.1,
) -> np.ndarray:
    """`Usual.tails`, from the peaks of `days` that these habits do not explain.

    One scanner has a peak for each of its targets, and one program for each of its servers. So a
    source gives one peak of a behaviour that fans out, and at most `share` of the peaks of others.
    """
    is_new = peaks["count"] > _explained(behaviour, peaks, own, peers)
    inside = _is_inside(behaviour, peaks)
    sides = (_events(behaviour, peaks.take(is_new & side), share) for side in (~inside, inside))
    return np.array([_fit_tail(behaviour, counts, days) for counts in sides], float)


def _events(behaviour: Behaviour, peaks: Rows, share: float) -> np.ndarray:
    """The counts of the peaks that may be separate events, the highest first."""
    order = np.argsort(-peaks["count"], kind="stable")
    sources = peaks["source" if "source" in behaviour.key else "key"][order]
    most = 1 if behaviour.fans_out else max(int(share * len(peaks)), 1)
    return peaks["count"][order[pd.Series(sources).groupby(sources).cumcount() < most]]


def _fit_tail(behaviour: Behaviour, counts: np.ndarray, days: float) -> tuple[float, float]:
    """A tail through the lower quartile of the anchors, since some may be unlabelled attacks."""
    anchors = _ANCHORS
    if behaviour.kind == "new-service" and 0 < len(counts) < anchors:
        # Every network has some first uses. Where there are few, they are dying out.
        days, anchors = days * anchors / len(counts), len(counts)
    if len(counts) < anchors:
        return behaviour.floor, behaviour.tail
    # Hill's estimator: under a Pareto tail these spacings average 1 / exponent.
    body = counts[anchors - 1 : min(len(counts) // 2, 10 * anchors)]
    spacings = -np.diff(np.log(body)) * np.arange(anchors, anchors + len(body) - 1)
    exponent = (len(spacings) + _PRIOR_PEAKS) / (spacings.sum() + _PRIOR_PEAKS / behaviour.tail)
    exponent = min(exponent, 2 * behaviour.tail)  # tools that stop at one size make many ties
    levels = counts[:anchors] * (np.arange(1, anchors + 1) / days) ** (1 / exponent)
    return max(behaviour.floor, np.quantile(levels, 0.25)), exponent


def _explained(behaviour: Behaviour, peaks: Rows, own: Levels, peers: list[Levels]) -> np.ndarray:
    """Up to which count habits explain each peak."""
    before = own.of(peaks["key"])
    explained = np.where(before > 0, np.inf, 0) if behaviour.is_steady else OWN_MARGIN * before
    rows = np.flatnonzero(peaks["count"] > explained)
    rest = peaks.take(rows)
    for fields, levels in zip(behaviour.peers, peers, strict=True):
        shared = PEER_MARGIN * levels.of(_peer_keys(rest, fields))
        explained[rows] = np.maximum(explained[rows], shared)
    return explained


def _peer_keys(peaks: Rows, fields: tuple[str, ...]) -> np.ndarray:
    """What each peak shares with its peers."""

    def columns(name: str) -> list[np.ndarray]:
        if name in peaks.columns:
            return [peaks[name]]
        shift = 0.5 if name == "shifted_shape" else 0  # for those that lie at a step's edge
        means = (peaks[part] / peaks["flows"] / LOG_STEPS for part in SHAPE)
        return [(mean / _SHAPE_STEP + shift).astype(np.int64) for mean in means]

    return combine(*(column for name in fields for column in columns(name)))


def _is_inside(behaviour: Behaviour, peaks: Rows) -> np.ndarray:
    """Which of two tails a peak belongs to, so that the internet's noise hides no host inside."""
    return peaks["from_inside"] & ("source" in behaviour.key)
