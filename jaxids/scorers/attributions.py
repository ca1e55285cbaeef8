"""Which columns drove a score.

A network's score is shared out by integrated gradients (Sundararajan, Taly and Yan, 2017) along
the line from a typical normal flow. A scorer may share out its own in another way.
"""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Params

POINTS = 4  # on the line
LEAST_SHARE = 0.1  # of the strongest column's part, for another to be named

Attributions = Callable[[Params, Array, Array], Array]  # parameters, a typical row, rows


def first_maximum(values: Array) -> Array:
    """`argmax(axis=0)` as two plain reductions, which XLA runs several times faster on a CPU."""
    places = jnp.arange(len(values), dtype=jnp.float32)[:, None]
    return jnp.where(values == values.max(axis=0), places, len(values) - 1).min(axis=0).astype(int)


def integrated_gradients(
    score: Callable[[Params, Array], Array], params: Params, typical: Array, x: Array
) -> Array:
    """[rows, inputs], summed over the window if `x` has one."""

    def gradient_at(share: Array) -> Array:
        return jax.grad(lambda at: score(params, at).sum())(typical + share * (x - typical))

    gradients = jax.lax.map(gradient_at, (jnp.arange(POINTS) + 0.5) / POINTS)
    parts = gradients.mean(axis=0) * (x - typical)
    return parts.reshape(len(x), -1, x.shape[-1]).sum(axis=1)


@dataclass(frozen=True)
class Strongest:
    """The positions of the `count` columns that raised each score most, with -1 for none."""

    attributions: Attributions
    count: int

    def __call__(self, arguments: tuple[Params, Array, Array], x: Array) -> Array:
        params, typical, belongs = arguments  # `belongs` is [columns, inputs]
        parts = jnp.nan_to_num(belongs @ self.attributions(params, typical, x).T)
        least = jnp.maximum(LEAST_SHARE * parts.max(axis=0), 0)
        positions = []
        for _ in range(self.count):
            best = first_maximum(parts)
            positions.append(jnp.where(parts.max(axis=0) > least, best, -1))
            parts = jnp.where(jnp.arange(len(parts))[:, None] == best, -jnp.inf, parts)
        return jnp.stack(positions, axis=1)
