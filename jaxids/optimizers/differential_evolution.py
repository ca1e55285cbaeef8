"""Differential evolution (Storn and Price 1997), in the adaptive form JADE without its archive.

Each member x makes a mutant from one of the best fifth, e, and two other members, a and b:

    x + F·(e − x) + F·(a − b)

Its trial takes each coordinate from the mutant with probability CR, and at least one. A coordinate
that would leave the box goes halfway to the wall. A better trial replaces its member.

Each trial draws F ~ Cauchy(μ_F, 0.1), clipped to [0.05, 1], and CR ~ N(μ_CR, 0.1), clipped to
[0, 1]. The two centres move towards the values that succeed (Zhang and Sanderson 2009). No fixed
pair suits both separable problems and those whose coordinates interact.
"""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from msgspec import Meta

from jaxids.core import Optimizer, Problem, State, begin, evaluate, keep_better
from jaxids.core.settings import Count, Share, checked

ELITE = 0.2  # the share of the members that e is drawn from
SCATTER = 0.1  # of F and CR about their centres
LEAST_WEIGHT = 0.05


class Centres(NamedTuple):
    weight: Array  # μ_F
    crossover: Array  # μ_CR


class Trials(NamedTuple):
    """The random draws of one generation."""

    weight: Array  # [P], F
    crossover: Array  # [P], CR
    elite: Array  # [P], the rank of e
    pair: Array  # [2, P], the rows of a and b
    is_crossed: Array  # [P, D]


@checked
def differential_evolution(
    population: Annotated[int, Meta(ge=3)] = 30,
    weight: Share = 0.5,
    crossover: Share = 0.6,
    adaptation: Share = 0.2,
    refresh: Count = 20,
) -> Optimizer:
    """Differential evolution (DE/current-to-pbest/1/bin).

    Args:
        population: How many members it keeps.
        weight: The first μ_F, which scales the differences between members.
        crossover: The first μ_CR, the share of the coordinates that a trial changes.
        adaptation: How far those two move in a generation; 0 holds them fixed.
        refresh: Steps between minibatches.

    Returns:
        The optimizer, which spends `population` evaluations a step.

    Example:
        >>> differential_evolution(population=50, crossover=0.9, adaptation=0).evaluations
        50
    """

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        state = begin(key, problem, population, steps, start)
        return state._replace(extra=Centres(*jnp.array([weight, crossover], state.fitness.dtype)))

    def step(state: State, problem: Problem) -> State:
        key, trial_key = jax.random.split(state.key)
        trials = draw_trials(trial_key, state.extra, *state.population.shape)
        points, fitness, record = evaluate(problem, state.record, cross(state, problem, trials))
        centres = adapt(state.extra, trials, fitness < state.fitness, adaptation)
        state = keep_better(state, points, fitness)
        return state._replace(key=key, step=state.step + 1, record=record, extra=centres)

    return Optimizer(init, step, population, population, refresh)


def draw_trials(key: Array, centres: Centres, members: int, size: int) -> Trials:
    member_key, noise_key, coordinate_key = jax.random.split(key, 3)
    angle, elite, first, second = jax.random.uniform(member_key, (4, members))
    weight = jnp.clip(centres.weight + SCATTER * jnp.tan(jnp.pi * (angle - 0.5)), LEAST_WEIGHT, 1)
    crossover = jnp.clip(
        centres.crossover + SCATTER * jax.random.normal(noise_key, (members,)), 0, 1
    )

    # Counted on from the member itself, so that x, a and b all differ.
    to_a = 1 + (first * (members - 1)).astype(jnp.int32)
    to_b = 1 + (second * (members - 2)).astype(jnp.int32)
    pair = (jnp.arange(members) + jnp.stack([to_a, to_b + (to_b >= to_a)])) % members

    u = jax.random.uniform(coordinate_key, (members, size))
    is_crossed = u <= jnp.maximum(crossover, u.min(axis=1))[:, None]
    return Trials(weight, crossover, (elite * ELITE * members).astype(jnp.int32), pair, is_crossed)


def cross(state: State, problem: Problem, trials: Trials) -> Array:
    """[P, D]: each member's trial."""
    own, (a, b) = state.population, state.population[trials.pair]
    elite = own[jnp.argsort(state.fitness)[trials.elite]]
    mutants = own + trials.weight[:, None] * (elite - own + a - b)
    inside = jnp.clip(mutants, problem.lower, problem.upper)
    mutants = jnp.where(inside == mutants, mutants, (own + inside) / 2)
    return jnp.where(trials.is_crossed, mutants, own)


def adapt(centres: Centres, trials: Trials, is_better: Array, adaptation: float) -> Centres:
    """The centres moved towards the mean CR, and the Lehmer mean F, of the better trials."""
    weights = is_better * trials.weight
    weight = jnp.sum(weights**2) / jnp.maximum(weights.sum(), LEAST_WEIGHT)
    crossover = jnp.sum(is_better * trials.crossover) / jnp.maximum(is_better.sum(), 1)
    share = adaptation * is_better.any()
    return Centres(
        centres.weight + share * (weight - centres.weight),
        centres.crossover + share * (crossover - centres.crossover),
    )
