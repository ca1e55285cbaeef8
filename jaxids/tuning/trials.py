"""The problem that an optimizer sees when it tunes a config: each new point is a trial.

A finished trial is stored under a hash of all that decides it. A search that is started again
draws the same points and finds them stored, and so comes at once to where it stopped.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from jaxids.atomic import writing_file
from jaxids.config.parcel import Parcel
from jaxids.config.schema import Config
from jaxids.core.host import HostProblem
from jaxids.core.interrupts import stopping_at_ctrl_c
from jaxids.detector.training import settled
from jaxids.errors import InputError
from jaxids.problems.black_box import Trial
from jaxids.problems.spaces import Settings, Space
from jaxids.tuning.space import examples, setting_of
from jaxids.tuning.validation import MEASURES, Figures, Validation
from jaxids.workers import Lost, Workers

Watch = Callable[[int, Trial], None]  # a trial's number from 1, and the trial


class Trials(HostProblem):
    """At most `budget` trials of different configs, the first of which is the untuned one."""

    def __init__(
        self,
        config: Config,
        space: Space,
        validation: Validation,
        metric: str,
        budget: int,
        workers: Workers,
        folder: Path | None,
        watch: Watch | None,
    ) -> None:
        self.config, self.space, self.validation, self.metric = config, space, validation, metric
        self.budget, self.workers, self.folder, self.watch = budget, workers, folder, watch
        self.lower, self.upper = space.lower, space.upper  # type: ignore[assignment]
        self.resumed = 0  # trials that were found in the folder
        untuned = {name: setting_of(config, name) for name in space.dimensions}
        # All three are by `Validation.identity`, and the first is in the order of the trials.
        self._asked: dict[str, Settings] = {validation.identity(config): untuned}
        self._waiting: dict[str, Config] = {validation.identity(config): config}
        self._finished: dict[str, Trial] = {}
        workers.share((validation, Parcel.of([config, *examples(config, space)])))

    @property
    def left(self) -> int:
        """How many trials have not been asked for."""
        return self.budget - len(self._asked)

    @property
    def untuned(self) -> Settings:
        return next(iter(self._asked.values()))

    def finished(self) -> list[Trial]:
        """In the order in which they were asked for, whichever ended first."""
        return [self._finished[name] for name in self._asked if name in self._finished]

    def error(self, trial: Trial | None) -> float:
        """What is minimised: how far the metric is from perfect."""
        if trial is None or trial.value is None:
            return math.inf
        return 1 - trial.value if MEASURES[self.metric].sign > 0 else trial.value

    def score(self, points: np.ndarray) -> Iterator[float]:
        names = [self._ask(self.space.settings(point)) for point in points]
        for name in list(self._waiting):
            config = self._waiting.pop(name)
            if stored := self._read(name):
                self._finished[name] = Trial(self._asked[name], stored[self.metric])
                self.resumed += 1
            else:
                self.workers.submit(_attempt, (name, config))
        for (name, _), outcome in self.workers.results():
            self._finish(name, outcome.cause if isinstance(outcome, Lost) else outcome)
        return (self.error(self._finished.get(name)) for name in names)

    def _ask(self, settings: Settings) -> str:
        """The name of their trial, which is added if it is new and there is room."""
        try:
            config = settled(self.config, settings, None)
        except InputError:  # values that are valid, but not together
            return ""
        name = self.validation.identity(config)
        if name not in self._asked and self.left:
            self._asked[name], self._waiting[name] = settings, config
        return name

    def _finish(self, name: str, outcome: Figures | str) -> None:
        if isinstance(outcome, str):  # a failure is not stored, so that it is tried again
            trial = Trial(self._asked[name], None, outcome)
        else:
            trial = Trial(self._asked[name], outcome[self.metric])
            self._write(name, outcome)
        self._finished[name] = trial
        if self.watch:
            self.watch(list(self._asked).index(name) + 1, trial)

    def _read(self, name: str) -> Figures | None:
        """None if the file is missing or damaged, so that its trial is run again."""
        if self.folder:
            with suppress(FileNotFoundError, UnicodeDecodeError, msgspec.DecodeError):
                figures = msgspec.json.decode(self._file(name).read_bytes(), type=Figures)
                return figures if self.metric in figures else None
        return None

    def _write(self, name: str, figures: Figures) -> None:
        if self.folder:
            with writing_file(self._file(name)) as draft:
                draft.write_bytes(msgspec.json.encode(figures) + b"\n")

    def _file(self, name: str) -> Path:
        assert self.folder
        return self.folder / f"trial-{name}.json"


def _attempt(shared: tuple[Validation, Parcel], task: tuple[str, Config]) -> Figures | str:
    """A trial's figures, or why it has none. This is what a worker does."""
    (validation, parcel), (_, config) = shared, task
    with stopping_at_ctrl_c():
        try:
            return validation.measure(parcel.unpacked(config))
        except Exception as failure:  # whatever a user's component raises, other trials go on
            return f"{type(failure).__name__}: {failure}".removeprefix("InputError: ")
