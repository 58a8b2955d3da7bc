"""The runtime of this process: one shard in each group, called directly. Dask is imported only for tasks."""

import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, Any

from neembed.base.memory import require_memory
from neembed.base.threads import Pool, count_cores
from neembed.runtime.interface import ActorGroup, Calls, Footprint, MakePieces, Peers, Pieces, Report, Runtime, S, T

if TYPE_CHECKING:
    from dask.delayed import Delayed


class ThreadGroup(ActorGroup[S]):
    """A pickled one has a copy of the shard, and can only `ask`."""

    location, message_bytes = "", sys.maxsize

    def __init__(self, make: Callable[..., S], arguments: tuple, threads: int | None) -> None:
        self.workers, self._peers, self._lock = ["this process"], Peers(threads), threading.Lock()
        self._shard = make(self._peers, *arguments)

    def __getstate__(self) -> dict[str, Any]:
        return {"workers": self.workers, "_shard": self._shard}

    def map_each(self, function: Callable[..., T], calls: Iterable[tuple[int, tuple]]) -> list[T]:
        return [function(self._shard, *arguments) for _, arguments in calls]

    def run(self, function: Callable[..., T], *arguments: Any, report: Report = lambda _: None) -> list[T]:
        self._peers.report = report
        return self.map(function, *arguments)

    def call(self, function: Callable[..., T], arguments: Mapping[int, tuple]) -> list[T]:
        with self._lock:
            return self.map_each(function, arguments.items())

    def ask(self, function: Callable[..., T], arguments: Mapping[int, tuple]) -> list[T]:
        return self.map_each(function, arguments.items())

    def colocated(self) -> S:
        return self._shard

    def local(self, wanted_for: str) -> S:
        return self._shard

    def deferred(self, function: Callable[[], Any]) -> Any:
        return function()  # a task would carry the whole shard to wherever it ran

    def mirror(self, array: Any) -> Any:
        return array

    def count_threads(self) -> int:
        return self._peers.threads or count_cores()

    def runtime(self) -> Runtime:
        return ThreadRuntime(self._peers.threads)

    def close(self) -> None:
        vars(self._peers).pop("report", None)
        getattr(vars(self).pop("_shard", None), "close", lambda: None)()


class ThreadRuntime(Runtime):
    def __init__(self, threads: int | None = None) -> None:
        self.workers, self.threads = ["this process"], threads

    @cached_property
    def _pool(self) -> Pool:
        return Pool(self.threads)

    def place(self, footprint: Footprint, what: str, min_workers: int = 1, *, way_out: str = "") -> list[str]:
        advice = f"Spread it over a Dask cluster with gather=False, or use a larger machine. {way_out}".strip()
        require_memory(footprint.rows + footprint.batch + footprint.shared, what, advice)
        return self.workers

    def start(
        self, make: Callable[..., S], workers: list[str], calls: Calls, sizes: Sequence[int] = ()
    ) -> ActorGroup[S]:
        (own,) = calls
        return ThreadGroup(make, own, self.threads)

    def compute(self, tasks: Sequence["Delayed"]) -> list[Any]:
        import dask

        return list(dask.compute(*tasks, scheduler=self._pool))

    def share(self, value: Any, workers: list[str]) -> Any:
        return value

    def feed(
        self, group: ActorGroup[S], take: Callable[[S, list], None], bag: Any, shares: Sequence[range], stored: bool
    ) -> Callable[[], object]:
        import dask.threaded

        def compute() -> None:
            # Straight to the scheduler: `compute` would cost a small model a tenth of its time.
            partitions = dask.threaded.get(dict(bag.dask), bag.__dask_keys__(), pool=self._pool)
            group.map(take, [element for partition in partitions for element in partition])

        return compute

    def deliver(self, group: ActorGroup[S], take: Callable[..., T], tasks: Sequence["Delayed"], *more: Any) -> list[T]:
        import dask

        return self.compute([dask.delayed(lambda value: take(group.colocated(), value, *more))(it) for it in tasks])

    def persist(self, make: MakePieces, calls: Calls) -> Pieces:
        import dask

        from neembed.runtime.spool import spooled

        return spooled(lambda spool: self.compute([dask.delayed(spool)(make, *call) for call in calls]))

    def adopt(self, pieces: list["Delayed"]) -> Pieces:
        return nullcontext(pieces)

    def close(self) -> None:
        if pool := vars(self).pop("_pool", None):
            pool.close()
