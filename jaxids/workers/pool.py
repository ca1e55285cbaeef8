"""`Workers`: tasks go in, and their results come out as they finish."""

import functools
import itertools
import logging
import pickle
import time
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Self

import cloudpickle

from jaxids.core.settings import Count, convert
from jaxids.errors import InputError
from jaxids.workers import clusters, inside, machine
from jaxids.workers.processes import Processes
from jaxids.workers.schedule import Order, Schedule

START_SECONDS = 4.0  # about what a process takes to import its libraries and load its programs
LONG = 60.0  # seconds, for a task that comes with no guess
MOST_LOSSES = 2  # a task that has been lost with so many workers is given up
LOOK_SECONDS = 1.0  # between looks for workers that have joined a cluster

_log = logging.getLogger("jaxids")


class Lost(NamedTuple):
    """In place of the result of a task whose worker was lost each time."""

    cause: str


class _Sent(NamedTuple):
    order: Order
    worker: Any
    time: float


class Workers:
    """Processes that do tasks side by side, and keep their data and compiled programs between them.

    They start when there is work, and end with the `with` block or with this process. Where one
    worker is all that there is room or work for, this process does the tasks itself, in order.

    Args:
        count: the most workers. By default there is one for each core or card, as far as memory
            allows and the work repays their start.
        cluster: the address of a Dask or Ray cluster, or any `concurrent.futures` executor, to use
            in place of this machine.

    Example:
        >>> with Workers() as workers:
        ...     workers.share(10)
        ...     sorted(workers.map(pow, [1, 2, 3]))
        [(1, 10), (2, 100), (3, 1000)]
    """

    def __init__(self, count: int | None = None, cluster: str | Executor | None = None) -> None:
        self._count = convert(count, Count | None, "workers")
        self._processes = Processes()
        self._team: clusters.Team = self._processes
        if cluster is not None:
            self._team = clusters.connect(cluster, self._count)
        self._sent: dict[Future, _Sent] = {}
        self._numbers = itertools.count()
        self.share(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._abandon()
        self._team.close()

    def fork(self, tasks: int) -> None:
        """Start the workers for so many tasks now, as copies of this process, where that is safe.

        They then import nothing. It is for a command, after its imports and before it computes.
        """
        count = min(self._count or machine.usable_cores(), tasks)
        if self._team is self._processes and count > 1:
            self._processes.fork(count)

    def share(self, data: object) -> None:
        """Begin new work, and give up any tasks that an error or Ctrl-C left of the last.

        Args:
            data: the first argument of every task's function. It is sent once to each worker.
        """
        self._abandon()
        self._shared, self._name = data, uuid.uuid4().hex
        self._packed: bytes | None = None
        self._supplied: set[Hashable] = set()
        self._can_travel = True

    def submit(
        self, function: Callable, task: Any, kind: Hashable = None, seconds: float = LONG
    ) -> None:
        """Ask for `function(shared data, task)`. This may be called while `results` is being read.

        Args:
            function: any that cloudpickle can send.
            task: likewise. Keep it small, and put what is large in the shared data.
            kind: equal for tasks that need the same compiled programs.
            seconds: a guess at its time. Long work starts first, and little work starts no worker.
        """
        self._schedule.add(Order(function, task, kind, seconds, next(self._numbers)))

    def results(self) -> Iterator[tuple[Any, Any]]:
        """Do the submitted tasks. An error in a task's function is raised here.

        Returns:
            Each task with its result, or with `Lost`, as it finishes.
        """
        has_waited = False
        while self._schedule or self._sent:
            self._send_to_free_workers()
            if self._sent:
                for future in wait(self._sent, LOOK_SECONDS, FIRST_COMPLETED).done:
                    yield from self._receive(future)
            elif self._team is self._processes:
                yield self._do_here(self._schedule.take_oldest())
            else:
                if not has_waited:
                    _log.warning("waiting for a worker to join the cluster")
                has_waited = True
                time.sleep(LOOK_SECONDS)

    def map(self, function: Callable, tasks: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        """Do `function(shared data, task)` for each task.

        Args:
            function: any that cloudpickle can send.
            tasks: likewise.

        Returns:
            What `results` does.
        """
        for task in tasks:
            self.submit(function, task)
        return self.results()

    def _abandon(self) -> None:
        for future, sent in self._sent.items():
            future.cancel()
            self._processes.discard(sent.worker)  # if it is one of those
        self._schedule, self._sent = Schedule(), {}

    def _do_here(self, order: Order) -> tuple[Any, Any]:
        started = time.perf_counter()
        result = inside.run(order.function, self._shared, order.task)
        self._schedule.timed(order, time.perf_counter() - started)
        return order.task, result

    def _send_to_free_workers(self) -> None:
        try:
            if self._team is self._processes and self._can_travel:
                self._add_processes()
            busy = {sent.worker for sent in self._sent.values()}
            names = self._team.names()
            for worker in names:
                if worker not in busy and self._schedule and self._can_travel:
                    self._send(self._schedule.take_for(worker, len(names)), worker)
        except pickle.PicklingError as error:
            self._keep_here(str(error))

    def _add_processes(self) -> None:
        count = len(self._schedule) + len(self._sent)
        if count > max(self._processes.count, 1):
            count = min(count, self._count or self._worth_using())
        if count > max(self._processes.count, 1):
            self._processes.count = count

    def _worth_using(self) -> int:
        repaid = max(self._processes.forked, int(self._schedule.seconds_left() / START_SECONDS))
        if min(repaid, self._devices) <= max(self._processes.count, 1):
            return self._processes.count
        return min(repaid, self._devices, machine.workers_in_memory(len(self._packed_data())))

    @functools.cached_property
    def _devices(self) -> int:
        return machine.cores_or_cards()

    def _packed_data(self) -> bytes:
        if self._packed is None:
            self._packed = _pickled((inside.values_of(self._team.settings), self._shared))
        return self._packed

    def _send(self, order: Order, worker: Any) -> None:
        try:
            packed = None if worker in self._supplied else self._packed_data()
            arguments = self._name, packed, _pickled((order.function, order.task))
        except pickle.PicklingError:
            self._schedule.add(order)
            raise
        try:
            future = self._team.submit(worker, inside.perform, *arguments)
        except BrokenExecutor as error:  # it was lost while it had no task
            future = Future()
            future.set_exception(error)
        self._supplied.add(worker)
        self._sent[future] = _Sent(order, worker, time.perf_counter())

    def _receive(self, future: Future) -> Iterator[tuple[Any, Any]]:
        order, worker, sent_at = self._sent.pop(future)
        if cause := _cause_of_loss(future):
            self._processes.discard(worker)  # if it is one of those
            self._supplied.discard(worker)
            order.losses += 1
            if order.losses < MOST_LOSSES:
                _log.warning("a worker was lost, and its task starts again")
                self._schedule.add(order)
            else:
                yield order.task, Lost(f"its worker was lost: {cause}")
            return
        match pickle.loads(future.result()):
            case inside.NeedsData():
                self._supplied.discard(worker)
                self._send(order, worker)
            case inside.Unreadable(cause):
                self._schedule.add(order)
                self._keep_here(cause)
            case inside.Raised(error):
                raise error
            case result:
                self._schedule.timed(order, time.perf_counter() - sent_at)
                yield order.task, result

    def _keep_here(self, cause: str) -> None:
        if self._team is not self._processes:
            raise InputError(f"the work cannot be sent to the cluster: {cause}")
        if self._can_travel:
            _log.warning("the work cannot be sent to workers, so this process does it: %s", cause)
        self._can_travel = False


def workers_for(
    workers: int | Workers | None, cluster: str | Executor | None
) -> AbstractContextManager[Workers]:
    """Those that the caller has opened, which stay open, or else new ones."""
    if not isinstance(workers, Workers):
        return Workers(workers, cluster)
    if cluster is not None:
        raise InputError("open Workers have their cluster already; give it to Workers(cluster=...)")
    return nullcontext(workers)


def _cause_of_loss(future: Future) -> str | None:
    """A task's own error is in its answer, so any other is the worker's or the cluster's."""
    if future.cancelled():
        return "it left the cluster"
    error = future.exception()
    return None if error is None else str(error) or type(error).__name__


def _pickled(value: object) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:  # an object may refuse with any error
        raise pickle.PicklingError(error) from None
