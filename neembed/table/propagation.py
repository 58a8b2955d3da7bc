"""The mean of each row's neighbours, and of all rows. Their bits depend on neither blocks, shards nor threads."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from neembed.base.threads import Pool
from neembed.kernels.propagation import add_neighbours, list_neighbours
from neembed.runtime import Peers
from neembed.table.shard import TableShard, plain
from neembed.table.table import Table

Reader = Callable[[int, int], np.ndarray]

_RUN_BYTES = 2**26  # that a shard reads at least at once. Each run costs it a pass over its own rows' cursors.
_PIECE_FLOATS = 2**18


class Propagator:
    """Who each row's neighbours are, held beside the shards of a table and of all that are made `zeros_like` it.

    `arcs` is a graph as (offsets, targets, weights or None), and `positions` has each node's row, or -1 to leave it
    out. A row with no neighbour is its own.
    """

    def __init__(self, table: Table, arcs: tuple[np.ndarray, np.ndarray, Any], positions: np.ndarray) -> None:
        nodes = np.full(len(table), -1, np.int32)
        nodes[positions[positions >= 0]] = np.flatnonzero(positions >= 0)
        workers, degrees = table.group.workers, np.diff(arcs[0])

        def lists_of(shard: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            own = np.flatnonzero(table.owners == shard)
            room, offsets = (
                int(np.where(nodes[own] < 0, 1, np.maximum(degrees[nodes[own]], 1)).sum()),
                np.zeros(len(own) + 1, np.int64),
            )
            neighbours, shares = np.empty(room, np.int32), np.empty(room, np.float32)
            list_neighbours(*arcs, positions, own, nodes[own], offsets[1:], neighbours, shares)
            return offsets, neighbours[: offsets[-1]], shares[: offsets[-1]]

        self._group = table.group.runtime().start(_NeighbourLists, workers, map(lists_of, range(len(workers))))

    def mean_of_neighbours(self, source: Table, result: Table, lazy: bool = False) -> None:
        """Overwrite `result`, which must be another table. A `lazy` mean is halfway from the row to that mean."""
        own = source.group.colocated() if lazy else None
        self._group.map(_NeighbourLists.average, source.reader(), len(source), own, result.group.colocated())

    def close(self) -> None:
        self._group.close()


class _NeighbourLists:
    def __init__(self, _peers: Peers, offsets: np.ndarray, neighbours: np.ndarray, shares: np.ndarray) -> None:
        # Integer ids and their spellings have different orders, so a row's neighbours may need sorting.
        starts = offsets.astype(np.int32) if len(shares) < 2**31 else offsets
        lists = csr_array((plain(shares), plain(neighbours), starts), shape=(len(offsets) - 1, 2**31 - 1))
        lists.sort_indices()
        self._offsets, self._neighbours, self._shares = plain(offsets), lists.indices, lists.data

    def average(self, read: Reader, count: int, own: TableShard | None, result: TableShard) -> None:
        sums, cursors, ends = result.block.rows, self._offsets[:-1].copy(), self._offsets[1:]
        lists, scale = (self._neighbours, self._shares), 0.5 if own else 1.0
        # A shard that has every row reads a view. Any other holds a copy of each run.
        step = max(count if len(sums) == count else len(sums) // 4, _RUN_BYTES // (4 * result.dim), 1)
        with closing(Pool(result.threads)) as pool:
            marks = np.searchsorted(self._offsets, np.linspace(0, self._offsets[-1], 8 * pool.threads + 1))
            pieces = [slice(*bounds) for bounds in pairwise(np.unique(marks))]  # with about as many arcs each

            def add(piece: slice, run: np.ndarray, start: int) -> None:
                if start == 0:
                    sums[piece] = own.block.rows[piece] if own else 0
                    if own:
                        sums[piece] *= scale
                add_neighbours(cursors[piece], ends[piece], *lists, run, start, scale, sums[piece])

            for start in range(0, count, step):
                run = plain(read(start, min(start + step, count)))
                list(pool.map(add, pieces, [run] * len(pieces), [start] * len(pieces)))


def column_means(table: Table) -> np.ndarray:
    """Of the trained rows. They are added as integers, so in any order alike."""
    count = max(int(np.count_nonzero(table.trained)), 1)
    largest = np.max(table.group.map(_column_maxima), axis=0).astype(np.float64)
    units = np.ldexp(1.0, np.frexp(largest)[1] + count.bit_length() - 62)
    return np.sum(table.group.map(_column_sums, units), axis=0) * units / count


def _trained_pieces(shard: TableShard) -> Iterator[np.ndarray]:
    return map(shard.take, shard.trained_positions(None, max(1, _PIECE_FLOATS // shard.dim)))


def _column_maxima(shard: TableShard) -> np.ndarray:
    return reduce(np.maximum, (np.abs(rows).max(axis=0) for rows in _trained_pieces(shard)), np.zeros(shard.dim))


def _column_sums(shard: TableShard, units: np.ndarray) -> np.ndarray:
    sums = (np.rint(rows / units).astype(np.int64).sum(axis=0) for rows in _trained_pieces(shard))
    return sum(sums, np.zeros(shard.dim, np.int64))
