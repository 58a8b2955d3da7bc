"""A folder or fsspec URL that the caller and the workers all write to, with files that prove they are intact."""

import hashlib
import os
import posixpath
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from neembed.base.errors import InputError
from neembed.io.credentials import credentials_hidden, public_name
from neembed.io.outputs import Draft, FilePath, Outputs, StorageOptions, has_folders, locate, rename

FileRecord = dict[str, Any]  # a file's name, size and hash, as a manifest stores them


class Folder:
    """It pickles, and a relative path still means the caller's folder on a worker."""

    def __init__(self, path: FilePath, storage_options: StorageOptions = None) -> None:
        filesystem, self.root = locate(path, storage_options)
        self.shown, self.settings = public_name(path), (path, storage_options)
        self.is_local = isinstance(filesystem, LocalFileSystem)
        self.like: str | None = None  # the name of a file whose permissions new files take
        kind: Any = type(filesystem)
        self._reopen = partial(kind, *filesystem.storage_args, **filesystem.storage_options)
        # An FTP connection cannot be kept: it serves one thread, and the server drops it when it is idle.
        self._kept = None if "ftp" in filesystem.protocol else filesystem

    def __getstate__(self) -> dict[str, Any]:
        """A file system may log in as it is unpickled, and if that fails, Dask logs the bytes, password and all."""
        return {**vars(self), "_kept": None}

    @contextmanager
    def connect(self) -> Iterator[AbstractFileSystem]:
        """The file system, with no old listings, and with no credentials in its errors."""
        with credentials_hidden(self.settings):
            filesystem = self._kept or self._reopen()
            filesystem.invalidate_cache()
            yield filesystem

    def child(self, name: str) -> "Folder":
        child = copy(self)
        child.root, child.shown = self.path_of(name), posixpath.join(self.shown, name)
        return child

    def path_of(self, name: str) -> str:
        return posixpath.join(self.root, name)

    def names(self) -> list[str]:
        with self.connect() as filesystem, suppress(FileNotFoundError):
            return sorted(posixpath.basename(path.rstrip("/")) for path in filesystem.ls(self.root, detail=False))
        return []

    def has(self, name: str) -> bool:
        with self.connect() as filesystem:
            return filesystem.exists(self.path_of(name))

    def content(self, name: str) -> bytes | None:
        with self.connect() as filesystem, suppress(FileNotFoundError):
            return filesystem.cat_file(self.path_of(name))
        return None

    def make(self, name: str = "") -> None:
        """This folder, or one within it."""
        with self.connect() as filesystem:
            path = self.path_of(name).rstrip("/")
            try:
                if has_folders(filesystem):  # on S3 this would create a bucket
                    filesystem.makedirs(path, exist_ok=True)
            except Exception:  # FTP looks first, so another program can come between
                filesystem.invalidate_cache()
                if not filesystem.isdir(path):
                    raise

    def write(self, name: str, content: bytes | memoryview) -> FileRecord:
        """The file appears whole, or the one before it stays."""
        with self.connect() as filesystem:
            if has_folders(filesystem):
                self.make(posixpath.dirname(name))
                with self.create(name) as file:
                    file.write(content)
            else:
                filesystem.pipe_file(self.path_of(name), bytes(content))
        return {"name": name, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """A file too large to build in memory. After an error, an object store may keep what was written."""
        with self.connect() as filesystem, Outputs(overwrite=True) as outputs:
            draft = Draft(filesystem, self.path_of(name), posixpath.join(self.shown, name), overwrite=True)
            like = self.like and self.path_of(self.like)
            with (
                outputs.add(draft).writing(like) if has_folders(filesystem) else filesystem.open(draft.target, "wb")
            ) as file:
                yield file

    def rename(self, name: str, new_name: str) -> None:
        with self.connect() as filesystem:
            rename(filesystem, self.path_of(name), self.path_of(new_name))

    def missing_folders(self) -> list[Path]:
        """The local folders that the first write would create, innermost first."""
        paths = [Path(self.root), *Path(self.root).parents] if self.is_local else []
        return [path for path in paths if not os.path.lexists(path)]

    def read(self, receipt: FileRecord, way_out: str) -> bytes:
        if (content := self.content(receipt["name"])) is None:
            problem = "is missing"
        elif hashlib.sha256(content).hexdigest() == receipt["sha256"]:
            return content
        else:
            is_short = len(content) < receipt["bytes"]
            problem = f"is cut short, at {len(content):,} of {receipt['bytes']:,} bytes" if is_short else "is damaged"
        raise InputError(f"{self.shown}: the file {receipt['name']} {problem}. {way_out}")

    def remove(self, name: str) -> None:
        """A file, or a folder of files. Best effort: what is left over is only clutter, which the next write clears."""
        with suppress(Exception), self.connect() as filesystem:
            is_folder = filesystem.isdir(path := self.path_of(name))
            for file in filesystem.find(path) if is_folder else [path]:  # rm() would take "run[1]" for a glob
                filesystem.rm_file(file)
            if is_folder and has_folders(filesystem):
                filesystem.rmdir(path)

    def require_shared(self, ask_workers: Callable[[str], list[bool]]) -> None:
        """`ask_workers` gives each worker's answer to `has` for a name."""
        name = f".neembed-{uuid.uuid4().hex}.tmp"
        try:
            try:
                self.write(name, b"")
            except Exception as error:  # each store has errors of its own
                cause = getattr(error, "strerror", None) or error
                raise InputError(
                    f"Cannot write to {self.shown}: {cause}. Choose a folder that you can write to."
                ) from error
            answers = ask_workers(name)
        finally:
            self.remove(name)
        if not all(answers):
            raise InputError(
                f"{answers.count(False)} of {len(answers)} workers do not see the same {self.shown} as this process. "
                "Use a folder on a file system that all of them share, or a URL such as s3://bucket/path."
            )


def sees(_shard: object, folder: Folder, name: str) -> bool:
    """`Folder.has`, as an actor group asks its shards."""
    return folder.has(name)
