"""A graph's triples as rows of (head, tail, relation), each also the other way round with the reversed relation."""

from collections.abc import Iterator
from typing import Any

import dask.bag
import numpy as np

from neembed.corpus.bags import Broadcast, bag_of_calls, held_as
from neembed.corpus.edge_draws import as_drawn
from neembed.graph.edge_list import EdgeList, EdgeShards
from neembed.graph.shards import derived_group
from neembed.kernels.streams import permute, stream_key
from neembed.training.grid import Grid
from neembed.training.interface import Cells, Corpus, Feed

_MIN_BLOCK_ENTITIES = 16  # an entity meets only the negatives of one block at a time
_CELL_TRIPLES, _MAX_EPISODES = 256, 400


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
        ends = np.bincount(cells, minlength=grid.blocks**2).cumsum()
        self._cells = np.split(rows[np.argsort(cells, kind="stable")], ends[:-1])

    def of(self, cells: list[int]) -> list[np.ndarray]:
        return [self._cells[cell] for cell in cells]


class _Dealer:
    def __init__(self, edges: EdgeShards, epochs: int, grid: Grid) -> None:
        self._epochs, self._grid = epochs, grid
        self.shards = derived_group(edges.group, _CellTriples, [(len(edges.names), grid)] * len(edges.group.workers))

    def deal(self, episode: int, slot: int) -> Cells:
        """Each epoch takes a cell's triples in a new order."""
        grid, dealt = self._grid, []
        cells = (grid.cells[slot] @ [grid.blocks, 1]).tolist()
        replies = self.shards.ask(_CellTriples.of, dict.fromkeys(range(len(self.shards.workers)), (cells,)))
        for cell, rows in zip(cells, map(np.concatenate, zip(*replies, strict=True)), strict=True):
            turns = grid.episodes.part_of(self._epochs * len(rows), episode)
            permute(order := np.arange(turns.start, turns.stop), len(rows), stream_key(grid.seed, "triples", cell))
            dealt.append(rows[order])
        ends = np.cumsum(sizes := list(map(len, dealt)))
        return Cells(np.concatenate(dealt), np.column_stack([ends - sizes, ends, ends])[np.newaxis])


def _dealt(dealer: str, episode: int, slot: int) -> list[Cells]:
    return [held_as(dealer).deal(episode, slot)]


class TripleCorpus(Corpus):
    columns = 6  # three, of twice the usual size, since there may be more relations than 16 bits can tell

    def __init__(self, edges: EdgeShards, nodes: int, epochs: int, blocks: int) -> None:
        self._edges, self._passes = edges, epochs
        self.counts: Any = sum(edges.group.map(_count_ends, nodes)).astype(np.float64)  # type: ignore[union-attr]
        self.examples = self.max_episodes = 2 * epochs * sum(edges.counts)
        self.max_blocks = max(1, int(np.count_nonzero(self.counts)) // _MIN_BLOCK_ENTITIES)
        # The slots' copies of the relations drift apart within an episode, so it is as short as is still cheap.
        shortest = max(nodes, blocks * max(_CELL_TRIPLES * blocks, 8 * len(edges.names)))
        self.even_episodes = max(epochs, min(self.examples // shortest, _MAX_EPISODES) * (blocks > 1))
        size = 24 * sum(edges.counts)
        self.held_bytes, self.divided_bytes = (0, size) if edges.group.location else (size, 0)

    def feed(self, grid: Grid) -> Feed:
        held = Broadcast(dealer := _Dealer(self._edges, self._passes, grid))

        def bag(episode: int, _threads: int) -> dask.bag.Bag:
            return bag_of_calls(_dealt, ((held.name, episode, slot) for slot in range(grid.blocks)))

        return Feed(bag, as_drawn, held, by_slot=True, close=dealer.shards.close)
