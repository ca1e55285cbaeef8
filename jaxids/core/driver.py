"""`minimize`: the loop in compiled chunks, with Python in between to watch, stop and resume."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxids.core import loop
from jaxids.core.protocols import Optimizer, Problem, State
from jaxids.errors import InputError

REPORTS = 100  # chunks in a run, unless that makes them longer than
LONGEST_CHUNK = 256  # steps


class Progress(NamedTuple):
    """A run between two chunks."""

    state: State
    history: np.ndarray  # as in `Result`
    spent: np.ndarray
    steps: int  # planned

    @property
    def step(self) -> int:
        return len(self.history) - 1

    def arrays(self) -> list[np.ndarray]:
        """All that `minimize(resume=...)` needs to go on from here."""
        leaves = [*jax.tree.leaves(self.state), self.history, self.spent]
        return [np.array(jax.random.key_data(x) if _is_key(x) else x) for x in leaves]


Callback = Callable[[Progress], bool | None]  # True stops the run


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
    """Minimise within a budget of evaluations. Ctrl-C returns the best so far."""
    steps = loop.steps_within(problem, optimizer, evaluations)
    chunk = min(-(-steps // REPORTS), LONGEST_CHUNK)
    state = _compiled(loop.initialize, "optimizer")(problem, optimizer, key, steps, start)
    first = np.array([state.record.fitness]), np.array([state.record.evaluations])
    progress = Progress(state, *first, steps)
    if resume is not None:
        progress = _restore(progress, resume)
    interrupted = False
    try:
        while progress.step < steps:
            progress = _next_chunk(problem, optimizer, key, progress, chunk)
            # A list, so that a callback which stops the run does not skip a later one.
            if any([callback(progress) for callback in callbacks]):  # noqa: C419
                break
    except KeyboardInterrupt:
        interrupted = True
    record = progress.state.record
    if problem.minibatched:
        record = _compiled(loop.conclude)(problem, record)
    curves: tuple[Any, Any] = progress.history, progress.spent
    return loop.Result(record.position, record.fitness, record.evaluations, *curves, interrupted)


def early_stopping(patience: int, tolerance: float = 1e-6) -> Callback:
    """Stop once `patience` evaluations have lowered the best fitness by `tolerance` or less."""

    def has_stalled(progress: Progress) -> bool:
        is_old = progress.spent <= progress.spent[-1] - patience
        if not is_old.any():
            return False
        return bool(progress.history.min() >= progress.history[is_old].min() - tolerance)

    return has_stalled


@cache
def _compiled(function: Callable, *static: str) -> Callable:
    # On a CPU, LLVM's higher levels add half to the compilation of a loop and nothing to its speed.
    options = {"xla_backend_optimization_level": 1} if jax.default_backend() == "cpu" else None
    return jax.jit(function, static_argnames=static, compiler_options=options)


def _next_chunk(
    problem: Problem, optimizer: Optimizer, key: Array, progress: Progress, chunk: int
) -> Progress:
    count = min(chunk, progress.steps - progress.step)
    state, history, spent = _compiled(loop.advance, "optimizer", "room")(
        problem, optimizer, key, progress.state, progress.step, count, LONGEST_CHUNK
    )
    return progress._replace(
        state=state,
        history=np.append(progress.history, np.asarray(history)[:count]),
        spent=np.append(progress.spent, np.asarray(spent)[:count]),
    )


def _restore(fresh: Progress, arrays: Sequence[np.ndarray]) -> Progress:
    *saved, history, spent = arrays
    leaves, structure = jax.tree.flatten(fresh.state)
    if [x.shape for x in saved] != [x.shape for x in fresh.arrays()[:-2]]:
        raise InputError("the checkpoint is from another problem or optimizer")
    pairs = zip(jax.device_put(saved), leaves, strict=True)
    state = jax.tree.unflatten(
        structure, [jax.random.wrap_key_data(x) if _is_key(y) else x for x, y in pairs]
    )
    if state.steps != fresh.steps:
        raise InputError("the checkpoint is from a run with another budget")
    return Progress(state, history, spent, fresh.steps)


def _is_key(array: Any) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
