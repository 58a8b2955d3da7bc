"""From numbered edges to compressed rows, by sorting, so that the order of the input cannot matter.

An arc is packed in one int64 key: its source, its target, and a last bit that says whether it was written the
other way round.
"""

from typing import NamedTuple

import numpy as np

from neembed.base.ahead import map_ahead, thread_count
from neembed.graph.adjacency import Adjacency

_SLICE = 1 << 17  # keys worked on at once, so that temporaries stay in the cache

Ends = tuple[np.ndarray, np.ndarray]  # int32 sources and targets


class Tally(NamedTuple):
    rows: int
    as_written: int  # distinct rows, where a, b is not b, a
    edges: int


def link_unweighted(batches: list[Ends], num_nodes: int, *, directed: bool) -> tuple[Adjacency, Tally]:
    """Empties `batches`, to free their memory."""
    copies = 1 if directed else 2
    bounds = copies * np.cumsum([0, *(len(sources) for sources, _ in batches)])
    keys = np.empty(bounds[-1], np.int64)

    def fill(index: int) -> None:
        sources, targets = batches[index]
        pack(sources, targets, False, keys[bounds[index] :][: len(sources)])
        if not directed:
            pack(targets, sources, True, keys[bounds[index] + len(sources) : bounds[index + 1]])

    list(map_ahead(fill, range(len(batches))))
    batches.clear()
    _sort(keys)
    adjacency, distinct_keys, loops = _compress(keys, num_nodes)
    edges = len(adjacency.targets) if directed else (len(adjacency.targets) + loops) // 2
    return adjacency, Tally(len(keys) // copies, distinct_keys // copies, edges)


def sum_repeats(
    batches: list[Ends], weights: np.ndarray | None, *, directed: bool
) -> tuple[np.ndarray, np.ndarray, Tally]:
    """Each edge's key, in order, and the sum of its weights or else of its rows. Empties `batches`."""

    def keys_of(ends: Ends) -> np.ndarray:
        keys = np.empty(len(ends[0]), np.int64)
        if directed:
            pack(*ends, False, keys)
        else:
            pack(np.minimum(*ends), np.maximum(*ends), ends[0] > ends[1], keys)
        return keys

    keys = np.concatenate(list(map_ahead(keys_of, batches)))
    batches.clear()
    if weights is not None:
        weights[:] = weights[np.argsort(keys)]
    _sort(keys)
    as_written = int(np.count_nonzero(run_starts(keys)))
    keys &= ~1
    starts = run_starts(keys)
    if weights is None:
        weights = count_runs(starts)
    elif not starts.all():
        weights = sum_runs(weights, starts)
    return keys[starts], weights, Tally(len(keys), as_written, len(weights))


def link_weighted(keys: np.ndarray, weights: np.ndarray, num_nodes: int) -> Adjacency:
    """An arc for each edge that `sum_repeats` gives."""
    return _compress(keys, num_nodes)[0]._replace(weights=weights)


def add_reverse_arcs(one_way: Adjacency) -> Adjacency:
    from scipy.sparse import csr_array  # moves weights with their arcs faster than an indirect sort

    offsets, targets, weights = one_way
    narrow_offsets = offsets.astype(np.int32) if len(targets) < 2**31 else offsets  # or targets become int64 too
    upper = csr_array((weights, targets, narrow_offsets), shape=(one_way.num_nodes, one_way.num_nodes))
    both = upper.maximum(upper.T)  # a sum would double the self loops
    both.sort_indices()
    return Adjacency(both.indptr.astype(np.int64), both.indices.astype(np.int32, copy=False), both.data)


def unpack(keys: np.ndarray) -> Ends:
    return (keys >> 32).astype(np.int32), (keys.astype(np.uint32) >> 1).view(np.int32)


def pack(sources: np.ndarray, targets: np.ndarray, swapped: bool | np.ndarray, keys: np.ndarray) -> None:
    keys[:] = sources
    keys <<= 32
    keys |= targets.view(np.uint32) << 1 | swapped


def _sort(keys: np.ndarray) -> None:
    if thread_count() == 1 or len(keys) < _SLICE:
        return keys.sort()
    half = len(keys) // 2
    keys.partition(half)
    list(map_ahead(np.ndarray.sort, (keys[:half], keys[half:])))


def _compress(keys: np.ndarray, num_nodes: int) -> tuple[Adjacency, int, int]:
    """The distinct arcs among sorted keys, the number of distinct keys, and the number of self loops."""

    def look_at(start: int) -> tuple[int, np.ndarray, np.ndarray, int, int]:
        piece, previous = keys[start : start + _SLICE], keys[start - 1] if start else np.int64(-1)
        changes = (piece ^ np.append(previous, piece[:-1])).view(np.uint64)
        sources, targets = unpack(piece[changes > 1])
        first = int(previous >> 32) + 1
        row_starts = sources.searchsorted(np.arange(first, (piece[-1] >> 32) + 1, dtype=np.int32))
        return first, row_starts, targets, int(np.count_nonzero(changes)), int(np.count_nonzero(sources == targets))

    offsets, all_targets = np.empty(num_nodes + 1, np.int64), np.empty(len(keys), np.int32)
    rows = arcs = distinct_keys = loops = 0
    for first, row_starts, targets, new_keys, new_loops in map_ahead(look_at, range(0, len(keys), _SLICE)):
        rows = first + len(row_starts)
        offsets[first:rows] = arcs + row_starts
        all_targets[arcs : arcs + len(targets)] = targets
        arcs, distinct_keys, loops = arcs + len(targets), distinct_keys + new_keys, loops + new_loops
    offsets[rows:] = arcs
    return Adjacency(offsets, all_targets[:arcs], None), distinct_keys, loops  # pages past the end take no memory


def run_starts(keys: np.ndarray) -> np.ndarray:
    starts = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def count_runs(starts: np.ndarray) -> np.ndarray:
    """Their lengths, as weights."""
    return np.diff(np.flatnonzero(starts), append=len(starts)).astype(np.float64)


def sum_runs(weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Add each run from its least weight up: a sum of three or more floats depends on their order."""
    runs = np.cumsum(starts)
    runs -= 1
    in_long_run = np.flatnonzero((np.bincount(runs) > 2)[runs])
    values = weights[in_long_run]
    weights[in_long_run] = values[np.lexsort((values, runs[in_long_run]))]
    return np.bincount(runs, weights)
