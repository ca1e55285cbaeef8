"""The settings of JAX that a command makes, and that importing the library leaves alone."""

from contextlib import suppress

import jaxids
from jaxids.errors import InputError


def use_whole_machine() -> None:
    """Keep compiled programs, and take every core. It must come before any computation."""
    jaxids.cache_compilations()
    with suppress(InputError):  # a program that has used JAX already is calling the command
        jaxids.use_cores()
