"""Hierarchical softmax: each pair's centre learns the branches on the way to its context's leaf."""

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.logistic import add_tile, prefetch_row, score_four, scores_to_steps
from neembed.kernels.rows import is_frozen
from neembed.kernels.streams import shuffle_pairs, u64
from neembed.kernels.tiles import LANES, fma, load, splat, store

BATCH = 4


@kernel
def train_softmax(
    pairs: np.ndarray,
    inputs: np.ndarray,
    frozen: np.ndarray,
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
    width = inputs.shape[1]
    room = BATCH * (depth + 3) + LANES
    nodes, ends = np.empty(room, np.int64), np.empty(BATCH, np.int64)
    steps, signs = np.empty(room, np.float32), np.empty(room, np.float32)
    for at in range(room):
        steps[at] = 0
    batches = -(-len(pairs) // BATCH) if depth > 0 else 0
    for batch in range(batches):
        if stop[0]:
            return
        size = -(-(len(pairs) - batch) // batches)
        count = 0
        for lane in range(size):
            ends[lane] = _trace_path(links, pairs[batch + lane * batches, 1], inner, nodes, signs, count)
            count = _whole_fours(ends[lane])
        for at in range(count, count + LANES):
            signs[u64(at)] = 0

        start = 0
        for lane in range(size):
            centre = pairs[batch + lane * batches, 0] * width
            for at in range(start, ends[lane], 4):
                score_four(inner, nodes, at, inputs, centre, steps, at)
            start = _whole_fours(ends[lane])
        scores_to_steps(steps, signs, count, rate, tally)

        start = 0
        for lane in range(size):
            at = batch + lane * batches
            prefetch_row(inputs, pairs[min(at + 1, len(pairs) - 1), 0] * width)
            moves = not is_frozen(frozen, pairs[at, 0])
            _update_path(inputs, pairs[at, 0] * width, moves, inner, nodes, steps, start, ends[lane])
            start = _whole_fours(ends[lane])


@inlined
def _whole_fours(count: int) -> int:
    return (count + 3) & ~3


@inlined
def _trace_path(links: np.ndarray, leaf: int, inner: np.ndarray, nodes: np.ndarray, signs: np.ndarray, at: int) -> int:
    """List a leaf's inner nodes and branches from `at` on, and pad to a multiple of four. Returns the path's end."""
    leaves = (len(links) + 1) // 2
    link = links[u64(leaf)]
    prefetch_row(inner, (abs(link) - 1) * inner.shape[1])  # the lowest node is the least likely to be in the cache
    while link != 0:
        nodes[u64(at)], signs[u64(at)] = (abs(link) - 1) * inner.shape[1], 1 if link > 0 else -1
        link = links[u64(leaves + abs(link) - 1)]
        at += 1
    for spare in range(3):
        nodes[u64(at + spare)], signs[u64(at + spare)] = nodes[u64(at - 1)], 0
    return at


@inlined
def _update_path(
    inputs: np.ndarray,
    row: int,
    moves: bool,
    inner: np.ndarray,
    nodes: np.ndarray,
    steps: np.ndarray,
    start: int,
    end: int,
) -> None:
    """Two tiles at a time where the width allows, because one alone waits on the sum of the centre's change."""
    width = inputs.shape[1]
    for left in range(0, width - LANES, 2 * LANES):
        right = left + LANES
        centre_left, centre_right = load(inputs, row + left), load(inputs, row + right)
        change_left = change_right = splat(0)
        for at in range(start, end):
            node, step = nodes[u64(at)], splat(steps[u64(at)])
            old_left, old_right = load(inner, node + left), load(inner, node + right)
            change_left, change_right = fma(step, old_left, change_left), fma(step, old_right, change_right)
            store(inner, node + left, fma(step, centre_left, old_left))
            store(inner, node + right, fma(step, centre_right, old_right))
        if moves:
            add_tile(inputs, row + left, change_left)
            add_tile(inputs, row + right, change_right)
    if width % (2 * LANES):
        last = width - LANES
        centre, change = load(inputs, row + last), splat(0)
        for at in range(start, end):
            node, step = nodes[u64(at)], splat(steps[u64(at)])
            old = load(inner, node + last)
            change = fma(step, old, change)
            store(inner, node + last, fma(step, centre, old))
        if moves:
            add_tile(inputs, row + last, change)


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
