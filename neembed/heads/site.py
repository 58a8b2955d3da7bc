"""Where a head's tasks run: beside the embedding's vectors. `neembed.cluster.head_site` is the cluster's side."""

import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from dask.bag import Bag
from dask.system import cpu_count

from neembed.base.threads import Pool
from neembed.embedding.store import MemoryStore, Store
from neembed.heads.server import Server

Ask = Callable[..., Any]  # ask(method, *arguments) calls the server, from the caller or from a task

_FLOATS_PER_THREAD = 2**17  # with less work than this, threads mostly wait for the GIL


class Rows(Protocol):
    """Some of the embedding's rows, as a task reaches them."""

    def pull(self) -> np.ndarray: ...

    def push(self, deltas: np.ndarray) -> None: ...


class Site(Protocol):
    @property
    def ask(self) -> Ask: ...

    def rows(self, positions: np.ndarray) -> Rows: ...

    def threads(self, floats: int) -> int:
        """How many tasks to make of work on so many numbers."""

    def compute(self, bag: Bag) -> list[Any]: ...


@contextmanager
def open_site(store: Store, server: Server) -> Iterator[Site]:
    if isinstance(store, MemoryStore):
        with closing(Pool(cpu_count())) as pool:
            yield _LocalSite(store, server, pool)
    else:
        from neembed.cluster.head_site import open_head_site

        with open_head_site(store, server) as site:
            yield site


def run_all(site: Site, jobs: Sequence[Callable[[], Any]], floats: int) -> list[Any]:
    """The jobs' results, in order. They run as a bag, with a partition for each thread that is worth using."""
    count, name = min(site.threads(floats), len(jobs)), f"neembed-batches-{uuid.uuid4().hex}"
    shares = [jobs[index * len(jobs) // count : (index + 1) * len(jobs) // count] for index in range(count)]
    # Inside a partial, the jobs are neither searched for tasks nor hashed.
    graph: dict[Any, Any] = {(name, index): (partial(_run, share),) for index, share in enumerate(shares)}
    return site.compute(Bag(graph, name, count))


def _run(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    return [job() for job in jobs]


@dataclass(frozen=True)
class _LocalRows:
    store: MemoryStore
    positions: np.ndarray
    lock: threading.Lock

    def pull(self) -> np.ndarray:
        return self.store.take(self.positions)

    def push(self, deltas: np.ndarray) -> None:
        with self.lock:  # the first push may replace a read-only array with a copy
            self.store.add(self.positions, deltas)


class _LocalSite:
    def __init__(self, store: MemoryStore, server: Server, pool: Pool) -> None:
        self._store, self._server, self._pool, self._lock = store, server, pool, threading.Lock()

    def ask(self, method: str, *arguments: Any) -> Any:
        with self._lock:
            return getattr(self._server, method)(*arguments)

    def rows(self, positions: np.ndarray) -> Rows:
        return _LocalRows(self._store, positions, self._lock)

    def threads(self, floats: int) -> int:
        return min(self._pool.threads, 1 + floats // _FLOATS_PER_THREAD)

    def compute(self, bag: Bag) -> list[Any]:
        return bag.compute(scheduler="threads", pool=self._pool, optimize_graph=False)
