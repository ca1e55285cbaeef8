"""The score of one attack flow, as a function of how much is added to some of its columns."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Params, Problem, pytree, static


@pytree
class Evasion(Problem):
    """A position in [0, 1] for each column runs along `paths`, from adding nothing to the most."""

    lower: Array
    upper: Array
    params: Params
    x: Array  # [inputs], the flow as it is
    places: Array  # [columns], the input that each column feeds
    paths: Array  # [columns, knots], that input's value at evenly spaced positions
    score: Callable[[Params, Array], Array] = static()

    def fitness(self, population: Array) -> Array:
        knots = jnp.linspace(0, 1, self.paths.shape[1])

        def changed(position: Array) -> Array:
            values = jax.vmap(jnp.interp, (0, None, 0))(position, knots, self.paths)
            return self.x.at[self.places].set(values)

        return self.score(self.params, jax.vmap(changed)(population))


def evasion(
    score: Callable[[Params, Array], Array], params: Params, x: Array, places: Array, paths: Array
) -> Evasion:
    return Evasion(jnp.zeros(len(places)), jnp.ones(len(places)), params, x, places, paths, score)
