"""The shards of a plan, as actors."""

import asyncio
import pickle
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from distributed import Future

from neembed.cluster.crew import Crew
from neembed.cluster.shard_actor import Cargo, ShardActor
from neembed.corpus.base import Feed
from neembed.training.losses import Block
from neembed.training.plan import Plan
from neembed.training.shard import EpisodeResult, Report, Shard

T = TypeVar("T")

_PROGRESS_SECONDS = 0.5
_GATHER_BYTES = 2**26  # of the model whose results travel together, so that the scheduler relays while workers copy


class ActorTeam:
    def __init__(self, crew: Crew, plan: Plan, feed: Feed, threads: int | None, partitions: int) -> None:
        self.crew, self._plan, self._feed, self._partitions = crew, plan, feed, partitions
        self._shards = shards = len(crew.workers)
        self._loading: dict[int, list[Future]] = {}
        cargo = crew.watch.scatter(Cargo(plan, feed.pairing, feed.resident), crew.workers)
        peers = pickle.dumps(crew.handles)
        crew.watch.gather(
            [crew.submit_to_host(index, ShardActor.start, cargo, index, peers, threads) for index in range(shards)]
        )

    def _load(self, episode: int) -> list[Future]:
        """Compute an episode's bag on the shards' workers, and hand each shard its partitions."""
        crew, loads = self.crew, []
        partitions = self._feed.bag(episode, self._partitions).to_delayed(optimize_graph=False)
        # A corpus that is kept on the cluster is cut where it lies. The others are made from what the shards hold.
        places = crew.workers if self._feed.resident else crew.watch.workers
        shared = [] if self._feed.by_partition else crew.watch.compute(partitions, places, optimize_graph=False)
        for index, address in enumerate(crew.workers):
            own = (
                [partitions[seat] for seat in self._plan.partitions_of(index, self._shards)]
                if self._feed.by_partition
                else []
            )
            futures = crew.watch.compute(own, [address], optimize_graph=False) if own else shared
            loads.append(crew.submit_to_host(index, ShardActor.load, episode, *futures))
        return loads

    def run_episode(
        self, episode: int, top_tree: np.ndarray | None, report: Report
    ) -> tuple[float, list[EpisodeResult]]:
        began = time.perf_counter()
        self.crew.watch.gather(self._loading.pop(episode, []) or self._load(episode))
        corpus_seconds = time.perf_counter() - began
        if episode + 1 < self._plan.grid.episodes:  # made while this one trains
            self._loading[episode + 1] = self._load(episode + 1)
        handles, share_done = self.crew.handles, 0.0

        async def run() -> list[EpisodeResult]:
            nonlocal share_done
            calls = [asyncio.ensure_future(handle.run_episode(episode, top_tree)) for handle in handles]
            try:
                while pending := [call for call in calls if not (call.done() and call.result())]:
                    ended, _ = await asyncio.wait(
                        pending, timeout=_PROGRESS_SECONDS, return_when=asyncio.FIRST_EXCEPTION
                    )
                    if not ended:
                        share_done = await handles[0].share_done()
                return [call.result() for call in calls]
            finally:
                for call in calls:
                    if not call.cancel():
                        call.exception()  # or asyncio would log it

        return corpus_seconds, self.crew.watch.wait(run, lambda: report(share_done))

    def each(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return self.crew.each(function, *arguments)

    def set_rows(self, seat: int, places: np.ndarray, values: Block) -> None:
        index = next(index for index in range(self._shards) if seat in self._plan.partitions_of(index, self._shards))
        sent = [self.crew.watch.scatter(array, [self.crew.workers[index]]) for array in (places, values)]
        self.crew.watch.gather([self.crew.submit(index, Shard.set_rows, seat, *sent)])

    def results(self, unit_length: bool) -> Iterator[Block]:
        self.each(Shard.drop_outputs)
        seats = [
            (index, seat) for index in range(self._shards) for seat in self._plan.partitions_of(index, self._shards)
        ]
        at_once = max(1, _GATHER_BYTES // self._plan.bytes_at(range(1)))
        for start in range(0, len(seats), at_once):
            calls = seats[start : start + at_once]
            yield from self.crew.watch.gather(
                [self.crew.submit(at, Shard.result, seat, unit_length) for at, seat in calls]
            )
