"""The checks that make an embedding's rows from outside data."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.errors import InputError
from neembed.base.ids import as_ids
from neembed.base.pieces import runs

_SMALL_BYTES = 2**26  # below this, asking how much memory is free costs more than it can save


def require_room(count: int, dim: int, way_out: str, what: str = "") -> None:
    if 4 * count * dim > _SMALL_BYTES:
        from neembed.base.memory import require_memory  # imports Dask

        require_memory(4 * count * dim, what or f"Holding {count:,} vectors of {dim:,} numbers", way_out)


def empty_vectors(count: int, dim: int) -> np.ndarray:
    """Zeros, which take no memory until they are written."""
    require_room(count, dim, "Use a larger machine.")
    return np.zeros((count, dim), np.float32)


def given_ids(ids: Any) -> pa.Array:
    """Strings stay strings, even ones of digits alone, in the forms in which graphs, embeddings and files hold them."""
    if isinstance(ids, set | frozenset):
        raise InputError("ids is a set, which has no order to match the vectors' rows. Give a list or an array.")
    if isinstance(ids, pa.Array | pa.ChunkedArray):
        are_strings = ids.type in (pa.string(), pa.large_string())
    else:
        are_strings = isinstance(ids, np.ndarray) and ids.dtype == object and all(isinstance(i, str) for i in ids.flat)
    return as_ids(ids, what="ids", id_type="string" if are_strings else None)


def as_float32(values: Any, what: str) -> np.ndarray:
    """A C-contiguous float32 array, which is `values` itself if it already is one."""
    try:
        if np.ma.is_masked(values):
            raise ValueError("some are masked")
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise ValueError(f"their type is {array.dtype}")
        if array.dtype.kind == "O" and array.ndim == 1:  # a data frame's column of arrays
            array = array.tolist()
        with np.errstate(over="ignore"):  # the caller reports infinities, with their place
            return np.asarray(array, dtype=np.float32, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must be a dense array of real numbers, with rows of one length: {error}") from error


def checked_rows(ids: pa.Array, vectors: Any, trained: Any) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Valid rows in id order. Vectors that need no change are not copied."""
    vectors = as_float32(vectors, "vectors")
    if vectors.ndim != 2 or vectors.shape[1] == 0:
        raise InputError(f"vectors must have one row per id and at least one column, but its shape is {vectors.shape}.")
    if len(vectors) != len(ids):
        raise InputError(f"There are {len(ids):,} ids but {len(vectors):,} vectors. Give one row per id.")
    trained = _checked_flags(trained, len(ids))
    require_finite(ids, vectors)
    order = id_order(ids)
    return (ids, vectors, trained) if order is None else (ids.take(order), vectors[order], trained[order])


def _checked_flags(trained: Any, count: int) -> np.ndarray:
    if trained is None:
        return np.ones(count, bool)
    flags = np.asarray(trained)
    if flags.shape != (count,):
        raise InputError(f"trained must have one flag for each of the {count:,} ids, but its shape is {flags.shape}.")
    if flags.dtype != bool and not all(isinstance(flag, int) and flag in (0, 1) for flag in flags.tolist()):
        raise InputError("trained must hold only True and False.")
    return flags.astype(bool)


def require_finite(ids: pa.Array, vectors: np.ndarray) -> None:
    for run in runs(len(ids), 16 * vectors.shape[1]):  # short ones, whose flags stay in the cache
        if not (is_finite := np.isfinite(vectors[run])).all():
            row, column = np.argwhere(~is_finite)[0] + (run.start, 0)
            raise InputError(
                f"The vector of id {ids[int(row)].as_py()!r} has {vectors[row, column]} in column {column}."
                " Every value must be finite as a float32: mend or drop that vector."
            )


def id_order(ids: pa.Array) -> np.ndarray | None:
    """The positions that sort `ids`, or None if they are sorted. Arrow compares UTF-8 bytes, so by code point."""
    if len(ids) < 2 or pc.all(pc.less(ids[:-1], ids[1:])).as_py():
        return None
    order = pc.sort_indices(ids).to_numpy()
    ordered = ids.take(order)
    repeat = pc.index(pc.equal(ordered[:-1], ordered[1:]), True).as_py()
    if repeat >= 0:
        raise InputError(
            f"The id {ordered[repeat].as_py()!r} is repeated: it names vectors {order[repeat] + 1:,} and"
            f" {order[repeat + 1] + 1:,}, counting from 1. Keep one vector for each id."
        )
    return order
