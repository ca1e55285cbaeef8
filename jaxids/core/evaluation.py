"""The one place where candidates are repaired, scored and counted, so no optimizer can cheat."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxids.core.precision import default_float
from jaxids.core.protocols import Problem, Record, State
from jaxids.errors import InputError

GRADIENT_COST = 3  # a backward pass takes about two forward passes


def evaluate(problem: Problem, record: Record, points: Array) -> tuple[Array, Array, Record]:
    """Clip points to the bounds, score them, count them and keep the best.

    Args:
        problem: What scores them.
        record: The books so far, from `state.record`.
        points: [P, D].

    Returns:
        The points inside the bounds, their fitness [P] with NaN as infinity, and the new record.
        With several objectives the fitness is [P, objectives], and one NaN spoils them all.

    Example:
        >>> import jaxids
        >>> problem = jaxids.problems.function(jnp.sum, [0, 0], [1, 1])
        >>> record = begin(jax.random.key(0), problem, size=1, steps=0).record
        >>> points, fitness, record = evaluate(problem, record, jnp.array([[-3.0, 0.0]]))
        >>> points.tolist(), record.evaluations.item()
        ([[0.0, 0.0]], 2)
    """
    _check_shape(record, points)
    points = _repair(problem, points)
    fitness, memory = problem.recall(points, record.memory)
    return points, *_enter(record._replace(memory=memory), points, fitness, problem.cost)


def evaluate_gradient(
    problem: Problem, record: Record, points: Array
) -> tuple[Array, Array, Array, Record]:
    """As `evaluate`, with gradients, at three evaluations a point.

    Args:
        problem: What scores them.
        record: The books so far, from `state.record`.
        points: [P, D].

    Returns:
        The points inside the bounds, their fitness [P], their gradients [P, D] with zero where
        one is not finite, and the new record.

    Example:
        >>> import jaxids
        >>> problem = jaxids.problems.function(lambda x: x @ x, [-9], [9])
        >>> record = begin(jax.random.key(0), problem, size=1, steps=0).record
        >>> evaluate_gradient(problem, record, jnp.array([[3.0]]))[2].item()
        6.0
    """
    _check_shape(record, points)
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
    """The first state of an optimizer.

    Args:
        key: Draws the population, and what is left of it goes into the state.
        problem: What samples and scores the points.
        size: How many points.
        steps: How many steps are planned.
        start: [D], a point to put first in the population.
        extra: Whatever else the rule carries.

    Returns:
        A state whose population is scored and counted.

    Example:
        >>> import jaxids
        >>> problem = jaxids.problems.function(jnp.sum, [0, 0], [1, 1])
        >>> begin(jax.random.key(0), problem, size=8, steps=100).record.evaluations.item()
        8
    """
    key, sample_key = jax.random.split(key)
    points = _repair(problem, problem.sample(sample_key, size).astype(default_float()))
    if start is not None:
        start = jnp.asarray(start, points.dtype)
        if start.shape not in ((), points.shape[1:]):
            raise InputError(f"start must have the shape {points.shape[1:]}; got {start.shape}")
        points = points.at[0].set(_repair(problem, start))
    unscored, zero = jnp.full((), jnp.inf, points.dtype), jnp.zeros((), points.dtype)
    blank = Record(points[0], unscored, jnp.int32(0), problem.blank_memory(), zero)
    points, fitness, record = evaluate(problem, blank, points)
    return State(key, jnp.int32(0), jnp.int32(steps), points, fitness, record, extra)


def keep_better(state: State, points: Array, fitness: Array) -> State:
    """Greedy acceptance: each member moves to its own new point if that is strictly better.

    Args:
        state: Holds the members.
        points: [P, D], one for each member, as `evaluate` gave them back.
        fitness: [P], theirs.

    Returns:
        The state with a new `population` and `fitness`.

    Example:
        >>> def shrink(state, problem):
        ...     points, fitness, record = evaluate(problem, state.record, 0.9 * state.population)
        ...     return keep_better(state, points, fitness)._replace(record=record)
    """
    is_better = fitness < state.fitness
    return state._replace(
        population=jnp.where(is_better[:, None], points, state.population),
        fitness=jnp.where(is_better, fitness, state.fitness),
    )


def widths_of(problem: Problem) -> Array:
    """The scale of each coordinate, for the size of a move.

    Most networks have no bounds, so `upper - lower` would be infinite.

    Args:
        problem: What is minimised.

    Returns:
        [D], the width of the box, or 1 where that is infinite or zero.

    Example:
        >>> import jaxids
        >>> widths_of(jaxids.problems.function(jnp.sum, [-5, 0], [5, jnp.inf])).tolist()
        [10.0, 1.0]
    """
    widths = problem.upper - problem.lower
    return jnp.where(jnp.isfinite(widths) & (widths > 0), widths, 1)


def forget(record: Record) -> Record:
    """The record once the rows have changed, when earlier scores no longer compare."""
    return record._replace(fitness=jnp.full_like(record.fitness, jnp.inf))


def note_distance(record: Record, points: Array) -> Record:
    """The record with how far out descent has stepped, which repairing `points` would hide."""
    sizes = jnp.abs(lax.stop_gradient(points))
    distance = jnp.where(jnp.isnan(sizes), jnp.inf, sizes).max()
    return record._replace(farthest=jnp.maximum(record.farthest, distance))


def _check_shape(record: Record, points: Array) -> None:
    if jnp.shape(points)[1:] != record.position.shape:
        raise InputError(
            f"the points to evaluate must have the shape [points, {len(record.position)}], "
            f"even if there is only one; got {list(jnp.shape(points))}"
        )


def _repair(problem: Problem, points: Array) -> Array:
    return jnp.clip(jnp.nan_to_num(points), problem.lower, problem.upper)


def _enter(record: Record, points: Array, fitness: Array, cost: int) -> tuple[Array, Record]:
    has_many = fitness.ndim == 2 and fitness.shape[1] > 1
    if fitness.shape[:1] != points.shape[:1] or not (fitness.ndim == 1 or has_many):
        raise InputError(
            "a fitness must be one number a point, or a vector of several objectives; "
            f"got shape {fitness.shape[1:]}"
        )
    has_failed = jnp.isnan(fitness).any(axis=1, keepdims=True) if has_many else jnp.isnan(fitness)
    fitness = jnp.where(has_failed, jnp.inf, fitness).astype(record.fitness.dtype)
    first_objective = fitness[:, 0] if has_many else fitness
    best = jnp.argmin(first_objective)
    is_better = first_objective[best] < record.fitness
    return fitness, record._replace(
        position=jnp.where(is_better, points[best], record.position),
        fitness=jnp.where(is_better, first_objective[best], record.fitness),
        evaluations=record.evaluations + cost * len(points),
    )
