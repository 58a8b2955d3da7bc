"""Passes over whole rows and arrays."""

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.streams import random_bits, u64


@inlined
def is_frozen(flags: np.ndarray | None, row: int) -> bool:
    """There may be flags for only the first rows. With None, the test is compiled away."""
    if flags is None:
        return False
    return 0 <= row < len(flags) and flags[u64(row)]


@kernel
def scale_to_unit_length(rows: np.ndarray, trained: np.ndarray, frozen: np.ndarray | None) -> None:
    """Untrained rows become zero, and frozen ones stay as they are."""
    for row in range(len(rows)):
        if is_frozen(frozen, row):
            continue
        square = 0.0
        for column in range(rows.shape[1]):
            square += np.float64(rows[row, column]) * rows[row, column]
        scale = 1 / np.sqrt(square) if trained[row] and square > 0 else 0.0
        for column in range(rows.shape[1]):
            rows[row, column] *= scale


@kernel
def hash_by_position(values: np.ndarray, first: int) -> np.uint64:
    """A hash whose sum over the pieces of an array, modulo 2**64, is the same wherever the array is cut."""
    total = u64(0)
    for at in range(len(values)):
        total += random_bits(random_bits(u64(0), first + at), values[at])
    return total
