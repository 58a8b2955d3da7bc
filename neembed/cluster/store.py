"""A user's corpus, kept in the workers' memory, which spills to their disks."""

import operator
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dask
import pyarrow as pa
from dask.delayed import Delayed
from distributed import Future

from neembed.cluster.crew import KEY_PREFIX
from neembed.cluster.watch import Watch
from neembed.corpus.store import MakePieces


class ClusterStore:
    """Every task is pinned to the watched workers, so that none goes to one that was dropped."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self.is_used = False

    def close(self) -> None:
        self._watch.release()

    def _submit(self, tasks: Sequence[Delayed]) -> list[Future]:
        return self._watch.compute(tasks, self._watch.workers)

    def compute(self, tasks: Sequence[Delayed]) -> list[Any]:
        return self._watch.gather(self._submit(tasks))

    def share(self, value: Any) -> Any:
        return self._watch.scatter(value, self._watch.workers[:1])

    @contextmanager
    def keep(self, make: MakePieces, calls: Iterable[tuple[Any, ...]]) -> Iterator[list[Delayed]]:
        shelves = self._submit([dask.delayed(_listed)(make, *call, dask_key_name=_key("shelf")) for call in calls])
        with self._holding(shelves):
            sizes = self.compute([dask.delayed(len)(shelf) for shelf in shelves])
            places = ((shelf, index) for shelf, size in zip(shelves, sizes, strict=True) for index in range(size))
            pieces = self._submit(
                [dask.delayed(operator.getitem)(*place, dask_key_name=_key("piece")) for place in places]
            )
            self.compute([dask.delayed(len)(piece) for piece in pieces])
        with self._holding(pieces):
            yield [dask.delayed(piece) for piece in pieces]

    @contextmanager
    def adopt(self, pieces: list[Delayed]) -> Iterator[list[Delayed]]:
        futures: list[Future] = []
        with self._holding(futures):
            for index, piece in enumerate(pieces):
                address = self._watch.workers[index % len(self._watch.workers)]
                futures.append(self._watch.scatter(piece.compute(scheduler="synchronous"), [address]))
            yield [dask.delayed(future) for future in futures]

    @contextmanager
    def _holding(self, futures: list[Future]) -> Iterator[None]:
        self.is_used = True
        try:
            yield
        finally:
            for future in futures:
                future.release()


def _key(kind: str) -> str:
    return f"{KEY_PREFIX}{kind}-{uuid.uuid4().hex}"


def _listed(make: MakePieces, *arguments: Any) -> list[pa.RecordBatch]:
    return list(make(*arguments))
