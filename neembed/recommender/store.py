"""A recommender on disk."""

import posixpath
from typing import Any

import pandas as pd

from neembed.embedding import contents_of
from neembed.embedding.exports import to_parquet
from neembed.embedding.feature_map import FeatureMap
from neembed.embedding.features import Encoding
from neembed.graph.stored import restored_graph, stored_graph
from neembed.io.archives import read_archive, writing_archive
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions
from neembed.recommender.files import ARCHIVE, EXPORTS, check_store
from neembed.recommender.ranker import Ranker, Recipe
from neembed.recommender.updating import gathered
from neembed.table import Table

_VERSION = 1


def write_store(
    path: Any, storage_options: StorageOptions, ranker: Ranker, fitted: dict[str, Any], with_exports: bool = False
) -> None:
    """`fitted` is plain data, which `read_store` gives back. Exports that lie in the folder are kept in step."""
    had, (table, graph), recipe = check_store(path, storage_options), gathered(ranker, 1), ranker.recipe
    header, arrays = stored_graph(graph)
    arrays |= {"candidates": table.group.local("").block.rows, "trained": table.trained, "in_fit": recipe.in_fit}
    arrays |= {f"features.{name}": getattr(recipe.feature_map, name, None) for name in FeatureMap._fields[1:]}
    header |= {
        "fitted": fitted,
        "dim": ranker.embedding_.dim,
        "origin": contents_of(ranker.embedding_).parameters,
        "popularity": recipe.popularity,
        "half_life": recipe.half_life and recipe.half_life.isoformat(),
        "encoding": recipe.feature_map and recipe.feature_map.encoding.to_json(),
    }
    with writing_archive(path, storage_options, ARCHIVE, _VERSION, header, arrays):
        if with_exports or {*had} & {*EXPORTS}:  # before the archive lands, so that an error leaves the old model
            _write_exports(path, storage_options, ranker)


def _write_exports(path: Any, storage_options: StorageOptions, ranker: Ranker) -> None:
    """For other programs."""
    tables = contents_of(ranker.queries_), contents_of(ranker.candidates_)
    to_parquet(zip((posixpath.join(path, name) for name in EXPORTS), tables, strict=True), True, storage_options)


def read_store(path: FilePath, storage_options: StorageOptions) -> tuple[Ranker, dict[str, Any]]:
    way_out = "Give a folder from Recommender.save or neembed recommend --save."
    if (folder := Folder(path, storage_options)).has(EXPORTS[0]):
        way_out = "If an earlier release saved it, use neembed recommend TRAINING_FILE --load, or fit again."
    header, arrays = read_archive(folder, ARCHIVE, _VERSION, way_out)
    encoding = header["encoding"] and Encoding.from_json(header["encoding"])
    learnt: list[Any] = [arrays.get(f"features.{name}") for name in FeatureMap._fields[1:]]
    feature_map = FeatureMap(encoding, *learnt) if encoding else None
    half_life = header["half_life"] and pd.Timedelta(header["half_life"])
    recipe = Recipe(header["popularity"], half_life, arrays["in_fit"], feature_map)
    table = Table.of(arrays["candidates"], arrays["trained"], header["fitted"]["parameters"]["threads"])
    return Ranker.of(table, header["dim"], header["origin"], restored_graph(header, arrays), recipe), header["fitted"]
