"""Dense products whose sums have one order on every CPU, which those of BLAS have not.

A matrix that is a right factor is stored in panels: its columns cut into strips, each contiguous, so that one stays in
the cache while four rows at a time pass by it.
"""

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.streams import u64
from neembed.kernels.tiles import STRIP_LANES, fma, load_like, splat_like, store, zero_rows, zero_strip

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
def four_by_strip(
    left: np.ndarray, strides: tuple[int, int, int], right: np.ndarray, start: int, terms: int, out: np.ndarray
) -> None:
    """out[j] is the sum over k of left[first + j * across + k * along] times strip k of `right` from `start` on."""
    first, across, along = strides
    a = b = c = d = zero_strip()
    for k in range(terms):
        strip, at = load_like(right, start + k * STRIP_LANES, a), first + k * along
        a = fma(splat_like(left[u64(at)], a), strip, a)
        b = fma(splat_like(left[u64(at + across)], a), strip, b)
        c = fma(splat_like(left[u64(at + 2 * across)], a), strip, c)
        d = fma(splat_like(left[u64(at + 3 * across)], a), strip, d)
    store(out, 0, a)
    store(out, STRIP_LANES, b)
    store(out, 2 * STRIP_LANES, c)
    store(out, 3 * STRIP_LANES, d)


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
    four = np.empty(4 * STRIP_LANES, np.float32)
    for first in range(0, len(rows), _ROWS):
        count = min(_ROWS, len(rows) - first)
        for row in range(count):
            _direction(rows[first + row], centre, directions[row * width : (row + 1) * width], squares)
        for panel in range(len(panels)):
            for row in range(0, count, 4):
                four_by_strip(directions, (row * width, width, 1), panels, panel * width * STRIP_LANES, width, four)
                for lane in range(4):
                    at = (row + lane) * products.shape[1] + panel * STRIP_LANES
                    store(products, at, load_like(four, lane * STRIP_LANES, zero_strip()))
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
            four_by_strip(flat, (left, 1, STRIP_LANES), flat, start, terms, four)
            for at in range(4 * STRIP_LANES):
                sums[u64(column * STRIP_LANES + at)] += four[at]
