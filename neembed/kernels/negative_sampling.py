"""Skip-gram with negative sampling, on one cell of the grid.

A batch of 8 pairs shares its negatives. Its pairs lie far apart in the cell, so they seldom share a row. All are
scored first, so that no pass waits on its own results, and then they move, four at a time.
"""

import numpy as np

from neembed.kernels.alias import draw_alias
from neembed.kernels.jit import inlined, kernel
from neembed.kernels.logistic import TALLY_SIZE, clear_tally, loss_of, scores_to_steps
from neembed.kernels.microkernel import Matrices, Own, Shared, clip_rows, four_of, move_four, score_own, score_shared
from neembed.kernels.streams import random_bits, u64
from neembed.kernels.tiles import LANES, STRIP_LANES, Tile, equal_lanes, load, prefetch, splat, store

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
    stop: np.ndarray,
) -> float:
    """Pull each (centre, context) pair's rows together, and push its centre away from some noise rows.

    With spread negatives `split` is 0 or more: the pairs before it only pull and the rest only push, in alternating
    batches. A negative that equals the context is skipped. `inputs` and `outputs` may be the same matrix.
    Returns the loss.
    """
    width = inputs.shape[1] // LANES * LANES  # as it is already, but now the compiler knows
    rows = Matrices(inputs, outputs, frozen_inputs, frozen_outputs, width, np.empty(4 * STRIP_LANES, np.float32))
    pulling = split if split >= 0 else len(pairs)
    pull_batches, push_batches = -(-pulling // BATCH), -(-(len(pairs) - pulling) // BATCH)

    centres, contexts = np.empty(LANES, np.int32), np.empty(LANES, np.int32)
    next_centres, next_contexts = np.empty(BATCH, np.int32), np.empty(BATCH, np.int32)
    noise, next_noise = np.empty(negative, np.int32), np.empty(negative, np.int32)
    steps = np.empty(BATCH * (negative + 2), np.float32)  # the contexts', each negative's, then padding
    signs = np.empty(len(steps), np.float32)
    steps[:] = 0
    tally = np.empty(TALLY_SIZE, np.float32)
    clear_tally(tally)
    for at in range(0, min(noise_table.size, LANES * len(pairs)), LANES):  # or a short cell would stall at most draws
        prefetch(noise_table, at)
    _draw_noise(noise_table, key, 0, noise, next_noise)

    pulled = pushed = draws = 0
    while pulled + pushed < pull_batches + push_batches and not stop[0]:
        pulls = pulled < pull_batches and pulled * push_batches <= pushed * pull_batches
        first, stride, size = _batch(0, pulling, pulled) if pulls else _batch(pulling, len(pairs), pushed)
        pulled, pushed = pulled + pulls, pushed + (not pulls)
        pushes = negative if split < 0 or not pulls else 0
        for lane in range(BATCH):
            pair = first + min(lane, size - 1) * stride  # spare lanes repeat a real pair
            ahead = u64(min(pair + 1, len(pairs) - 1))
            prefetch(pairs, 2 * pair + 2 * LANES)
            centres[lane] = centres[BATCH + lane] = pairs[u64(pair), 0]
            contexts[lane], next_centres[lane], next_contexts[lane] = (
                pairs[u64(pair), 1],
                pairs[ahead, 0],
                pairs[ahead, 1],
            )
        if pushes:
            draws += 1
            _draw_noise(noise_table, key, draws, noise, next_noise)

        for lane in range(0, BATCH, 4):
            if pulls:
                score_own(rows, four_of(centres, lane), four_of(contexts, lane), steps, lane)
            score_shared(rows, four_of(centres, lane), Shared(noise, next_noise, pushes, BATCH + lane, BATCH), steps)
        live = load(_LIVE, BATCH - size)
        store(signs, 0, live if pulls else splat(0))
        for k in range(pushes):
            store(signs, (k + 1) * BATCH, (equal_lanes(contexts, 0, noise[u64(k)]) - splat(1)) * live)
        wild = scores_to_steps(steps, signs, (1 + pushes) * BATCH, splat(rate) / _twins(centres, size), tally)

        for lane in range(0, size, 4):
            own_centres = Own(four_of(centres, lane), four_of(next_centres, lane))
            own_contexts = Own(four_of(contexts, lane), four_of(next_contexts, lane))
            move_four(
                rows, own_centres, own_contexts, pulls, Shared(noise, next_noise, pushes, BATCH + lane, BATCH), steps
            )
        if wild:
            clip_rows(rows, inputs, frozen_inputs, centres[:size], rate)
            clip_rows(rows, outputs, frozen_outputs, contexts[: size * pulls], rate)
            clip_rows(rows, outputs, frozen_outputs, noise[:pushes], rate)
    return loss_of(tally, pulling * (1 + negative))


@inlined
def _batch(start: int, end: int, number: int) -> tuple[int, int, int]:
    """The first pair, the stride and the size of a run's batch. What is left over makes a short last one."""
    stride = (end - start) // BATCH
    if number < stride:
        return start + number, stride, BATCH
    return start + stride * BATCH, 1, (end - start) % BATCH


@inlined
def _draw_noise(table: np.ndarray, key: np.uint64, batch: int, noise: np.ndarray, next_noise: np.ndarray) -> None:
    """Make the next batch's negatives current, and draw those of this one as the next."""
    for k in range(len(noise)):
        noise[k] = next_noise[k]
        next_noise[k] = draw_alias(table, 0, len(table), random_bits(key, batch * len(noise) + k))


@inlined
def _twins(centres: np.ndarray, size: int) -> Tile:
    """How many pairs have each lane's centre. They share one rate, or a hub's summed steps would diverge."""
    twins = splat(0)
    for lane in range(BATCH):
        twins = twins + equal_lanes(centres, 0, centres[lane] if lane < size else -1)
    return twins
