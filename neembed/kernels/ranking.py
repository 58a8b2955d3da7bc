"""The recommender's loss: each liked item competes with all the others, in a softmax of scaled cosines plus a bias.

A run is one user with some of their items in a cell. It shares its scores with the negatives, which makes it cheap.
"""

import math

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.softmax import (
    BATCH,
    Batch,
    Steps,
    add_row,
    begin_steps,
    dot,
    draw_negatives,
    exp2,
    exponentiate,
    fetch_row,
    mix_negatives,
    score_negatives,
    set_row,
    sum_for,
)
from neembed.kernels.streams import random_bits, shuffle_pairs, u64
from neembed.kernels.tiles import LANES, fma, load, prefetch, splat, store, total

MAX_RUN = 32
_ONE = np.float32(1)


@kernel
def train_ranking(
    pairs: np.ndarray,
    users: tuple[np.ndarray, np.ndarray],
    items: tuple[np.ndarray, np.ndarray],
    noise: tuple[np.ndarray, np.ndarray, np.ndarray],
    scale: float,
    rate: float,
    key: np.uint64,
    stop: np.ndarray,
    batch: Batch,
    steps: Steps,
) -> float:
    """Train (user, item) pairs, in which a user's are together, and return their loss.

    `users` and `items` are rows of unit length and their sums of squared steps. `noise` has the items' bias, and the
    shares and offsets that `draw_negatives` takes.
    """
    runs = np.empty((len(pairs), 2), np.int64)
    count = _find_runs(pairs, runs)
    runs = runs[:count]
    shuffle_pairs(runs, 0, count, key)
    pulls, batches, loss = np.zeros(BATCH * MAX_RUN + LANES, np.float32), -(-count // BATCH), 0.0
    for number in range(batches):
        if stop[0]:
            break
        end = count * (number + 1) // batches
        own = runs[count * number // batches : end]
        draw_negatives(batch, items[0], noise[1], noise[2], random_bits(key, -1 - number))
        _weigh_liked(pairs, own, users[0], items[0], noise[0], scale, batch, pulls)
        score_negatives(batch, len(own))
        totals = np.empty(len(own), np.float32)
        for query in range(len(own)):
            totals[query] = exponentiate(batch, query, scale, -scale)
            _fetch_run(pairs, runs, min(end + query, count - 1), users, items, noise[0], steps)
        mix_negatives(batch, len(own))
        loss += _step_users(pairs, own, items[0], totals, batch, pulls)

        begin_steps(batch, len(own), steps)
        at = 0
        for query in range(len(own)):
            for pair in range(own[query, 0], own[query, 1]):
                add_row(steps.sums, sum_for(steps, pairs[u64(pair), 1]), pulls[u64(at)], users[0], pairs[u64(pair), 0])
                at += 1
        for query in range(len(own)):
            _move_on_sphere(users, pairs[own[query, 0], 0], batch.query_steps, query, rate)
        for index in range(steps.used[0]):
            if steps.places[index] >= 0:
                _move_on_sphere(items, steps.places[index], steps.sums, index, rate)
                steps.sum_of[steps.places[index]] = -1
    return loss


@inlined
def _fetch_run(
    pairs: np.ndarray,
    runs: np.ndarray,
    run: int,
    users: tuple[np.ndarray, np.ndarray],
    items: tuple[np.ndarray, np.ndarray],
    bias: np.ndarray,
    steps: Steps,
) -> None:
    """All that a run of the next batch will need, since a large model's blocks are not in the cache."""
    prefetch(pairs, 2 * runs[min(run + 8, len(runs) - 1), 0])
    fetch_row(users[0], pairs[runs[run, 0], 0])
    prefetch(users[1], pairs[runs[run, 0], 0])
    for pair in range(runs[run, 0], runs[run, 1]):
        item = pairs[u64(pair), 1]
        fetch_row(items[0], item)
        prefetch(items[1], item)
        prefetch(bias, item)
        prefetch(steps.sum_of, item)


@inlined
def _find_runs(pairs: np.ndarray, runs: np.ndarray) -> int:
    count = start = 0
    for end in range(1, len(pairs) + 1):
        if end == len(pairs) or pairs[end, 0] != pairs[start, 0]:
            size, parts = end - start, -(-(end - start) // MAX_RUN)
            for part in range(parts):
                runs[count, 0], runs[count, 1] = start + size * part // parts, start + size * (part + 1) // parts
                count += 1
            start = end
    return count


@inlined
def _weigh_liked(
    pairs: np.ndarray,
    runs: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    bias: np.ndarray,
    scale: float,
    batch: Batch,
    masses: np.ndarray,
) -> None:
    """Make the runs' users the queries, and list the mass of each liked item."""
    at = 0
    for query in range(len(runs)):
        ahead = min(query + 2, len(runs) - 1)
        fetch_row(users, pairs[runs[ahead, 0], 0])
        for pair in range(runs[ahead, 0], runs[ahead, 1]):
            fetch_row(items, pairs[u64(pair), 1])
        set_row(batch.queries, query, 1, users, pairs[runs[query, 0], 0])
        for pair in range(runs[query, 0], runs[query, 1]):
            item = pairs[u64(pair), 1]
            masses[u64(at)] = scale * (dot(batch.queries, query, items, item) - _ONE) + bias[u64(item)]
            at += 1
    for lane in range(0, at, LANES):
        store(masses, lane, exp2(load(masses, lane)))


@inlined
def _step_users(
    pairs: np.ndarray, runs: np.ndarray, items: np.ndarray, totals: np.ndarray, batch: Batch, pulls: np.ndarray
) -> float:
    """Finish the queries' steps, and return the loss.

    Each liked item's mass in `pulls` becomes its pull, and each query is scaled by its push on the negatives.
    """
    at, loss, likelihood = 0, 0.0, 1.0
    for query in range(len(runs)):
        start, end, push = runs[query, 0], runs[query, 1], np.float32(0)
        for lane in range(at, at + end - start):
            share = _ONE / (totals[query] + pulls[u64(lane)])
            likelihood *= pulls[u64(lane)] * share
            if likelihood < 1e-200:
                loss, likelihood = loss - math.log(likelihood), 1.0
            push, pulls[u64(lane)] = push + share, totals[query] * share
        set_row(batch.query_steps, query, -push, batch.query_steps, query)
        set_row(batch.queries, query, -push, batch.queries, query)
        for pair in range(start, end):
            add_row(batch.query_steps, query, pulls[u64(at)], items, pairs[u64(pair), 1])
            at += 1
    return loss - math.log(likelihood)


@inlined
def _move_on_sphere(
    block: tuple[np.ndarray, np.ndarray], place: int, steps: np.ndarray, index: int, rate: float
) -> None:
    """Adagrad, by the step's part across the row, which then returns to unit length."""
    (rows, state), width = block, steps.shape[1]
    along = squares = lengths = splat(0)
    for column in range(0, width, LANES):
        row, step = load(rows, place * width + column), load(steps, index * width + column)
        along, squares, lengths = fma(row, step, along), fma(step, step, squares), fma(row, row, lengths)
    length, square = total(lengths), total(squares)
    radial = total(along) / length  # or a step along the row would blow up any error in its length
    across = max(square - radial * radial * length, np.float32(1e-6) * square)  # any less is rounding
    state[u64(place), 0] += across
    size = rate / np.sqrt(state[u64(place), 0] + np.float32(1e-12))
    shrink = _ONE / np.sqrt(length + size * size * across)
    keep, move = splat((_ONE - size * radial) * shrink), splat(size * shrink)
    for column in range(0, width, LANES):
        at = place * width + column
        store(rows, at, fma(move, load(steps, index * width + column), keep * load(rows, at)))


@kernel
def fold_in(means: np.ndarray, scale: float, rate: float, steps: int, batch: Batch) -> None:
    """Turn the means of some users' items into their vectors, by steps of the loss with all the items held still.

    The batch's negatives stand for those. A mean of zero stays so.
    """
    for first in range(0, len(means), len(batch.queries)):
        size = min(len(batch.queries), len(means) - first)
        totals = np.empty(size, np.float32)
        for query in range(size):
            _to_unit_length(batch.queries, query, means, first + query)
        for _ in range(steps):
            score_negatives(batch, size)
            for query in range(size):
                totals[query] = exponentiate(batch, query, scale, -scale)
            mix_negatives(batch, size)
            for query in range(size):
                add_row(batch.queries, query, rate, means, first + query)
                add_row(batch.queries, query, -rate / totals[query], batch.query_steps, query)
                _to_unit_length(batch.queries, query, batch.queries, query)
        for query in range(size):
            set_row(means, first + query, dot(means, first + query, means, first + query) > 0, batch.queries, query)


@inlined
def _to_unit_length(target: np.ndarray, i: int, source: np.ndarray, j: int) -> None:
    set_row(target, i, _ONE / np.sqrt(dot(source, j, source, j) + np.float32(1e-30)), source, j)
