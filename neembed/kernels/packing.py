"""Pairs in about two bytes each, by Elias and Fano's code. Within a cell, their centres must ascend.

A pair's field has its context's place, and the `low` last bits of its centre's. The centre's other bits say how many
zeros come before the pair's own one in `marks`, where each cell has `span` zeros.
"""

import numpy as np

from neembed.kernels.jit import kernel
from neembed.kernels.streams import u64


@kernel
def sort_windows(windows: np.ndarray, bounds: np.ndarray, origins: np.ndarray, rows: int, result: np.ndarray) -> None:
    """Windows as `count_pairs` takes them, by their centres' places, and with positions that count from the start."""
    cursors = np.zeros(rows + 1, np.int64)
    for row in range(bounds[0], bounds[-1]):
        cursors[u64(windows[u64(row), 0] + 1)] += 1
    for place in range(rows):
        cursors[place + 1] += cursors[place]
    for part in range(len(bounds) - 1):
        for row in range(u64(bounds[part]), u64(bounds[part + 1])):
            centre, origin = windows[row, 0], origins[part]
            to = u64(cursors[u64(centre)])
            cursors[u64(centre)] += 1
            result[to, 0], result[to, 1], result[to, 2] = centre, windows[row, 1] + origin, windows[row, 2] + origin
            result[to, 3] = windows[row, 3] + origin if windows[row, 3] >= 0 else -1


@kernel
def pack_pairs(
    pairs: np.ndarray, bounds: np.ndarray, low: int, width: int, span: int, fields: np.ndarray, marks: np.ndarray
) -> None:
    """Cell j has pairs[bounds[j]:bounds[j + 1]]. The two arrays of words arrive as zeros, with one to spare."""
    for cell in range(len(bounds) - 1):
        for at in range(bounds[cell], bounds[cell + 1]):
            centre, context = pairs[u64(at), 0], pairs[u64(at), 1]
            bit = at + cell * span + (centre >> low)
            marks[u64(bit >> 6)] |= u64(1) << u64(bit & 63)
            field, word, shift = u64(context << low | centre & (1 << low) - 1), u64(at * width >> 6), at * width & 63
            fields[word] |= field << u64(shift)
            fields[word + u64(1)] = field >> u64(1) >> u64(63 - shift)


@kernel
def unpack_pairs(
    first: int, cell: int, low: int, width: int, span: int, fields: np.ndarray, marks: np.ndarray, pairs: np.ndarray
) -> None:
    """Fill `pairs` with those of a cell, of which the first had the index `first`."""
    start, done = first + cell * span, np.int64(0)
    bit = start
    while done < len(pairs):  # with no branch on the bits, which could not be predicted
        pairs[u64(done), 0] = bit - start - done
        done += np.int64(marks[u64(bit >> 6)] >> u64(bit & 63) & u64(1))
        bit += 1
    for at in range(len(pairs)):
        word, shift = u64((first + at) * width >> 6), (first + at) * width & 63
        field = np.int64(fields[word] >> u64(shift) | fields[word + u64(1)] << u64(1) << u64(63 - shift))
        pairs[at, 0] = pairs[at, 0] << low | field & (1 << low) - 1
        pairs[at, 1] = (field & (1 << width) - 1) >> low
