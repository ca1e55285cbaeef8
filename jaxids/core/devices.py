"""The devices that work is shared among: every core of a CPU, or every card."""

import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxids.core.settings import Count, checked
from jaxids.errors import InputError

DIVIDED, WHOLE = PartitionSpec("devices"), PartitionSpec()  # along an array's first axis


@checked
def use_cores(count: Count | None = None) -> None:
    """Make each CPU core a JAX device, so that a fitness is computed on all of them.

    JAX takes a whole CPU for one device, and keeps few of its cores busy. Call this before any
    computation. Every command does; in Python it is left to the caller, because it changes JAX's
    settings. The number of devices changes no result.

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


def all_devices() -> Mesh | None:
    """Every device of every process, or None if there is only one."""
    return Mesh(np.array(jax.devices()), tuple(DIVIDED)) if jax.device_count() > 1 else None


def rounded_up(count: int, mesh: Mesh | None) -> int:
    """The least number from `count` on that the devices can divide equally."""
    return count + -count % (mesh.size if mesh else 1)


def side_by_side(function: Callable[[Any], Any], items: Any, mesh: Mesh | None) -> Any:
    """`lax.map`, with the items divided among the devices. Each device gets all the results."""
    if mesh is None:
        return lax.map(function, items)
    count = len(jax.tree.leaves(items)[0])
    spare = np.arange(count, rounded_up(count, mesh)) % count
    if len(spare):
        items = jax.tree.map(lambda leaf: jnp.concatenate([leaf, leaf[spare]]), items)
    results = jax.shard_map(
        lambda own: lax.map(function, own),
        mesh=mesh,
        in_specs=(DIVIDED,),
        out_specs=DIVIDED,
        check_vma=False,
    )(items)
    return jax.tree.map(lambda leaf: leaf[:count], on_every_device(results, mesh))


def on_every_device(arrays: Any, mesh: Mesh | None) -> Any:
    """Within a compiled function: the arrays, and their gradients, whole on each device."""
    return lax.with_sharding_constraint(arrays, NamedSharding(mesh, WHOLE)) if mesh else arrays
