"""Losses: the model, its parameters, x [rows, inputs] and classes [rows] give [rows]."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Model, Params

Loss = Callable[[Model, Params, Array, Array], Array]
FLOOR = 1e-6  # keeps the logarithm of a saturated neuron finite


def squared_error(model: Model, params: Params, x: Array, y: Array) -> Array:
    predicted = model.probabilities(params, x)
    return jnp.mean((predicted - _targets(y, predicted)) ** 2, axis=-1)


def cross_entropy(model: Model, params: Params, x: Array, y: Array) -> Array:
    scores = model.apply(params, x)
    targets = _targets(y, scores)
    if scores.shape[-1] == 1:
        logits = scores if model.logits else jnp.log((scores + FLOOR) / (1 - scores + FLOOR))
        return (jax.nn.softplus(logits) - targets * logits)[:, 0]
    logits = scores if model.logits else jnp.log(scores + FLOOR)
    return -jnp.sum(targets * jax.nn.log_softmax(logits), axis=-1)


def _targets(y: Array, scores: Array) -> Array:
    outputs = scores.shape[-1]
    return y[:, None].astype(scores.dtype) if outputs == 1 else jax.nn.one_hot(y, outputs)


LOSSES: dict[str, Loss] = {"mse": squared_error, "cross-entropy": cross_entropy}
