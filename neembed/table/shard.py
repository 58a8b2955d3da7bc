"""One worker's rows of a table. A position is a row's place in the whole table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neembed.runtime import Peers


class Block(NamedTuple):
    rows: np.ndarray  # float32
    trained: np.ndarray  # a flag for each row


class TableShard:
    """`block` has the rows at `positions`, which ascend. A shard with all the rows has a range."""

    def __init__(self, peers: Peers, positions: np.ndarray | range, block: Block) -> None:
        self.threads, self.positions, self.block, self.dim = peers.threads, positions, block, block.rows.shape[1]

    @classmethod
    def zeros(cls, peers: Peers, dim: int, positions: np.ndarray | range) -> "TableShard":
        """It takes no memory until it is written."""
        rows = np.zeros((len(positions), dim), np.float32)
        return cls(peers, positions, Block(rows, np.zeros(len(positions), np.bool_)))

    def _places(self, positions: np.ndarray) -> np.ndarray:
        if isinstance(self.positions, range):
            return positions
        places = np.searchsorted(self.positions, positions)
        assert np.array_equal(self.positions[places], positions), "some rows are another shard's"
        return places

    def take(self, positions: np.ndarray) -> np.ndarray:
        """A copy of some rows."""
        return self.block.rows.take(self._places(positions), axis=0)

    def put(self, positions: np.ndarray, values: np.ndarray, trained: np.ndarray) -> None:
        places = self._places(positions)
        self.block.rows[places, : values.shape[1]] = values
        self.block.trained[places] |= trained

    def add(self, positions: np.ndarray, deltas: np.ndarray) -> None:
        """The positions must be distinct."""
        if not self.block.rows.flags.writeable:
            self.block = Block(self.block.rows.copy(), self.block.trained)
        self.block.rows[self._places(positions)] += deltas

    def between(self, start: int, stop: int) -> tuple[np.ndarray | range, np.ndarray]:
        """The positions in a range that are held here, and a view of their rows."""
        held = self.positions
        run = slice(start, stop) if isinstance(held, range) else slice(*np.searchsorted(held, [start, stop]))
        return held[run], self.block.rows[run]

    def trained_positions(self, among: np.ndarray | range | None, step: int) -> Iterator[np.ndarray]:
        """Those of the trained rows held here, ascending, up to `step` at a time. `among` is ascending."""
        held = self.positions
        if among is not None and isinstance(held, range):
            held = among
        elif isinstance(among, range):
            held = self.between(among.start, among.stop)[0]
        elif among is not None:
            held = np.intersect1d(held, among, assume_unique=True)
        for start in range(0, len(held), step):
            positions = as_array(held[start : start + step])
            if len(positions := positions[self.block.trained[self._places(positions)]]):
                yield positions


def as_array(positions: np.ndarray | range) -> np.ndarray:
    return np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions


def plain(array: np.ndarray) -> np.ndarray:
    """Contiguous, aligned and writable, which an array that came over the network need not be."""
    return np.require(array, requirements=("C", "A", "W"))
