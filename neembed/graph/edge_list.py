"""Edges as columns, which sort by one key. A graph with relations or times holds such a list beside its arcs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from neembed.base.edges import Edges
from neembed.graph.shards import derived_group, group_here
from neembed.runtime import ActorGroup

_EDGES_AT_ONCE = 2**20


def pack(sources: np.ndarray, targets: np.ndarray, swapped: bool | np.ndarray = False) -> np.ndarray:
    """An int64 key for each: its source, its target, and a last bit for whether it was written the other way round."""
    keys = sources.astype(np.int64)
    keys <<= 32
    keys |= targets.view(np.uint32) << 1 | swapped
    return keys


def unpack(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (keys >> 32).astype(np.int32), (keys.astype(np.uint32) >> 1).view(np.int32)


def run_starts(keys: np.ndarray) -> np.ndarray:
    starts = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def sum_runs(weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Add each run from its least weight up: a sum of three or more floats depends on their order."""
    runs = np.cumsum(starts) - 1
    if weights.max(initial=0) >= 2**20 or np.any(weights != np.rint(weights)):  # counts add up exactly
        in_long_run = np.flatnonzero((np.bincount(runs) > 2)[runs])
        values, weights = weights[in_long_run], weights.copy()
        weights[in_long_run] = values[np.lexsort((values, runs[in_long_run]))]
    return np.bincount(runs, weights)


class EdgeList(NamedTuple):
    """Once `merged`, it has a row for each edge, in the order of source, target and relation."""

    keys: np.ndarray  # the ends, as `pack` joins them. An undirected edge starts at its lower end.
    weights: np.ndarray | None = None
    relations: np.ndarray | None = None  # uint16 positions among the graph's
    times: np.ndarray | None = None  # int64 microseconds since 1970

    @classmethod
    def joined(cls, parts: Sequence["EdgeList"]) -> "EdgeList":
        parts = [part for part in parts if len(part.keys)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        return cls._make(None if column[0] is None else np.concatenate(column) for column in zip(*parts, strict=True))

    def take(self, rows: Any) -> "EdgeList":
        return EdgeList._make(None if column is None else column[rows] for column in self)

    def pieces(self) -> Iterator[Edges]:
        for start in range(0, len(self.keys), _EDGES_AT_ONCE):
            keys, *details = self.take(slice(start, start + _EDGES_AT_ONCE))
            yield Edges(*unpack(keys), *details)

    def hashes(self) -> np.ndarray:
        hashes: Any = np.uint64(0)
        for column in (it for it in self if it is not None):
            hashes = (hashes + column.view(f"u{column.itemsize}")) * np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> 29
        return hashes

    def sorted(self) -> "EdgeList":
        has_details = any(column is not None for column in self[1:])
        return self.take(np.argsort(self.keys)) if has_details else EdgeList(np.sort(self.keys))

    def merged(self) -> tuple["EdgeList", int]:
        """Rows with the same ends and relation add their weights, and keep their latest time.

        Also the number of distinct keys before that, where a, b is not b, a.
        """
        keys, *details = rows = self.sorted()
        distinct = int(np.count_nonzero(run_starts(keys)))
        keys &= ~1
        starts = run_starts(keys)
        if rows.relations is not None and not starts.all():
            tied = np.flatnonzero(~(starts & np.append(starts[1:], True)))
            among = tied[np.argsort(np.cumsum(starts[tied]) << 16 | rows.relations[tied])]
            for column in (it for it in details if it is not None):
                column[tied] = column[among]
            starts |= run_starts(rows.relations)
        if starts.all():
            return rows, distinct
        return EdgeList(
            keys[starts],
            None if rows.weights is None else sum_runs(rows.weights, starts),
            None if rows.relations is None else rows.relations[starts],
            None if rows.times is None else np.maximum.reduceat(rows.times, np.flatnonzero(starts)),
        ), distinct


class EdgeShards:
    """An `EdgeList` in each shard of a group. Laid end to end, they are that of the whole graph."""

    def __init__(self, group: ActorGroup[EdgeList], names: Sequence[Any]) -> None:
        self.group, self.names = group, list(names)  # of the relations, in order
        counts, has_times = zip(*group.map(_facts, len(names)), strict=True)
        self.counts, self.has_times = np.sum(counts, axis=0).tolist(), any(has_times)
        self._fingerprint = ""

    @classmethod
    def here(cls, edges: EdgeList, names: Sequence[Any]) -> "EdgeShards":
        return cls(group_here(edges), names)

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return EdgeShards.here, (self.gather(), self.names)

    def gather(self) -> EdgeList:
        shards = range(len(self.group.workers))
        return EdgeList.joined([self.group.map_each(EdgeList.take, [(shard, (slice(None),))])[0] for shard in shards])

    def fingerprint(self) -> str:
        """The same for any shards."""
        if not self._fingerprint:
            self._fingerprint = f"{self.names}{sum(self.group.map(_hash)) % 2**64:x}"
        return self._fingerprint

    def changed(self, function: Any, *arguments: Any) -> "EdgeShards":
        """function(edges, *arguments) of each shard, which must keep their order."""
        return EdgeShards(derived_group(self.group, function, [arguments] * len(self.group.workers)), self.names)

    def close(self) -> None:
        if self.group.location:
            self.group.close()


def _facts(edges: EdgeList, relations: int) -> tuple[np.ndarray, bool]:
    counts = np.zeros(max(relations, 1), np.int64)
    for start in range(0, len(edges.keys), _EDGES_AT_ONCE):
        run = edges.take(slice(start, start + _EDGES_AT_ONCE))
        counts += len(run.keys) if run.relations is None else np.bincount(run.relations, minlength=relations)
    return counts, edges.times is not None


def _hash(edges: EdgeList) -> int:
    runs = (slice(start, start + _EDGES_AT_ONCE) for start in range(0, len(edges.keys), _EDGES_AT_ONCE))
    return sum(int(edges.take(run).hashes().sum()) for run in runs)
