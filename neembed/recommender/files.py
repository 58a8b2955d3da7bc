"""The files in a saved recommender's folder."""

from neembed.io.archives import check_archive
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions
from neembed.io.suffixes import suffix_of

ARCHIVE = "recommender.npz"
EXPORTS = "queries.parquet", "candidates.parquet"  # for other programs. Earlier releases wrote only these.


def is_saved(path: FilePath, storage_options: StorageOptions) -> bool:
    return suffix_of(path) != ".parquet" and any(map(Folder(path, storage_options).has, (ARCHIVE, EXPORTS[0])))


def is_old_folder(path: FilePath, storage_options: StorageOptions) -> bool:
    return not (folder := Folder(path, storage_options)).has(ARCHIVE) and any(map(folder.has, EXPORTS))


def check_store(path: FilePath, storage_options: StorageOptions) -> list[str]:
    """Refuse a place that `write_store` would. Returns the files of a recommender that are there."""
    return check_archive(path, storage_options, ARCHIVE, "recommender", EXPORTS)
