"""One actor on each of some workers, and the ways to reach them.

A client's calls to an actor are relayed by the scheduler, so they carry only small things, and are used for what must
happen exactly once. Bulk data goes by tasks that are pinned to the actor's worker and find it there by name. A task
can run twice.
"""

import asyncio
import copy
import uuid
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from distributed import Client, Future, get_worker
from distributed.diagnostics.plugin import SchedulerPlugin

from neembed.base.errors import WorkerLost
from neembed.cluster.watch import Watch

T = TypeVar("T")

KEY_PREFIX = "neembed-"
_CLOSING_SECONDS = 0.5
_HOSTS: weakref.WeakValueDictionary[str, "Host"] = weakref.WeakValueDictionary()


class Host:
    """An actor that starts empty. If Dask ever makes it anew, it is empty again and says so."""

    def __init__(self, key: str, size: int) -> None:
        self._key, self._size, self._worker = key, size, get_worker()
        self.guest: Any = None
        _HOSTS[key] = self

    def __sizeof__(self) -> int:
        """What it is going to hold, because Dask asks only once, when the actor is made."""
        return self._size

    def require_guest(self) -> Any:
        if self.guest is None:
            raise actor_gone(self._worker.address)
        return self.guest

    def is_released(self) -> bool:
        """Whether Dask has let go of this actor, as it does when the caller dies."""
        return self._key not in self._worker.state.actors

    async def close(self) -> None:
        self.guest = None


def actor_gone(address: str) -> WorkerLost:
    return WorkerLost(f"The actor on the Dask worker {address} was freed or restarted.", address)


def _beside_host(key: str, function: Callable[..., T], *arguments: Any) -> T:
    if (host := _HOSTS.get(key)) is None:
        raise actor_gone(get_worker().address)
    return function(host, *arguments)


def _on_guest(host: Host, function: Callable[..., T], *arguments: Any) -> T:
    return function(host.require_guest(), *arguments)


class _SpareOurWorkers(SchedulerPlugin):
    """Adaptive scaling would retire a worker that runs no task, even if it holds an actor."""

    name = "neembed-spare-workers"
    idempotent = True

    def valid_workers_downscaling(self, scheduler: Any, workers: list[Any]) -> list[Any]:
        return [
            worker for worker in workers if not any(str(task.key).startswith(KEY_PREFIX) for task in worker.has_what)
        ]


def spare_our_workers(client: Client) -> None:
    client.register_plugin(_SpareOurWorkers())


def hold(client: Client, address: str) -> Future:
    """Have a worker spared for as long as the future lives, though it has no actor yet."""
    return client.submit(int, key=f"{KEY_PREFIX}hold-{uuid.uuid4().hex}", workers=[address])


class Crew:
    def __init__(
        self,
        client: Client,
        workers: Sequence[str],
        kind: type[Host] = Host,
        others: Sequence[str] = (),
        sizes: Sequence[int] = (),
    ) -> None:
        """`others` are workers with no actor whose loss also ends the job. `sizes` are the actors' bytes."""
        self.client, self.workers = client, list(workers)
        self.watch = Watch(client, list(dict.fromkeys([*workers, *others])))
        self._keys = [f"{KEY_PREFIX}actor-{uuid.uuid4().hex}" for _ in workers]
        self.handles: list[Any] = []
        try:
            for key, address, size in zip(self._keys, workers, sizes or [0] * len(workers), strict=True):
                # The name is wrapped, or Dask would take it for a reference to the task itself.
                self.watch.actors[address] = client.submit(
                    _named, kind, key.encode(), size, key=key, workers=[address], actor=True
                )
            handles = self.watch.gather(list(self.watch.actors.values()))
            with client.as_current():  # a new handle binds to the current client, which need not be ours
                self.handles = [copy.copy(handle) for handle in handles]
        except BaseException:
            self.close()
            raise

    def submit_to_host(self, index: int, function: Callable[..., Any], *arguments: Any) -> Future:
        """A task that calls function(actor, *arguments). Futures among the arguments become their values."""
        key, task = self._keys[index], f"{KEY_PREFIX}{function.__name__.strip('_')}-{uuid.uuid4().hex}"
        future = self.client.submit(
            _named, _beside_host, key.encode(), function, *arguments, key=task, workers=[self.workers[index]]
        )
        return self.watch.track([future])[0]

    def submit(self, index: int, function: Callable[..., Any], *arguments: Any) -> Future:
        """The same for what the actor holds."""
        return self.submit_to_host(index, _on_guest, function, *arguments)

    def each(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return self.watch.gather([self.submit(index, function, *arguments) for index in range(len(self.workers))])

    def close(self) -> None:
        """Empty the actors that still answer, and let Dask forget them all."""
        handles, self.handles = self.handles, []

        async def close_one(handle: Any) -> None:
            with suppress(Exception):
                await asyncio.wait_for(handle.close(), _CLOSING_SECONDS)

        async def close_all() -> None:
            await asyncio.gather(*map(close_one, handles))

        if self.client.status == "running":
            with suppress(Exception):
                self.client.sync(close_all)
                self.client.cancel(list(self.watch.actors.values()), force=True)
        self.watch.actors.clear()
        self.watch.release()


def _named(function: Callable[..., T], key: bytes, *arguments: Any) -> T:
    return function(key.decode(), *arguments)
