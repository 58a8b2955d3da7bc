"""Folders that hold only the two exports of a recommender of walks, read beside its graph. Nothing else knows them."""

import posixpath
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from neembed.base.errors import InputError
from neembed.embedding import Embedding, contents_of, read_embedding
from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
from neembed.graph.graph import on_shards
from neembed.graph.shards import ArcShards
from neembed.io.credentials import public_name
from neembed.io.folders import Folder
from neembed.io.outputs import StorageOptions
from neembed.recommender.files import ARCHIVE, EXPORTS
from neembed.recommender.likes import usual_weight
from neembed.recommender.ranker import Ranker, Recipe

SAME_GRAPH = "Give the file and the flags that it was trained with. Later edges go in --new-edges."
_ROWS_CHECKED = 4096


class _OldRanker(Ranker):
    def _folded(self, edges: csr_array) -> np.ndarray:
        """Its vectors come from another loss, so a node gets the mean of its neighbours'."""
        ends, columns = np.unique(edges.indices, return_inverse=True)
        shares = edges.data / np.sqrt(self.likes.degrees[edges.indices])
        sums = csr_array((shares, columns, edges.indptr), (edges.shape[0], len(ends)))
        return (sums @ contents_of(self.queries_).table.take(ends) / sums.sum(axis=1)[:, None]).astype(np.float32)


def read_old_folder(folder: str, graph: Graph, storage_options: StorageOptions, client: Any = None) -> Ranker:
    for name in EXPORTS:
        if not Folder(folder, storage_options).has(name):
            raise InputError(f"{public_name(folder)} has no {name}. Give a folder from neembed recommend --save.")
    paths = [posixpath.join(folder, name) for name in EXPORTS]
    queries, candidates = (
        read_embedding(path, client=client, gather=False, storage_options=storage_options) for path in paths
    )
    if not _are_of_one_fit(queries, candidates):
        raise InputError(
            f"The two files in {public_name(folder)} come from different fits, or its {ARCHIVE} is missing. Copy the "
            "whole folder again, or train and save anew."
        )
    if not np.array_equal(queries.ids, graph.ids):
        raise InputError(
            f"{public_name(folder)} has {len(queries):,} ids such as {queries.ids[:2].tolist()}, but the graph has "
            f"{graph.num_nodes:,} such as {graph.ids[:2].tolist()}. {SAME_GRAPH}"
        )
    rows = np.arange(0, graph.num_nodes, max(1, graph.num_nodes // _ROWS_CHECKED))
    if not np.allclose(contents_of(candidates).table.take(rows)[:, -1], on_shards(graph, _log_degrees)[rows], 0, 1e-4):
        raise InputError(f"{public_name(folder)} was trained on other edges or weights. {SAME_GRAPH}")
    return _OldRanker(queries, candidates, graph, queries, Recipe(1, None, queries.trained))


def _log_degrees(arcs: ArcShards) -> np.ndarray:
    """As the last column of its candidates has them."""
    arcs = arcs.changed(Adjacency.without_loops)
    if arcs.weighted and arcs.num_arcs:
        arcs = arcs.changed(_damp, usual_weight(arcs))
    return np.log(np.maximum(arcs.in_weights(), 0.5))


def _damp(shard: Adjacency, usual: float) -> Adjacency:
    return shard if shard.weights is None else shard._replace(weights=np.log2(1 + shard.weights / usual))


def _are_of_one_fit(queries: Embedding, candidates: Embedding) -> bool:
    """A candidate's vector is its query's two halves, swapped and halved. Files that name no space show it too."""
    if queries.dim != candidates.dim or not np.array_equal(queries.ids, candidates.ids):
        return False
    ids = queries.ids[queries.trained]
    ids = ids[:: 1 + len(ids) // _ROWS_CHECKED]
    swapped = np.roll(queries.pull(ids)[:, :-1], queries.dim // 2, axis=1)
    return np.array_equal(swapped / 2, candidates.pull(ids)[:, :-1])
