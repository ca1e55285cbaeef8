"""Which columns drove a score.

A network's score is shared out by integrated gradients (Sundararajan, Taly and Yan, 2017) along
the line from a typical normal flow. The default detector shares out its own: see `Joint.blame`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Params
from jaxids.scorers.joint.mixture import first_maximum

POINTS = 4  # on the line
LEAST_SHARE = 0.1  # of the strongest column's part, for another to be named

Blame = Callable[[Params, Array, Array], Array]  # parameters, a typical row, rows


def integrated_gradients(
    score: Callable[[Params, Array], Array], params: Params, typical: Array, x: Array
) -> Array:
    """[rows, inputs], summed over the window if `x` has one."""

    def slopes(share: Array) -> Array:
        return jax.grad(lambda at: score(params, at).sum())(typical + share * (x - typical))

    parts = jax.lax.map(slopes, (jnp.arange(POINTS) + 0.5) / POINTS).mean(axis=0) * (x - typical)
    return parts.reshape(len(x), -1, x.shape[-1]).sum(axis=1)


@dataclass(frozen=True)
class Strongest:
    """For each row, the positions of the `count` columns most to blame, with -1 for none."""

    blame: Blame
    count: int

    def __call__(self, arguments: tuple[Params, Array, Array], x: Array) -> Array:
        params, typical, belongs = arguments  # `belongs` is [columns, inputs]
        parts = jnp.nan_to_num(belongs @ self.blame(params, typical, x).T)
        least = jnp.maximum(LEAST_SHARE * parts.max(axis=0), 0)
        positions = []
        for _ in range(self.count):
            best = first_maximum(parts)
            positions.append(jnp.where(parts.max(axis=0) > least, best, -1))
            parts = jnp.where(jnp.arange(len(parts))[:, None] == best, -jnp.inf, parts)
        return jnp.stack(positions, axis=1)
