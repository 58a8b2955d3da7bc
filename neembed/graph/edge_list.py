"""Edges with their relations and times. Only a graph that has either holds them, beside its arcs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from neembed.base.ahead import map_ahead
from neembed.base.edges import Edges
from neembed.graph.merge import count_runs, pack, run_starts, sum_runs, unpack
from neembed.runtime import ActorGroup, ThreadRuntime

_EDGES_AT_ONCE = 2**20
_BUCKET_ROWS = 2**18  # which are sorted in the cache


class EdgeList(NamedTuple):
    """Once `merged`, it has a row for each edge, in the order of source, target and relation."""

    keys: np.ndarray  # the ends, as `pack` joins them. An undirected edge starts at its lower end.
    weights: np.ndarray | None = None
    relations: np.ndarray | None = None  # uint16 positions among the graph's
    times: np.ndarray | None = None  # int64 microseconds since 1970

    @classmethod
    def of(cls, rows: Edges, directed: bool) -> "EdgeList":
        ends = rows[:2] if directed else (np.minimum(*rows[:2]), np.maximum(*rows[:2]))
        pack(*ends, False, keys := np.empty(len(rows.sources), np.int64))
        return cls(keys, rows.weights, rows.relations, rows.times)

    @classmethod
    def joined(cls, parts: Sequence["EdgeList"]) -> "EdgeList":
        parts = [part for part in parts if len(part.keys)] or parts[:1]
        return cls._make(None if column[0] is None else np.concatenate(column) for column in zip(*parts, strict=True))

    def take(self, rows: Any) -> "EdgeList":
        return EdgeList._make(None if column is None else column[rows] for column in self)

    def pieces(self) -> Iterator[Edges]:
        for start in range(0, len(self.keys), _EDGES_AT_ONCE):
            keys, *details = self.take(slice(start, start + _EDGES_AT_ONCE))
            yield Edges(*unpack(keys), *details)

    def merged(self, count_repeats: bool) -> "EdgeList":
        """Rows with the same ends and relation add their weights, and keep their latest time."""
        order = np.argsort(self.keys)
        rows = self.take(order)
        starts = run_starts(rows.keys)
        if self.relations is not None and not starts.all():
            tied = np.flatnonzero(~(starts & np.append(starts[1:], True)))
            among = tied[np.argsort(np.cumsum(starts[tied]) << 16 | self.relations[order[tied]])]
            for column in (it for it in rows[1:] if it is not None):
                column[tied] = column[among]
            starts[1:] |= rows.relations[1:] != rows.relations[:-1]  # type: ignore[index]
        weights = count_runs(starts) if count_repeats and rows.weights is None else rows.weights
        if starts.all():
            return rows._replace(weights=weights)
        firsts = np.flatnonzero(starts)
        return EdgeList(
            rows.keys[firsts],
            weights if rows.weights is None else sum_runs(rows.weights, starts),
            None if rows.relations is None else rows.relations[firsts],
            None if rows.times is None else np.maximum.reduceat(rows.times, firsts),
        )


class EdgeShards:
    """An `EdgeList` in each shard of a group. Laid end to end, they are that of the whole graph."""

    def __init__(self, group: ActorGroup[EdgeList], names: Sequence[Any]) -> None:
        self.group, self.names = group, list(names)  # of the relations, in order
        counts, has_times = zip(*group.map(_facts, len(names)), strict=True)
        self.counts, self.has_times = np.sum(counts, axis=0).tolist(), any(has_times)
        self._fingerprint = ""

    @classmethod
    def here(cls, edges: EdgeList, names: Sequence[Any]) -> "EdgeShards":
        runtime = ThreadRuntime()
        return cls(runtime.start(lambda _: edges, runtime.workers, [()]), names)

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return EdgeShards.here, (self.gather(), self.names)

    def gather(self) -> EdgeList:
        if not self.group.location:
            return self.group.local("")
        shards = range(len(self.group.workers))
        return EdgeList.joined([self.group.map_each(EdgeList.take, [(shard, (slice(None),))])[0] for shard in shards])

    def fingerprint(self) -> str:
        """The same for any shards."""
        if not self._fingerprint:
            self._fingerprint = f"{self.names}{sum(self.group.map(_hash)) % 2**64:x}"
        return self._fingerprint

    def changed(self, function: Any, *arguments: Any) -> "EdgeShards":
        """function(edges, *arguments) of each shard, which must keep their order."""
        calls = [(function, self.group.colocated(), *arguments)] * len(self.group.workers)
        return EdgeShards(self.group.runtime().start(_made, self.group.workers, calls), self.names)

    def close(self) -> None:
        if self.group.location:
            self.group.close()


def merge_in_memory(batches: Sequence[Edges], num_nodes: int, directed: bool, count_repeats: bool) -> EdgeList:
    """Each batch is dealt to buckets by its sources, and then each bucket is merged."""
    count = min(256, 1 + sum(len(batch.sources) for batch in batches) // _BUCKET_ROWS)

    def dealt(batch: Edges) -> list[EdgeList]:
        rows = EdgeList.of(batch, directed)
        buckets = ((rows.keys >> 32) * count // num_nodes).astype(np.uint8)
        rows, ends = (
            rows.take(np.argsort(buckets, kind="stable")),
            np.bincount(buckets, minlength=count).cumsum().tolist(),
        )
        return [rows.take(slice(start, end)) for start, end in zip([0, *ends], ends, strict=False)]

    buckets = list(zip(*map_ahead(dealt, batches), strict=True))
    merged = list(map_ahead(lambda parts: EdgeList.joined(parts).merged(count_repeats), buckets))
    del buckets
    return EdgeList.joined(merged)


def _facts(edges: EdgeList, relations: int) -> tuple[np.ndarray, bool]:
    counts = np.zeros(max(relations, 1), np.int64)
    for start in range(0, len(edges.keys), _EDGES_AT_ONCE):
        run = edges.take(slice(start, start + _EDGES_AT_ONCE))
        counts += len(run.keys) if run.relations is None else np.bincount(run.relations, minlength=relations)
    return counts, edges.times is not None


def _hash(edges: EdgeList) -> int:
    total = 0
    for start in range(0, len(edges.keys), _EDGES_AT_ONCE):
        hashes: Any = np.uint64(0)
        for column in (it for it in edges.take(slice(start, start + _EDGES_AT_ONCE)) if it is not None):
            hashes = (hashes + column.view(f"u{column.itemsize}")) * np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> 29
        total += int(hashes.sum())
    return total


def _made(_peers: Any, make: Any, *arguments: Any) -> EdgeList:
    return make(*arguments)
