"""The error for everything that a user can put right."""

from collections.abc import Iterable, Mapping


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message names the cause.

    A command prints the message and exits with status 1.

    Example:
        >>> import jaxids
        >>> try:
        ...     jaxids.AllowList(["beacon from"])
        ... except jaxids.InputError as error:
        ...     print(error)
        the allow list, line 1: 'from' needs an address after it
    """


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones."""
    return InputError(f"unknown {kind} {name!r}; choose from: {', '.join(known) or 'none'}")


def choose[Entry](kind: str, name: str, table: Mapping[str, Entry]) -> Entry:
    """The entry of `table` called `name`."""
    if name not in table:
        raise unknown(kind, name, table)
    return table[name]


def printable(text: object) -> str:
    """`text` with control characters spelt out, so that it cannot drive a terminal or a page."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
