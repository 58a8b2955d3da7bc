"""Exact search. Each score is worked out in float64 from its two rows alone, so the result is the same for any shards.

A few queries go through NumPy, since loading a kernel would take longer than they do.
"""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neembed.base.threads import Pool
from neembed.table.shard import TableShard, plain

if TYPE_CHECKING:
    from neembed.kernels.nearest import Heaps

NOTHING = np.iinfo(np.int64).max  # the position that fills up a short result

_FEW_QUERIES = 8
_TILE_FLOATS, _TILE_ROWS = 2**16, 2**14
_PIECE_QUERIES = 1024  # that a thread takes
_SCAN_ROWS = 2**16  # in one call of the kernel, so that Ctrl-C is heard
_LANES = 16  # as in kernels/tiles.py, which would load Numba
_RUN = 16  # rows that are visited together

Among = np.ndarray | range | None  # ascending, distinct positions


class Queries(NamedTuple):
    """Query i may find neither `own[i]` nor `excluded[offsets[i]:offsets[i + 1]]`, which ascend."""

    vectors: np.ndarray
    own: np.ndarray
    offsets: np.ndarray
    excluded: np.ndarray

    def pick(self, which: np.ndarray) -> "Queries":
        counts = np.diff(self.offsets)[which]
        offsets = np.concatenate([[0], np.cumsum(counts)])
        entries = np.arange(offsets[-1]) + np.repeat(self.offsets[which] - offsets[:-1], counts)
        return Queries(self.vectors[which], self.own[which], offsets, self.excluded[entries])


class Found(NamedTuple):
    """A row for each query."""

    positions: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(cls, count: int, k: int) -> "Found":
        return cls(np.full((count, k), NOTHING), np.full((count, k), -np.inf, np.float32))


def best_of(found: list[Found], k: int) -> Found:
    """Merge what was found: best first, and by position in a tie."""
    positions, scores = (np.concatenate(arrays, axis=1) for arrays in zip(*found, strict=True))
    order = np.lexsort((positions, -scores))[:, :k]
    return Found(np.take_along_axis(positions, order, 1), np.take_along_axis(scores, order, 1))


def pair_scores(left: np.ndarray, right: np.ndarray, by_cosine: bool) -> np.ndarray:
    """Of the rows in the same place, or of one row with all. A zero vector's cosines are zero.

    In float64 no float32 overflows or vanishes when squared.
    """
    left, right = np.asarray(left, np.float64, "C"), np.asarray(right, np.float64, "C")
    scores = _dots(left, right)
    if by_cosine:
        np.divide(scores, np.sqrt(_dots(left, left) * _dots(right, right)), scores, where=scores != 0)
    with np.errstate(over="ignore"):
        return scores.astype(np.float32)


