"""A run's progress in one safetensors file, from which it goes on exactly."""

import os
import time
from pathlib import Path

import jax
import numpy as np
import safetensors
import safetensors.numpy

from jaxids.atomic import writing_file
from jaxids.core import Progress
from jaxids.errors import InputError


class Checkpoint:
    """A callback for `minimize` that saves at most every `seconds`.

    `run` is any text that identifies the run; a file saved under other text is refused.
    """

    def __init__(self, path: str | os.PathLike, run: str = "", seconds: float = 2.0) -> None:
        self.path, self.run, self.seconds = Path(path), run, seconds
        self._saved_at = -np.inf
        self._latest: Progress | None = None

    def __call__(self, progress: Progress) -> None:
        self._latest = progress
        if time.monotonic() - self._saved_at >= self.seconds or progress.step == progress.steps:
            self.save()

    def save(self) -> None:
        """Write the latest progress now. In a cluster the first process does."""
        if self._latest is None or jax.process_index() > 0:
            return
        arrays = {str(number): x for number, x in enumerate(self._latest.arrays())}
        with writing_file(self.path) as draft:
            draft.write_bytes(safetensors.numpy.save(arrays, {"run": self.run}))
        self._saved_at = time.monotonic()

    def load(self) -> list[np.ndarray] | None:
        """What `minimize` takes as `resume`: None if nothing has been saved."""
        if not self.path.exists():
            return None
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                if (file.metadata() or {}).get("run") != self.run:
                    raise InputError(
                        f"{self.path} is from a run with other data, settings or seed; "
                        "delete it or choose another place"
                    )
                return [file.get_tensor(str(number)) for number in range(len(file.keys()))]
        except safetensors.SafetensorError as error:
            raise InputError(f"the checkpoint {self.path} is damaged: {error}") from None
