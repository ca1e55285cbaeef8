"""A search's progress in one safetensors file, from which it goes on exactly."""

import math
import os
import time
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
import safetensors
import safetensors.numpy

from jaxids.atomic import writing_file
from jaxids.core import Progress
from jaxids.errors import InputError

SECONDS = 2.0  # between two saves


class Checkpoint:
    """A callback for `minimize` that saves its progress.

    Args:
        path: The file. One that holds anything but this run's progress is refused.
        run: Any text that tells this run from others.
        seconds: The least time between two saves. The last step is always saved, also at Ctrl-C.

    Example:
        >>> bowl = jaxids.problems.function(lambda x: x @ x, [-5, -5], 5)
        >>> descent, key = jaxids.optimizers.gradient(), jax.random.key(0)
        >>> saver = jaxids.Checkpoint("search.safetensors")
        >>> resume = saver.load()
        >>> result = jaxids.minimize(bowl, descent, key, 300, callbacks=[saver], resume=resume)
    """

    def __init__(self, path: str | os.PathLike, run: str = "", seconds: float = SECONDS) -> None:
        self.path, self.run, self.seconds = Path(path), run, seconds
        self._saved_at = -math.inf
        self._latest: Progress | None = None

    def __call__(self, progress: Progress) -> None:
        if self._latest is None:
            self.load()  # refuses another file before it is replaced
        self._latest = progress
        is_last = progress.interrupted or progress.step == progress.steps
        if is_last or time.monotonic() - self._saved_at >= self.seconds:
            self.save()

    def save(self) -> None:
        """Write the latest progress now."""
        if self._latest is not None:
            write(self.path, self.run, self._latest.arrays())
            self._saved_at = time.monotonic()

    def load(self) -> list[np.ndarray] | None:
        """Read the saved progress.

        Returns:
            What `minimize` takes as `resume`: None if nothing has been saved.

        Raises:
            InputError: The file is damaged, or is from another `run`.
        """
        return read(self.path, self.run)


def write(path: Path, run: str, arrays: Sequence[np.ndarray]) -> None:
    """In a cluster, the first process writes for all."""
    if jax.process_index() == 0:
        numbered = {str(number): array for number, array in enumerate(arrays)}
        with writing_file(path) as draft:
            draft.write_bytes(safetensors.numpy.save(numbered, {"run": run}))


def read(path: Path, run: str) -> list[np.ndarray] | None:
    if not path.exists():
        return None
    try:
        with safetensors.safe_open(path, "numpy") as file:
            if (file.metadata() or {}).get("run") != run:
                raise InputError(
                    f"{path} is from a run with other data, settings or seed; "
                    "delete it or choose another place"
                )
            return [file.get_tensor(str(number)) for number in range(len(file.keys()))]
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is no checkpoint, or is damaged: {error}") from None
