"""The workers' side of an actor group: the Dask actor that holds a shard, and its messages to other actors.

A worker runs all its actors' plain methods on one thread, where two that call each other would deadlock. So the
methods that others call are async, and long work is done on a thread of its own.
"""

import asyncio
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from dask.sizeof import sizeof
from distributed import Client, Worker, get_worker
from distributed.protocol import to_serialize

from neembed.base.errors import WorkerLost
from neembed.base.threads import Pool
from neembed.runtime.cluster.watch import event_loop
from neembed.runtime.interface import Peers, Stopped

_SEND_SECONDS = 120  # and one more for each megabyte
_ACTORS: weakref.WeakValueDictionary[str, "ShardActor"] = weakref.WeakValueDictionary()  # of this process, by key


class GroupAddress(NamedTuple):
    """All that it takes to reach a group's actors. As an argument, it turns into the shard on the same worker."""

    name: str
    workers: tuple[str, ...]

    def key(self, index: int) -> str:
        return f"{self.name}-{index}"

    def actor(self, index: int) -> "ShardActor":
        """Only on its own worker."""
        if (actor := _ACTORS.get(self.key(index))) is None:
            raise self.gone(index)
        return actor

    def worker_here(self) -> Worker | None:
        """One that holds an actor of the group in this process. A shard's own threads cannot ask `get_worker`."""
        return next((actor.worker for actor in self.actors_here()), None)

    def actors_here(self) -> Iterator["ShardActor"]:
        """Those in this process. Addresses cannot tell whose they are: the scheduler resolves a worker's host name."""
        return filter(None, (_ACTORS.get(self.key(at)) for at in range(len(self.workers))))

    def gone(self, index: int) -> WorkerLost:
        address = self.workers[index]
        return WorkerLost(f"The data on the Dask worker {address} was freed, or it restarted.", address)

    async def invoke(self, node: Client | Worker, index: int, method: str, *arguments: Any) -> Any:
        """Call an actor's method by the message that Dask's `Actor` handle sends.

        The handle itself never answers if the actor is gone, and keeps a call's arguments in a reference cycle.
        """
        address, key = self.workers[index], self.key(index)
        if (actor := _ACTORS.get(key)) and actor.worker is node:
            return await getattr(actor, method)(*arguments)
        message = {"function": method, "actor": key, "args": list(map(to_serialize, arguments))}
        try:
            if isinstance(node, Worker) or node.direct_to_workers:
                reply = await node.rpc(address).actor_execute(**message)
            else:
                reply = await node.scheduler.proxy(worker=address, msg={"op": "actor_execute", **message})
        except Exception as error:  # the worker's KeyError, which the scheduler may have wrapped
            if key in str(error) or isinstance(error, KeyError):
                raise self.gone(index) from error
            raise
        if reply["status"] != "OK":
            raise reply["exception"]
        return reply["result"]


class _ActorPeers(Peers):
    def __init__(self, group: GroupAddress, index: int, worker: Worker, threads: int | None) -> None:
        super().__init__(threads or worker.state.nthreads)
        self.index, self.count, self.share_done = index, len(group.workers), 0.0
        self._group, self._worker, self._lock = group, worker, threading.Lock()
        self._sends: list[Future[None]] = []
        self._closed = False
        self._turns: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    def report(self, share: float) -> None:
        self.share_done = share
        self.unsent()
        # Dask lets go of the actor when the caller dies. A retiring worker cannot exit while this thread runs.
        if self._closed or self._group.key(self.index) not in self._worker.state.actors:
            raise Stopped

    def send(self, shard: int, message: tuple, delivered: Callable[[], None]) -> None:
        async def deliver() -> None:
            async with self._turns[shard]:
                call = self._group.invoke(self._worker, shard, "receive", *message)
                await asyncio.wait_for(call, _SEND_SECONDS + sizeof(message) / 1e6)  # a frozen peer never answers
            delivered()

        with self._lock:
            if self._closed:
                raise Stopped
            self._sends.append(asyncio.run_coroutine_threadsafe(deliver(), event_loop(self._worker)))

    def unsent(self) -> list[Future[None]]:
        """Raises the error of any send that has failed. The others stay listed, for `close`."""
        with self._lock:
            for send in [send for send in self._sends if send.done()]:
                send.result()
                self._sends.remove(send)
            return list(self._sends)

    def count_unsent(self) -> int:
        with self._lock:
            return sum(not send.done() for send in self._sends)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._sends:
                self._sends.pop().cancel()


class ShardActor:
    """It starts empty, and a task fills it. So if Dask ever makes it anew, it is empty again and says so."""

    def __init__(self, group: GroupAddress, index: int, size: int, threads: int | None) -> None:
        self._group, self._index, self._size, self.worker = group, index, size, get_worker()
        self._peers = _ActorPeers(group, index, self.worker, threads)
        self._shard: Any = None
        self._closed = False
        _ACTORS[group.key(index)] = self

    def __sizeof__(self) -> int:
        """What it is going to hold, because Dask asks only once, when the actor is made."""
        return self._size

    @property
    def shard(self) -> Any:
        if self._shard is None:
            raise self._group.gone(self._index)
        return self._shard

    def start(self, make: Callable[..., Any], arguments: Sequence[Any]) -> int:
        """Called by a task, which changes nothing if it comes again. Returns the shard's threads."""
        if self._shard is None and not self._closed:
            self._shard = make(self._peers, *self._resolved(arguments))
        return self._peers.threads or 1

    def apply(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        return function(self.shard, *self._resolved(arguments))

    def _resolved(self, arguments: Sequence[Any]) -> list[Any]:
        return [one.actor(self._index).shard if isinstance(one, GroupAddress) else one for one in arguments]

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.apply(function, arguments)

    async def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.to_thread(self.apply, function, arguments)

    async def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self._peers.share_done, thread = 0.0, Pool(1)
        try:
            result = await asyncio.wrap_future(thread.submit(self.apply, function, arguments))
            await asyncio.gather(*map(asyncio.wrap_future, self._peers.unsent()))
            return result
        except BaseException as error:
            await self.close()  # the work was cut off anywhere, so the shard is of no more use
            if isinstance(error, asyncio.CancelledError):  # by `close`; Dask would send no reply for this one
                raise Stopped from None
            raise
        finally:
            thread.shutdown(wait=False)

    async def share_done(self) -> float:
        return self._peers.share_done

    async def receive(self, *message: Any) -> None:
        """The reply waits until there is room for another, or a whole ring would pile up at its slowest shard."""
        self.shard.receive(*message)
        deadline = time.monotonic() + _SEND_SECONDS / 2
        while not (self._closed or self._shard.has_room()) and time.monotonic() < deadline:
            await asyncio.sleep(0.005)

    async def close(self) -> None:
        shard, self._shard, self._closed = self._shard, None, True
        self._peers.close()
        if hasattr(shard, "close"):
            await asyncio.to_thread(shard.close)  # it may wait for its threads
