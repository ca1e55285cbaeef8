"""Results go to standard output and notes to standard error, with users' text kept as text."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from jaxids.errors import printable

if TYPE_CHECKING:
    from jaxids.data import Flows


def say(text: object = "") -> None:
    print(printable(text))


def note(text: object) -> None:
    print(printable(text), file=sys.stderr)


def fail(message: str) -> NoReturn:
    note(f"error: {message}")
    sys.exit(1)


def print_json(result: Any) -> None:
    print(json.dumps(result, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], text: int = 1) -> None:
    """Aligned columns after an empty line: the first `text` to the left, the others right."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print()
    for line in lines:
        cells = (f"{cell:{'<' if n < text else '>'}{widths[n]}}" for n, cell in enumerate(line))
        print("  ".join(cells).rstrip())


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def note_left_out(flows: "Flows") -> None:
    """Account for every row that takes no part."""
    for skipped in flows.skipped:
        note(skipped)
    if flows.labels is not None and (count := int(flows.labels.isna().sum())):
        note(f"left out {count:,} rows that are labelled neither as normal nor as attacks")
