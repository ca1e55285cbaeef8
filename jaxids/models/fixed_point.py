"""A fixed point found by iteration and differentiated implicitly, one column a row of data.

A change in what `update` depends on moves q by the v that solves v − (∂update/∂q)·v = ∂update. That
is a fixed point too, and so is its transpose, so both modes of differentiation use one iteration.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

TOLERANCE = {"float32": 1e-6, "float64": 1e-13}  # relative to the largest entry of a column
MAX_SWEEPS = 200

Map = Callable[[Array], Array]


def fixed_point(update: Map, start: Array) -> Array:
    """The q [neurons, rows] with q = update(q)."""
    return lax.custom_root(
        lambda q: q - update(q),
        start,
        solve=lambda _, first: _iterate(update, first),
        tangent_solve=lambda product, target: lax.custom_linear_solve(
            product, target, solve=_solve_linear, transpose_solve=_solve_linear
        ),
    )


def _solve_linear(product: Map, target: Array) -> Array:
    """The v with product(v) = target."""
    return _iterate(lambda v: target + v - product(v), target)


def _iterate(sweep: Map, start: Array) -> Array:
    tolerance = TOLERANCE[start.dtype.name]

    def is_unsettled(carry: tuple[int, Array, Array]) -> Array:
        sweeps, _, is_moving = carry
        return (sweeps < MAX_SWEEPS) & is_moving.any()

    def once(carry: tuple[int, Array, Array]) -> tuple[int, Array, Array]:
        sweeps, old, is_moving = carry
        # A settled row is left alone, so its value does not depend on the rows beside it.
        new = jnp.where(is_moving, sweep(old), old)
        return sweeps + 1, new, jnp.abs(new - old).max(0) > tolerance * jnp.abs(new).max(0)

    return lax.while_loop(is_unsettled, once, (0, start, jnp.ones(start.shape[1], bool)))[1]
