"""Doing a study's runs, one after another, so that they reuse one compilation.

A run is `jaxids.train` with the seed on the seed's split, so it can be repeated alone.
"""

import dataclasses
import functools
import math
import os
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, NamedTuple

import jax
import msgspec
import numpy as np

from jaxids.config.components import Spec, build
from jaxids.core import Callback
from jaxids.data import Flows, splits
from jaxids.detector import storage
from jaxids.detector.training import train
from jaxids.errors import InputError
from jaxids.selection import Selection
from jaxids.studies.baselines import Baseline, run_baseline
from jaxids.studies.methods import Method
from jaxids.studies.outcome import Chosen, Outcome, assess
from jaxids.studies.plan import Study
from jaxids.studies.protocols import Split, StudyData
from jaxids.studies.results import Results, StoredRun
from jaxids.studies.store import INDEX, Store, by_content, file_for

Finished = Callable[[StoredRun, int, int], None]  # a new record, runs finished and runs in all


class Job(NamedTuple):
    dataset: StudyData
    seed: int
    fold: str
    method: Method
    file: str


def run_study(
    study: Study,
    folder: str | os.PathLike,
    share: tuple[int, int] = (1, 1),
    finished: Finished | None = None,
) -> Results:
    """Do the runs that `folder` lacks, and give all that it then holds.

    With `share` (k, n), do only the k-th of n parts, from 1. A run that fails is recorded, and is
    tried again by the next call. Ctrl-C raises KeyboardInterrupt and loses only the current run.
    """
    part, parts = share
    if not 1 <= part <= parts:
        raise InputError(f"a share K/N needs K from 1 to N; got {part}/{parts}")
    if jax.process_count() > 1:
        raise InputError("a study needs no distributed runtime; give each process a --share K/N")
    store = Store(folder, study.name)
    datasets = [StudyData(source) for source in study.data]
    jobs = _jobs(study, datasets)
    store.write(INDEX, study)

    # Neighbouring jobs share a split and its selections, so a worker takes a stretch of them.
    own = jobs[len(jobs) * (part - 1) // parts : len(jobs) * part // parts]
    splits_of = functools.lru_cache(maxsize=1)(StudyData.splits)
    for number, job in enumerate(own, 1):
        stored = store.read(job.file, StoredRun)
        if stored is None or stored.outcome is None:
            record = _attempt(job, splits_of(job.dataset, job.seed), store)
            store.write(job.file, record)
            if finished:
                finished(record, number, len(own))

    records = [
        msgspec.structs.replace(stored, data=job.dataset.source.name, method=job.method.name)
        for job in jobs
        if (stored := store.read(job.file, StoredRun))
    ]
    about = [dataset.about() for dataset in datasets]
    return Results(study.question, about, records, missing=len(jobs) - len(records))


@functools.cache
def versions() -> dict[str, str]:
    return storage.versions() | {name: version(name) for name in ("scikit-learn", "scipy")}


def _jobs(study: Study, datasets: list[StudyData]) -> list[Job]:
    """Seed by seed, so that equal stretches of the list are equal work."""
    recipes = [by_content(msgspec.to_builtins(method.recipe)) for method in study.methods]
    return [
        Job(dataset, seed, fold, method, file_for("runs", _split_by(dataset), seed, fold, recipe))
        for seed in range(study.seeds)
        for dataset in datasets
        for fold in dataset.folds
        for method, recipe in zip(study.methods, recipes, strict=True)
    ]


def _split_by(dataset: StudyData) -> tuple:
    source = dataset.source
    return dataset.hash, source.protocol, source.share, source.folds, source.time, source.rows


def _attempt(job: Job, folds: list[Split], store: Store) -> StoredRun:
    split = next(split for split in folds if split.fold == job.fold)
    rows = job.dataset.flows.take(split.train), job.dataset.test_flows.take(split.test)
    outcome, error = None, None
    try:
        outcome = _run(job.method.recipe, *rows, job.seed, store)
    except Exception as failure:  # whatever a user's component raises, the other runs go on
        error = f"{type(failure).__name__}: {failure}".removeprefix("InputError: ")
    return StoredRun(
        data=job.dataset.source.name,
        method=job.method.name,
        seed=job.seed,
        fold=job.fold,
        data_hash=job.dataset.hash,
        config=msgspec.to_builtins(job.method.recipe),
        versions=versions(),
        outcome=outcome,
        error=error,
    )


def _run(recipe: Any, train_rows: Flows, test_rows: Flows, seed: int, store: Store) -> Outcome:
    if isinstance(recipe, Baseline):
        return run_baseline(recipe, train_rows, test_rows, seed)
    selector = SharedSelector(recipe.select, store) if recipe.select else None
    detector = train(train_rows, recipe, seed, selector=selector)
    if detector.run.interrupted:
        raise KeyboardInterrupt
    if selector is None:
        return assess(detector, test_rows)
    return assess(detector, test_rows, selector.chosen, selector.waited)


@dataclasses.dataclass
class SharedSelector:
    """A selector that searches once for the same rows and key, whichever model asks."""

    spec: Spec
    store: Store
    chosen: Chosen | None = None
    waited: float = 0.0

    def __call__(
        self, flows: Flows, targets: np.ndarray, key: jax.Array, *callbacks: Callback
    ) -> Selection:
        started = time.perf_counter()
        arrays = (
            splits.fingerprints(flows),
            targets,
            np.asarray(flows.labels),
            jax.random.key_data(key),
        )
        causes = by_content(self.spec), list(flows.features), [x.tolist() for x in arrays]
        file = file_for("selections", *causes)
        self.chosen = self.store.read(file, Chosen)
        if self.chosen is None:
            selection = build("selector", self.spec)(flows, targets, key, *callbacks)
            finite = [point for point in selection.history if math.isfinite(point[1])]
            selection = dataclasses.replace(selection, history=finite)
            self.chosen = Chosen(self.spec["name"], selection, time.perf_counter() - started)
            self.store.write(file, self.chosen)
        self.waited = time.perf_counter() - started
        return self.chosen.selection
