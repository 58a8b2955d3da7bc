"""Hierarchical softmax: each pair's centre learns the branches on the way to its context's leaf."""

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.logistic import four_starts, score_four, scores_to_steps
from neembed.kernels.rows import is_frozen
from neembed.kernels.streams import shuffle_pairs, u64
from neembed.kernels.tiles import LANES, STRIP, Tile, fma, load_like, prefetch, splat, splat_like, store, zero_strip

BATCH = 4


@kernel
def train_softmax(
    pairs: np.ndarray,
    inputs: np.ndarray,
    frozen: np.ndarray | None,
    inner: np.ndarray,
    links: np.ndarray,
    depth: int,
    rate: float,
    tally: np.ndarray,
    stop: np.ndarray,
) -> None:
    """Train (centre, leaf) pairs on a tree from `huffman_tree`, whose inner nodes' rows are `inner`.

    A batch's pairs lie far apart. All their paths are scored, and then each is updated in turn.
    """
    width = inputs.shape[1] // LANES * LANES  # as it is already, but now the compiler knows
    room = BATCH * (depth + 3) + LANES
    nodes, ends = np.empty(room, np.int32), np.empty(BATCH, np.int64)
    steps, signs = np.empty(room, np.float32), np.empty(room, np.float32)
    for at in range(room):
        steps[at] = 0
    batches = -(-len(pairs) // BATCH) if depth > 0 else 0
    for batch in range(batches):
        if stop[0]:
            return
        size = count = 0
        for at in range(batch, len(pairs), batches):
            ends[u64(size)] = _trace_path(links, pairs[u64(at), 1], nodes, signs, count)
            count, size = _whole_fours(ends[u64(size)]), size + 1
        store(signs, count, splat(0))

        start = 0
        for lane in range(size):
            centre = pairs[u64(batch + lane * batches), 0] * width
            for at in range(start, ends[lane], 4):
                score_four(inner, four_starts(nodes, at, width), inputs, centre, width, steps, at)
            start = _whole_fours(ends[lane])
        scores_to_steps(steps, signs, count, splat(rate), tally)

        start = 0
        for lane in range(size):
            at = batch + lane * batches
            place, ahead = pairs[u64(at), 0], u64(min(at + 1, len(pairs) - 1))
            # Of the next path, the lowest node is the least likely to be in the cache.
            rows = place * width, pairs[ahead, 0] * width, (abs(links[u64(pairs[ahead, 1])]) - 1) * width
            path = inputs, inner, rows, not is_frozen(frozen, place), nodes, steps, start, ends[lane], width
            for column in range(0, width - STRIP + 1, STRIP):
                _move_path(*path, column, zero_strip())
            for column in range(width - width % STRIP, width, LANES):
                _move_path(*path, column, splat(0))
            start = _whole_fours(ends[lane])


@inlined
def _whole_fours(count: int) -> int:
    return (count + 3) & ~3


@inlined
def _trace_path(links: np.ndarray, leaf: int, nodes: np.ndarray, signs: np.ndarray, at: int) -> int:
    """List a leaf's inner nodes and branches from `at` on, and pad to a multiple of four. Returns the path's end."""
    leaves = (len(links) + 1) // 2
    link = links[u64(leaf)]
    while link != 0:
        nodes[u64(at)], signs[u64(at)] = abs(link) - 1, (link >> 31) | 1
        link = links[u64(leaves + abs(link) - 1)]
        at += 1
    for spare in range(3):
        nodes[u64(at + spare)], signs[u64(at + spare)] = leaves - 2, 0  # the root, which is in the cache
    return at


@inlined
def _move_path(
    inputs: np.ndarray,
    inner: np.ndarray,
    rows: tuple[int, int, int],
    moves: bool,
    nodes: np.ndarray,
    steps: np.ndarray,
    start: int,
    end: int,
    width: int,
    column: int,
    like: Tile,
) -> None:
    """Update a strip or a tile of a centre and of the nodes on its path."""
    centre_row, next_centre_row, next_node_row = rows
    prefetch(inputs, next_centre_row + column, like)
    prefetch(inner, next_node_row + column, like)
    moved = load_like(inputs, centre_row + column, like)
    for at in range(start, end):
        node, step = nodes[u64(at)] * width + column, splat_like(steps[u64(at)], like)
        old = load_like(inner, node, like)
        moved = fma(step, old, moved)
        store(inner, node, fma(step, load_like(inputs, centre_row + column, like), old))
    if moves:
        store(inputs, centre_row + column, moved)


@kernel
def mixed_share(pairs: np.ndarray, bounds: np.ndarray, share: int, key: np.uint64) -> np.ndarray:
    """One of P shares of a row of P cells, as shuffled (centre, context's block) pairs, for the tree over blocks.

    Cell j's pairs are bounds[j, 0]:bounds[j, 1]. Within a cell every pair takes the same branches of that tree, so
    it must be trained on a mixture.
    """
    blocks = len(bounds)
    count = 0
    for block in range(blocks):
        count += len(range(bounds[block, 0] + (share + block) % blocks, bounds[block, 1], blocks))
    mixed = np.empty((count, 2), np.int32)
    count = 0
    for block in range(blocks):
        for at in range(bounds[block, 0] + (share + block) % blocks, bounds[block, 1], blocks):
            mixed[count, 0], mixed[count, 1] = pairs[at, 0], block
            count += 1
    shuffle_pairs(mixed, 0, count, key)
    return mixed
