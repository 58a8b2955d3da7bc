"""Rows that come in any order, on any workers, become shards of distinct arcs or edges: a merge sort.

Each worker keeps sorted runs, on its disk or in memory. A sample of their keys by hash says how many are distinct and
who owns which. A sample by position cuts them into buckets, which each owner merges one at a time from all the runs.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from neembed.base.ahead import map_ahead
from neembed.base.edges import Edges
from neembed.base.memory import release_memory
from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeList, EdgeShards, pack, run_starts, unpack
from neembed.graph.shards import ArcShards, ByNode, derived_group
from neembed.runtime import ActorGroup, Footprint, Peers
from neembed.runtime.spool import ArraySpool

_BUCKET_KEYS = 2**21
_CACHED_KEYS = 2**17  # a bucket in memory has at least so many, and there are at most 256 of those
_SAMPLE_BITS = 18  # about so many keys are sampled
_MERGING_BYTES = 40  # for each key of a bucket

_NO_ROWS = EdgeList(np.empty(0, np.int64))


class RunSource(NamedTuple):
    """runs(shard, *arguments) gives the rows of each shard of a group. In a weighted sort, no weights mean 1 each."""

    group: ActorGroup[Any]
    runs: Callable[..., Iterable[Edges]]
    arguments: tuple
    max_arcs: int
    undirected: bool = False
    in_memory: bool = False  # its runs need no disk, and may take all this process's threads


class Tally(NamedTuple):
    rows: int
    as_written: int  # distinct rows, where a, b is not b, a
    distinct: int  # where an undirected source's a, b is b, a


class _Result(NamedTuple):
    """What a sort is to give."""

    num_nodes: int
    weighted: bool
    as_arcs: bool  # an `Adjacency`, and else an `EdgeList`
    both_ways: bool  # an undirected row gives two keys, and else one that starts at its lower end


def sort_arcs(
    sources: Sequence[RunSource], num_nodes: int, weighted: bool, like: ArcShards | None = None
) -> tuple[ArcShards, Tally]:
    """The distinct arcs, on the first source's workers or shared out as `like` is. Repeats add their weights."""
    # Weights make a sort slow, so it pays to sort half of the arcs, and transpose them.
    is_half = weighted and all(source.in_memory and source.undirected for source in sources)
    shards, tally = _sort(sources, _Result(num_nodes, weighted, as_arcs=True, both_ways=not is_half), like)
    if is_half:
        return ArcShards.of(shards.group.local("").symmetrized(scaled=False)), tally
    return ArcShards.in_group(shards, weighted), tally


def sort_edges(
    sources: Sequence[RunSource], num_nodes: int, weighted: bool, names: Sequence[Any]
) -> tuple[EdgeShards, Tally]:
    """The distinct edges, with the relations `names`."""
    shards, tally = _sort(sources, _Result(num_nodes, weighted, as_arcs=False, both_ways=False), None)
    return EdgeShards(shards.group, names), tally


def arcs_of(
    edges: EdgeShards, num_nodes: int, directed: bool, weighted: bool, in_memory: bool = False
) -> tuple[ArcShards, int]:
    """With the weights of a pair's relations added up. Also the number of pairs."""
    source = RunSource(edges.group, EdgeList.pieces, (), 2 * sum(edges.counts), not directed, in_memory)
    arcs, tally = sort_arcs([source], num_nodes, weighted)
    return arcs, tally.distinct


def symmetrized(arcs: ArcShards) -> ArcShards:
    """`Adjacency.symmetrized` of any shards. Between several, it takes a sort to transpose them."""
    if len(arcs.group.workers) == 1:
        return arcs.changed(Adjacency.symmetrized, bytes_per_arc=8 + 16 * arcs.weighted)
    source = RunSource(arcs.group, _scaled, (arcs.max_weight(),), 2 * arcs.num_arcs, undirected=True)
    return arcs.adopt(sort_arcs([source], arcs.num_nodes, arcs.weighted)[0])


def _scaled(shard: Adjacency, max_weight: float) -> Iterable[Edges]:
    for sources, targets, weights in shard.pieces():
        if weights is None:
            yield Edges(sources, targets)
        else:
            yield Edges(sources, targets, weights := weights / max_weight).take(weights > 0)


