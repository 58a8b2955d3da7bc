"""Edges from matrices."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.edges import Edges, Nodes, require_room
from neembed.base.errors import InputError, advice
from neembed.base.ids import BadValue, as_ids, to_numpy
from neembed.base.options import ENDS, Options
from neembed.io.graphs import format_schema
from neembed.io.tables.edges import read_ids
from neembed.io.tables.weights import WeightReader
from neembed.schema.names import count_kinds, is_total, kind_of

_FLOAT32_ROUNDING = 1e-5  # relative, between an entry and its mirror
_FLOAT64_ROUNDING = 1e-9


def read_scipy(matrix: Any, options: Options, place: str) -> Iterator[Any]:
    from scipy import sparse

    labels, axes = [None, None], ["", ""]
    if (pandas := sys.modules.get("pandas")) and isinstance(matrix, pandas.DataFrame):
        labels = [None if axis.equals(pandas.RangeIndex(len(axis))) and not axis.name else axis for axis in matrix.axes]
        axes = ["" if axis.name is None else str(axis.name) for axis in matrix.axes]
        if words := [name for name, kind in matrix.dtypes.items() if not pandas.api.types.is_numeric_dtype(kind)]:
            way_out = f"If it names the rows, pass frame.set_index({words[0]!r})."
            raise InputError(f"The matrix has the column {words[0]!r}, which does not hold numbers. {way_out}")
        is_single = all(kind == np.float32 for kind in matrix.dtypes)
        matrix = matrix.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
    is_matrix = (sparse.issparse(matrix) or isinstance(matrix, np.ndarray)) and matrix.ndim == 2
    if not is_matrix or matrix.dtype.kind not in "biuf":
        raise InputError(
            "from_scipy takes a SciPy sparse matrix, a NumPy array or a DataFrame, of real numbers in two dimensions. "
            "For lists of rows, pass numpy.array(rows)."
        )
    kind = matrix.dtype if matrix.dtype in (np.bool_, np.float32) else np.float64
    return read_matrix(sparse.coo_array(matrix, dtype=kind, copy=True), options, place, labels, axes)


def read_matrix(
    matrix: Any, options: Options, place: str, labels: list[Any], axes: list[str], weighted: bool | None = None
) -> Iterator[Any]:
    """Of a COO matrix. `labels` are the ids of its rows and of its columns, or None, and `axes` the names of those."""
    require_room(max(matrix.shape), 0, place, named=matrix.shape[0] != matrix.shape[1] or options.bipartite is True)
    if matrix.shape[0] == matrix.shape[1] and options.bipartite is not True:
        labels = [labels[1 - side] if it is None else it for side, it in enumerate(labels)]
    one, other = (
        as_ids(np.arange(size), what=place) if names is None else _labels(names, f"The {axis} of {place}", options)
        for names, size, axis in zip(labels, matrix.shape, ("rows", "columns"), strict=True)
    )
    if weighted is None:
        is_binary = bool(np.isin(matrix.data, (0, 1)).all())
        weighted = not is_binary or (matrix.dtype.kind != "b" and matrix.nnz and matrix.astype(float).tocsr().max() > 1)
    weighted = weighted and options.weight is not None
    try:
        weights = WeightReader(place).read(matrix.data, options.min_weight is not None) if weighted else None
        if (gaps := np.isnan(matrix.data)).any():
            raise BadValue(place, int(np.argmax(gaps)), "the entry is missing. Write 0 where there is no edge.")
    except BadValue as error:
        row, column = one[matrix.row[error.position]].as_py(), other[matrix.col[error.position]].as_py()
        raise InputError(f"{place}, row {row!r}, column {column!r}: {error.problem}") from None
    rows, columns, keep = matrix.row, matrix.col, matrix.data != 0
    schema = format_schema(place, ("rows", "columns"), weight="values" if weighted else None)
    if _are_two_kinds(matrix, one, other, axes, options, place):
        sides = (axes[0], axes[1]) if "" != axes[0] != axes[1] != "" else ENDS
        yield replace(schema, kinds="two", sides=sides, is_spelled=options.bipartite is True)
        yield from (Nodes(one, 0), Nodes(other, 1))
        two_way = None
    else:
        if len(one) != len(other) or _count_shared(one, other):  # else they match by position
            both = pa.concat_arrays([side.cast(pa.large_string()) for side in (one, other)]).dictionary_encode()
            rows, columns = to_numpy(both.indices)[rows], to_numpy(both.indices)[len(one) :][columns]
            one = as_ids(both.dictionary, what=place, id_type=options.id_type)
        entries = type(matrix)((matrix.data if weighted else keep, (rows, columns)), shape=(len(other := one),) * 2)
        two_way = _is_symmetric(entries)
        keep &= (rows <= columns) | (not two_way)
        yield from (schema, Nodes(one))
    weights = None if weights is None else weights[keep]
    yield Edges(one.take(rows[keep]), other.take(columns[keep]), weights, two_way=two_way)


def _are_two_kinds(matrix: Any, one: pa.Array, other: pa.Array, axes: list[str], options: Options, place: str) -> bool:
    """Two kinds of node may well be numbered alike, but a name is one node."""
    if options.bipartite != "auto":
        return options.bipartite is True
    shared = _count_shared(one, other)
    if all(axes) and (count := count_kinds(*axes)) and (count == 2 or shared):
        return count == 2
    if shared and one.type != pa.int64():
        return False
    if len(one) != len(other):
        return True
    has_loops, has_kind = bool(np.any(matrix.data[matrix.row == matrix.col])), kind_of(axes[0]) is not None
    if shared == len(one):
        if not (has_kind or all(axes)) or _is_symmetric(matrix):
            return False
        if has_kind and has_loops and not axes[1]:  # a crosstab that was saved with the name of its rows
            return True
    elif options.format == "matrix":
        return False
    elif has_kind or all(axes) or (has_loops and not _is_symmetric(matrix) and not str(other[0]).endswith(str(one[0]))):
        return True
    readings = ("If they are the same nodes", {"bipartite": False}), ("If they are two kinds", {"bipartite": True})
    raise InputError(f"{place} is a square matrix that does not say what its rows and columns are. {advice(*readings)}")


def _labels(names: Any, what: str, options: Options) -> pa.Array:
    ids = read_ids(names, what=what, id_type=options.id_type)
    if len(ids.unique()) < len(ids):
        counts = ids.value_counts()
        twice = counts.field("values").filter(pc.greater(counts.field("counts"), 1))[0].as_py()
        raise InputError(f"{what} have the name {twice!r} twice. Rename one.")
    if options.id_type is None and len(ids) and (is_total(last := str(ids[-1])) or last == "All"):  # pandas' margins
        raise InputError(f"{what} end with {last!r}. If it holds totals, remove it. If not, pass id_type='string'.")
    return ids


def _count_shared(one: pa.Array, other: pa.Array) -> int:
    kind = one.type if one.type == other.type else pa.large_string()
    return len(one) if one.equals(other) else pc.is_in(one.cast(kind), other.cast(kind)).true_count


def _is_symmetric(matrix: Any) -> bool:
    """But for rounding, which whole numbers do not have."""
    rows = matrix.astype(np.bool_ if matrix.dtype == np.bool_ else np.float64).tocsr()
    if (rows != rows.T).nnz == 0:
        return True
    if rows.dtype == np.bool_ or np.array_equal(rows.data, np.floor(rows.data)):
        return False
    rounding = _FLOAT32_ROUNDING if matrix.dtype == np.float32 else _FLOAT64_ROUNDING
    return bool((abs(rows - rows.T) > rounding * rows).nnz == 0)
