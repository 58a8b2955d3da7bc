"""Vectors for new nodes, from their edges. It runs no kernel, so it never waits for the compiler."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from neembed.base.errors import InputError, warn
from neembed.base.pieces import first_ids
from neembed.embedding import origin
from neembed.embedding.contents import Contents
from neembed.embedding.index import refuse_near_misses
from neembed.embedding.rows import empty_vectors
from neembed.graph.adjacency import Adjacency
from neembed.graph.pairs import edges_like, require_types
from neembed.table import Table


def inferred(e: Contents, data: Any) -> Contents:
    if (edges := edges_like(data, e.nodes, "edges")) is None:
        raise InputError("Found no edges, so there is no new node. Give at least one.")
    require_types(e.nodes, edges, "edges")
    positions = e.nodes.match(edges.nodes)
    is_new = positions < 0
    new, order = e.nodes.alike(edges.nodes.take(np.flatnonzero(is_new)))
    refuse_near_misses(e.nodes.lookup, e.nodes.spelling(edges.nodes).filter(is_new), "The edges have")
    sources = np.flatnonzero(~is_new)
    sources = sources[e.trained[positions[sources]]]

    rows, reached = empty_vectors(len(positions), e.dim), np.zeros(len(positions), np.bool_)
    rows[sources], reached[sources] = e.take(positions[sources]), True
    _spread(edges.adjacency.symmetrized() if edges.directed else edges.adjacency, rows, reached, is_new.copy())
    kept = np.flatnonzero(is_new)[order]
    if len(lost := new.array[~reached[kept]]):
        hint = (
            f" No id of the edges is among its own, which start with {first_ids(e.nodes.ids)}." if is_new.all() else ""
        )
        warn(
            f"{len(lost):,} of the {np.count_nonzero(is_new):,} new nodes, such as {first_ids(lost)}, have no path to "
            f"a trained node of the embedding, so they are untrained.{hint}"
        )
    seen = origin.edges_seen(e.parameters, origin.edges_of(edges))
    return Contents(new, Table.of(rows[kept], reached[kept]), parameters=e.parameters | seen)


def _spread(arcs: Adjacency, rows: np.ndarray, reached: np.ndarray, waiting: np.ndarray) -> None:
    """Breadth first: each ring of waiting nodes takes the mean of its neighbours that were reached before it."""
    _, leaving = arcs.arcs_from(np.flatnonzero(reached))
    while len(ring := np.unique(arcs.targets[leaving][waiting[arcs.targets[leaving]]])):
        _, leaving = arcs.arcs_from(ring)
        rows[ring] = mean_of_targets(arcs.rows_of(ring), reached, rows.__getitem__)
        reached[ring], waiting[ring] = True, False


def mean_of_targets(arcs: Adjacency, usable: np.ndarray, rows_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """For each row of arcs, the weighted mean of the vectors of its `usable` targets. Each has at least one."""
    used = np.flatnonzero(usable[arcs.targets])
    starts = np.searchsorted(used, arcs.offsets)
    owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    weights = np.ones(len(used)) if arcs.weights is None else arcs.weights[used]
    weights /= np.maximum.reduceat(weights, starts[:-1])[owners]  # so that no sum overflows
    shares = (weights / np.bincount(owners, weights)[owners]).astype(np.float32)
    targets, columns = np.unique(arcs.targets[used], return_inverse=True)
    return csr_array((shares, columns, starts), shape=(len(starts) - 1, len(targets))) @ rows_of(targets)
