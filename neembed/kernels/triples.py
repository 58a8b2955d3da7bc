"""ComplEx's loss on a cell of triples. A row has its complex numbers' real parts, and then their imaginary parts.

A tail competes with the shared negatives, and with the head itself, which a sample would seldom hold. The relation
competes with a sample of the others. The penalty, N3, is the cube of each complex number's modulus.
"""

import math
from typing import NamedTuple

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.softmax import (
    BATCH,
    BITS,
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
from neembed.kernels.streams import random_bits, u64
from neembed.kernels.tiles import LANES, Tile, fma, load, splat, square_root, store, total

RELATION_LOSS = 0.25
_BITS = np.float32(BITS)

Complex = tuple[Tile, Tile]


class Side(NamedTuple):
    """A block of entities, or the relations."""

    rows: np.ndarray
    state: np.ndarray
    bias: np.ndarray  # in bits
    shares: np.ndarray  # as `draw_negatives` takes them
    offsets: np.ndarray
    steps: Steps


@kernel
def train_triples(
    triples: np.ndarray,
    heads: Side,
    tails: Side,
    relations: Side,
    batches: tuple[Batch, Batch],
    penalty: float,
    rate: float,
    key: np.uint64,
    stop: np.ndarray,
) -> float:
    """Train rows of (head, tail, relation), and return the loss of the tails. `heads` and `tails` may be one block."""
    (for_tails, for_relations), count, loss = batches, -(-len(triples) // BATCH), 0.0
    shares = np.empty((2, BATCH, 3), np.float32)
    for number in range(count):
        if stop[0]:
            break
        own = triples[len(triples) * number // count : len(triples) * (number + 1) // count]
        _make_queries(own, heads.rows, tails.rows, relations.rows, batches)
        loss += _compete(own, 1, tails, heads, for_tails, 1, random_bits(key, 2 * number), shares[0])
        _compete(own, 2, relations, heads, for_relations, RELATION_LOSS, random_bits(key, 2 * number + 1), shares[1])
        for index in range(len(own)):
            _add_steps(own, index, heads, tails, relations, batches, shares, 3 * penalty)
        for side in (heads, tails, relations):
            _move(side, rate)
    return loss


@inlined
def _read(rows: np.ndarray, row: int, column: int) -> Complex:
    at = row * rows.shape[1] + column
    return load(rows, at), load(rows, at + rows.shape[1] // 2)


@inlined
def _write(rows: np.ndarray, row: int, column: int, value: Complex) -> None:
    at = row * rows.shape[1] + column
    store(rows, at, value[0])
    store(rows, at + rows.shape[1] // 2, value[1])


@inlined
def _times(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] - a[1] * b[1], fma(a[0], b[1], a[1] * b[0])


@inlined
def _times_conjugate(a: Complex, b: Complex) -> Complex:
    return fma(a[0], b[0], a[1] * b[1]), a[1] * b[0] - a[0] * b[1]


@inlined
def _plus(base: Complex, factor: Tile, a: Complex) -> Complex:
    return fma(factor, a[0], base[0]), fma(factor, a[1], base[1])


@inlined
def _make_queries(
    triples: np.ndarray, heads: np.ndarray, tails: np.ndarray, relations: np.ndarray, batches: tuple[Batch, Batch]
) -> None:
    """A triple's score is the dot product of its first query with its tail, and of its second with its relation."""
    for_tails, for_relations = batches[0].queries, batches[1].queries
    for index in range(len(triples)):
        ahead = min(index + 2, len(triples) - 1)
        fetch_row(heads, triples[ahead, 0])
        fetch_row(tails, triples[ahead, 1])
        for column in range(0, heads.shape[1] // 2, LANES):
            head = _read(heads, triples[index, 0], column)
            _write(for_tails, index, column, _times(head, _read(relations, triples[index, 2], column)))
            _write(for_relations, index, column, _times_conjugate(_read(tails, triples[index, 1], column), head))


@inlined
def _compete(
    triples: np.ndarray,
    column: int,
    side: Side,
    heads: Side,
    batch: Batch,
    weight: float,
    key: np.uint64,
    shares: np.ndarray,
) -> float:
    """A softmax for the answers in a column. It begins the side's steps, and returns the loss.

    Each row of `shares` gets what the answer, the head and the negatives' mix add to its query's step.
    """
    draw_negatives(batch, side.rows, side.shares, side.offsets, key)
    score_negatives(batch, len(triples))
    has_heads, loss = side.rows.ctypes.data == heads.rows.ctypes.data, 0.0
    for index in range(len(triples)):
        head, answer, own = triples[index, 0], triples[index, column], np.float32(0)
        score = _BITS * dot(batch.queries, index, side.rows, answer) + side.bias[answer]
        _leave_out(batch, index, answer)
        if has_heads:
            _leave_out(batch, index, head)
        if column == 1 and not (has_heads and head == answer):
            lead = _BITS * dot(batch.queries, index, heads.rows, head) + heads.bias[head] - score
            own = total(exp2(splat(lead))) / np.float32(LANES)
        others = own + exponentiate(batch, index, _BITS, -score)
        share = np.float32(weight) / (np.float32(1) + others)
        shares[index, 0], shares[index, 1], shares[index, 2] = others * share, -own * share, -share
        loss += math.log1p(others)
    mix_negatives(batch, len(triples))
    for index in range(len(triples)):
        set_row(batch.queries, index, shares[index, 2], batch.queries, index)
    begin_steps(batch, len(triples), side.steps)
    return loss


@inlined
def _leave_out(batch: Batch, query: int, place: int) -> None:
    """The negatives' places ascend."""
    first, size = 0, len(batch.drawn)
    while size > 1:
        first += size // 2 * (batch.drawn[u64(first + size // 2 - 1)] < place)
        size -= size // 2
    while first < len(batch.drawn) and batch.drawn[first] == place:
        batch.masses[query, first], first = -1e6, first + 1


@inlined
def _add_steps(
    triples: np.ndarray,
    index: int,
    heads: Side,
    tails: Side,
    relations: Side,
    batches: tuple[Batch, Batch],
    shares: np.ndarray,
    pull: float,
) -> None:
    h, t, r = triples[index, 0], triples[index, 1], triples[index, 2]
    sums = sum_for(heads.steps, h), sum_for(tails.steps, t), sum_for(relations.steps, r)
    to_tail, to_head, to_mix = splat(shares[0, index, 0]), splat(shares[0, index, 1]), splat(shares[0, index, 2])
    to_relation, to_other_mix, zero = splat(shares[1, index, 0]), splat(shares[1, index, 2]), (splat(0), splat(0))
    for column in range(0, heads.rows.shape[1] // 2, LANES):
        head, tail = _read(heads.rows, h, column), _read(tails.rows, t, column)
        relation = _read(relations.rows, r, column)
        query, pair = _times(head, relation), _times_conjugate(tail, head)
        mix, other_mix = _read(batches[0].query_steps, index, column), _read(batches[1].query_steps, index, column)
        query_step = _plus(_plus(_plus(zero, to_tail, tail), to_head, head), to_mix, mix)
        pair_step = _plus(_plus(zero, to_relation, relation), to_other_mix, other_mix)
        head_step = _plus(_times_conjugate(query_step, relation), to_head, query)
        relation_step = _plus(_times_conjugate(query_step, head), to_relation, pair)
        _add(heads.steps, sums[0], column, _plus(head_step, splat(1), _times_conjugate(tail, pair_step)), head, pull)
        _add(tails.steps, sums[1], column, _plus(_times(pair_step, head), to_tail, query), tail, pull)
        _add(relations.steps, sums[2], column, relation_step, relation, pull)


@inlined
def _add(steps: Steps, index: int, column: int, step: Complex, row: Complex, pull: float) -> None:
    penalised = _plus(step, splat(-pull) * square_root(fma(row[0], row[0], row[1] * row[1])), row)
    _write(steps.sums, index, column, _plus(_read(steps.sums, index, column), splat(1), penalised))


@inlined
def _move(side: Side, rate: float) -> None:
    """Adagrad, with one accumulator a row."""
    steps = side.steps
    for index in range(steps.used[0]):
        place = steps.places[index]
        if place >= 0:
            side.state[u64(place), 0] += dot(steps.sums, index, steps.sums, index)
            add_row(side.rows, place, rate / np.sqrt(side.state[u64(place), 0] + np.float32(1e-20)), steps.sums, index)
            steps.sum_of[u64(place)] = -1
    steps.used[0] = 0
