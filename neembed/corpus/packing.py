"""A large model's pairs, packed, so that an episode is four times as long in the same memory.

An episode is paired in slices. Within each, a cell's pairs are sorted by centre, which leaves little more than the
contexts to store. So training sweeps through a cell's centres once for each slice.
"""

import math
from typing import NamedTuple

import numpy as np

from neembed.base.memory import scratch
from neembed.kernels.packing import pack_pairs, unpack_pairs
from neembed.kernels.windows import mark_rows

_SLICES = 9
_MAX_SLICE_TOKENS = 2**28
_WORKING_BYTES = 28  # for each token of a slice: its code, its radius and its window


def count_slices(tokens: int) -> int:
    """An odd number, or the eight lanes of a batch, which lie evenly apart in a cell, would meet the same centres."""
    return max(_SLICES, tokens // _MAX_SLICE_TOKENS + 1) | 1


def packed_bytes(tokens_per_pair: float, block_rows: int, cell_pairs: float = math.inf) -> float:
    """Of a pair, with its share of the tokens. A cell with fewer pairs than rows needs more bits for its centres."""
    sparseness = int(_SLICES * block_rows / max(cell_pairs, 1)).bit_length()
    return (block_rows.bit_length() + 2 + sparseness) / 8 + tokens_per_pair * (4 + _WORKING_BYTES / _SLICES)


class PackedSlice(NamedTuple):
    bounds: list[int]
    code: tuple[int, int, int, np.ndarray, np.ndarray]  # as `kernels.packing` takes it

    @classmethod
    def of(cls, pairs: np.ndarray, bounds: np.ndarray, centre_rows: int, context_rows: int) -> "PackedSlice":
        cells = len(bounds) - 1
        low = max(0, (centre_rows * cells // max(len(pairs), 1)).bit_length() - 1)
        low = min(low, centre_rows.bit_length())
        width, span = low + max(1, (context_rows - 1).bit_length()), (centre_rows >> low) + 1
        fields, marks = (
            np.zeros(bits // 64 + 2, np.uint64) for bits in (len(pairs) * width, len(pairs) + cells * span)
        )
        pack_pairs(pairs, bounds, low, width, span, fields, marks)
        return cls(bounds.tolist(), (low, width, span, fields, marks))


class PackedCells:
    """One partition's pairs for an episode of one round."""

    def __init__(self, centre_rows: int, context_rows: int) -> None:
        self._slices, self._centres = list[PackedSlice](), np.zeros(centre_rows, np.bool_)
        self._context_rows = context_rows

    def add(self, pairs: np.ndarray, bounds: np.ndarray) -> None:
        mark_rows(pairs, 0, self._centres)
        self._slices.append(PackedSlice.of(pairs, bounds, len(self._centres), self._context_rows))

    def count_pairs(self) -> int:
        return sum(it.bounds[-1] for it in self._slices)

    def mark_centres(self, flags: np.ndarray) -> None:
        flags |= self._centres

    def cell(self, turn: int, slot: int) -> tuple[np.ndarray, int]:
        sizes = [it.bounds[slot + 1] - it.bounds[slot] for it in self._slices]
        pairs, at = scratch((sum(sizes), 2), np.int32), 0
        for (bounds, code), size in zip(self._slices, sizes, strict=True):
            unpack_pairs(bounds[slot], slot, *code, pairs[at : (at := at + size)])
        return pairs, len(pairs)
