"""A tanh recurrent layer that reads a row's inputs one at a time.

No state passes from one row to another. The output layer reads the state after every input: the
inputs have no natural order, and the last state alone forgets the early ones.
"""

from jaxids.core import Model
from jaxids.core.settings import Count
from jaxids.models.flax_module import from_flax, start


def rnn(hidden: Count = 16) -> Model:
    """A state of `hidden` numbers."""
    from flax import linen

    kernels = start("kernel_init", "recurrent_kernel_init")
    return from_flax(lambda x: linen.RNN(linen.SimpleCell(hidden, **kernels))(x[..., None]))
