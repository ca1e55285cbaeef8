"""Optimizers, one to a file. A config names one by its key in `OPTIMIZERS`."""

from collections.abc import Callable

from jaxids.core import Optimizer
from jaxids.optimizers.bee_colony import bee_colony
from jaxids.optimizers.gradient import gradient

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {
    "gradient": gradient,
    "bee_colony": bee_colony,
}
