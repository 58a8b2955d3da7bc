"""Where a user's corpus is kept between epochs."""

import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol

import dask
import pyarrow as pa
from dask.delayed import Delayed

from neembed.base.threads import Pool

MakePieces = Callable[..., Iterable[pa.RecordBatch]]


class Store(Protocol):
    def compute(self, tasks: Sequence[Delayed]) -> list[Any]: ...

    def share(self, value: Any) -> Any:
        """Something that stands for a large value among many tasks' arguments."""

    def keep(self, make: MakePieces, calls: Iterable[tuple[Any, ...]]) -> AbstractContextManager[list[Delayed]]:
        """Call `make` with each of these arguments, and hold all the pieces that it yields, in order."""

    def adopt(self, pieces: list[Delayed]) -> AbstractContextManager[list[Delayed]]:
        """Hold pieces that the caller has on its disk."""


class DiskStore:
    """Temporary files of this process, mapped into memory only while a task reads them."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def compute(self, tasks: Sequence[Delayed]) -> list[Any]:
        return list(dask.compute(*tasks, scheduler=self._pool))

    def share(self, value: Any) -> Any:
        return dask.delayed(value, traverse=False)

    def keep(self, make: MakePieces, calls: Iterable[tuple[Any, ...]]) -> AbstractContextManager[list[Delayed]]:
        return _spooled(lambda spool: self.compute([dask.delayed(spool)(make, *call) for call in calls]))

    def keep_now(self, pieces: Iterable[pa.RecordBatch]) -> AbstractContextManager[list[Delayed]]:
        """Read in the calling thread, to which a generator or a database cursor may be tied."""
        return _spooled(lambda spool: [spool(iter, pieces)])

    def adopt(self, pieces: list[Delayed]) -> AbstractContextManager[list[Delayed]]:
        return nullcontext(pieces)


@contextmanager
def _spooled(fill: Callable[[Callable[..., list[Path]]], list[list[Path]]]) -> Iterator[list[Delayed]]:
    parent, closed, writing = dask.config.get("temporary-directory", None), threading.Event(), threading.Lock()
    with tempfile.TemporaryDirectory(prefix="neembed-", dir=parent) as folder:

        def spool(make: MakePieces, *arguments: Any) -> list[Path]:
            paths = []
            for piece in make(*arguments):
                paths.append(Path(folder, uuid.uuid4().hex))
                with writing:  # after an error or Ctrl-C, other tasks must not refill the folder as it is removed
                    if closed.is_set():
                        break
                    with pa.ipc.new_stream(str(paths[-1]), piece.schema) as file:
                        file.write_batch(piece)
            return paths

        try:
            yield [dask.delayed(_read_piece)(path) for paths in fill(spool) for path in paths]
        finally:
            with writing:
                closed.set()


def _read_piece(path: Path) -> pa.RecordBatch:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_stream(file).read_next_batch()
