"""Write an embedding out, wherever its vectors are."""

import posixpath
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from neembed.base.errors import InputError
from neembed.embedding.contents import Contents, block_members
from neembed.embedding.parquet import LAYOUT, version_for, write_parquet
from neembed.embedding.word2vec import write_word2vec
from neembed.io.folders import Folder, sees
from neembed.io.outputs import FilePath, Outputs, StorageOptions, check_output
from neembed.io.part_folders import check_folder, write_parts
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
        for path, e in exports:
            if is_parquet_file(path):
                with outputs.file(path) as file:
                    write_parquet(e.table, file, range(len(e)), e.nodes, e.trained, e.parameters)
            else:
                _write_folder(e, outputs, path)


def _write_folder(e: Contents, outputs: Outputs, path: FilePath) -> None:
    """Each block's shard writes it as a part."""
    members = block_members(e.blocks, len(e), e.dim)
    arguments = ((own, e.nodes.take(own), e.trained[own], e.parameters) for own in members)
    calls = zip(e.table.owners_of(members), arguments, strict=True)
    header = {"format_version": version_for(e.nodes), "parameters": e.parameters, "dim": e.dim}
    write_parts(outputs, path, LAYOUT, header, e.table.group, write_parquet, calls)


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
        write_word2vec(file, contents.nodes.ids, contents.table, binary=binary)