def _sort(sources: Sequence[RunSource], result: _Result, like: ArcShards | None) -> tuple[ByNode[Any], Tally]:
    runtime, in_memory = sources[0].group.runtime(), sources[0].in_memory
    max_keys = sum(source.max_arcs for source in sources)
    skipped_bits = max(0, max_keys.bit_length() - _SAMPLE_BITS)
    bucket_keys = max(_CACHED_KEYS, max_keys >> 8) if in_memory else _BUCKET_KEYS
    with ExitStack() as stack:
        groups = []
        for source in sources:
            call = source.group.colocated(), source._replace(group=None), result, skipped_bits  # type: ignore[arg-type]
            workers = source.group.workers
            groups.append(stack.enter_context(closing(runtime.start(_SortedRuns, workers, [call] * len(workers)))))
        rows, *samples = zip(*(facts for group in groups for facts in group.map(_SortedRuns.facts)), strict=True)
        by_hash, by_position = (np.sort(np.concatenate(sample)) & ~1 for sample in samples)
        distinct = by_hash[run_starts(by_hash)]
        most_repeats = int(_run_lengths(run_starts(by_position)).max(initial=1)) - 1 << skipped_bits  # never parted

        arc_bytes = (4 + 8 * result.weighted if result.as_arcs else 26) * len(distinct) << skipped_bits
        what = f"A graph of about {len(distinct) << skipped_bits:,} directed edges"
        if most_repeats > _BUCKET_KEYS:
            what += f", one of them in about {most_repeats:,} weighted rows that could be summed beforehand,"
        shared = 8 * result.num_nodes + _MERGING_BYTES * (bucket_keys + most_repeats)
        workers = like.group.workers if like else runtime.place(Footprint(4096, arc_bytes, shared=shared), what)
        middles = distinct[np.arange(1, len(workers)) * len(distinct) // len(workers)] if len(distinct) else []
        bounds = np.concatenate([[0], np.resize(middles, len(workers) - 1).astype(np.int64) >> 32, [result.num_nodes]])
        bounds = like.by_node.bounds if like else bounds
        cuts = np.union1d(bounds << 32, by_position[:: max(1, bucket_keys >> skipped_bits)])
        room = np.sum([sizes for group in groups for sizes in group.map(_SortedRuns.cut, cuts)], axis=0)

        firsts = cuts.searchsorted(bounds << 32)
        shares = [(groups, range(a, b), int(room[a:b].sum()), result, in_memory) for a, b in pairwise(firsts)]
        merged = stack.enter_context(closing(runtime.start(_merged, workers, shares)))
        as_written, count, loops = np.sum(merged.map(itemgetter(1)), axis=0).tolist()
        sizes = [arc_bytes // len(workers)] * len(workers)
        shards = derived_group(merged, itemgetter(0), [()] * len(workers), sizes)
    if result.both_ways and sources[0].undirected:
        as_written, count = (as_written + loops) // 2, (count + loops) // 2
    return ByNode(shards, bounds), Tally(sum(rows), as_written, count)


class _SortedRuns:
    def __init__(self, _peers: Peers, shard: Any, source: RunSource, result: _Result, skipped_bits: int) -> None:
        self._spool, self._rows, self._runs = None if source.in_memory else ArraySpool(), 0, list[Any]()
        by_hash, by_position, count = [_NO_ROWS.keys], [_NO_ROWS.keys], 0
        for size, rows in _each(
            lambda run: (len(run.sources), _sorted_run(run, source.undirected, result)),
            source.runs(shard, *source.arguments),
            source.in_memory,
        ):
            if self._spool:
                self._runs.append([None if column is None else self._spool.write(column) for column in rows])
                hashes = (rows.keys >> 1).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
                by_hash.append(np.unique(rows.keys[hashes <= np.uint64(2 ** (64 - skipped_bits) - 1)]))
            else:  # they fit already, and have one owner
                self._runs.append(rows)
            by_position.append(rows.keys[-count % 2**skipped_bits :: 2**skipped_bits].copy())
            self._rows, count = self._rows + size, count + len(rows.keys)
        self._samples = np.concatenate(by_hash), np.concatenate(by_position)
        release_memory()

    def facts(self) -> tuple[int, np.ndarray, np.ndarray]:
        return self._rows, *self._samples

    def cut(self, cuts: np.ndarray) -> np.ndarray:
        """Bucket i has the keys from cuts[i] up to the next. Returns how many of each are here."""
        starts = [(self._spool.read(keys) if self._spool else keys).searchsorted(cuts) for keys, *_ in self._runs]
        self._starts = np.array(starts, np.int64).reshape(-1, len(cuts))
        return np.diff(self._starts).sum(axis=0)

    def bucket(self, number: int) -> EdgeList:
        spans = zip(self._runs, self._starts[:, number : number + 2].tolist(), strict=True)
        read = self._spool.read if self._spool else lambda column, start, stop: column[start:stop]
        parts = [[None if it is None else read(it, a, b) for it in run] for run, (a, b) in spans if a < b]
        return EdgeList.joined([_NO_ROWS, *map(EdgeList._make, parts)])

    def close(self) -> None:
        self._runs = []
        if self._spool:
            self._spool.close()
        release_memory()


def _each(function: Callable[[Any], Any], items: Iterable[Any], on_threads: bool) -> Iterable[Any]:
    return map_ahead(function, items) if on_threads else map(function, items)


def _sorted_run(run: Edges, undirected: bool, result: _Result) -> EdgeList:
    sources, targets, weights, relations, times, *_ = run
    if not undirected:
        keys = pack(sources, targets)
    elif result.both_ways:
        back = slice(None) if np.all(are_apart := sources != targets) else are_apart
        keys = np.concatenate([pack(sources, targets), pack(targets[back], sources[back], True)])
        weights = None if weights is None else np.concatenate([weights, weights[back]])
    else:
        keys = pack(np.minimum(sources, targets), np.maximum(sources, targets), sources > targets)
    if result.as_arcs and weights is None:  # counts add up exactly in any order, and other weights must wait
        keys.sort()
        starts = run_starts(keys)
        return EdgeList(keys if starts.all() else keys[starts], _run_lengths(starts) if result.weighted else None)
    weights = np.ones(len(keys)) if result.weighted and weights is None else weights
    return (EdgeList(keys, weights) if result.as_arcs else EdgeList(keys, weights, relations, times)).sorted()


def _run_lengths(starts: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(starts), append=len(starts)).astype(np.float64)


def _merged(
    _peers: Peers, groups: list[ActorGroup[_SortedRuns]], numbers: range, room: int, result: _Result, on_threads: bool
) -> tuple[Adjacency | EdgeList, tuple[int, int, int]]:
    """A shard, with its numbers of distinct keys, of rows and of self loops. Room left unused takes no memory."""

    def merge(number: int) -> Any:
        calls = [(group, dict.fromkeys(range(len(group.workers)), (number,))) for group in groups]
        rows = EdgeList.joined([reply for group, shards in calls for reply in group.ask(_SortedRuns.bucket, shards)])
        if not len(rows.keys):
            return None
        rows, distinct = rows.merged()
        sources, targets = unpack(rows.keys)
        degrees = np.diff(sources.searchsorted(np.arange(sources[0], int(sources[-1]) + 2, dtype=np.int32)))
        columns = (targets, rows.weights) if result.as_arcs else rows
        return columns, sources[0], degrees, distinct, int(np.count_nonzero(sources == targets))

    offsets, as_written, count, loops = np.zeros(result.num_nodes + 1, np.int64), 0, 0, 0
    whole: Any = (np.empty(0, np.int32), np.empty(0) if result.weighted else None) if result.as_arcs else _NO_ROWS
    for columns, first, degrees, distinct, own_loops in filter(None, _each(merge, numbers, on_threads)):
        if not count:
            whole = [None if it is None else np.empty(room, it.dtype) for it in columns]
        for column, own in zip(whole, columns, strict=True):
            if own is not None:
                column[count : count + len(own)] = own
        offsets[first + 1 :][: len(degrees)] += degrees
        as_written, count, loops = as_written + distinct, count + len(columns[0]), loops + own_loops
    whole = [None if it is None else it[:count] for it in whole]
    release_memory()
    shard = Adjacency(np.cumsum(offsets, out=offsets), *whole) if result.as_arcs else EdgeList(*whole)
    return shard, (as_written, count, loops)
