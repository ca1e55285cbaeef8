"""What a file may hold. Each limit is far above real use, and checked before work is spent."""

from jaxids.errors import InputError

COLUMNS = 4096
LINE_BYTES = 1 << 20
CELL_CHARACTERS = 1000  # a name, label or category counts only so far
CATEGORIES = 50_000  # distinct values in one text feature
CLASSES = 1000  # distinct labels


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{what}: {count:,}, and the limit is {limit:,}")
