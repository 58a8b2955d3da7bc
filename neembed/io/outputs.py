"""Outputs that appear whole or not at all, on a local disk or at an fsspec URL."""

import errno
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from inspect import signature
from typing import Any, BinaryIO, Self

from fsspec import AbstractFileSystem, available_protocols, get_filesystem_class, url_to_fs
from fsspec.core import split_protocol
from fsspec.implementations.local import LocalFileSystem, make_path_posix

from neembed.base.errors import InputError
from neembed.io.credentials import credentials_hidden, public_name

FilePath = str | os.PathLike[str]
StorageOptions = dict[str, Any] | None

_CACHES = ("simplecache", "filecache", "blockcache", "cached")
_NO_EXCLUSIVE_WRITE = (errno.EPERM, errno.ENOSYS, errno.ENOTSUP, errno.EINVAL)  # as on FAT, or some clones of S3


def locate(path: FilePath, storage_options: StorageOptions = None) -> tuple[AbstractFileSystem, str]:
    """The file system that `path` names, and the path within it. A cache is passed over: it would serve old files."""
    if not isinstance(path, str | os.PathLike) or not (given := os.fspath(path)):
        raise InputError(f"Expected a file's path or URL, but got {public_name(repr(path))}.")
    if not re.search("://|^file:/", given):  # fsspec would cut a local name at "::"
        return LocalFileSystem(), LocalFileSystem._strip_protocol(make_path_posix(given))
    layers = [layer for layer in given.split("::") if layer.removesuffix("://") not in _CACHES]
    options = {name: it for name, it in (storage_options or {}).items() if name not in _CACHES}
    if given.startswith(_CACHES):  # then the options that are not under a protocol's name are the cache's
        options = {name: it for name, it in options.items() if name in available_protocols()}
    with credentials_hidden(path, storage_options):
        try:
            for layer in layers[:-1]:
                if "fo" not in signature(get_filesystem_class(split_protocol(layer)[0]).__init__).parameters:
                    raise ValueError("in a URL, :: can only follow an archive, as in zip://edges.csv::data.zip")
            return url_to_fs("::".join(layers), **options)
        except Exception as error:  # an unknown protocol, a missing package, or a server that refuses the login
            raise InputError(f"Cannot use {public_name(path)}: {error}") from error


def has_folders(filesystem: AbstractFileSystem) -> bool:
    """Disks and FTP have folders, and can rename. An object store has neither, but takes each object whole."""
    return type(filesystem).mv is not AbstractFileSystem.mv


class Draft:
    """A file that waits for its name: under a hidden one, or on S3 as an open upload."""

    def __init__(self, filesystem: AbstractFileSystem, target: str, shown: str, overwrite: bool) -> None:
        self.filesystem, self.target, self.shown, self.overwrite = filesystem, target, shown, overwrite
        self.is_upload, self._is_local = "s3" in filesystem.protocol, isinstance(filesystem, LocalFileSystem)
        self._hidden, self._old = hidden_beside(target), hidden_beside(target)
        self._file: Any = None
        self.has_landed = False

    @contextmanager
    def writing(self, like: str | None = None) -> Iterator[BinaryIO]:
        """It takes the permissions of the file that it replaces, or else of `like`."""
        with writing_errors_explained(self.shown):
            self._check()
            if self.is_upload:
                self._file = self.filesystem.open(self.target, "wb" if self.overwrite else "xb", autocommit=False)
            elif self._is_local:  # fsspec's local file has no working fileno(), and its commit copies across disks
                self._file = _create(self._hidden, next(filter(os.path.exists, (self.target, like or "")), None))
            else:
                self._file = self.filesystem.open(self._hidden, "wb")
        try:
            yield self._file
            with nullcontext() if self._is_local else writing_errors_explained(self.shown):
                self._file.close()  # a store may hear of a small file only now
            if self._is_local:  # or a power cut just after the rename could leave neither the old file nor the new
                with open(self._hidden, "ab") as file:
                    os.fsync(file.fileno())
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                error.filename = error.filename or self.shown
            raise

    def prepare(self) -> None:
        """The last step before any output of a job takes its name."""
        if "ftp" in (old := self.filesystem).protocol:  # the server drops a connection that has been idle
            self.filesystem = type(old)(*old.storage_args, **old.storage_options)
        self._check()  # another job may have taken the name meanwhile

    def land(self) -> None:
        if self.overwrite or not self._land_if_free():
            if self.is_upload:
                self._file.mode = "wb"
                self._file.commit()
            else:
                rename(self.filesystem, self._hidden, self.target)
        self.has_landed = True

    def withdraw(self) -> None:
        if (self.overwrite or self.has_landed) and self.filesystem.exists(self.target):
            self.filesystem.rm_file(self.target)
        self.has_landed = False

    def set_old_aside(self) -> None:
        if self.overwrite and self.filesystem.exists(self.target):
            rename(self.filesystem, self.target, self._old)

    def put_old_back(self) -> None:
        if self.filesystem.exists(self._old):
            rename(self.filesystem, self._old, self.target)

    def drop_old(self) -> None:
        with suppress(Exception):  # there may be none
            self.filesystem.rm_file(self._old)

    def clear(self) -> None:
        """Remove what is left over, whether or not it has landed. It can be called again."""
        with suppress(Exception):
            self._file.close()
        with suppress(Exception):
            if not self.is_upload:
                self.filesystem.rm_file(self._hidden)
            elif not self.has_landed:
                self._file.discard()

    def _land_if_free(self) -> bool:
        """In one step, so that only one of two writers can. False where the store has no such step."""
        try:
            if self.is_upload:
                self._file.commit()
            elif self._is_local:
                os.link(self._hidden, self.target)
            return self.is_upload or self._is_local
        except OSError as error:
            self._check()
            if error.errno not in _NO_EXCLUSIVE_WRITE:
                raise
            return False

    def _check(self) -> None:
        check_target(self.filesystem, self.target, self.shown, self.overwrite)


