"""Particle swarm optimization (Kennedy and Eberhart 1995), with a falling inertia and mutation.

A particle at x, whose own best point is p, in a swarm whose best is g:

    v ← w·v + c1·r1·(p − x) + c2·r2·(g − x),    x ← x + v

r1, r2 ~ U(0, 1) for each coordinate, v is limited, and w falls to 0.4 over the run. A particle that
meets a wall bounces back at half its speed. The population that the loop sees is that of the p.

A swarm that has gathered stops searching, so now and then a particle is put down at a mutation of
g. `mutation=0` is the published rule.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core import Optimizer, Problem, State, begin, evaluate, keep_better, widths_of
from jaxids.core.settings import Count, NonNegative, Positive, Share, checked
from jaxids.optimizers.parts.mutation import mutate

LAST_INERTIA = 0.4


class Particles(NamedTuple):
    position: Array  # [P, D]
    velocity: Array  # [P, D]


@checked
def particle_swarm(
    particles: Count = 20,
    inertia: Share = 0.8,
    cognitive: NonNegative = 1.8,
    social: NonNegative = 1.8,
    rate: Positive = 0.2,
    mutation: Share = 0.3,
    modification: Share = 0.02,
    refresh: Count = 20,
) -> Optimizer:
    """Particle swarm optimization (PSO).

    Args:
        particles: The size of the swarm.
        inertia: The first w.
        cognitive: c1, which draws a particle to its own best point.
        social: c2, which draws it to the swarm's.
        rate: The top speed, and the largest deviation of a mutation, in widths of the box.
        mutation: The probability that a particle is put down near the swarm's best point.
        modification: The share of the coordinates that a mutation changes; at least one.
        refresh: Steps between minibatches.

    Returns:
        The optimizer, which spends `particles` evaluations a step.

    Example:
        >>> as_published = particle_swarm(particles=30, inertia=0.9, mutation=0)
        >>> as_published.evaluations
        30
    """

    def init(key: Array, problem: Problem, steps: int, start: Array | None = None) -> State:
        state = begin(key, problem, particles, steps, start)
        return state._replace(extra=Particles(state.population, jnp.zeros_like(state.population)))

    def step(state: State, problem: Problem) -> State:
        key, pull_key, luck_key, mutation_key = jax.random.split(state.key, 4)
        r1, r2 = jax.random.uniform(pull_key, (2, *state.population.shape))
        weight = inertia + (LAST_INERTIA - inertia) * state.elapsed
        position, velocity = fly(state, problem, weight, cognitive * r1, social * r2, rate)

        move = partial(mutate, problem, rate=rate, modification=modification)
        keys = jax.random.split(mutation_key, particles)
        mutants = jax.vmap(move, (0, None))(keys, state.record.position)
        is_mutant = jax.random.uniform(luck_key, (particles, 1)) < mutation
        position = jnp.where(is_mutant, mutants, position)

        position, fitness, record = evaluate(problem, state.record, position)
        state = keep_better(state, position, fitness)._replace(extra=Particles(position, velocity))
        return state._replace(key=key, step=state.step + 1, record=record)

    return Optimizer(init, step, particles, particles, refresh)


def fly(
    state: State, problem: Problem, weight: Array, own_pull: Array, swarm_pull: Array, rate: float
) -> Particles:
    """The particles after one move. The pulls are c1·r1 and c2·r2, each [P, D]."""
    position, velocity = state.extra
    velocity = (
        weight * velocity
        + own_pull * (state.population - position)
        + swarm_pull * (state.record.position - position)
    )
    top_speed = rate * widths_of(problem)
    velocity = jnp.clip(velocity, -top_speed, top_speed)
    position = position + velocity
    is_outside = (position < problem.lower) | (position > problem.upper)
    return Particles(position, jnp.where(is_outside, -velocity / 2, velocity))
