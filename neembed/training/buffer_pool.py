"""Memory for the output blocks that pass through a shard."""

import numpy as np

from neembed.kernels.tiles import aligned, zero_rows


class BufferPool:
    """Places of one size in one array, each used again once its block has left.

    A new array for every block that arrives would cost page faults, and be too small for huge pages.
    """

    def __init__(self, count: int, rows: int, width: int) -> None:
        places = np.split(zero_rows(count * rows, width), count)
        self._by_address = {place.ctypes.data: place for place in places if rows}
        self._free = places[::-1]  # a stack, so that places which are never needed take no memory

    def first_use(self, rows: int) -> np.ndarray:
        """Rows of zeros, for a block that starts here."""
        return self._free.pop()[:rows]

    def copy_in(self, rows: np.ndarray) -> np.ndarray:
        if not self._free:
            return aligned(rows, copy=True)
        place = self._free.pop()[: len(rows)]
        place[:] = rows
        return place

    def release(self, rows: np.ndarray) -> None:
        if (place := self._by_address.get(rows.ctypes.data)) is not None:
            self._free.append(place)
