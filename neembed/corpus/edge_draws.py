"""Edges, drawn by weight.

No shard could afford all of an episode's draws, so they are made cell by cell, keyed by seed, round and cell, and
each partition of the bag holds those of one slot of the grid.

A node with few edges has pairs in few cells, and would only ever meet those blocks' negatives. So negatives are
spread: each cell also draws centres that only take negatives, in proportion to its context block's share of the noise.
"""

import itertools
import math
from typing import Any

import numpy as np

from neembed.corpus.bags import feed_by_slot
from neembed.graph.adjacency import Adjacency
from neembed.graph.shards import ArcShards
from neembed.kernels.draws import copy_runs, count_draws, shuffle_runs, sort_arcs_by_cell, write_draws
from neembed.kernels.streams import stream_key, substream_keys
from neembed.table import slice_of
from neembed.table.shard import plain
from neembed.training.grid import Grid
from neembed.training.interface import Cells, Corpus, Feed

MAX_EDGE_SAMPLES = 10**15
_MAX_ROUNDS = 500  # in a run: more gain nothing
_LIGHT_SHARES = (1 / 4, 1 / 20)


def _shares_before(weights: np.ndarray) -> np.ndarray:
    shares = np.zeros(len(weights) + 1)
    np.cumsum(weights, out=shares[1:])
    shares /= shares[-1]
    return shares


def _sorted_by_cell(shard: Adjacency, grid: Grid, scale: float, *room: Any) -> None:
    weights, codes = np.empty(0) if shard.weights is None else shard.weights, tuple(side.codes for side in grid.sides)
    sort_arcs_by_cell(shard.offsets, shard.targets, weights, scale, codes, grid.layout.bits, grid.blocks, *room)


def _cell_sums(shard: Adjacency, grid: Grid, scale: float) -> np.ndarray:
    """Each cell's arcs, and their weight."""
    sums = np.zeros((2, grid.blocks**2), np.int64)
    _sorted_by_cell(shard, grid, scale, *sums, 1, np.empty((0, 2), grid.place_type), np.empty(0))
    return sums


