"""Handing a study's runs to workers, so that no selection is made twice.

Of the runs that may share a selection, the shortest goes first, and the others wait for it. On an
accelerator, the runs of one network go in batches, each of which is one `vmap`.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

import jax
import msgspec

from jaxids.config.parcel import Parcel, own_components
from jaxids.config.schema import Config
from jaxids.studies.attempt import (
    Attempt,
    Materials,
    Selections,
    Task,
    attempt,
    attempt_together,
    versions,
)
from jaxids.studies.jobs import LIBRARIES, Job
from jaxids.studies.methods.budgets import budget_of, has_budget
from jaxids.studies.outcome import Chosen
from jaxids.studies.store import SELECTIONS, Store
from jaxids.workers import Lost, Workers
from jaxids.workers.machine import cores_or_cards

# Rough seconds. They only order the work, and tell a study that is too short to start workers for.
COMPILING, SELECTING, EACH_ROW, EACH_ROW_EVALUATED = 2.0, 2.0, 2e-5, 1e-7
MOST_IN_A_VMAP = 16  # by default


class Dispatch:
    """Does `jobs` on `workers`, and stores the selections that they make."""

    def __init__(
        self, jobs: list[Job], at_far: float, store: Store, workers: Workers, vmap: int | None
    ) -> None:
        self._vmap = vmap
        self._jobs = {job.file: job for job in jobs}
        self._store, self._workers = store, workers
        self._runs_of = Counter(job.method.name for job in jobs)
        configs = {job.method.name: job.method.recipe for job in jobs}.values()
        is_selecting = any(config.select for config in configs)
        self._materials = Materials(
            datasets={job.dataset.source.name: job.dataset for job in jobs},
            parcel=Parcel.of(configs),
            at_far=at_far,
            selections=store.read_all(SELECTIONS, Chosen) if is_selecting else {},
        )
        self._waiting: dict[Hashable, list[Job]] = defaultdict(list)  # by `_group_of`
        self._made: dict[Hashable, Selections] = defaultdict(dict)  # likewise
        self._leaders: set[str] = set()

    def attempts(self) -> Iterator[tuple[Job, Attempt]]:
        """Each job as it finishes."""
        self._workers.share(self._materials)
        alike = defaultdict(list)
        for job in self._jobs.values():
            if job.method.recipe.select:
                self._waiting[_group_of(job)].append(job)
            else:
                alike[job.dataset, job.method.name].append(job)
        for batch in self._batches(list(alike.values())):
            self._submit(*batch)
        for group in self._waiting.values():
            self._lead(group)

        again = []
        for task, result in self._results():
            job = self._jobs[task.file]
            self._keep(job, result.selections)
            if job.file in self._leaders:
                self._follow(job, has_selected=bool(result.selections))
            if result.error and result.process != os.getpid() and _may_live_here(task.config):
                again.append(job)
            else:
                yield job, result
        for job in again:
            result = attempt(self._materials, self._task(job))
            self._keep(job, result.selections)
            yield job, result

    def _batches(self, methods: list[list[Job]]) -> list[list[Job]]:
        """Each method's jobs in batches for `vmap`, in the order of the study."""
        size = self._vmap or 1
        if not self._vmap and jax.default_backend() != "cpu":
            size = min(MOST_IN_A_VMAP, -(-len(self._jobs) // cores_or_cards()))
        batches = []
        for jobs in methods:
            step = size if size > 1 and has_budget(jobs[0].method.recipe) else 1
            batches += [jobs[start : start + step] for start in range(0, len(jobs), step)]
        order = {file: number for number, file in enumerate(self._jobs)}
        return sorted(batches, key=lambda batch: order[batch[0].file])

    def _results(self) -> Iterator[tuple[Task, Attempt]]:
        for tasks, attempts in self._workers.results():
            if isinstance(attempts, Lost):
                attempts = [Attempt(None, attempts.cause, {}, versions(), os.getpid())] * len(tasks)
            yield from zip(tasks, attempts, strict=True)

    def _lead(self, group: list[Job]) -> None:
        if group:
            leader = min(group, key=self._seconds)
            group.remove(leader)
            self._leaders.add(leader.file)
            self._submit(leader)

    def _follow(self, leader: Job, has_selected: bool) -> None:
        """Start the runs whose selection is now made, and the next leader among the rest."""
        group, others = self._waiting[_group_of(leader)], []
        for job in group:
            if has_selected and _view_of(job) == _view_of(leader):
                self._submit(job)
            else:
                others.append(job)
        group[:] = others
        self._lead(group)

    def _keep(self, job: Job, selections: Selections) -> None:
        for file, chosen in selections.items():
            made = self._made[_group_of(job)]
            if file not in made and file not in self._materials.selections:
                self._store.write(file, chosen)
                made[file] = chosen

    def _submit(self, job: Job, *alike: Job) -> None:
        is_leader = job.file in self._leaders
        kind = job.dataset.source.name, job.method.name, is_leader
        seconds = self._seconds(job) + (SELECTING if is_leader else 0)
        tasks = list(map(self._task, [job, *alike]))
        self._workers.submit(attempt_together, tasks, kind, len(tasks) * seconds)

    def _task(self, job: Job) -> Task:
        made = dict(self._made[_group_of(job)]) if job.method.recipe.select else {}
        return Task(job.file, job.dataset.source.name, job.seed, job.fold, job.method.recipe, made)

    def _seconds(self, job: Job) -> float:
        config, all_rows = job.method.recipe, len(job.dataset.flows)
        rows = min(job.dataset.source.rows or all_rows, all_rows)
        if not config.optimizer:
            return EACH_ROW * rows
        settings = config.training
        batch = min(settings.batch or rows, rows)
        evaluated = settings.epochs * rows if settings.epochs else budget_of(config) * batch
        compiling = COMPILING / self._runs_of[job.method.name]
        return compiling + EACH_ROW * rows + EACH_ROW_EVALUATED * evaluated


def _group_of(job: Job) -> Hashable:
    """Equal for runs that may share a selection."""
    selector = msgspec.json.encode(job.method.recipe.select, order="sorted")
    return job.dataset.source.name, job.seed, job.fold, selector


def _view_of(job: Job) -> tuple:
    """Within a group, what decides the rows, columns and classes that the selector is given."""
    config, data = job.method.recipe, job.method.recipe.data
    return config.classes, config.far, config.sequence, data.drop, data.behaviour, data.balance


def _may_live_here(config: Config) -> bool:
    """Whether it names a script's or a module's object, which may work in this process alone."""
    return any(
        not (name.startswith(LIBRARIES) or ".py:" in name) for name in own_components(config)
    )
