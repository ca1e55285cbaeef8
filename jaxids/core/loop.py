"""The optimization loop as pure functions, and what it spends.

A run is `initialize`, then `take_step` as often as the budget allows, then `conclude`. A minibatch
depends on the run's key and the step's number alone, so pausing between steps changes nothing.
"""

import bisect
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxids.core.evaluation import evaluate, forget
from jaxids.core.front import Front, front_of
from jaxids.core.precision import full_precision, strongly_typed
from jaxids.core.protocols import Optimizer, Problem, Record, Remembered, State
from jaxids.errors import InputError

MAX_EVALUATIONS = 2**31 - 1  # they are counted in 32 bits
BLOW_UP = 100  # a fitness that rises by this many times its size has blown up


class Result(NamedTuple):
    """What a run found.

    Attributes:
        position: [D], the best point.
        fitness: Its fitness on all rows.
        evaluations: Spent in all.
        history: The best fitness at the start and after each step, on that step's rows.
        spent: The evaluations up to each entry of `history`.
        interrupted: Whether Ctrl-C ended it. A caller with more to do should stop too.
        diverged: Whether it blew up, so that `position` is of no use. Only `run` returns such a
            result; `minimize` raises `DivergenceError`.
        front: With several objectives, the points that no other member beats in all of them. The
            fields above are then about the first objective. `run` repeats a point, so that there
            are as many as members; `Front.distinct` drops the repeats.

    Example:
        >>> def evaluations_to_reach(result, goal):
        ...     return result.spent[result.history <= goal].min()
    """

    position: Array
    fitness: Array
    evaluations: Array
    history: Array
    spent: Array
    interrupted: bool = False
    diverged: Array | bool = False
    front: Front | None = None


def run(
    problem: Problem,
    optimizer: Optimizer,
    key: Array,
    evaluations: int,
    start: Array | None = None,
) -> Result:
    """Minimise within a budget, as one pure function that `jit`, `vmap`, `grad` and `jvp` accept.

    Args:
        problem: What to minimise.
        optimizer: The update rule.
        key: Decides every random draw.
        evaluations: The budget, a plain integer. It rounds down to whole steps.
        start: [D], a point to start from.

    Returns:
        What `minimize` would, except that a run which blows up sets `diverged`.

    Example:
        >>> import jaxids
        >>> problem = jaxids.problems.function(lambda x: x @ x, [-5, -5], 5)
        >>> keys = jax.random.split(jax.random.key(0), 3)
        >>> jax.vmap(lambda key: run(problem, jaxids.optimizers.whale(), key, 99))(keys).spent.shape
        (3, 9)
    """
    steps = steps_within(problem, optimizer, evaluations)
    first = initialize(problem, optimizer, key, steps, start)

    def step_and_note(carry: tuple[State, Any], number: Array) -> tuple[tuple, tuple]:
        state, batch = take_step(problem, optimizer, key, *carry, number)
        return (state, batch), (state.record.fitness, state.record.evaluations)

    carry = first, batch_at(problem, optimizer, key, 0)
    (last, _), (history, spent) = lax.scan(step_and_note, carry, jnp.arange(steps))
    record, last_fitness = conclude(problem, optimizer, last)
    return Result(
        record.position,
        record.fitness,
        record.evaluations,
        jnp.append(first.record.fitness, history),
        jnp.append(first.record.evaluations, spent),
        diverged=has_diverged(problem, first.record, record, last_fitness),
        front=record.front,
    )


def cost_of(problem: Problem, optimizer: Optimizer, steps: int) -> int:
    """The budget that a number of steps needs.

    Args:
        problem: What is minimised.
        optimizer: The update rule.
        steps: How many steps it is to take.

    Returns:
        The evaluations that such a run spends in all.

    Example:
        >>> import jaxids
        >>> problem = jaxids.problems.function(jnp.sum, [0], [1])
        >>> cost_of(problem, jaxids.optimizers.whale(whales=10), steps=5)
        60
    """
    count = optimizer.population + steps * optimizer.evaluations
    if problem.minibatched:
        new_batches = max(steps - 1, 0) // optimizer.refresh
        incumbents = optimizer.population + 1 if optimizer.compares else 0
        count += new_batches * (incumbents + optimizer.remembers)
    return (count + closing_points(problem, optimizer)) * problem.cost


def steps_within(problem: Problem, optimizer: Optimizer, evaluations: int) -> int:
    """The inverse of `cost_of`.

    Args:
        problem: What is minimised.
        optimizer: The update rule.
        evaluations: The budget.

    Returns:
        The most whole steps that fit in it.

    Example:
        >>> import jaxids
        >>> problem = jaxids.problems.function(jnp.sum, [0], [1])
        >>> steps_within(problem, jaxids.optimizers.whale(whales=10), evaluations=69)
        5
    """
    least = cost_of(problem, optimizer, 0)
    if not least <= evaluations <= MAX_EVALUATIONS:
        raise InputError(
            f"evaluations must be from {least:,}, which the first population costs, "
            f"to {MAX_EVALUATIONS:,}; got {evaluations:,}"
        )
    if least < evaluations < (one_step := optimizer.evaluations * problem.cost):
        raise InputError(f"one step takes {one_step:,} evaluations, of a budget of {evaluations:,}")
    candidates = range(1, int(evaluations) + 1)
    return bisect.bisect_right(candidates, evaluations, key=partial(cost_of, problem, optimizer))


