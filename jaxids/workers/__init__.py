"""Independent tasks done side by side, on this machine's cores or cards or on a cluster."""

from jaxids.workers.machine import compute_as_a_worker
from jaxids.workers.pool import Lost, Workers, workers_for

__all__ = ["Lost", "Workers", "compute_as_a_worker", "workers_for"]
