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
        self._done: dict[str, int] = {}
        self._lock = threading.Lock()

    def __call__(self, stage: str, progress: Progress) -> None:
        text = f"{progress.spent[-1]:,} evaluations, loss {progress.history[-1]:.4f}"
        self._show(stage, text, progress.step, progress.steps)

    def count(self, stage: str, done: int, total: int) -> None:
        self._show(stage, f"step {done:,} of {total:,}", done, total)

    def close(self) -> None:
        if self._tasks:
            self._bars.stop()

    def _show(self, stage: str, text: str, done: int, total: int) -> None:
        text, total = f"{stage}: {text}", max(total, 1)
        with self._lock:
            before = self._done.get(stage, 0)
            if before > done:  # the stage runs again, as in each round of adversarial training
                before = 0
            self._done[stage] = done
            if self._bars.console.is_interactive:
                self._draw(stage, text, done, total, is_new=not before)
            elif LINES * done // total > LINES * before // total:
                note(text)

    def _draw(self, stage: str, text: str, done: int, total: int, is_new: bool) -> None:
        if stage not in self._tasks:
            self._tasks[stage] = self._bars.add_task(text)
            self._bars.start()
        change = self._bars.reset if is_new else self._bars.update
        change(self._tasks[stage], description=text, completed=done, total=total)


@contextmanager
def watching() -> Iterator[Display]:
    """A display whose bars are gone when the block ends."""
    display = Display()
    try:
        yield display
    finally:
        display.close()
