"""Learning normal traffic without labels: tell real rows from rows with some columns swapped.

A forged row takes a few columns from another row. Each value in it is ordinary, so a model can
only tell it from a real one by learning which values go together.

This is a training problem like any other. Its rows are real, and its loss forges one from each.
"""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxids.core import Model, Params
from jaxids.problems.losses import Loss
from jaxids.problems.training import Training, training

PATTERNS, PATTERN_CELLS = 4096, 2**22  # the fewest choices of columns to swap, if they fit
LEAST_CHANGE = 0.1  # a forgery that moves no input this far counts as real


@dataclass(frozen=True)
class ContrastLoss:
    """The mean loss of a row as class 0, and of its forgery as class 1.

    The second half of a row says which inputs its forgery takes from the row before it.
    """

    loss: Loss

    def __call__(self, model: Model, params: Params, x: Array, y: Array) -> Array:
        real, is_swapped = jnp.split(x, 2, axis=1)
        forged = jnp.where(is_swapped > 0, jnp.roll(real, 1, axis=0), real)
        is_changed = jnp.abs(forged - real).max(axis=1) > LEAST_CHANGE
        both = jnp.concatenate([real, forged]), jnp.concatenate([y, is_changed])
        return self.loss(model, params, *both).reshape(2, -1).mean(axis=0)


def contrast(
    model: Model,
    x: np.ndarray,
    owners: np.ndarray,
    key: Array,
    swapped: float,
    loss: Loss,
    batch: int | None,
) -> Training:
    """Train `model` to score forgeries of the rows `x`, which are in random order, as class 1.

    Inputs with one owner are swapped together, and a share `swapped` of the owners on average.
    Half of a batch is real.
    """
    # Rows are repeated up to a power of two, so that few sizes are ever compiled.
    fewest = max(len(x), min(PATTERNS, PATTERN_CELLS // x.shape[1]))
    rows = 1 << (fewest - 1).bit_length()
    is_swapped = np.asarray(draw_swaps(key, rows, int(owners.max()) + 1, swapped))[:, owners]
    both = np.hstack([np.resize(x, (rows, x.shape[1])), is_swapped])
    real_in_batch = batch and -(-batch // 2)
    return training(
        _on_first_half(model), both, np.zeros(rows, int), ContrastLoss(loss), batch=real_in_batch
    )


@functools.partial(jax.jit, static_argnums=(1, 2))
def draw_swaps(key: Array, rows: int, columns: int, swapped: float) -> Array:
    """[rows, columns]. Each row has a share of its own, from none to twice `swapped`."""
    draws = jax.random.uniform(key, (rows, 1 + columns))
    return draws[:, 1:] < 2 * swapped * draws[:, :1]


@functools.cache
def _on_first_half(model: Model) -> Model:
    def init(key: Array, inputs: int, outputs: int) -> Params:
        return model.init(key, inputs // 2, outputs)

    return model._replace(init=init, narrow=None)
