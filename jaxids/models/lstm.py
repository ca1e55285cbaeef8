"""A long short-term memory layer over a row's inputs, wired like the plain one in `rnn`."""

from jaxids.core import Model
from jaxids.core.settings import Count
from jaxids.models.flax_module import from_flax, start


def lstm(hidden: Count = 16) -> Model:
    """`hidden` memory cells."""
    from flax import linen

    kernels = start("kernel_init", "recurrent_kernel_init")
    return from_flax(lambda x: linen.RNN(linen.OptimizedLSTMCell(hidden, **kernels))(x[..., None]))
