"""Results go to standard output and notes to standard error, with users' text kept as text."""

import errno
import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

from jaxids.errors import printable

if TYPE_CHECKING:
    from jaxids.data import Flows


def open_streams() -> None:
    """Make the standard streams safe to use, whatever the command was started with."""
    for name, mode in [("stdin", "r"), ("stdout", "w"), ("stderr", "w")]:
        if getattr(sys, name) is None:  # closed, as by >&-
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    # A console that cannot show a character of a label should not end the command.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def silence_lost_terminal() -> None:
    """After a hang-up every write to the terminal fails, which would stop work from being saved."""
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError:
            _silence(descriptor)


def _silence(descriptor: int) -> None:
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), descriptor)


def _print(line: str, stream: TextIO) -> None:
    """A reader that has gone, such as `head`, ends the printing and not the work."""
    try:
        print(line, file=stream, flush=True)
    except OSError as error:
        _silence(stream.fileno())
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise


def say(text: object = "") -> None:
    _print(printable(text), sys.stdout)


def note(text: object) -> None:
    _print(printable(text), sys.stderr)


class _Notes(logging.Handler):
    """Makes a note of each distinct message."""

    def __init__(self) -> None:
        super().__init__()
        self.noted: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.noted:
            self.noted.add(message)
            note(message)


@contextmanager
def noting_the_log() -> Iterator[None]:
    """Show what the library logs in this block."""
    logger, notes = logging.getLogger("jaxids"), _Notes()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(notes)
    try:
        yield
    finally:
        logger.removeHandler(notes)
        logger.setLevel(level)


def fail(message: str) -> NoReturn:
    note(f"error: {message}")
    sys.exit(1)


def print_json(result: Any) -> None:
    _print(json.dumps(result, allow_nan=False), sys.stdout)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], text: int = 1) -> None:
    """Aligned columns after an empty line: the first `text` to the left, the others right."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    say()
    for line in lines:
        cells = (f"{cell:{'<' if n < text else '>'}{widths[n]}}" for n, cell in enumerate(line))
        say("  ".join(cells).rstrip())


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def note_left_out(flows: Flows) -> None:
    """Account for every row that takes no part."""
    for skipped in flows.skipped:
        note(skipped)
    if flows.labels is not None and (count := int(flows.labels.isna().sum())):
        note(f"left out {count:,} rows that are labelled neither as normal nor as attacks")
