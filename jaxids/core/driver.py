"""`minimize`: the loop in compiled chunks, with Python in between to watch, stop and resume."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxids.core import loop
from jaxids.core.capacity import check_program
from jaxids.core.host import HostProblem, Relay
from jaxids.core.interrupts import holding_ctrl_c
from jaxids.core.lockstep import Chunk, taken_with_others
from jaxids.core.progress import Callback, Progress, restore
from jaxids.core.protocols import Optimizer, Problem, Record, State
from jaxids.errors import InputError

REPORTS = 100  # chunks in a run, unless that makes them longer than
LONGEST_CHUNK = 256  # steps


class DivergenceError(InputError):
    """A run of `minimize` blew up, or found no point of finite fitness.

    Example:
        >>> def fitness_or_none(problem, optimizer, key):
        ...     try:
        ...         return minimize(problem, optimizer, key, 3000).fitness
        ...     except DivergenceError:
        ...         return None
    """


def minimize(
    problem: Problem,
    optimizer: Optimizer,
    key: Array,
    evaluations: int,
    *,
    start: Array | None = None,
    callbacks: Sequence[Callback] = (),
    resume: Sequence[np.ndarray] | None = None,
) -> loop.Result:
    """Minimise within a budget of evaluations.

    Args:
        problem: What to minimise.
        optimizer: The update rule. Another run with the same object compiles nothing.
        key: Decides every random draw.
        evaluations: The budget. It rounds down to whole steps.
        start: [D], a point to start from.
        callbacks: Each gets a `Progress` about a hundred times a run, and stops the run by
            returning True. A resumed run first shows them where it stood.
        resume: The `arrays()` of a `Progress` from the same call, to go on from.

    Returns:
        The best point and how it was reached. After Ctrl-C it is the best so far, with
        `interrupted` set. If there is none yet, KeyboardInterrupt is raised.

    Raises:
        DivergenceError: The run blew up, or found no finite fitness.
        InputError: The run could never fit this machine, or the optimizer spends more than it
            declares.

    Example:
        >>> import jaxids
        >>> problem = jaxids.problems.function(lambda x: jnp.sum((x - 2) ** 2), [-5, -5], 5)
        >>> result = minimize(problem, jaxids.optimizers.bee_colony(), jax.random.key(0), 2000)
        >>> result.position.round(2).tolist()
        [2.0, 2.0]
    """
    if isinstance(problem, HostProblem):
        return _minimize_on_host(problem, optimizer, key, evaluations, start, callbacks, resume)
    with holding_ctrl_c() as ctrl_c:
        steps = _plan(problem, optimizer, key, evaluations, start)
        progress = _first_progress(problem, optimizer, key, steps, start)
        first = jax.device_get(progress.state.record)
        if resume is not None:
            progress = restore(progress, resume)
        chunk = min(-(-steps // REPORTS), LONGEST_CHUNK)
        try:
            should_stop = resume is not None and _report(progress, callbacks)
            while progress.step < progress.steps and not should_stop:
                progress = _next_chunk(problem, optimizer, key, progress, chunk)
                progress = progress._replace(interrupted=ctrl_c.is_set())
                if _has_run_away(problem, first, progress.state.record):
                    break
                should_stop = _report(progress, callbacks) or progress.interrupted
        except KeyboardInterrupt:  # a second one, or a callback's
            ctrl_c.set()
        record, last_fitness = _conclude(problem, optimizer, progress.state)
        _check_not_diverged(problem, first, *jax.device_get((record, last_fitness)))
    return _result(record, progress, ctrl_c.is_set())


def _minimize_on_host(
    problem: HostProblem,
    optimizer: Optimizer,
    key: Array,
    evaluations: int,
    start: Array | None,
    callbacks: Sequence[Callback],
    resume: Sequence[np.ndarray] | None,
) -> loop.Result:
    """The same programs, a step at a time. One point may take long, so Ctrl-C is not put off."""
    relay = Relay(problem, optimizer)
    steps = _plan(relay.stand_in([]), optimizer, key, evaluations, start)
    begin = partial(_first_progress, optimizer=optimizer, key=key, steps=steps, start=start)
    advance = partial(_next_chunk, optimizer=optimizer, key=key, chunk=1)
    restored = None if resume is None else restore(begin(relay.stand_in([])), resume)
    progress, interrupted = restored, False
    try:
        progress = restored or relay.run(begin)
        should_stop = _report(progress, callbacks)
        while progress.step < steps and not should_stop:
            progress = relay.run(partial(advance, progress=progress))
            should_stop = _report(progress, callbacks)
        record, _ = relay.run(partial(_conclude, optimizer=optimizer, state=progress.state))
    except KeyboardInterrupt:
        best = relay.best_so_far()
        if best is None or not math.isfinite(best.fitness):
            raise
        record, interrupted = best, True
        if progress:
            with suppress(KeyboardInterrupt):  # a second one, or a callback's
                _report(progress._replace(interrupted=True), callbacks)
            last_step, _ = _conclude(relay.stand_in([]), optimizer, progress.state)
            record = record._replace(front=last_step.front)
    if not math.isfinite(record.fitness):
        cause = f"; the first failure was {problem.failure!r}" if problem.failure else ""
        raise DivergenceError(f"the objective gave no finite value{cause}") from problem.failure
    return _result(record, progress, interrupted)


def _result(record: Record, progress: Progress | None, interrupted: bool) -> loop.Result:
    """Without `progress`, the first population was cut short."""
    curves: tuple[Any, Any] = np.array([record.fitness]), np.array([record.evaluations])
    if progress:
        curves = progress.history, progress.spent
    found = record.position, record.fitness, record.evaluations
    front = record.front.distinct() if record.front else None
    return loop.Result(*found, *curves, interrupted, front=front)


def _plan(
    problem: Problem, optimizer: Optimizer, key: Array, evaluations: int, start: Array | None
) -> int:
    """How many steps the run takes. Its programs are all sized up before any of them runs."""
    steps = loop.steps_within(problem, optimizer, evaluations)
    beginning = _compiled(loop.initialize).trace(problem, optimizer, key, steps, start)
    check_program("this run", beginning)
    if loop.closing_points(problem, optimizer):
        ending = _compiled(loop.conclude).trace(problem, optimizer, beginning.out_info)
        check_program("this run", ending)
    if steps:
        chunk = _compiled(_take_steps).trace(problem, optimizer, key, beginning.out_info, 0, 0)
        check_program("this run", chunk, repeats=steps)
    return steps


def _first_progress(
    problem: Problem, optimizer: Optimizer, key: Array, steps: int, start: Array | None
) -> Progress:
    def fitness_on_all_rows(state: State) -> float:
        return float(_conclude(problem, optimizer, state)[0].fitness)

    state = _compiled(loop.initialize)(problem, optimizer, key, steps, start)
    history, spent = np.array([state.record.fitness]), np.array([state.record.evaluations])
    scorer = fitness_on_all_rows if problem.minibatched else None
    return Progress(state, history, spent, steps, scorer, checks={})


def _next_chunk(
    problem: Problem, optimizer: Optimizer, key: Array, progress: Progress, chunk: int
) -> Progress:
    count = min(chunk, progress.steps - progress.step)
    steps = Chunk(_take_steps, optimizer, progress.step, count, (problem, key, progress.state))
    state, history, spent = taken_with_others(steps) or _compiled(_take_steps)(
        problem, optimizer, key, progress.state, progress.step, count
    )
    progress = progress._replace(
        state=state,
        history=np.append(progress.history, np.asarray(history)[:count]),
        spent=np.append(progress.spent, np.asarray(spent)[:count]),
    )
    _check_within_budget(problem, optimizer, progress)
    return progress


def _check_within_budget(problem: Problem, optimizer: Optimizer, progress: Progress) -> None:
    """Steps are planned by what an optimizer declares, so a wrong figure would overspend."""
    declared = loop.cost_of(problem, optimizer, progress.step)
    if progress.spent[-1] > declared:
        raise InputError(
            f"this optimizer spent {progress.spent[-1]:,} evaluations where it declares "
            f"{declared:,}; its `population` must count those of init, and its `evaluations` "
            "those of a step"
        )


def _take_steps(
    problem: Problem, optimizer: Optimizer, key: Array, state: State, first_step: int, count: int
) -> tuple[State, Array, Array]:
    """The state after `count` more steps, with the best fitness and the evaluations after each.

    Both curves are padded to one length, so that chunks of any size share one compilation.
    """

    def step_and_note(index: Array, carry: tuple) -> tuple:
        state, batch, history, spent = carry
        state, batch = loop.take_step(problem, optimizer, key, state, batch, first_step + index)
        history = history.at[index].set(state.record.fitness)
        return state, batch, history, spent.at[index].set(state.record.evaluations)

    batch = loop.batch_at(problem, optimizer, key, first_step)
    history = jnp.zeros(LONGEST_CHUNK, state.record.fitness.dtype)
    spent = jnp.zeros(LONGEST_CHUNK, jnp.int32)
    state, _, history, spent = lax.fori_loop(
        0, count, step_and_note, (state, batch, history, spent)
    )
    return state, history, spent


def _report(progress: Progress, callbacks: Sequence[Callback]) -> bool:
    """Whether any callback stops the run. All are called, so that the last report is saved."""
    verdicts = [callback(progress) for callback in callbacks]
    return any(verdicts)


def _conclude(problem: Problem, optimizer: Optimizer, state: State) -> tuple[Record, Array]:
    is_work = loop.closing_points(problem, optimizer) > 0
    return (_compiled(loop.conclude) if is_work else loop.conclude)(problem, optimizer, state)


def _has_run_away(problem: Problem, first: Record, record: Record) -> bool:
    on_host = record._replace(farthest=jax.device_get(record.farthest))
    return bool(loop.has_run_away(problem, first, on_host))


def _check_not_diverged(problem: Problem, first: Record, last: Record, last_fitness: Array) -> None:
    with np.errstate(all="ignore"):
        if not loop.has_diverged(problem, first, last, last_fitness):
            return
    if _has_run_away(problem, first, last):
        cause = f"its parameters grew to {last.farthest:.3g}; try a lower optimizer.rate"
    elif math.isfinite(first.fitness):
        rise = f"from {first.fitness:.3g} to {last_fitness:.3g}"
        cause = f"its loss went {rise}; try a lower optimizer.rate"
    else:
        cause = "its loss is not finite, even at the start; look for NaN or huge values in the data"
    raise DivergenceError(f"the run diverged: {cause}")


@cache
def _compiled(function: Callable) -> Any:
    # On a CPU, LLVM's higher levels add half to the compilation of a loop and nothing to its speed.
    options = {"xla_backend_optimization_level": 1} if jax.default_backend() == "cpu" else None
    return jax.jit(function, static_argnames="optimizer", compiler_options=options)
