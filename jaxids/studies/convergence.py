"""A run's convergence: its loss on all training rows, against evaluations and seconds.

The loss on the minibatch of the moment is noisy, and flatters a method that keeps the best of many
candidates on few rows. The seconds are those of the optimizer's steps, without compilation.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from jaxids.core import Progress

SPACING = 1.5  # all rows are scored when the steps have grown by this factor: 12 times a stage


class Report(NamedTuple):
    """What happened since the report before."""

    evaluations: int
    seconds: float
    loss: float  # NaN where it was not measured


class Convergence:
    """A `watch` for `jaxids.train`. It steers nothing, and takes nothing from the budget."""

    def __init__(self) -> None:
        self.own_seconds = 0.0  # which are no part of the run's
        self._stages: list[list[Report]] = []
        self._title, self._step, self._spent, self._scored_at = "", 0, 0, 0
        self._clock = time.perf_counter()

    def __call__(self, title: str, progress: Progress) -> None:
        if title == "selection":  # it is counted apart
            return
        arrived = time.perf_counter()
        if title != self._title or progress.step <= self._step:
            self._stages.append([])
            self._title, self._spent, self._scored_at = title, 0, 0
        spent = int(progress.spent[-1])
        loss = math.nan if title == "structure" else self._loss(progress)
        self._stages[-1].append(Report(spent - self._spent, arrived - self._clock, loss))
        self._step, self._spent, self._clock = progress.step, spent, time.perf_counter()
        self.own_seconds += self._clock - arrived

    def points(self) -> list[tuple[int, float, float]]:
        """Evaluations, seconds and loss."""
        reports = [report for stage in self._stages for report in _without_compilation(stage)]
        spent = np.cumsum([report.evaluations for report in reports]).tolist()
        seconds = np.cumsum([report.seconds for report in reports]).tolist()
        points = zip(spent, seconds, (report.loss for report in reports), strict=True)
        return [point for point in points if math.isfinite(point[2])]

    def _loss(self, progress: Progress) -> float:
        if progress.fitness_on_all_rows is None:
            return float(progress.history[-1])
        if progress.step < min(SPACING * self._scored_at, progress.steps):
            return math.nan
        self._scored_at = progress.step
        return progress.fitness_on_all_rows(progress.state)


def _without_compilation(stage: list[Report]) -> list[Report]:
    """The first report waited for compilation, so it is given the pace of the others."""
    first, *others = stage
    if not others:
        return stage
    pace = np.median([report.seconds / max(report.evaluations, 1) for report in others])
    return [first._replace(seconds=float(pace * first.evaluations)), *others]
