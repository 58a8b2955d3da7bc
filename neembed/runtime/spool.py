"""Pieces of a corpus in temporary files of this process, mapped into memory only while a task reads them."""

import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
import pyarrow as pa
from dask.delayed import Delayed

from neembed.runtime.interface import MakePieces


@contextmanager
def spooled(fill: Callable[[Callable[..., list[Path]]], list[list[Path]]]) -> Iterator[list[Delayed]]:
    """`fill` gets spool(make, *arguments), which writes what `make` yields, and returns all its calls' results."""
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
