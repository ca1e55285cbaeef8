"""Doing the runs that a study's folder lacks, and storing each as it finishes."""

import os
from collections.abc import Callable
from concurrent.futures import Executor

import jax
import msgspec

from jaxids.core.settings import Count, convert
from jaxids.errors import InputError
from jaxids.studies.attempt import Attempt, splits_of
from jaxids.studies.dispatch import Dispatch
from jaxids.studies.jobs import Job, jobs_of
from jaxids.studies.migration import Format1
from jaxids.studies.plan import Study
from jaxids.studies.protocols import StudyData
from jaxids.studies.results import About, Results, StoredRun
from jaxids.studies.store import INDEX, Store
from jaxids.workers import Workers, workers_for

Finished = Callable[[StoredRun, int, int], None]  # a new record, runs finished and runs in all
Started = Callable[[list[About]], None]


def run_study(
    study: Study,
    folder: str | os.PathLike,
    share: tuple[int, int] = (1, 1),
    finished: Finished | None = None,
    started: Started | None = None,
    *,
    workers: int | Workers | None = None,
    cluster: str | Executor | None = None,
    vmap: int | None = None,
) -> Results:
    """Do the runs that `folder` lacks, side by side, and give all that it then holds.

    A run that fails is recorded, and is tried again by the next call. Ctrl-C raises
    KeyboardInterrupt and loses only the runs in progress.

    Args:
        study: from `load_study`.
        folder: where the runs are stored. It is new, empty, or this study's own.
        share: (k, n) does only the k-th of n parts, from 1, as one job of an array.
        finished: is called after each new run with its record, its number and the number of runs.
        started: is called with a description of each dataset, before the first run.
        workers: the most processes to use. By default there is one for each core or card, and a
            study of a few seconds starts none. With 1, this process does all the runs. Open
            `jaxids.workers.Workers` keep their processes from one call to the next.
        cluster: the address of a Dask or Ray cluster, or any `concurrent.futures` executor, to use
            in place of this machine.
        vmap: how many runs of one network share a `vmap`. By default up to 16 on an accelerator,
            and 1 on a CPU, where it is slower.

    Returns:
        The results, for `write_report`. Their `frame()` has a row for each run.

    Example:
        >>> results = run_study(load_study("rnn-abc", ["simulated"], quick=True), "results")
        >>> results.frame().groupby("method")["f1"].mean()
    """
    vmap = convert(vmap, Count | None, "vmap")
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

    # Neighbouring jobs share a split and its selections, so a share is a stretch of them.
    own = jobs[len(jobs) * (part - 1) // parts : len(jobs) * part // parts]
    lacking: dict[str, Job] = {}  # methods that differ only in name share a file
    for job in own:
        if not ((record := stored(job)) and record.outcome):
            lacking.setdefault(job.file, job)
    with workers_for(workers, cluster) as team:
        dispatch = Dispatch(list(lacking.values()), study.question.at_far, store, team, vmap)
        for number, (job, attempt) in enumerate(dispatch.attempts(), len(own) - len(lacking) + 1):
            record = _record_of(job, attempt)
            store.write(job.file, record)
            if finished:
                finished(record, number, len(own))
    splits_of.cache_clear()

    records = [
        msgspec.structs.replace(record, data=job.dataset.source.name, method=job.method.name)
        for job in jobs
        if (record := stored(job))
    ]
    return Results(study.question, about, records, missing=len(jobs) - len(records))


def _record_of(job: Job, attempt: Attempt) -> StoredRun:
    return StoredRun(
        data=job.dataset.source.name,
        method=job.method.name,
        seed=job.seed,
        fold=job.fold,
        data_hash=job.dataset.hash,
        config=msgspec.to_builtins(job.method.recipe),
        versions=attempt.versions,
        outcome=attempt.outcome,
        error=attempt.error,
    )
