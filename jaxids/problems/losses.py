"""Losses: the model, its parameters, x [rows, inputs] and classes [rows] give [rows]."""

import functools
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
    probability = jnp.clip(score, 0, 1)
    return jnp.log((probability + FLOOR) / (1 - probability + FLOOR))


def cross_entropy(model: Model, params: Params, x: Array, y: Array) -> Array:
    scores = model.apply(params, x).T
    scores = scores if model.logits else jnp.clip(scores, 0, 1)
    if len(scores) == 1:
        logit = log_odds(model, scores[0])
        return jax.nn.softplus(logit) - y * logit
    logits = scores if model.logits else jnp.log(scores + FLOOR)
    targets = jax.nn.one_hot(y, len(scores), axis=0)
    return -jnp.sum(targets * jax.nn.log_softmax(logits, axis=0), axis=0)


@functools.cache
def focal(gamma: float) -> Loss:
    """The focal loss of Lin et al. (2017): −(1 − p)^γ·log p, p being the true class's probability.

    Rows that are already classified well count for little, which leaves the hard and rare ones.

    Args:
        gamma: γ, from 0, which gives the cross-entropy.

    Returns:
        The loss. The same γ gives the same function, so nothing compiles twice.

    Example:
        >>> import jaxids
        >>> problem = jaxids.problems.training(jaxids.models.mlp(3), [[0], [1]], [0, 1], focal(1))
    """

    def focal_loss(model: Model, params: Params, x: Array, y: Array) -> Array:
        entropy = cross_entropy(model, params, x, y)
        wrong = jnp.maximum(-jnp.expm1(-entropy), FLOOR)  # at 0, a γ below 1 has no gradient
        return wrong**gamma * entropy

    return focal_loss


def reconstruction_error(model: Model, params: Params, x: Array, y: Array | None = None) -> Array:
    """For a model with an output for each input. The classes play no part."""
    return jnp.mean((model.apply(params, x).T - x.T) ** 2, axis=0)


LOSSES: dict[str, Loss] = {
    "mse": squared_error,
    "cross-entropy": cross_entropy,
    "focal": focal(2.0),
}
