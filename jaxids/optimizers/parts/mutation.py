"""A small random move from a point: an annealer's proposal, or a child's mutation.

It is symmetric: the problem's own move if it has one (flips, for a mask), else Gaussian steps in a
few coordinates.
"""

from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Problem, widths_of
from jaxids.optimizers.parts.coordinates import count_moved, count_slots

SHORTEST = 0.01  # step sizes are log-uniform from this share of the longest, so none needs tuning


@runtime_checkable
class HasMoves(Protocol):
    """A problem on which small steps would change nothing."""

    def neighbour(self, key: Array, position: Array) -> Array: ...


def mutate(
    problem: Problem, key: Array, position: Array, *, rate: float, modification: float
) -> Array:
    """[D]: a neighbour of `position`, by steps whose deviation is at most `rate` box widths."""
    if isinstance(problem, HasMoves):
        return problem.neighbour(key, position)
    return gaussian_move(key, position, rate * widths_of(problem), modification)


def gaussian_move(key: Array, position: Array, deviations: Array, modification: float) -> Array:
    """[D]: `position` after normal steps in the share `modification` of its coordinates."""
    place_key, step_key = jax.random.split(key)
    size = len(position)
    moved = count_moved(modification, size)
    slots = count_slots(moved, size)
    uniform = jax.random.uniform(place_key, (slots + 1,))
    coordinates = jnp.where(jnp.arange(slots) < moved, (uniform[1:] * size).astype(jnp.int32), size)
    steps = SHORTEST ** uniform[0] * jax.random.normal(step_key, (slots,))
    return position.at[coordinates].add(steps * deviations[coordinates])
