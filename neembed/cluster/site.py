"""Training on a Dask cluster."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from distributed import Client

from neembed.base.errors import InputError, WorkerLost
from neembed.cluster.crew import Crew, hold, spare_our_workers
from neembed.cluster.placement import checked_addresses, choose_workers, find_workers, free_memory
from neembed.cluster.shard_actor import ShardActor
from neembed.cluster.store import ClusterStore
from neembed.cluster.team import ActorTeam
from neembed.cluster.watch import Watch, list_workers
from neembed.corpus.base import Feed
from neembed.corpus.store import Store
from neembed.training.plan import Plan, Size
from neembed.training.site import Team

_WORKING_BYTES = 150 * 2**20  # a worker's compiled kernels and buffers
_SETTLING_SECONDS = 2


class ClusterSite:
    def __init__(self, client: Client, worker_addresses: Sequence[str] | None, threads: int | None) -> None:
        self._client, self._threads = client, threads
        self._wanted = None if worker_addresses is None else checked_addresses(client, worker_addresses)
        self._dropped: set[str] = set()
        self._chosen: list[str] = []
        spare_our_workers(client)
        if not self._enlist():
            raise InputError(
                "The Dask cluster has no workers. Start some, or pass client=None to train in this process."
            )

    def _enlist(self) -> bool:
        self._workers = find_workers(self._client, self._wanted, self._dropped)
        self._holds = [hold(self._client, address) for address in self._workers]
        self._store = ClusterStore(Watch(self._client, self._workers))
        self.store: Store = self._store
        return bool(self._workers)

    def go_on_without(self, lost: WorkerLost) -> bool:
        if lost.address is None:
            return False
        self.close()
        self._dropped.update([lost.address, *lost.others])
        return self._enlist()

    def close(self) -> None:
        self._store.close()
        for held in self._holds:
            held.release()

    def place(self, size: Size) -> None:
        try:
            self._choose(size)
        except InputError:
            time.sleep(_SETTLING_SECONDS)  # the workers' last reports may include actors that were just freed
            self._choose(size)

    def _choose(self, size: Size) -> None:
        free = free_memory(self._client, self._workers)
        gone = sorted(set(self._workers) - set(free))
        if gone and (self._store.is_used or not free):
            raise WorkerLost(f"The Dask worker {gone[0]} was lost.", gone[0])
        # A block that is on its way is held twice, and so are an episode's draws while the next are made.
        fixed = size.shared_bytes + 2 * size.model_bytes // size.blocks + _WORKING_BYTES
        each = (size.model_bytes + 2 * size.episode_bytes) // size.blocks
        self._chosen = choose_workers(free, size.blocks, each, fixed, "This model")

    @contextmanager
    def team(self, plan: Plan, feed: Feed) -> Iterator[Team]:
        others = self._workers if self._store.is_used else []
        threads = sum(
            facts["nthreads"] for address, facts in list_workers(self._client).items() if address in self._chosen
        )
        sizes = [plan.bytes_at(plan.partitions_of(shard, len(self._chosen))) for shard in range(len(self._chosen))]
        with closing(Crew(self._client, self._chosen, ShardActor, others, sizes)) as crew:
            yield ActorTeam(crew, plan, feed, self._threads, max(threads, 1))