class Outputs:
    """What one job writes. Nothing takes its name unless the `with` block ends without an error.

    Several names can't change in one step. So all the old files go before any new one comes, and a kill leaves one
    missing, but never an old one beside a new one. After an error or Ctrl-C, the old ones are put back.
    """

    def __init__(self, *, overwrite: bool, storage_options: StorageOptions = None) -> None:
        self.overwrite, self.storage_options = overwrite, storage_options
        self._drafts: list[Draft] = []
        self._secrets: list[Any] = [storage_options]

    def add(self, draft: Draft, secrets: Any = None) -> Draft:
        """`secrets` are as for `credentials_hidden`."""
        self._drafts.append(draft)
        self._secrets.append(secrets)
        return draft

    @contextmanager
    def file(self, path: FilePath) -> Iterator[BinaryIO]:
        filesystem, target = _locate_output(path, self.storage_options)
        if "ftp" in filesystem.protocol:  # which would refuse only once it is sent data
            check_output(path, overwrite=self.overwrite, storage_options=self.storage_options)
        draft = self.add(Draft(filesystem, target, public_name(path), self.overwrite), path)
        with credentials_hidden(self._secrets), draft.writing() as file:
            yield file

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                with credentials_hidden(self._secrets):
                    self._land()
                    while self._drafts:
                        self._drafts[-1].clear()
                        self._drafts.pop()
        finally:
            for draft in self._drafts:
                with suppress(Exception):  # the first error is the one to report
                    draft.clear()

    def _land(self) -> None:
        for draft in self._drafts:
            draft.prepare()
        if len(self._drafts) == 1:
            return self._drafts[0].land()
        with ExitStack() as undo:
            for draft in self._drafts:
                undo.callback(draft.put_old_back)
                draft.set_old_aside()
            for draft in self._drafts:
                undo.callback(draft.withdraw)
                draft.land()
            undo.pop_all()
        for draft in self._drafts:
            draft.drop_old()


@contextmanager
def whole_file(path: FilePath, *, overwrite: bool, storage_options: StorageOptions = None) -> Iterator[BinaryIO]:
    """A job's only output."""
    with Outputs(overwrite=overwrite, storage_options=storage_options) as outputs, outputs.file(path) as file:
        yield file


def check_output(path: FilePath, *, overwrite: bool, storage_options: StorageOptions = None) -> None:
    """Raise `InputError` now, before a long job, if `whole_file` would refuse this path after it."""
    filesystem, target = _locate_output(path, storage_options)
    with credentials_hidden(path, storage_options), writing_errors_explained(shown := public_name(path)):
        check_target(filesystem, target, shown, overwrite)
        probe = hidden_beside(target)
        filesystem.open(probe, "wb").close()
        filesystem.rm_file(probe)


def _locate_output(path: FilePath, storage_options: StorageOptions) -> tuple[AbstractFileSystem, str]:
    filesystem, target = locate(path, storage_options)
    if os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"{public_name(path)} names a folder. Give the path of a file.")
    if isinstance(filesystem, LocalFileSystem):
        target = make_path_posix(os.path.realpath(target))  # write through a symbolic link, and keep the link
    return filesystem, target


def hidden_beside(target: str) -> str:
    """A name in the target's own folder, since only there is a rename atomic. No reader takes it for data."""
    folder, slash, _ = target.rpartition("/")
    return f"{folder}{slash}.neembed-{uuid.uuid4().hex}.tmp"


def _create(path: str, like: str | None) -> BinaryIO:
    """What was private stays private, even while it is written."""
    file = open(path, "xb", opener=partial(os.open, mode=0o600 if like else 0o666))  # noqa: SIM115
    if like:
        with suppress(OSError, AttributeError):  # only a member may give a file to a group, and Windows has none
            os.chown(path, -1, os.stat(like).st_gid)
        shutil.copymode(like, path)
    return file


def check_target(filesystem: AbstractFileSystem, target: str, shown: str, overwrite: bool) -> None:
    local = isinstance(filesystem, LocalFileSystem)
    filesystem.invalidate_cache()
    try:
        kind = filesystem.info(target)["type"]
    except FileNotFoundError:
        if local and not os.path.isdir(folder := os.path.dirname(target)):
            raise InputError(f"Cannot write {shown}: there is no folder {folder}. Create it first.") from None
        return
    if kind == "directory":
        raise InputError(f"{shown} is a folder. Give the path of a file.")
    if kind != "file":
        raise InputError(f"{shown} is a device or a pipe. Give the path of a file.")
    if not overwrite:
        raise InputError(
            f"{shown} already exists. Choose another name, or replace it with overwrite=True (--overwrite)."
        )
    if local and not os.access(target, os.W_OK):
        raise InputError(f"{shown} is read-only. Choose another name, or make it writable.")


def rename(filesystem: AbstractFileSystem, temporary: str, target: str) -> None:
    if isinstance(filesystem, LocalFileSystem):
        os.replace(temporary, target)
    elif has_folders(filesystem):
        filesystem.mv(temporary, target)
    else:  # an object store, where a copy appears whole; the generic mv() would take "run[1]" for a glob
        filesystem.cp_file(temporary, target)
        filesystem.rm_file(temporary)


@contextmanager
def writing_errors_explained(shown: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each remote store has error classes of its own
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"Cannot write {shown}: {cause}. Choose a place that you can write to.") from error
