"""The rows that one process holds. A position is a row's place in the whole embedding, which is in id order."""

from collections.abc import Iterator

import numpy as np


class Holding:
    def __init__(self, vectors: np.ndarray, trained: np.ndarray, positions: np.ndarray | None = None) -> None:
        """`positions` has one for each row, in any order. None means that these are all the rows, in order."""
        self.vectors, self.trained = vectors, trained
        self._rows = None if positions is None else np.argsort(positions)
        self._positions = None if positions is None else positions[self._rows].astype(np.int64)

    @classmethod
    def of_zeros(cls, positions: np.ndarray, dim: int) -> "Holding":
        """Zeros take no memory until they are written, so list the positions in the order in which they will be."""
        return cls(np.zeros((len(positions), dim), np.float32), np.zeros(len(positions), np.bool_), positions)

    def _rows_of(self, positions: np.ndarray) -> np.ndarray:
        if self._rows is None or self._positions is None:
            return positions
        return self._rows[np.searchsorted(self._positions, positions)]

    def take(self, positions: np.ndarray) -> np.ndarray:
        return self.vectors.take(self._rows_of(positions), axis=0)

    def put(self, positions: np.ndarray, values: np.ndarray, trained: np.ndarray, first_column: int = 0) -> None:
        """Fill some columns. A row is trained if any of its columns are."""
        rows = self._rows_of(positions)
        self.vectors[rows, first_column : first_column + values.shape[1]] = values
        self.trained[rows] |= trained

    def add(self, positions: np.ndarray, deltas: np.ndarray) -> None:
        """The positions must be distinct."""
        if not self.vectors.flags.writeable:
            self.vectors = self.vectors.copy()
        self.vectors[self._rows_of(positions)] += deltas

    def between(self, start: int, stop: int) -> np.ndarray:
        """The positions in a range that are held here."""
        if self._positions is None:
            return np.arange(start, min(stop, len(self.vectors)))
        return self._positions[slice(*np.searchsorted(self._positions, [start, stop]))]

    def candidates(self, among: np.ndarray | None, step: int) -> Iterator[np.ndarray]:
        """The positions of the trained rows held here, ascending, up to `step` at a time. `among` is ascending."""
        held = self._positions
        if among is not None:
            held = among if held is None else np.intersect1d(held, among, assume_unique=True)
        for start in range(0, len(self.vectors if held is None else held), step):
            positions = self.between(start, start + step) if held is None else held[start : start + step]
            if len(positions := positions[self.trained[self._rows_of(positions)]]):
                yield positions
