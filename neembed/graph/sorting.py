"""Arcs that come in any order, on any workers, become shards: an external sort.

Each worker writes sorted runs to its disk. A sample of their keys by hash says how many distinct arcs there are and who
owns which. A sample by position cuts them into buckets, which each owner merges one at a time from all the runs. Keys
are as in `merge`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from neembed.base.memory import release_memory
from neembed.graph.adjacency import Adjacency
from neembed.graph.merge import Tally, count_runs, pack, run_starts, sum_runs, unpack
from neembed.graph.shards import ArcShards, ByNode
from neembed.runtime import ActorGroup, Footprint, Peers
from neembed.runtime.spool import ArraySpool

_BUCKET_KEYS = 2**21
_SAMPLE_BITS = 18  # about so many keys are sampled
_MERGING_BYTES = 40  # for each key of a bucket


class Run(NamedTuple):
    """Some rows. With `both_ways`, each also gives the arc back. In a weighted sort, no weights mean 1 each."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    both_ways: bool


Runs = Callable[..., Iterable[Run]]


class RunSource(NamedTuple):
    """runs(shard, *arguments) gives the rows of each shard of a group."""

    group: ActorGroup[Any]
    runs: Runs
    arguments: tuple
    max_arcs: int


def sort_arcs(sources: Sequence[RunSource], num_nodes: int, weighted: bool) -> tuple[ArcShards, Tally]:
    """The distinct arcs, on the first source's workers. Repeats add their weights, from the least up.

    The tally's `edges` is that of an undirected graph, if rows went both ways.
    """
    runtime, workers = sources[0].group.runtime(), sources[0].group.workers
    skipped_bits = max(0, sum(source.max_arcs for source in sources).bit_length() - _SAMPLE_BITS)
    with ExitStack() as stack:
        groups = []
        for group, runs, arguments, _ in sources:
            calls = [(group.colocated(), runs, arguments, weighted, skipped_bits)] * len(group.workers)
            groups.append(stack.enter_context(closing(runtime.start(_SortedRuns, group.workers, calls))))
        rows, *samples = zip(*(facts for group in groups for facts in group.map(_SortedRuns.facts)), strict=True)
        by_hash, by_position = (np.sort(np.concatenate(sample)) & ~1 for sample in samples)
        distinct = by_hash[run_starts(by_hash)]
        most_repeats = int(np.unique_counts(by_position).counts.max(initial=1)) - 1 << skipped_bits  # never parted

        arc_bytes = (4 + 8 * weighted) * len(distinct) << skipped_bits
        what = f"A graph of about {len(distinct) << skipped_bits:,} arcs"
        if most_repeats > _BUCKET_KEYS:
            what += f", one of them in about {most_repeats:,} weighted rows that could be summed beforehand,"
        shared = 8 * num_nodes + _MERGING_BYTES * (_BUCKET_KEYS + most_repeats)
        workers = runtime.place(Footprint(4096, arc_bytes, shared=shared), what)
        middles = distinct[np.arange(1, len(workers)) * len(distinct) // len(workers)] if len(distinct) else []
        bounds = np.concatenate([[0], np.resize(middles, len(workers) - 1).astype(np.int64) >> 32, [num_nodes]])
        cuts = np.union1d(bounds << 32, by_position[:: max(1, _BUCKET_KEYS >> skipped_bits)])
        room = np.sum([sizes for group in groups for sizes in group.map(_SortedRuns.cut, cuts)], axis=0)

        firsts = cuts.searchsorted(bounds << 32)
        shares = [(groups, range(a, b), int(room[a:b].sum()), num_nodes, weighted) for a, b in pairwise(firsts)]
        merged = stack.enter_context(closing(runtime.start(_merged, workers, shares)))
        tallies = np.sum(merged.map(_tally_of), axis=0).tolist()
        sizes = [arc_bytes // len(workers)] * len(workers)
        shards = runtime.start(_arcs_of, workers, [(merged.colocated(),)] * len(workers), sizes)
    return ArcShards.in_group(ByNode(shards, bounds), weighted), Tally(sum(rows), *tallies)


def symmetrized(arcs: ArcShards) -> ArcShards:
    """A directed graph's arcs as if it had been read undirected, but for a common factor in the weights."""
    if len(arcs.group.workers) == 1:  # a transpose is several times quicker than a sort
        return arcs.changed(Adjacency.symmetrized, bytes_per_arc=8 + 16 * arcs.weighted)
    source = RunSource(arcs.group, _both_ways, (arcs.max_weight(),), 2 * arcs.num_arcs)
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


def _both_ways(shard: Adjacency, max_weight: float) -> Iterator[Run]:
    for sources, targets, weights in shard.pieces():
        if weights is not None:
            kept = (weights := weights / max_weight) > 0
            sources, targets, weights = sources[kept], targets[kept], weights[kept]
        yield Run(sources, targets, weights, both_ways=True)


def _renumbered(shard: Adjacency, positions: np.ndarray) -> Iterator[Run]:
    positions = positions.astype(np.int32, copy=False)
    for sources, targets, weights in shard.pieces():
        yield Run(positions[sources], positions[targets], weights, both_ways=False)


class _SortedRuns:
    def __init__(
        self, _peers: Peers, shard: Any, runs: Runs, arguments: tuple, weighted: bool, skipped_bits: int
    ) -> None:
        self._spool, self._rows, self._runs = ArraySpool(), 0, list[tuple[Any, Any]]()
        by_hash, by_position, count = [np.empty(0, np.int64)], [np.empty(0, np.int64)], 0
        for run in runs(shard, *arguments):
            keys, weights = _sorted_keys(run, weighted)
            self._runs.append((self._spool.write(keys), None if weights is None else self._spool.write(weights)))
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
        starts = [self._spool.read(keys).searchsorted(cuts) for keys, _ in self._runs]
        self._starts = np.array(starts, np.int64).reshape(-1, len(cuts))
        return np.diff(self._starts).sum(axis=0)

    def bucket(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        keys, weights = [np.empty(0, np.int64)], [np.empty(0)]
        for (own_keys, own_weights), span in zip(self._runs, self._starts[:, number : number + 2], strict=True):
            if span[0] < span[1]:
                keys.append(self._spool.read(own_keys, *span))
                weights += [] if own_weights is None else [self._spool.read(own_weights, *span)]
        return np.concatenate(keys), np.concatenate(weights)

    def close(self) -> None:
        self._spool.close()
        release_memory()


def _sorted_keys(run: Run, weighted: bool) -> tuple[np.ndarray, np.ndarray | None]:
    sources, targets, weights, both_ways = run
    back = np.flatnonzero(sources != targets) if both_ways else np.empty(0, np.int64)
    keys = np.empty(len(sources) + len(back), np.int64)
    pack(sources, targets, False, keys[: len(sources)])
    pack(targets[back], sources[back], True, keys[len(sources) :])
    if weights is None:
        keys.sort()
        starts = run_starts(keys)  # counts add up exactly in any order, and other weights must wait for all their rows
        return keys[starts], count_runs(starts) if weighted else None
    order = np.argsort(keys)
    return keys[order], np.concatenate([weights, weights[back]])[order]


def _merged(
    _peers: Peers, groups: list[ActorGroup[_SortedRuns]], buckets: range, room: int, num_nodes: int, weighted: bool
) -> tuple[Adjacency, tuple[int, int]]:
    """A shard, with its distinct rows and its undirected edges. Room that repeats leave unused takes no memory."""
    offsets, targets, sums = np.zeros(num_nodes + 1, np.int64), np.empty(room, np.int32), np.empty(room * weighted)
    count = as_written = edges = 0
    for number in buckets:
        replies = [
            reply
            for group in groups
            for reply in group.ask(_SortedRuns.bucket, dict.fromkeys(range(len(group.workers)), (number,)))
        ]
        keys, weights = map(np.concatenate, zip(*replies, strict=True))
        del replies
        if not len(keys):
            continue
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
    release_memory()
    return Adjacency(offsets, targets[:count], sums[:count] if weighted else None), (as_written, edges)


def _tally_of(merged: tuple[Adjacency, tuple[int, int]]) -> tuple[int, int]:
    return merged[1]


def _arcs_of(_peers: Peers, merged: tuple[Adjacency, tuple[int, int]]) -> Adjacency:
    return merged[0]
