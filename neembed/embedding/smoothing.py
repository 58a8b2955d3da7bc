"""Blend each vector with its neighbours'."""

import warnings

import numpy as np
from scipy import sparse

from neembed.base.errors import InputError
from neembed.base.ids import IdIndex
from neembed.embedding.rows import empty_vectors
from neembed.graph import Graph, require_graph

_STRIP_COLUMNS = 32  # columns are independent, so only this many need working copies


def smoothed(vectors: np.ndarray, trained: np.ndarray, index: IdIndex, graph: Graph, steps: int) -> np.ndarray:
    """Centre the trained rows, then repeat `x = (x + mean of neighbours) / 2`. Untrained rows take no part."""
    require_graph(graph, "smooth")
    positions = index.find(graph.ids)
    absent = np.count_nonzero(positions < 0)
    if absent == len(positions):
        raise InputError("The graph and the embedding have no id in common. Give the graph that the vectors are of.")
    if absent:
        warnings.warn(
            f"{absent:,} of the graph's {len(positions):,} nodes have no vector, and are left out.", stacklevel=3
        )
    step = _step_matrix(graph, np.where((positions >= 0) & trained[positions], positions, -1), len(vectors))
    result = empty_vectors(*vectors.shape)
    for start in range(0, vectors.shape[1], _STRIP_COLUMNS):
        strip = vectors[:, start : start + _STRIP_COLUMNS].copy()
        if trained.any():
            strip[trained] -= strip[trained].mean(axis=0, dtype=np.float64)
        for _ in range(steps):
            strip = step @ strip
        result[:, start : start + _STRIP_COLUMNS] = strip
    return result


def _step_matrix(graph: Graph, positions: np.ndarray, count: int) -> sparse.csr_array:
    """One step, as a matrix over the embedding's rows. `positions` has each node's row, or -1 to leave it out."""
    offsets, targets, weights = graph.adjacency
    weights = np.ones(len(targets)) if weights is None else weights / weights.max(initial=0)  # sums stay finite
    edges = sparse.csr_array((weights, targets, offsets), shape=(graph.num_nodes,) * 2)
    if graph.directed:  # as if it had been read undirected
        edges = edges + edges.T - sparse.diags_array(edges.diagonal()) if graph.weighted else edges.maximum(edges.T)
    nodes = np.flatnonzero(positions >= 0)
    to_rows = sparse.csr_array((np.ones(len(nodes)), (positions[nodes], nodes)), shape=(count, graph.num_nodes))
    edges = to_rows @ edges @ to_rows.T
    totals = edges.sum(axis=1)
    edges.data /= np.repeat(2 * totals, np.diff(edges.indptr))
    return (edges + sparse.diags_array(np.where(totals > 0, 0.5, 1.0))).astype(np.float32)
