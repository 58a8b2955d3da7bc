"""Rows that a runtime's workers read, and keep on their disks. Each file or partition is read by one worker."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.ids import to_numpy
from neembed.base.memory import release_memory
from neembed.graph.merge import Tally
from neembed.graph.numbering import Numbering
from neembed.graph.rows import EdgeBatch, HeldRows, RowStore, Rules, T, mark_sides, renumbered
from neembed.graph.shards import ArcShards
from neembed.graph.sorting import Run, RunSource, sort_arcs
from neembed.runtime import Peers, Runtime
from neembed.runtime.spool import ArraySpool, Spooled

_PIECE_ROWS = 2**21


class _Piece(NamedTuple):
    """Some batches of one item, numbered by ids of their own. Each array is in the spool."""

    ids: Spooled
    batches: list[EdgeBatch]


class _RowShard:
    """Reading only adds to the spool, so it can happen twice. The caller then says which pieces count."""

    def __init__(self, peers: Peers) -> None:
        self.index, self.spool = peers.index, ArraySpool()
        self._batches: dict[int, EdgeBatch] = {}  # by their numbers among all
        self._positions: np.ndarray | None = None

    def read(self, item: Any, start: Callable[[RowStore], Any], read: Callable[[Any, Any], None]) -> tuple:
        builder = start(rows := _FlushedRows(self.spool))
        read(builder, item)
        rows.flush()
        return self.index, rows.pieces, rows.rows, builder.reading

    def distinct(self, pieces: list[_Piece]) -> Spooled:
        known = [pa.array([], pa.int64())]
        for some in self._ids_in_runs(pieces, lambda: len(known[0])):
            known[0] = _union([*known, *some])
        return self.spool.write(known[0])

    def ids_at(self, place: Spooled) -> pa.Array:
        return self.spool.read(place)

    def number(self, ids: pa.Array, pieces: list[_Piece], firsts: list[int]) -> None:
        waiting = iter(zip(pieces, firsts, strict=True))
        for some in self._ids_in_runs(pieces, lambda: len(ids)):
            for positions, (piece, first) in zip(_positions(some, ids), waiting, strict=False):
                for number, batch in enumerate(piece.batches, first):
                    ends = (self.spool.write(positions[self.spool.read(end)]) for end in batch[:2])
                    self._batches[number] = EdgeBatch._make((*ends, *batch[2:]))
        release_memory()

    def _ids_in_runs(self, pieces: list[_Piece], enough: Callable[[], int]) -> Iterator[list[pa.Array]]:
        """Each run has as many ids as all the known ones, since it costs a pass over those."""
        run: list[pa.Array] = []
        for piece in pieces:
            run.append(self.spool.read(piece.ids))
            if 2 * sum(map(len, run)) >= enough() or piece is pieces[-1]:
                yield run
                run = []

    def _load(self, number: int) -> EdgeBatch:
        batch = EdgeBatch._make(self.spool.read(it) if isinstance(it, Spooled) else it for it in self._batches[number])
        return batch if self._positions is None else renumbered(batch, self._positions)

    def map(self, function: Callable[..., T], arguments: tuple, numbers: range) -> dict[int, T]:
        return {number: function(self._load(number), *arguments) for number in self._batches if number in numbers}

    def sides(self, num_nodes: int) -> np.ndarray:
        return np.packbits(mark_sides(map(self._load, self._batches), np.zeros((2, num_nodes), np.bool_)), axis=1)

    def renumber(self, positions: np.ndarray) -> None:
        self._positions = positions

    def runs(self, rules: Rules) -> Iterator[Run]:
        """Small batches are joined, since every bucket of the sort visits every run."""
        waiting: list[EdgeBatch] = []
        for place, number in enumerate(self._batches, 1):
            waiting.append(rules.apply(self._load(number))[0])
            if 2 * sum(len(it.sources) for it in waiting) > _PIECE_ROWS or place == len(self._batches):
                sources, targets = (np.concatenate([batch[side] for batch in waiting]) for side in (0, 1))
                weights = np.concatenate([batch.weights for batch in waiting]) if rules.has_weights else None
                waiting = []
                yield Run(sources, targets, weights, both_ways=not rules.directed)

    def close(self) -> None:
        self.spool.close()


class _FlushedRows(HeldRows):
    def __init__(self, spool: ArraySpool) -> None:
        super().__init__()
        self._spool, self.pieces, self.rows, self._flushed = spool, list[_Piece](), 0, 0

    def add(self, sources: pa.Array, targets: pa.Array, weights: np.ndarray | None, two_way: Any) -> None:
        super().add(sources, targets, weights, two_way)
        self.rows += len(sources)
        if self.rows - self._flushed >= _PIECE_ROWS:
            self.flush()

    def flush(self) -> None:
        ids, write = self.number("the graph"), self._spool.write
        batches = [
            EdgeBatch._make(write(it) if isinstance(it, np.ndarray) else it for it in own) for own in self.batches
        ]
        self.pieces.append(_Piece(write(ids), batches))
        self.batches, self._flushed = [], self.rows


class SpooledRows(RowStore):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self.count, self._rows, self._nodes = runtime, 0, 0, list[pa.Array]()
        self._group = runtime.start(_RowShard, runtime.workers, [()] * len(runtime.workers))
        self.location = self._group.location
        self._pieces: list[list[_Piece]] = [[] for _ in runtime.workers]
        self._firsts: list[list[int]] = [[] for _ in runtime.workers]  # each piece's first batch, among all

    def add(self, sources: pa.Array, targets: pa.Array, weights: np.ndarray | None, two_way: Any) -> None:
        raise AssertionError("the workers read the rows, through read_each")

    def add_nodes(self, ids: pa.Array) -> None:
        self._nodes.append(ids)

    def compute(self, tasks: list[Any]) -> list[Any]:
        return self._runtime.compute(tasks)

    def read_each(self, builder: Any, read: Callable[[Any, Any], None], items: list[Any]) -> None:
        import dask

        kind: Any = type(builder)
        start = partial(kind, replace(builder.options, nodes=None), builder.name)
        tasks = [item if hasattr(item, "dask") else dask.delayed(item, traverse=False) for item in items]
        for shard, pieces, rows, reading in self._runtime.deliver(self._group, _RowShard.read, tasks, start, read):
            builder.take_in(reading, self.count)
            self._rows += rows
            for piece in pieces:
                self._pieces[shard].append(piece)
                self._firsts[shard].append(self.count)
                self.count += len(piece.batches)

    def number(self, place: str) -> pa.Array:
        group, shards = self._group, range(len(self._pieces))
        held = group.map_each(_RowShard.distinct, ((shard, (self._pieces[shard],)) for shard in shards))
        ids = _union(self._nodes, place)
        for shard in shards:
            ids = _union([ids, *group.map_each(_RowShard.ids_at, [(shard, (held[shard],))])], place)
        with closing(group.runtime()) as runtime:
            shared = runtime.share(ids, group.workers)
            group.map_each(_RowShard.number, ((at, (shared, self._pieces[at], self._firsts[at])) for at in shards))
        return ids

    def map(self, function: Callable[..., T], *arguments: Any, batches: slice = slice(None)) -> list[T]:
        numbers = range(self.count)[batches]
        found = {
            at: it for own in self._group.map(_RowShard.map, function, arguments, numbers) for at, it in own.items()
        }
        return [found[number] for number in numbers]

    def sides(self, num_nodes: int) -> np.ndarray:
        packed = np.bitwise_or.reduce(self._group.map(_RowShard.sides, num_nodes))
        return np.unpackbits(packed, axis=1, count=num_nodes).view(np.bool_)

    def count_pairs(self, num_nodes: int) -> int:
        arcs, tally = self._sorted(num_nodes, Rules(False, False, False, None))
        arcs.close()
        return arcs.num_arcs - tally.edges

    def renumber(self, positions: np.ndarray) -> None:
        self._group.map(_RowShard.renumber, positions)

    def link(self, num_nodes: int, rules: Rules) -> tuple[ArcShards | None, Tally, int]:
        dropped = sum(self.map(_count_dropped, rules)) if rules.has_weights else 0
        arcs, tally = self._sorted(num_nodes, rules)
        if not arcs.num_arcs:
            arcs.close()
        return (
            arcs if arcs.num_arcs else None,
            tally._replace(edges=arcs.num_arcs) if rules.directed else tally,
            dropped,
        )

    def _sorted(self, num_nodes: int, rules: Rules) -> tuple[ArcShards, Tally]:
        source = RunSource(self._group, _RowShard.runs, (rules,), 2 * self._rows)
        return sort_arcs([source], num_nodes, rules.has_weights or rules.count_repeats)

    def close(self) -> None:
        self._group.close()


def _count_dropped(batch: EdgeBatch, rules: Rules) -> int:
    return rules.apply(batch)[1]


def _union(columns: list[pa.Array], place: str = "the graph") -> pa.Array:
    numbering = Numbering()
    for column in filter(len, columns):
        numbering.add(column)
    return numbering.finish(place)[0]


def _positions(columns: list[pa.Array], ids: pa.Array) -> list[np.ndarray]:
    wanted = pa.concat_arrays([column.cast(ids.type) for column in columns])
    found = to_numpy(ids).searchsorted(wanted) if ids.type == pa.int64() else to_numpy(pc.index_in(wanted, ids))
    return np.split(found.astype(np.int32), np.cumsum(list(map(len, columns)))[:-1])
