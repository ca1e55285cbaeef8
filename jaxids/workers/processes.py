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
from concurrent.futures import Future
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any

import jax
from jax._src import xla_bridge
from joblib.externals.loky import ProcessPoolExecutor, process_executor
from threadpoolctl import threadpool_limits

from jaxids.workers import inside, machine

PARENT_CHECK_SECONDS = 0.2


class Processes:
    """Each has an executor to itself, since an executor that loses one process stops them all."""

    settings = (*inside.SETTINGS, "jax_platforms", "jax_compilation_cache_dir")

    def __init__(self) -> None:
        self.count = self.forked = 0  # in use; started by `fork`
        self._executors: dict[int, ProcessPoolExecutor] = {}

    def names(self) -> Sequence[int]:
        return range(self.count)

    def fork(self, count: int) -> None:
        """Does nothing where a fork is unsafe."""
        has_started = getattr(xla_bridge, "backends_are_initialized", lambda: True)  # not public
        if sys.platform == "linux" and threading.active_count() == 1 and not has_started():
            gc.freeze()  # a sweep would make each worker copy the memory that they all share
            for name in range(count):
                self._start(name, context=multiprocessing.get_context("fork"))
            self.forked = count

    def submit(self, name: int, function: Callable, *arguments: Any) -> Future:
        if name not in self._executors:
            with _off_the_working_folder():
                if os.name == "posix":
                    resource_tracker.ensure_running()  # starting it later would unblock Ctrl-C
                self._start(name, env=machine.ONE_THREAD)
        return self._executors[name].submit(_on_card, machine.card_of(name), function, *arguments)

    def discard(self, name: int) -> None:
        if name in self._executors:
            self._executors.pop(name).shutdown(wait=False, kill_workers=True)

    def close(self) -> None:
        # The last first: a fork holds the pipes of the earlier ones open.
        while self._executors:
            self._executors.popitem()[1].shutdown(kill_workers=True)

    def _start(self, name: int, **options: Any) -> None:
        executor = ProcessPoolExecutor(1, initializer=_begin, initargs=(os.getpid(),), **options)
        self._executors[name] = executor
        with _deaf_to_ctrl_c():
            executor.submit(int)  # a first call starts the process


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


def _begin(parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    for number in signal.Signals:
        if callable(signal.getsignal(number)):  # a fork has its parent's handlers
            signal.signal(number, signal.SIG_IGN if number == signal.SIGINT else signal.SIG_DFL)
    os.environ.update(machine.ONE_THREAD)
    threadpool_limits(1)  # for the libraries that are loaded already
    jax.config.update("jax_num_cpu_devices", 1)
    # loky would take compiled programs for a leak, and replace the worker at 300 MB of them.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    gc.set_threshold(100_000)  # as in a command: sweeping what JAX imports is slow


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(PARENT_CHECK_SECONDS)
    os._exit(1)


def _on_card(card: dict[str, str], function: Callable, *arguments: Any) -> Any:
    os.environ.update(card)  # JAX reads it at the first computation
    return function(*arguments)
