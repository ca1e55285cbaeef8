"""How surprising a peak is, given what its key, its peers and the whole network usually reach.

Normal traffic is taken to pass a count x of one behaviour (level / x)^exponent times a day: a
Pareto tail, fitted to the peaks that no habit explained. Severity is −log₁₀ of that rate. A key
with a habit, its own or its peers', is measured against the habit where that is above the level.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxids.behaviour.keys import combine, look_up
from jaxids.behaviour.table import Behaviour
from jaxids.behaviour.watcher import LOG_STEPS, SHAPE

OWN_MARGIN, PEER_MARGIN = 2, 4  # a habit explains counts up to this many times its own
_SHAPE_STEP = 0.4  # flows have one shape if their mean logarithms share steps of this width
_PRIOR_PEAKS = 20  # the assumed exponent weighs as much as this many peaks


class Levels(NamedTuple):
    """A count for each of some sorted keys."""

    keys: np.ndarray
    counts: np.ndarray

    def of(self, keys: np.ndarray) -> np.ndarray:
        return look_up(self.keys, self.counts, keys)


def highest(keys: np.ndarray, counts: np.ndarray, place: int = 1) -> Levels:
    """For each key that has so many, the count in this place from the top."""
    order = np.lexsort((-counts, keys))
    keys, counts = keys[order], counts[order]
    is_placed = np.arange(len(keys)) - np.searchsorted(keys, keys) == place - 1
    return Levels(keys[is_placed], counts[is_placed].astype(np.float32))


def peer_keys(peaks: pd.DataFrame, fields: tuple[str, ...]) -> np.ndarray:
    """What each peak shares with its peers."""

    def columns(name: str) -> list[np.ndarray]:
        if name in peaks:
            return [peaks[name].to_numpy()]
        shift = 0.5 if name == "shifted_shape" else 0  # for those that lie at a step's edge
        means = (peaks[f"log_{part}"] / peaks["flows"] / LOG_STEPS for part in SHAPE)
        return [(mean.to_numpy() / _SHAPE_STEP + shift).astype(np.int64) for mean in means]

    return combine(*(column for name in fields for column in columns(name)))


def peer_levels(behaviour: Behaviour, peaks: pd.DataFrame, hosts: int, keys: int) -> list[Levels]:
    """For each kind of peer, the count that so many other `hosts`, or a host's `keys`, reach."""
    strong = peaks[peaks["count"] >= behaviour.floor].sort_values("count", kind="stable")
    strong = strong.drop_duplicates("key", keep="last")
    counts = strong["count"].to_numpy()
    return [
        highest(peer_keys(strong, fields), counts, keys if "source" in fields else hosts)
        for fields in behaviour.peers
    ]


def explained(
    behaviour: Behaviour, peaks: pd.DataFrame, own: np.ndarray, peers: list[Levels]
) -> np.ndarray:
    """Up to which count habits explain each peak. `own` is what its key reached before."""
    usual = np.where(own > 0, np.inf, 0) if behaviour.is_steady else OWN_MARGIN * own
    for fields, levels in zip(behaviour.peers, peers, strict=True):
        usual = np.maximum(usual, PEER_MARGIN * levels.of(peer_keys(peaks, fields)))
    return usual


def is_inside(behaviour: Behaviour, peaks: pd.DataFrame) -> np.ndarray:
    """Which of two tails a peak belongs to, so that the internet's noise hides no host inside."""
    return peaks["from_inside"].to_numpy() & ("source" in behaviour.key)


def fit_tails(behaviour: Behaviour, unexplained: pd.DataFrame, days: float) -> np.ndarray:
    """[outside and inside, level and exponent], from the peaks of `days` that no habit explains."""
    # One scanner has a peak for each of its targets, and is still one event.
    actor = "source" if behaviour.spreads else "key"
    inside = is_inside(behaviour, unexplained)
    groups = (unexplained[side].groupby(actor)["count"].max() for side in (~inside, inside))
    return np.array([_fit_tail(behaviour, counts.to_numpy(), days) for counts in groups])


def _fit_tail(behaviour: Behaviour, counts: np.ndarray, days: float) -> tuple[float, float]:
    """The very highest counts are passed over, since they may be attacks that nobody labelled."""
    counts = np.sort(counts)[::-1]
    place = int(np.clip(len(counts) // 4, behaviour.outliers + 1, 8))
    if len(counts) < place:
        return behaviour.floor, behaviour.tail
    # Hill's estimator: under a Pareto tail these spacings average 1 / exponent.
    body = counts[place - 1 : min(len(counts) // 2, 10 * place)]
    spacings = -np.diff(np.log(body)) * np.arange(place, place + len(body) - 1)
    exponent = (len(spacings) + _PRIOR_PEAKS) / (spacings.sum() + _PRIOR_PEAKS / behaviour.tail)
    exponent = min(exponent, 2 * behaviour.tail)  # tools that stop at one size make many ties
    return max(behaviour.floor, counts[place - 1] * (place / days) ** (1 / exponent)), exponent
