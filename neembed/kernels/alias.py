"""Walker's alias method: a draw by weight in constant time, from a table of 8 bytes an item."""

import numpy as np

from neembed.kernels.jit import inlined, kernel
from neembed.kernels.streams import u64

_ALWAYS = 2.0**32


def alias_tables(weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """One table for each run of weights between offsets, as rows of (chance to stay, in 2**-32; other item)."""
    table = np.empty((len(weights), 2), np.uint32)
    longest = int(np.diff(offsets).max(initial=0))
    _fill_tables(weights, offsets, table, np.empty(longest), np.empty(longest, np.int64))
    return table


@kernel
def _fill_tables(
    weights: np.ndarray, offsets: np.ndarray, table: np.ndarray, shares: np.ndarray, waiting: np.ndarray
) -> None:
    for run in range(len(offsets) - 1):
        start, size = offsets[run], offsets[run + 1] - offsets[run]
        largest = total = 0.0
        for item in range(size):
            largest = max(largest, weights[start + item])
        for item in range(size):  # relative to the largest, the sum can neither overflow nor vanish
            shares[item] = weights[start + item] / largest if largest > 0 else 1.0
            total += shares[item]

        light, heavy = 0, size  # two stacks, from either end of `waiting`
        for item in range(size):
            table[start + item, 0], table[start + item, 1] = 0, item
            shares[item] *= size / total
            if shares[item] < 1:
                waiting[light] = item
                light += 1
            else:
                heavy -= 1
                waiting[heavy] = item
        while light > 0 and heavy < size:
            item, donor = waiting[light - 1], waiting[heavy]
            table[start + item, 0], table[start + item, 1] = np.uint32(shares[item] * _ALWAYS), donor
            shares[donor] -= 1 - shares[item]
            if shares[donor] < 1:
                waiting[light - 1] = donor
                shares[donor] = max(shares[donor], 0.0)
                heavy += 1
            else:
                light -= 1


@inlined
def draw_alias(table: np.ndarray, start: int, size: int, bits: np.uint64) -> np.int64:
    """An item of the table that spans start:start + size, counted from `start`."""
    low = (bits & u64(0xFFFFFFFF)) * u64(size)
    scaled = (bits >> u64(32)) * u64(size) + (low >> u64(32))  # the slot, then 32 bits of what is left over
    slot = scaled >> u64(32)
    # All ones to stay. A comparison would become a branch, which cannot be predicted.
    stays = u64((np.int64(scaled & u64(0xFFFFFFFF)) - np.int64(table[u64(start) + slot, 0])) >> 32)
    other = u64(table[u64(start) + slot, 1])
    return np.int64(other ^ ((other ^ slot) & stays))
