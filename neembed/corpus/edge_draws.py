"""LINE's corpus: two-node walks, which are edges drawn by weight.

No shard could afford all of an episode's draws, so they are made cell by cell, keyed by seed, round and cell, and
each partition of the bag holds those of one partition of the grid.

A node with few edges has pairs in few cells, and would only ever meet those blocks' negatives. So negatives are
spread: each cell also draws centres that only take negatives, in proportion to its context block's share of the noise.
"""

import math
from collections.abc import Sequence
from concurrent.futures import Executor

import dask.bag
import numpy as np
import scipy.sparse

from neembed.corpus.base import Cells, Feed, Grid, PairBuffer
from neembed.corpus.threaded_bag import bag_of_calls
from neembed.graph.adjacency import Adjacency
from neembed.kernels.draws import count_draws, sort_arcs_by_cell, write_draws
from neembed.kernels.streams import stream_key, substream_keys
from neembed.runtime.broadcast import Broadcast
from neembed.table import slice_of

MAX_EDGE_SAMPLES = 10**15
_DRAWS_PER_ARC = 2  # in a round: an edge that comes many times in a row gives worse vectors
_DRAWS_PER_NODE = 20  # in a round of first order, which also suffers if two blocks train alone for long
_MAX_ROUNDS = 500  # in a run: more gain nothing
_LIGHT_SHARES = (1 / 4, 1 / 20)


def _shares_before(weights: np.ndarray) -> np.ndarray:
    shares = np.zeros(len(weights) + 1)
    np.cumsum(weights, out=shares[1:])
    shares /= shares[-1]
    return shares


class _Sampler:
    """The arcs by cell and the nodes by block, each with its share of the weight."""

    def __init__(self, arcs: scipy.sparse.csr_array, draws: int, one_matrix: bool, grid: Grid) -> None:
        self._draws, self._one_matrix, self._grid = draws, one_matrix, grid
        layout = grid.layout
        self._cell_starts = np.zeros(layout.blocks**2 + 2, np.int64)
        self._arcs, weights = np.empty((arcs.nnz, 2), np.int32), np.empty(arcs.nnz)
        offsets, targets = arcs.indptr.astype(np.int64, copy=False), arcs.indices.astype(np.int32, copy=False)
        sort_arcs_by_cell(
            offsets,
            targets,
            arcs.data,
            layout.codes,
            layout.bits,
            layout.blocks,
            self._cell_starts,
            self._arcs,
            weights,
        )
        self._arc_shares = _shares_before(weights)
        self._node_shares = _shares_before(arcs.sum(axis=1)[layout.by_block])
        self._nodes = np.repeat(layout.codes[layout.by_block] >> layout.bits, 2).astype(np.int32).reshape(-1, 2)

    def draw(self, episode: int, partition: int) -> Cells:
        grid, layout = self._grid, self._grid.layout
        centres, contexts = np.tile(grid.cells[partition], (grid.rounds, 1)).T
        cells = centres * layout.blocks + contexts

        # Every cell of a round has the same phase for its edges, so the round has exactly its number of draws.
        in_episode = len(grid.part_of(self._draws, episode))
        in_round = [len(slice_of(in_episode, turn, grid.rounds)) for turn in range(grid.rounds)]
        draws = np.repeat(np.array(in_round, np.float64), len(grid.cells[partition]))
        keys = np.empty(grid.rounds, np.uint64)
        substream_keys(stream_key(grid.seed, "edges", episode), keys)
        spans = np.column_stack([self._cell_starts[cells], self._cell_starts[cells + 1]])
        edges = (self._arc_shares, spans, draws, np.repeat(keys, len(grid.cells[partition])))

        keys = np.empty(len(cells), np.uint64)
        substream_keys(stream_key(grid.seed, "spread", episode, partition), keys)
        spans = np.column_stack([layout.offsets[centres], layout.offsets[centres + 1]])
        shares = 0 if grid.noise_shares is None else grid.noise_shares[contexts]
        spread = (self._node_shares, spans, draws * shares, keys)

        sizes = np.empty((2, len(cells)), np.int64)
        count_draws(*edges, sizes[0])
        count_draws(*spread, sizes[1])
        ends = np.cumsum(sizes.sum(axis=0))
        splits = ends - sizes[1]
        starts = splits - sizes[0]
        pairs = np.empty((ends[-1], 2), np.int32)
        write_draws(*edges, self._arcs, starts, pairs)
        write_draws(*spread, self._nodes, splits, pairs)
        # A negative that equals the second column is skipped. That must be the centre's own row, or none.
        for cell in np.flatnonzero((centres != contexts) | (not self._one_matrix)):
            pairs[splits[cell] : ends[cell], 1] = -1
        return Cells(pairs, np.column_stack([starts, splits, ends]).reshape(grid.rounds, -1, 3))


