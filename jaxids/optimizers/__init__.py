"""Optimizers, one to a file. A config names one by its key in `OPTIMIZERS`."""

from collections.abc import Callable

from jaxids.core import Optimizer
from jaxids.optimizers.annealing import annealing, woa_sa
from jaxids.optimizers.bee_colony import bee_colony
from jaxids.optimizers.chicken_swarm import chicken_swarm, improved_chicken_swarm
from jaxids.optimizers.gradient import gradient
from jaxids.optimizers.strategies import evosax
from jaxids.optimizers.whale import whale

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {
    "gradient": gradient,
    "bee_colony": bee_colony,
    "chicken_swarm": chicken_swarm,
    "improved_chicken_swarm": improved_chicken_swarm,
    "whale": whale,
    "annealing": annealing,
    "woa_sa": woa_sa,
    "evosax": evosax,
}

__all__ = [
    "OPTIMIZERS",
    "annealing",
    "bee_colony",
    "chicken_swarm",
    "evosax",
    "gradient",
    "improved_chicken_swarm",
    "whale",
    "woa_sa",
]
