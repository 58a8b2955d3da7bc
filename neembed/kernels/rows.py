"""Passes over whole rows and arrays."""

import numpy as np

from neembed.kernels.jit import kernel
from neembed.kernels.streams import random_bits, u64


@kernel
def scale_to_unit_length(rows: np.ndarray, chosen: np.ndarray) -> None:
    """Rows that are not chosen become zero."""
    for row in range(len(rows)):
        square = 0.0
        for column in range(rows.shape[1]):
            square += np.float64(rows[row, column]) * rows[row, column]
        scale = 1 / np.sqrt(square) if chosen[row] and square > 0 else 0.0
        for column in range(rows.shape[1]):
            rows[row, column] *= scale


@kernel
def hash_by_position(values: np.ndarray, first: int) -> np.uint64:
    """A hash whose sum over the pieces of an array, modulo 2**64, is the same wherever the array is cut."""
    total = u64(0)
    for at in range(len(values)):
        total += random_bits(random_bits(u64(0), first + at), values[at])
    return total
