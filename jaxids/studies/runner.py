"""Doing a study's runs, one after another, so that they reuse what has been compiled.

A run is `jaxids.train` with the seed on the seed's split, so it can be repeated alone.
"""

import dataclasses
import functools
import math
import os
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import jax
import msgspec
import numpy as np

from jaxids.config.components import Spec, build, by_content
from jaxids.core import Callback
from jaxids.data import Flows, splits
from jaxids.detector import storage
from jaxids.detector.training import train
from jaxids.errors import InputError
from jaxids.selection import Selection
from jaxids.studies import memory
from jaxids.studies.convergence import Convergence
from jaxids.studies.jobs import Job, jobs_of
from jaxids.studies.migration import Format1
from jaxids.studies.outcome import Chosen, Outcome, assess
from jaxids.studies.plan import Study
from jaxids.studies.protocols import Split, StudyData
from jaxids.studies.results import About, Results, StoredRun
from jaxids.studies.store import INDEX, Store, file_for

Finished = Callable[[StoredRun, int, int], None]  # a new record, runs finished and runs in all


def run_study(
    study: Study,
    folder: str | os.PathLike,
    share: tuple[int, int] = (1, 1),
    finished: Finished | None = None,
    started: Callable[[list[About]], None] | None = None,
) -> Results:
    """Do the runs that `folder` lacks, and give all that it then holds.

    A run that fails is recorded, and is tried again by the next call. Ctrl-C raises
    KeyboardInterrupt and loses only the current run.

    Args:
        study: from `load_study`.
        folder: where the runs are stored. It is new, empty, or this study's own.
        share: (k, n) does only the k-th of n parts, from 1, as one of n workers.
        finished: is called after each new run with its record, its number and the number of runs.
        started: is called with a description of each dataset, before the first run.

    Returns:
        The results, for `write_report`. Their `frame()` has a row for each run.

    Example:
        >>> results = run_study(load_study("rnn-abc", ["simulated"], quick=True), "results")
        >>> results.frame().groupby("method")["f1"].mean()
    """
    part, parts = share
    if not 1 <= part <= parts:
        raise InputError(f"a share K/N needs K from 1 to N; got {part}/{parts}")
    if jax.process_count() > 1:
        raise InputError("a study needs no distributed runtime; give each process a --share K/N")
    store = Store(folder, study.name)
    configs = [method.recipe for method in study.methods]
    datasets = [StudyData(source, configs) for source in study.data]
    jobs = jobs_of(study, datasets)
    earlier = Format1(store, study.question, jobs)
    store.write(INDEX, msgspec.to_builtins(study) | earlier.for_index)
    about = [earlier.described(dataset) for dataset in datasets]
    if started:
        started(about)

    def stored(job: Job) -> StoredRun | None:
        return store.read(job.file, StoredRun) or earlier.runs.get(job.file)

    # Neighbouring jobs share a split and its selections, so a worker takes a stretch of them.
    own = jobs[len(jobs) * (part - 1) // parts : len(jobs) * part // parts]
    splits_of = functools.lru_cache(maxsize=1)(StudyData.splits)
    for number, job in enumerate(own, 1):
        if (record := stored(job)) and record.outcome:
            continue
        record = _attempt(job, splits_of(job.dataset, job.seed), study.question.at_far, store)
        store.write(job.file, record)
        if finished:
            finished(record, number, len(own))
        memory.release_programs_if_many()

    records = [
        msgspec.structs.replace(record, data=job.dataset.source.name, method=job.method.name)
        for job in jobs
        if (record := stored(job))
    ]
    return Results(study.question, about, records, missing=len(jobs) - len(records))


@functools.cache
def versions() -> dict[str, str]:
    return storage.versions() | {name: version(name) for name in ("scikit-learn", "scipy")}


def _attempt(job: Job, folds: list[Split], at_far: float, store: Store) -> StoredRun:
    split = next(split for split in folds if split.fold == job.fold)
    outcome, error = None, None
    try:
        outcome = _run(job, split, at_far, store)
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


def _run(job: Job, split: Split, at_far: float, store: Store) -> Outcome:
    config = job.method.recipe
    rows, test = job.dataset.rows_for(config, split)
    selector = SharedSelector(config.select, store) if config.select else None
    convergence = Convergence()
    detector = train(rows, config, job.seed, habits=False, watch=convergence, selector=selector)
    if detector.run.interrupted:
        raise KeyboardInterrupt
    outcome = assess(detector, test, at_far, selector.chosen if selector else None)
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
    store: Store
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
        arrays = splits.fingerprints(flows), targets, jax.random.key_data(key)
        rows = splits.content_hash(flows), [array.tolist() for array in arrays]
        file = file_for("selections", by_content(self.spec), rows)
        self.chosen = self.store.read(file, Chosen)
        if self.chosen is None:
            selection = build("selector", self.spec)(flows, targets, key, *callbacks, **resuming)
            finite = [point for point in selection.history if math.isfinite(point[1])]
            selection = dataclasses.replace(selection, history=finite)
            self.chosen = Chosen(self.spec["name"], selection, time.perf_counter() - started)
            self.store.write(file, self.chosen)
        self.waited = time.perf_counter() - started
        return self.chosen.selection
