"""Vectors for new nodes, from their edges. It runs no kernel, so it never waits for the compiler."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from neembed.base.errors import InputError, warn
from neembed.base.ids import as_ids, of_type, to_numpy
from neembed.base.pieces import first_ids
from neembed.embedding import origin
from neembed.embedding.combining import refuse_near_misses
from neembed.embedding.embedding import Embedding
from neembed.embedding.rows import empty_vectors
from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
from neembed.graph.types import prefixes, spelled_like
from neembed.schema.names import column_types


def inferred(e: Embedding, edges: Any) -> Embedding:
    if isinstance(edges, Graph):
        edges = _with_types(e, edges) or edges
    else:
        edges = list(edges) if isinstance(edges, Iterator) else edges  # they may be read twice
        edges = read_like(e, partial(Graph.from_edges, edges))
    ids, positions = edges.ids, e._index.lookup.find(edges.ids)
    is_new = positions < 0
    _check_types(e, ids[is_new])
    new_ids = as_ids(ids[is_new], what="the new ids", id_type="string" if e._index.kind == "string" else None)
    refuse_near_misses(e._index.lookup, new_ids, "The edges have")
    sources = np.flatnonzero(~is_new)
    sources = sources[e.trained[positions[sources]]]

    rows, reached = empty_vectors(len(ids), e.dim), np.zeros(len(ids), np.bool_)
    rows[:] = 0
    rows[sources], reached[sources] = e._take(positions[sources]), True
    _spread(edges.adjacency.symmetrized() if edges.directed else edges.adjacency, rows, reached, is_new.copy())
    if len(lost := ids[is_new & ~reached]):
        hint = f" No id of the edges is among its own, which start with {first_ids(e.ids)}." if is_new.all() else ""
        warn(
            f"{len(lost):,} of the {np.count_nonzero(is_new):,} new nodes, such as {first_ids(lost)}, have no path to "
            f"a trained node of the embedding, so they are untrained.{hint}"
        )
    result = Embedding(new_ids, rows[is_new], trained=reached[is_new])
    result._parameters = e._parameters | origin.edges_seen(e._parameters, origin.edges_of(edges))
    return result


def read_like(e: Embedding, read: Callable[..., Graph]) -> Graph:
    """read(), or read(bipartite=True) if the two columns are named after types of `e`'s ids, and hold bare ids."""
    return (_with_types(e, read(bipartite=True)) if prefixes(e.ids) else None) or read()


def _with_types(e: Embedding, graph: Graph) -> Graph | None:
    """The graph with its ids spelled as those of `e`, if each of its sides is named for one of their types."""
    types, sides = prefixes(e.ids), list(graph.node_types)
    if not sides or len(names := column_types(sides, types)) < len(sides):
        return None
    ids = graph.ids.copy()
    for side, name in names.items():
        at = slice((own := of_type(graph.ids, side)).start, own.stop)
        bare = pa.array([id[len(side) + 1 :] for id in graph.ids[at]], pa.large_string())
        ids[at] = to_numpy(spelled_like(e.ids, bare, name))
    if np.array_equal(ids, graph.ids):
        return graph
    edges = graph.to_pandas()
    for end in ("source", "target"):
        edges[end] = ids[np.searchsorted(graph.ids, edges[end].to_numpy(object))]
    return Graph.from_edges(edges, source="source", target="target", directed=graph.directed, nodes=ids)


def _check_types(e: Embedding, new_ids: np.ndarray) -> None:
    types = prefixes(e.ids)
    strays = [id for id in new_ids.tolist() if str(id).partition(":")[0] not in types] if types else []
    if strays:
        raise InputError(
            f"The embedding's ids start with a type ({', '.join(types)}), as in {e.ids[0]!r}, but the edges have the "
            f"id {strays[0]!r}. Name the two columns after their types, or put its type before every id."
        )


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
