"""Any function of one vector, inside a box."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxids.core import Problem, pytree, static
from jaxids.errors import InputError


@pytree
class Function(Problem):
    lower: Array
    upper: Array
    arguments: tuple
    objective: Callable[..., Array] = static()

    def fitness(self, population: Array) -> Array:
        return jax.vmap(lambda point: self.objective(point, *self.arguments))(population)

    def sample(self, key: Array, count: int) -> Array:
        """Uniform in the box; an open side ends two units from the other, or one from zero."""
        has_lower, has_upper = jnp.isfinite(self.lower), jnp.isfinite(self.upper)
        low = jnp.where(has_lower, self.lower, jnp.where(has_upper, self.upper - 2, -1))
        high = jnp.where(has_upper, self.upper, low + 2)
        return jax.random.uniform(key, (count, len(low)), minval=low, maxval=high)


def function(
    objective: Callable[..., Array], lower: ArrayLike, upper: ArrayLike, *arguments: object
) -> Function:
    """Minimise `objective(vector, *arguments)`. Pass data as `arguments`, not in a closure."""
    low, high = jnp.broadcast_arrays(jnp.asarray(lower, float), jnp.asarray(upper, float))
    if low.ndim != 1:
        raise InputError(f"lower or upper must hold one number a coordinate; got shape {low.shape}")
    is_ordered = (low <= high).all()
    if not isinstance(is_ordered, jax.core.Tracer) and not is_ordered:
        raise InputError("lower must not exceed upper")
    return Function(low, high, arguments, objective)
