"""Workers on this machine: processes that talk to their parent through pipes and end with it."""

import gc
import importlib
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

from joblib.externals.loky import ProcessPoolExecutor, process_executor

from jaxids.workers import inside, machine

PARENT_CHECK_SECONDS = 0.2


class Processes:
    """Each has an executor to itself, since an executor that loses one process stops them all."""

    settings = (*inside.SETTINGS, "jax_platforms", "jax_compilation_cache_dir")

    def __init__(self) -> None:
        self.count = 0
        self._executors: dict[int, ProcessPoolExecutor] = {}

    def names(self) -> Sequence[int]:
        return range(self.count)

    def start_first(self, modules: Sequence[str]) -> None:
        self.submit(0, _import, modules)

    def submit(self, name: int, function: Callable, *arguments: Any) -> Future:
        if name in self._executors:
            return self._executors[name].submit(function, *arguments)
        with _off_the_working_folder():
            self._executors[name] = executor = ProcessPoolExecutor(
                1, initializer=_begin, initargs=(os.getpid(),), env=machine.environment_of(name)
            )
            with _deaf_to_ctrl_c():
                return executor.submit(function, *arguments)  # which starts the process

    def discard(self, name: int) -> None:
        if executor := self._executors.pop(name, None):
            executor.shutdown(kill_workers=True)

    def close(self) -> None:
        for name in list(self._executors):
            self.discard(name)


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
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # starting it later would unblock the signal
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _begin(parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    # loky would take compiled programs for a leak, and replace the worker at 300 MB of them.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    gc.set_threshold(100_000)  # as in a command: sweeping what JAX imports is slow


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(PARENT_CHECK_SECONDS)
    os._exit(1)


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        importlib.import_module(module)
