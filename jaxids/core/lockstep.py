"""Several runs in one `vmap`, though each is ordinary Python code that calls `minimize`.

Each function gets a thread, and only one thread runs at a time. When all have asked for their next
chunk of steps, the chunks of one shape are taken together. So callbacks, early stopping and errors
stay each run's own, and a run that fits with no other takes its steps alone.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from functools import partial
from operator import itemgetter
from queue import SimpleQueue
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxids.core.protocols import Optimizer, Problem, State


class Chunk(NamedTuple):
    """Some steps of one run. Runs that are taken together differ only in `own`."""

    take_steps: Callable
    optimizer: Optimizer
    first_step: int
    steps: int
    own: tuple[Problem, Array, State]  # with the run's key

    def shape(self) -> Hashable:
        leaves, structure = jax.tree.flatten(self.own)
        return *self[:-1], structure, *map(jax.typeof, leaves)


class _Run(threading.Thread):
    def __init__(self, function: Callable[[], Any]) -> None:
        super().__init__()
        self.function = function
        self.outcome: Future = Future()
        self.asked: SimpleQueue[Chunk | None] = SimpleQueue()  # None once it has ended
        self.answers: SimpleQueue[Any] = SimpleQueue()
        self.is_stopped = False

    def run(self) -> None:
        try:
            self.outcome.set_result(self.function())
        except BaseException as error:  # it is raised in the caller's thread
            self.outcome.set_exception(error)
        self.asked.put(None)


def in_lockstep[Value](functions: Sequence[Callable[[], Value]]) -> list[Value]:
    """What each function gives, to rounding, with their calls of `minimize` under one `vmap`."""
    runs = [_Run(function) for function in functions]
    refused: set[Hashable] = set()
    try:
        waiting = {}
        for run in runs:
            run.start()
            if chunk := run.asked.get():
                waiting[run] = chunk
        while waiting:
            alike = defaultdict(list)
            for run, chunk in waiting.items():
                alike[chunk.shape()].append(run)
            for group in alike.values():
                answers = _answers([waiting.pop(run) for run in group], refused)
                for run, answer in zip(group, answers, strict=True):
                    run.answers.put(answer)
                    if chunk := run.asked.get():
                        waiting[run] = chunk
    finally:
        for run in filter(_Run.is_alive, runs):  # after Ctrl-C
            run.is_stopped = True
            run.answers.put(None)
            run.join()
    return [run.outcome.result() for run in runs]


def taken_with_others(chunk: Chunk) -> Any:
    """What `chunk.take_steps` gives, or None if the caller must take these steps itself."""
    run = threading.current_thread()
    if not isinstance(run, _Run):
        return None
    if not run.is_stopped:
        run.asked.put(chunk)
        answer = run.answers.get()
    if run.is_stopped:
        raise KeyboardInterrupt
    return answer


def _answers(chunks: list[Chunk], refused: set[Hashable]) -> list[Any]:
    take_steps, optimizer, first_step, steps, _ = chunks[0]
    if len(chunks) > 1 and optimizer not in refused:
        runs = [chunk.own for chunk in chunks]
        try:
            return jax.block_until_ready(_together(take_steps, optimizer, runs, first_step, steps))
        except Exception:  # too large for the card, or with a part that cannot be batched
            refused.add(optimizer)
    return [None] * len(chunks)


@partial(jax.jit, static_argnames=("take_steps", "optimizer"))
def _together(
    take_steps: Callable, optimizer: Optimizer, runs: list[tuple], first_step: int, steps: int
) -> list[Any]:
    # The step's number is not batched, so a new minibatch is still drawn only when it is due.
    def one(problem: Problem, key: Array, state: State) -> Any:
        return take_steps(problem, optimizer, key, state, first_step, steps)

    results = jax.vmap(one)(*jax.tree.map(lambda *leaves: jnp.stack(leaves), *runs))
    return [jax.tree.map(itemgetter(index), results) for index in range(len(runs))]
