"""CMA-ES (Hansen and Ostermeier 2001): sampling from a Gaussian whose shape is learnt.

The updates are evosax's. A full covariance costs D³ a step, so a large problem gets a diagonal one,
which costs D and can learn (D + 2)/3 times as fast (Ros and Hansen 2008). The Gaussian's mean is
scored along with each generation, since in many dimensions it is far better than any sample.
Samples outside the box are treated as `parts.walls` says.
"""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
from jax import Array
from msgspec import Meta

from jaxids.core import Optimizer, Problem, State, begin, evaluate, widths_of
from jaxids.core.settings import Count, Positive, Whole, checked
from jaxids.optimizers.parts.walls import ranks_within_box

LEAST_STEP = 1e-30  # once a run has converged the step size would reach 0, and the mean 0/0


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

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        key, own_key = jax.random.split(key)
        state = begin(key, problem, population, steps, start)
        mean = state.record.position / (spread * widths_of(problem))
        rule, params = strategy(diagonal_above, population, mean)
        return state._replace(extra=rule.init(own_key, mean, params))

    def step(state: State, problem: Problem) -> State:
        key, ask_key, tell_key = jax.random.split(state.key, 3)
        rule, params = strategy(diagonal_above, population, state.extra.mean)
        unit = spread * widths_of(problem)  # in which the first step size is 1
        samples, gaussian = rule.ask(ask_key, state.extra, params)
        points, fitness, record = evaluate(problem, state.record, samples * unit)
        ranks = ranks_within_box(problem, samples * unit, fitness)
        gaussian, _ = rule.tell(tell_key, samples, ranks, gaussian, params)
        _, _, record = evaluate(problem, record, gaussian.mean[None] * unit)
        return State(key, state.step + 1, state.steps, points, fitness, record, gaussian)

    return Optimizer(init, step, population + 1, population, refresh)


def strategy(diagonal_above: int, population: int, solution: Array) -> tuple[Any, Any]:
    """The form of evosax's CMA-ES that suits the size of `solution`, and its parameters."""
    from evosax.algorithms import CMA_ES, Sep_CMA_ES

    is_diagonal = len(solution) > diagonal_above
    form = Sep_CMA_ES if is_diagonal else CMA_ES
    rule = form(population, jnp.zeros_like(solution))
    params = rule.default_params.replace(std_min=LEAST_STEP)
    if is_diagonal:
        gain = (len(solution) + 2) / 3
        c_1 = gain * params.c_1
        params = params.replace(c_1=c_1, c_mu=jnp.minimum(1 - c_1, gain * params.c_mu))
    return rule, params
