"""A recommender on disk: a folder with an export of each of its two embeddings."""

import posixpath
from typing import Any

import numpy as np

from neembed.base.errors import InputError, warn
from neembed.embedding import check_export, read_embedding
from neembed.embedding.ranker import Ranker
from neembed.graph import Graph
from neembed.io.credentials import public_name
from neembed.io.folders import Folder
from neembed.io.outputs import StorageOptions

_FILES = "queries.parquet", "candidates.parquet"


def _paths(folder: str) -> list[str]:
    return [posixpath.join(folder, name) for name in _FILES]


def check_saving(folder: str, overwrite: bool, storage_options: StorageOptions) -> None:
    for path in [folder] if Folder(folder, storage_options).missing_folders() else _paths(folder):
        check_export(path, overwrite=overwrite, storage_options=storage_options)


def save(ranker: Ranker, folder: str, storage_options: StorageOptions) -> None:
    place = Folder(folder, storage_options)
    for missing in reversed(place.missing_folders()):
        missing.mkdir()
    try:  # both are written before either is replaced, so that a full disk leaves the old pair whole
        for table, name in zip((ranker.queries_, ranker.candidates_), _FILES, strict=True):
            table.to_parquet(posixpath.join(folder, f".{name}"), overwrite=True, storage_options=storage_options)
        for name in _FILES:
            place.rename(f".{name}", name)
    finally:
        for name in _FILES:
            place.remove(f".{name}")


def is_saved(path: str, storage_options: StorageOptions) -> bool:
    return not path.lower().endswith(".parquet") and Folder(path, storage_options).has(_FILES[0])


def read_ranker(folder: str, graph: Graph, storage_options: StorageOptions, client: Any = None) -> Ranker:
    if not is_saved(folder, storage_options):
        raise InputError(f"{public_name(folder)} has no {_FILES[0]}. Give a folder from neembed recommend --save.")
    paths = _paths(folder)
    tables = [read_embedding(path, client=client, gather=False, storage_options=storage_options) for path in paths]
    if not all(np.array_equal(table.ids, graph.ids) for table in tables):
        raise InputError(
            f"{public_name(folder)} has {len(tables[0]):,} ids such as {tables[0].ids[:2].tolist()}, but the graph has "
            f"{graph.num_nodes:,} such as {graph.ids[:2].tolist()}. Give the file and the flags that it was trained "
            "with. Later edges go in --new-edges."
        )
    if not (ranker := Ranker(tables[0], tables[1], graph)).fits_its_graph():
        warn(
            f"{public_name(folder)} was trained on other edges or weights than this graph has. If it saw held-out "
            "edges, their scores are too high. Give the file and the flags that it was trained with."
        )
    return ranker
