"""The long stages of one training run: each is watched, counted and can be resumed."""

import copy
import functools
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxids.core import (
    Callback,
    Optimizer,
    Problem,
    Progress,
    Result,
    cost_of,
    early_stopping,
    minimize,
)
from jaxids.core.interrupts import holding_ctrl_c
from jaxids.core.precision import in_this_precision
from jaxids.scorers import checkpoint
from jaxids.scorers.scoring import THREADS

Watch = Callable[[str, Progress], None]  # the stage's name, and how far it is
Task = Callable[["Stages"], Any]
Count = Callable[[str, int, int], None]  # the name of a `scan`, its steps done, and all of them


class Stages:
    """The long work of one training run, which is shown, counted and can be resumed.

    A scorer's `fit` is given one, and does its long work through `minimize` or `scan`. Each such
    call is a stage, which keeps its progress in a file of `folder`.

    Args:
        watch: Called with a stage's title and its `Progress`.
        folder: It is written every few seconds, and is refused if it holds another run's progress.
        temporary: Write the folder only at `save`, and let it serve any number of runs.
        count: Called with the title of a `scan`, its steps done, and all of them. Of those that run
            side by side under one title, it hears of one at a time.

    Attributes:
        evaluations: Spent by all stages so far.
        curve: Evaluations, seconds and best loss, at each report of progress.
        interrupted: Whether Ctrl-C was pressed.

    Example:
        >>> stages = jaxids.scorers.Stages()
        >>> stages.scan("doubling", lambda x, number: (2 * x, x), 1, 4).tolist()
        [1, 2, 4, 8]
    """

    def __init__(
        self,
        watch: Watch | None = None,
        folder: str | os.PathLike | None = None,
        temporary: bool = False,
        count: Count | None = None,
    ) -> None:
        self.watch, self.temporary, self.count = watch, temporary, count
        self.folder = None if folder is None else Path(folder)
        self.begin(str)

    def begin(self, identify: Callable[[], str]) -> None:
        """Start a run. `identify` gives a hash of all that decides it, and may be slow."""
        self._identity = functools.cache(identify)
        self._started = time.perf_counter()
        self._saved_at = -math.inf
        self._names: list[str] = []
        self._branch, self._opened = "", 0
        self._saving = threading.RLock()
        self._errors: list[BaseException] = []  # of tasks side by side, the cause first
        self._shown: dict[str, str] = {}  # for each title, the name of the scan that is counted
        self._unsaved: dict[str, Callable[[], list[np.ndarray]]] = {}
        self.evaluations = 0
        self.curve: list[tuple[int, float, float | None]] = []  # evaluations, seconds, loss
        self.interrupted = False

    @property
    def seconds(self) -> float:
        """Since the run began."""
        return time.perf_counter() - self._started

    def minimize(
        self,
        title: str,
        problem: Problem,
        optimizer: Optimizer,
        key: Array,
        evaluations: int,
        *,
        start: Array | None = None,
        patience: int | None = None,
        is_on_curve: bool = True,
    ) -> Result:
        """`jaxids.minimize` as a stage. After Ctrl-C, this and later stages take no more steps.

        Args:
            title: What the stage is called where progress is shown.
            problem: What to minimise.
            optimizer: The search.
            key: Decides every random draw.
            evaluations: The budget.
            start: A position to start from.
            patience: Stop early, as `jaxids.early_stopping` does with this number.
            is_on_curve: Whether its fitness is the training loss, and so belongs on `curve`.

        Returns:
            The result of `jaxids.minimize`.

        Example:
            >>> bowl = jaxids.problems.function(lambda x: x @ x, [-5, -5], 5)
            >>> descent, key = jaxids.optimizers.gradient(), jax.random.key(0)
            >>> result = jaxids.scorers.Stages().minimize("training", bowl, descent, key, 300)
        """
        if self.interrupted:
            return minimize(problem, optimizer, key, cost_of(problem, optimizer, 0), start=start)

        def add_to_curve(progress: Progress) -> None:
            loss, spent = float(progress.history[-1]), int(progress.spent[-1])
            self.curve.append(
                (self.evaluations + spent, self.seconds, loss if math.isfinite(loss) else None)
            )

        callback, resume = self.open(title)
        callbacks = [add_to_curve, callback] if is_on_curve else [callback]
        if patience:
            callbacks.append(early_stopping(patience))
        result = minimize(
            problem, optimizer, key, evaluations, start=start, callbacks=callbacks, resume=resume
        )
        self.evaluations += int(result.evaluations)
        self.interrupted |= result.interrupted
        return result

    def open(self, title: str) -> tuple[Callback, list[np.ndarray] | None]:
        """For a stage that calls `jaxids.minimize` itself: its callback, and its `resume`."""
        name, saved = self._open(title)

        def callback(progress: Progress) -> None:
            self._keep(name, progress.arrays)
            if self.watch:
                self.watch(title, progress)

        return callback, saved

    def scan(
        self, title: str, step: Callable[[Array, int], tuple[Array, Any]], carry: Array, count: int
    ) -> Any:
        """Call `carry, output = step(carry, number)` again and again, as a stage.

        Args:
            title: What the stage is called where progress is shown.
            step: A function that JAX can trace. Its output is any pytree of arrays.
            carry: The array that the first step is given.
            count: How many steps.

        Returns:
            The outputs, stacked along a new first axis.

        Example:
            >>> jaxids.scorers.Stages().scan("sums", lambda x, n: (x + n, x + n), 0, 4).tolist()
            [0, 1, 3, 6]
        """
        name, saved = self._open(title)
        outputs: list[list[np.ndarray]] = []
        if saved:
            carry, outputs = jax.device_put(saved[0]), list(map(list, zip(*saved[1:], strict=True)))

        def arrays(carry: Array, done: int) -> list[np.ndarray]:
            return [np.asarray(carry), *map(np.stack, zip(*outputs[:done], strict=True))]

        output = jax.eval_shape(step, carry, 0)[1] if len(outputs) == count else None
        for number in range(len(outputs), count):
            if self._errors:
                raise CancelledError
            carry, output = jax.block_until_ready(step(carry, number))
            outputs.append(jax.tree.leaves(output))
            self._keep(name, functools.partial(arrays, carry, number + 1))
            if self.count and self._shown.setdefault(title, name) == name:
                self.count(title, number + 1, count)
                if number + 1 == count:
                    del self._shown[title]
        return jax.tree.unflatten(jax.tree.structure(output), arrays(carry, count)[1:])

    def side_by_side(self, first: Task, *others: Task) -> list[Any]:
        """Run independent tasks on threads. Each is a function of the stages to run through.

        An error in one, or Ctrl-C, ends every `scan` of the others, and is then raised.

        Args:
            first: It keeps this thread, where Ctrl-C arrives, so it alone may call `minimize`.
            *others: The other tasks.

        Returns:
            Their results, in the order of the tasks.

        Example:
            >>> jaxids.scorers.Stages().side_by_side(lambda stages: 1, lambda stages: 2)
            [1, 2]
        """

        def attempt(task: Task, stages: Stages) -> Any:
            try:
                return task(stages)
            except BaseException as error:
                self._errors.append(error)
                raise

        branches = [copy.copy(self) for _ in others]
        for branch in branches:
            branch._branch, branch._opened = f"{self._next_number()}.", 0
        with ThreadPoolExecutor(THREADS) as pool:
            submit = functools.partial(pool.submit, in_this_precision(attempt))
            try:
                futures = list(map(submit, others, branches, strict=True))
                return [first(self), *(future.result() for future in futures)]
            except BaseException as error:
                self._errors.append(error)
        raise self._errors[0]

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """For short work that makes a result of long work: Ctrl-C only sets `interrupted`."""
        with holding_ctrl_c() as ctrl_c:
            yield
        self.interrupted |= ctrl_c.is_set()

    def save(self) -> bool:
        """Write the progress that is not yet in the folder. False if there is none to keep."""
        if self.folder is None:
            return False
        with self._saving:
            for name, arrays in self._unsaved.items():
                checkpoint.write(self._path(name), self._identity(), arrays())
            self._unsaved.clear()
            self._saved_at = time.monotonic()
        return self.folder.exists() and any(self._path(name).exists() for name in self._names)

    def discard(self) -> None:
        """Delete this run's files from a temporary folder, and the folder if that empties it."""
        if self.temporary and self.folder and self.folder.exists():
            for name in self._names:
                self._path(name).unlink(missing_ok=True)
            with suppress(OSError):
                self.folder.rmdir()

    def _next_number(self) -> str:
        self._opened += 1
        return f"{self._branch}{self._opened - 1}"

    def _open(self, title: str) -> tuple[str, list[np.ndarray] | None]:
        name = f"{self._next_number()}-{title}"
        self._names.append(name)
        if self.folder is None or not self.folder.exists():
            return name, None
        return name, checkpoint.read(self._path(name), self._identity())

    def _keep(self, name: str, arrays: Callable[[], list[np.ndarray]]) -> None:
        with self._saving:
            self._unsaved[name] = arrays
        if not self.temporary and time.monotonic() - self._saved_at >= checkpoint.SECONDS:
            self.save()

    def _path(self, name: str) -> Path:
        assert self.folder
        prefix = f"{self._identity()[:12]}-" if self.temporary else ""
        return self.folder / f"{prefix}{name}.safetensors"
