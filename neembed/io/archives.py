"""A saved model: a folder with one archive of arrays and JSON, so that one step replaces all of it."""

import io
import json
import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from neembed.base.errors import InputError
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions, whole_file, writing_errors_explained
from neembed.io.suffixes import require_suffix
from neembed.version import __version__


def check_archive(
    path: FilePath, storage_options: StorageOptions, name: str, what: str, exports: tuple[str, ...] = ()
) -> list[str]:
    """Refuse a place that holds something else. Returns those of the archive and its exports that are there."""
    require_suffix(path, "a folder", "/")
    with writing_errors_explained((folder := Folder(path, storage_options)).shown), folder.connect() as filesystem:
        if filesystem.isfile(folder.root):
            raise InputError(f"{folder.shown} is a file. Give a folder to save the {what} in.")
        names = [it for it in folder.names() if not it.startswith(".") and it != posixpath.basename(folder.root)]
    if name not in names and not ((exports and {*exports} <= {*names}) or {*names} <= {*exports}):
        raise InputError(f"{folder.shown} holds no {what}, but files such as {names[0]}. Give a new folder.")
    return [it for it in names if it in (name, *exports)]


@contextmanager
def writing_archive(
    path: Any, storage_options: StorageOptions, name: str, version: int, header: dict[str, Any], arrays: dict[str, Any]
) -> Iterator[None]:
    """It lands when the block ends. Arrays that are None are left out."""
    arrays = {key: it for key, it in arrays.items() if it is not None}
    header = {"format_version": version, "package_version": __version__, "arrays": list(arrays)} | header
    arrays["header"] = np.frombuffer(json.dumps(header, default=str).encode(), np.uint8)
    missing = (folder := Folder(path, storage_options)).missing_folders()
    try:
        with writing_errors_explained(folder.shown):
            folder.make()
        with whole_file(posixpath.join(path, name), overwrite=True, storage_options=storage_options) as file:
            np.savez(file, **arrays)
            yield
    except BaseException:
        for made in missing:
            with suppress(OSError):
                made.rmdir()
        raise


def read_archive(folder: Folder, name: str, version: int, way_out: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Each member has a checksum, which is checked before anything in it is believed."""
    if not folder.has(name):
        raise InputError(f"{folder.shown} has no {name}. {way_out}")
    content = folder.content(name) or b""

    def member(key: str) -> np.ndarray:
        return np.load(io.BytesIO(archive.read(f"{key}.npy")), allow_pickle=False)

    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        header = json.loads(member("header").tobytes())
        if header["format_version"] <= version:
            return header, {key: member(key) for key in header["arrays"]}
    except MemoryError:
        raise
    except Exception as error:  # a damaged archive can raise nearly anything
        raise InputError(f"{folder.shown}: {name} is damaged ({error}). Copy it again, or save anew.") from None
    raise InputError(f"{folder.shown} was saved by neembed {header['package_version']}, in a newer format. Upgrade.")
