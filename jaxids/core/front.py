"""What a search over several objectives finds: the points that no other beats in all of them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


class Front(NamedTuple):
    """The Pareto front, in rising order of the first objective.

    Attributes:
        positions: [K, D].
        fitness: [K, objectives].

    Example:
        >>> front = Front(np.array([[0.0], [2.0]]), np.array([[0, 4], [4, 0]]))
        >>> front.positions[front.fitness[:, 1].argmin()].tolist()  # the best in the second
        [2.0]
    """

    positions: Array
    fitness: Array

    def distinct(self) -> Front:
        """Drop the repeats with which `run` fills a front. `minimize` has done so already.

        Returns:
            One point for each fitness. Its length depends on the values, so it cannot be traced.

        Example:
            >>> Front(np.zeros((3, 1)), np.array([[0, 1], [0, 1], [1, 0]])).distinct().fitness.shape
            (2, 2)
        """
        positions, fitness = jax.device_get(self)
        _, first = np.unique(fitness, axis=0, return_index=True)
        return Front(*jax.device_put((positions[first], fitness[first])))


def dominance(fitness: Array) -> Array:
    """[P, P]: whether point i is as good as point j in every objective, and better in one."""
    is_as_good = (fitness[:, None] <= fitness[None]).all(axis=-1)
    return is_as_good & ~is_as_good.T


@jax.jit
def front_of(points: Array, fitness: Array) -> Front:
    """The front among `points`. To keep their number, its first point stands in for the others."""
    order = jnp.lexsort(fitness.T[::-1])
    is_dominated = dominance(fitness).any(axis=0)
    rows = jnp.sort(jnp.where(is_dominated[order], 0, jnp.arange(len(order))))
    return Front(points[order[rows]], fitness[order[rows]])
