"""One ReLU convolution along a row's inputs, flattened into a dense layer."""

from jax import Array

from jaxids.core import Model
from jaxids.core.settings import Width, checked
from jaxids.models.flax_module import from_flax, layer_settings


@checked
def cnn(hidden: Width = 32, filters: Width = 16, kernel: Width = 3) -> Model:
    """A convolutional network.

    Args:
        hidden: Nodes in the dense layer.
        filters: How many filters the convolution has.
        kernel: How many neighbouring inputs each spans.

    Returns:
        The model.

    Example:
        >>> import jaxids
        >>> model = cnn(hidden=8, filters=4)
        >>> problem = jaxids.problems.training(model, [[0.2, 0.7], [0.9, 0.1]], [0, 1])
    """
    from flax import linen

    def layers(x: Array) -> Array:
        maps = linen.relu(linen.Conv(filters, (kernel,), **layer_settings())(x[..., None]))
        return linen.relu(linen.Dense(hidden, **layer_settings())(maps.reshape(len(x), -1)))

    return from_flax(layers)
