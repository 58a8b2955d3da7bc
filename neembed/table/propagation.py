"""The mean of each row's neighbours, and of all rows. Their bits depend on neither blocks, shards nor threads."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial, reduce
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

from neembed.base.threads import count_cores, for_each
from neembed.kernels.propagation import add_neighbours, list_neighbours
from neembed.runtime import Footprint, Peers
from neembed.table.shard import TableShard, as_array, plain
from neembed.table.table import Table

Reader = Callable[[int, int], np.ndarray]

_RUN_BYTES = 2**26  # that a shard reads at least at once. Each run costs it a pass over its own rows' cursors.
_PIECE_FLOATS = 2**18


class Neighbours(Protocol):
    """A graph that shards can be sent. Its nodes are numbered, and need not be the table's rows."""

    def each_row(self, nodes: np.ndarray) -> Iterator[tuple[slice, tuple[np.ndarray, np.ndarray, Any]]]:
        """Runs of the nodes, each with its arcs as (offsets, targets, weights or None)."""


class Propagator:
    """Who each row's neighbours are, held beside the shards of a table and of all that are made `zeros_like` it.

    `positions` has each node's row, or -1 to leave it out. A row with no neighbour is its own.
    """

    def __init__(self, table: Table, graph: Neighbours, degrees: np.ndarray, positions: np.ndarray) -> None:
        workers, kept = table.group.workers, positions >= 0
        rooms = np.bincount(table.owners[positions[kept]], degrees[kept], len(workers)).astype(np.int64)
        sizes = (8 * (rooms + 2 * np.bincount(table.owners, minlength=len(workers)))).tolist()
        with closing(table.group.runtime()) as runtime:
            footprint, what = Footprint(len(workers), max(sizes) * len(workers)), "The graph's lists of neighbours"
            runtime.place(footprint, what, len(workers))
            shared = table.group.colocated(), runtime.share(graph, workers), runtime.share(positions, workers)
            self._group = runtime.start(_NeighbourLists, workers, [(*shared, room) for room in rooms], sizes)

    def mean_of_neighbours(self, source: Table, result: Table, lazy: bool = False) -> None:
        """Overwrite `result`, which must be another table. A `lazy` mean is halfway from the row to that mean."""
        own = source.group.colocated() if lazy else None
        self._group.map(_NeighbourLists.average, source.reader(), len(source), own, result.group.colocated())

    def close(self) -> None:
        self._group.close()


class _NeighbourLists:
    def __init__(self, _peers: Peers, table: TableShard, graph: Neighbours, positions: np.ndarray, room: int) -> None:
        own, positions = as_array(table.positions), plain(positions)
        nodes = np.full(max(own.max(initial=0), positions.max()) + 2, -1, np.int32)
        nodes[positions] = np.arange(len(positions), dtype=np.int32)
        nodes, offsets = nodes[own], np.zeros(len(own) + 1, np.int64)
        neighbours, shares = np.empty(room + len(own), np.int32), np.empty(room + len(own), np.float32)

        in_graph, done = np.flatnonzero(nodes >= 0), 0
        for run, arcs in graph.each_row(nodes[in_graph]):
            stop = in_graph[run.stop - 1] + 1
            rows = own[done:stop], nodes[done:stop] >= 0, offsets[done : stop + 1]
            list_neighbours(*(it if it is None else plain(it) for it in arcs), positions, *rows, neighbours, shares)
            done = stop
        neighbours[offsets[done] :][: len(own) - done], shares[offsets[done] :][: len(own) - done] = own[done:], 1
        offsets[done:] = offsets[done] + np.arange(len(own) - done + 1)

        # Integer ids and their spellings have different orders, so a row's neighbours may need sorting.
        starts, count = offsets.astype(np.int32) if len(shares) < 2**31 else offsets, offsets[-1]
        lists = csr_array((shares[:count], neighbours[:count], starts), shape=(len(own), 2**31 - 1))
        lists.sort_indices()
        self._offsets, self._neighbours, self._shares = plain(offsets), lists.indices, lists.data

    def average(self, read: Reader, count: int, own: TableShard | None, result: TableShard) -> None:
        sums, cursors, ends = result.block.rows, self._offsets[:-1].copy(), self._offsets[1:]
        lists, scale = (self._neighbours, self._shares), 0.5 if own else 1.0
        # A shard that has every row reads a view. Any other holds a copy of each run.
        step = max(count if len(sums) == count else len(sums) // 4, _RUN_BYTES // (4 * result.dim), 1)
        shares = np.linspace(0, self._offsets[-1], 8 * (result.threads or count_cores()) + 1)
        pieces = [slice(*it) for it in pairwise(np.unique(self._offsets.searchsorted(shares)))]  # of about equal arcs

        def add(run: np.ndarray, start: int, piece: slice) -> None:
            if start == 0:
                sums[piece] = own.block.rows[piece] if own else 0
                if own:
                    sums[piece] *= scale
            add_neighbours(cursors[piece], ends[piece], *lists, run, start, scale, sums[piece])

        for start in range(0, count, step):
            for_each(partial(add, plain(read(start, min(start + step, count))), start), pieces, result.threads)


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
