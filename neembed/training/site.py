"""Where training runs. This is the side that needs no cluster; `neembed.cluster` has the other."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn, Protocol, TypeVar

import dask.threaded
import numpy as np

from neembed.base.errors import WorkerLost
from neembed.base.memory import require_memory
from neembed.base.threads import Pool
from neembed.corpus.base import Feed
from neembed.corpus.store import DiskStore, Store
from neembed.training.losses import Block
from neembed.training.plan import Plan, Size
from neembed.training.schedule import INPUTS, BlockName
from neembed.training.shard import EpisodeResult, Report, Shard

T = TypeVar("T")


class Team(Protocol):
    """The shards of one plan."""

    def run_episode(
        self, episode: int, top_tree: np.ndarray | None, report: Report
    ) -> tuple[float, list[EpisodeResult]]:
        """The seconds spent waiting for the episode's bag, and each shard's outcome."""

    def each(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """Call function(shard, *arguments) beside each shard. It must do no harm if it runs twice."""

    def set_rows(self, partition: int, places: np.ndarray, values: Block) -> None: ...

    def results(self, unit_length: bool) -> Iterator[Block]:
        """Bring each partition's `Shard.result` to the caller. That is the team's last act."""


class Site(Protocol):
    store: Store

    def place(self, size: Size) -> None:
        """Choose where the shards go, or raise `InputError` if they would not fit."""

    def team(self, plan: Plan, feed: Feed) -> AbstractContextManager[Team]: ...

    def go_on_without(self, lost: WorkerLost) -> bool:
        """Drop a worker, and say whether any are left."""

    def close(self) -> None: ...


class LocalSite:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.store: Store = DiskStore(pool)

    def place(self, size: Size) -> None:
        way_out = "Lower dim or episode_size, or train on a Dask cluster."
        require_memory(size.model_bytes + size.episode_bytes + size.shared_bytes, "Training this model", way_out)

    @contextmanager
    def team(self, plan: Plan, feed: Feed) -> Iterator[Team]:
        shard = Shard(plan, feed.pairing, 0, 1, self._pool, _send_nowhere)
        try:
            yield _LoneShard(shard, feed, self._pool)
        finally:
            shard.stop()

    def go_on_without(self, lost: WorkerLost) -> bool:
        return False

    def close(self) -> None:
        """The pool is its owner's to close."""


def _send_nowhere(*_: Any) -> NoReturn:
    raise AssertionError("a shard that has every partition moves no block")


class _LoneShard:
    def __init__(self, shard: Shard, feed: Feed, pool: Pool) -> None:
        self._shard, self._feed, self._pool = shard, feed, pool

    def run_episode(
        self, episode: int, top_tree: np.ndarray | None, report: Report
    ) -> tuple[float, list[EpisodeResult]]:
        began = time.perf_counter()
        bag: Any = self._feed.bag(episode, self._pool.threads)
        # Straight to the scheduler: `compute` would cost a small model a tenth of its time.
        partitions = dask.threaded.get(dict(bag.dask), bag.__dask_keys__(), pool=self._pool)
        parts = [part for partition in partitions for part in partition]
        return time.perf_counter() - began, [self._shard.run_episode(episode, parts, top_tree, report)]

    def each(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return [function(self._shard, *arguments)]

    def set_rows(self, partition: int, places: np.ndarray, values: Block) -> None:
        self._shard.set_rows(partition, places, values)

    def results(self, unit_length: bool) -> Iterator[Block]:
        self._shard.drop_outputs()
        for partition in self._shard.partitions:
            yield self._shard.result(partition, unit_length)
            del self._shard.blocks[BlockName(INPUTS, partition)]
