"""Temporary files of this process: pieces of a corpus, and arrays."""

import os
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import dask
import numpy as np
import pyarrow as pa
from dask.delayed import Delayed

from neembed.base.errors import InputError
from neembed.runtime.interface import MakePieces


@contextmanager
def spooled(fill: Callable[[Callable[..., list[Path]]], list[list[Path]]]) -> Iterator[list[Delayed]]:
    """`fill` gets spool(make, *arguments), which writes what `make` yields, and returns all its calls' results.

    A piece is mapped into memory only while a task reads it.
    """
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


class Spooled(NamedTuple):
    start: int
    bytes: int
    dtype: np.dtype | None  # None for an Arrow array


class ArraySpool:
    """Arrays in one file with no name, which the system removes even if this process is killed."""

    def __init__(self) -> None:
        self._folder = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
        self._file, self._lock = tempfile.TemporaryFile(dir=self._folder), threading.Lock()  # noqa: SIM115

    def write(self, array: np.ndarray | pa.Array) -> Spooled:
        if isinstance(array, np.ndarray):
            content, dtype = np.ascontiguousarray(array).data, array.dtype
        else:
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), pa.schema({"": array.type})) as stream:
                stream.write_batch(pa.record_batch([array], [""]))
            content, dtype = memoryview(sink.getvalue()), None
        try:
            with self._lock:
                start = self._file.seek(0, os.SEEK_END)
                self._file.write(content)
                self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot write a temporary file in {self._folder}: {error.strerror}. Free some space there, or set "
                "Dask's temporary-directory."
            ) from None
        return Spooled(start, content.nbytes, dtype)

    def read(self, place: Spooled, start: int = 0, stop: int | None = None) -> Any:
        """All of an array, or a run of a NumPy array."""
        dtype = np.dtype(np.uint8) if place.dtype is None else place.dtype
        array = np.empty((place.bytes // dtype.itemsize if stop is None else stop) - start, dtype)
        with self._lock:
            self._file.seek(place.start + start * dtype.itemsize)
            self._file.readinto(array.view(np.uint8).data)
        return pa.ipc.open_stream(pa.py_buffer(array)).read_next_batch()[0] if place.dtype is None else array

    def close(self) -> None:
        with suppress(OSError):  # what could not be written is tried again
            self._file.close()
