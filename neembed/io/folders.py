"""A folder or fsspec URL that the caller and the workers all write to, with files that prove they are intact."""

import hashlib
import os
import posixpath
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from fsspec.implementations.local import LocalFileSystem

from neembed.base.errors import InputError
from neembed.io.outputs import FilePath, StorageOptions, locate, rename, whole_file

FileRecord = dict[str, Any]  # a file's name, size and hash, as a manifest stores them


class Folder:
    """It pickles, and a relative path still means the caller's folder on a worker."""

    def __init__(self, path: FilePath, storage_options: StorageOptions = None) -> None:
        self.filesystem, self.root = locate(path, storage_options)
        self.shown = str(path)

    def path_of(self, name: str) -> str:
        return posixpath.join(self.root, name)

    def names(self) -> list[str]:
        self.filesystem.invalidate_cache()
        try:
            return sorted(posixpath.basename(path.rstrip("/")) for path in self.filesystem.ls(self.root, detail=False))
        except FileNotFoundError:
            return []

    def has(self, name: str) -> bool:
        self.filesystem.invalidate_cache()
        return self.filesystem.exists(self.path_of(name))

    def write(self, name: str, content: bytes | memoryview) -> FileRecord:
        """The file appears whole, or the one before it stays."""
        path = self.path_of(name)
        if isinstance(self.filesystem, LocalFileSystem):
            self.filesystem.makedirs(posixpath.dirname(path), exist_ok=True)
            with whole_file(path, overwrite=True) as file:
                file.write(content)
        else:  # an object store takes an object whole or not at all
            self.filesystem.pipe_file(path, bytes(content))
        return {"name": name, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """A file too large to build in memory. After an error, an object store may keep what was written."""
        path, is_local = self.path_of(name), isinstance(self.filesystem, LocalFileSystem)
        with whole_file(path, overwrite=True) if is_local else self.filesystem.open(path, "wb") as file:
            yield file

    def rename(self, name: str, new_name: str) -> None:
        rename(self.filesystem, self.path_of(name), self.path_of(new_name))

    def missing_folders(self) -> list[Path]:
        """The local folders that the first write would create, innermost first."""
        paths = [Path(self.root), *Path(self.root).parents] if isinstance(self.filesystem, LocalFileSystem) else []
        return [path for path in paths if not os.path.lexists(path)]

    def read(self, receipt: FileRecord, way_out: str) -> bytes:
        try:
            self.filesystem.invalidate_cache()
            content = self.filesystem.cat_file(self.path_of(receipt["name"]))
        except FileNotFoundError:
            problem = "is missing"
        else:
            if hashlib.sha256(content).hexdigest() == receipt["sha256"]:
                return content
            is_short = len(content) < receipt["bytes"]
            problem = f"is cut short, at {len(content):,} of {receipt['bytes']:,} bytes" if is_short else "is damaged"
        raise InputError(f"{self.shown}: the file {receipt['name']} {problem}. {way_out}")

    def remove(self, name: str) -> None:
        """Best effort: what is left over is only clutter, which the next write clears."""
        with suppress(Exception):
            self.filesystem.invalidate_cache()
            path = self.path_of(name)
            if isinstance(self.filesystem, LocalFileSystem):
                self.filesystem.rm(path, recursive=True)
            else:
                for file in self.filesystem.find(path):  # rm() would take "run[1]" for a glob
                    self.filesystem.rm_file(file)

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
