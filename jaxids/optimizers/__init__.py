"""Optimizers, one to a file. A config names one by its key in `OPTIMIZERS`.

`nsga2` is not among those, since a loss is one number.
"""

from collections.abc import Callable

from jaxids.core import Optimizer
from jaxids.optimizers.annealing import annealing, woa_sa
from jaxids.optimizers.bee_colony import bee_colony
from jaxids.optimizers.chicken_swarm import chicken_swarm, improved_chicken_swarm
from jaxids.optimizers.cma_es import cma_es
from jaxids.optimizers.differential_evolution import differential_evolution
from jaxids.optimizers.genetic import genetic
from jaxids.optimizers.gradient import gradient
from jaxids.optimizers.grey_wolf import grey_wolf
from jaxids.optimizers.nsga2 import nsga2
from jaxids.optimizers.particle_swarm import particle_swarm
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
    "grey_wolf": grey_wolf,
    "particle_swarm": particle_swarm,
    "differential_evolution": differential_evolution,
    "genetic": genetic,
    "cma_es": cma_es,
    "evosax": evosax,
}
"""The function that makes each optimizer, by the name that a config gives it."""

__all__ = [
    "OPTIMIZERS",
    "annealing",
    "bee_colony",
    "chicken_swarm",
    "cma_es",
    "differential_evolution",
    "evosax",
    "genetic",
    "gradient",
    "grey_wolf",
    "improved_chicken_swarm",
    "nsga2",
    "particle_swarm",
    "whale",
    "woa_sa",
]
