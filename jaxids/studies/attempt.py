"""One run of a study, wherever it is done. It reads and writes no file of the study's.

A run is `jaxids.train` with the seed on the seed's split, so it can be repeated alone.
"""

import dataclasses
import functools
import math
import os
import time
import traceback
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jax
import msgspec
import numpy as np

from jaxids.config.components import Spec, build, by_content
from jaxids.config.parcel import Parcel, own_components
from jaxids.config.schema import Config
from jaxids.core import Callback
from jaxids.core.interrupts import stopping_at_ctrl_c
from jaxids.core.lockstep import in_lockstep
from jaxids.data import Flows, splits
from jaxids.detector import storage
from jaxids.detector.training import train
from jaxids.selection import Selection
from jaxids.studies.convergence import Convergence
from jaxids.studies.outcome import Chosen, Outcome, assess
from jaxids.studies.protocols import StudyData, for_these_rows
from jaxids.studies.store import SELECTIONS, file_for

Selections = dict[str, Chosen]  # by the file that stores each


class Materials(NamedTuple):
    """What all runs need, which each worker gets once."""

    datasets: dict[str, StudyData]
    parcel: Parcel
    at_far: float
    selections: Selections  # that were stored when the study began


class Task(NamedTuple):
    file: str  # which tells it from the others
    data: str
    seed: int
    fold: str
    config: Config
    selections: Selections  # made since then, for runs on the same rows


class Attempt(NamedTuple):
    outcome: Outcome | None
    error: str | None
    selections: Selections  # that it used
    versions: dict[str, str]
    process: int


def attempt_together(materials: Materials, tasks: list[Task]) -> list[Attempt]:
    """Runs of one method, whose steps share a `vmap`. Each is charged an equal part of the time."""
    if len(tasks) == 1:
        return [attempt(materials, tasks[0])]
    attempts = in_lockstep([functools.partial(attempt, materials, task) for task in tasks])
    return [
        one._replace(outcome=_one_of(len(tasks), one.outcome)) if one.outcome else one
        for one in attempts
    ]


def _one_of(runs: int, outcome: Outcome) -> Outcome:
    points = [(spent, seconds / runs, loss) for spent, seconds, loss in outcome.convergence]
    return msgspec.structs.replace(outcome, seconds=outcome.seconds / runs, convergence=points)


def attempt(materials: Materials, task: Task) -> Attempt:
    outcome, error, selector, config = None, None, None, task.config
    with stopping_at_ctrl_c():
        try:
            config = materials.parcel.unpacked(task.config)
            if config.select:
                selector = SharedSelector(config.select, materials.selections | task.selections)
            outcome = _run(materials, task._replace(config=config), selector)
        except Exception as failure:  # whatever a user's component raises, the other runs go on
            error = f"{type(failure).__name__}: {failure}".removeprefix("InputError: ")
            error += _place_in_own_file(failure, config)
    return Attempt(outcome, error, selector.used if selector else {}, versions(), os.getpid())


def _place_in_own_file(failure: Exception, config: Config) -> str:
    """The last line of the user's that ran, if any, since a study shows no traceback."""
    files = {name.rpartition(":")[0] for name in own_components(config)}
    frames = [f for f in traceback.extract_tb(failure.__traceback__) if f.filename in files]
    return f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""


@functools.cache
def versions() -> dict[str, str]:
    return storage.versions() | {name: version(name) for name in ("scikit-learn", "scipy")}


splits_of = functools.lru_cache(maxsize=1)(StudyData.splits)


def _run(materials: Materials, task: Task, selector: SharedSelector | None) -> Outcome:
    dataset, config = materials.datasets[task.data], task.config
    split = next(split for split in splits_of(dataset, task.seed) if split.fold == task.fold)
    rows, test = dataset.rows_for(config, split)
    config = for_these_rows(config, rows)
    convergence = Convergence()
    detector = train(rows, config, task.seed, habits=False, watch=convergence, selector=selector)
    if detector.run.interrupted:
        raise KeyboardInterrupt
    outcome = assess(detector, test, materials.at_far, selector.chosen if selector else None)
    waited = convergence.own_seconds + (selector.waited if selector else 0)
    return msgspec.structs.replace(
        outcome,
        seconds=outcome.seconds - waited,
        convergence=convergence.points(),
        is_convergence_on_all_rows=True,
    )


@dataclasses.dataclass
class SharedSelector:
    """A selector that searches once for the same rows and key, whichever model asks."""

    spec: Spec
    known: Selections
    used: Selections = dataclasses.field(default_factory=dict)
    chosen: Chosen | None = None
    waited: float = 0.0

    def __call__(
        self,
        flows: Flows,
        targets: np.ndarray,
        key: jax.Array,
        *callbacks: Callback,
        **resuming: Any,
    ) -> Selection:
        started = time.perf_counter()
        # The rows' order counts too, as a selector may sample the first of them.
        arrays = flows.fingerprints, targets, jax.random.key_data(key)
        rows = splits.content_hash(flows), [array.tolist() for array in arrays]
        file = file_for(SELECTIONS, by_content(self.spec), rows)
        self.chosen = self.known.get(file)
        if self.chosen is None:
            selection = build("selector", self.spec)(flows, targets, key, *callbacks, **resuming)
            seconds = time.perf_counter() - started
            self.chosen = Chosen(self.spec["name"], _as_json_holds_it(selection), seconds)
        self.used[file] = self.chosen
        self.waited = time.perf_counter() - started
        return self.chosen.selection


def _as_json_holds_it(selection: Selection) -> Selection:
    """A user's selector may give NumPy's values, and JSON has neither those nor NaN or infinity."""
    return dataclasses.replace(
        selection,
        features=list(map(str, selection.features)),
        scores={str(name): float(x) for name, x in selection.scores.items() if math.isfinite(x)},
        fitness=None if selection.fitness is None else float(selection.fitness),
        evaluations=int(selection.evaluations),
        history=[(int(spent), float(x)) for spent, x in selection.history if math.isfinite(x)],
    )
