"""`jaxids train --distributed`: one run over several processes, each with its share of the rows."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxids.cli.output import note
from jaxids.errors import InputError

HEARTBEAT = 30  # seconds of silence after which a process counts as lost


def join(coordinator: str | None, share: tuple[int, int] | None) -> None:
    """Must come before any computation. Without arguments, the scheduler says who is who."""
    import jax

    from jaxids.core.interrupts import STOP_SIGNALS

    if (coordinator is None) != (share is None):
        raise InputError("--coordinator and --share go together")
    # Without this, losing a process aborts the others from C++, before they can say why.
    jax.config.update("jax_enable_recoverability", True)
    # That service would catch SIGTERM, and wait for a signal from the training loop.
    jax.config.update("jax_enable_preemption_service", False)
    # A process that stopped early by itself would leave the others waiting in a sum. Nor would a
    # handler in Python run while JAX waits for the others to join.
    for ending in STOP_SIGNALS:
        if signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, signal.SIG_DFL)
    try:
        jax.distributed.initialize(
            coordinator,
            num_processes=share and share[1],
            process_id=share and share[0] - 1,
            coordinator_bind_address=coordinator,
            heartbeat_timeout_seconds=HEARTBEAT,
        )
    except ValueError as error:
        raise InputError(
            f"no cluster was found ({error}); start with srun or mpirun, or give each process "
            "--coordinator HOST:PORT and --share K/N"
        ) from None
    # Gloo announces itself on descriptor 1, where only results belong.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)
    os.dup2(2, 1)


def leave_unless_first() -> None:
    """After training, the first process saves and reports, and the others end."""
    import jax
    from jax.experimental import multihost_utils

    if jax.process_count() > 1:
        # The first holds the coordinator, so it must not end while another is still at work.
        multihost_utils.sync_global_devices("trained")
    if jax.process_index() > 0:
        jax.distributed.shutdown()
        sys.exit(0)


@contextmanager
def ending_if_a_process_is_lost(checkpoints: Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        if not any(word in str(error).lower() for word in ("gloo", "nccl", "coordination")):
            raise
        note(
            f"error: a process of this run was lost. Progress is kept in {checkpoints}: "
            "start the same command again to resume"
        )
        sys.stderr.flush()
        os._exit(1)  # an orderly exit would wait for the lost process
