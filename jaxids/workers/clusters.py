"""Workers elsewhere: those of the user's Dask or Ray cluster, or of any executor.

They share no files with their parent. These are clients: none starts a cluster.
"""

import importlib
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from types import ModuleType
from typing import Any, Protocol

from jaxids.errors import InputError
from jaxids.workers import inside, machine

CONNECT_SECONDS = 10


class Team(Protocol):
    """Workers that are told apart by name, and are each given one call at a time."""

    @property
    def settings(self) -> Sequence[str]:
        """Those of JAX's that the workers take from their parent."""

    def names(self) -> Sequence[Any]:
        """The workers that there are now."""

    def submit(self, name: Any, function: Callable, *arguments: Any) -> Future:
        """The future fails if the worker is lost, and another may then take its name."""

    def close(self) -> None:
        """Stop the work in progress, where that can be done."""


def connect(cluster: str | Executor, count: int | None) -> Team:
    """At most `count` workers of the cluster at this address, or of this executor."""
    if isinstance(cluster, Executor):
        return AnyExecutor(cluster, count or machine.usable_cores())
    scheme, _, place = str(cluster).partition("://")
    if not (scheme in CLIENTS and place):
        raise InputError(
            "a cluster is given by its address: tcp://HOST:PORT or tls://HOST:PORT for Dask, or "
            f"ray://HOST:PORT for Ray; got {cluster!r}"
        )
    try:
        return CLIENTS[scheme](cluster, count)
    except InputError:
        raise
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach the cluster at {cluster}: {error}") from None


class AnyExecutor:
    """It chooses the worker itself, so a name is only a place among the calls in progress."""

    settings = inside.SETTINGS

    def __init__(self, executor: Executor, count: int) -> None:
        self._executor, self._count = executor, count

    def names(self) -> Sequence[int]:
        return range(self._count)

    def submit(self, name: int, function: Callable, *arguments: Any) -> Future:
        return self._executor.submit(function, *arguments)

    def close(self) -> None:
        pass  # it is the caller's


class Dask:
    """A name is a worker's address. Workers may join and leave at any time."""

    settings = inside.SETTINGS

    def __init__(self, address: str, count: int | None) -> None:
        self._client = _extra("distributed", "dask").Client(
            address, timeout=CONNECT_SECONDS, set_as_default=False
        )
        self._count = count
        self._calls: dict[str, Future] = {}  # each worker's latest

    def names(self) -> Sequence[str]:
        if self._client.status != "running":
            raise ConnectionError("the connection to the cluster was lost")
        present = self._client.nthreads()
        for name in self._calls.keys() - present.keys():
            self._calls.pop(name).cancel()  # Dask would wait for that worker for ever
        return sorted(present, key=lambda name: name not in self._calls)[: self._count]

    def submit(self, name: str, function: Callable, *arguments: Any) -> Future:
        import dask

        executor = self._client.get_executor(workers=[name], pure=False)
        # The warning is meant for data that is sent with every call.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            self._calls[name] = executor.submit(function, *arguments)
        return self._calls[name]

    def close(self) -> None:
        self._client.close()


class Ray:
    """A place for each card of the cluster, or else for each core. Ray chooses the worker."""

    settings = inside.SETTINGS

    def __init__(self, address: str, count: int | None) -> None:
        self._ray = _extra("ray", "ray")
        self._connection = self._ray.init(address)
        self._count = count
        self._call = self._ray.remote(
            num_gpus=int("GPU" in self._ray.cluster_resources()),
            max_calls=0,  # a worker stays, with its data and programs
            max_retries=0,
            runtime_env={"env_vars": machine.ONE_THREAD},
        )(lambda function, *arguments: function(*arguments))

    def names(self) -> Sequence[int]:
        resources = self._ray.cluster_resources()
        return range(int(resources.get("GPU") or resources.get("CPU", 0)))[: self._count]

    def submit(self, name: int, function: Callable, *arguments: Any) -> Future:
        return self._call.remote(function, *arguments).future()

    def close(self) -> None:
        self._connection.disconnect()


CLIENTS: dict[str, Callable[[str, int | None], Team]] = {"tcp": Dask, "tls": Dask, "ray": Ray}


def _extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"this cluster needs: pip install 'jaxids[{extra}]'") from None
