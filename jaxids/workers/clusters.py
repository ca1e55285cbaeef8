"""Workers elsewhere: those of the user's Dask or Ray cluster, or of any executor.

They share no files with their parent. These are clients: none starts a cluster.
"""

import importlib
from collections.abc import Callable, Hashable, Sequence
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
        """The future fails if the worker is lost."""

    def discard(self, name: Any) -> None:
        """Forget a lost worker. Another may take its name."""

    def close(self) -> None:
        """Stop the work in progress, where that can be done."""


def connect(cluster: str | Executor, count: int | None) -> Team:
    """At most `count` workers of the cluster at this address, or of this executor."""
    if not isinstance(cluster, str):
        return AnyExecutor(cluster, count or machine.usable_cores())
    scheme = cluster.partition("://")[0]
    if scheme not in CLIENTS or scheme == cluster:
        raise InputError(
            "a cluster's address is tcp://HOST:PORT or tls://HOST:PORT for Dask, or "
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

    def discard(self, name: int) -> None:
        pass

    def close(self) -> None:
        pass  # it is the caller's


class Dask:
    """Workers may join and leave at any time. Dask gives a lost one's call to another."""

    settings = inside.SETTINGS

    def __init__(self, address: str, count: int | None) -> None:
        self._client = _extra("distributed", "dask").Client(
            address, timeout=CONNECT_SECONDS, set_as_default=False
        )
        self._count = count

    def names(self) -> Sequence[str]:
        if self._client.status != "running":
            raise ConnectionError("the connection to the cluster was lost")
        return list(self._client.nthreads())[: self._count]

    def submit(self, name: str, function: Callable, *arguments: Any) -> Future:
        import dask

        executor = self._client.get_executor(workers=[name], allow_other_workers=True, pure=False)
        # The warning is for data that is sent with every call.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return executor.submit(function, *arguments)

    def discard(self, name: str) -> None:
        pass

    def close(self) -> None:
        self._client.close()


class Ray:
    """An actor for each card of the cluster, or for each core if it has no card."""

    settings = inside.SETTINGS

    def __init__(self, address: str, count: int | None) -> None:
        self._ray = _extra("ray", "ray")
        self._connection = self._ray.init(address)
        self._count = count
        self._actors: dict[Hashable, Any] = {}

    def names(self) -> Sequence[int]:
        resources = self._ray.cluster_resources()
        return range(int(resources.get("GPU") or resources.get("CPU", 0)))[: self._count]

    def submit(self, name: int, function: Callable, *arguments: Any) -> Future:
        if name not in self._actors:
            cards = int("GPU" in self._ray.cluster_resources())
            threads = {"env_vars": machine.ONE_THREAD}
            actor = self._ray.remote(num_cpus=1, num_gpus=cards, runtime_env=threads)(_Actor)
            self._actors[name] = actor.remote()
        return self._actors[name].call.remote(function, *arguments).future()

    def discard(self, name: int) -> None:
        if name in self._actors:
            self._ray.kill(self._actors.pop(name))

    def close(self) -> None:
        self._connection.disconnect()  # which ends its actors


class _Actor:
    def call(self, function: Callable, *arguments: Any) -> Any:
        return function(*arguments)


CLIENTS: dict[str, Callable[[str, int | None], Team]] = {"tcp": Dask, "tls": Dask, "ray": Ray}


def _extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"this cluster needs: pip install 'jaxids[{extra}]'") from None