def initialize(
    problem: Problem, optimizer: Optimizer, key: Array, steps: int | Array, start: Array | None
) -> State:
    """The state before the first step."""
    batch = batch_at(problem, optimizer, key, 0) or problem
    with full_precision():
        state = strongly_typed(optimizer.init(jax.random.fold_in(key, 0), batch, steps, start))
    if state.fitness.ndim > 1 and not optimizer.many_objectives:
        raise InputError(
            f"this optimizer needs one number a point, and got {state.fitness.shape[1]}; "
            "sum them, or use nsga2"
        )
    held = sum(map(len, _remembered_points(state)))
    if held != optimizer.remembers:
        raise InputError(f"this optimizer remembers {held} points, so it needs remembers={held}")
    return state


def batch_at(
    problem: Problem, optimizer: Optimizer, key: Array, number: int | Array
) -> Problem | None:
    """The minibatch of step `number`, or None if every step sees all rows."""
    if not problem.minibatched:
        return None
    return problem.resample(jax.random.fold_in(key, 1 + number // optimizer.refresh))


def take_step(
    problem: Problem,
    optimizer: Optimizer,
    key: Array,
    state: State,
    batch: Problem | None,
    number: Array,
) -> tuple[State, Problem | None]:
    """Step `number`, counted from 0, on `batch` or on a new one if that is due."""

    def change_batch() -> tuple[State, Problem | None]:
        new_batch = batch_at(problem, optimizer, key, number)
        return rescore(new_batch or problem, optimizer, state), new_batch

    with full_precision():
        if problem.minibatched:
            is_due = (number > 0) & (number % optimizer.refresh == 0)
            state, batch = lax.cond(is_due, change_batch, lambda: (state, batch))
        return checked_step(optimizer, state, batch or problem), batch


def checked_step(optimizer: Optimizer, state: State, problem: Problem) -> State:
    """The next state. A loop needs it in the form of the last, and JAX's refusal is obscure."""
    after = optimizer.step(state, problem)
    if not isinstance(after, State):
        raise InputError(f"an optimizer's step must return a State; got {type(after).__name__}")
    if after.record is state.record:
        raise InputError("an optimizer's step must keep the record that `evaluate` gives it")
    after = strongly_typed(after)
    for field, old, new in zip(State._fields, state, after, strict=True):
        was, now = _form(old), _form(new)
        if jax.tree.flatten(was) != jax.tree.flatten(now):
            raise InputError(
                f"an optimizer's step turns state.{field} from {was} into {now}; "
                "it must keep the shapes and types that init gives it"
            )
    return after


def rescore(batch: Problem, optimizer: Optimizer, state: State) -> State:
    """The state with every fitness in it measured on a new `batch`, or else forgotten."""
    record, fitness = forget(state.record), jnp.full_like(state.fitness, jnp.inf)
    if optimizer.compares:
        incumbents = jnp.concatenate([record.position[None], state.population])
        _, fitness, record = evaluate(batch, record, incumbents)
        fitness = fitness[1:]
    parts, structure = _parts(state.extra)
    for index, part in enumerate(parts):
        if isinstance(part, Remembered):
            points, scores, record = evaluate(batch, record, part.points)
            parts[index] = Remembered(points, scores)
    return state._replace(fitness=fitness, record=record, extra=structure.unflatten(parts))


def closing_points(problem: Problem, optimizer: Optimizer) -> int:
    """How many points `conclude` scores."""
    if not optimizer.compares:
        return optimizer.population + optimizer.remembers
    if not problem.minibatched:
        return 0
    return optimizer.population if optimizer.many_objectives else 1


def conclude(problem: Problem, optimizer: Optimizer, state: State) -> tuple[Record, Array]:
    """The record on all rows, and the fitness where the search ended, which may be worse."""
    record = forget(state.record) if problem.minibatched else state.record
    points, fitness, last_fitness = state.population, state.fitness, record.fitness
    if closing_points(problem, optimizer):
        if not optimizer.compares:
            points = jnp.concatenate([points, *_remembered_points(state)])
        elif not optimizer.many_objectives:
            points = record.position[None]
        with full_precision():
            _, fitness, record = evaluate(problem, record, points)
        last_fitness = fitness.min()
    if fitness.ndim > 1:
        return record._replace(front=front_of(points, fitness)), record.fitness
    return record, last_fitness


def has_diverged(problem: Problem, first: Record, last: Record, last_fitness: Array) -> Array:
    """Whether a run found nothing finite, ran away, or blew up before it beat its start."""
    has_blown_up = last_fitness > first.fitness + BLOW_UP * (1 + abs(first.fitness))
    is_finite = abs(last.fitness) < jnp.inf
    has_gained_nothing = last.fitness >= first.fitness
    return ~is_finite | has_run_away(problem, first, last) | (has_blown_up & has_gained_nothing)


def has_run_away(problem: Problem, first: Record, last: Record) -> Array:
    """Whether descent has gone farther out than `Problem.runaway` allows."""
    return last.farthest > problem.runaway * (1 + abs(first.position).max())


def _form(tree: Any) -> Any:
    """The same pytree, with a text such as "float32[12, 4]" for each array."""
    return jax.tree.map(lambda leaf: f"{jax.typeof(leaf).dtype}{list(jnp.shape(leaf))}", tree)


def _remembered_points(state: State) -> list[Array]:
    return [part.points for part in _parts(state.extra)[0] if isinstance(part, Remembered)]


def _parts(extra: Any) -> tuple[list[Any], Any]:
    """The leaves of `extra`, each `Remembered` being one, and how to put them together again."""
    return jax.tree.flatten(extra, is_leaf=lambda part: isinstance(part, Remembered))
