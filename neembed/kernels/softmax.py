"""What the losses with a sampled softmax share: a batch of queries against the negatives that they have in common.

Nearly all their work is three small matrix products. Each sum takes its terms in one order, and the exponential is a
polynomial, so the bits are the same on every CPU. Scores are in bits: natural ones times `BITS`.
"""

import math
from typing import NamedTuple

import numpy as np

from neembed.kernels.jit import inlined
from neembed.kernels.products import four_rows
from neembed.kernels.streams import fraction, random_bits, u64
from neembed.kernels.tiles import (
    LANES,
    STRIP_LANES,
    Tile,
    clamp,
    fma,
    load,
    power_of_two,
    prefetch,
    splat,
    store,
    total,
    transpose_tiles,
    zero_strip,
)

BITS = 1 / math.log(2)
BATCH = 256
_ROUNDER = 1.5 * 2**23  # to add it and take it away rounds a float32 to a whole number
_TAYLOR = tuple(math.log(2) ** power / math.factorial(power) for power in range(6))


class Batch(NamedTuple):
    """Rows of `turned` and `masses` have a spare tile, or they would crowd a few sets of the cache."""

    queries: np.ndarray  # (BATCH, width)
    query_steps: np.ndarray
    negatives: np.ndarray  # (negatives, width)
    turned: np.ndarray  # their transpose
    masses: np.ndarray  # (BATCH, negatives)
    offsets: np.ndarray  # added to each negative's scores
    drawn: np.ndarray  # the negatives' places
    points: np.ndarray  # in the noise, that they were drawn at


class Steps(NamedTuple):
    """The steps that a batch gathers for some rows of a block. The first are the negatives'."""

    sums: np.ndarray
    places: np.ndarray  # of each sum's row
    sum_of: np.ndarray  # each row, or -1
    used: np.ndarray  # one number: of the sums


@inlined
def exp2(x: Tile) -> Tile:
    """Within 3e-6. It is never so small that its products would be subnormal, which slows a CPU tenfold."""
    x = clamp(x, splat(-60), splat(60))
    whole = (x + splat(_ROUNDER)) - splat(_ROUNDER)
    part, value = x - whole, splat(_TAYLOR[5])
    for power in (4, 3, 2, 1, 0):
        value = fma(value, part, splat(_TAYLOR[power]))
    return value * power_of_two(whole)


@inlined
def multiply(left: np.ndarray, across: int, along: int, right: np.ndarray, out: np.ndarray, shape: tuple) -> None:
    """out[i, j] is the sum over k of left[i * across + k * along] * right[k, j], for a `shape` of (i's, k's, j's).

    The i's are rounded up to fours.
    """
    rows, terms, columns = shape
    in_strips, step, stride = columns // STRIP_LANES * STRIP_LANES, right.shape[1], out.shape[1]
    for column in range(0, columns, STRIP_LANES):
        for row in range(0, rows, 4):
            own, to = (left, row * across, across, along), row * stride + column
            if column < in_strips:
                four_rows(own, (right, column, step), (out, to, stride), terms, zero_strip())
            else:
                for at in range(0, columns - column, LANES):
                    four_rows(own, (right, column + at, step), (out, to + at, stride), terms, splat(0))


@inlined
def dot(left: np.ndarray, i: int, right: np.ndarray, j: int) -> np.float32:
    width, sums = left.shape[1], splat(0)
    for column in range(0, width, LANES):
        sums = fma(load(left, i * width + column), load(right, j * width + column), sums)
    return total(sums)


@inlined
def set_row(target: np.ndarray, i: int, factor: float, source: np.ndarray, j: int) -> None:
    width = target.shape[1]
    for column in range(0, width, LANES):
        store(target, i * width + column, splat(factor) * load(source, j * width + column))


@inlined
def add_row(target: np.ndarray, i: int, factor: float, source: np.ndarray, j: int) -> None:
    width = target.shape[1]
    for column in range(0, width, LANES):
        at = i * width + column
        store(target, at, fma(splat(factor), load(source, j * width + column), load(target, at)))


@inlined
def fetch_row(rows: np.ndarray, place: int) -> None:
    for column in range(0, rows.shape[1], LANES):
        prefetch(rows, place * rows.shape[1] + column)


@inlined
def draw_negatives(batch: Batch, rows: np.ndarray, shares: np.ndarray, offsets: np.ndarray, key: np.uint64) -> None:
    """One from each equal stretch of the noise, of which `shares` has the part before each row.

    At even distances, a row would always be drawn with the same others, and that bias costs 2% of the recall.
    """
    drawn, count, points = batch.drawn, len(batch.drawn), batch.points
    for k in range(count):
        drawn[k], points[k] = 0, (k + fraction(random_bits(key, k))) / count
    size = len(shares)
    while size > 1:  # all the searches at once, with no branch
        half = size // 2
        for k in range(count):
            drawn[k] += half * (shares[u64(drawn[k] + half)] <= points[k])
        size -= half
    for k in range(count):
        fetch_row(rows, drawn[u64(min(k + 8, count - 1))])
        set_row(batch.negatives, k, 1, rows, drawn[k])
        batch.offsets[k] = offsets[u64(drawn[k])]
    width, stride = rows.shape[1], batch.turned.shape[1]
    for row in range(0, count, LANES):
        for column in range(0, width, LANES):
            transpose_tiles(batch.negatives, row * width + column, width, batch.turned, column * stride + row, stride)


@inlined
def score_negatives(batch: Batch, size: int) -> None:
    width = batch.queries.shape[1]
    for at in range(size * width, -(-size // 4) * 4 * width, LANES):  # what was left there might be subnormal
        store(batch.queries, at, splat(0))
    multiply(batch.queries, width, 1, batch.turned, batch.masses, (size, width, len(batch.negatives)))


@inlined
def exponentiate(batch: Batch, query: int, scale: float, shift: float) -> np.float32:
    """Turn a query's scores into 2 ** (scale * score + offset + shift), and return their sum."""
    start, sums = query * batch.masses.shape[1], splat(0)
    for k in range(0, len(batch.negatives), LANES):
        masses = exp2(fma(load(batch.masses, start + k), splat(scale), load(batch.offsets, k) + splat(shift)))
        store(batch.masses, start + k, masses)
        sums = sums + masses
    return total(sums)


@inlined
def mix_negatives(batch: Batch, size: int) -> None:
    """Each query's step becomes the sum of the negatives by their masses."""
    count, width = batch.negatives.shape
    multiply(batch.masses, batch.masses.shape[1], 1, batch.negatives, batch.query_steps, (size, count, width))


@inlined
def begin_steps(batch: Batch, size: int, steps: Steps) -> None:
    """Each negative's step is the sum of the queries by their masses."""
    count, width = batch.negatives.shape
    multiply(batch.masses, 1, batch.masses.shape[1], batch.queries, steps.sums, (count, size, width))
    for k in range(count):
        place = batch.drawn[k]
        if steps.sum_of[place] < 0:
            steps.sum_of[place], steps.places[k] = k, place
        else:
            add_row(steps.sums, steps.sum_of[place], 1, steps.sums, k)
            steps.places[k] = -1
    steps.used[0] = count


@inlined
def sum_for(steps: Steps, place: int) -> int:
    """The sum of a row's steps, which is begun at zero if there is none."""
    if steps.sum_of[u64(place)] < 0:
        index, width = steps.used[0], steps.sums.shape[1]
        steps.sum_of[u64(place)], steps.places[u64(index)], steps.used[0] = index, place, index + 1
        for column in range(0, width, LANES):
            store(steps.sums, index * width + column, splat(0))
    return steps.sum_of[u64(place)]
