"""A real-coded genetic algorithm, in which the best of parents and children survive.

Each of a child's two parents is the better of two members drawn at random. Half of its coordinates
are its mother's, m. The others come from her and the father, f, by simulated binary crossover (Deb
and Agrawal 1995), with u ~ U(0, 1):

    (m + f)/2 ± β·(m − f)/2,    β = (2u)^(1/(η + 1)) if u < 0.5, else (2 − 2u)^(−1/(η + 1))

The child is then mutated, as in `parts/mutation.py`.
"""

from functools import partial
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from msgspec import Meta

from jaxids.core import Optimizer, Problem, State, begin, evaluate
from jaxids.core.settings import Count, NonNegative, Positive, Share, checked
from jaxids.optimizers.parts.mutation import mutate


class Matings(NamedTuple):
    """The random draws of one generation's crossover."""

    contestants: Array  # [2 parents, 2 rivals, P], rows of the population
    side: Array  # [P, D] in [0, 1): the mother's own below 0.5, near her below 0.75, else near him
    spread: Array  # [P, D], u


@checked
def genetic(
    population: Annotated[int, Meta(ge=2)] = 20,
    likeness: NonNegative = 2.0,
    modification: Share = 0.02,
    rate: Positive = 0.3,
    refresh: Count = 20,
) -> Optimizer:
    """A genetic algorithm (GA).

    Args:
        population: How many members it keeps, and how many children they have in a generation.
        likeness: η. The higher it is, the nearer a child stays to its parents.
        modification: The share of the coordinates that a mutation changes; at least one.
        rate: The largest deviation of a mutation, as a share of the width of the box.
        refresh: Steps between minibatches.

    Returns:
        The optimizer, which spends `population` evaluations a step.

    Example:
        >>> genetic(population=50).evaluations
        50
    """

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        return begin(key, problem, population, steps, start)

    def step(state: State, problem: Problem) -> State:
        key, breeding_key = jax.random.split(state.key)
        children = breed(
            problem, breeding_key, state.population, state.fitness, likeness, modification, rate
        )
        children, fitness, record = evaluate(problem, state.record, children)
        # Children come first and so win ties, which lets the population cross a plateau.
        points = jnp.concatenate([children, state.population])
        fitness = jnp.concatenate([fitness, state.fitness])
        best = jnp.argsort(fitness)[:population]
        return State(key, state.step + 1, state.steps, points[best], fitness[best], record)

    return Optimizer(init, step, population, population, refresh)


def breed(
    problem: Problem,
    key: Array,
    members: Array,
    standing: Array,
    likeness: float,
    modification: float,
    rate: float,
) -> Array:
    """[P, D]: the children of `members`, of whom the one with the lower `standing` [P] wins."""
    mating_key, mutation_key = jax.random.split(key)
    children = cross(members, standing, draw_matings(mating_key, *members.shape), likeness)
    move = partial(mutate, problem, rate=rate, modification=modification)
    return jax.vmap(move)(jax.random.split(mutation_key, len(children)), children)


def draw_matings(key: Array, members: int, size: int) -> Matings:
    contest_key, coordinate_key = jax.random.split(key)
    contestants = (jax.random.uniform(contest_key, (2, 2, members)) * members).astype(jnp.int32)
    return Matings(contestants, *jax.random.uniform(coordinate_key, (2, members, size)))


def cross(members: Array, standing: Array, matings: Matings, likeness: float) -> Array:
    """[P, D]: the children before they mutate."""
    first, second = matings.contestants[:, 0], matings.contestants[:, 1]
    mothers, fathers = members[jnp.where(standing[first] <= standing[second], first, second)]
    u = matings.spread
    beta = jnp.where(u < 0.5, 2 * u, 1 / (2 - 2 * u)) ** (1 / (likeness + 1))
    beta = jnp.where(matings.side < 0.75, beta, -beta)
    blends = (mothers + fathers) / 2 + beta * (mothers - fathers) / 2
    return jnp.where(matings.side < 0.5, mothers, blends)
