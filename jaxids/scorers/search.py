"""The stages of one training run: each a `minimize`, watched, checkpointed and counted."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import jax
import numpy as np
from jax import Array

from jaxids.core import Callback, Optimizer, Problem, Progress, Result, early_stopping, minimize
from jaxids.errors import InputError
from jaxids.scorers.checkpoint import Checkpoint

Watch = Callable[[str, Progress], None]  # the stage's name, and how far it is


@dataclass
class Search:
    seed: int
    watch: Watch | None = None
    checkpoints: Path | None = None
    identity: str = ""  # of the data and settings, to tell this run's checkpoints from another's
    started: float = field(default_factory=time.perf_counter)
    evaluations: int = 0
    curve: list[tuple[int, float, float | None]] = field(default_factory=list)
    interrupted: bool = False
    _keys_drawn: int = 0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def key(self) -> Array:
        """A new key, from the seed and how many came before it."""
        self._keys_drawn += 1
        words = np.array([self.seed, self._keys_drawn], np.uint32)
        return jax.random.wrap_key_data(jax.device_put(words), impl="threefry2x32")

    def stage(
        self,
        name: str,
        problem: Problem,
        optimizer: Optimizer,
        evaluations: int,
        start: Array | None = None,
        patience: int | None = None,
        is_on_curve: bool = True,
    ) -> Result:
        def note(progress: Progress) -> None:
            loss = float(progress.history[-1])
            if is_on_curve:
                spent = self.evaluations + int(progress.spent[-1])
                self.curve.append((spent, self.seconds, loss if np.isfinite(loss) else None))
            if self.watch:
                self.watch(name, progress)

        path = self.checkpoints and self.checkpoints / f"{self._keys_drawn}-{name}.safetensors"
        saver = Checkpoint(path, self.identity) if path else None
        wanted: list[Callback | None] = [
            saver,
            note,
            early_stopping(patience) if patience else None,
        ]
        callbacks = [callback for callback in wanted if callback]
        resume = saver.load() if saver else None
        result = minimize(
            problem,
            optimizer,
            self.key(),
            evaluations,
            start=start,
            callbacks=callbacks,
            resume=resume,
        )
        if saver:
            saver.save()
        self.evaluations += int(result.evaluations)
        self.interrupted |= result.interrupted
        return result


def check_not_diverged(result: Result) -> None:
    if not np.isfinite(result.fitness):
        raise InputError("training diverged: the loss is not finite; try a lower optimizer.rate")
