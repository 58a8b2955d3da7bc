"""A sparse matrix times rows. Each sum takes its terms by ascending position, however the rows are cut into runs."""

import numpy as np

from neembed.kernels.jit import kernel
from neembed.kernels.streams import u64
from neembed.kernels.tiles import LANES, load, prefetch, splat, store

_AHEAD = 8  # arcs
_SWEEPS = 4


@kernel
def list_neighbours(
    offsets: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    position_of_node: np.ndarray,
    positions: np.ndarray,
    nodes: np.ndarray,
    ends: np.ndarray,
    neighbours: np.ndarray,
    shares: np.ndarray,
) -> None:
    """For the row at each of `positions`, list its node's neighbours' positions, with shares that add up to 1.

    A node or a position of -1 is left out. A row that is left with no neighbour is its own.
    """
    count = 0
    for row in range(len(nodes)):
        arcs = range(offsets[nodes[row]], offsets[nodes[row] + 1]) if nodes[row] >= 0 else range(0)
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
        ends[row] = count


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
    in_tiles = width // LANES * LANES
    for row in range(len(sums)):
        arc = cursors[row]
        while arc < ends[row] and neighbours[u64(arc)] < stop:
            at, share = (neighbours[u64(arc)] - start) * width, shares[u64(arc)] * np.float32(scale)
            ahead = min(max(neighbours[u64(min(arc + _AHEAD, len(neighbours) - 1))] - start, 0), len(run) - 1) * width
            for column in range(0, in_tiles, LANES):
                prefetch(run, ahead + column)
                to = row * width + column
                store(sums, to, load(sums, to) + splat(share) * load(run, at + column))
            for column in range(in_tiles, width):
                sums[row, column] += share * run[neighbours[u64(arc)] - start, column]
            arc += 1
        cursors[row] = arc


@kernel
def count_crossing_arcs(offsets: np.ndarray, targets: np.ndarray) -> int:
    """Put the nodes on two sides, and count the arcs across and the self loops.

    The sides start as the parity of a breadth-first search, where one stray edge misplaces a whole branch. So nodes
    then move away from most of their neighbours.
    """
    sides, queue = np.zeros(len(offsets) - 1, np.int8), np.empty(len(offsets) - 1, np.int32)
    same_side = done = queued = 0
    for root in range(len(sides)):
        if not sides[root]:
            sides[root], queue[queued], queued = 1, root, queued + 1
        while done < queued:
            node, done = queue[done], done + 1
            for target in targets[offsets[node] : offsets[node + 1]]:
                if not sides[target]:
                    sides[target], queue[queued], queued = -sides[node], target, queued + 1
    for _ in range(_SWEEPS):
        same_side = 0
        for node in range(len(sides)):
            alike = others = 0
            for target in targets[offsets[node] : offsets[node + 1]]:
                alike += sides[u64(target)] == sides[node] and target != node
                others += sides[u64(target)] != sides[node]
            sides[node] *= -1 if alike > others else 1
            same_side += min(alike, others)
    return len(targets) - same_side
