"""The files in a saved recommender's folder."""

import posixpath

from neembed.base.errors import InputError
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions, writing_errors_explained
from neembed.io.suffixes import require_suffix, suffix_of

ARCHIVE = "recommender.npz"
EXPORTS = "queries.parquet", "candidates.parquet"  # for other programs. Earlier releases wrote only these.


def is_saved(path: FilePath, storage_options: StorageOptions) -> bool:
    return suffix_of(path) != ".parquet" and any(map(Folder(path, storage_options).has, (ARCHIVE, EXPORTS[0])))


def is_old_folder(path: FilePath, storage_options: StorageOptions) -> bool:
    return not (folder := Folder(path, storage_options)).has(ARCHIVE) and any(map(folder.has, EXPORTS))


def check_store(path: FilePath, storage_options: StorageOptions) -> list[str]:
    """Refuse a place that `write_store` would. Returns the files of a recommender that are there."""
    require_suffix(path, "a folder", "/")
    with writing_errors_explained((folder := Folder(path, storage_options)).shown), folder.connect() as filesystem:
        if filesystem.isfile(folder.root):
            raise InputError(f"{folder.shown} is a file. Give a folder to save the recommender in.")
        names = [it for it in folder.names() if not it.startswith(".") and it != posixpath.basename(folder.root)]
    if names and ARCHIVE not in names and not ({*EXPORTS} <= {*names} or {*names} <= {*EXPORTS}):
        raise InputError(f"{folder.shown} holds no recommender, but files such as {names[0]}. Give a new folder.")
    return [name for name in names if name in (ARCHIVE, *EXPORTS)]