def _drawn(sampler: Broadcast[_Sampler], episode: int, partition: int) -> list[Cells]:
    return [sampler.value.draw(episode, partition)]


class _DrawnPairing:
    spreads_negatives = True

    def expand(
        self, parts: Sequence[Cells], episode: int, partitions: range, pool: Executor, buffer: PairBuffer
    ) -> list[Cells]:
        return list(parts)


def flatten_weights(adjacency: Adjacency, both_ends: bool, slack: float) -> tuple[np.ndarray | None, int]:
    """Take square roots of the weights until light nodes get their draws. Returns them, and how many roots.

    No more than a share q of the nodes may have edges that weigh, on average, under q / slack of the mean edge.
    An arc counts for its source, and with `both_ends` for its target too.
    """
    if (weights := adjacency.weights) is None:
        return None, 0
    sources, targets, nodes, roots = adjacency.sources(), adjacency.targets, adjacency.num_nodes, 0
    degrees = adjacency.degrees() + both_ends * np.bincount(targets, minlength=nodes)
    while True:
        scaled = weights / weights.max()  # so that no sum overflows
        totals = np.bincount(sources, scaled, nodes) + both_ends * np.bincount(targets, scaled, nodes)
        means, mean = totals[degrees > 0] / degrees[degrees > 0], math.fsum(totals) / degrees.sum()
        if all(np.mean(means * slack < share * mean) <= share for share in _LIGHT_SHARES):
            return weights, roots
        weights, roots = np.sqrt(weights), roots + 1  # unlike other powers, it has the same bits on every CPU


class EdgeCorpus:
    """`draws` arcs, drawn by weight. With `one_matrix`, direction is ignored and self loops are left out.

    `weights` stand in for the graph's own.
    """

    num_sequences = tokens = 0
    bytes_per_pair = 16
    spreads_negatives = True

    def __init__(self, adjacency: Adjacency, draws: int, one_matrix: bool, weights: np.ndarray | None = None) -> None:
        self._adjacency, self._one_matrix = adjacency, one_matrix
        arcs = (adjacency if weights is None else adjacency._replace(weights=weights)).matrix()
        self.counts = arcs.sum(axis=0) + arcs.sum(axis=1)  # the same for both orders, so their blocks line up
        if one_matrix:
            upper = scipy.sparse.triu(arcs + arcs.T, k=1, format="csr")
            arcs = (upper + upper.T).tocsr()
        self._arcs = arcs
        self.context_counts = arcs.sum(axis=0)
        self.broadcast_bytes = 16 * (arcs.nnz + adjacency.num_nodes)
        self.pairs = self.max_episodes = draws if arcs.nnz else 0

    def rounds(self, episodes: int) -> int:
        draws = _DRAWS_PER_ARC * self._arcs.nnz
        if self._one_matrix:
            draws = min(draws, _DRAWS_PER_NODE * len(self.counts))
        return max(1, round(min(self.pairs / draws, _MAX_ROUNDS) / episodes))

    def fingerprint(self) -> str:
        return self._adjacency.fingerprint()

    def feed(self, grid: Grid) -> Feed:
        sampler = Broadcast(_Sampler(self._arcs, self.pairs, self._one_matrix, grid))

        def bag(episode: int, _threads: int) -> dask.bag.Bag:
            return bag_of_calls(_drawn, ((sampler, episode, partition) for partition in range(len(grid.cells))))

        return Feed(bag, _DrawnPairing(), sampler, by_partition=True)
