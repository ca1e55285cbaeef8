"""Moving a share of a point's D coordinates, which is K of them.

K sets the shape of the draws, so that a move costs K numbers and not D. Under `vmap` over the share
it cannot: the draws then have D slots, of which the first K hold the very same numbers. The spare
ones are given the coordinate D, at which an update changes nothing.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxids.core.settings import is_traced

Moved = Any  # K, a plain or a traced integer


def count_moved(share: Any, size: int) -> Moved:
    """K: the share of `size` coordinates, and at least one."""
    if is_traced(share):
        return jnp.maximum(1, jnp.round(share * size)).astype(jnp.int32)
    return max(1, round(share * size))


def count_slots(moved: Moved, size: int) -> int:
    """The length of the draws."""
    return size if is_traced(moved) else moved


def draw_uniform(key: Array, shape: tuple[int, ...], moved: Moved, size: int) -> Array:
    """[*shape, slots] numbers in [0, 1)."""
    if not is_traced(moved):
        return jax.random.uniform(key, (*shape, moved))
    rows = np.arange(math.prod(shape)).reshape(*shape, 1)
    return jax.random.uniform(key, (rows.size * size,))[rows * moved + np.arange(size)]


def stratified(places: Array, moved: Moved, size: int) -> Array:
    """One coordinate from each of K equal stretches, so none repeats. `places` are in [0, 1)."""
    arrays: Any = jnp if is_traced(moved) else np
    stretches = arrays.minimum(np.arange(places.shape[-1] + 1), moved)
    edges = stretches * (size // moved) + stretches * (size % moved) // moved
    return edges[:-1] + (places * arrays.diff(edges)).astype(jnp.int32)
