"""Skip-gram with negative sampling, on one cell of the grid.

A batch of 8 pairs shares its negatives. Its pairs lie far apart in the cell, so they seldom share a row. All are
scored first, so that no pass waits on its own results. Then each pair moves its own two rows, and last the negatives
move. The next batch's rows are fetched meanwhile.
"""

import numpy as np

from neembed.kernels.alias import draw_alias
from neembed.kernels.jit import inlined, kernel
from neembed.kernels.logistic import four_starts, score_four, scores_to_steps
from neembed.kernels.rows import is_frozen
from neembed.kernels.streams import random_bits, u64
from neembed.kernels.tiles import (
    LANES,
    STRIP,
    Tile,
    equal_lanes,
    fma,
    load,
    load_like,
    prefetch,
    splat,
    splat_like,
    store,
    store_totals,
    zero_strip,
)

BATCH = 8
_LIVE = np.repeat(np.array([1, 0], np.float32), [BATCH, LANES])  # from BATCH - n on: n ones, then zeros


@kernel
def train_negative_sampling(
    pairs: np.ndarray,
    split: int,
    inputs: np.ndarray,
    outputs: np.ndarray,
    frozen_inputs: np.ndarray | None,
    frozen_outputs: np.ndarray | None,
    noise_table: np.ndarray,
    negative: int,
    rate: float,
    key: np.uint64,
    tally: np.ndarray,
    stop: np.ndarray,
) -> None:
    """Pull each (centre, context) pair's rows together, and push its centre away from some noise rows.

    With spread negatives `split` is 0 or more: the pairs before it only pull and the rest only push, in alternating
    batches. A negative that equals the context is skipped. `inputs` and `outputs` may be the same matrix.
    """
    width = inputs.shape[1] // LANES * LANES  # as it is already, but now the compiler knows
    pulling = split if split >= 0 else len(pairs)
    pull_batches, push_batches = -(-pulling // BATCH), -(-(len(pairs) - pulling) // BATCH)

    centres, contexts = np.empty(LANES, np.int32), np.empty(LANES, np.int32)
    noise = np.empty(2 * negative, np.int32)  # this batch's, then the next one's
    steps = np.empty(BATCH * (negative + 2), np.float32)  # the contexts', each negative's, then padding
    signs = np.empty(len(steps), np.float32)
    # The negatives move by the centres as they were. By the moved ones, they would grow with every use.
    before = np.empty(BATCH * width + LANES, np.float32)
    before = before[-np.int64(before.ctypes.data) // 4 % LANES :]
    steps[:], before[:] = 0, 0
    _draw_noise(noise_table, key, 0, negative, noise)

    pulled = pushed = draws = 0
    while pulled + pushed < pull_batches + push_batches and not stop[0]:
        pulls = pulled < pull_batches and pulled * push_batches <= pushed * pull_batches
        first, stride, size = _batch(0, pulling, pulled) if pulls else _batch(pulling, len(pairs), pushed)
        pulled, pushed = pulled + pulls, pushed + (not pulls)
        pushes = split < 0 or not pulls
        for lane in range(BATCH):
            pair = u64(first + min(lane, size - 1) * stride)  # spare lanes repeat a real pair
            centres[lane] = centres[BATCH + lane] = pairs[pair, 0]
            contexts[lane] = pairs[pair, 1]

        live = load(_LIVE, BATCH - size)
        store(signs, 0, live if pulls else splat(0))
        if pulls:
            _score_contexts(inputs, centres, outputs, contexts, width, steps)
        if pushes:
            draws += 1
            _draw_noise(noise_table, key, draws, negative, noise)
            _score_negatives(inputs, centres, outputs, noise, negative, width, steps)
            for k in range(negative):
                store(signs, (k + 1) * BATCH, (equal_lanes(contexts, 0, noise[u64(k)]) - splat(1)) * live)
        scores_to_steps(steps, signs, (1 + negative * pushes) * BATCH, splat(rate) / _twins(centres, size), tally)

        for lane in range(size):
            ahead = u64(min(first + lane * stride + 1, len(pairs) - 1))
            rows = (
                centres[u64(lane)] * width,
                contexts[u64(lane)] * width,
                pairs[ahead, 0] * width,
                pairs[ahead, 1] * width,
            )
            moves = not is_frozen(frozen_inputs, centres[lane]), not is_frozen(frozen_outputs, contexts[lane])
            task = inputs, outputs, before, rows, moves, pulls, pushes, noise, negative, width, steps, lane
            for column in range(0, width - STRIP + 1, STRIP):
                _move_pair(*task, column, zero_strip())
            for column in range(width - width % STRIP, width, LANES):
                _move_pair(*task, column, splat(0))
        for k in range(negative * pushes):
            if not is_frozen(frozen_outputs, noise[k]):
                for column in range(0, width - STRIP + 1, STRIP):
                    _move_negative(before, outputs, noise, negative, width, steps, k, column, zero_strip())
                for column in range(width - width % STRIP, width, LANES):
                    _move_negative(before, outputs, noise, negative, width, steps, k, column, splat(0))


@inlined
def _batch(start: int, end: int, number: int) -> tuple[int, int, int]:
    """The first pair, the stride and the size of a run's batch. What is left over makes a short last one."""
    stride = (end - start) // BATCH
    if number < stride:
        return start + number, stride, BATCH
    return start + stride * BATCH, 1, (end - start) % BATCH


@inlined
def _draw_noise(table: np.ndarray, key: np.uint64, batch: int, negative: int, noise: np.ndarray) -> None:
    """Make the next batch's negatives current, and draw those of this one as the next."""
    for k in range(negative):
        noise[u64(k)] = noise[u64(negative + k)]
        noise[u64(negative + k)] = draw_alias(table, 0, len(table), random_bits(key, batch * negative + k))


@inlined
def _twins(centres: np.ndarray, size: int) -> Tile:
    """How many pairs have each lane's centre. They share one rate, or a hub's summed steps would diverge."""
    twins = splat(0)
    for lane in range(BATCH):
        twins = twins + equal_lanes(centres, 0, centres[lane] if lane < size else -1)
    return twins


@inlined
def _score_contexts(
    inputs: np.ndarray, centres: np.ndarray, outputs: np.ndarray, contexts: np.ndarray, width: int, scores: np.ndarray
) -> None:
    for first in range(0, BATCH, 4):
        left, right = four_starts(centres, first, width), four_starts(contexts, first, width)
        sum0 = sum1 = sum2 = sum3 = splat(0)
        for column in range(0, width, LANES):
            sum0 = fma(load(inputs, left[0] + column), load(outputs, right[0] + column), sum0)
            sum1 = fma(load(inputs, left[1] + column), load(outputs, right[1] + column), sum1)
            sum2 = fma(load(inputs, left[2] + column), load(outputs, right[2] + column), sum2)
            sum3 = fma(load(inputs, left[3] + column), load(outputs, right[3] + column), sum3)
        store_totals(scores, first, sum0, sum1, sum2, sum3)


@inlined
def _score_negatives(
    inputs: np.ndarray,
    centres: np.ndarray,
    outputs: np.ndarray,
    noise: np.ndarray,
    negative: int,
    width: int,
    scores: np.ndarray,
) -> None:
    for first in range(0, BATCH, 4):
        starts = four_starts(centres, first, width)
        for k in range(negative):
            score_four(inputs, starts, outputs, noise[u64(k)] * width, width, scores, (k + 1) * BATCH + first)


@inlined
def _move_pair(
    inputs: np.ndarray,
    outputs: np.ndarray,
    before: np.ndarray,
    rows: tuple[int, int, int, int],
    moves: tuple[bool, bool],
    pulls: bool,
    pushes: bool,
    noise: np.ndarray,
    negative: int,
    width: int,
    steps: np.ndarray,
    lane: int,
    column: int,
    like: Tile,
) -> None:
    """Update a strip or a tile of a centre and its context. The centre stays in registers across the negatives."""
    centre_row, context_row, next_centre_row, next_context_row = rows
    prefetch(inputs, next_centre_row + column, like)
    centre = load_like(inputs, centre_row + column, like)
    store(before, lane * width + column, centre)
    if pulls:
        prefetch(outputs, next_context_row + column, like)
        step, context = splat_like(steps[u64(lane)], like), load_like(outputs, context_row + column, like)
        if moves[1]:
            store(outputs, context_row + column, fma(step, centre, context))
        centre = fma(step, context, centre)
    if pushes:
        for k in range(negative):
            step = splat_like(steps[u64((k + 1) * BATCH + lane)], like)
            centre = fma(step, load_like(outputs, noise[u64(k)] * width + column, like), centre)
    if moves[0]:
        store(inputs, centre_row + column, centre)


@inlined
def _move_negative(
    centres: np.ndarray,
    outputs: np.ndarray,
    noise: np.ndarray,
    negative: int,
    width: int,
    steps: np.ndarray,
    k: int,
    column: int,
    like: Tile,
) -> None:
    prefetch(outputs, noise[u64(negative + k)] * width + column, like)
    at = noise[u64(k)] * width + column
    row = load_like(outputs, at, like)
    for lane in range(BATCH):
        step = splat_like(steps[u64((k + 1) * BATCH + lane)], like)
        row = fma(step, load_like(centres, lane * width + column, like), row)
    store(outputs, at, row)
