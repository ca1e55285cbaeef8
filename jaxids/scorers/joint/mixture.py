"""Mixtures of Gaussians with diagonal covariances, fitted by hard expectation-maximisation.

A row's surprise is its negative log-density under the one component that fits it best. That is a
sum over features, so it can be attributed to each of them. One mixture depends much on the rows
that it starts from, so the surprise is a mean over several.

Prototypes are the plainest mixture, as k-means finds it: all components have the same weight and
the same broad variances, and the surprise is half the squared distance to the nearest.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxids.core.precision import full_precision
from jaxids.scorers.attributions import first_maximum

ROUNDS = 6
PRIOR_ROWS = 2  # a component's variances are drawn to the pooled ones as by this many rows
LEAST_SPREAD = 0.3  # added to a feature's standard deviation, so that a rare one cannot dominate


class Mixtures(NamedTuple):
    mean: Array  # [mixtures, components, features]
    precision: Array  # [mixtures, components, features]
    offset: Array  # [mixtures, components]: the log-density at the origin, weight included


@partial(jax.jit, static_argnames=("mixtures", "components"))
def fit(x: Array, mixtures: int, components: int, least_variance: float) -> Mixtures:
    """`x` is [features, rows] in random order; the first rows are the first means."""

    def improve(_: int, fitted: Mixtures) -> Mixtures:
        members = jax.vmap(_memberships)(_log_densities(fitted, x))
        counts = members.sum(axis=2, keepdims=True) + 1e-3
        mean = members @ x.T / counts
        scatter = jnp.maximum(members @ (x * x).T - counts * mean**2, 0)
        pooled = scatter.sum(axis=1, keepdims=True) / x.shape[1]
        variance = (scatter + PRIOR_ROWS * pooled) / (counts + PRIOR_ROWS) + least_variance
        log_height = jnp.log(counts[..., 0]) - jnp.log(variance).sum(axis=2) / 2
        return _mixtures(mean, 1 / variance, log_height)

    first = _first_rows(x, mixtures, components)
    with full_precision():
        return lax.fori_loop(0, ROUNDS, improve, _mixtures(first, jnp.ones_like(first)))


@partial(jax.jit, static_argnames="count")
def prototypes(x: Array, count: int) -> Mixtures:
    """`count` centres of `x` [features, rows], whose rows are in random order."""

    def improve(_: int, fitted: Mixtures) -> Mixtures:
        members = _memberships(_log_densities(fitted, x)[0])
        counts = members.sum(axis=1, keepdims=True)
        mean = jnp.where(counts > 0, members @ x.T / jnp.maximum(counts, 1), fitted.mean)
        return _mixtures(mean, fitted.precision)

    first = _first_rows(x, 1, count)
    precision = jnp.broadcast_to((x.std(axis=1) + LEAST_SPREAD) ** -2, first.shape)
    with full_precision():
        return lax.fori_loop(0, ROUNDS, improve, _mixtures(first, precision))


def surprise(mixtures: Mixtures, x: Array) -> Array:
    """[features, rows] -> [rows]."""
    return -_log_densities(mixtures, x).max(axis=1).mean(axis=0)


def nearest(mixtures: Mixtures, x: Array) -> tuple[Array, Array]:
    """The closest of all components' means, and each feature's part in the surprise there.

    The component that fits an odd row best is a broad one, in which all features look a little odd.
    The closest is that of the rows that it resembles, and shows which features differ.
    """
    means, precisions = (field.reshape(-1, len(x)) for field in mixtures[:2])
    closeness = lax.optimization_barrier(means @ x) - (means**2).sum(axis=1, keepdims=True) / 2
    best = first_maximum(closeness)
    mean, precision = (of.T.at[:, best].get(mode="promise_in_bounds") for of in (means, precisions))
    return mean, precision * (x - mean) ** 2 / 2


def _memberships(log_densities: Array) -> Array:
    """[components, rows]: 1 for the component that fits each row best."""
    best = first_maximum(log_densities)
    return jax.nn.one_hot(best, len(log_densities), axis=0, dtype=log_densities.dtype)


def _first_rows(x: Array, mixtures: int, components: int) -> Array:
    return x.T[jnp.arange(mixtures * components).reshape(mixtures, components) % x.shape[1]]


def _mixtures(mean: Array, precision: Array, log_height: Array | float = 0.0) -> Mixtures:
    return Mixtures(mean, precision, log_height - (precision * mean**2).sum(axis=2) / 2)


def _log_densities(mixtures: Mixtures, x: Array) -> Array:
    """[mixtures, components, rows]."""
    mean, precision, offset = mixtures
    weights = jnp.concatenate([mean * precision, -precision / 2], axis=2).reshape(offset.size, -1)
    # One product, which the barrier keeps XLA from fusing into a slower kernel.
    product = lax.optimization_barrier(weights @ jnp.vstack([x, x * x]))
    return product.reshape(*offset.shape, -1) + offset[..., None]