def unit_rows(rows: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """Zero rows stay zero."""
    wide = rows.astype(np.float64)
    lengths = np.sqrt(_row_products(wide, wide))
    wide /= np.where(lengths > 0, lengths, 1)[:, None]
    return wide.astype(dtype, copy=False)


def nearest(shard: TableShard, queries: Queries, k: int, by_cosine: bool, among: Among) -> Found:
    """The `k` best trained rows of a shard for each query, in no order."""
    if len(queries.vectors) <= _FEW_QUERIES:
        return _nearest_to_few(shard, queries, k, by_cosine, among)
    from neembed.kernels.nearest import scan
    from neembed.kernels.products import in_panels

    positions, places = candidates_of(shard, among)
    # In the order of the ids, each row may well beat all before it.
    runs = np.random.default_rng(0).permutation(-(-len(places) // _RUN))
    order = (_RUN * runs[:, None] + np.arange(_RUN)).ravel()
    order = order[order < len(places)]
    found, rows = Found.empty(len(queries.vectors), k), read_only(shard.block.rows)

    def work(heaps: "Heaps", some: np.ndarray) -> None:
        scan(heaps, in_panels(unit_rows(heaps.vectors).T), rows, places[some], positions[some])

    with closing(Pool(shard.threads)) as pool:
        pieces = list(heaps_of(queries, found, by_cosine, pool.threads))
        for start in range(0, len(order), _SCAN_ROWS):
            list(pool.map(work, pieces, [order[start : start + _SCAN_ROWS]] * len(pieces)))
    return found


def candidates_of(shard: TableShard, among: Among) -> tuple[np.ndarray, np.ndarray]:
    """The positions that a search may find here, and their places in the shard's block."""
    positions = np.concatenate([np.empty(0, np.int64), *shard.trained_positions(among, 2**20)])
    return positions, positions if isinstance(shard.positions, range) else np.searchsorted(shard.positions, positions)


def heaps_of(queries: Queries, found: Found, by_cosine: bool, threads: int) -> Iterator["Heaps"]:
    """The queries in even pieces for the threads. Their heaps are views of `found`."""
    from neembed.kernels.nearest import Heaps
    from neembed.kernels.tiles import STRIP_LANES

    vectors, own, offsets, excluded = plain(queries.vectors), *(plain(np.asarray(it, np.int64)) for it in queries[1:])
    pieces = threads * -(-len(own) // (_PIECE_QUERIES * threads))
    step = STRIP_LANES * -(-len(own) // (pieces * STRIP_LANES))
    for start in range(0, len(own), step):
        piece = slice(start, start + step)
        squares, bounds = _dots(*[vectors[piece].astype(np.float64)] * 2), offsets[start : start + step + 1]
        best = found.positions[piece], found.scores[piece]
        yield Heaps(vectors[piece], squares, own[piece], bounds, excluded, *best, by_cosine)


def read_only(rows: np.ndarray) -> np.ndarray:
    """Some tables are read-only, and Numba would compile a kernel for each kind."""
    view = rows.view()
    view.flags.writeable = False
    return view


def _nearest_to_few(shard: TableShard, queries: Queries, k: int, by_cosine: bool, among: Among) -> Found:
    vectors, slack = queries.vectors.astype(np.float64), 4 * (shard.dim + 4) * np.finfo(np.float64).eps
    best, waiting, squares = Found.empty(len(vectors), k), [], _row_products(vectors, vectors)
    for positions in shard.trained_positions(among, max(1, min(_TILE_FLOATS // shard.dim, _TILE_ROWS))):
        tile = shard.take(positions).astype(np.float64)
        # A quick sum rules rows out, with room for its rounding. Positions ascend, so a row that only ties loses.
        lengths = np.sqrt(squares[:, None] * _row_products(tile, tile))
        at_most = _row_products(vectors[:, None], tile) + slack * lengths
        if by_cosine:
            np.divide(at_most, lengths, at_most, where=lengths > 0)
        may_win = (at_most > best.scores[:, -1:]) & (positions != queries.own[:, None])
        scores = np.full(may_win.shape, -np.inf, np.float32)
        for query in np.flatnonzero(may_win.any(axis=1)):
            may_win[query] &= ~np.isin(positions, queries.excluded[slice(*queries.offsets[query : query + 2])])
            scores[query, may_win[query]] = pair_scores(tile[may_win[query]], vectors[query], by_cosine)
        wins = scores > best.scores[:, -1:]
        any_wins = wins.any(axis=0)
        waiting.append(
            Found(np.where(wins, positions, NOTHING)[:, any_wins], np.where(wins, scores, -np.inf)[:, any_wins])
        )
        if sum(1 + more.scores.shape[1] for more in waiting) >= k:  # so sorting takes time in proportion to scoring
            best, waiting = best_of([best, *waiting], k), []
    return best_of([best, *waiting], k)


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Summed in the order of `_dot` in kernels/nearest.py, so that a score has the same bits on either path."""
    tiles = left.shape[-1] // _LANES
    sums = np.zeros((*np.broadcast_shapes(left.shape, right.shape)[:-1], _LANES if tiles else 1))
    if tiles:  # in C order, each lane adds its tiles in turn
        whole = (it[..., : tiles * _LANES].reshape(*it.shape[:-1], tiles, _LANES) for it in (left, right))
        np.einsum("...tl,...tl->...l", *whole, out=sums)
    while half := sums.shape[-1] // 2:
        sums = sums[..., :half] + sums[..., half:]
    total = sums[..., 0]
    for column in range(tiles * _LANES, left.shape[-1]):
        total += left[..., column] * right[..., column]
    return total


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("...j,...j->...", left, right)
