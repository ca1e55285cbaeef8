"""A mixture of Gaussians with diagonal covariances, fitted by hard expectation-maximisation.

A row's surprise is its negative log-density under the one component that fits it best. That is a
sum over features, so it can be attributed to each of them.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxids.core.precision import full_precision
from jaxids.scorers.reasons import first_maximum

ROUNDS = 6
PRIOR_ROWS = 2  # a component's variances are drawn to the pooled ones as by this many rows


class Mixture(NamedTuple):
    mean: Array  # [components, features]
    precision: Array  # [components, features]
    offset: Array  # [components]: the log-density at the origin, weight included


@partial(jax.jit, static_argnames="components")
def fit(x: Array, components: int, least_variance: float) -> Mixture:
    """`x` is [features, rows] in random order; the first rows are the first means."""

    def improve(_: int, mixture: Mixture) -> Mixture:
        nearest = first_maximum(_log_densities(mixture, x))
        members = jax.nn.one_hot(nearest, components, axis=0, dtype=x.dtype)
        counts = members.sum(axis=1, keepdims=True) + 1e-3
        mean = members @ x.T / counts
        scatter = jnp.maximum(members @ (x * x).T - counts * mean**2, 0)
        pooled = scatter.sum(axis=0) / counts.sum()
        variance = (scatter + PRIOR_ROWS * pooled) / (counts + PRIOR_ROWS) + least_variance
        return _mixture(mean, 1 / variance, counts[:, 0])

    first = x.T[jnp.arange(components) % x.shape[1]]
    start = _mixture(first, jnp.ones_like(first), jnp.ones(components, x.dtype))
    with full_precision():
        return lax.fori_loop(0, ROUNDS, improve, start)


def surprise(mixture: Mixture, x: Array) -> Array:
    """[features, rows] -> [rows]."""
    return -_log_densities(mixture, x).max(axis=0)


def nearest(mixture: Mixture, x: Array) -> tuple[Array, Array]:
    """The mean of each row's best component, and each feature's part in the distance from it."""
    best = first_maximum(_log_densities(mixture, x))
    mean, precision = (field.T.at[:, best].get(mode="promise_in_bounds") for field in mixture[:2])
    return mean, precision * (x - mean) ** 2 / 2


def _mixture(mean: Array, precision: Array, weight: Array) -> Mixture:
    offset = jnp.log(weight) + (jnp.log(precision) - precision * mean**2).sum(axis=1) / 2
    return Mixture(mean, precision, offset)


def _log_densities(mixture: Mixture, x: Array) -> Array:
    mean, precision, offset = mixture
    # One product, which the barrier keeps XLA from fusing into a slower kernel.
    product = jnp.hstack([mean * precision, -precision / 2]) @ jnp.vstack([x, x * x])
    return lax.optimization_barrier(product) + offset[:, None]
