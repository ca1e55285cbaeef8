"""Keeping compiled programs between runs."""

import functools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax._src import compilation_cache


def cache_compilations() -> None:
    """Store what JAX compiles, however small, so that a second run compiles nothing.

    The place is JAX_COMPILATION_CACHE_DIR, or else the user's cache folder. An entry that cannot
    be read is compiled again and replaced. Every command does this; in Python it is left to the
    caller, because it changes JAX's settings.

    Example:
        >>> cache_compilations()  # doctest: +SKIP
    """
    if not jax.config.values["jax_compilation_cache_dir"]:
        folder = platformdirs.user_cache_path("jaxids") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
    # JAX has no public hook here. Should it rename this reader, the cache works on, unhealed.
    read = getattr(compilation_cache, "get_executable_and_time", None)
    if read and not hasattr(read, "__wrapped__"):
        compilation_cache.get_executable_and_time = _healing(read)


def _healing(read: Callable[..., Any]) -> Callable[..., Any]:
    """JAX never overwrites an entry, so one cut short by a kill or a full disk must be deleted."""

    @functools.wraps(read)
    def read_or_delete(cache_key: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return read(cache_key, *args, **kwargs)
        except Exception:  # each decompressor and backend has errors of its own
            for entry in Path(jax.config.values["jax_compilation_cache_dir"]).glob(f"{cache_key}*"):
                with suppress(FileNotFoundError):  # another process was first
                    entry.unlink()
            return None, None

    return read_or_delete
