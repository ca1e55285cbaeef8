"""Progress on standard error: bars on a terminal, and a few lines in a log."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from jaxids.cli.output import note
from jaxids.core import Progress

LINES = 4  # for each stage, in a log


class Display:
    """Shows the stages of a run, which may report from several threads."""

    def __init__(self) -> None:
        columns = rich.progress.Progress.get_default_columns()
        self._bars = rich.progress.Progress(*columns, console=Console(stderr=True), transient=True)
        self._tasks: dict[str, rich.progress.TaskID] = {}
        self._logged: dict[str, int] = {}
        self._lock = threading.Lock()

    def __call__(self, stage: str, progress: Progress) -> None:
        text = f"{progress.spent[-1]:,} evaluations, loss {progress.history[-1]:.4f}"
        self._show(stage, text, progress.step, progress.steps)

    def count(self, stage: str, done: int, total: int) -> None:
        self._show(stage, f"{done:,} of {total:,}", done, total)

    def close(self) -> None:
        if self._tasks:
            self._bars.stop()

    def _show(self, stage: str, text: str, done: int, total: int) -> None:
        text = f"{stage}: {text}"
        with self._lock:
            if self._bars.console.is_terminal:
                if stage not in self._tasks:
                    self._tasks[stage] = self._bars.add_task(text, total=total)
                    self._bars.start()
                self._bars.update(self._tasks[stage], description=text, completed=done)
            elif (line := LINES * done // total) > self._logged.get(stage, 0):
                self._logged[stage] = line
                note(text)


@contextmanager
def watching() -> Iterator[Display]:
    display = Display()
    try:
        yield display
    finally:
        display.close()
