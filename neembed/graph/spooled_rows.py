"""Rows that a runtime's workers read, and keep on their disks. Each file or partition is read by one worker."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.edges import EdgeInput, Edges
from neembed.base.ids import to_numpy
from neembed.base.memory import release_memory
from neembed.graph.numbering import distinct
from neembed.graph.rows import HeldRows, Rules, T, mark_sides
from neembed.graph.sorting import RunSource
from neembed.runtime import Peers, Runtime
from neembed.runtime.spool import ArraySpool, Spooled

_PIECE_ROWS = 2**21


class _Piece(NamedTuple):
    """Some batches of one item, numbered by ids of their own. Each array is in the spool."""

    ids: Spooled
    batches: list[Edges]


class _RowShard:
    """Reading only adds to the spool, so it can happen twice. The caller then says which pieces count."""

    def __init__(self, peers: Peers) -> None:
        self.index, self.spool, self._batches = peers.index, ArraySpool(), list[Edges]()
        self._changes: dict[int, tuple[Callable[..., Edges], tuple]] = {}  # made to a batch whenever it is loaded

    def read(self, part: Any, read: Callable[[Any], Iterator[Any]]) -> tuple:
        rows, pieces, notes, count = HeldRows(), list[_Piece](), list[Any](), 0
        for item in read(part):
            notes += rows.take([item])
            if rows.count >= _PIECE_ROWS:
                count, rows, pieces = count + rows.count, HeldRows(), [*pieces, self._stored(rows)]
        return self.index, [*pieces, self._stored(rows)], count + rows.count, notes

    def _stored(self, rows: HeldRows) -> _Piece:
        def write(column: Any) -> Any:
            return self.spool.write(column) if isinstance(column, np.ndarray | pa.Array) else column

        ids = rows.number([], "the graph")
        return _Piece(write(ids), [Edges._make(map(write, batch)) for batch in rows.batches])

    def distinct(self, pieces: list[_Piece]) -> Spooled:
        known = [pa.array([], pa.int64())]
        for some in self._ids_in_runs(pieces, lambda: len(known[0])):
            known[0] = distinct([*known, *some], "the graph")
        return self.spool.write(known[0])

    def ids_at(self, place: Spooled) -> pa.Array:
        return self.spool.read(place)

    def number(self, ids: pa.Array, pieces: list[_Piece]) -> None:
        waiting, batches = iter(pieces), []
        for some in self._ids_in_runs(pieces, lambda: len(ids)):
            for positions, piece in zip(_positions(some, ids), waiting, strict=False):
                for batch in piece.batches:
                    ends = (self.spool.write(positions[self.spool.read(end)]) for end in batch[:2])
                    batches.append(Edges._make((*ends, *batch[2:])))
        self._batches = batches
        release_memory()

    def _ids_in_runs(self, pieces: list[_Piece], enough: Callable[[], int]) -> Iterator[list[pa.Array]]:
        """Each run has as many ids as all the known ones, since it costs a pass over those."""
        run: list[pa.Array] = []
        for piece in pieces:
            run.append(self.spool.read(piece.ids))
            if 2 * sum(map(len, run)) >= enough() or piece is pieces[-1]:
                yield run
                run = []

    def _loaded(self) -> Iterator[Edges]:
        for stored in self._batches:
            batch = Edges._make(self.spool.read(it) if isinstance(it, Spooled) else it for it in stored)
            for function, arguments in self._changes.values():
                batch = function(batch, *arguments)
            yield batch

    def map(self, function: Callable[..., T], arguments: tuple) -> list[T]:
        return [function(batch, *arguments) for batch in self._loaded()]

    def sides(self, num_nodes: int) -> np.ndarray:
        return np.packbits(mark_sides(self._loaded(), num_nodes), axis=1)

    def change(self, number: int, function: Callable[..., Edges], arguments: tuple) -> None:
        self._changes[number] = function, arguments

    def runs(self, rules: Rules) -> Iterator[Edges]:
        return rules.runs(self._loaded(), _PIECE_ROWS // 2)

    def close(self) -> None:
        self.spool.close()


class SpooledRows:
    """It has the methods of `HeldRows`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self.count, self._changes = runtime, 0, 0
        self._group = runtime.start(_RowShard, runtime.workers, [()] * len(runtime.workers))
        self._pieces: list[list[_Piece]] = [[] for _ in runtime.workers]

    def read(self, edges: EdgeInput) -> list[Any]:
        import dask

        parts, notes = edges.parts(self._runtime.compute), list[Any]()
        tasks = [part if hasattr(part, "dask") else dask.delayed(part, traverse=False) for part in parts]
        for shard, pieces, rows, own in self._runtime.deliver(self._group, _RowShard.read, tasks, edges.read):
            self._pieces[shard] += pieces
            self.count, notes = self.count + rows, notes + own
        return notes

    def number(self, nodes: list[pa.Array], place: str) -> pa.Array:
        group, shards = self._group, range(len(self._pieces))
        held = group.map_each(_RowShard.distinct, ((shard, (self._pieces[shard],)) for shard in shards))
        ids = distinct(nodes, place)
        for shard in shards:
            ids = distinct([ids, *group.map_each(_RowShard.ids_at, [(shard, (held[shard],))])], place)
        with closing(group.runtime()) as runtime:
            shared = runtime.share(ids, group.workers)
            group.map_each(_RowShard.number, ((at, (shared, self._pieces[at])) for at in shards))
        return ids

    def map(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return [result for own in self._group.map(_RowShard.map, function, arguments) for result in own]

    def sides(self, num_nodes: int) -> np.ndarray:
        packed = np.bitwise_or.reduce(self._group.map(_RowShard.sides, num_nodes))
        return np.unpackbits(packed, axis=1, count=num_nodes).view(np.bool_)

    def change(self, function: Callable[..., Edges], *arguments: Any) -> None:
        self._changes += 1  # so that a task that runs twice makes it once
        self._group.map(_RowShard.change, self._changes, function, arguments)

    def source(self, rules: Rules) -> RunSource:
        return RunSource(self._group, _RowShard.runs, (rules,), 2 * self.count, undirected=not rules.directed)

    def close(self) -> None:
        self._group.close()


RowStore = HeldRows | SpooledRows


def _positions(columns: list[pa.Array], ids: pa.Array) -> list[np.ndarray]:
    wanted = pa.concat_arrays([column.cast(ids.type) for column in columns])
    found = to_numpy(ids).searchsorted(wanted) if ids.type == pa.int64() else to_numpy(pc.index_in(wanted, ids))
    return np.split(found.astype(np.int32), np.cumsum(list(map(len, columns)))[:-1])
