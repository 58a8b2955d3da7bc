"""Questions put to a whole table, a batch at a time."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.embedding.rows import as_float32
from neembed.embedding.search import MAX_QUERIES, MAX_SCORES, best_of, cosines, nearest
from neembed.table import Table

_PAIR_FLOATS = 2**21
_LARGEST_DELTA = 1e30  # adding less than this to the largest float32 leaves it finite


def checked_k(k: Any, candidates: int) -> int:
    if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be a whole number of at least 1, but it is {k!r}.")
    return min(int(k), candidates)


def checked_query(vector: Any, dim: int) -> np.ndarray:
    query = as_float32(vector, "vector")
    if query.shape != (dim,):
        raise InputError(f"vector must have the shape ({dim},), but its shape is {query.shape}.")
    if not np.isfinite(query).all():
        raise InputError("vector holds a NaN or an infinity. Every value must be finite as a float32.")
    return query


def search(
    table: Table, ids: pa.Array, queries: np.ndarray, own: np.ndarray, k: int, among: np.ndarray | None
) -> tuple[np.ndarray, dict[str, Any]]:
    """For each neighbour found, the index of its query; and their columns. `own` has each query's position, or -1."""
    positions, values = best_of(table.group.map(nearest, queries, k + 1, among), k + 1)
    is_other = (positions != own[:, None]) & (values > -np.inf)
    ranks = np.cumsum(is_other, axis=1)
    kept = is_other & (ranks <= k)
    return np.nonzero(kept)[0], {"neighbor": ids.take(positions[kept]), "rank": ranks[kept], "cosine": values[kept]}


def neighbor_schema(ids: pa.Array) -> pa.Schema:
    return pa.schema({"id": ids.type, "neighbor": ids.type, "rank": pa.int64(), "cosine": pa.float32()})


def neighbor_batches(
    table: Table, ids: pa.Array, positions: np.ndarray, k: int, among: np.ndarray | None
) -> Iterator[pa.RecordBatch]:
    step = max(1, min(MAX_QUERIES, MAX_SCORES // max(16 * (k + 1), table.dim)))
    for start in range(0, len(positions), step):
        own = positions[start : start + step]
        query, columns = search(table, ids, table.take(own), own, k, among)
        yield pa.record_batch({"id": ids.take(own[query]), **columns}, schema=neighbor_schema(ids))


def pair_cosines(table: Table, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    if len(sources) != len(targets):
        raise InputError(f"There are {len(sources):,} sources but {len(targets):,} targets. Give one of each per pair.")
    result = np.empty(len(sources), np.float32)
    step = max(1, _PAIR_FLOATS // table.dim)
    for start in range(0, len(sources), step):
        piece = slice(start, start + step)
        distinct, rows = np.unique([sources[piece], targets[piece]], return_inverse=True)
        vectors, (left, right) = table.take(distinct), rows.reshape(2, -1)
        result[piece] = cosines(vectors, left, vectors, right)
    return result


def summed_deltas(positions: np.ndarray, deltas: Any, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Distinct positions, each with the sum of its deltas, which cannot make a vector infinite."""
    deltas = as_float32(deltas, "deltas")
    if deltas.shape != (len(positions), dim) and (len(positions) or deltas.size):
        raise InputError(
            f"deltas must have one row per id, so the shape ({len(positions)}, {dim}), but its shape is {deltas.shape}."
        )
    deltas = deltas.reshape(-1, dim)
    distinct, firsts, rows = np.unique(positions, return_index=True, return_inverse=True)
    sums, repeats = deltas[firsts], np.delete(np.arange(len(rows)), firsts)
    with np.errstate(over="ignore", invalid="ignore"):
        np.add.at(sums, rows[repeats], deltas[repeats])  # which is slow, so only for these
    is_sane = (sums.max(axis=1) < _LARGEST_DELTA) & (sums.min(axis=1) > -_LARGEST_DELTA)
    if not is_sane.all():
        raise InputError(
            f"Row {np.argmin(is_sane[rows])} of deltas, with any others for its id, is not finite or reaches "
            f"{_LARGEST_DELTA:g}. Nothing was added. Mend or scale the deltas."
        )
    return distinct, sums
