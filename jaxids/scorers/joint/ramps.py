"""Each input as a few ramps from 0 to 1, one between each two quantiles of normal traffic.

This is the piecewise-linear encoding of Gorishniy, Rubachev and Babenko (2022). Ramps are steep
where normal values are dense, so a small step away from a common value counts for as much as a
large one in a tail. But none is steeper than a doubling or so of the value takes, since timings and
sizes drift by less than that. A port or category gets one indicator for each common value, and one
ramp for how rare any other is.
"""

from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxids.scorers.joint.recoding import COMMON, DOUBLINGS

RAREST = 0.5  # the height of the ramp for a value that was never seen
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


def fit(normal: np.ndarray, is_named: np.ndarray, pieces: int) -> Ramps:
    """`normal` is [inputs, rows], recoded. `is_named` marks the ports and categories."""
    owners, rules = [], []
    for owner, column in enumerate(np.sort(normal)):
        of_column = _indicators(column) if is_named[owner] else _pieces(column, pieces)
        owners += [owner] * len(of_column)
        rules += of_column
    padding = -len(rules) % ROUNDING
    start, slope, floor, ceiling, end = np.array(rules + [Ramp()] * padding, np.float32).T
    padded = np.pad(np.array(owners, np.int32), (0, padding))
    uncentred = Ramps(padded, start, slope, floor, ceiling, end, np.zeros_like(start))  # type: ignore[arg-type]
    mean = np.asarray(apply(uncentred, normal)).mean(axis=1)
    return uncentred._replace(mean=mean)  # type: ignore[arg-type]


@jax.jit
def apply(ramps: Ramps, x: Array | np.ndarray) -> Array:
    """[inputs, rows] -> [ramps, rows], centred on normal traffic."""
    owner, start, slope, floor, ceiling, end, mean = (field[:, None] for field in ramps)
    values = jnp.asarray(x).at[owner[:, 0]].get(mode="promise_in_bounds")
    return jnp.where(values > end, 0, jnp.clip((values - start) * slope, floor, ceiling)) - mean


def overshoot(ramps: Ramps, features: Array) -> Array:
    """[ramps, rows]: how far each lies outside the range of normal traffic, up to `OVERSHOOT`."""
    top = jnp.where(ramps.ceiling > OVERSHOOT, ramps.ceiling - OVERSHOOT, 1)
    heights = features + ramps.mean[:, None]
    return jnp.maximum(jnp.maximum(heights - top[:, None], -heights), 0)


def _pieces(column: np.ndarray, pieces: int) -> list[Ramp]:
    knots = column[np.linspace(0, len(column) - 1, pieces + 1).round().astype(int)]
    # Knots that only rounding tells apart would make a ramp of rounding errors.
    knots = knots[np.r_[True, np.diff(knots) > 1e-5 * np.abs(knots[1:]) + 1e-30]]
    if len(knots) == 1:  # a constant column: doubling its value takes the ramp from 0 to 1
        knots = np.r_[knots, knots + np.log(2)]
    rules = []
    for low, high in pairwise(knots):
        # On the scale of log(1 + v), a step as large as v itself is about v / (1 + v).
        width = max(high - low, -np.expm1(-max(abs(low), abs(high))))
        rules.append(Ramp(low, 1 / width, 0, (high - low) / width))
    rules[0] = rules[0]._replace(floor=-OVERSHOOT)
    rules[-1] = rules[-1]._replace(ceiling=rules[-1].ceiling + OVERSHOOT)
    return rules


def _indicators(column: np.ndarray) -> list[Ramp]:
    common = np.unique(column[column < COMMON])
    rules = [Ramp(start=code - 1, slope=1, floor=0, ceiling=1, end=code) for code in common]
    return [*rules, Ramp(start=COMMON, slope=RAREST / DOUBLINGS, floor=0, ceiling=RAREST)]
