"""The best rows for many queries, each kept in a heap whose root is the worst.

Products in float32 only rule rows out, with room for their rounding, and the few that remain are scored in float64.
"""

from typing import NamedTuple

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.products import four_rows
from neembed.kernels.streams import u64
from neembed.kernels.tiles import (
    LANES,
    STRIP_LANES,
    any_above,
    fma,
    load,
    load_bytes,
    load_like,
    splat,
    splat_like,
    store,
    wide_dot,
    zero_strip,
)

PANEL = 4 * LANES  # rows whose bytes lie together, column by column
_TILE = 256  # rows that stay in the cache while the queries pass by
_LARGEST = 3e38


class Heaps(NamedTuple):
    """Some queries, and the best rows that each has met."""

    vectors: np.ndarray
    squares: np.ndarray  # of their lengths
    own: np.ndarray  # a position that each may not find
    offsets: np.ndarray  # query i may not find excluded[offsets[i]:offsets[i + 1]] either, which ascend
    excluded: np.ndarray
    positions: np.ndarray
    scores: np.ndarray
    by_cosine: bool


@kernel
def scan(heaps: Heaps, panels: np.ndarray, rows: np.ndarray, places: np.ndarray, positions: np.ndarray) -> None:
    """Offer the rows at `places`, which have these `positions`, to all queries. `panels` has those at unit length."""
    dim, count = rows.shape[1], len(heaps.vectors)
    slack = np.float32(2 * (dim + 4) * np.finfo(np.float32).eps)
    units, squares = np.zeros(_TILE * dim, np.float32), np.empty(_TILE)
    scales, margins = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    four, bars = np.empty(4 * STRIP_LANES, np.float32), np.full(len(panels) * STRIP_LANES, np.inf, np.float32)
    for query in range(count):
        bars[query] = _bar(heaps, query)

    for first in range(0, len(places), _TILE):
        size = min(_TILE, len(places) - first)
        for row in range(size):
            place = places[first + row]
            squares[row] = _dot(rows, place, rows, place)
            length = np.sqrt(squares[row])
            shrink = 1 / length if length > 0 else 0.0
            for column in range(dim):
                units[u64(row * dim + column)] = rows[u64(place), column] * shrink
            scale = 1.0 if heaps.by_cosine else length
            scales[row], margins[row] = (scale, slack * scale) if 1e-18 < scale < 1e18 else (0.0, np.inf)
        for panel in range(len(panels)):
            right = panels, panel * dim * STRIP_LANES, STRIP_LANES
            for start in range(0, size, 4):
                four_rows((units, start * dim, dim, 1), right, (four, 0, STRIP_LANES), dim, zero_strip())
                for row in range(start, min(start + 4, size)):
                    at, strip = (row - start) * STRIP_LANES, zero_strip()
                    scale, margin = splat_like(scales[u64(row)], strip), splat_like(margins[u64(row)], strip)
                    at_most = fma(load_like(four, at, strip), scale, margin)
                    if not any_above(at_most, load_like(bars, panel * STRIP_LANES, strip)):
                        continue
                    for lane in range(STRIP_LANES):
                        query = panel * STRIP_LANES + lane
                        if four[u64(at + lane)] * scales[u64(row)] + margins[u64(row)] > bars[u64(query)]:
                            _offer(heaps, query, rows, places[first + row], positions[first + row], squares[row])
                            bars[query] = _bar(heaps, query)


@kernel
def rescore(heaps: Heaps, rows: np.ndarray, places: np.ndarray, positions: np.ndarray, picks: np.ndarray) -> None:
    """Offer each query the rows that its row of `picks` has the indices of. An index of -1 is no row."""
    for query in range(len(picks)):
        for pick in picks[query]:
            if pick >= 0:
                _offer(heaps, query, rows, places[pick], positions[pick], _dot(rows, places[pick], rows, places[pick]))


