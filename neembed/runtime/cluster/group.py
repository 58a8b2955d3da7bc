"""The caller's side of an actor group on Dask.

A client's calls to an actor are relayed by the scheduler, so they come in pieces of `message_bytes`. Larger work goes
by tasks that are pinned to the actor's worker and find it there by name.
"""

import asyncio
import concurrent.futures
import copy
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from dask.sizeof import sizeof
from distributed import Client, Future, get_client

from neembed.base.errors import InputError
from neembed.runtime.cluster.actor import GroupAddress, ShardActor
from neembed.runtime.cluster.clients import current_worker
from neembed.runtime.cluster.placement import KEY_PREFIX
from neembed.runtime.cluster.watch import Watch, event_loop, leave_thread_pool
from neembed.runtime.interface import ActorGroup, Calls, Report, Runtime, S, T

_MAX_TASK_BYTES = 2**20  # larger arguments stay out of Dask's graph
_PROGRESS_SECONDS = 0.5
_CLOSING_SECONDS = 0.5


class _Call:
    """A task's work on an actor. It hides the arguments from Dask, which would search them for tasks."""

    def __init__(self, group: GroupAddress, index: int, method: str, function: Any, arguments: tuple) -> None:
        self._group, self._index, self._method, self._function = group, index, method, function
        self._arguments = [Future if isinstance(one, Future) else one for one in arguments]  # the class marks a gap

    def perform(self, *inputs: Any) -> Any:
        values = iter(inputs)
        arguments = [next(values) if one is Future else one for one in self._arguments]
        return getattr(self._group.actor(self._index), self._method)(self._function, arguments)


