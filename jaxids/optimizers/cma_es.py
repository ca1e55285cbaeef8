"""CMA-ES (Hansen and Ostermeier 2001): sampling from a Gaussian whose shape is learnt.

The updates are evosax's. A full covariance costs D³ a step, so a large problem gets a diagonal one,
which costs D and can learn (D + 2)/3 times as fast (Ros and Hansen 2008). The Gaussian's mean is
scored along with each generation, since in many dimensions it is far better than any sample.
"""

from functools import partial
from typing import Annotated, Any

import jax.numpy as jnp
from jax import Array
from msgspec import Meta

from jaxids.core import Optimizer, Problem, State, evaluate
from jaxids.core.settings import Count, Positive, Whole, checked
from jaxids.optimizers.parts.mutation import problem_widths
from jaxids.optimizers.strategies import evosax


@checked
def cma_es(
    population: Annotated[int, Meta(ge=4)] = 20,
    spread: Positive = 0.2,
    diagonal_above: Whole = 100,
    refresh: Count = 20,
) -> Optimizer:
    """The covariance matrix adaptation evolution strategy.

    Args:
        population: Samples in a generation.
        spread: The Gaussian's first deviation, as a share of the width of the box.
        diagonal_above: With more coordinates than this, the covariance is diagonal.
        refresh: Steps between minibatches.

    Returns:
        The optimizer, which spends `population` + 1 evaluations a step.

    Example:
        >>> cma_es(population=30).evaluations
        31
    """
    sampler = evosax(partial(strategy, diagonal_above), population, spread, refresh=refresh)

    def step(state: State, problem: Problem) -> State:
        state = sampler.step(state, problem)
        mean = state.extra.mean * spread * problem_widths(problem)
        _, _, record = evaluate(problem, state.record, mean[None])
        return state._replace(record=record)

    return sampler._replace(step=step, evaluations=population + 1)


def strategy(diagonal_above: int, population_size: int, solution: Array) -> Any:
    """The form of evosax's CMA-ES that suits the size of `solution`."""
    from evosax.algorithms import CMA_ES, Sep_CMA_ES

    class Diagonal(Sep_CMA_ES):
        @property
        def default_params(self) -> Any:
            params, gain = super().default_params, (len(solution) + 2) / 3
            c_1 = gain * params.c_1
            return params.replace(c_1=c_1, c_mu=jnp.minimum(1 - c_1, gain * params.c_mu))

    form = Diagonal if len(solution) > diagonal_above else CMA_ES
    return form(population_size, solution, fitness_shaping_fn=weights_by_rank)


def weights_by_rank(points: Array, fitness: Array, state: Any, params: Any) -> Array:
    """Each point's weight. Ties are broken, or on a plateau the weights would not add up to 1."""
    return params.weights[jnp.argsort(jnp.argsort(fitness))]
