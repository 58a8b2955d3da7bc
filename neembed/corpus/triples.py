"""A graph's triples as rows of (head, tail, relation), each also the other way round with the reversed relation."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np

from neembed.corpus.bags import feed_by_slot
from neembed.graph.edge_list import EdgeList, EdgeShards
from neembed.graph.shards import derived_group
from neembed.kernels.streams import permute, stream_key
from neembed.training.grid import Grid
from neembed.training.interface import Cells, Corpus, Feed

_MIN_BLOCK_ENTITIES = 16  # an entity meets only the negatives of one block at a time
_CELL_TRIPLES, _MIN_EPISODES, _MAX_EPISODES = 256, 8, 400


def both_ways(edges: EdgeList, relations: int) -> Iterator[np.ndarray]:
    """Some rows at a time. Relation r reversed is r + `relations`."""
    for sources, targets, _, kinds, *_ in edges.pieces():
        kinds = np.asarray(kinds, np.int32)
        yield np.column_stack([sources, targets, kinds, targets, sources, kinds + relations]).reshape(-1, 3)


def _count_ends(edges: EdgeList, nodes: int) -> np.ndarray:
    return sum((np.bincount(rows[:, 0], minlength=nodes) for rows in both_ways(edges, 0)), np.zeros(nodes, np.int64))


class _CellTriples:
    """A shard's triples by cell, in their order."""

    def __init__(self, edges: EdgeList, relations: int, grid: Grid) -> None:
        layout, rows = grid.layout, np.concatenate([np.empty((0, 3), np.int32), *both_ways(edges, relations)])
        cells = layout.blocks_of(rows[:, 0]).astype(np.int32) * grid.blocks + layout.blocks_of(rows[:, 1])
        rows[:, :2] = layout.codes[rows[:, :2]] >> layout.bits
        self.sizes, self._rows = np.bincount(cells, minlength=grid.blocks**2), rows[np.argsort(cells, kind="stable")]

    def take(self, places: np.ndarray) -> np.ndarray:
        return self._rows[places]


class _Dealer:
    def __init__(self, edges: EdgeShards, epochs: int, grid: Grid) -> None:
        self._epochs, self._grid = epochs, grid
        self.shards = derived_group(edges.group, _CellTriples, [(len(edges.names), grid)] * len(edges.group.workers))
        sizes = np.array(self.shards.map(attrgetter("sizes")))  # by shard and cell
        self._ends_in_cells, self._ends_in_shards = sizes.cumsum(axis=0), sizes.cumsum(axis=1)

    def draw(self, episode: int, slot: int) -> Cells:
        """Each epoch takes a cell's triples in a new order. Among them, one shard's follow another's."""
        grid, found = self._grid, []
        for cell in (grid.cells[slot] @ [grid.blocks, 1]).tolist():
            ends = self._ends_in_cells[:, cell]
            turns = grid.episodes.part_of(self._epochs * int(ends[-1]), episode)
            permute(order := np.arange(turns.start, turns.stop), ends[-1], stream_key(grid.seed, "triples", cell))
            owners = ends.searchsorted(order, "right")
            found.append((owners, order - ends[owners] + self._ends_in_shards[owners, cell]))
        (owners, places), shards = np.hstack(found), range(len(self.shards.workers))
        rows, wanted = np.empty((len(places), 3), np.int32), {it: (places[owners == it],) for it in shards}
        rows[np.argsort(owners, kind="stable")] = np.concatenate(self.shards.ask(_CellTriples.take, wanted))
        ends = np.cumsum(sizes := [len(it) for it, _ in found])
        return Cells(rows, np.column_stack([ends - sizes, ends, ends])[np.newaxis])


class TripleCorpus(Corpus):
    columns = 6  # three, of twice the usual size, since there may be more relations than 16 bits can tell

    def __init__(self, edges: EdgeShards, nodes: int, epochs: int, blocks: int) -> None:
        self._edges, self._passes = edges, epochs
        self.counts: Any = sum(edges.group.map(_count_ends, nodes)).astype(np.float64)  # type: ignore[union-attr]
        self.examples = self.max_episodes = 2 * epochs * sum(edges.counts)
        self.max_blocks = max(1, int(np.count_nonzero(self.counts)) // _MIN_BLOCK_ENTITIES)
        # The slots' copies of the relations drift apart within an episode, so it is as short as is still cheap.
        # Each moves the entities between workers once for every block.
        shortest = max(nodes * max(blocks // 4, 1), blocks * max(_CELL_TRIPLES * blocks, 8 * len(edges.names)))
        merges = min(max(self.examples // shortest, _MIN_EPISODES), _MAX_EPISODES)  # after too few, they never agree
        self.even_episodes = max(epochs, merges * (blocks > 1))
        size = 24 * sum(edges.counts)
        self.held_bytes, self.divided_bytes = (0, size) if edges.group.location else (size, 0)

    def feed(self, grid: Grid) -> Feed:
        return feed_by_slot(_Dealer(self._edges, self._passes, grid), grid.blocks)
