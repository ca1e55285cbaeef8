"""How many workers this machine has room for, and the environment that keeps each to its part."""

import multiprocessing
import os
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

WORKER_BYTES = 768 * 2**20  # JAX, the other libraries and some compiled programs
COPIES = 6  # of its data that a worker holds at once: received, split, encoded and tiled
# The sizes of the thread pools of XLA, OpenMP, the BLAS libraries and joblib.
THREAD_COUNTS = [
    "NPROC",
    "PJRT_NPROC",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
]
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def usable_cores() -> int:
    """Those that affinity and quotas allow. A daemon may start no process, so it has one."""
    return 1 if multiprocessing.current_process().daemon else joblib.cpu_count()


def cores_or_cards() -> int:
    """A TPU belongs to the first process that opens it, so it counts as one."""
    import jax

    return {"cpu": usable_cores(), "gpu": jax.local_device_count()}.get(jax.default_backend(), 1)


def workers_in_memory(data_bytes: int) -> int:
    """How many workers the free memory holds, each with its own copy of the data."""
    free = min([psutil.virtual_memory().available, *_free_in_cgroups()])
    return free // (WORKER_BYTES + COPIES * data_bytes)


def environment_of(worker: int) -> dict[str, str]:
    """One thread and one device for the worker with this number.

    It is tied to no core, so the system spreads the workers of all commands over the free ones.
    """
    card = 0
    if worker:  # the first may start before its parent has imported JAX
        import jax

        card = worker % jax.local_device_count() if jax.default_backend() == "gpu" else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return dict.fromkeys(THREAD_COUNTS, "1") | {
        "JAX_NUM_CPU_DEVICES": "1",
        "CUDA_VISIBLE_DEVICES": str(card) if visible is None else visible.split(",")[card],
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # the parent has the card open too
    }


def compute_as_a_worker() -> None:
    """Make what this process computes itself round as it would in a worker, on any machine.

    XLA splits a long sum by the number of its threads. This must come before any computation.
    """
    os.environ.setdefault("PJRT_NPROC", "1")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leave the cards to workers


def _free_in_cgroups() -> list[int]:
    """What a container or a Slurm job still allows, in either version of Linux's cgroups."""
    limits = []
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controller, path = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for group in (Path(path), *Path(path).parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int(Path(f"{CGROUPS / controller}{group}", name).read_text()))
    return [limit - psutil.Process().memory_info().rss for limit in limits]
