"""How many workers this machine has room for, and the environment that keeps each to its part."""

import multiprocessing
import os
from contextlib import suppress
from pathlib import Path

import jax
import joblib
import psutil

WORKER_BYTES = 768 * 2**20  # JAX, the other libraries and some compiled programs
COPIES = 6  # of its data that a worker holds at once: received, split, encoded and tiled
# For XLA, OpenMP, the BLAS libraries and joblib. A worker is tied to no core, so the system spreads
# the workers of all commands over the cores that are free.
ONE_THREAD = {
    "PJRT_NPROC": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",
}
SHARING_CARDS = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # a parent has its workers' cards open
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def usable_cores() -> int:
    """Those that affinity and quotas allow. A daemon may start no process, so it has one."""
    return 1 if multiprocessing.current_process().daemon else joblib.cpu_count()


def cores_or_cards() -> int:
    """A TPU belongs to the first process that opens it, so it counts as one."""
    return {"cpu": usable_cores(), "gpu": jax.local_device_count()}.get(jax.default_backend(), 1)


def workers_in_memory(data_bytes: int) -> int:
    """How many workers the free memory holds, each with its own copy of the data."""
    free = min([psutil.virtual_memory().available, *_free_in_cgroups()])
    return free // (WORKER_BYTES + COPIES * data_bytes)


def card_of(worker: int) -> dict[str, str]:
    """The environment in which the worker with this number sees one GPU, if there are any."""
    if jax.default_backend() != "gpu":
        return {}
    cards = [str(number) for number in range(jax.local_device_count())]
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        cards = visible.split(",")[: len(cards)]
    return {"CUDA_VISIBLE_DEVICES": cards[worker % len(cards)]} | SHARING_CARDS


def compute_as_a_worker() -> None:
    """Make what JAX computes in this process round as it would in a worker, on any machine.

    XLA splits a long sum by the number of its threads. This must come before any computation.
    """
    os.environ.update({"PJRT_NPROC": "1"} | SHARING_CARDS)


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
