"""One worker's blocks of a table. A position is a row's place in the whole table."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from neembed.runtime import Peers


class Block(NamedTuple):
    rows: np.ndarray  # float32; may be padded with more columns than the table has
    trained: np.ndarray  # a flag for each row


class TableShard:
    """`members` has the positions of each block's rows. A shard with all the rows, in order, has one range."""

    def __init__(self, peers: Peers, dim: int, members: dict[int, Any], blocks: dict[int, Block]) -> None:
        self.threads, self.dim, self.members, self.blocks = peers.threads, dim, members, blocks

    @classmethod
    def zeros(cls, peers: Peers, dim: int, positions: np.ndarray | range) -> "TableShard":
        """One block. It takes no memory until it is written."""
        block = Block(np.zeros((len(positions), dim), np.float32), np.zeros(len(positions), np.bool_))
        return cls(peers, dim, {0: positions}, {0: block})

    @property
    def block(self) -> Block:
        """The only one, whose rows are those at `positions`. Only a table that is being trained has more."""
        (block,) = self.blocks.values()
        return block

    @cached_property
    def _index(self) -> tuple[Any, np.ndarray | None]:
        """The positions in order and, unless they came so, the place of each among the blocks laid end to end."""
        held, *more = self.members.values()
        if isinstance(held, range):
            return held, None
        held = np.concatenate([held, *more], dtype=np.int64)
        order = None if np.all(held[:-1] < held[1:]) else np.argsort(held)
        return held if order is None else held[order], order

    @property
    def positions(self) -> np.ndarray | range:
        """Of all the rows here, ascending."""
        return self._index[0]

    def _locate(self, positions: np.ndarray) -> Iterator[tuple[int, Any, np.ndarray]]:
        """For each block that has some of the positions: its number, which of them, and their rows in it."""
        (held, order), numbers = self._index, list(self.members)
        places = positions if isinstance(held, range) else np.searchsorted(held, positions)
        assert isinstance(held, range) or np.array_equal(held[places], positions), "some rows are another shard's"
        places = places if order is None else order[places]
        if len(numbers) == 1:
            yield numbers[0], slice(None), places
            return
        starts = np.cumsum([0, *map(len, self.members.values())])
        homes = np.searchsorted(starts, places, side="right") - 1
        for home in np.unique(homes):
            yield numbers[home], homes == home, places[homes == home] - starts[home]

    def take(self, positions: np.ndarray) -> np.ndarray:
        """A copy of some rows."""
        rows = np.empty((len(positions), self.dim), np.float32)
        for number, which, places in self._locate(positions):
            found = self.blocks[number].rows.take(places, axis=0)[:, : self.dim]
            if len(found) == len(rows):
                return found
            rows[which] = found
        return rows

    def put(self, positions: np.ndarray, values: np.ndarray, trained: np.ndarray, first_column: int = 0) -> None:
        """Fill some columns. A row is trained if any of its columns are."""
        for number, which, places in self._locate(positions):
            self.blocks[number].rows[places, first_column : first_column + values.shape[1]] = values[which]
            self.blocks[number].trained[places] |= trained[which]

    def add(self, positions: np.ndarray, deltas: np.ndarray) -> None:
        """The positions must be distinct."""
        for number, which, places in self._locate(positions):
            if not (block := self.blocks[number]).rows.flags.writeable:
                block = self.blocks[number] = Block(block.rows.copy(), block.trained)
            block.rows[places, : self.dim] += deltas[which]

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
            ((_, _, places),) = self._locate(positions)
            if len(positions := positions[self.block.trained[places]]):
                yield positions


def as_array(positions: np.ndarray | range) -> np.ndarray:
    return np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions


def plain(array: np.ndarray) -> np.ndarray:
    """Contiguous, aligned and writable, which an array that came over the network need not be."""
    return np.require(array, requirements=("C", "A", "W"))
