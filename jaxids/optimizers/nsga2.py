"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan 2002): a genetic algorithm for several objectives.

Points are sorted into fronts: those that none dominates, those that only these dominate, and so on.
Within a front, the point with more room between its neighbours comes first. That order decides the
tournaments, and which of the parents and children survive. Children are bred as in `genetic.py`.

A point with the very fitness of another counts as dominated by it. Otherwise copies fill the
population wherever fitness takes few values, as it does on masks.
"""

from typing import Annotated

import jax
import jax.numpy as jnp
from jax import Array, lax
from msgspec import Meta

from jaxids.core import Optimizer, Problem, State, begin, evaluate
from jaxids.core.front import dominance
from jaxids.core.settings import Count, NonNegative, Positive, Share, checked
from jaxids.optimizers.genetic import breed


@checked
def nsga2(
    population: Annotated[int, Meta(ge=4)] = 100,
    likeness: NonNegative = 15.0,
    modification: Share = 0.02,
    rate: Positive = 0.3,
    refresh: Count = 20,
) -> Optimizer:
    """The non-dominated sorting genetic algorithm, for a problem with several objectives.

    Args:
        population: How many members it keeps, and so the most points that the front can have.
        likeness: As in `genetic`.
        modification: As in `genetic`.
        rate: As in `genetic`.
        refresh: Steps between minibatches.

    Returns:
        The optimizer, which spends `population` evaluations a step. A run's `front` is its answer.

    Example:
        >>> import jaxids
        >>> distances = jaxids.problems.function(lambda x: (x - jnp.array([0, 2])) ** 2, [-9], [9])
        >>> front = jaxids.minimize(distances, nsga2(20), jax.random.key(0), 1000).front
        >>> abs(front.positions[::19, 0]).round(1).tolist()
        [0.0, 2.0]
    """

    def survive(state: State, points: Array, fitness: Array) -> State:
        best = crowded_order(fitness.reshape(len(points), -1))[:population]
        return state._replace(population=points[best], fitness=fitness[best])

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        state = begin(key, problem, population, steps, start)
        return survive(state, state.population, state.fitness)

    def step(state: State, problem: Problem) -> State:
        key, breeding_key = jax.random.split(state.key)
        standing = jnp.arange(population)  # the members are kept in order
        children = breed(
            problem, breeding_key, state.population, standing, likeness, modification, rate
        )
        children, fitness, record = evaluate(problem, state.record, children)
        points = jnp.concatenate([children, state.population])
        state = survive(state, points, jnp.concatenate([fitness, state.fitness]))
        return state._replace(key=key, step=state.step + 1, record=record)

    return Optimizer(init, step, population, population, refresh, many_objectives=True)


def crowded_order(fitness: Array) -> Array:
    """[P]: the rows of `fitness` [P, objectives], best first."""
    fitness = lax.stop_gradient(fitness)
    fronts = sort_into_fronts(fitness)
    room = jax.vmap(crowding_distance, (1, None))(fitness, fronts).sum(axis=0)
    return jnp.lexsort((-room, fronts))


def sort_into_fronts(fitness: Array) -> Array:
    """[P]: each point's front, counted from 0."""
    is_copied_by = jnp.triu((fitness[:, None] == fitness[None]).all(axis=-1), 1)
    beats = dominance(fitness) | is_copied_by

    def peel(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        fronts, is_left = carry
        is_left = (beats & is_left[:, None]).any(axis=0)
        return fronts + is_left, is_left

    everyone = jnp.zeros(len(fitness), jnp.int32), jnp.ones(len(fitness), bool)
    return lax.while_loop(lambda carry: carry[1].any(), peel, everyone)[0]


def crowding_distance(objective: Array, fronts: Array) -> Array:
    """[P]: the gap between a point's two neighbours, over its front's range; ∞ at either end."""
    order = jnp.lexsort((objective, fronts))
    values, fronts = objective[order], fronts[order]
    first, last = jnp.searchsorted(fronts, fronts), jnp.searchsorted(fronts, fronts, "right") - 1
    gaps = (jnp.roll(values, -1) - jnp.roll(values, 1)) / (values[last] - values[first])
    places = jnp.arange(len(order))
    gaps = jnp.where((places == first) | (places == last), jnp.inf, jnp.nan_to_num(gaps))
    return jnp.zeros_like(gaps).at[order].set(gaps)
