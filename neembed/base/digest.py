"""Fingerprints of data."""

import hashlib

import numpy as np
import pyarrow as pa


def digest(*arrays: np.ndarray | pa.Array | None) -> str:
    """A hash of the values, whichever way they lie in memory. Arrow arrays hold numbers or large strings."""
    result = hashlib.sha256()
    for array in arrays:
        if isinstance(array, pa.LargeStringArray) and len(array):
            offsets = np.frombuffer(array.buffers()[1], np.int64, len(array) + 1, 8 * array.offset)
            result.update(digest(np.diff(offsets)).encode())
            result.update(array.buffers()[2][offsets[0] : offsets[-1]])
        elif array is not None and len(array):
            values = np.ascontiguousarray(array)
            result.update(f"{values.dtype.str}{values.shape}".encode())
            result.update(values.data)
    return result.hexdigest()
