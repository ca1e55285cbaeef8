"""Keeping compiled programs between runs."""

import jax
import platformdirs


def cache_compilations() -> None:
    """Store what JAX compiles, however small, so that a second run compiles nothing.

    The place is JAX_COMPILATION_CACHE_DIR, or else the user's cache folder. Every command does
    this; in Python it is left to the caller, because it changes JAX's settings.
    """
    if not jax.config.values["jax_compilation_cache_dir"]:
        folder = platformdirs.user_cache_path("jaxids") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
