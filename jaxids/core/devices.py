"""The devices that work is shared among: every core of a CPU, or every card."""

import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxids.core.settings import Count, checked, is_traced
from jaxids.errors import InputError

DIVIDED, WHOLE = PartitionSpec("devices"), PartitionSpec()  # along an array's first axis


@checked
def use_cores(count: Count | None = None) -> None:
    """Make each CPU core a JAX device, so that a fitness is computed on all of them.

    JAX takes a whole CPU for one device, and keeps few of its cores busy. Call this before any
    computation. Every command does; in Python it is left to the caller, because it changes JAX's
    settings. The number of devices changes no draw, and the order of no sum.

    Args:
        count: How many. By default all that this process may use, unless a number was set
            already, as by JAX_NUM_CPU_DEVICES.

    Raises:
        InputError: JAX has started with another number.

    Example:
        >>> use_cores()  # doctest: +SKIP
    """
    import joblib

    is_flagged = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if count is None and (is_flagged or jax.config.values["jax_num_cpu_devices"] > 0):
        return
    count = count or joblib.cpu_count()
    try:
        jax.config.update("jax_num_cpu_devices", count)
    except RuntimeError:
        if len(jax.local_devices(backend="cpu")) != count:
            raise InputError(
                "JAX has started already; call use_cores() before any computation"
            ) from None


def is_cpu() -> bool:
    return jax.default_backend() == "cpu"


def is_one_cpu() -> bool:
    """Whether all devices are cores of this machine, which share its memory."""
    return is_cpu() and jax.process_count() == 1


def all_devices() -> Mesh:
    """Every device of every process. One alone runs the same program as several, to round alike."""
    return Mesh(np.array(jax.devices()), tuple(DIVIDED))


def rounded_up(count: int, mesh: Mesh | None) -> int:
    """The least number from `count` on that the devices can divide equally."""
    return count + -count % (mesh.size if mesh else 1)


def side_by_side(
    function: Callable[..., Array], items: Any, count: int, mesh: Mesh, *shared: Any
) -> Array:
    """`function(item, *shared)` for the first `count` items, which the devices divide between them.

    Each device gets all the results. A gradient recomputes each item's work, and stores none of it.
    """
    room, work = rounded_up(count, mesh), recomputed(function)

    def filled(leaf: Array) -> Array:
        return jnp.pad(leaf, [(0, room - len(leaf))] + [(0, 0)] * (leaf.ndim - 1))

    def on_device(own: tuple[Array, Any], shared: tuple) -> Array:
        def unless_spare(pair: tuple[Array, Any]) -> Array:
            # XLA compiles a branch apart from the loop, whose length then changes no rounding.
            number, item = pair
            result = jax.eval_shape(work, item, *shared)
            blank = jnp.zeros(result.shape, result.dtype)
            return lax.cond(number < count, work, lambda *_: blank, item, *shared)

        return lax.map(recomputed(unless_spare), own)

    results = jax.shard_map(
        on_device, mesh=mesh, in_specs=(DIVIDED, WHOLE), out_specs=DIVIDED, check_vma=False
    )((jnp.arange(room), jax.tree.map(filled, items)), shared)
    return on_every_device(results, mesh)[:count]


def recomputed(function: Callable) -> Callable:
    """Keeps the gradient of a loop from storing the activations of every turn."""
    return jax.checkpoint(function, prevent_cse=False)


def on_every_device(arrays: Any, mesh: Mesh | None) -> Any:
    """Within a compiled function: the arrays, and their gradients, whole on each device."""
    return lax.with_sharding_constraint(arrays, NamedSharding(mesh, WHOLE)) if mesh else arrays


def for_every_core(arrays: Any) -> Any:
    """The arrays on all devices of one CPU. Coming from NumPy, they stay one copy in memory."""
    if is_traced(*jax.tree.leaves(arrays)):
        return arrays
    return jax.device_put(jax.tree.map(np.asarray, arrays), NamedSharding(all_devices(), WHOLE))
