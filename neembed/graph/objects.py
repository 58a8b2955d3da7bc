"""Edges from networkx graphs and from matrices."""

from collections import Counter
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.ids import BadValue, as_ids
from neembed.graph.builder import Builder, ColumnRoles
from neembed.graph.columns import choose_attribute
from neembed.graph.numbering import check_node_count
from neembed.graph.spellings import read_ids
from neembed.graph.weights import WeightReader

_BYTES_PER_NODE = 64  # at the peak of building a graph
_BYTES_PER_NAMED_NODE = 256
_SIDES = ("source", "target")


def require_room(nodes: int, edges: int, place: str, *, named: bool = False) -> None:
    """Refuse a declared size before anything of that size is made."""
    from neembed.base.memory import require_memory

    check_node_count(nodes, place)
    needed = nodes * (_BYTES_PER_NAMED_NODE if named else _BYTES_PER_NODE) + 64 * edges
    what = f"{place} declares {nodes:,} nodes{f' and {edges:,} entries' if edges > 1 else ''}, which"
    require_memory(needed, what, "Check the declared size, or use a machine with more memory.")


def add_networkx(builder: Builder, graph: Any, place: str, names: dict[Any, Any] | None = None) -> None:
    """`names` maps each node to its id, where that is not the node itself."""
    options = builder.options
    nodes = [_as_id(names[node] if names else node) for node in graph]
    ids = read_ids(nodes, what=f"The nodes of {place}", id_type=options.id_type)
    if len(ids.unique()) < len(ids):
        twice = Counter(ids.to_pylist()).most_common(1)[0][0]
        raise InputError(f"{place} has two nodes that are both spelled {twice!r}. Rename one of them.")
    positions = {node: position for position, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    defaults = graph.graph.get("edge_default") or {}  # GraphML's <default>
    attributes = list(dict.fromkeys(key for *_, data in [*edges, (defaults,)] for key in data if isinstance(key, str)))
    key = choose_attribute(attributes, options, place)
    left = tuple(repr(name) for name in attributes if name != key)
    builder.begin(ColumnRoles(weight=None if key is None else repr(key), left=left), place)
    weights = None
    if key is not None:
        try:
            weights = WeightReader(place, options.decimal).read(
                [data.get(key, defaults.get(key)) for *_, data in edges]
            )
        except BadValue as error:
            source, target = (nodes[positions[end]] for end in edges[error.position][:2])
            raise InputError(f"{place}, {key!r} of the edge from {source!r} to {target!r}: {error.problem}") from None
    builder.saw_arcs |= graph.is_directed()
    builder.add_nodes(ids)
    sources, targets = (ids.take(np.array([positions[edge[end]] for edge in edges], np.int64)) for end in (0, 1))
    builder.add_edges(sources, targets, weights, two_way=not graph.is_directed())


def add_matrix(builder: Builder, matrix: Any, place: str, *, first_id: int, weighted: bool) -> None:
    """Take a COO matrix. One that is not square joins two kinds of node, and a symmetric one is undirected."""
    two_sided = builder.options.bipartite or matrix.shape[0] != matrix.shape[1]
    require_room(sum(matrix.shape) if two_sided else matrix.shape[0], 0, place, named=two_sided)
    builder.begin(
        ColumnRoles("rows", "columns", "values" if weighted else None, sides=_SIDES if two_sided else None), place
    )
    rows, columns, weights = matrix.row, matrix.col, None
    if weighted:
        try:
            weights = WeightReader(place).read(matrix.data)
        except BadValue as error:
            row, column = rows[error.position] + first_id, columns[error.position] + first_id
            raise InputError(f"{place}, row {row}, column {column}: {error.problem}") from None
    keep = np.ones(len(rows), np.bool_) if weighted else matrix.data != 0
    symmetric = not two_sided and _is_symmetric(matrix.astype(np.float64 if weighted else np.bool_))
    if symmetric:
        keep &= rows <= columns
    builder.saw_arcs |= not (symmetric or two_sided)

    def ids(positions: np.ndarray) -> pa.Array:
        return as_ids(positions.astype(np.int64) + first_id, what=place, id_type=builder.options.id_type)

    for side in (0, 1) if two_sided else (0,):
        builder.add_nodes(ids(np.arange(matrix.shape[side])), side)
    builder.add_edges(ids(rows[keep]), ids(columns[keep]), None if weights is None else weights[keep], symmetric)


def add_scipy(builder: Builder, matrix: Any) -> None:
    from scipy import sparse

    if not (sparse.issparse(matrix) or isinstance(matrix, np.ndarray)) or matrix.dtype.kind not in "biuf":
        raise InputError("from_scipy takes a SciPy sparse matrix or a NumPy array, of real numbers.")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"An adjacency matrix is square, but this one has the shape {matrix.shape}. "
            "If its rows and columns are two kinds of node, pass its entries to from_edges with bipartite=True."
        )
    entries = sparse.coo_array(matrix, dtype=np.float64, copy=True)
    is_binary = bool(np.isin(entries.data, (0, 1)).all())
    require_room(matrix.shape[0], 0, builder.name)
    has_sums = is_binary and matrix.dtype.kind != "b" and entries.nnz > 0 and entries.tocsr().max() > 1
    add_matrix(builder, entries, builder.name, first_id=0, weighted=has_sums or not is_binary)


def _is_symmetric(matrix: Any) -> bool:
    rows = matrix.tocsr()
    return (rows != rows.T).nnz == 0


def _as_id(node: Any) -> Any:
    """networkx takes any object as a node, such as the (row, column) of a grid."""
    is_whole = isinstance(node, float) and node.is_integer() and abs(node) < 2**53
    return node if is_whole or (isinstance(node, Integral) and not isinstance(node, bool)) else str(node)
