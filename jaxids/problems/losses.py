"""Losses: the model, its parameters, x [rows, inputs] and classes [rows] give [rows]."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Model, Params

Loss = Callable[[Model, Params, Array, Array], Array]
FLOOR = 1e-6  # keeps the logarithm of a saturated neuron finite


# Scores are turned to [outputs, rows]: XLA is several times slower along a short last axis.


def squared_error(model: Model, params: Params, x: Array, y: Array) -> Array:
    predicted = model.probabilities(params, x).T
    if len(predicted) == 1:
        return (predicted[0] - y) ** 2
    return jnp.mean((predicted - jax.nn.one_hot(y, len(predicted), axis=0)) ** 2, axis=0)


def log_odds(model: Model, score: Array) -> Array:
    """Of class 1, from a model's single output."""
    if model.logits:
        return score
    chance = jnp.clip(score, 0, 1)
    return jnp.log((chance + FLOOR) / (1 - chance + FLOOR))


def cross_entropy(model: Model, params: Params, x: Array, y: Array) -> Array:
    scores = model.apply(params, x).T
    scores = scores if model.logits else jnp.clip(scores, 0, 1)
    if len(scores) == 1:
        logit = log_odds(model, scores[0])
        return jax.nn.softplus(logit) - y * logit
    logits = scores if model.logits else jnp.log(scores + FLOOR)
    targets = jax.nn.one_hot(y, len(scores), axis=0)
    return -jnp.sum(targets * jax.nn.log_softmax(logits, axis=0), axis=0)


LOSSES: dict[str, Loss] = {"mse": squared_error, "cross-entropy": cross_entropy}
