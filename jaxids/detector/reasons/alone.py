"""What the profile says of a value by itself, such as "usually 0 to 1460"."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxids.detector.profile import UNSET, Profile, written_range

RARE = 0.01  # of normal rows, as lie on either side of the usual range
_COMMON = 5  # so many percentiles at one value make it common


class Remark(NamedTuple):
    words: str
    is_odd: bool


class OfCategories:
    """One remark for each share that a category has, and a last for those that have none."""

    def __init__(self, profile: Profile, name: str) -> None:
        self._profile, self._name = profile, name
        shares = np.array(list(profile.shares[name].values()))
        distinct, remark_of_rank = np.unique(shares, return_inverse=True)
        self._remark_of_rank = np.append(remark_of_rank, len(distinct))
        self.remarks = [_how_often(share, profile.rows) for share in distinct]
        if shares.sum() > 1 - 1e-10:
            self.remarks.append(_how_often(0, profile.rows))
        else:  # the rarest were not kept
            self.remarks.append(_how_often(distinct[0], profile.rows, "at most "))

    def choose(self, values: np.ndarray | pd.Categorical) -> np.ndarray:
        """Which of the `remarks` fits each value."""
        return self._remark_of_rank[self._profile.ranks(self._name, values)]


class OfNumbers:
    """One remark for each stretch of the number line. Unset values come after its end."""

    def __init__(self, profile: Profile, name: str) -> None:
        stretches = [
            (-np.inf, _of_non_finite(profile, name, "-inf")),
            *_finite_stretches(profile, name),
            (np.inf, _of_non_finite(profile, name, "inf")),
            (np.nan, _of_non_finite(profile, name, UNSET)),
        ]
        self._starts = np.array([start for start, _ in stretches[1:]], np.float32)
        self.remarks = [remark for _, remark in stretches]

    def choose(self, values: np.ndarray | pd.Categorical) -> np.ndarray:
        """Which of the `remarks` fits each value."""
        return self._starts.searchsorted(np.asarray(values), "right")


def _how_often(share: float, rows: int | None, bound: str = "") -> Remark:
    if rows is None:
        words = f"seen in {bound}{100 * share:.3g}% of normal flows" if share else "never seen"
    elif count := round(share * rows):
        words = f"seen {bound}{'once' if count == 1 else f'{count:,} times'} in {rows:,}"
    else:
        words = f"never seen in {rows:,}"
    return Remark(words, share < RARE)


def _of_non_finite(profile: Profile, name: str, value: str) -> Remark:
    if profile.rows is None:
        return Remark(f"usually {profile.usual(name)}", True)
    return _how_often(profile.non_finite[name].get(value, 0) / profile.rows, profile.rows)


def _finite_stretches(profile: Profile, name: str) -> list[tuple[float, Remark]]:
    """Each with the value at which it starts."""
    usually, lowest = f"usually {profile.usual(name)}", float(np.finfo(np.float32).min)
    inside, outside = Remark(usually, False), Remark(usually, True)
    if profile.is_usually_unset(name):
        return [(lowest, outside)]
    least, low, *_, high, most = profile.quantiles[name]

    def beyond(extreme: str, value: float, infinity: str) -> Remark:
        if infinity in profile.non_finite.get(name, ()):
            extreme += " finite value"
        return Remark(f"{usually}, and the {extreme} seen was {written_range(value, value)}", True)

    stretches = [(lowest, beyond("smallest", least, "-inf")), (least, outside), (low, inside)]
    for below, above in _gaps(profile, name):
        ends = " and ".join(written_range(end, end) for end in (below, above))
        gap = Remark(f"under 1% lie between {ends}", True)
        stretches += [(_after(below), gap), (above, inside)]
    return [*stretches, (_after(high), outside), (_after(most), beyond("largest", most, "inf"))]


def _gaps(profile: Profile, name: str) -> list[tuple[float, float]]:
    """Neighbouring percentiles that are both common values, such as the TTLs 64 and 128."""
    finite_rows = (profile.rows or 0) - sum(profile.non_finite.get(name, {}).values())
    if finite_rows < len(profile.quantiles[name]):  # one row then fills several percentiles
        return []
    values, repeats = np.unique(profile.quantiles[name], return_counts=True)
    is_gap = np.minimum(repeats[:-1], repeats[1:]) >= _COMMON
    return list(zip(values[:-1][is_gap], values[1:][is_gap], strict=True))


def _after(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.nextafter(np.float32(value), np.float32(np.inf)))
