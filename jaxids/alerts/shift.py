"""Columns whose values lie far from those of normal training traffic.

A flow meter of another version can put other values under the same names, and the scores then mean
little. Numbers are compared by the largest gap between the two distribution functions (the
Kolmogorov-Smirnov distance) and categories and ports by total variation; both run from 0 to 1.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from jaxids.data import Flows
from jaxids.detector.profile import Profile, written_cells
from jaxids.detector.reasons.alone import RARE

_LEAST_DISTANCE = 0.5
_WILD_SHARE = 0.1  # a column has shifted, too, if this share of it lies
_WILD_SPANS = 1000  # this many times the training range outside that range
_FEWEST_ROWS = 20
_FEWEST_ALIKE = 5  # rows, for a value that was rare to be common now
_SAMPLE = 4096  # rows, and up to twice as many


@dataclass(frozen=True)
class Shifted:
    """A column whose values lie far from normal training traffic, by a `distance` of 0 to 1."""

    column: str
    distance: float
    now: str  # what the column holds, in a few words
    usual: str


class Shift:
    """Keeps an even sample of all the flows that it is shown, of bounded size."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._parts: list[dict[str, np.ndarray]] = []
        self._random = np.random.default_rng(0)
        self._sampled_share = 1.0
        self._rows = 0

    def add(self, flows: Flows) -> None:
        rows = np.flatnonzero(self._random.random(len(flows)) < self._sampled_share)
        if not len(rows):
            return
        self._parts.append(
            {name: np.asarray(flows.features[name][rows]) for name in flows.features}
        )
        self._rows += len(rows)
        while self._rows > 2 * _SAMPLE:
            kept = self._random.random(self._rows) < 0.5
            self._parts = [{name: column[kept] for name, column in self._sample().items()}]
            self._sampled_share, self._rows = self._sampled_share / 2, int(kept.sum())

    def _sample(self) -> dict[str, np.ndarray]:
        return {name: np.concatenate([p[name] for p in self._parts]) for name in self._parts[0]}

    def columns(self) -> list[Shifted]:
        """The columns that have shifted, furthest first."""
        if self._rows < _FEWEST_ROWS:
            return []
        found = []
        for name, column in self._sample().items():
            if name in self._profile.shares:
                distance, now = _categories(column, self._profile.shares[name])
            else:
                distance, now = _numbers(
                    column, np.array(self._profile.quantiles[name], np.float32)
                )
            if now is not None:
                found.append(Shifted(name, round(distance, 3), now, self._profile.usual(name)))
        return sorted(found, key=lambda shifted: -shifted.distance)


def _categories(column: np.ndarray, shares: dict[str, float]) -> tuple[float, str | None]:
    """Rare values count as one, since no sample shows the shares of thousands of ports."""
    counts = Counter(written_cells(column).to_pylist())
    least = max(_FEWEST_ALIKE, RARE * len(column))
    excess = {
        name: count / len(column) - shares.get(name, 0)
        for name, count in counts.items()
        if count >= least or shares.get(name, 0) >= RARE
    }
    absent = [share for name, share in shares.items() if share >= RARE and name not in excess]
    of_rare = sum(absent) - sum(excess.values())  # as the excesses of all values add up to 0
    _, name = max([(of_rare, "a rare value"), *((e, name) for name, e in excess.items())])
    distance = sum(max(each, 0) for each in (of_rare, *excess.values()))
    return distance, f"often {name}" if distance >= _LEAST_DISTANCE else None


def _numbers(column: np.ndarray, quantiles: np.ndarray) -> tuple[float, str | None]:
    column = np.sort(column[np.isfinite(column)])
    if not len(column) or not len(quantiles):
        is_same = len(column) == len(quantiles)
        return 1.0, None if is_same else "set" if len(column) else "always unset"
    points = np.r_[quantiles, column]
    ours, theirs = (np.searchsorted(x, points, "right") / len(x) for x in (column, quantiles))
    distance = float(np.abs(ours - theirs).max())
    least, most = float(quantiles[0]), float(quantiles[-1])
    reach = _WILD_SPANS * (most - least) if most > least else np.inf
    wild = column[np.abs(column.astype(float) - (least + most) / 2) > reach]
    if len(wild) >= _WILD_SHARE * len(column):
        return distance, f"often about {np.median(wild):.3g}"
    return distance, f"median {np.median(column):.6g}" if distance >= _LEAST_DISTANCE else None