class DaskGroup(ActorGroup[S]):
    """A pickled copy can only `call` and `ask`, and talks to the actors directly."""

    message_bytes = 2**24

    def __init__(self, client: Client, workers: Sequence[str], advice: str, reopen: Callable[..., Runtime]) -> None:
        self.workers, self._advice, self._reopen = list(workers), advice, reopen
        self.location = f"on {len(workers)} Dask worker{'s' * (len(workers) > 1)}"
        self._address = GroupAddress(f"{KEY_PREFIX}actor-{uuid.uuid4().hex}", tuple(workers))
        self.watch = Watch(client, workers, advice)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("workers", "_address", "_advice")}

    def fill(self, make: Callable[..., S], calls: Calls, sizes: Sequence[int], threads: int | None) -> None:
        address, actors = self._address, dict[str, Future]()
        for index, (worker, size) in enumerate(zip(self.workers, sizes or [0] * len(self.workers), strict=True)):
            place = {"key": address.key(index), "workers": [worker], "actor": True}
            actors[worker] = self.watch.node.submit(partial(ShardActor, address, index, size, threads), **place)
        self.watch.track(list(actors.values()))
        leave_thread_pool()

        async def made() -> None:
            for error in filter(None, await asyncio.gather(*[actor.exception() for actor in actors.values()])):
                raise error  # within the wait, which asks whether a lost worker is the cause

        self.watch.wait(made)
        self.watch.actors = actors  # from now on, an actor's error can only be Dask's word for a lost worker
        self._threads = sum(self._gather([self.submit(at, make, own, "start") for at, own in enumerate(calls)]))

    def submit(self, index: int, function: Callable[..., Any], arguments: tuple, method: str = "apply") -> Future:
        """A task on the shard's worker. Futures among the arguments become their values."""
        call: Any = _Call(self._address, index, method, function, arguments)
        if sizeof(arguments) >= _MAX_TASK_BYTES:
            call = self.watch.scatter(call, [self.workers[index]])
        name = getattr(function, "__name__", "call").strip("_")
        place = {"key": f"{KEY_PREFIX}{name}-{uuid.uuid4().hex}", "workers": [self.workers[index]]}
        inputs = [one for one in arguments if isinstance(one, Future)]
        return self.watch.track([self.watch.node.submit(_Call.perform, call, *inputs, **place)])[0]

    def _gather(self, tasks: list[Future]) -> list[Any]:
        try:
            return self.watch.gather(tasks)
        finally:
            for task in tasks:  # an exception's traceback would keep them alive
                task.release()

    def map_each(self, function: Callable[..., T], calls: Iterable[tuple[int, tuple]]) -> list[T]:
        results: list[T] = []
        wave: dict[int, Future] = {}  # one task at a time on each worker, which bounds the memory
        for index, arguments in calls:
            if index in wave:
                results += self._gather([wave.pop(shard) for shard in list(wave)])
            wave[index] = self.submit(index, function, arguments)
        return results + self._gather(list(wave.values()))

    def run(self, function: Callable[..., T], *arguments: Any, report: Report = lambda _: None) -> list[T]:
        node, address, share_done = self.watch.node, self._address, 0.0

        async def follow() -> None:
            nonlocal share_done
            while True:
                await asyncio.sleep(_PROGRESS_SECONDS)
                share_done = await address.invoke(node, 0, "share_done")

        async def run_all() -> list[T]:
            follower = asyncio.ensure_future(follow())
            try:
                return await self._invoke(node, "run", dict.fromkeys(range(len(self.workers)), (function, *arguments)))
            finally:
                _abandon(follower)

        return self.watch.wait(run_all, lambda: report(share_done))

    def call(self, function: Callable[..., T], arguments: Mapping[int, tuple]) -> list[T]:
        return self._directly("call", function, arguments)

    def ask(self, function: Callable[..., T], arguments: Mapping[int, tuple]) -> list[T]:
        return self._directly("ask", function, arguments)

    def _directly(self, method: str, function: Callable[..., T], arguments: Mapping[int, tuple]) -> list[T]:
        if (watch := vars(self).get("watch")) is None:
            watch = Watch(current_worker() or self._address.worker_here() or get_client(), self.workers, self._advice)
        messages = {index: (function, *own) for index, own in arguments.items()}
        return watch.wait(lambda: self._invoke(watch.node, method, messages))

    async def _invoke(self, node: Any, method: str, messages: Mapping[int, tuple]) -> list[Any]:
        calls = [asyncio.ensure_future(self._address.invoke(node, at, method, *own)) for at, own in messages.items()]
        try:
            return await asyncio.gather(*calls)
        finally:
            for call in calls:
                _abandon(call)

    def colocated(self) -> GroupAddress:
        return self._address

    def local(self, wanted_for: str) -> NoReturn:
        raise InputError(
            f"{wanted_for} needs all the vectors in this process, but they are {self.location}. If they fit here, use "
            "the copy that e.gather() returns. If not, use e.pull(ids), e.to_dask_array() or e.to_parquet(path)."
        )

    def deferred(self, function: Callable[[], Any]) -> Any:
        return (partial(_copy_of_result, function),)

    def mirror(self, array: Any) -> Any:
        array.flags.writeable = False
        return array

    def count_threads(self) -> int:
        return self._threads

    def runtime(self) -> Runtime:
        return self._reopen(workers=self.workers, advice=self._advice)

    def advise(self, advice: str) -> None:
        self._advice = self.watch.advice = advice

    def close(self) -> None:
        """Empty the actors that still answer, and let Dask forget them all."""
        node, self.location = self.watch.node, "closed"

        async def close_one(index: int) -> None:
            with suppress(Exception):
                await asyncio.wait_for(self._address.invoke(node, index, "close"), _CLOSING_SECONDS)

        if node.status == "running":
            alive = [index for index, actor in enumerate(self.watch.actors.values()) if actor.status == "finished"]
            closes = [asyncio.run_coroutine_threadsafe(close_one(index), event_loop(node)) for index in alive]
            concurrent.futures.wait(closes, 2 * _CLOSING_SECONDS)
        self.watch.actors.clear()
        self.watch.release()


def _copy_of_result(function: Callable[[], T]) -> T:
    """A reply from an actor on the task's own worker is not serialised, and may be a view of its shard."""
    return copy.copy(function())


def _abandon(task: asyncio.Future[Any]) -> None:
    if not task.cancel() and not task.cancelled():
        task.exception()  # or asyncio would log it
