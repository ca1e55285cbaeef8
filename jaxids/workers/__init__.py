"""Independent tasks done side by side, on this machine's cores or cards or on a cluster.

Nothing here imports JAX until it is needed, so that a worker can start before its parent has.
"""

from jaxids.workers.machine import compute_as_a_worker
from jaxids.workers.pool import Lost, Workers

__all__ = ["Lost", "Workers", "compute_as_a_worker"]
