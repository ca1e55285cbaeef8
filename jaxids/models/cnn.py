"""One ReLU convolution along a row's inputs, flattened into a dense layer."""

from jax import Array

from jaxids.core import Model
from jaxids.core.settings import Count
from jaxids.models.flax_module import from_flax, start


def cnn(hidden: Count = 32, filters: Count = 16, kernel: Count = 3) -> Model:
    """`filters` that each span `kernel` inputs, then `hidden` dense nodes."""
    from flax import linen

    def layers(x: Array) -> Array:
        maps = linen.relu(linen.Conv(filters, (kernel,), **start())(x[..., None]))
        return linen.relu(linen.Dense(hidden, **start())(maps.reshape(len(x), -1)))

    return from_flax(layers)
