"""Search spaces: named settings, each laid along one coordinate of the unit cube."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax.typing import ArrayLike

from jaxids.core.settings import Count, Positive, checked
from jaxids.errors import InputError

Settings = dict[str, Any]
DIGITS = 17  # tell any two floats apart


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, both included."""

    low: float
    high: float
    is_logarithmic: bool = False
    is_whole: bool = False

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise InputError(f"a range must rise; got {self.low:g} to {self.high:g}")

    def value(self, share: float) -> float:
        """The number that lies this share of the way along."""
        first, last = self._ends()
        exact = first + share * (last - first)
        exact = math.exp(exact) if self.is_logarithmic else exact
        if self.is_whole:
            return min(max(round(exact), self.low), self.high)
        # The fewest digits that mean this share, so that 0.01 does not come back as 0.010000001.
        shortened = [0.0, *(float(f"{exact:.{digits}g}") for digits in range(1, DIGITS + 1))]
        return next(
            (short for short in shortened if self.share(short) == float(np.float32(share))),
            min(max(exact, self.low), self.high),
        )

    def share(self, value: Any) -> float | None:
        """The inverse of `value`, or None for what is not in the range."""
        if not (isinstance(value, int | float | np.number) and self.low <= value <= self.high):
            return None
        first, last = self._ends()
        return float(np.float32((self._scaled(float(value)) - first) / (last - first)))

    def examples(self) -> list[Any]:
        """Values that are refused if any in the range is."""
        return [self.low, self.high]

    def _ends(self) -> tuple[float, float]:
        margin = 0.5 if self.is_whole else 0  # so that the ends are as likely as their neighbours
        return self._scaled(self.low - margin), self._scaled(self.high + margin)

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.is_logarithmic else value


@dataclass(frozen=True)
class Choice:
    """One of some values, each of which has an equal stretch of the coordinate."""

    values: tuple

    def value(self, share: float) -> Any:
        return self.values[min(int(share * len(self.values)), len(self.values) - 1)]

    def share(self, value: Any) -> float | None:
        if value not in self.values:
            return None
        return (self.values.index(value) + 0.5) / len(self.values)

    def examples(self) -> list[Any]:
        return list(self.values)


Dimension = Range | Choice


@checked
def real(low: float, high: float) -> Range:
    """Any number between two, searched evenly.

    Args:
        low: The least.
        high: The greatest.

    Returns:
        One dimension of a search space.

    Example:
        >>> real(0, 10).value(0.25)
        2.5
    """
    return Range(low, high)


@checked
def logarithmic(low: Positive, high: Positive) -> Range:
    """Any number between two, with as much of the search on each power of ten. For rates.

    Args:
        low: The least, above zero.
        high: The greatest.

    Returns:
        One dimension of a search space.

    Example:
        >>> logarithmic(0.001, 0.1).value(0.5)
        0.01
    """
    return Range(low, high, is_logarithmic=True)


@checked
def whole(low: int, high: int) -> Range:
    """An integer between two, searched evenly.

    Args:
        low: The least.
        high: The greatest, which is included.

    Returns:
        One dimension of a search space.

    Example:
        >>> whole(1, 5).value(1.0)
        5
    """
    return Range(low, high, is_whole=True)


@checked
def whole_logarithmic(low: Count, high: Count) -> Range:
    """An integer between two, with as much of the search on each doubling. For sizes.

    Args:
        low: The least, from 1.
        high: The greatest, which is included.

    Returns:
        One dimension of a search space.

    Example:
        >>> whole_logarithmic(16, 256).value(0.5)
        63
    """
    return Range(low, high, is_logarithmic=True, is_whole=True)


def one_of(values: Sequence[Any] | np.ndarray) -> Choice:
    """One of a list. In a space, the plain list means the same.

    Args:
        values: Any Python objects. Optimizers take neighbours in the list to be alike.

    Returns:
        One dimension of a search space.

    Example:
        >>> one_of(["gini", "entropy"]).value(0.9)
        'entropy'
    """
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if isinstance(values, str) or not isinstance(values, Sequence) or not values:
        raise InputError(f"one_of needs a list of one value or more; got {values!r}")
    return Choice(tuple(values))


class Space:
    """Dimensions by name. Their order is that of the names, however they were given."""

    def __init__(self, dimensions: Mapping[str, Any]) -> None:
        if not (isinstance(dimensions, Mapping) and dimensions):
            raise InputError(f"a space is a dict of one setting or more; got {dimensions!r}")
        self.dimensions = {name: _dimension(name, dimensions[name]) for name in sorted(dimensions)}
        self.lower, self.upper = np.zeros(len(dimensions)), np.ones(len(dimensions))

    def settings(self, position: ArrayLike) -> Settings:
        """The values by name at a point [D] of the unit cube."""
        shares = np.clip(np.asarray(position), 0, 1).tolist()
        pairs = zip(self.dimensions.items(), shares, strict=True)
        return {name: dimension.value(share) for (name, dimension), share in pairs}

    def position(self, settings: Mapping[str, Any]) -> np.ndarray:
        """[D], the point for these settings. One that is missing or outside takes the middle."""
        shares = [
            dimension.share(settings.get(name)) for name, dimension in self.dimensions.items()
        ]
        return np.array([0.5 if share is None else share for share in shares])


def _dimension(name: str, given: Any) -> Dimension:
    if isinstance(given, Dimension):
        return given
    # A tuple is not taken, as (1, 10) could be meant as a range.
    if isinstance(given, list | range | np.ndarray) and len(given):
        return one_of(given)
    raise InputError(
        f"{name} cannot be searched over {given!r}; give a list of values, or real, logarithmic, "
        "whole or whole_logarithmic of two numbers"
    )
