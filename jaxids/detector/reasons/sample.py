"""Some training rows, coarsely binned, which show the values that go together.

A bin of numbers is a closed range, about a tenth of the sample, and a common value has one to
itself. A bin of categories is one of the commonest. Unset numbers have a bin too.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxids.data import Flows
from jaxids.detector.profile import Profile

MOST_ROWS = 10_000  # of normal traffic, and as many of attacks
MOST_CELLS = 1 << 22  # so that a wide table has fewer
_CUTS = np.array([0, 1, 10, 20, 30, 40, 50, 60, 70, 80, 90, 99]) / 100
_COMMON = 0.01  # the share of a value that has a bin to itself, if a cut falls on it
NO_BIN = 0  # of a value that lies outside or between the ranges
UNSET_BIN = 2 * len(_CUTS) + 1
BINS = UNSET_BIN + 1


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """Its columns are in the order of `columns_of` the profile."""

    bins: np.ndarray  # [columns, rows] of normal traffic
    lows: np.ndarray  # [columns, BINS]: the least value in each bin, or NaN if it is no range
    highs: np.ndarray  # and the greatest. A category's value is its rank in the profile.
    attacks: np.ndarray  # [columns, BINS]: how many sampled attacks lie in each bin

    @classmethod
    def of(cls, flows: Flows, is_normal: np.ndarray, profile: Profile) -> Sample:
        """From the first of `flows`, which are in random order."""
        names = columns_of(profile)
        most = min(MOST_ROWS, MOST_CELLS // len(names))
        normal, attacks = np.flatnonzero(is_normal)[:most], np.flatnonzero(~is_normal)[:most]
        rows = np.r_[normal, attacks]
        lows, highs = np.full((2, len(names), BINS), np.nan, np.float32)
        bins = np.zeros((len(names), len(rows)), np.uint8)
        for column, name in enumerate(names):
            values = as_numbers(profile, name, flows.features[name][rows])
            if name in profile.shares:
                low = high = np.arange(min(len(profile.shares[name]), UNSET_BIN - 1))
            else:
                low, high = _ranges(values[: len(normal)])
            lows[column, 1 : 1 + len(low)], highs[column, 1 : 1 + len(low)] = low, high
            bins[column] = binned(values, lows[column], highs[column])
        counts = [np.bincount(row, minlength=BINS) for row in bins[:, len(normal) :]]
        return cls(bins[:, : len(normal)].copy(), lows, highs, np.array(counts, np.int32))


def columns_of(profile: Profile) -> list[str]:
    """Categories first, since they say most about another column."""
    return [*profile.shares, *profile.quantiles]


def as_numbers(profile: Profile, name: str, values: np.ndarray | pd.Categorical) -> np.ndarray:
    """A column's values as they are binned."""
    numbers = profile.ranks(name, values) if name in profile.shares else values
    return np.asarray(numbers, np.float32)


def binned(values: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """The bin of each of one column's values. With so few bins, comparing beats searching."""
    has_reached = values >= lows[~np.isnan(lows), None]
    bins = has_reached.view(np.uint8).sum(axis=0, dtype=np.uint8)
    bins *= values <= highs.take(bins)
    bins[np.isnan(values)] = UNSET_BIN
    return bins


def _ranges(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each bin."""
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return ordered, ordered
    cuts = ordered[(_CUTS * len(ordered)).astype(int)]
    firsts, stops = ordered.searchsorted(cuts, "left"), ordered.searchsorted(cuts, "right")
    is_common = stops - firsts >= _COMMON * len(ordered)
    edges = np.unique(np.concatenate([firsts, stops[is_common], [len(ordered)]]))
    return ordered[edges[:-1]], ordered[edges[1:] - 1]
