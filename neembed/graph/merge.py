"""From numbered edges to compressed rows, by sorting, so that the order of the input cannot matter.

An edge is packed in one int64 key: its source, its target, and a last bit that says whether they were swapped.
"""

from typing import NamedTuple

import numpy as np

from neembed.graph.adjacency import Adjacency
from neembed.graph.threads import map_ahead, thread_count

_SLICE = 1 << 16  # keys worked on at once, so that temporaries stay in the cache


class Merged(NamedTuple):
    keys: np.ndarray  # ascending and distinct, with the last bit clear
    weights: np.ndarray | None
    repeats: int
    reversed: int


def pack(sources: np.ndarray, targets: np.ndarray, *, directed: bool) -> np.ndarray:
    if directed:
        return (sources.astype(np.int64) << 32) | (targets.astype(np.int64) << 1)
    return pack(np.minimum(sources, targets), np.maximum(sources, targets), directed=True) | (sources > targets)


def unpack(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return keys >> 32, (keys & 0xFFFFFFFF) >> 1


def merge_repeats(keys: np.ndarray, weights: np.ndarray | None, *, count: bool) -> Merged:
    """Keep each edge once, with the sum of its weights or, if `count`, of its rows. `keys` is overwritten."""
    if weights is not None:
        weights = weights[np.argsort(keys)]
    _sort(keys)
    as_written = np.count_nonzero(_run_starts(keys))
    keys &= ~1
    starts = _run_starts(keys)
    distinct = np.count_nonzero(starts)
    if weights is not None:
        weights = _sum_runs(weights, starts) if distinct < len(keys) else weights
    elif count:
        weights = np.diff(np.flatnonzero(starts), append=len(keys)).astype(np.float64)
    merged = keys[starts] if distinct < len(keys) else keys
    return Merged(merged, weights, int(len(keys) - as_written), int(as_written - distinct))


def to_adjacency(keys: np.ndarray, weights: np.ndarray | None, num_nodes: int, *, directed: bool) -> Adjacency:
    if not directed and weights is None:
        keys = _with_reverse_arcs(keys)
    offsets = np.zeros(num_nodes + 1, np.int64)
    targets = np.empty(len(keys), np.int32)
    for start in range(0, len(keys), _SLICE):
        sources, targets[start : start + _SLICE] = unpack(keys[start : start + _SLICE])
        offsets[sources[0] + 1 : sources[-1] + 2] += np.bincount(sources - sources[0])
    np.cumsum(offsets, out=offsets)
    adjacency = Adjacency(offsets, targets, weights)
    return adjacency if directed or weights is None else _with_transpose(adjacency)


def _sort(keys: np.ndarray) -> None:
    if thread_count() == 1 or len(keys) < _SLICE:
        return keys.sort()
    half = len(keys) // 2
    keys.partition(half)
    list(map_ahead(np.ndarray.sort, (keys[:half], keys[half:])))


def _run_starts(keys: np.ndarray) -> np.ndarray:
    starts = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def _sum_runs(weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Add each run from its least weight up: a sum of three or more floats depends on their order."""
    runs = np.cumsum(starts)
    runs -= 1
    in_long_run = np.flatnonzero((np.bincount(runs) > 2)[runs])
    values = weights[in_long_run]
    weights[in_long_run] = values[np.lexsort((values, runs[in_long_run]))]
    return np.bincount(runs, weights)


def _with_reverse_arcs(keys: np.ndarray) -> np.ndarray:
    arcs = np.empty(2 * len(keys), np.int64)
    arcs[: len(keys)] = keys
    end = len(keys)
    for start in range(0, len(keys), _SLICE):
        sources, targets = unpack(keys[start : start + _SLICE])
        reverse = pack(targets, sources, directed=True)[sources != targets]
        arcs[end : end + len(reverse)] = reverse
        end += len(reverse)
    _sort(arcs[:end])
    return arcs[:end]


def _with_transpose(upper: Adjacency) -> Adjacency:
    """Weights have to move with their arcs, which SciPy does faster than an indirect sort."""
    from scipy.sparse import csr_array

    offsets = upper.offsets.astype(np.int32) if len(upper.targets) < 2**31 else upper.offsets  # or all go to int64
    matrix = csr_array((upper.weights, upper.targets, offsets), shape=(upper.num_nodes,) * 2)
    both = matrix.maximum(matrix.T)  # a sum would double the self loops
    both.sort_indices()
    return Adjacency(both.indptr.astype(np.int64), both.indices.astype(np.int32, copy=False), both.data)