class _CellArcs:
    """A shard's arcs by cell. Among all arcs, a cell's follow those of the cell before, shard after shard."""

    def __init__(self, shard: Adjacency, grid: Grid, scale: float, total: int, own: np.ndarray) -> None:
        sizes, before = own[0], own[1].copy()
        self._ends = np.cumsum(sizes + 1) - 1  # each cell has one more share, for its end
        self._starts, cursors = self._ends - sizes, self._ends - sizes
        self._pairs, self._shares = np.empty((self._ends[-1] + 1, 2), grid.place_type), np.empty(self._ends[-1] + 1)
        _sorted_by_cell(shard, grid, scale, cursors, before, total, self._pairs, self._shares)
        self._shares[self._ends] = before / np.float64(total)

    def draw(self, cells: np.ndarray, draws: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many of each cell's draws fall on the arcs here, and those draws end to end."""
        spans = self._shares, np.column_stack([self._starts[cells], self._ends[cells]]), plain(draws), plain(keys)
        count_draws(*spans, sizes := np.empty(len(cells), np.int64))
        pairs = np.empty((sizes.sum(), 2), self._pairs.dtype)
        write_draws(*spans, self._pairs, np.cumsum(sizes) - sizes, pairs)
        return sizes, pairs


class _Sampler:
    """The arcs by cell and the nodes by block, each with its share of the weight."""

    def __init__(
        self, arcs: ArcShards, draws: int, noise: np.ndarray | None, one_matrix: bool, shuffled: bool, grid: Grid
    ) -> None:
        self._draws, self._one_matrix, self._shuffled, self._grid = draws, one_matrix, shuffled, grid
        strengths = arcs.out_weights()
        layout, scale = grid.sides[0], 2.0 ** (61 - math.frexp(math.fsum(strengths))[1])
        sizes, weights = np.transpose(arcs.group.map(_cell_sums, grid, scale), (1, 2, 0))  # by cell and shard
        before = np.cumsum(weights).reshape(weights.shape) - weights
        own = list(np.transpose([sizes, before], (2, 0, 1)))
        self.shards = arcs.derive(_CellArcs, grid, scale, int(weights.sum()), each=own, bytes_per_arc=16).group
        self._first_arcs = np.cumsum(sizes.sum(axis=1)) - sizes.sum(axis=1)
        self._node_shares = _shares_before(strengths[layout.by_block])
        self._nodes = np.repeat(layout.codes[layout.by_block] >> layout.bits, 2).astype(grid.place_type).reshape(-1, 2)
        sums = np.zeros(grid.blocks) if noise is None else grid.sides[1].block_sums(noise)
        self._noise_shares = sums / (math.fsum(sums) or 1)

    def draw(self, episode: int, slot: int) -> Cells:
        grid, layout = self._grid, self._grid.sides[0]
        centres, contexts = np.tile(grid.cells[slot], (grid.rounds, 1)).T
        cells = centres * layout.blocks + contexts

        # Every cell of a round has the same phase for its edges, so the round has exactly its number of draws.
        in_episode = len(grid.episodes.part_of(self._draws, episode))
        in_round = [len(slice_of(in_episode, turn, grid.rounds)) for turn in range(grid.rounds)]
        draws = np.repeat(np.array(in_round, np.float64), len(grid.cells[slot]))
        keys = np.empty(grid.rounds, np.uint64)
        substream_keys(stream_key(grid.seed, "edges", episode), keys)
        edge_keys = np.repeat(keys, len(grid.cells[slot]))
        everyone = dict.fromkeys(range(len(self.shards.workers)), (cells, draws, edge_keys))
        edges = self.shards.ask(_CellArcs.draw, everyone)

        keys = np.empty(len(cells), np.uint64)
        substream_keys(stream_key(grid.seed, "spread", episode, slot), keys)
        spans = np.column_stack([layout.offsets[centres], layout.offsets[centres + 1]])
        spread = (self._node_shares, spans, draws * self._noise_shares[contexts], keys)

        sizes = np.array([sum(own for own, _ in edges)] * 2)
        count_draws(*spread, sizes[1])
        ends = np.cumsum(sizes.sum(axis=0))
        splits = ends - sizes[1]
        starts = splits - sizes[0]
        pairs, cursors = np.empty((ends[-1], 2), grid.place_type), starts.copy()
        for own, drawn in edges:
            copy_runs(plain(drawn), plain(own), cursors, pairs)
        write_draws(*spread, self._nodes, splits, pairs)
        if self._shuffled:
            shuffle_runs(pairs, starts, splits, edge_keys, self._first_arcs[cells])
        shuffle_runs(pairs, splits, ends, keys, layout.offsets[centres])
        # A negative that equals the second column is skipped. That must be the centre's own row, or none.
        for cell in np.flatnonzero((centres != contexts) | (not self._one_matrix)):
            pairs[splits[cell] : ends[cell], 1] = np.iinfo(pairs.dtype).max
        return Cells(pairs, np.column_stack([starts, splits, ends]).reshape(grid.rounds, -1, 3))


def with_unit_weights(arcs: ArcShards) -> ArcShards:
    """Unless they have weights already."""
    return arcs if arcs.weighted else arcs.changed(_flattened, 0, 1, bytes_per_arc=8)


def flatten_weights(arcs: ArcShards, both_ends: bool, slack: float) -> tuple[ArcShards, int]:
    """Take square roots of the weights until light nodes get their draws. Returns the arcs, and how many roots.

    No more than a share q of the nodes may have edges that weigh, on average, under q / slack of the mean edge.
    An arc counts for its source, and with `both_ends` for its target too. The largest weight becomes 1, so that no sum
    overflows.
    """
    if not arcs.weighted:
        return arcs, 0
    degrees, largest = arcs.degrees() + (arcs.in_weights(unweighted=True) if both_ends else 0), arcs.max_weight()
    for roots in itertools.count():
        flat = arcs.changed(_flattened, roots, largest, bytes_per_arc=8)
        totals = flat.out_weights() + (flat.in_weights() if both_ends else 0)
        means, mean = totals[degrees > 0] / degrees[degrees > 0], math.fsum(totals) / degrees.sum()
        if all(np.mean(means * slack < share * mean) <= share for share in _LIGHT_SHARES):
            break
        flat.close()
    return flat, roots


def _flattened(shard: Adjacency, roots: int, largest: float) -> Adjacency:
    weights = np.ones(len(shard.targets)) if shard.weights is None else shard.weights
    for _ in range(roots):
        weights, largest = np.sqrt(weights), math.sqrt(largest)  # unlike other powers, the same bits on every CPU
    return shard._replace(weights=np.maximum(weights / largest, np.finfo(float).tiny))  # no arc may weigh nothing


class EdgeCorpus(Corpus):
    """`draws` arcs, drawn by weight, about `in_round` at a time. With `noise`, negatives are spread by that."""

    def __init__(
        self,
        arcs: ArcShards,
        counts: np.ndarray,
        draws: int,
        in_round: float,
        noise: np.ndarray | None = None,
        one_matrix: bool = False,
        shuffled: bool = True,  # or else a cell's draws are in the order of their centres
        sides: tuple[np.ndarray, np.ndarray] | None = None,
        even_episodes: int = 0,
        max_blocks: int | None = None,
    ) -> None:
        self._arcs, self._in_round, self._how = arcs, in_round, (noise, one_matrix, shuffled)
        self.counts, self.examples, self.max_episodes = counts, draws, draws
        self.sides, self.even_episodes, self.max_blocks = sides, even_episodes, max_blocks or len(counts)
        self.rows_per_example = 1 if noise is None else 2
        self.held_bytes = arcs.bytes_copied(16, 0) + 16 * arcs.num_nodes
        self.divided_bytes = 16 * arcs.num_arcs - arcs.bytes_copied(16, 0)

    def rounds(self, episodes: int) -> int:
        return max(1, round(min(self.examples / self._in_round, _MAX_ROUNDS) / episodes))

    def feed(self, grid: Grid) -> Feed:
        return feed_by_slot(_Sampler(self._arcs, self.examples, *self._how, grid), grid.blocks)
