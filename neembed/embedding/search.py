"""Exact nearest neighbours by cosine.

A matrix product is fast, but its last bits depend on where a row stands in it. So products only rule candidates out,
with room for their rounding error, and `cosines` scores the few that remain. The result is then the same however the
rows are divided among shards.
"""

from typing import NamedTuple

import numpy as np

from neembed.table import TableShard

MAX_QUERIES = 4096  # in one call of `nearest`
MAX_SCORES = 2**22  # held at once
_TILE_FLOATS = 2**18
_TILE_ROWS = 2**14
_PAIR_FLOATS = 2**15  # numbers widened at once, which stay in the cache


class Found(NamedTuple):
    """A row for each query: best first, by position in a tie, and filled up with a cosine of -inf."""

    positions: np.ndarray
    cosines: np.ndarray


def cosines(left: np.ndarray, left_rows: np.ndarray, right: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    """One for each pair of rows, and zero where either vector is zero.

    In float64 no float32 overflows or vanishes when squared. einsum, unlike BLAS, sums every row in the same order,
    so equal vectors tie wherever they stand.
    """
    result = np.zeros(len(left_rows), np.float32)
    step = max(1, _PAIR_FLOATS // left.shape[1])
    for start in range(0, len(result), step):
        piece = slice(start, start + step)
        one = left.take(left_rows[piece], axis=0).astype(np.float64)
        other = right.take(right_rows[piece], axis=0).astype(np.float64)
        lengths = np.sqrt(_row_products(one, one) * _row_products(other, other))
        np.divide(_row_products(one, other), lengths, out=result[piece], where=lengths > 0)
    return result


def nearest(shard: TableShard, queries: np.ndarray, k: int, among: np.ndarray | None) -> Found:
    """The `k` trained rows of a shard that are nearest to each query. `among` has ascending, distinct positions."""
    count, dim = queries.shape
    best = Found(np.full((count, k), -1), np.full((count, k), -np.inf, np.float32))
    units = _unit_length(queries, np.float32)
    slack = _rounding_error(units)
    waiting: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    step = max(1, min(MAX_SCORES // count, _TILE_FLOATS // dim, _TILE_ROWS))
    buffer = np.empty(count * step, np.float32)
    for positions in shard.trained_positions(among, step):
        tile, to_beat = shard.take(positions), best.cosines[:, -1]
        scores = np.matmul(units, _unit_length(tile, np.float32).T, out=buffer[: count * len(tile)].reshape(count, -1))
        # Positions ascend, so a candidate that only equals the last of the best loses to it.
        may_win = scores > (to_beat - slack)[:, None]
        query, row = np.divmod(np.flatnonzero(may_win), len(tile))
        if len(crowded := np.flatnonzero(np.bincount(query) > 2 * k + 16)):
            may_win[crowded] = _closer_look(queries[crowded], tile, to_beat[crowded], k)
            query, row = np.divmod(np.flatnonzero(may_win), len(tile))
        waiting.append((query, positions[row], cosines(queries, query, tile, row)))
        # Merge only when it pays, so that sorting takes time in proportion to scoring.
        if 2 * sum(len(entry[0]) + 1 for entry in waiting) >= count * k:
            best, waiting = _with_more(best, waiting), []
    return _with_more(best, waiting)


def best_of(found: list[Found], k: int) -> Found:
    """Merge what several shards found."""
    positions, values = (np.concatenate(arrays, axis=1) for arrays in zip(*found, strict=True))
    order = np.lexsort((positions, -values))[:, :k]
    return Found(np.take_along_axis(positions, order, 1), np.take_along_axis(values, order, 1))


def _closer_look(queries: np.ndarray, tile: np.ndarray, to_beat: np.ndarray, k: int) -> np.ndarray:
    """Which rows of the tile may win, by a product in float64. It tells a near tie from a true one, which loses."""
    units = _unit_length(queries, np.float64)
    scores, slack = units @ _unit_length(tile, np.float64).T, _rounding_error(units)
    scores += slack[:, None]
    at_most = scores.astype(np.float32)
    scores.partition(-k, axis=1)
    kth_at_least = (scores[:, -k] - 2 * slack).astype(np.float32)
    return (at_most > to_beat[:, None]) & (at_most >= kth_at_least[:, None])


def _with_more(best: Found, more: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> Found:
    """`more` has queries, positions and cosines. The sort is stable, so the earlier position stays first in a tie."""
    count, k = best.positions.shape
    held = np.repeat(np.arange(count), k), best.positions.ravel(), best.cosines.ravel()
    queries, positions, values = (np.concatenate(arrays) for arrays in zip(held, *more, strict=True))
    order = np.lexsort((-values, queries.astype(np.uint16)))
    sizes = np.bincount(queries)
    kept = order[(np.cumsum(sizes) - sizes)[:, None] + np.arange(k)]
    return Found(positions[kept], values[kept])


def _unit_length(rows: np.ndarray, dtype: type[np.floating]) -> np.ndarray:
    """Zero rows stay zero."""
    rows = rows.astype(dtype, copy=False)
    with np.errstate(over="ignore"):
        squares = _row_products(rows, rows)
    extreme = (squares < 1e-25) | (squares > 1e25) if dtype is np.float32 else squares == 0
    units = rows * (1 / np.sqrt(np.where(extreme, 1, squares)))[:, None]
    if dtype is np.float32 and extreme.any():
        units[extreme] = _unit_length(rows[extreme], np.float64)
    return units


def _rounding_error(units: np.ndarray) -> np.ndarray:
    """For each query, a bound on how far its products with unit rows can be from `cosines`. A zero one's are exact."""
    bound = 2 * (units.shape[1] + 4) * np.finfo(units.dtype).eps
    return units.any(axis=1) * units.dtype.type(bound)


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right)
