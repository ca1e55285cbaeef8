"""Keeping the compiled programs of many tasks within bounds.

JAX keeps every program that it has compiled, and each new width of a network needs new ones. On a
CPU a program takes about a hundred memory maps, and Linux ends a process at 65,530 of them.
"""

import gc
from pathlib import Path

import jax

MOST_PROGRAMS = 200
MOST_MAPS = 25_000
_MAPS = Path("/proc/self/maps")


def live_programs() -> int:
    return len(jax.devices()[0].client.live_executables())


def memory_maps() -> int:
    """How many this process has, or 0 on a system that does not list them."""
    return _MAPS.read_bytes().count(b"\n") if _MAPS.exists() else 0


def release_programs_if_many() -> None:
    """Those that are needed again come back from the compilation cache, if that is on."""
    if live_programs() > MOST_PROGRAMS or memory_maps() > MOST_MAPS:
        jax.clear_caches()
        gc.collect()
