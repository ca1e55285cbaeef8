"""Each input as a few ramps from 0 to 1, one between each two quantiles of normal traffic.

This is the piecewise-linear encoding of Gorishniy, Rubachev and Babenko (2022). Ramps are steep
where normal values are dense, so a small step away from a common value counts for as much as a
large one in a tail. A category gets one indicator for each common value.
"""

from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

MOST_INDICATORS = 32
ROUNDING = 32  # flat ramps fill up to a multiple of this, so that few sizes are ever compiled
OVERSHOOT = 2.0  # how far the outer ramps go on, past the range of normal traffic


class Ramps(NamedTuple):
    """Every field is [ramps]."""

    owner: Array  # the input that it reads
    start: Array
    slope: Array
    floor: Array
    ceiling: Array
    end: Array  # past which it is 0 again
    mean: Array  # over normal rows


class Ramp(NamedTuple):
    """clip((value − start) × slope, floor, ceiling), or 0 past `end`."""

    start: float = 0.0
    slope: float = 0.0
    floor: float = 0.0
    ceiling: float = 0.0
    end: float = np.inf


def fit(normal: np.ndarray, is_category: np.ndarray, pieces: int) -> Ramps:
    """`normal` is [rows, inputs], with numbers on a log scale and categories as codes."""
    owners, rules = [], []
    for owner, column in enumerate(np.sort(normal.T)):
        of_column = _indicators(column) if is_category[owner] else _pieces(column, pieces)
        owners += [owner] * len(of_column)
        rules += of_column
    padding = -len(rules) % ROUNDING
    start, slope, floor, ceiling, end = np.array(rules + [Ramp()] * padding, np.float32).T
    padded = np.pad(np.array(owners, np.int32), (0, padding))
    uncentred = Ramps(padded, start, slope, floor, ceiling, end, np.zeros_like(start))  # type: ignore[arg-type]
    return uncentred._replace(mean=np.asarray(apply(uncentred, normal.T)).mean(axis=1))


@jax.jit
def apply(ramps: Ramps, x: Array | np.ndarray) -> Array:
    """[inputs, rows] -> [ramps, rows], centred on normal traffic."""
    owner, start, slope, floor, ceiling, end, mean = (field[:, None] for field in ramps)
    values = jnp.asarray(x).at[owner[:, 0]].get(mode="promise_in_bounds")
    return jnp.where(values > end, 0, jnp.clip((values - start) * slope, floor, ceiling)) - mean


def overshoot(ramps: Ramps, features: Array) -> Array:
    """[ramps, rows]: how far each lies outside the range of normal traffic, up to `OVERSHOOT`."""
    return jnp.maximum(jnp.abs(features + ramps.mean[:, None] - 0.5) - 0.5, 0)


def _pieces(column: np.ndarray, pieces: int) -> list[Ramp]:
    knots = column[np.linspace(0, len(column) - 1, pieces + 1).round().astype(int)]
    # Knots that only rounding tells apart would make a ramp of rounding errors.
    knots = knots[np.r_[True, np.diff(knots) > 1e-5 * np.abs(knots[1:]) + 1e-30]]
    if len(knots) == 1:  # a constant column: doubling its value takes the ramp from 0 to 1
        knots = np.r_[knots, knots + np.log(2)]
    rules = [Ramp(low, 1 / (high - low), 0, 1) for low, high in pairwise(knots)]
    rules[0] = rules[0]._replace(floor=-OVERSHOOT)
    rules[-1] = rules[-1]._replace(ceiling=1 + OVERSHOOT)
    return rules


def _indicators(column: np.ndarray) -> list[Ramp]:
    codes, counts = np.unique(column, return_counts=True)
    common = codes[np.argsort(-counts, kind="stable")[:MOST_INDICATORS]]
    return [Ramp(start=code - 1, slope=1, floor=0, ceiling=1, end=code) for code in common]
