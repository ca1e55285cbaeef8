"""A fixed point found by iteration and differentiated implicitly, one column a row of data."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

TOLERANCE = 1e-6  # relative to the largest entry of a column
MAX_SWEEPS = 200

Update = Callable[[Any, Array], Array]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def fixed_point(update: Update, operands: Any, start: Array) -> Array:
    """The q [neurons, rows] with q = update(operands, q)."""
    return _iterate(partial(update, operands), start)


def _iterate(sweep: Callable[[Array], Array], start: Array) -> Array:
    def once(carry: tuple[int, Array, Array]) -> tuple[int, Array, Array]:
        sweeps, old, is_moving = carry
        # A settled row is left alone, so its value does not depend on the rows beside it.
        new = jnp.where(is_moving, sweep(old), old)
        return sweeps + 1, new, jnp.abs(new - old).max(0) > TOLERANCE * jnp.abs(new).max(0)

    first = 0, start, jnp.ones(start.shape[1], bool)
    return lax.while_loop(lambda carry: (carry[0] < MAX_SWEEPS) & carry[2].any(), once, first)[1]


def _forward(update: Update, operands: Any, start: Array) -> tuple[Array, tuple]:
    solution = fixed_point(update, operands, start)
    return solution, (operands, solution)


def _backward(update: Update, saved: tuple, cotangent: Array) -> tuple[Any, Array]:
    """The adjoint a solves a = g + a·∂update/∂q, which is a fixed point as well."""
    _, pull_back = jax.vjp(update, *saved)
    adjoint = _iterate(lambda adjoint: cotangent + pull_back(adjoint)[1], cotangent)
    return pull_back(adjoint)[0], jnp.zeros_like(cotangent)


fixed_point.defvjp(_forward, _backward)
