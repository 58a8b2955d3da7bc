"""Whole-table arithmetic: the mean of each row's neighbours, and sums over all rows.

Both read a table in runs of ascending positions. So their bits depend on its rows alone, and not on its blocks, shards
or threads.
"""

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
from neembed.table.table import Table, slice_of

Reader = Callable[[int, int], np.ndarray]

_RUN_BYTES = 2**26  # that a shard reads at least at once. Each run costs it a pass over its own rows' cursors.
_SUM_FLOATS = 2**20  # in one term of a sum
_MAX_PARTIAL_SUMS = 64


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
            room, offsets = int(np.maximum(degrees[nodes[own]], 1).sum()), np.zeros(len(own) + 1, np.int64)
            neighbours, shares = np.empty(room, np.int32), np.empty(room, np.float32)
            list_neighbours(*arcs, positions, own, nodes[own], offsets[1:], neighbours, shares)
            return offsets, neighbours[: offsets[-1]], shares[: offsets[-1]]

        self._group = table.group.runtime().start(_NeighbourLists, workers, map(lists_of, range(len(workers))))

    def mean_of_neighbours(self, source: Table, result: Table) -> None:
        """Overwrite `result`, which must be another table."""
        self._group.map(_NeighbourLists.average, source.reader(), len(source), result.group.colocated())

    def close(self) -> None:
        self._group.close()


class _NeighbourLists:
    def __init__(self, _peers: Peers, offsets: np.ndarray, neighbours: np.ndarray, shares: np.ndarray) -> None:
        # Integer ids and their spellings have different orders, so a row's neighbours may need sorting.
        starts = offsets.astype(np.int32) if len(shares) < 2**31 else offsets
        lists = csr_array((plain(shares), plain(neighbours), starts), shape=(len(offsets) - 1, 2**31 - 1))
        lists.sort_indices()
        self._offsets, self._neighbours, self._shares = plain(offsets), lists.indices, lists.data

    def average(self, read: Reader, count: int, result: TableShard) -> None:
        sums, cursors, ends = result.block.rows, self._offsets[:-1].copy(), self._offsets[1:]
        step = max(len(sums), _RUN_BYTES // (4 * result.dim), 1)
        with closing(Pool(result.threads)) as pool:
            marks = np.searchsorted(self._offsets, np.linspace(0, self._offsets[-1], 8 * pool.threads + 1))
            pieces = [slice(*bounds) for bounds in pairwise(np.unique(marks))]  # with about as many arcs each

            def add(piece: slice, run: np.ndarray, start: int) -> None:
                if start == 0:
                    sums[piece] = 0
                add_neighbours(cursors[piece], ends[piece], self._neighbours, self._shares, run, start, sums[piece])

            for start in range(0, count, step):
                run = plain(read(start, min(start + step, count)))
                list(pool.map(add, pieces, [run] * len(pieces), [start] * len(pieces)))


def sum_over_rows(function: Callable[..., np.ndarray], table: Table, *others: Table) -> np.ndarray:
    """The sum of function(trained rows of the table, the same rows of the others) over runs of positions."""
    tables, shards = (table, *others), len(table.group.workers)
    step = max(1, _SUM_FLOATS // sum(one.dim for one in tables))
    starts = range(0, max(len(table), 1), step)
    partials = min(len(starts), _MAX_PARTIAL_SUMS)

    def flags_of(partial: int) -> list[tuple[int, np.ndarray]]:
        return [(starts[at], table.trained[starts[at] :][:step]) for at in slice_of(len(starts), partial, partials)]

    def waves() -> Iterator[np.ndarray]:
        """As many partial sums at once as there are threads, which bounds the caller's memory."""
        readers, at_once = [one.reader() for one in tables], table.group.count_threads()
        for first in range(0, partials, at_once):
            wave = [flags_of(partial) for partial in range(first, min(first + at_once, partials))]
            shares = ((at, [wave[index] for index in slice_of(len(wave), at, shards)]) for at in range(shards))
            calls = ((at, (function, readers, share)) for at, share in shares if share)
            yield from (total for totals in table.group.map_each(_partial_sums, calls) for total in totals)

    return reduce(np.add, waves())


def _partial_sums(
    shard: TableShard, function: Callable[..., np.ndarray], readers: list[Reader], share: list[list]
) -> list[np.ndarray]:
    def term(start: int, trained: np.ndarray) -> np.ndarray:
        runs = (read(start, start + len(trained)) for read in readers)
        return function(*(plain(run if trained.all() else run[trained]) for run in runs))

    with closing(Pool(shard.threads)) as pool:
        return list(pool.map(lambda runs: reduce(np.add, (term(*run) for run in runs)), share))
