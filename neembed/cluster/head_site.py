"""A head's server in an actor, and its tasks on the workers that hold the embedding. See `neembed.heads.site`."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.bag import Bag

from neembed.cluster.crew import Crew, Host
from neembed.cluster.link import Link
from neembed.cluster.row_store import ActorStore, add_to_rows, loss_explained, take_rows
from neembed.cluster.watch import list_workers


class ServerHost(Host):
    """The async method runs on the worker's event loop, so no two calls overlap."""

    def start(self, server: Any) -> None:
        """Called by a task. One that comes again changes nothing."""
        if self.guest is None:
            self.guest = server

    async def ask(self, method: str, *arguments: Any) -> Any:
        return getattr(self.require_guest(), method)(*arguments)


def _ask(link: Link, method: str, *arguments: Any) -> Any:
    return link.call("ask", {0: (method, *arguments)})[0]


@dataclass(frozen=True)
class _ActorRows:
    link: Link
    positions: np.ndarray
    owners: np.ndarray
    dim: int

    def pull(self) -> np.ndarray:
        return take_rows(self.link, self.positions, self.owners, self.dim)

    def push(self, deltas: np.ndarray) -> None:
        add_to_rows(self.link, self.positions, self.owners, deltas)


class HeadSite:
    def __init__(self, store: ActorStore, crew: Crew) -> None:
        self._store, self._crew = store, crew
        self.ask = partial(_ask, Link(crew))
        known = list_workers(crew.client)
        self._threads = sum(known[address]["nthreads"] for address in store.crew.workers if address in known)

    def rows(self, positions: np.ndarray) -> _ActorRows:
        return _ActorRows(self._store.link, positions, self._store.owners[positions], self._store.dim)

    def threads(self, floats: int) -> int:
        return max(self._threads, 1)

    def compute(self, bag: Bag) -> list[Any]:
        self._store.crew.watch.check()
        partitions = bag.to_delayed(optimize_graph=False)
        tasks = self._crew.client.compute(partitions, workers=self._store.crew.workers, optimize_graph=False)
        try:
            return [result for results in self._crew.watch.gather(tasks) for result in results]
        finally:
            for task in tasks:  # an exception's traceback would keep them alive
                task.release()


@contextmanager
def open_head_site(store: Any, server: Any) -> Iterator[HeadSite]:
    """The server's actor is freed at the end."""
    client, workers = store.crew.client, store.crew.workers
    with loss_explained():
        store.crew.watch.check()
        with closing(Crew(client, workers[:1], ServerHost, workers, [sys.getsizeof(server)])) as crew:
            sent = crew.watch.scatter(server, crew.workers)
            try:
                crew.watch.gather([crew.submit_to_host(0, ServerHost.start, sent)])
            finally:
                sent.release()
            yield HeadSite(store, crew)
