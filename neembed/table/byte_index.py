"""Exact search for one query at a time, which reads a quarter of the memory that a plain one does."""

import numpy as np

from neembed.base.pieces import runs
from neembed.kernels.nearest import PANEL, scan_bytes
from neembed.table.search import read_only

_ALL = np.empty(0, np.bool_)


class ByteIndex:
    """Some rows of a matrix whose last column is a bias, with a byte for each other number.

    The bytes only rule rows out, with room for their error, so it finds what `nearest` does by the dot product.
    """

    def __init__(self, rows: np.ndarray, positions: np.ndarray) -> None:
        # The likeliest come first, so that few of the others need a closer look.
        self._rows, self._positions = read_only(rows), positions[np.argsort(-rows[positions, -1], kind="stable")]
        count, dim = -(-len(positions) // PANEL), rows.shape[1] - 1
        self._panels, self._terms = np.empty((count, dim, PANEL), np.int8), np.empty((count, 3, PANEL), np.float32)
        filled = np.resize(self._positions, (count, PANEL))
        for run in runs(count, 16 * PANEL * dim):
            whole = rows[filled[run]]
            some, scales = whole[..., :-1], np.maximum(np.abs(whole[..., :-1]).max(axis=2) / 127, 1e-30)
            codes = np.rint(some / scales[..., None])
            rounding = 4 * (dim + 4) * np.finfo(np.float32).eps * (np.linalg.norm(whole, axis=2) + 1)
            errors = np.linalg.norm(some - codes * scales[..., None], axis=2) + rounding
            self._panels[run], self._terms[run] = codes.swapaxes(1, 2), np.stack([scales, errors, whole[..., -1]], 1)

    def best(
        self, vector: np.ndarray, own: int, excluded: np.ndarray, allowed: np.ndarray | None, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions and scores, best first. `vector` is one row, `excluded` ascends, and `allowed` flags positions."""
        k, allowed = max(1, min(k, len(self._positions))), _ALL if allowed is None else allowed
        arrays = self._rows, self._positions, self._panels, self._terms
        return scan_bytes(vector, own, excluded.astype(np.int64), allowed, k, *arrays)
