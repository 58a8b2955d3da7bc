"""Four centres against a list of output rows that they share: negatives, or the inner nodes of their paths.

Sharing is what makes the kernels fast. A strip of each centre stays in registers while the shared rows pass by, so
there are more multiply-adds than loads and stores. Four is as many as the registers of AVX2 hold.
"""

from typing import NamedTuple

import numpy as np

from neembed.kernels.jit import inlined
from neembed.kernels.rows import is_frozen
from neembed.kernels.streams import u64
from neembed.kernels.tiles import (
    LANES,
    STRIP_LANES,
    Tile,
    fma,
    load,
    load_like,
    prefetch,
    prefetch_like,
    splat,
    splat_like,
    store,
    store_totals,
    zero_strip,
)

Four = tuple[int, int, int, int]  # places in a block

_MAX_REACH = np.float32(4)  # the sigmoid's slope is at most 1/4, so up to here a step cannot overshoot
_BEFORE = tuple(lane * STRIP_LANES for lane in range(4))


class Matrices(NamedTuple):
    """What stays the same for all of a kernel's batches."""

    inputs: np.ndarray
    outputs: np.ndarray
    frozen_inputs: np.ndarray | None
    frozen_outputs: np.ndarray | None
    width: int
    before: np.ndarray  # room for four strips


class Own(NamedTuple):
    """A row for each of the four lanes, and the four to fetch meanwhile for the next batch."""

    places: Four
    next_places: Four


class Shared(NamedTuple):
    """Row places[k] and lane j have their score, and then their step, at index first + k * stride + j."""

    places: np.ndarray
    next_places: np.ndarray
    size: int
    first: int
    stride: int


@inlined
def four_of(places: np.ndarray, first: int) -> Four:
    at = u64(first)
    return places[at], places[at + u64(1)], places[at + u64(2)], places[at + u64(3)]


@inlined
def score_own(rows: Matrices, centres: Four, contexts: Four, scores: np.ndarray, first: int) -> None:
    inputs, outputs, width = rows.inputs, rows.outputs, rows.width
    left, right = _starts(centres, width), _starts(contexts, width)
    sum0 = sum1 = sum2 = sum3 = splat(0)
    for column in range(0, width, LANES):
        sum0 = fma(load(inputs, left[0] + column), load(outputs, right[0] + column), sum0)
        sum1 = fma(load(inputs, left[1] + column), load(outputs, right[1] + column), sum1)
        sum2 = fma(load(inputs, left[2] + column), load(outputs, right[2] + column), sum2)
        sum3 = fma(load(inputs, left[3] + column), load(outputs, right[3] + column), sum3)
    store_totals(scores, first, sum0, sum1, sum2, sum3)


@inlined
def score_shared(rows: Matrices, centres: Four, shared: Shared, scores: np.ndarray) -> None:
    inputs, width, starts = rows.inputs, rows.width, _starts(centres, rows.width)
    for k in range(shared.size):
        start, next_start = shared.places[u64(k)] * width, shared.next_places[u64(k)] * width
        sum0 = sum1 = sum2 = sum3 = splat(0)
        for column in range(0, width, LANES):
            prefetch(rows.outputs, next_start + column)  # here, since moving keeps the memory busy with other rows
            tile = load(rows.outputs, start + column)
            sum0 = fma(tile, load(inputs, starts[0] + column), sum0)
            sum1 = fma(tile, load(inputs, starts[1] + column), sum1)
            sum2 = fma(tile, load(inputs, starts[2] + column), sum2)
            sum3 = fma(tile, load(inputs, starts[3] + column), sum3)
        store_totals(scores, shared.first + k * shared.stride, sum0, sum1, sum2, sum3)


@inlined
def move_four(rows: Matrices, centres: Own, contexts: Own, pulls: bool, shared: Shared, steps: np.ndarray) -> None:
    """Move each centre and its context towards each other if `pulls`, and then all four with each shared row in turn.

    The contexts' steps come one stride before the first shared row's.
    """
    # Storing a centre from its registers would undo any other change to its row. Then its change is added instead.
    adds = _has_twins(centres.places) or rows.inputs.ctypes.data == rows.outputs.ctypes.data
    for place in centres.places:
        adds |= is_frozen(rows.frozen_inputs, place)

    in_strips = rows.width // STRIP_LANES * STRIP_LANES
    for column in range(0, in_strips, STRIP_LANES):
        _move_columns(rows, centres, contexts, pulls, shared, steps, adds, column, zero_strip())
    if STRIP_LANES > LANES:
        for column in range(in_strips, rows.width, LANES):
            _move_columns(rows, centres, contexts, pulls, shared, steps, adds, column, splat(0))


