"""Write an embedding out, wherever its vectors are."""

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from neembed.base.errors import InputError
from neembed.embedding.contents import Contents
from neembed.embedding.parquet import group_rows, write_parquet
from neembed.embedding.parts import LAYOUT, write_folder
from neembed.embedding.rows import Rows
from neembed.embedding.word2vec import write_word2vec
from neembed.io.folders import Folder, sees
from neembed.io.outputs import FilePath, Outputs, StorageOptions, check_output
from neembed.io.part_folders import check_folder
from neembed.io.suffixes import compressed_file, is_parquet_file, require_suffix
from neembed.runtime import choose_runtime


def check_export(path: FilePath, *, overwrite: bool, storage_options: StorageOptions = None) -> None:
    """Raise `InputError` now, before a long job, if `to_parquet` would refuse this path after it."""
    if is_parquet_file(path):
        check_output(path, overwrite=overwrite, storage_options=storage_options)
    else:
        check_folder(Folder(path, storage_options), LAYOUT, overwrite)


def require_shared_place(client: Any, path: FilePath, storage_options: StorageOptions) -> None:
    """Find out before training, not after, that the workers could not write the folder `path`."""
    folder = Folder(path, storage_options)
    with folder.connect() as filesystem:
        if not filesystem.exists(folder.root):
            folder.root = posixpath.dirname(folder.root)
    with (
        closing(choose_runtime(client)) as runtime,
        closing(runtime.start(lambda _: (), runtime.workers, [()] * len(runtime.workers))) as workers,
    ):
        folder.require_shared(lambda name: workers.map(sees, folder, name))


def to_parquet(exports: Iterable[tuple[FilePath, Contents]], overwrite: bool, storage_options: StorageOptions) -> None:
    """Vectors that belong together are replaced together."""
    with Outputs(overwrite=overwrite, storage_options=storage_options) as outputs:
        for path, contents in exports:
            if is_parquet_file(path):
                with outputs.file(path) as file:
                    write_parquet(file, _runs(contents), contents.nodes, contents.table.dim, contents.parameters)
            else:
                write_folder(contents, outputs, path)


def to_word2vec(
    contents: Contents, path: FilePath, binary: bool, overwrite: bool, storage_options: StorageOptions
) -> None:
    if role := contents.parameters.get("role"):
        raise InputError(
            f"These are a recommender's {role}, but word2vec files are searched by cosine, which would not rank by its "
            "scores. Use to_parquet. For nodes that are alike, write its embedding_."
        )
    if binary:
        require_suffix(path, "word2vec's binary format", ".bin", ".vec", ".emb")
    else:
        require_suffix(path, "word2vec's text format (binary=False)", ".txt", ".vec", ".emb")
    with compressed_file(path, overwrite=overwrite, storage_options=storage_options) as file:
        ids = contents.nodes.ids.filter(contents.table.trained)
        write_word2vec(file, _runs(contents), ids, contents.table.dim, binary=binary)


def _runs(contents: Contents) -> Iterator[Rows]:
    """All the rows in id order, a row group at a time."""
    step = group_rows(contents.table.dim)
    for start in range(0, len(contents.nodes.ids), step):
        ids = contents.nodes.ids.slice(start, step)
        yield Rows(ids, contents.table.take(start + np.arange(len(ids))), contents.table.trained[start : start + step])
