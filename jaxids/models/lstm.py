"""A long short-term memory layer over a row's inputs, wired like the plain one in `rnn`."""

from jaxids.core import Model
from jaxids.core.settings import Width, checked
from jaxids.models.rnn import recurrent_layer


@checked
def lstm(hidden: Width = 16) -> Model:
    """A long short-term memory network.

    Args:
        hidden: How many memory cells it has.

    Returns:
        The model.

    Example:
        >>> import jaxids
        >>> model = lstm(hidden=4)
        >>> problem = jaxids.problems.training(model, [[0.2, 0.7], [0.9, 0.1]], [0, 1])
    """
    from flax import linen

    return recurrent_layer(linen.OptimizedLSTMCell, hidden)
