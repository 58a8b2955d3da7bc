"""Skip-gram with negative sampling, on one cell of the grid.

A batch of 8 pairs shares its negatives. Its pairs lie far apart in the cell, so they seldom share a row. All are
scored first, and then updated four at a time, so that no pass waits on its own results. A row is named by the
position of its first float.
"""

import numpy as np

from neembed.kernels.alias import draw_alias
from neembed.kernels.jit import inlined, kernel
from neembed.kernels.logistic import add_tile, prefetch_row, score_four, scores_to_steps
from neembed.kernels.rows import is_frozen
from neembed.kernels.streams import random_bits, u64
from neembed.kernels.tiles import LANES, Tile, fma, load, prefetch, splat, store, store_totals

BATCH = 8


@kernel
def train_negative_sampling(
    pairs: np.ndarray,
    split: int,
    inputs: np.ndarray,
    outputs: np.ndarray,
    frozen_inputs: np.ndarray,
    frozen_outputs: np.ndarray,
    noise_table: np.ndarray,
    negative: int,
    rate: float,
    key: np.uint64,
    tally: np.ndarray,
    stop: np.ndarray,
) -> None:
    """Pull each (centre, context) pair's rows together, and push its centre away from `negative` noise rows.

    With spread negatives `split` is 0 or more: the pairs before it only pull and the rest only push, in alternating
    batches. A negative that equals the context is skipped. `inputs` and `outputs` may be the same matrix.
    """
    width = inputs.shape[1]
    spread = split >= 0
    pulling = split if spread else len(pairs)
    pull_batches, push_batches = -(-pulling // BATCH), -(-(len(pairs) - pulling) // BATCH)
    batches = pull_batches + push_batches

    # The second half of each holds the next batch, whose rows are fetched while this one trains.
    centres, contexts = np.empty(2 * BATCH, np.int64), np.empty(2 * BATCH, np.int64)
    noise = np.empty(2 * negative, np.int64)
    steps = np.empty(BATCH * (negative + 2), np.float32)  # the contexts', each negative's, then padding
    signs = np.empty(len(steps), np.float32)
    saved = np.empty((2 * BATCH + negative if len(frozen_inputs) else 0) * width, np.float32)
    for at in range(len(steps)):
        steps[at] = signs[at] = 0

    pulled = pushed = next_size = 0
    next_pulls = True
    for batch in range(-1, batches):
        if stop[0] or batches == 0:
            return
        size, pulls = next_size, next_pulls
        next_pulls = pulled * push_batches <= pushed * pull_batches and pulled < pull_batches
        if next_pulls:
            next_size = _advance(pairs, pulled, pull_batches, pulling, width, centres, contexts)
            pulled += 1
        else:
            next_size = _advance(pairs, pulling + pushed, push_batches, len(pairs), width, centres, contexts)
            pushed += 1
        if not (spread and next_pulls):
            for k in range(negative):
                bits = random_bits(key, (batch + 1) * negative + k)
                noise[negative + k] = draw_alias(noise_table, 0, len(noise_table), bits) * width
                prefetch_row(outputs, noise[negative + k])

        if size > 0:
            pushes = 0 if spread and pulls else negative
            for lane in range(BATCH):
                signs[lane] = pulls and lane < size
            if pulls:
                _score_contexts(inputs, centres, outputs, contexts, steps)
            for k in range(pushes):
                at = (k + 1) * BATCH
                score_four(inputs, centres, 0, outputs, noise[u64(k)], steps, at)
                score_four(inputs, centres, 4, outputs, noise[u64(k)], steps, at + 4)
                for lane in range(BATCH):
                    signs[u64(at + lane)] = -1 if (lane < size) & (noise[u64(k)] != contexts[lane]) else 0
            for lane in range(BATCH):
                signs[u64((pushes + 1) * BATCH + lane)] = 0
            scores_to_steps(steps, signs, (pushes + 1) * BATCH, rate, tally)
            # Frozen rows are saved, updated like any others, and put back, which keeps tests out of the inner loops.
            for restoring in (False, True):
                if len(saved):
                    at = _copy_frozen(inputs, frozen_inputs, centres, BATCH, saved, 0, restoring)
                    at = _copy_frozen(outputs, frozen_outputs, contexts, BATCH * pulls, saved, at, restoring)
                    _copy_frozen(outputs, frozen_outputs, noise, pushes, saved, at, restoring)
                for first in range(0, 0 if restoring else BATCH, 4):
                    _update_four(inputs, centres, outputs, contexts, first, pulls, noise, pushes, steps)
        for k in range(negative):
            noise[k] = noise[negative + k]


@inlined
def _advance(
    pairs: np.ndarray, first: int, stride: int, end: int, width: int, centres: np.ndarray, contexts: np.ndarray
) -> int:
    """Make the next batch current, and read pairs[first:end:stride] as the next. Spare lanes repeat a real pair."""
    size = 0
    for lane in range(BATCH):
        centres[lane], contexts[lane] = centres[BATCH + lane], contexts[BATCH + lane]
        at = first + lane * stride
        size += at < end
        row = u64(min(at, end - 1))
        centres[BATCH + lane], contexts[BATCH + lane] = pairs[row, 0] * width, pairs[row, 1] * width
    return size


@inlined
def _copy_frozen(
    rows: np.ndarray, frozen: np.ndarray, starts: np.ndarray, count: int, saved: np.ndarray, at: int, restoring: bool
) -> int:
    """Copy the frozen rows among starts[:count] to `saved` from `at` on, or back. Returns where they end."""
    for index in range(count):
        if is_frozen(frozen, starts[index] // rows.shape[1]):
            for column in range(starts[index], starts[index] + rows.shape[1], LANES):
                if restoring:
                    store(rows, column, load(saved, at))
                else:
                    store(saved, at, load(rows, column))
                at += LANES
    return at


@inlined
def _score_contexts(
    inputs: np.ndarray, centres: np.ndarray, outputs: np.ndarray, contexts: np.ndarray, scores: np.ndarray
) -> None:
    for first in range(0, BATCH, 4):
        sum0 = sum1 = sum2 = sum3 = splat(0)
        for column in range(0, inputs.shape[1], LANES):
            sum0 = fma(load(inputs, centres[first] + column), load(outputs, contexts[first] + column), sum0)
            sum1 = fma(load(inputs, centres[first + 1] + column), load(outputs, contexts[first + 1] + column), sum1)
            sum2 = fma(load(inputs, centres[first + 2] + column), load(outputs, contexts[first + 2] + column), sum2)
            sum3 = fma(load(inputs, centres[first + 3] + column), load(outputs, contexts[first + 3] + column), sum3)
        store_totals(scores, first, sum0, sum1, sum2, sum3)


@inlined
def _pull(outputs: np.ndarray, at: int, step: float, centre: Tile) -> Tile:
    """Move a tile of a context, and return the change that its centre is due."""
    context = load(outputs, at)
    store(outputs, at, fma(splat(step), centre, context))
    return splat(step) * context


@inlined
def _update_four(
    inputs: np.ndarray,
    centres: np.ndarray,
    outputs: np.ndarray,
    contexts: np.ndarray,
    first: int,
    pulls: bool,
    noise: np.ndarray,
    pushes: int,
    steps: np.ndarray,
) -> None:
    """Apply four pairs' steps, a tile at a time. The centres' changes stay in registers across the negatives."""
    row0, row1, row2, row3 = centres[first], centres[first + 1], centres[first + 2], centres[first + 3]
    for column in range(0, inputs.shape[1], LANES):
        for lane in range(BATCH + first, BATCH + first + 4):
            prefetch(inputs, centres[lane] + column)
            prefetch(outputs, contexts[lane] + column)
        centre0, centre1 = load(inputs, row0 + column), load(inputs, row1 + column)
        centre2, centre3 = load(inputs, row2 + column), load(inputs, row3 + column)
        change0 = change1 = change2 = change3 = splat(0)
        if pulls:
            change0 = _pull(outputs, contexts[first] + column, steps[first], centre0)
            change1 = _pull(outputs, contexts[first + 1] + column, steps[first + 1], centre1)
            change2 = _pull(outputs, contexts[first + 2] + column, steps[first + 2], centre2)
            change3 = _pull(outputs, contexts[first + 3] + column, steps[first + 3], centre3)
        for k in range(pushes):
            at = u64((k + 1) * BATCH + first)
            old = load(outputs, noise[k] + column)
            step = splat(steps[at])
            change0, new = fma(step, old, change0), fma(step, centre0, old)
            step = splat(steps[at + u64(1)])
            change1, new = fma(step, old, change1), fma(step, centre1, new)
            step = splat(steps[at + u64(2)])
            change2, new = fma(step, old, change2), fma(step, centre2, new)
            step = splat(steps[at + u64(3)])
            change3, new = fma(step, old, change3), fma(step, centre3, new)
            store(outputs, noise[k] + column, new)
        add_tile(inputs, row0 + column, change0)
        add_tile(inputs, row1 + column, change1)
        add_tile(inputs, row2 + column, change2)
        add_tile(inputs, row3 + column, change3)