@kernel
def scan_bytes(
    vector: np.ndarray,
    own: int,
    excluded: np.ndarray,
    allowed: np.ndarray,
    k: int,
    rows: np.ndarray,
    positions: np.ndarray,
    panels: np.ndarray,
    terms: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The positions and the dot products of one query's best rows, best first. `allowed` has flags, or is empty.

    `panels` has the rows at `positions` as bytes, without their last column. For each panel, `terms` has its rows'
    scales, their errors for a query of unit length, and their last column.
    """
    dim, length = panels.shape[1], np.sqrt(_dot(vector, 0, vector, 0))
    best, scores, sums = np.full((1, k), -1), np.full((1, k), -np.inf, np.float32), np.empty(PANEL, np.float32)
    heaps = Heaps(vector, np.ones(1), np.full(1, own), np.array([0, len(excluded)]), excluded, best, scores, False)
    for panel in range(len(panels)):
        a = b = c = d = splat(0)
        for column in range(dim):
            value, at = splat(vector[0, u64(column)]), (panel * dim + column) * PANEL
            a, b = fma(value, load_bytes(panels, at), a), fma(value, load_bytes(panels, at + LANES), b)
            c, d = fma(value, load_bytes(panels, at + 2 * LANES), c), fma(value, load_bytes(panels, at + 3 * LANES), d)
        store(sums, 0, a)
        store(sums, LANES, b)
        store(sums, 2 * LANES, c)
        store(sums, 3 * LANES, d)
        for first in range(0, PANEL, LANES):
            at = 3 * PANEL * panel + first
            rest = fma(splat(length), load(terms, at + PANEL), splat(vector[0, dim]) * load(terms, at + 2 * PANEL))
            at_most = fma(load(sums, first), load(terms, at), rest)
            if any_above(at_most, splat(scores[0, 0])):
                store(sums, first, at_most)
                for lane in range(first, min(first + LANES, len(positions) - panel * PANEL)):
                    position = positions[panel * PANEL + lane]
                    if sums[lane] > scores[0, 0] and (not len(allowed) or allowed[position]):
                        _offer(heaps, 0, rows, position, position, 0.0)
    for end in range(k - 1, 0, -1):  # heapsort
        worst, lowest = best[0, 0], scores[0, 0]
        _replace_root(scores[0, :end], best[0, :end], scores[0, end], best[0, end])
        best[0, end], scores[0, end] = worst, lowest
    while k and best[0, k - 1] < 0:
        k -= 1
    return best[0, :k], scores[0, :k]


@inlined
def _dot(left: np.ndarray, left_row: int, right: np.ndarray, right_row: int) -> float:
    dim = left.shape[1]
    total = wide_dot(left, left_row * dim, right, right_row * dim, dim // LANES)
    for column in range(dim // LANES * LANES, dim):
        total += np.float64(left[u64(left_row), column]) * right[u64(right_row), column]
    return total


@inlined
def _bar(heaps: Heaps, query: int) -> float:
    """What a row's product with the unit query must reach."""
    worst = np.float64(heaps.scores[query, 0])
    if heaps.by_cosine:
        return worst
    return min((min(worst, _LARGEST) - 1e-44) / np.sqrt(heaps.squares[query]), _LARGEST)


@inlined
def _loses(score: float, position: int, other_score: float, other_position: int) -> bool:
    return score < other_score or (score == other_score and position > other_position)


@inlined
def _offer(heaps: Heaps, query: int, rows: np.ndarray, place: int, position: int, square: float) -> None:
    product = _dot(heaps.vectors, query, rows, place)
    if heaps.by_cosine and product != 0:
        product /= np.sqrt(heaps.squares[query] * square)
    score, scores, positions = np.float32(product), heaps.scores[query], heaps.positions[query]
    if _loses(score, position, scores[0], positions[0]) or _is_excluded(heaps, query, position):
        return
    _replace_root(scores, positions, score, position)


@inlined
def _replace_root(scores: np.ndarray, positions: np.ndarray, score: float, position: int) -> None:
    at = 0
    while 2 * at + 1 < len(scores):
        child = 2 * at + 1
        if child + 1 < len(scores) and _loses(scores[child + 1], positions[child + 1], scores[child], positions[child]):
            child += 1
        if _loses(score, position, scores[child], positions[child]):
            break
        scores[at], positions[at], at = scores[child], positions[child], child
    scores[at], positions[at] = score, position


@inlined
def _is_excluded(heaps: Heaps, query: int, position: int) -> bool:
    low, high = heaps.offsets[query], heaps.offsets[query + 1]
    while low < high:
        middle = (low + high) // 2
        if heaps.excluded[middle] == position:
            return True
        low, high = (middle + 1, high) if heaps.excluded[middle] < position else (low, middle)
    return position == heaps.own[query]
