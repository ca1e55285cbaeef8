"""Progress on standard error: bars on a terminal, and a few lines in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from jaxids.cli.output import note
from jaxids.core import Progress
from jaxids.scorers.stages import Watch

LINES = 4  # for each stage, in a log


@contextmanager
def watching() -> Iterator[Watch]:
    console = Console(stderr=True)
    columns = rich.progress.Progress.get_default_columns()
    bars = rich.progress.Progress(*columns, console=console, transient=True)
    tasks: dict[str, rich.progress.TaskID] = {}
    logged: dict[str, int] = {}

    def watch(stage: str, progress: Progress) -> None:
        text = f"{stage}: {progress.spent[-1]:,} evaluations, loss {progress.history[-1]:.4f}"
        if console.is_terminal:
            if stage not in tasks:
                tasks[stage] = bars.add_task(text, total=progress.steps)
                bars.start()
            bars.update(tasks[stage], description=text, completed=progress.step)
        elif (line := LINES * progress.step // progress.steps) > logged.get(stage, 0):
            logged[stage] = line
            note(text)

    try:
        yield watch
    finally:
        if tasks:
            bars.stop()
