"""Arcs that come in any order, on any workers, become shards: an external sort.

Each worker writes sorted runs to its disk. A sample of their keys by hash says how many distinct arcs there are and who
owns which. A sample by position cuts them into buckets, which each owner merges one at a time from all the runs. Keys
are as in `merge`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from neembed.base.edges import Edges
from neembed.base.memory import release_memory
from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeList, EdgeShards
from neembed.graph.merge import Tally, count_runs, pack, run_starts, sum_runs, unpack
from neembed.graph.shards import ArcShards, ByNode
from neembed.runtime import ActorGroup, Footprint, Peers
from neembed.runtime.spool import ArraySpool

_BUCKET_KEYS = 2**21
_SAMPLE_BITS = 18  # about so many keys are sampled
_MERGING_BYTES = 40  # for each key of a bucket

Runs = Callable[..., Iterable[Edges]]


class RunSource(NamedTuple):
    """runs(shard, *arguments) gives the rows of each shard of a group. In a weighted sort, no weights mean 1 each."""

    group: ActorGroup[Any]
    runs: Runs
    arguments: tuple
    max_arcs: int
    undirected: bool = False  # each row also gives the arc back


def sort_arcs(
    sources: Sequence[RunSource], num_nodes: int, weighted: bool, like: ArcShards | None = None
) -> tuple[ArcShards, Tally]:
    """The distinct arcs, on the first source's workers or shared out as `like` is.

    Repeats add their weights, from the least up. The tally's `edges` is that of an undirected graph, if rows went
    both ways.
    """
    prepare, merge = partial(_sorted_arcs, weighted), partial(_merged_arcs, num_nodes, weighted)
    shards, rows, tallies = _sort(sources, num_nodes, prepare, merge, 4 + 8 * weighted, like)
    return ArcShards.in_group(shards, weighted), Tally(rows, *np.sum(tallies, axis=0).tolist())


def sort_edges(sources: Sequence[RunSource], num_nodes: int, names: Sequence[Any], count_repeats: bool) -> EdgeShards:
    """The distinct edges, with the relations `names`."""
    shards = _sort(sources, num_nodes, _sorted_edges, partial(_merged_edges, count_repeats), 26)[0]
    return EdgeShards(shards.group, names)


def _sort(
    sources: Sequence[RunSource],
    num_nodes: int,
    prepare: Callable[[Edges, bool], EdgeList],
    merge: Callable[[Iterator[EdgeList], int], tuple[Any, Any]],
    bytes_per_key: int,
    like: ArcShards | None = None,
) -> tuple[ByNode[Any], int, list[Any]]:
    """merge(its buckets, the most keys) gives a shard and a tally. Returns the shards, the rows and the tallies."""
    runtime = sources[0].group.runtime()
    skipped_bits = max(0, sum(source.max_arcs for source in sources).bit_length() - _SAMPLE_BITS)
    with ExitStack() as stack:
        groups = []
        for source in sources:
            call = source.group.colocated(), source.runs, source.arguments, source.undirected, prepare, skipped_bits
            workers = source.group.workers
            groups.append(stack.enter_context(closing(runtime.start(_SortedRuns, workers, [call] * len(workers)))))
        rows, *samples = zip(*(facts for group in groups for facts in group.map(_SortedRuns.facts)), strict=True)
        by_hash, by_position = (np.sort(np.concatenate(sample)) & ~1 for sample in samples)
        distinct = by_hash[run_starts(by_hash)]
        most_repeats = int(np.unique_counts(by_position).counts.max(initial=1)) - 1 << skipped_bits  # never parted

        arc_bytes = bytes_per_key * len(distinct) << skipped_bits
        what = f"A graph of about {len(distinct) << skipped_bits:,} arcs"
        if most_repeats > _BUCKET_KEYS:
            what += f", one of them in about {most_repeats:,} weighted rows that could be summed beforehand,"
        shared = 8 * num_nodes + _MERGING_BYTES * (_BUCKET_KEYS + most_repeats)
        workers = like.group.workers if like else runtime.place(Footprint(4096, arc_bytes, shared=shared), what)
        middles = distinct[np.arange(1, len(workers)) * len(distinct) // len(workers)] if len(distinct) else []
        bounds = np.concatenate([[0], np.resize(middles, len(workers) - 1).astype(np.int64) >> 32, [num_nodes]])
        bounds = like.by_node.bounds if like else bounds
        cuts = np.union1d(bounds << 32, by_position[:: max(1, _BUCKET_KEYS >> skipped_bits)])
        room = np.sum([sizes for group in groups for sizes in group.map(_SortedRuns.cut, cuts)], axis=0)

        firsts = cuts.searchsorted(bounds << 32)
        shares = [(groups, range(a, b), int(room[a:b].sum()), merge) for a, b in pairwise(firsts)]
        merged = stack.enter_context(closing(runtime.start(_merged, workers, shares)))
        tallies = merged.map(_tally_of)
        sizes = [arc_bytes // len(workers)] * len(workers)
        shards = runtime.start(_shard_of, workers, [(merged.colocated(),)] * len(workers), sizes)
    return ByNode(shards, bounds), sum(rows), tallies


def symmetrized(arcs: ArcShards) -> ArcShards:
    """A directed graph's arcs as if it had been read undirected, but for a common factor in the weights."""
    if len(arcs.group.workers) == 1:  # a transpose is several times quicker than a sort
        return arcs.changed(Adjacency.symmetrized, bytes_per_arc=8 + 16 * arcs.weighted)
    source = RunSource(arcs.group, _scaled, (arcs.max_weight(),), 2 * arcs.num_arcs, undirected=True)
    return arcs.adopt(sort_arcs([source], arcs.num_nodes, arcs.weighted)[0])


