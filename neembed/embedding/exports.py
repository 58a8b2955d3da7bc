"""Write an embedding out, wherever its vectors are."""

from collections.abc import Iterator

import numpy as np

from neembed.embedding.parquet import group_rows, is_single_file, write_parquet
from neembed.embedding.parts import Contents, check_folder, write_folder
from neembed.embedding.rows import Rows
from neembed.embedding.word2vec import write_word2vec
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions, check_output, compressed_file, whole_file


def check_export(path: FilePath, *, overwrite: bool, storage_options: StorageOptions = None) -> None:
    """Raise `InputError` now, before a long job, if `to_parquet` would refuse this path after it."""
    if is_single_file(path):
        check_output(path, overwrite=overwrite, storage_options=storage_options)
    else:
        check_folder(Folder(path, storage_options), overwrite)


def to_parquet(contents: Contents, path: FilePath, overwrite: bool, storage_options: StorageOptions) -> None:
    if is_single_file(path):
        with whole_file(path, overwrite=overwrite, storage_options=storage_options) as file:
            write_parquet(file, _runs(contents), contents.ids.type, contents.store.dim, contents.parameters)
    else:
        write_folder(contents, Folder(path, storage_options), overwrite)


def to_word2vec(contents: Contents, path: FilePath, binary: bool, overwrite: bool) -> None:
    with compressed_file(path, overwrite=overwrite) as file:
        write_word2vec(file, _runs(contents), contents.ids, contents.store.dim, binary=binary)


def _runs(contents: Contents) -> Iterator[Rows]:
    """All the rows in id order, a row group at a time."""
    step = group_rows(contents.store.dim)
    for start in range(0, len(contents.ids), step):
        ids = contents.ids.slice(start, step)
        yield Rows(ids, contents.store.take(start + np.arange(len(ids))), contents.trained[start : start + step])
