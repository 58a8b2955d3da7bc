"""Output files that appear whole or not at all, on a local disk or at an fsspec URL."""

import errno
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from inspect import signature
from pathlib import Path
from typing import Any, BinaryIO

from fsspec import AbstractFileSystem, available_protocols, get_filesystem_class, url_to_fs
from fsspec.compression import compr
from fsspec.core import split_protocol
from fsspec.implementations.local import LocalFileSystem, make_path_posix
from fsspec.utils import infer_compression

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


def check_output(path: FilePath, *, overwrite: bool, storage_options: StorageOptions = None) -> None:
    """Raise `InputError` now, before a long job, if `whole_file` would refuse this path after it."""
    filesystem, target = _locate_output(path, storage_options)
    with credentials_hidden(path, storage_options), writing_errors_explained(shown := public_name(path)):
        _check_target(filesystem, target, shown, overwrite)
        probe = _temporary_beside(target, filesystem)
        filesystem.open(probe, "wb").close()
        filesystem.rm_file(probe)


@contextmanager
def whole_file(path: FilePath, *, overwrite: bool, storage_options: StorageOptions = None) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the name `path` only if the block ends without an error."""
    filesystem, target = _locate_output(path, storage_options)
    if has_folders(filesystem):  # FTP would refuse only once it is sent data
        check_output(path, overwrite=overwrite, storage_options=storage_options)
    with credentials_hidden(path, storage_options), staged(filesystem, target, public_name(path), overwrite) as file:
        yield file


@contextmanager
def staged(filesystem: AbstractFileSystem, target: str, shown: str, overwrite: bool) -> Iterator[BinaryIO]:
    """`whole_file` on a given file system. The file waits under a temporary name, or on S3 as an open upload."""
    temporary = _temporary_beside(target, filesystem)
    local, s3 = isinstance(filesystem, LocalFileSystem), "s3" in filesystem.protocol
    file: Any = None
    try:
        with writing_errors_explained(shown):
            _check_target(filesystem, target, shown, overwrite)
            if s3:
                file = filesystem.open(target, "wb" if overwrite else "xb", autocommit=False)
            else:  # fsspec's local file has no working fileno(), and its deferred commit copies across disks
                file = open(temporary, "xb") if local else filesystem.open(temporary, "wb")  # noqa: SIM115
            if local and os.path.exists(target):
                shutil.copymode(target, temporary)  # a private file stays private
        yield file
        file.close()
        if local:
            _flush_to_disk(temporary)
        _check_target(filesystem, target, shown, overwrite)  # another job may have taken the name meanwhile
        if not overwrite and (local or s3):  # these take a name only if it is free, in one step
            try:
                if s3:
                    return file.commit()
                os.link(temporary, target)
                return Path(temporary).unlink(missing_ok=True)
            except OSError as error:
                _check_target(filesystem, target, shown, overwrite)
                if error.errno not in _NO_EXCLUSIVE_WRITE:
                    raise
        if s3:
            file.mode = "wb"
            file.commit()
        else:
            rename(filesystem, temporary, target)
    except BaseException as error:
        with suppress(Exception):  # the first error is the one to report
            file.close()
        with suppress(Exception):
            file.discard() if s3 else filesystem.rm_file(temporary)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error.filename = error.filename or shown
        raise


@contextmanager
def compressed_file(path: FilePath, *, overwrite: bool, storage_options: StorageOptions = None) -> Iterator[BinaryIO]:
    """`whole_file`, compressed if the name ends as in `.gz`."""
    with whole_file(path, overwrite=overwrite, storage_options=storage_options) as file:
        compression = infer_compression(str(path))
        with compr[compression](file, mode="wb") if compression else nullcontext(file) as stream:
            yield stream


def _locate_output(path: FilePath, storage_options: StorageOptions) -> tuple[AbstractFileSystem, str]:
    filesystem, target = locate(path, storage_options)
    if os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"{public_name(path)} names a folder. Give the path of a file.")
    if isinstance(filesystem, LocalFileSystem):
        target = os.path.realpath(target)  # write through a symbolic link, and keep the link
    return filesystem, target


def _temporary_beside(target: str, filesystem: AbstractFileSystem) -> str:
    """A name in the target's own folder, since only there is a rename atomic."""
    name = f".neembed-{uuid.uuid4().hex}.tmp"
    if isinstance(filesystem, LocalFileSystem):
        return os.path.join(os.path.dirname(target), name)
    folder, slash, _ = target.rpartition("/")
    return folder + slash + name


def _check_target(filesystem: AbstractFileSystem, target: str, shown: str, overwrite: bool) -> None:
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


def _flush_to_disk(name: str) -> None:
    """Without this, a power cut just after the rename could leave neither the old file nor the new."""
    with open(name, "ab") as file:
        os.fsync(file.fileno())


@contextmanager
def writing_errors_explained(shown: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each remote store has error classes of its own
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"Cannot write {shown}: {cause}. Choose a place that you can write to.") from error
