"""Four centres against a list of output rows that they share: negatives, or the inner nodes of their paths.

Sharing is what makes the kernels fast. A tile of each centre stays in registers while the shared rows pass by, so there
are more multiply-adds than loads and stores. Four is as many as the registers of AVX2 hold.
"""

from typing import NamedTuple

import numpy as np

from neembed.kernels.jit import inlined
from neembed.kernels.rows import is_frozen
from neembed.kernels.streams import u64
from neembed.kernels.tiles import LANES, Tile, fma, load, prefetch, splat, store, store_totals

Four = tuple[int, int, int, int]  # places in a block


class Cell(NamedTuple):
    """What stays the same for all of a kernel's batches."""

    inputs: np.ndarray
    outputs: np.ndarray
    frozen_inputs: np.ndarray | None
    frozen_outputs: np.ndarray | None
    width: int
    before: np.ndarray  # room for four tiles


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
def score_own(cell: Cell, centres: Four, contexts: Four, scores: np.ndarray, first: int) -> None:
    inputs, outputs, width = cell.inputs, cell.outputs, cell.width
    left, right = _starts(centres, width), _starts(contexts, width)
    sum0 = sum1 = sum2 = sum3 = splat(0)
    for column in range(0, width, LANES):
        sum0 = fma(load(inputs, left[0] + column), load(outputs, right[0] + column), sum0)
        sum1 = fma(load(inputs, left[1] + column), load(outputs, right[1] + column), sum1)
        sum2 = fma(load(inputs, left[2] + column), load(outputs, right[2] + column), sum2)
        sum3 = fma(load(inputs, left[3] + column), load(outputs, right[3] + column), sum3)
    store_totals(scores, first, sum0, sum1, sum2, sum3)


@inlined
def score_shared(cell: Cell, centres: Four, shared: Shared, scores: np.ndarray) -> None:
    inputs, width, starts = cell.inputs, cell.width, _starts(centres, cell.width)
    for k in range(shared.size):
        start = shared.places[u64(k)] * width
        sum0 = sum1 = sum2 = sum3 = splat(0)
        for column in range(0, width, LANES):
            tile = load(cell.outputs, start + column)
            sum0 = fma(tile, load(inputs, starts[0] + column), sum0)
            sum1 = fma(tile, load(inputs, starts[1] + column), sum1)
            sum2 = fma(tile, load(inputs, starts[2] + column), sum2)
            sum3 = fma(tile, load(inputs, starts[3] + column), sum3)
        store_totals(scores, shared.first + k * shared.stride, sum0, sum1, sum2, sum3)


@inlined
def move_four(cell: Cell, centres: Own, contexts: Own, pulls: bool, shared: Shared, steps: np.ndarray) -> None:
    """Move each centre and its context towards each other if `pulls`, and then all four with each shared row in turn.

    The contexts' steps come one stride before the first shared row's.
    """
    inputs, outputs, width, starts = cell.inputs, cell.outputs, cell.width, _starts(centres.places, cell.width)
    # Storing a centre from its registers would undo any other change to its row. Then its change is added instead.
    adds = _has_twins(centres.places) or inputs.ctypes.data == outputs.ctypes.data
    for place in centres.places:
        adds |= is_frozen(cell.frozen_inputs, place)

    for column in range(0, width, LANES):
        _fetch(inputs, centres.next_places, width, column)
        a, b = load(inputs, starts[0] + column), load(inputs, starts[1] + column)
        c, d = load(inputs, starts[2] + column), load(inputs, starts[3] + column)
        if adds:
            _store_four(cell.before, (0, LANES, 2 * LANES, 3 * LANES), 0, a, b, c, d)
        if pulls:
            _fetch(outputs, contexts.next_places, width, column)
            at = shared.first - shared.stride
            a = _pull(cell, a, contexts.places[0], steps[u64(at)], column)
            b = _pull(cell, b, contexts.places[1], steps[u64(at + 1)], column)
            c = _pull(cell, c, contexts.places[2], steps[u64(at + 2)], column)
            d = _pull(cell, d, contexts.places[3], steps[u64(at + 3)], column)
        for k in range(shared.size):
            prefetch(outputs, shared.next_places[u64(k)] * width + column)
            place, at = shared.places[u64(k)], shared.first + k * shared.stride
            old = load(outputs, place * width + column)
            new, a = _exchange(old, old, a, steps[u64(at)])
            new, b = _exchange(new, old, b, steps[u64(at + 1)])
            new, c = _exchange(new, old, c, steps[u64(at + 2)])
            new, d = _exchange(new, old, d, steps[u64(at + 3)])
            if not is_frozen(cell.frozen_outputs, place):
                store(outputs, place * width + column, new)
        if adds:
            _add_change(cell, centres.places[0], column, a - load(cell.before, 0))
            _add_change(cell, centres.places[1], column, b - load(cell.before, LANES))
            _add_change(cell, centres.places[2], column, c - load(cell.before, 2 * LANES))
            _add_change(cell, centres.places[3], column, d - load(cell.before, 3 * LANES))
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
def _store_four(rows: np.ndarray, starts: Four, column: int, a: Tile, b: Tile, c: Tile, d: Tile) -> None:
    store(rows, starts[0] + column, a)
    store(rows, starts[1] + column, b)
    store(rows, starts[2] + column, c)
    store(rows, starts[3] + column, d)


@inlined
def _add_change(cell: Cell, centre: int, column: int, change: Tile) -> None:
    if not is_frozen(cell.frozen_inputs, centre):
        at = centre * cell.width + column
        store(cell.inputs, at, load(cell.inputs, at) + change)


@inlined
def _fetch(rows: np.ndarray, places: Four, width: int, column: int) -> None:
    for start in _starts(places, width):
        prefetch(rows, start + column)


@inlined
def _pull(cell: Cell, centre: Tile, context: int, step: float, column: int) -> Tile:
    old = load(cell.outputs, context * cell.width + column)
    new, centre = _exchange(old, old, centre, step)
    if not is_frozen(cell.frozen_outputs, context):
        store(cell.outputs, context * cell.width + column, new)
    return centre


@inlined
def _exchange(new: Tile, old: Tile, centre: Tile, step: float) -> tuple[Tile, Tile]:
    """Each moves by the other as it was. By the moved one, rows would grow with every use."""
    return fma(splat(step), centre, new), fma(splat(step), old, centre)
