"""Edges from matrices."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError
from neembed.base.ids import BadValue, as_ids, to_numpy
from neembed.graph.builder import ROLES, Builder, ColumnRoles
from neembed.graph.names import is_total
from neembed.graph.numbering import require_room
from neembed.graph.spellings import read_ids
from neembed.graph.weights import WeightReader

_FLOAT32_ROUNDING = 1e-5  # relative, between an entry and its mirror
_FLOAT64_ROUNDING = 1e-9


def add_matrix(
    builder: Builder,
    matrix: Any,
    place: str,
    *,
    weighted: bool,
    first_id: int = 0,
    labels: tuple[pa.Array, pa.Array] | None = None,
) -> None:
    """Take a COO matrix. One that is not square joins two kinds of node, and a symmetric one is undirected.

    `labels` are the ids of the rows and of the columns: the same ones, unless those are two kinds of node.
    """
    options = builder.options
    two_sided = options.bipartite or (labels[0] is not labels[1] if labels else matrix.shape[0] != matrix.shape[1])
    require_room(sum(matrix.shape) if two_sided else matrix.shape[0], 0, place, named=two_sided)
    are_apart = labels is not None and not _share_ids(*labels)
    sides = ROLES if two_sided and not are_apart else None
    builder.begin(ColumnRoles("rows", "columns", "values" if weighted else None, sides=sides), place)

    def ids(side: int, positions: np.ndarray) -> pa.Array:
        if labels:
            return labels[side].take(positions)
        return as_ids(positions.astype(np.int64) + first_id, what=place, id_type=options.id_type)

    rows, columns, weights = matrix.row, matrix.col, None
    try:
        if weighted:
            weights = WeightReader(place).read(matrix.data.astype(np.float64, copy=False))
        elif (gaps := np.isnan(matrix.data)).any():
            raise BadValue(place, int(np.argmax(gaps)), "the entry is missing. Write 0 where there is no edge.")
    except BadValue as error:
        row, column = (ids(side, at[[error.position]])[0].as_py() for side, at in enumerate((rows, columns)))
        raise InputError(f"{place}, row {row!r}, column {column!r}: {error.problem}") from None
    keep = np.ones(len(rows), np.bool_) if weighted else matrix.data != 0
    symmetric = not two_sided and _is_symmetric(matrix if weighted else matrix.astype(np.bool_))
    if symmetric:
        keep &= rows <= columns
    builder.reading.saw_arcs |= not (symmetric or two_sided)
    for side in (0, 1) if two_sided else (0,):
        builder.add_nodes(ids(side, np.arange(matrix.shape[side])), side)
    builder.add_edges(ids(0, rows[keep]), ids(1, columns[keep]), None if weights is None else weights[keep], symmetric)


def add_labelled_matrix(builder: Builder, matrix: Any, place: str, rows: Any, columns: Any, way_out: str) -> None:
    """Take a COO matrix with the names of its rows and of its columns, either of which may be None.

    `way_out` is the advice for a square whose rows and columns have other names. Without it, they match by position.
    """
    from scipy.sparse import coo_array

    is_one_mode = matrix.shape[0] == matrix.shape[1] and not builder.options.bipartite
    labels = None
    if rows is not None or columns is not None:
        if is_one_mode:
            rows, columns = (columns if rows is None else rows), (rows if columns is None else columns)
        one, other = (
            _labels(builder, range(size) if names is None else names, f"The {axis} of {place}")
            for names, size, axis in zip((rows, columns), matrix.shape, ("rows", "columns"), strict=True)
        )
        labels = one, other
        if total := next((name for side in labels for name in side[-1:].to_pylist() if is_total(str(name))), None):
            builder.warn(f"{place}: {total!r} became a node. If it holds totals, remove it.")
        # Two kinds of node may well be numbered alike, but a name is one node.
        is_shared = _share_ids(one, other) and (one.type != pa.int64() or (is_one_mode and _are_same(one, other)))
        if is_shared and not builder.options.bipartite:
            both = pa.concat_arrays([side.cast(pa.large_string()) for side in labels]).dictionary_encode()
            codes, ids = to_numpy(both.indices), _labels(builder, both.dictionary, place)
            places = codes[matrix.row], codes[len(one) :][matrix.col]
            matrix, labels = coo_array((matrix.data, places), shape=(len(ids), len(ids))), (ids, ids)
        elif is_one_mode and way_out:
            raise InputError(f"{place} is a square matrix whose rows and columns have different names. {way_out}")
        elif is_one_mode:
            labels = one, one
    is_binary = bool(np.isin(matrix.data, (0, 1)).all())
    require_room(max(matrix.shape), 0, place)
    has_sums = is_binary and matrix.dtype.kind != "b" and matrix.nnz > 0 and matrix.astype(float).tocsr().max() > 1
    weighted = builder.options.weight is not None and (has_sums or not is_binary)
    add_matrix(builder, matrix, place, weighted=weighted, labels=labels)


def add_scipy(builder: Builder, matrix: Any) -> None:
    from scipy import sparse

    rows = columns = None
    if (pandas := sys.modules.get("pandas")) and isinstance(matrix, pandas.DataFrame):
        rows, columns = (None if axis.equals(pandas.RangeIndex(len(axis))) else axis for axis in matrix.axes)
        if words := [name for name, kind in matrix.dtypes.items() if not pandas.api.types.is_numeric_dtype(kind)]:
            way_out = f"If it names the rows, pass frame.set_index({words[0]!r})."
            raise InputError(f"The matrix has the column {words[0]!r}, which does not hold numbers. {way_out}")
        is_single = all(kind == np.float32 for kind in matrix.dtypes)
        matrix = matrix.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
    if not (sparse.issparse(matrix) or isinstance(matrix, np.ndarray)) or matrix.dtype.kind not in "biuf":
        raise InputError(
            "from_scipy takes a SciPy sparse matrix, a NumPy array or a DataFrame, of real numbers. "
            "For lists of rows, pass numpy.array(rows)."
        )
    if matrix.ndim != 2 or (matrix.shape[0] != matrix.shape[1] and rows is None and columns is None):
        raise InputError(
            f"An adjacency matrix is square, but this one has the shape {matrix.shape}. "
            "If its rows and columns are two kinds of node, pass its entries to from_edges with bipartite=True."
        )
    kind = matrix.dtype if matrix.dtype in (np.bool_, np.float32) else np.float64
    way_out = (
        "If they are the same nodes, give them the same names. If they are two kinds of node, call "
        "Graph.from_edges(frame.stack().reset_index(), source=0, target=1, weight=2, bipartite=True)."
    )
    add_labelled_matrix(builder, sparse.coo_array(matrix, dtype=kind, copy=True), builder.name, rows, columns, way_out)


def _labels(builder: Builder, names: Any, what: str) -> pa.Array:
    ids = read_ids(names, what=what, id_type=builder.options.id_type)
    if len(ids.unique()) < len(ids):
        counts = ids.value_counts()
        twice = counts.field("values").filter(pc.greater(counts.field("counts"), 1))[0].as_py()
        raise InputError(f"{what} have the name {twice!r} twice. Rename one.")
    return ids


def _share_ids(one: pa.Array, other: pa.Array) -> bool:
    return bool(pc.is_in(one.cast(pa.large_string()), other.cast(pa.large_string())).true_count)


def _are_same(one: pa.Array, other: pa.Array) -> bool:
    return one.sort().equals(other.sort())


def _is_symmetric(matrix: Any) -> bool:
    """But for rounding, which whole numbers do not have."""
    rows = matrix.astype(np.bool_ if matrix.dtype == np.bool_ else np.float64).tocsr()
    if (rows != rows.T).nnz == 0:
        return True
    if rows.dtype == np.bool_ or np.array_equal(rows.data, np.floor(rows.data)):
        return False
    rounding = _FLOAT32_ROUNDING if matrix.dtype == np.float32 else _FLOAT64_ROUNDING
    return bool((abs(rows - rows.T) > rounding * rows).nnz == 0)
