"""Learning normal traffic without labels: tell real rows from rows with some columns swapped.

A forged row takes a few columns from a donor. If the donor is normal too, each value is ordinary,
so a model can only tell the row from a real one by learning which values go together. If the donor
is an attack, the model learns every way in which attacks differ, and not only the easiest, which is
what lets it know their relatives.

This is a training problem like any other. Its rows are real, and its loss forges one from each.
"""

import functools
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxids.core import Model, Params
from jaxids.data.splits import seed_of
from jaxids.problems.losses import Loss
from jaxids.problems.training import Training, training

PATCHES, PATCH_CELLS = 16_384, 2**22  # the fewest sets of a donor's columns, if they fit
KEPT = 1024.0  # in a patch, for an input that is not swapped; far above any real input
ATTACK_SHARE = 0.4  # of the donors, if there are attacks
LEAST_CHANGE = 0.1  # a forgery that moves no input this far counts as real


@dataclass(frozen=True)
class ContrastLoss:
    """The mean loss of a row as class 0, and of its forgery as class 1.

    The second half of a row is a patch. It forges the next row of the batch, so pairs never repeat.
    """

    loss: Loss

    def __call__(self, model: Model, params: Params, x: Array, y: Array) -> Array:
        real, patches = jnp.split(x, 2, axis=1)
        patches = jnp.roll(patches, 1, axis=0)
        forged = jnp.where(patches == KEPT, real, patches)
        is_changed = jnp.abs(forged - real).max(axis=1) > LEAST_CHANGE
        both = jnp.concatenate([real, forged]), jnp.concatenate([y, is_changed])
        return self.loss(model, params, *both).reshape(2, -1).mean(axis=0)


def contrast(
    model: Model,
    normal: np.ndarray,
    attacks: np.ndarray,
    owners: np.ndarray,
    key: Array,
    swapped: float,
    loss: Loss,
    batch: int | None,
) -> Training:
    """Train `model` to score forgeries of `normal` rows as class 1. Rows are in random order.

    Inputs with one owner are swapped together, and a share `swapped` of the owners on average.
    Half of a batch is real.
    """
    # Rows are repeated up to a power of two, so that few sizes are ever compiled.
    inputs = normal.shape[1]
    rows = 1 << (max(len(normal), min(PATCHES, PATCH_CELLS // inputs)) - 1).bit_length()
    both = np.empty((rows, 2, inputs), np.float32)
    both[:] = np.ascontiguousarray(normal)[np.arange(rows) % len(normal), None]
    patches = both[:, 1]
    if len(attacks):
        chosen = np.flatnonzero(np.diff(np.floor(ATTACK_SHARE * np.arange(rows + 1))))
        patches[chosen] = np.ascontiguousarray(attacks)[np.arange(len(chosen)) % len(attacks)]
    # Each patch has a share of its own, from none to twice `swapped`.
    draws = np.random.default_rng(seed_of(key)).random((rows, owners.max() + 2), np.float32)
    np.copyto(patches, KEPT, where=(draws[:, 1:] >= 2 * swapped * draws[:, :1])[:, owners])
    real_in_batch = batch and -(-batch // 2)
    return training(
        _on_first_half(model),
        both.reshape(rows, -1),
        np.zeros(rows, int),
        ContrastLoss(loss),
        batch=real_in_batch,
    )


@functools.cache
def _on_first_half(model: Model) -> Model:
    def init(key: Array, inputs: int, outputs: int) -> Params:
        return model.init(key, inputs // 2, outputs)

    return model._replace(init=init, narrow=None)