@inlined
def clip_rows(rows: Matrices, matrix: np.ndarray, frozen: np.ndarray | None, places: np.ndarray, rate: float) -> None:
    """Shorten each of these rows that is too long for the rate.

    A hub's row grows with the number of rows that it meets. A step moves its partner's score by up to
    rate * |row|^2, so the partners of a long row overshoot, and then they lengthen it in turn.
    """
    for place in places:
        start, squares = place * rows.width, splat(0)
        for at in range(start, start + rows.width, LANES):
            squares = fma(load(matrix, at), load(matrix, at), squares)
        store_totals(rows.before, 0, squares, squares, squares, squares)
        reach = rate * rows.before[0]
        if reach > _MAX_REACH and not is_frozen(frozen, place):
            scale = splat(np.sqrt(_MAX_REACH / reach))
            for at in range(start, start + rows.width, LANES):
                store(matrix, at, load(matrix, at) * scale)


@inlined
def _move_columns(
    rows: Matrices,
    centres: Own,
    contexts: Own,
    pulls: bool,
    shared: Shared,
    steps: np.ndarray,
    adds: bool,
    column: int,
    like: Tile,
) -> None:
    inputs, outputs, width, starts = rows.inputs, rows.outputs, rows.width, _starts(centres.places, rows.width)
    _fetch(inputs, _starts(centres.next_places, width), column, like)
    a, b = load_like(inputs, starts[0] + column, like), load_like(inputs, starts[1] + column, like)
    c, d = load_like(inputs, starts[2] + column, like), load_like(inputs, starts[3] + column, like)
    if adds:
        _store_four(rows.before, _BEFORE, 0, a, b, c, d)
    if pulls:
        at = shared.first - shared.stride
        a = _pull(rows, a, contexts, 0, steps[u64(at)], column)
        b = _pull(rows, b, contexts, 1, steps[u64(at + 1)], column)
        c = _pull(rows, c, contexts, 2, steps[u64(at + 2)], column)
        d = _pull(rows, d, contexts, 3, steps[u64(at + 3)], column)
    for k in range(shared.size):
        place, at = shared.places[u64(k)], shared.first + k * shared.stride
        old = load_like(outputs, place * width + column, like)
        new, a = _exchange(old, old, a, steps[u64(at)])
        new, b = _exchange(new, old, b, steps[u64(at + 1)])
        new, c = _exchange(new, old, c, steps[u64(at + 2)])
        new, d = _exchange(new, old, d, steps[u64(at + 3)])
        if not is_frozen(rows.frozen_outputs, place):
            store(outputs, place * width + column, new)
    if adds:
        _add_change(rows, centres.places[0], column, a - load_like(rows.before, _BEFORE[0], like))
        _add_change(rows, centres.places[1], column, b - load_like(rows.before, _BEFORE[1], like))
        _add_change(rows, centres.places[2], column, c - load_like(rows.before, _BEFORE[2], like))
        _add_change(rows, centres.places[3], column, d - load_like(rows.before, _BEFORE[3], like))
    else:
        _store_four(inputs, starts, column, a, b, c, d)


@inlined
def _starts(places: Four, width: int) -> Four:
    return places[0] * width, places[1] * width, places[2] * width, places[3] * width


@inlined
def _has_twins(places: Four) -> bool:
    a, b, c, d = places
    return (a == b) | (a == c) | (a == d) | (b == c) | (b == d) | (c == d)


@inlined
def _store_four(matrix: np.ndarray, starts: Four, column: int, a: Tile, b: Tile, c: Tile, d: Tile) -> None:
    store(matrix, starts[0] + column, a)
    store(matrix, starts[1] + column, b)
    store(matrix, starts[2] + column, c)
    store(matrix, starts[3] + column, d)


@inlined
def _add_change(rows: Matrices, centre: int, column: int, change: Tile) -> None:
    if not is_frozen(rows.frozen_inputs, centre):
        at = centre * rows.width + column
        store(rows.inputs, at, load_like(rows.inputs, at, change) + change)


@inlined
def _fetch(matrix: np.ndarray, starts: Four, column: int, like: Tile) -> None:
    for start in starts:
        prefetch_like(matrix, start + column, like)


@inlined
def _pull(rows: Matrices, centre: Tile, contexts: Own, lane: int, step: float, column: int) -> Tile:
    prefetch_like(rows.outputs, contexts.next_places[lane] * rows.width + column, centre)
    context = contexts.places[lane]
    old = load_like(rows.outputs, context * rows.width + column, centre)
    new, centre = _exchange(old, old, centre, step)
    if not is_frozen(rows.frozen_outputs, context):
        store(rows.outputs, context * rows.width + column, new)
    return centre


@inlined
def _exchange(new: Tile, old: Tile, centre: Tile, step: float) -> tuple[Tile, Tile]:
    """Each moves by the other as it was. By the moved one, rows would grow with every use."""
    steps = splat_like(step, centre)
    return fma(steps, centre, new), fma(steps, old, centre)
