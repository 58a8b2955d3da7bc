"""Vectors for nodes of a fitted recommender, or for new ones, from their edges alone."""

import numpy as np
from scipy.sparse import csr_array

from neembed.embedding.queries import links_of
from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
from neembed.recommender.likes import Likes, damped
from neembed.recommender.scores import FoldIn
from neembed.table import Table


def edges_at(graph: Graph, nodes: np.ndarray, positions: np.ndarray | None = None, count: int = 0) -> csr_array:
    """As `links_of`, but whatever their direction, without self loops, and always with weights."""
    edges = links_of(graph, nodes).astype(np.float64).tocoo()
    rows, ends, weights = edges.row, edges.col, edges.data
    if graph.directed and len(known := np.flatnonzero(nodes >= 0)):
        sources, targets, values = map(np.concatenate, zip(*graph.shards.group.map(_into, nodes[known]), strict=True))
        back = csr_array((values, (targets, sources)), (graph.num_nodes,) * 2)[nodes[known]].tocoo()
        rows, ends, weights = np.append(rows, known[back.row]), np.append(ends, back.col), np.append(weights, back.data)
    columns, count = (ends, graph.num_nodes) if positions is None else (positions[ends], count)
    kept = (columns >= 0) & (ends != nodes[rows])
    return csr_array((weights[kept], (rows[kept], columns[kept])), (len(nodes), count))


def _into(shard: Adjacency, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    arcs = np.flatnonzero(np.isin(shard.targets, nodes))
    weights = np.ones(len(arcs)) if shard.weights is None else shard.weights[arcs]
    return shard.offsets.searchsorted(arcs, "right") - 1, shard.targets[arcs], weights


class Folding:
    """A `FoldIn` for each side. Edges count only if they lead to a node that has a vector."""

    def __init__(self, candidates: Table, dim: int, likes: Likes, weighted: bool) -> None:
        self._table, self._dim, self._likes, self._weighted = candidates, dim, likes, weighted
        self._sides = np.zeros(len(candidates), np.bool_) if likes.is_user is None else likes.is_user
        self._fold_ins: dict[bool, FoldIn] = {}

    def usable(self, edges: csr_array) -> csr_array:
        """With damped weights."""
        weights = damped(edges.data, self._likes.usual_weight) if self._weighted else np.ones(edges.nnz)
        result = csr_array((weights * self._table.trained[edges.indices], edges.indices, edges.indptr), edges.shape)
        (result := result.sorted_indices()).eliminate_zeros()
        return result

    def vectors(self, edges: csr_array) -> np.ndarray:
        """As `FoldIn.vectors`, for `usable` rows, none of which is empty."""
        sides = self._sides[edges.indices[edges.indptr[:-1]]]
        if sides.all() or not sides.any():
            return self._fold_in(bool(sides.any())).vectors(edges)
        result = np.empty((len(sides), self._dim), np.float32)
        for side in (False, True):
            result[sides == side] = self._fold_in(side).vectors(edges[sides == side])
        return result

    def _fold_in(self, side: bool) -> FoldIn:
        if side not in self._fold_ins:
            among = np.flatnonzero(self._table.trained & (self._sides == side))
            self._fold_ins[side] = FoldIn(self._table.take, self._dim, self._likes.degrees, among)
        return self._fold_ins[side]
