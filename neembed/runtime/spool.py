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


def _temporary_folder() -> str:
    """Dask makes its own if it is missing, but only where it starts a worker or a scheduler."""
    folder = dask.config.get("temporary-directory", None) or tempfile.gettempdir()
    with _errors_explained(folder):
        os.makedirs(folder, exist_ok=True)
    return folder


@contextmanager
def _errors_explained(folder: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write a temporary file in {folder}: {error.strerror or error}. Set Dask's temporary-directory to "
            "a folder that you can write to, and that has room."
        ) from None


@contextmanager
def spooled(fill: Callable[[Callable[..., list[Path]]], list[list[Path]]]) -> Iterator[list[Delayed]]:
    """`fill` gets spool(make, *arguments), which writes what `make` yields, and returns all its calls' results.

    A piece is mapped into memory only while a task reads it.
    """
    parent, closed, writing = _temporary_folder(), threading.Event(), threading.Lock()
    with _errors_explained(parent):
        temporary = tempfile.TemporaryDirectory(prefix="neembed-", dir=parent)
    with temporary as folder:

        def spool(make: MakePieces, *arguments: Any) -> list[Path]:
            paths = []
            for piece in make(*arguments):
                paths.append(Path(folder, uuid.uuid4().hex))
                with writing:  # after an error or Ctrl-C, other tasks must not refill the folder as it is removed
                    if closed.is_set():
                        break
                    with _errors_explained(parent), pa.ipc.new_stream(str(paths[-1]), piece.schema) as file:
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
        self._folder, self._lock = _temporary_folder(), threading.Lock()
        with _errors_explained(self._folder):
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115

    def write(self, array: np.ndarray | pa.Array) -> Spooled:
        if isinstance(array, np.ndarray):
            content, dtype = np.ascontiguousarray(array).data, array.dtype
        else:
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), pa.schema({"": array.type})) as stream:
                stream.write_batch(pa.record_batch([array], [""]))
            content, dtype = memoryview(sink.getvalue()), None
        with _errors_explained(self._folder), self._lock:
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(content)
            self._file.flush()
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
