"""The optimization loop as pure functions, and what it spends."""

import bisect
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxids.core.evaluation import evaluate, forget
from jaxids.core.protocols import Optimizer, Problem, Record, State
from jaxids.errors import InputError

MAX_EVALUATIONS = 2**31 - 1  # they are counted in 32 bits


class Result(NamedTuple):
    position: Array  # [D], the best found
    fitness: Array  # of `position`, on all rows
    evaluations: Array
    history: Array  # the best fitness at the start and after each step, on that step's rows
    spent: Array  # evaluations up to each entry of `history`
    interrupted: bool = False  # by Ctrl-C; a caller with more to do should stop too


def run(
    problem: Problem,
    optimizer: Optimizer,
    key: Array,
    evaluations: int,
    start: Array | None = None,
) -> Result:
    """Minimise within a budget, as one pure function that `jit`, `vmap` and `grad` accept."""
    steps = steps_within(problem, optimizer, evaluations)
    first = initialize(problem, optimizer, key, steps, start)
    last, history, spent = advance(problem, optimizer, key, first, 0, steps, max(steps, 1))
    record = conclude(problem, last.record)
    return Result(
        record.position,
        record.fitness,
        record.evaluations,
        jnp.append(first.record.fitness, history[:steps]),
        jnp.append(first.record.evaluations, spent[:steps]),
    )


def cost_of(problem: Problem, optimizer: Optimizer, steps: int) -> int:
    """The evaluations that a run of `steps` steps spends in all."""
    count = optimizer.population + steps * optimizer.evaluations
    if problem.minibatched:
        redraws = max(steps - 1, 0) // optimizer.refresh
        count += optimizer.compares * redraws * (optimizer.population + 1) + 1
    return count * problem.cost


def steps_within(problem: Problem, optimizer: Optimizer, evaluations: int) -> int:
    """The most whole steps that fit in the budget."""
    least = cost_of(problem, optimizer, 0)
    if not least <= evaluations <= MAX_EVALUATIONS:
        raise InputError(
            f"evaluations must be from {least:,}, which the first population costs, "
            f"to {MAX_EVALUATIONS:,}; got {evaluations:,}"
        )
    candidates = range(1, int(evaluations) + 1)
    return bisect.bisect_right(
        candidates, evaluations, key=lambda steps: cost_of(problem, optimizer, steps)
    )


def initialize(
    problem: Problem, optimizer: Optimizer, key: Array, steps: int | Array, start: Array | None
) -> State:
    own_key = jax.random.fold_in(key, 0)
    return optimizer.init(own_key, _batch(problem, optimizer, key, 0), steps, start)


def advance(
    problem: Problem,
    optimizer: Optimizer,
    key: Array,
    state: State,
    done: int | Array,
    count: int | Array,
    room: int,
) -> tuple[State, Array, Array]:
    """Take `count` steps after the first `done`, noting best fitness and cost in [room] arrays.

    A minibatch depends on `key` and the step number alone, so where a run is cut into calls
    changes nothing. A plain `count` makes the loop a scan, which can be differentiated; a traced
    one lets calls of any length share one compilation.
    """

    def redraw(state: State, step: Array) -> tuple[State, Problem]:
        batch = _batch(problem, optimizer, key, step)
        return _rescore(batch, optimizer, state), batch

    def take_step(index: Array, carry: tuple) -> tuple:
        state, batch, history, spent = carry
        if problem.minibatched:
            step = done + index
            is_due = (step > 0) & (step % optimizer.refresh == 0)
            state, batch = lax.cond(is_due, lambda: redraw(state, step), lambda: (state, batch))
        state = optimizer.step(state, batch if problem.minibatched else problem)
        history = history.at[index].set(state.record.fitness)
        return state, batch, history, spent.at[index].set(state.record.evaluations)

    batch = _batch(problem, optimizer, key, done) if problem.minibatched else None
    carry = state, batch, jnp.zeros(room, state.record.fitness.dtype), jnp.zeros(room, jnp.int32)
    state, _, history, spent = lax.fori_loop(0, count, take_step, carry)
    return state, history, spent


def conclude(problem: Problem, record: Record) -> Record:
    """The record with its best scored on all rows."""
    if not problem.minibatched:
        return record
    return evaluate(problem, forget(record), record.position[None])[2]


def _batch(problem: Problem, optimizer: Optimizer, key: Array, step: int | Array) -> Problem:
    return problem.resample(jax.random.fold_in(key, 1 + step // optimizer.refresh))


def _rescore(batch: Problem, optimizer: Optimizer, state: State) -> State:
    record = forget(state.record)
    if not optimizer.compares:
        return state._replace(record=record)
    incumbents = jnp.concatenate([record.position[None], state.population])
    _, fitness, record = evaluate(batch, record, incumbents)
    return state._replace(fitness=fitness[1:], record=record)
