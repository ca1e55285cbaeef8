"""Dense ReLU layers. On selected features this is OptiNet."""

from jax import Array

from jaxids.core import Model
from jaxids.core.settings import Count
from jaxids.models.flax_module import from_flax, start


def dnn(hidden: Count | tuple[Count, ...] = (64, 32)) -> Model:
    """Hidden layers of the given sizes."""
    from flax import linen

    def layers(x: Array) -> Array:
        for size in (hidden,) if isinstance(hidden, int) else hidden:
            x = linen.relu(linen.Dense(size, **start())(x))
        return x

    return from_flax(layers)
