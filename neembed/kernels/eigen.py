"""The symmetric eigenproblem, with the same bits on every CPU, which LAPACK does not give.

Householder reflections make the matrix tridiagonal, and implicit QR steps with Wilkinson's shift make that diagonal.
The rotations are only recorded, and then applied backwards to the few vectors that are wanted. Every long loop adds one
row to another, so it is vectorised without reordering a sum.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.streams import u64

_EPSILON = 2.0**-40  # of the largest entry, below which a coupling counts as none: the data are float32
_STEPS_PER_VALUE = 6  # at most, on average; fewer than 2 are usual
_STRIP = 64  # vectors that a thread transforms at once
_ALIGNED = 32  # columns: loops of whole multiples have no slow remainder


def _in_turn(function: Callable, items: list) -> list:
    return list(map(function, items))


def top_eigenpairs(
    matrix: np.ndarray, count: int, for_each: Callable[[Callable, list], object] = _in_turn
) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues, falling, and their vectors as columns. Each vector's largest entry is positive."""
    size, scale = len(matrix), np.abs(matrix).max() or 1.0
    reflections, diagonal, couplings = matrix / scale, np.empty(size), np.zeros(size)
    _tridiagonalize(reflections, diagonal, couplings)
    rotations = np.empty((_STEPS_PER_VALUE * size * size, 3))  # what is never written takes no memory
    if (used := _diagonalize(diagonal, couplings, rotations)) < 0:
        raise ArithmeticError("The eigenvalues did not converge.")
    order = np.argsort(-diagonal, kind="stable")[:count]
    vectors = np.zeros((size, count))
    vectors[order, np.arange(count)] = 1
    strips = [vectors[:, first : first + _STRIP].copy() for first in range(0, count, _STRIP)]
    for_each(partial(_transform_back, rotations[:used], reflections), strips)
    vectors = np.hstack(strips)
    return diagonal[order] * scale, vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])


@inlined
def _add_multiple(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for at in range(len(target)):
        target[at] += factor * source[at]


@inlined
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@kernel
def _tridiagonalize(matrix: np.ndarray, diagonal: np.ndarray, couplings: np.ndarray) -> None:
    """Row k is left with v beyond its diagonal, where I - v v' is the k-th reflection.

    A reflection subtracts v w' + w v'. That waits for the next one's pass, so the matrix is read only once for each.
    """
    size = len(matrix)
    v, w, last_v, last_w = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    for k in range(size):
        _reflect_row(matrix[k], k, k, last_v, last_w, 0.0, w)
        diagonal[k], own = matrix[k, k], matrix[k, k + 1 :]
        length, factor = np.sqrt(_dot(own, own)), 0.0
        if length >= _EPSILON:
            couplings[k] = -length if own[0] > 0 else length
            factor = 1 / np.sqrt(length * (length + abs(own[0])))
            own[0] -= couplings[k]
        for at in range(k + 1, size):
            v[at] = matrix[k, at] = matrix[k, at] * factor
            w[at] = 0
        first = (k + 1) // _ALIGNED * _ALIGNED  # the columns before k + 1 are of no more use
        for row in range(k + 1, size):
            _reflect_row(matrix[row], row, first, last_v, last_w, v[row], w)
        _add_multiple(w[k + 1 :], -_dot(v[k + 1 :], w[k + 1 :]) / 2, v[k + 1 :])
        for at in range(size):
            last_v[at], last_w[at] = (v[at], w[at]) if at > k else (0.0, 0.0)


@inlined
def _reflect_row(
    own: np.ndarray, row: int, first: int, v: np.ndarray, w: np.ndarray, factor: float, sums: np.ndarray
) -> None:
    """From a column on, apply a reflection to a row, and add a multiple of the result to `sums`."""
    by_v, by_w = v[row], w[row]
    for at in range(u64(first), u64(len(own))):
        own[at] = entry = own[at] - (by_v * w[at] + by_w * v[at])
        sums[at] += factor * entry


@kernel
def _diagonalize(diagonal: np.ndarray, couplings: np.ndarray, rotations: np.ndarray) -> int:
    """Records each rotation of rows k and k + 1 as (k, cosine, sine). Returns their number, or -1 if too many."""
    used, last = 0, len(diagonal) - 1
    while last > 0:
        first = last
        while first > 0 and abs(couplings[first - 1]) > _EPSILON:
            first -= 1
        if first == last:
            last -= 1
            continue
        if used + last - first > len(rotations):
            return -1
        gap, coupling = (diagonal[last - 1] - diagonal[last]) / 2, couplings[last - 1]
        root = np.sqrt(gap * gap + coupling * coupling)
        shift = diagonal[last] - coupling * coupling / (gap + (root if gap >= 0 else -root))
        x, bulge = diagonal[first] - shift, couplings[first]
        for k in range(first, last):
            length = np.sqrt(x * x + bulge * bulge)
            cos, sin = (x / length, bulge / length) if length > 0 else (1.0, 0.0)
            if k > first:
                couplings[k - 1] = length
            gap, coupling = diagonal[k + 1] - diagonal[k], couplings[k]
            moved = sin * (sin * gap + 2 * cos * coupling)
            diagonal[k], diagonal[k + 1] = diagonal[k] + moved, diagonal[k + 1] - moved
            x = couplings[k] = cos * sin * gap + (cos * cos - sin * sin) * coupling
            if k + 1 < last:
                bulge, couplings[k + 1] = sin * couplings[k + 1], cos * couplings[k + 1]
            rotations[used, 0], rotations[used, 1], rotations[used, 2] = k, cos, sin
            used += 1
    return used


@kernel
def _transform_back(rotations: np.ndarray, reflections: np.ndarray, vectors: np.ndarray) -> None:
    for index in range(len(rotations) - 1, -1, -1):
        k, cos, sin = int(rotations[index, 0]), rotations[index, 1], rotations[index, 2]
        upper, lower = vectors[k], vectors[k + 1]
        for at in range(len(upper)):
            upper[at], lower[at] = cos * upper[at] - sin * lower[at], sin * upper[at] + cos * lower[at]
    along = np.empty(vectors.shape[1])
    for k in range(len(vectors) - 2, -1, -1):
        along[:] = 0
        for row in range(k + 1, len(vectors)):
            _add_multiple(along, reflections[k, row], vectors[row])
        for row in range(k + 1, len(vectors)):
            _add_multiple(vectors[row], -reflections[k, row], along)
