"""The one place where candidates are repaired, scored and counted, so no optimizer can cheat."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core.protocols import Problem, Record, State

GRADIENT_COST = 3  # a backward pass takes about two forward passes


def evaluate(problem: Problem, record: Record, points: Array) -> tuple[Array, Array, Record]:
    """Score `points` [P, D]. Gives them back inside the bounds, their fitness and the record."""
    points = _repair(problem, points)
    fitness, memory = problem.recall(points, record.memory)
    return points, *_enter(record._replace(memory=memory), points, fitness, problem.cost)


def evaluate_gradient(
    problem: Problem, record: Record, points: Array
) -> tuple[Array, Array, Array, Record]:
    """As `evaluate`, with the gradients [P, D] after the fitness."""
    points = _repair(problem, points)
    fitness, pull_back = jax.vjp(problem.fitness, points)
    (gradients,) = pull_back(jnp.ones_like(fitness))
    fitness, record = _enter(record, points, fitness, GRADIENT_COST * problem.cost)
    return points, fitness, jnp.where(jnp.isfinite(gradients), gradients, 0), record


def begin(
    key: Array,
    problem: Problem,
    size: int,
    steps: int | Array,
    start: Array | None = None,
    extra: Any = (),
) -> State:
    """The first state of an optimizer: `size` scored points, of which `start` is the first."""
    key, sample_key = jax.random.split(key)
    points = _repair(problem, problem.sample(sample_key, size))
    if start is not None:
        points = points.at[0].set(_repair(problem, start))
    unscored = jnp.full((), jnp.inf, points.dtype)
    blank = Record(points[0], unscored, jnp.int32(0), problem.blank_memory())
    points, fitness, record = evaluate(problem, blank, points)
    return State(key, jnp.int32(0), jnp.int32(steps), points, fitness, record, extra)


def keep_better(state: State, points: Array, fitness: Array) -> State:
    """Greedy acceptance: each member moves to its own new point if that is strictly better."""
    is_better = fitness < state.fitness
    return state._replace(
        population=jnp.where(is_better[:, None], points, state.population),
        fitness=jnp.where(is_better, fitness, state.fitness),
    )


def forget(record: Record) -> Record:
    """The record once the rows have changed, when earlier scores no longer compare."""
    return record._replace(fitness=jnp.full_like(record.fitness, jnp.inf))


def _repair(problem: Problem, points: Array) -> Array:
    return jnp.clip(jnp.nan_to_num(points), problem.lower, problem.upper)


def _enter(record: Record, points: Array, fitness: Array, cost: int) -> tuple[Array, Record]:
    fitness = jnp.where(jnp.isnan(fitness), jnp.inf, fitness).astype(record.fitness.dtype)
    best = jnp.argmin(fitness)
    is_better = fitness[best] < record.fitness
    return fitness, record._replace(
        position=jnp.where(is_better, points[best], record.position),
        fitness=jnp.where(is_better, fitness[best], record.fitness),
        evaluations=record.evaluations + cost * len(points),
    )
