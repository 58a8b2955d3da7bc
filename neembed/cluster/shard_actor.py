"""A `Shard` as a Dask actor.

A worker runs all its actors' plain methods on one thread, where two that call each other would deadlock. So the
methods here are async, and the work is done on threads that the actor owns.
"""

import asyncio
import pickle
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from neembed.base.threads import Pool
from neembed.cluster.crew import Host
from neembed.cluster.watch import event_loop
from neembed.corpus.base import Pairing, Resident
from neembed.training.executor import Stopped
from neembed.training.losses import Block
from neembed.training.plan import Plan
from neembed.training.schedule import BlockName
from neembed.training.shard import EpisodeResult, Shard

_SEND_SECONDS = 120  # and one more for each megabyte


class _Post:
    """Sends blocks to peers. A call on a peer that has died never returns, so each has a time limit."""

    def __init__(self) -> None:
        self.peers: Sequence[Any] = ()
        self.loop: asyncio.AbstractEventLoop | None = None
        self._sending: list[Future[None]] = []
        self._lock = threading.Lock()
        self._turns: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)  # one block at a time to each peer, in order

    def send(self, shard: int, name: BlockName, block: Block, delivered: Callable[[], None]) -> None:
        async def deliver() -> None:
            parcel = list(block)
            try:
                async with self._turns[shard]:
                    call = self.peers[shard].receive(name.matrix, name.number, parcel)
                    await asyncio.wait_for(call, _SEND_SECONDS + block.rows.nbytes / 1e6)
                delivered()
            finally:
                parcel.clear()  # Dask leaves a call's arguments in a reference cycle, until a full garbage collection

        assert self.loop is not None
        with self._lock:
            self._sending.append(asyncio.run_coroutine_threadsafe(deliver(), self.loop))

    def unfinished(self) -> list[Future[None]]:
        """Raises the error of any send that has failed."""
        with self._lock:
            sending, self._sending = self._sending, []
            for send in sending:
                if send.done():
                    send.result()
                else:
                    self._sending.append(send)
            return list(self._sending)

    def count_unsent(self) -> int:
        with self._lock:
            return sum(not send.done() for send in self._sending)

    def close(self) -> None:
        with self._lock:
            for send in self._sending:
                send.cancel()
        self.peers = ()


class ShardActor(Host):
    def __init__(self, key: str, size: int) -> None:
        super().__init__(key, size)
        self._post = _Post()
        self._pools: list[Pool] = []
        self._settled: Any = None
        self._parts: dict[int, list[Any]] = {}
        self._next_episode = 0
        self._share_done = 0.0
        self._closed = False

    def start(self, cargo: "Cargo", index: int, pickled_peers: bytes, threads: int | None) -> None:
        """Called by a task, since a handle can only find its worker if it is unpickled in one."""
        if self.guest is None and not self._closed:
            self._post.peers, self._post.loop = pickle.loads(pickled_peers), event_loop(self._worker)
            shards = len(self._post.peers)
            self._settled = cargo.resident and cargo.resident.settle(cargo.resident_value)
            self._pools = [Pool(threads or self._worker.state.nthreads), Pool(1)]
            self.guest = Shard(cargo.plan, cargo.pairing, index, shards, self._pools[0], self._post.send)

    def load(self, episode: int, *partitions: list[Any]) -> None:
        """Called by a task. One that comes again, or late, changes nothing."""
        if episode >= self._next_episode and not self._closed:
            self._parts.setdefault(episode, [part for partition in partitions for part in partition])

    async def run_episode(self, episode: int, top_tree: np.ndarray | None) -> EpisodeResult:
        shard = self.require_guest()
        self._next_episode, self._share_done = episode + 1, 0.0
        try:
            work = self._pools[1].submit(shard.run_episode, episode, self._parts.pop(episode), top_tree, self._report)
            outcome = await asyncio.wrap_future(work)
            await asyncio.gather(*map(asyncio.wrap_future, self._post.unfinished()))
            return outcome
        except BaseException as error:
            await self.close()
            if isinstance(error, asyncio.CancelledError):  # by `close`; Dask would send no reply for this one
                raise Stopped from None
            raise

    def _report(self, share: float) -> None:
        self._share_done = share
        self._post.unfinished()
        if self.is_released():
            raise Stopped

    async def share_done(self) -> float:
        return self._share_done

    async def receive(self, matrix: str, number: int, parcel: list[np.ndarray]) -> None:
        """The reply waits until there is room for another, or the whole ring would pile up at its slowest shard.

        The shards of a ring cannot all be over their share. Those of a tournament swap blocks, and need no brake.
        """
        shard = self.require_guest()
        shard.receive(BlockName(matrix, number), Block(*parcel))
        room = len(shard.plan.blocks_at(shard.partitions)) + shard.spare_blocks
        deadline = time.monotonic() + _SEND_SECONDS / 2
        while not (shard.plan.settings.one_matrix or self._closed) and time.monotonic() < deadline:
            if len(shard.blocks) + self._post.count_unsent() <= room:
                break
            await asyncio.sleep(0.005)

    async def close(self) -> None:
        self._closed = True
        if self.guest is not None:
            self.guest.stop()
        self._post.close()
        for pool in self._pools:
            pool.shutdown(wait=False, cancel_futures=True)
        self._parts.clear()
        self.guest = self._settled = None


class Cargo:
    """What every shard is sent once."""

    def __init__(self, plan: Plan, pairing: Pairing, resident: Resident[Any] | None) -> None:
        self.plan, self.pairing, self.resident = plan, pairing, resident
        self.resident_value = resident and resident.value
