"""Workers on this machine: processes that talk to their parent through pipes and end with it.

A worker is a new Python, which takes seconds to import its libraries. A command can avoid that by
forking itself after its own imports, as long as JAX has not yet started any thread.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any

import jax
import psutil
from joblib.externals.loky.backend import get_context
from threadpoolctl import threadpool_limits

from jaxids.workers import inside, machine

PARENT_CHECK_SECONDS = 0.2


class Processes:
    """A `Team` whose workers start with their first call, unless `fork` has started them."""

    settings = (*inside.SETTINGS, "jax_platforms", "jax_compilation_cache_dir")

    def __init__(self) -> None:
        self.count = self.forked = 0  # in use; started by `fork`
        self._workers: dict[int, _Worker] = {}

    def names(self) -> Sequence[int]:
        return range(self.count)

    def fork(self, count: int) -> None:
        """Does nothing where a fork is unsafe."""
        if sys.platform == "linux" and threading.active_count() == 1 and not _has_jax_started():
            gc.freeze()  # a sweep would make each worker copy the memory that they all share
            for name in range(count):
                self._workers[name] = _Worker(multiprocessing.get_context("fork"))
            self.forked = count

    def submit(self, name: int, function: Callable, *arguments: Any) -> Future:
        if name not in self._workers:
            with _off_the_working_folder():
                if os.name == "posix":
                    resource_tracker.ensure_running()  # starting it later would unblock Ctrl-C
                # Unlike "spawn", this does not run the user's script again.
                self._workers[name] = _Worker(get_context("loky"), env=machine.ONE_THREAD)
        return self._workers[name].submit(machine.card_of(name), function, arguments)

    def discard(self, name: int) -> None:
        if name in self._workers:
            self._workers.pop(name).kill()

    def close(self) -> None:
        for name in list(self._workers):
            self.discard(name)


class _Worker:
    """One process. The thread that waits for its answers starts with the first call."""

    def __init__(self, context: Any, **options: Any) -> None:
        self._pipe, their_end = multiprocessing.Pipe()
        self._waiter = ThreadPoolExecutor(1)
        self._process = context.Process(
            target=_serve, args=(their_end, os.getpid()), daemon=True, **options
        )
        with their_end, _deaf_to_ctrl_c():
            self._process.start()

    def submit(self, *call: Any) -> Future:
        return self._waiter.submit(self._ask, call)

    def kill(self) -> None:
        if self._process.is_alive():
            process = psutil.Process(self._process.pid)
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        self._waiter.shutdown(cancel_futures=True)
        self._process.join()
        self._pipe.close()

    def _ask(self, call: tuple) -> Any:
        try:
            self._pipe.send(call)
            return self._pipe.recv()
        except EOFError, OSError:
            raise BrokenExecutor("killed, crashed or out of memory") from None


def _has_jax_started() -> bool:
    """Once it has, it refuses another number of devices."""
    devices = jax.config.values["jax_num_cpu_devices"]
    try:
        jax.config.update("jax_num_cpu_devices", devices + 1)
    except RuntimeError:
        return True
    jax.config.update("jax_num_cpu_devices", devices)
    return False


@contextmanager
def _off_the_working_folder() -> Iterator[None]:
    """A Python that is started here takes no `random.py` among the user's files for its own."""
    if os.environ.get("PYTHONSAFEPATH"):
        yield
        return
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        del os.environ["PYTHONSAFEPATH"]


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A terminal signals every process. One that is started here leaves that to its parent."""
    if os.name != "posix":
        yield
        return
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _serve(pipe: Connection, parent: int) -> None:
    """The whole life of a worker."""
    _begin(parent)
    if os.name == "posix":  # a task's own forks would keep the pipe open, and so hide a crash
        os.register_at_fork(after_in_child=pipe.close)
    with suppress(EOFError, ConnectionError):  # the parent has ended
        while True:
            card, function, arguments = pipe.recv()
            os.environ.update(card)  # JAX reads it at the first computation
            answer = function(*arguments)
            with suppress(OSError):
                print(end="", flush=True)  # a worker ends by being killed
            pipe.send(answer)


def _begin(parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    multiprocessing.current_process().daemon = False  # a user's component may start processes
    for number in signal.Signals:
        if callable(signal.getsignal(number)):  # a fork has its parent's handlers
            signal.signal(number, signal.SIG_IGN if number == signal.SIGINT else signal.SIG_DFL)
    os.environ.update(machine.ONE_THREAD)
    threadpool_limits(1)  # for the libraries that are loaded already
    jax.config.update("jax_num_cpu_devices", 1)
    gc.set_threshold(100_000)  # as in a command: sweeping what JAX imports is slow


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(PARENT_CHECK_SECONDS)
    os._exit(1)