def union(parts: Sequence[tuple[ArcShards, np.ndarray]], num_nodes: int) -> ArcShards:
    """All these arcs, each part with its nodes' new positions. Weights add up, and all parts without count as one."""
    plain_parts, weighted = ([part for part in parts if part[0].weighted == it] for it in (False, True))
    with ExitStack() as stack:
        if weighted and len(plain_parts) > 1:
            plain_parts = [(stack.enter_context(closing(union(plain_parts, num_nodes))), np.arange(num_nodes))]
        sources = [
            RunSource(arcs.group, _renumbered, (positions,), arcs.num_arcs)
            for arcs, positions in (*weighted, *plain_parts)
        ]
        return sort_arcs(sources, num_nodes, bool(weighted))[0]


def _scaled(shard: Adjacency, max_weight: float) -> Iterator[Edges]:
    for sources, targets, weights in shard.pieces():
        if weights is not None:
            kept = (weights := weights / max_weight) > 0
            sources, targets, weights = sources[kept], targets[kept], weights[kept]
        yield Edges(sources, targets, weights)


def _renumbered(shard: Adjacency, positions: np.ndarray) -> Iterator[Edges]:
    positions = positions.astype(np.int32, copy=False)
    for sources, targets, weights in shard.pieces():
        yield Edges(positions[sources], positions[targets], weights)


class _SortedRuns:
    def __init__(
        self, _peers: Peers, shard: Any, runs: Runs, arguments: tuple, undirected: bool, prepare: Any, skipped_bits: int
    ) -> None:
        self._spool, self._rows, self._runs = ArraySpool(), 0, list[list[Any]]()
        by_hash, by_position, count = [np.empty(0, np.int64)], [np.empty(0, np.int64)], 0
        for run in runs(shard, *arguments):
            keys = (rows := prepare(run, undirected)).keys
            self._runs.append([None if column is None else self._spool.write(column) for column in rows])
            hashes = (keys >> 1).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
            by_hash.append(np.unique(keys[hashes <= np.uint64(2 ** (64 - skipped_bits) - 1)]))
            by_position.append(keys[-count % 2**skipped_bits :: 2**skipped_bits].copy())
            self._rows, count = self._rows + len(run.sources), count + len(keys)
        self._samples = np.concatenate(by_hash), np.concatenate(by_position)
        release_memory()

    def facts(self) -> tuple[int, np.ndarray, np.ndarray]:
        return self._rows, *self._samples

    def cut(self, cuts: np.ndarray) -> np.ndarray:
        """Bucket i has the keys from cuts[i] up to the next. Returns how many of each are here."""
        starts = [self._spool.read(keys).searchsorted(cuts) for keys, *_ in self._runs]
        self._starts = np.array(starts, np.int64).reshape(-1, len(cuts))
        return np.diff(self._starts).sum(axis=0)

    def bucket(self, number: int) -> EdgeList:
        spans = zip(self._runs, self._starts[:, number : number + 2], strict=True)
        parts = [[it and self._spool.read(it, *span) for it in run] for run, span in spans if span[0] < span[1]]
        return EdgeList.joined([EdgeList(np.empty(0, np.int64)), *map(EdgeList._make, parts)])

    def close(self) -> None:
        self._spool.close()
        release_memory()


