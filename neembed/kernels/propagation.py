"""A sparse matrix times rows. Each sum takes its terms by ascending position, however the rows are cut into runs."""

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.streams import u64
from neembed.kernels.tiles import (
    LANES,
    STRIP_LANES,
    load,
    load_like,
    prefetch,
    prefetch_like,
    splat,
    splat_like,
    store,
    zero_strip,
)

_AHEAD = 8  # arcs


@kernel
def list_neighbours(
    offsets: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    position_of_node: np.ndarray,
    positions: np.ndarray,
    has_node: np.ndarray,
    bounds: np.ndarray,
    neighbours: np.ndarray,
    shares: np.ndarray,
) -> None:
    """For the row at each of `positions`, list its node's neighbours' positions, with shares that add up to 1.

    The rows that have a node take the lists of arcs in turn. A position of -1 is left out, and a row that is left with
    no neighbour is its own. The first row starts at bounds[0], and the others' bounds are written.
    """
    count, node = bounds[0], 0
    for row in range(len(positions)):
        arcs = range(offsets[node], offsets[node + 1]) if has_node[row] else range(0)
        node += has_node[row]
        first, largest, total = count, 0.0, 0.0
        for arc in arcs:
            if position_of_node[targets[arc]] >= 0:
                largest = max(largest, 1.0 if weights is None else weights[arc])
        for arc in arcs:  # relative to the largest, the sum can neither overflow nor vanish
            if position_of_node[targets[arc]] >= 0:
                total += 1.0 if weights is None else weights[arc] / largest
        for arc in arcs:
            if position_of_node[targets[arc]] >= 0:
                neighbours[count] = position_of_node[targets[arc]]
                shares[count] = (1.0 if weights is None else weights[arc] / largest) / total
                count += 1
        if count == first:
            neighbours[count], shares[count] = positions[row], 1
            count += 1
        bounds[row + 1] = count


@kernel
def add_neighbours(
    cursors: np.ndarray,
    ends: np.ndarray,
    neighbours: np.ndarray,
    shares: np.ndarray,
    run: np.ndarray,
    start: int,
    scale: float,
    sums: np.ndarray,
) -> None:
    """Add to each of `sums` its neighbours in `run`, the rows from position `start` on, and move its cursor on."""
    width, stop = run.shape[1], start + len(run)
    in_strips, in_tiles = width // (2 * STRIP_LANES) * 2 * STRIP_LANES, width // LANES * LANES
    for row in range(len(sums)):
        first = end = cursors[row]
        while end < ends[row] and neighbours[u64(end)] < stop:
            end += 1
        cursors[row], arcs = end, (neighbours, shares, start, np.float32(scale))
        for column in range(0, in_strips if end > first else 0, 2 * STRIP_LANES):  # the sums stay in registers
            to = row * width + column
            left, right = load_like(sums, to, zero_strip()), load_like(sums, to + STRIP_LANES, zero_strip())
            for arc in range(first, end):
                at, share, ahead = _term(arcs, arc, run, column)
                prefetch_like(run, ahead, left)
                prefetch_like(run, ahead + STRIP_LANES, left)
                left = left + splat_like(share, left) * load_like(run, at, left)
                right = right + splat_like(share, left) * load_like(run, at + STRIP_LANES, left)
            store(sums, to, left)
            store(sums, to + STRIP_LANES, right)
        for arc in range(first, end if in_strips < width else first):
            at, share, ahead = _term(arcs, arc, run, 0)
            for column in range(in_strips, in_tiles, LANES):
                prefetch(run, ahead + column)
                to = row * width + column
                store(sums, to, load(sums, to) + splat(share) * load(run, at + column))
            for column in range(in_tiles, width):
                sums[row, column] += share * run[neighbours[u64(arc)] - start, column]


@inlined
def _term(arcs: tuple, arc: int, run: np.ndarray, column: int) -> tuple[int, float, int]:
    """Where an arc's row has this column, the arc's share, and the same place for an arc further on."""
    neighbours, shares, start, scale = arcs
    ahead = min(max(neighbours[u64(min(arc + _AHEAD, len(neighbours) - 1))] - start, 0), len(run) - 1)
    return (
        (neighbours[u64(arc)] - start) * run.shape[1] + column,
        shares[u64(arc)] * scale,
        ahead * run.shape[1] + column,
    )


@kernel
def spread_roots(offsets: np.ndarray, targets: np.ndarray, marks: np.ndarray) -> None:
    """One sweep towards a breadth-first search. A mark is a root times 2**32, plus the distance from it."""
    for node in range(len(marks)):
        for arc in range(offsets[node], offsets[node + 1]):
            marks[node] = min(marks[node], marks[u64(targets[arc])] + 1)


@kernel
def move_to_other_side(offsets: np.ndarray, targets: np.ndarray, sides: np.ndarray) -> None:
    """One sweep, in which each node moves away from most of its neighbours. Sides are the last bits of `sides`.

    Its last entry is no node's. It adds up the arcs that stay within a side, self loops apart.
    """
    for node in range(len(sides) - 1):
        alike = others = 0
        for target in targets[offsets[node] : offsets[node + 1]]:
            differs = (sides[u64(target)] ^ sides[node]) & 1
            alike += 1 - differs if target != node else 0
            others += differs
        sides[node] ^= alike > others
        sides[-1] += min(alike, others)
