"""Approximate search: Faiss's inverted file picks a shard's candidates, which are then scored exactly.

A graph index, as in USearch, takes longer to build than the one search that it would serve can win back.
"""

from contextlib import closing
from functools import cached_property, partial
from typing import Any

import numpy as np

from neembed.base.extras import import_extra
from neembed.base.threads import Pool
from neembed.runtime import ActorGroup, Footprint, Peers
from neembed.table.search import (
    NOTHING,
    Among,
    Found,
    Queries,
    candidates_of,
    heaps_of,
    nearest,
    read_only,
    unit_rows,
)
from neembed.table.shard import TableShard
from neembed.table.table import Table

_RECALL = 0.975  # that the sample of queries must reach
_SAMPLE = 256
_MIN_QUERIES, _MIN_ROWS = 2048, 2**14  # with fewer, an index does not pay
_MAX_SHARE = 1 / 8  # of the rows, that a query may visit: past it, exact search is quicker
_ROWS_PER_LIST = 32  # to find the lists' centres on
_ADD_FLOATS = 2**22

require_faiss = partial(import_extra, "faiss", "faiss-cpu", "Approximate search")


def start_index(table: Table, by_cosine: bool, among: Among, queries: int) -> "ActorGroup[ShardIndex] | None":
    """An index beside each shard, which the caller closes. None if there is too little to search for one to pay."""
    require_faiss()
    runtime, workers = table.group.runtime(), table.group.workers
    rows = int(np.bincount(table.owners if among is None else table.owners[among], minlength=1).max())
    if queries < _MIN_QUERIES or rows < _MIN_ROWS:
        return None
    size = rows * (4 * table.dim + 32)  # a copy of each row, and four numbers that place it
    footprint = Footprint(len(workers), size * len(workers))
    runtime.place(footprint, "The index for approximate search", len(workers), way_out="Exact search needs none.")
    calls = [(table.group.colocated(), by_cosine, among)] * len(workers)
    return runtime.start(ShardIndex, workers, calls, [size] * len(workers))


class ShardIndex:
    """It lives beside a table's shard for the length of one search, and holds a copy of the rows."""

    def __init__(self, _peers: Peers, shard: TableShard, by_cosine: bool, among: Among) -> None:
        self._faiss, self._shard, self._by_cosine = require_faiss(), shard, by_cosine
        self._exact = partial(nearest, shard, by_cosine=by_cosine, among=among)
        self._positions, self._places = candidates_of(shard, among)

    @cached_property
    def _index(self) -> tuple[Any, np.ndarray]:
        """Faiss's index, and the list that it holds each row in."""
        faiss, rows, count = self._faiss, self._shard.block.rows, len(self._places)
        scale = np.float32(1 / max(float(rows.max()), -float(rows.min()), 1e-30))
        prepare: Any = unit_rows if self._by_cosine else partial(np.multiply, scale)
        faiss.omp_set_num_threads(self._shard.threads or faiss.omp_get_max_threads())  # for this thread only
        index = faiss.index_factory(self._shard.dim, f"IVF{int(3 * count**0.5)},Flat", faiss.METRIC_INNER_PRODUCT)
        index.cp.min_points_per_centroid, index.cp.niter = 1, 6
        sample = np.random.default_rng(0).permutation(self._places)[: _ROWS_PER_LIST * index.nlist]
        index.train(unit_rows(rows[sample]))
        for some in np.array_split(self._places, -(-count * self._shard.dim // _ADD_FLOATS)):
            index.add(prepare(rows[some]))
        lists = np.empty(count, np.int64)
        for number in range(index.nlist):
            if size := index.invlists.list_size(number):
                lists[faiss.rev_swig_ptr(index.invlists.get_ids(number), size)] = number
        return index, lists

    def nearest(self, queries: Queries, k: int) -> Found:
        if len(queries.own) < _MIN_QUERIES or len(self._places) < _MIN_ROWS:
            return self._exact(queries, k)
        with closing(Pool(self._shard.threads)) as pool:
            probes, visited = pool.submit(self._calibrate, queries, k).result()
            found, left = Found.empty(len(queries.own), k), np.arange(len(queries.own))
            width = 2 * k + 12
            while len(left) and width < visited < _MAX_SHARE * len(self._places):
                some, more = queries.pick(left), Found.empty(len(left), k)
                pieces = heaps_of(some, more, self._by_cosine, pool.threads)
                is_settled = np.concatenate(list(pool.map(partial(self._search, probes, width), pieces)))
                found.positions[left], found.scores[left] = more
                left, width = left[~is_settled], 8 * width
        left = np.flatnonzero((found.positions == NOTHING).any(axis=1))
        if len(left):
            found.positions[left], found.scores[left] = self._exact(queries.pick(left), k)
        return found

    def _calibrate(self, queries: Queries, k: int) -> tuple[int, float]:
        """The number of lists that hold nearly all the true results of a sample, and the mean rows in so many."""
        index, lists = self._index
        sample = queries.pick(np.linspace(0, len(queries.own) - 1, _SAMPLE).astype(np.int64))
        true = self._exact(sample, k).positions
        query, column = np.nonzero(true != NOTHING)
        order = index.quantizer.search(unit_rows(sample.vectors), index.nlist)[1]
        ranks = np.argsort(order, axis=1)[query, lists[np.searchsorted(self._positions, true[query, column])]]
        probes = 1 + int(np.quantile(ranks, _RECALL, method="higher")) if len(ranks) else index.nlist
        return probes, np.bincount(lists, minlength=index.nlist)[order[:, :probes]].sum(axis=1).mean()

    def _search(self, probes: int, width: int, heaps: Any) -> np.ndarray:
        """Whether each query is settled. Excluded rows, or rows that Faiss can't tell apart, may fill its picks."""
        from neembed.kernels.nearest import rescore

        self._faiss.omp_set_num_threads(1)
        options = self._faiss.SearchParametersIVF(nprobe=probes)
        scores, picks = self._index[0].search(unit_rows(heaps.vectors), width, params=options)
        rescore(heaps, read_only(self._shard.block.rows), self._places, self._positions, picks)
        worst = np.argmax(self._positions[picks] == heaps.positions[:, :1], axis=1)
        is_clear = scores[np.arange(len(picks)), worst] - scores[:, -1] > 1e-6 * np.abs(scores[:, -1])
        return (picks[:, -1] < 0) | (is_clear & (heaps.positions[:, 0] != NOTHING))
