"""A job's workers on a Dask cluster, and the tasks that run on them."""

import asyncio
import concurrent.futures
import math
import operator
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import dask
from dask.bag import Bag
from dask.delayed import Delayed
from distributed import Client, Future, get_worker

from neembed.base.errors import InputError, WorkerLost
from neembed.runtime.cluster import placement
from neembed.runtime.cluster.actor import GroupAddress
from neembed.runtime.cluster.group import DaskGroup
from neembed.runtime.cluster.watch import Watch, event_loop, keep_awake, life_of
from neembed.runtime.interface import ActorGroup, Calls, Footprint, MakePieces, Runtime, S, T

_SETTLING_SECONDS = 2
_AWAKE_SECONDS = 1


class DaskRuntime(Runtime):
    """Every task is pinned to its workers, so that none goes to one that was dropped."""

    def __init__(self, client: Client, threads: int | None, workers: Sequence[str] = (), advice: str = "") -> None:
        self._client, self.threads, self.workers, self._advice = client, threads, list(workers), advice
        self._wanted = self.workers or None  # None for any
        self._shunned: set[str] = set()
        self._awake: concurrent.futures.Future[None] | None = None
        self._holds: dict[str, Future] = {}
        self._scheduler, self._watch = Watch(client, (), advice), Watch(client, workers, advice)

    @classmethod
    def on_workers_of(cls, client: Client, addresses: Sequence[str] | None, threads: int | None) -> "DaskRuntime":
        wanted = () if addresses is None else placement.checked_addresses(Watch(client), addresses)
        runtime = cls(client, threads, wanted)
        if not runtime._enlist():
            raise InputError("The Dask cluster has no workers. Start some, or pass client=None to use this process.")
        return runtime

    def _enlist(self, count: int = 1) -> bool:
        """Take the workers that there are, check them, and keep them and the scheduler up until `close`."""
        found = placement.wait_for_workers(self._scheduler, count, self._wanted, self._shunned)
        self.workers = list(found)
        self._watch.follow(found)
        try:
            placement.require_same_release(self._watch)
        except WorkerLost as lost:  # it holds nothing yet
            if not self.go_on_without(lost):
                raise
            return True
        self._scheduler.wait(lambda: self._client.register_plugin(placement.SpareOurWorkers()))
        for address in set(self.workers) - set(self._holds):
            self._holds[address] = self._client.submit(int, key=_key("hold"), workers=[address])
        if self.workers and not self._awake:  # a job may work in the caller for long, and wait for nothing meanwhile
            self._awake = asyncio.run_coroutine_threadsafe(_stay_awake(self._client), event_loop(self._client))
        return bool(self.workers)

    def widened(self) -> Runtime:
        self._wanted = None
        return self

    def go_on_without(self, lost: WorkerLost) -> bool:
        if lost.address is None:
            return False
        self.close()
        # The dead have left the roster, and may be back at the same address. The silent and the paused are still on it.
        self._shunned.update(life_of(facts) for at, facts in self._scheduler.roster().items() if at in lost.others)
        return self._enlist()

    def close(self) -> None:
        self._watch.release()
        if self._awake:
            self._awake.cancel()
            self._awake = None
        while self._holds:
            self._holds.popitem()[1].release()

    def place(self, footprint: Footprint, what: str, min_workers: int = 1, *, way_out: str = "") -> list[str]:
        self._scale_up(footprint)
        try:
            return placement.choose_workers(self._free_memory(min_workers), footprint, what, min_workers, way_out)
        except InputError:
            time.sleep(_SETTLING_SECONDS)  # the workers' last reports may include actors that were just freed
            return placement.choose_workers(self._free_memory(min_workers), footprint, what, min_workers, way_out)

    def _free_memory(self, min_workers: int) -> dict[str, float]:
        free = placement.free_memory(self._scheduler, self.workers)
        if len(free) < min_workers:
            gone = min(set(self.workers) - set(free))
            raise WorkerLost(f"The Dask worker {gone} was lost. {self._advice}".strip(), gone)
        return free

    def _scale_up(self, footprint: Footprint) -> None:
        """An adaptive cluster counts only tasks, and actors are none. So raise its minimum until workers have come."""
        adaptive = getattr(self._client.cluster, "_adaptive", None)
        if self._wanted or not (adaptive and adaptive.periodic_callback):
            return
        count = min(footprint.blocks, adaptive.maximum)
        if adaptive.maximum == math.inf:  # with no bound, ask only for what the job cannot do without
            count = placement.workers_needed(footprint, min(self._free_memory(1).values())) or 1
        if count > len(self.workers):
            minimum, adaptive.minimum = adaptive.minimum, max(adaptive.minimum, count)
            try:
                self._enlist(count)
            finally:
                adaptive.minimum = min(adaptive.minimum, minimum)  # another job may have put back a lower one

    def start(
        self, make: Callable[..., S], workers: list[str], calls: Calls, sizes: Sequence[int] = ()
    ) -> ActorGroup[S]:
        reopen = partial(DaskRuntime, self._client, self.threads)
        group: DaskGroup[S] = DaskGroup(self._client, workers, self._advice, reopen)
        try:
            group.fill(make, calls, sizes, self.threads)
        except BaseException:
            group.close()
            raise
        return group

    def _submit(self, tasks: Sequence[Delayed], workers: Sequence[str] = (), **options: Any) -> list[Future]:
        places = list(workers or self.workers)
        return self._watch.track(self._client.compute(list(tasks), workers=places, **options)) if tasks else []

    def compute(self, tasks: Sequence[Delayed]) -> list[Any]:
        return self._watch.gather(self._submit(tasks))

    def share(self, value: Any, workers: list[str]) -> Any:
        return self._watch.track([Watch(self._client, workers, self._advice).scatter(value, workers)])[0]

    def feed(
        self, group: ActorGroup[S], take: Callable[[S, list], None], bag: Bag, shares: Sequence[range], stored: bool
    ) -> Callable[[], object]:
        actors, partitions, takes = cast(DaskGroup[S], group), bag.to_delayed(optimize_graph=False), []
        futures: dict[range, list[Future]] = {}
        for index, share in enumerate(shares):
            if share not in futures:
                takers = [worker for worker, own in zip(group.workers, shares, strict=True) if own == share]
                tasks = [partitions[number] for number in share]
                futures[share] = self._submit(tasks, () if stored else takers, optimize_graph=False)
            takes.append(actors.submit(index, _take_all, (take, *futures[share])))
        return partial((self._watch if stored else actors.watch).gather, takes)

    def deliver(self, group: ActorGroup[S], take: Callable[..., T], tasks: Sequence[Delayed], *more: Any) -> list[T]:
        call, watch = dask.delayed(partial(_take_here, group.colocated(), take, more)), cast(DaskGroup[S], group).watch
        with _held(self._submit([call(task, dask_key_name=_key("deliver")) for task in tasks], group.workers)) as calls:
            return watch.gather(calls)

    @contextmanager
    def persist(self, make: MakePieces, calls: Calls) -> Iterator[list[Delayed]]:
        lists = self._submit([dask.delayed(_listed)(make, *call, dask_key_name=_key("pieces")) for call in calls])
        with _held(lists):
            sizes = self.compute([dask.delayed(len)(listed) for listed in lists])
            places = ((listed, index) for listed, size in zip(lists, sizes, strict=True) for index in range(size))
            pieces = self._submit([dask.delayed(operator.getitem)(*at, dask_key_name=_key("piece")) for at in places])
            self.compute([dask.delayed(len)(piece) for piece in pieces])
        with _held(pieces):
            yield [dask.delayed(piece) for piece in pieces]

    @contextmanager
    def adopt(self, pieces: list[Delayed]) -> Iterator[list[Delayed]]:
        futures: list[Future] = []
        with _held(futures):
            for index, piece in enumerate(pieces):
                address = self.workers[index % len(self.workers)]
                futures.append(self._watch.scatter(piece.compute(scheduler="synchronous"), [address]))
            yield [dask.delayed(future) for future in futures]


async def _stay_awake(client: Client) -> None:
    while True:
        await asyncio.sleep(_AWAKE_SECONDS)
        if client.status != "running":
            return
        keep_awake(client)


@contextmanager
def _held(futures: list[Future]) -> Iterator[list[Future]]:
    try:
        yield futures
    finally:
        for future in futures:
            future.release()


def _key(kind: str) -> str:
    return f"{placement.KEY_PREFIX}{kind}-{uuid.uuid4().hex}"


def _listed(make: MakePieces, *arguments: Any) -> list[Any]:
    return list(make(*arguments))


def _take_here(group: GroupAddress, take: Callable[..., T], more: tuple, value: Any) -> T:
    for actor in group.actors_here():
        if actor.worker is get_worker():
            return actor.apply(take, (value, *more))
    raise WorkerLost(f"The Dask worker {get_worker().address} was restarted.", get_worker().address)


def _take_all(shard: T, take: Callable[[T, list], None], *partitions: list[Any]) -> None:
    take(shard, [element for partition in partitions for element in partition])
