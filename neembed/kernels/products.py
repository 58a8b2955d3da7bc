"""Dense products whose sums have one order on every CPU, which those of BLAS have not.

A matrix that is a right factor is stored in panels: its columns cut into strips, each contiguous, so that one stays in
the cache while four rows at a time pass by it.
"""

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.streams import u64
from neembed.kernels.tiles import STRIP_LANES, Tile, fma, load_like, splat_like, store, zero_rows, zero_strip

_ROWS = 64  # that are worked on together
_TERMS = 128  # of a Gram matrix, that are added in float32
_LANES = 8  # partial sums of a squared length


def in_panels(matrix: np.ndarray) -> np.ndarray:
    """Padded with zeros, in the shape (panels, rows, strip). It is for this CPU only."""
    count = -(-matrix.shape[1] // STRIP_LANES)
    panels = zero_rows(count * len(matrix), STRIP_LANES).reshape(count, len(matrix), STRIP_LANES)
    for index, panel in enumerate(panels):
        strip = matrix[:, index * STRIP_LANES : (index + 1) * STRIP_LANES]
        panel[:, : strip.shape[1]] = strip
    return panels


@inlined
def four_rows(left: tuple, right: tuple, out: tuple, terms: int, zero: Tile) -> None:
    """Four rows of a product, each as wide as `zero`. A matrix is its array, its first place, and its rows' distance.

    `left` also has the distance of its columns, so it may be a transpose.
    """
    (lefts, first, across, along), (rights, start, step), (outs, to, stride) = left, right, out
    a = b = c = d = zero
    for k in range(terms):
        strip, at = load_like(rights, start + k * step, zero), first + k * along
        a = fma(splat_like(lefts.flat[u64(at)], zero), strip, a)
        b = fma(splat_like(lefts.flat[u64(at + across)], zero), strip, b)
        c = fma(splat_like(lefts.flat[u64(at + 2 * across)], zero), strip, c)
        d = fma(splat_like(lefts.flat[u64(at + 3 * across)], zero), strip, d)
    store(outs, to, a)
    store(outs, to + stride, b)
    store(outs, to + 2 * stride, c)
    store(outs, to + 3 * stride, d)


@inlined
def _direction(row: np.ndarray, centre: np.ndarray, out: np.ndarray, squares: np.ndarray) -> None:
    """row - centre at unit length, or zeros. In float64 no float32 overflows or vanishes when squared."""
    whole, total = len(row) // _LANES * _LANES, 0.0
    for lane in range(_LANES):
        squares[lane] = 0
    for start in range(0, whole, _LANES):
        for lane in range(_LANES):
            squares[lane] += (row[u64(start + lane)] - centre[u64(start + lane)]) ** 2
    for column in range(whole, len(row)):
        total += (row[column] - centre[column]) ** 2
    for lane in range(_LANES):
        total += squares[lane]
    scale = 1 / np.sqrt(total) if total > 0 else 0.0
    for column in range(len(row)):
        out[column] = (row[column] - centre[column]) * scale


def directions_from(centre: np.ndarray, rows: np.ndarray) -> np.ndarray:
    directions = np.empty_like(rows)
    _write_directions(rows, centre, directions)
    return directions


@kernel
def _write_directions(rows: np.ndarray, centre: np.ndarray, out: np.ndarray) -> None:
    squares = np.empty(_LANES)
    for row in range(len(rows)):
        _direction(rows[row], centre, out[row], squares)


@kernel
def centre_into_panels(rows: np.ndarray, first: int, count: int, mean: np.ndarray, panels: np.ndarray) -> None:
    """Write a run of rows, less the mean, where `in_panels` would."""
    whole = rows.shape[1] // STRIP_LANES
    for row in range(first, min(first + count, len(rows))):
        for panel in range(whole):
            strip = load_like(rows, row * rows.shape[1] + panel * STRIP_LANES, zero_strip())
            store(panels, (panel * len(rows) + row) * STRIP_LANES, strip - load_like(mean, panel * STRIP_LANES, strip))
        for column in range(whole * STRIP_LANES, len(panels) * STRIP_LANES):
            panels[whole, row, column % STRIP_LANES] = rows[row, column] - mean[column] if column < len(mean) else 0


@kernel
def column_sums(rows: np.ndarray, sums: np.ndarray) -> None:
    for row in rows:
        for column in range(len(row)):
            sums[column] += row[column]


@kernel
def project(
    rows: np.ndarray, centre: np.ndarray, panels: np.ndarray, bias: np.ndarray, adds: bool, out: np.ndarray
) -> None:
    """Set each row of `out` to bias + (the row's direction from the centre) @ matrix, or add the product to it.

    `out` may be `rows`.
    """
    width = rows.shape[1]
    directions, squares = np.zeros(_ROWS * width, np.float32), np.empty(_LANES)
    products = np.empty((_ROWS, len(panels) * STRIP_LANES), np.float32)
    for first in range(0, len(rows), _ROWS):
        count = min(_ROWS, len(rows) - first)
        for row in range(count):
            _direction(rows[first + row], centre, directions[row * width : (row + 1) * width], squares)
        for panel in range(len(panels)):
            right = panels, panel * width * STRIP_LANES, STRIP_LANES
            for row in range(0, count, 4):
                to = products, row * products.shape[1] + panel * STRIP_LANES, products.shape[1]
                four_rows((directions, row * width, width, 1), right, to, width, zero_strip())
        for row in range(count):
            own, product = out[first + row], products[row]
            if adds:
                for column in range(len(own)):
                    own[column] += product[column]
            else:
                for column in range(len(own)):
                    own[column] = bias[column] + product[column]


@kernel
def add_gram_columns(panels: np.ndarray, panel: int, gram: np.ndarray) -> None:
    """Add to `gram`, a float64 strip, the products of one panel's columns with those of the panels up to it."""
    flat, count, four = panels.reshape(-1), panels.shape[1], np.empty(4 * STRIP_LANES, np.float32)
    sums = gram.reshape(-1)
    for first in range(0, count, _TERMS):
        start, terms = (panel * count + first) * STRIP_LANES, min(_TERMS, count - first)
        for column in range(0, (panel + 1) * STRIP_LANES, 4):
            left = (column // STRIP_LANES * count + first) * STRIP_LANES + column % STRIP_LANES
            to = four, 0, STRIP_LANES
            four_rows((flat, left, 1, STRIP_LANES), (flat, start, STRIP_LANES), to, terms, zero_strip())
            for at in range(4 * STRIP_LANES):
                sums[u64(column * STRIP_LANES + at)] += four[at]
