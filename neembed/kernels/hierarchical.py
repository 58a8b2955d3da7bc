"""Hierarchical softmax: each pair's centre learns the branches on the way to its context's leaf."""

import math

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.logistic import TALLY_SIZE, clear_tally, loss_of, scores_to_steps
from neembed.kernels.microkernel import Four, Matrices, Own, Shared, clip_rows, four_of, move_four, score_shared
from neembed.kernels.streams import u64
from neembed.kernels.tiles import LANES, STRIP_LANES, splat, store

BATCH = 4
_MAX_SORTED_RATE = 0.0625  # four steps in one direction add up, and would diverge from about 0.2
_GOLDEN = (math.sqrt(5) - 1) / 2


@kernel
def train_tree(
    pairs: np.ndarray,
    inputs: np.ndarray,
    frozen: np.ndarray | None,
    inner: np.ndarray,
    links: np.ndarray,
    depth: int,
    rate: float,
    stop: np.ndarray,
) -> float:
    """Train (centre, leaf) pairs on a tree from `huffman_tree`, whose inner nodes' rows are `inner`. Returns the loss.

    Leaves come in the order of their counts, so close ones share most of their path. A batch is four pairs that are
    neighbours when sorted by leaf. Batches are taken in golden-ratio order, or the tree would chase one leaf after
    another.
    """
    batches = -(-len(pairs) // BATCH)
    if batches == 0 or depth == 0:
        return 0.0
    tally = np.empty(TALLY_SIZE, np.float32)
    clear_tally(tally)
    width = inputs.shape[1] // LANES * LANES  # as it is already, but now the compiler knows
    rows = Matrices(inputs, inner, frozen, None, width, np.empty(4 * STRIP_LANES, np.float32))
    centres, leaves = np.empty(BATCH * batches, np.int32), np.empty(BATCH * batches, np.int32)
    _arrange(pairs, rate <= _MAX_SORTED_RATE, np.empty((len(links) + 1) // 2 + 1, np.int64), centres, leaves)

    room = BATCH * depth
    nodes, signs = np.empty((2, room), np.int32), np.empty((2, BATCH * room + LANES), np.float32)  # this and next batch
    steps = np.empty(BATCH * room + LANES, np.float32)
    nodes[:], steps[:] = 0, 0
    leap = _golden_leap(batches)

    first, count = 0, _trace_paths(links, four_of(leaves, 0), len(pairs), nodes[0], signs[0])
    for turn in range(batches):
        if stop[0]:
            break
        now, ahead = turn & 1, first + BATCH * leap
        ahead -= len(centres) * (ahead >= len(centres))
        next_count = _trace_paths(links, four_of(leaves, ahead), len(pairs) - ahead, nodes[1 - now], signs[1 - now])
        own = Own(four_of(centres, first), four_of(centres, ahead))
        path = Shared(nodes[now], nodes[1 - now], count, 0, BATCH)
        score_shared(rows, own.places, path, steps)
        wild = scores_to_steps(steps, signs[now], BATCH * count, splat(rate), tally)
        move_four(rows, own, own, False, path, steps)
        if wild:
            clip_rows(rows, inputs, frozen, centres[first : first + BATCH], rate)
            clip_rows(rows, inner, None, nodes[now, :count], rate)
        first, count = ahead, next_count
    return loss_of(tally, len(pairs))


@inlined
def _golden_leap(count: int) -> int:
    """A step that visits all of range(count), and keeps its stops evenly spread at every moment."""
    leap = int(count * _GOLDEN)
    while math.gcd(leap, count) != 1:
        leap += 1
    return leap


@inlined
def _arrange(pairs: np.ndarray, by_leaf: bool, cursors: np.ndarray, centres: np.ndarray, leaves: np.ndarray) -> None:
    """Part the pairs of one walk by golden leaps, and perhaps sort by leaf. The last is repeated to fill its batch."""
    for leaf in range(len(cursors)):
        cursors[leaf] = 0
    for at in range(len(pairs)):
        cursors[u64(pairs[at, 1] * by_leaf + 1)] += 1
    for leaf in range(1, len(cursors)):
        cursors[leaf] += cursors[leaf - 1]
    at, leap = 0, _golden_leap(len(pairs))
    for _ in range(len(pairs)):
        centre, leaf = pairs[u64(at), 0], pairs[u64(at), 1]
        key = u64(leaf * by_leaf)
        centres[u64(cursors[key])], leaves[u64(cursors[key])] = centre, leaf
        cursors[key] += 1
        at += leap - len(pairs) * (at + leap >= len(pairs))
    for at in range(len(pairs), len(centres)):
        centres[at], leaves[at] = centres[at - 1], leaves[at - 1]


@inlined
def _trace_paths(links: np.ndarray, leaves: Four, live: int, nodes: np.ndarray, signs: np.ndarray) -> int:
    """List the inner nodes above any of four leaves, from the bottom up, and return how many there are.

    Each gets four signs: the branch that each of the first `live` lanes takes there, or 0 if it does not pass.
    """
    above = (len(links) + 1) // 2 - 1  # inner node i has the link `above + i + 1`
    a, b, c, d = links[u64(leaves[0])], links[u64(leaves[1])], links[u64(leaves[2])], links[u64(leaves[3])]
    count = 0
    # A parent's number is above its children's, so taking the lowest each time merges the paths.
    while a != b or a != c or a != d:
        node = min(min(abs(a), abs(b)), min(abs(c), abs(d)))
        parent, at = links[u64(above + node)], BATCH * count
        a, b = _climb(a, node, parent, signs, at), _climb(b, node, parent, signs, at + 1)
        c, d = _climb(c, node, parent, signs, at + 2), _climb(d, node, parent, signs, at + 3)
        nodes[u64(count)], count = node - 1, count + 1
    while a != 0:
        store(signs, BATCH * count, splat((a >> 31) | 1))
        nodes[u64(count)], count = abs(a) - 1, count + 1
        a = links[u64(above + abs(a))]
    store(signs, BATCH * count, splat(0))
    for lane in range(live, BATCH):
        for row in range(count):
            signs[BATCH * row + lane] = 0
    return count


@inlined
def _climb(link: int, node: int, parent: int, signs: np.ndarray, at: int) -> int:
    signs[u64(at)] = np.int32(link == node) - np.int32(link == -node)
    return parent if abs(link) == node else link


@kernel
def mixed_share(pairs: np.ndarray, bounds: np.ndarray, share: int) -> np.ndarray:
    """One of P shares of a row of P cells, as (centre, context's block) pairs, for the tree over blocks.

    Cell j's pairs are bounds[j, 0]:bounds[j, 1]. Within a cell every pair takes the same branches of that tree, so
    it must be trained on a mixture.
    """
    blocks = len(bounds)
    count = 0
    for block in range(blocks):
        count += len(range(bounds[block, 0] + (share + block) % blocks, bounds[block, 1], blocks))
    mixed = np.empty((count, 2), pairs.dtype)
    count = 0
    for block in range(blocks):
        for at in range(bounds[block, 0] + (share + block) % blocks, bounds[block, 1], blocks):
            mixed[count, 0], mixed[count, 1] = pairs[at, 0], block
            count += 1
    return mixed
