"""Exact nearest neighbours by cosine, over a run of rows."""

import numpy as np

_RUN_ROWS = 2**16  # scores held at once
_BLOCK_FLOATS = 2**15  # numbers widened at once, which stay in the cache


def nearest_rows(
    vectors: np.ndarray,
    trained: np.ndarray,
    query: np.ndarray,
    k: int,
    *,
    among: np.ndarray | None = None,
    skip: int = -1,
) -> tuple[np.ndarray, np.ndarray]:
    """The positions and cosines of the `k` trained rows nearest to `query`, best first, and by position in a tie.

    `among` holds ascending, distinct positions to search, and `skip` is a position to leave out.
    """
    best_rows, best_cosines = np.empty(0, np.int64), np.empty(0, np.float32)
    count = len(vectors) if among is None else len(among)
    step = max(_RUN_ROWS, k)  # never less than k, so that merging takes time in proportion to scoring
    for start in range(0, count, step):
        stop = min(start + step, count)
        rows = np.arange(start, stop) if among is None else among[start:stop]
        rows = rows[trained[rows] & (rows != skip)]
        cosines = np.concatenate([best_cosines, _cosines(vectors, rows, query)])
        winners = _largest(cosines, k)
        best_rows, best_cosines = np.concatenate([best_rows, rows])[winners], cosines[winners]
    return best_rows, best_cosines


def _cosines(vectors: np.ndarray, rows: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Zero where either vector is zero.

    In float64 no float32 overflows or vanishes when squared. einsum, unlike BLAS, sums every row in the same order,
    so equal vectors tie wherever they stand.
    """
    query = query.astype(np.float64)
    query_square = np.einsum("j,j", query, query)
    cosines = np.zeros(len(rows), np.float32)
    step = max(1, _BLOCK_FLOATS // len(query))
    for start in range(0, len(rows), step):
        block = vectors.take(rows[start : start + step], axis=0).astype(np.float64)
        lengths = np.sqrt(np.einsum("ij,ij->i", block, block) * query_square)
        np.divide(np.einsum("ij,j->i", block, query), lengths, out=cosines[start : start + step], where=lengths > 0)
    return cosines


def _largest(values: np.ndarray, k: int) -> np.ndarray:
    """The positions of the `k` largest values, largest first, and the earlier first in a tie."""
    cutoff = np.partition(values, -k)[-k] if k < len(values) else -np.inf
    contenders = np.flatnonzero(values >= cutoff)
    return contenders[np.argsort(-values[contenders], kind="stable")[:k]]
