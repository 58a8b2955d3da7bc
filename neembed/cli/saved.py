"""A recommender on disk: a folder with an export of each of its two embeddings."""

import posixpath
from typing import Any

import numpy as np

from neembed.base.errors import InputError
from neembed.embedding import Embedding, check_export, contents_of, read_embedding
from neembed.embedding.exports import to_parquet
from neembed.graph import Graph
from neembed.io.credentials import public_name
from neembed.io.folders import Folder
from neembed.io.outputs import StorageOptions
from neembed.io.suffixes import require_suffix, suffix_of
from neembed.recommender.ranker import Ranker

_FILES = "queries.parquet", "candidates.parquet"
_ROWS_CHECKED = 4096
_SAME_GRAPH = "Give the file and the flags that it was trained with. Later edges go in --new-edges."


def _paths(folder: str) -> list[str]:
    return [posixpath.join(folder, name) for name in _FILES]


def check_saving(folder: str, overwrite: bool, storage_options: StorageOptions) -> None:
    require_suffix(folder, "a folder", "/")
    with (place := Folder(folder, storage_options)).connect() as filesystem:
        is_there = filesystem.exists(place.root)
    for path in _paths(folder) if is_there else [folder]:
        check_export(path, overwrite=overwrite, storage_options=storage_options)


def save(ranker: Ranker, folder: str, overwrite: bool, storage_options: StorageOptions) -> None:
    Folder(folder, storage_options).make()
    tables = contents_of(ranker.queries_), contents_of(ranker.candidates_)
    to_parquet(zip(_paths(folder), tables, strict=True), overwrite, storage_options)


def is_saved(path: str, storage_options: StorageOptions) -> bool:
    return suffix_of(path) != ".parquet" and Folder(path, storage_options).has(_FILES[0])


def read_ranker(folder: str, graph: Graph, storage_options: StorageOptions, client: Any = None) -> Ranker:
    for name in _FILES:
        if not Folder(folder, storage_options).has(name):
            raise InputError(f"{public_name(folder)} has no {name}. Give a folder from neembed recommend --save.")
    paths = _paths(folder)
    tables = [read_embedding(path, client=client, gather=False, storage_options=storage_options) for path in paths]
    if not _are_of_one_fit(*tables):
        raise InputError(
            f"The two files in {public_name(folder)} come from different fits. Copy both again, or train and save anew."
        )
    if not np.array_equal(tables[0].ids, graph.ids):
        raise InputError(
            f"{public_name(folder)} has {len(tables[0]):,} ids such as {tables[0].ids[:2].tolist()}, but the graph has "
            f"{graph.num_nodes:,} such as {graph.ids[:2].tolist()}. {_SAME_GRAPH}"
        )
    if not (ranker := Ranker(tables[0], tables[1], graph)).fits_its_graph():
        raise InputError(f"{public_name(folder)} was trained on other edges or weights. {_SAME_GRAPH}")
    return ranker


def _are_of_one_fit(queries: Embedding, candidates: Embedding) -> bool:
    """A candidate's vector is its query's two halves, swapped and halved. Files that name no space show it too."""
    if queries.dim != candidates.dim or not np.array_equal(queries.ids, candidates.ids):
        return False
    ids = queries.ids[queries.trained]
    ids = ids[:: 1 + len(ids) // _ROWS_CHECKED]
    swapped = np.roll(queries.pull(ids)[:, :-1], queries.dim // 2, axis=1)
    return np.array_equal(swapped / 2, candidates.pull(ids)[:, :-1])
