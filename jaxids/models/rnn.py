"""A tanh recurrent layer that reads a row's inputs one at a time.

No state passes from one row to another. The output layer reads the state after every input: the
inputs have no natural order, and the last state alone forgets the early ones.
"""

from collections.abc import Callable
from typing import Any

from jax import Array

from jaxids.core import Model
from jaxids.core.settings import Width, checked
from jaxids.models.flax_module import from_flax, layer_settings


@checked
def rnn(hidden: Width = 16) -> Model:
    """A plain recurrent network.

    Args:
        hidden: How many numbers its state holds.

    Returns:
        The model.

    Example:
        >>> import jaxids
        >>> model = rnn(hidden=4)
        >>> problem = jaxids.problems.training(model, [[0.2, 0.7], [0.9, 0.1]], [0, 1])
    """
    from flax import linen

    return recurrent_layer(linen.SimpleCell, hidden)


def recurrent_layer(cell: Callable[..., Any], hidden: int) -> Model:
    """A model of one layer of Flax's `cell`."""
    from flax import linen

    def layers(x: Array) -> Any:
        settings = layer_settings("kernel_init", "recurrent_kernel_init")
        return linen.RNN(cell(hidden, **settings))(x[..., None])

    return from_flax(layers)
