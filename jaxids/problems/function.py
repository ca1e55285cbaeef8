"""Any function of one vector, inside a box."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxids.core import Problem, pytree, static
from jaxids.core.settings import is_traced
from jaxids.errors import InputError


@pytree
class Function(Problem):
    lower: Array
    upper: Array
    arguments: tuple
    objective: Callable[..., Array] = static()

    def fitness(self, population: Array) -> Array:
        return jax.vmap(lambda point: self.objective(point, *self.arguments))(population)


def function(
    objective: Callable[..., Array], lower: ArrayLike, upper: ArrayLike, *arguments: object
) -> Function:
    """The problem of minimising any function of one vector, inside a box.

    Args:
        objective: Called as `objective(vector, *arguments)`; gives one number, or a vector
            of several objectives for `nsga2`.
        lower: The least value of each coordinate, which may be infinite.
        upper: The greatest. One of the two may be a single number for all coordinates.
        arguments: Data for the objective. Passed here, new data compiles nothing.

    Returns:
        The problem.

    Example:
        >>> problem = function(lambda x, centre: jnp.sum((x - centre) ** 2), [0, 0], 5, 3.0)
        >>> problem.fitness(jnp.array([[3.0, 1.0]])).tolist()
        [4.0]
    """
    low, high = jnp.broadcast_arrays(jnp.asarray(lower, float), jnp.asarray(upper, float))
    if low.ndim != 1:
        raise InputError(f"lower or upper must hold one number a coordinate; got shape {low.shape}")
    is_ordered = (low <= high).all()
    if not is_traced(is_ordered) and not is_ordered:
        raise InputError("lower must not exceed upper")
    return Function(low, high, arguments, objective)
