"""Learning normal traffic without labels: tell real rows from rows with some columns swapped.

A forged row takes a few columns from another row. Each value in it is ordinary, so a model can
only tell it from a real one by learning which values go together.
"""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxids.core import Model, Params, Problem, pytree, static
from jaxids.problems.losses import Loss, cross_entropy
from jaxids.problems.training import parameter_shapes

PATTERNS = 4096  # fewest choices of columns to swap
LEAST_CHANGE = 0.1  # a forgery that moves no input this far counts as real


@pytree
class Contrast(Problem):
    lower: Array
    upper: Array
    x: Array  # [rows, inputs]
    is_swapped: Array  # [rows, inputs]: what each row's forgery takes from the row before it
    model: Model = static()
    loss: Loss = static()
    params: Callable[[Array], Params] = static()  # at a position [D]
    batch: int | None = static()

    def sample(self, key: Array, count: int) -> Array:
        def start(key: Array) -> Array:
            return ravel_pytree(self.model.init(key, self.x.shape[1], 1))[0]

        return jax.vmap(start)(jax.random.split(key, count))

    @property
    def minibatched(self) -> bool:
        return self.batch is not None

    def resample(self, key: Array) -> "Contrast":
        if self.batch is None:
            return self
        rows, patterns = jax.random.randint(key, (2, -(-self.batch // 2)), 0, len(self.x))
        return dataclasses.replace(
            self, x=self.x[rows], is_swapped=self.is_swapped[patterns], batch=None
        )

    def fitness(self, population: Array) -> Array:
        forged = jnp.where(self.is_swapped, jnp.roll(self.x, 1, axis=0), self.x)
        is_changed = jnp.abs(forged - self.x).max(axis=1) > LEAST_CHANGE
        x = jnp.concatenate([self.x, forged])
        y = jnp.concatenate([jnp.zeros(len(forged), jnp.int32), is_changed])
        return jax.vmap(lambda at: self.loss(self.model, self.params(at), x, y).mean())(population)


def contrast(
    model: Model,
    x: np.ndarray,
    owners: np.ndarray,
    seed: int,
    swapped: float = 0.2,
    loss: Loss = cross_entropy,
    batch: int | None = None,
) -> Contrast:
    """Train `model` to score forgeries of the rows `x`, which are in random order, as class 1.

    Inputs with one owner are swapped together, and a share `swapped` of the owners on average.
    Half of a batch is real.
    """
    # Rows are repeated up to a power of two, so that few sizes are ever compiled.
    x = np.resize(x, (max(1 << (len(x) - 1).bit_length(), PATTERNS), x.shape[1]))
    random = np.random.default_rng(seed)
    chance = random.uniform(0, 2 * swapped, (len(x), 1))
    is_swapped = (random.random((len(x), owners.max() + 1)) < chance)[:, owners]
    shapes = parameter_shapes(model, x.shape[1], 1)
    flat, params = ravel_pytree(jax.tree.map(lambda s: np.zeros(s.shape, s.dtype), shapes))
    lower, upper = (np.full(flat.shape, bound, np.float32) for bound in (model.lower, model.upper))
    return jax.device_put(Contrast(lower, upper, x, is_swapped, model, loss, params, batch))  # type: ignore[arg-type]
