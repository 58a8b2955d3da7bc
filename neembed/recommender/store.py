"""A recommender on disk: a folder with one archive of arrays and JSON, so that one step replaces all of it."""

import io
import json
import posixpath
import zipfile
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.embedding import contents_of
from neembed.embedding.exports import to_parquet
from neembed.embedding.feature_map import FeatureMap
from neembed.embedding.features import Encoding
from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeList, EdgeShards
from neembed.graph.nodes import NodeIndex
from neembed.graph.parts import Parts, Reading
from neembed.io.folders import Folder
from neembed.io.outputs import FilePath, StorageOptions, whole_file, writing_errors_explained
from neembed.recommender.files import ARCHIVE, EXPORTS, check_store
from neembed.recommender.ranker import Ranker, Recipe
from neembed.recommender.updating import gathered
from neembed.table import Table
from neembed.version import __version__

_VERSION = 1
_GROUPS = {"arcs": Adjacency._fields, "left_out": Adjacency._fields, "edges": EdgeList._fields}


def write_store(
    path: Any, storage_options: StorageOptions, ranker: Ranker, fitted: dict[str, Any], with_exports: bool = False
) -> None:
    """`fitted` is plain data, which `read_store` gives back. Exports that lie in the folder are kept in step."""
    had, (table, graph) = check_store(path, storage_options), gathered(ranker, 1)
    parts, nodes, recipe = graph.parts, graph.nodes, ranker.recipe
    arrays: dict[str, Any] = {"candidates": table.group.local("").block.rows, "trained": table.trained}
    arrays |= {"in_fit": recipe.in_fit, "codes": None if nodes.is_spelled or not nodes.types else nodes.codes}
    for group, columns in zip(
        _GROUPS, (parts.adjacency, parts.left_out, parts.edges and parts.edges.gather()), strict=True
    ):
        arrays |= {f"{group}.{name}": getattr(columns, name, None) for name in _GROUPS[group]}
    arrays |= {f"features.{name}": getattr(recipe.feature_map, name, None) for name in FeatureMap._fields[1:]}
    arrays = {name: it for name, it in arrays.items() if it is not None}
    header = {
        "format_version": _VERSION,
        "package_version": __version__,
        "arrays": list(arrays),
        "fitted": fitted,
        "dim": ranker.embedding_.dim,
        "origin": contents_of(ranker.embedding_).parameters,
        "popularity": recipe.popularity,
        "half_life": recipe.half_life and recipe.half_life.isoformat(),
        "encoding": recipe.feature_map and recipe.feature_map.encoding.to_json(),
        "graph": {name: getattr(parts, name) for name in ("directed", "num_pairs", "end_types", "reading")},
        "relations": parts.edges and parts.edges.names,
        "types": nodes.declared,
        "ids": nodes.ids.to_pylist(),
    }
    arrays["header"] = np.frombuffer(json.dumps(header, default=str).encode(), np.uint8)
    missing = (folder := Folder(path, storage_options)).missing_folders()
    try:
        with writing_errors_explained(folder.shown):
            folder.make()
        with whole_file(posixpath.join(path, ARCHIVE), overwrite=True, storage_options=storage_options) as file:
            np.savez(file, **arrays)
            if with_exports or {*had} & {*EXPORTS}:  # before the archive lands, so that an error leaves the old model
                _write_exports(path, storage_options, ranker)
    except BaseException:
        for made in missing:
            with suppress(OSError):
                made.rmdir()
        raise


def _write_exports(path: Any, storage_options: StorageOptions, ranker: Ranker) -> None:
    """For other programs."""
    tables = contents_of(ranker.queries_), contents_of(ranker.candidates_)
    to_parquet(zip((posixpath.join(path, name) for name in EXPORTS), tables, strict=True), True, storage_options)


def read_store(path: FilePath, storage_options: StorageOptions) -> tuple[Ranker, dict[str, Any]]:
    header, arrays = _read_archive(Folder(path, storage_options))

    def columns(group: str, names: tuple[str, ...]) -> list[Any]:
        return [arrays.get(f"{group}.{name}") for name in names]

    ids, about = header["ids"], header["graph"]
    ids = pa.array(ids, pa.large_string() if isinstance(ids[0], str) else pa.int64())
    arcs, left_out, edges = (columns(*group) for group in _GROUPS.items())
    parts = Parts(
        NodeIndex(ids, header["types"], arrays.get("codes")),
        Adjacency(*arcs),
        about["directed"],
        about["num_pairs"],
        end_types=tuple(map(tuple, about["end_types"])),
        edges=None if edges[0] is None else EdgeShards.here(EdgeList(*edges), header["relations"]),
        left_out=None if left_out[0] is None else Adjacency(*left_out),
        reading=Reading(*about["reading"]),
    )
    encoding = header["encoding"] and Encoding.from_json(header["encoding"])
    feature_map = FeatureMap(encoding, *columns("features", FeatureMap._fields[1:])) if encoding else None
    half_life = header["half_life"] and pd.Timedelta(header["half_life"])
    recipe = Recipe(header["popularity"], half_life, arrays["in_fit"], feature_map)
    table = Table.of(arrays["candidates"], arrays["trained"], header["fitted"]["parameters"]["threads"])
    return Ranker.of(table, header["dim"], header["origin"], Graph(parts), recipe), header["fitted"]


def _read_archive(folder: Folder) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Each member has a checksum, which is checked before anything in it is believed."""
    if not folder.has(ARCHIVE):
        way_out = "Give a folder from Recommender.save or neembed recommend --save."
        if folder.has(EXPORTS[0]):
            way_out = "If an earlier release saved it, use neembed recommend TRAINING_FILE --load, or fit again."
        raise InputError(f"{folder.shown} has no {ARCHIVE}. {way_out}")
    content = folder.content(ARCHIVE) or b""

    def member(name: str) -> np.ndarray:
        return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)

    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        header = json.loads(member("header").tobytes())
        if header["format_version"] <= _VERSION:
            return header, {name: member(name) for name in header["arrays"]}
    except MemoryError:
        raise
    except Exception as error:  # a damaged archive can raise nearly anything
        raise InputError(f"{folder.shown}: {ARCHIVE} is damaged ({error}). Copy it again, or save anew.") from None
    raise InputError(f"{folder.shown} was saved by neembed {header['package_version']}, in a newer format. Upgrade.")