def _sorted_edges(run: Edges, undirected: bool) -> EdgeList:
    return (rows := EdgeList.of(run, not undirected)).take(np.argsort(rows.keys))


def _sorted_arcs(weighted: bool, run: Edges, both_ways: bool) -> EdgeList:
    sources, targets, weights = run[:3]
    back = np.flatnonzero(sources != targets) if both_ways else np.empty(0, np.int64)
    keys = np.empty(len(sources) + len(back), np.int64)
    pack(sources, targets, False, keys[: len(sources)])
    pack(targets[back], sources[back], True, keys[len(sources) :])
    if weights is None:
        keys.sort()
        starts = run_starts(keys)  # counts add up exactly in any order, and other weights must wait for all their rows
        return EdgeList(keys[starts], count_runs(starts) if weighted else None)
    return EdgeList(keys, np.concatenate([weights, weights[back]])).take(np.argsort(keys))


def _merged(_peers: Peers, groups: list[ActorGroup[_SortedRuns]], numbers: range, room: int, merge: Any) -> Any:
    def bucket(number: int) -> EdgeList:
        calls = [(group, dict.fromkeys(range(len(group.workers)), (number,))) for group in groups]
        return EdgeList.joined([reply for group, shards in calls for reply in group.ask(_SortedRuns.bucket, shards)])

    result = merge((rows for rows in map(bucket, numbers) if len(rows.keys)), room)
    release_memory()
    return result


def _merged_edges(count_repeats: bool, buckets: Iterator[EdgeList], _room: int) -> tuple[EdgeList, None]:
    return EdgeList.joined([EdgeList(np.empty(0, np.int64)), *(rows.merged(count_repeats) for rows in buckets)]), None


def _merged_arcs(
    num_nodes: int, weighted: bool, buckets: Iterator[Any], room: int
) -> tuple[Adjacency, tuple[int, int]]:
    """A shard, with its distinct rows and its undirected edges. Room that repeats leave unused takes no memory."""
    offsets, targets, sums = np.zeros(num_nodes + 1, np.int64), np.empty(room, np.int32), np.empty(room * weighted)
    count = as_written = edges = 0
    for keys, weights, *_ in buckets:
        if weighted:
            weights = weights[np.argsort(keys)]
        keys.sort()
        as_written += int(np.count_nonzero(run_starts(keys) & (keys & 1 == 0)))
        keys &= ~1
        sources, own = unpack(keys[starts := run_starts(keys)])
        targets[count : count + len(own)] = own
        if weighted:
            sums[count : count + len(own)] = sum_runs(weights, starts)
        offsets[sources[0] + 1 : sources[-1] + 2] += np.bincount(sources - sources[0])
        count, edges = count + len(own), edges + int(np.count_nonzero(sources <= own))
    np.cumsum(offsets, out=offsets)
    return Adjacency(offsets, targets[:count], sums[:count] if weighted else None), (as_written, edges)


def _tally_of(merged: tuple[Any, Any]) -> Any:
    return merged[1]


def _shard_of(_peers: Peers, merged: tuple[Any, Any]) -> Any:
    return merged[0]
