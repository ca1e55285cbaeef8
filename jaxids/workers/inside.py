"""What happens inside a worker, wherever it is: it keeps the shared data, and does one task.

Everything travels as cloudpickle's bytes, so a function from a script or a notebook does too.
"""

import pickle
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cloudpickle
import jax

from jaxids.compilation import cache_compilations
from jaxids.workers.programs import release_programs_if_many

# The settings of JAX that change results. A worker takes them from its parent.
SETTINGS = [
    "jax_enable_x64",
    "jax_default_matmul_precision",
    "jax_default_prng_impl",
    "jax_threefry_partitionable",
]
MOST_KEPT = 2  # a cluster's worker outlives its parents, and may serve two at once

_kept: dict[str, tuple[dict[str, Any], Any]] = {}


class Raised(NamedTuple):
    """The task's function raised this."""

    error: Exception


class NeedsData(NamedTuple):
    """The worker has not been sent the shared data."""


class Unreadable(NamedTuple):
    """What was sent names something that the worker cannot import."""

    cause: str


def values_of(settings: Sequence[str]) -> dict[str, Any]:
    """This process's values for these settings of JAX."""
    return {name: jax.config.values[name] for name in settings}


def run(function: Callable, shared: object, task: object) -> Any:
    release_programs_if_many()
    return function(shared, task)


def perform(name: str, packed: bytes | None, call: bytes) -> bytes:
    """Do a pickled (function, task) with the data called `name`. The answer is pickled too."""
    answer = _answer(name, packed, call)
    try:
        return cloudpickle.dumps(answer)
    except Exception as error:  # an object may refuse with any error
        return cloudpickle.dumps(Raised(TypeError(f"a task's result cannot be sent back: {error}")))


def _answer(name: str, packed: bytes | None, call: bytes) -> Any:
    try:
        if name not in _kept:
            if packed is None:
                return NeedsData()
            _kept[name] = pickle.loads(packed)
        function, task = pickle.loads(call)
    except Exception as error:  # unpickling imports modules, which may raise anything
        return Unreadable(f"{type(error).__name__}: {error}")
    settings, shared = _kept[name]
    for earlier in list(_kept)[:-MOST_KEPT]:
        _kept.pop(earlier, None)
    _adopt(settings)
    try:
        return run(function, shared, task)
    except Exception as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        return Raised(error)


def _adopt(settings: dict[str, Any]) -> None:
    own = jax.config.values
    for name, value in settings.items():
        if own[name] != value:
            jax.config.update(name, value)
    if jax.config.values["jax_compilation_cache_dir"]:
        cache_compilations()
