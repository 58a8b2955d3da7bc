"""Where the rows that have been read are kept, until they become arcs."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.ahead import map_ahead
from neembed.base.edges import EdgeInput, Edges
from neembed.base.ids import to_numpy
from neembed.base.memory import release_memory
from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeShards, merge_in_memory
from neembed.graph.merge import Tally, add_reverse_arcs, link_unweighted, link_weighted, sum_repeats
from neembed.graph.numbering import Numbering
from neembed.graph.shards import ArcShards

T = TypeVar("T")


class Rules(NamedTuple):
    """How rows become arcs."""

    directed: bool
    has_weights: bool
    count_repeats: bool = False
    min_weight: float | None = None  # of a row
    relations: pa.Array | None = None  # all the names, in order
    keeps_light: bool = False  # only the rows that `min_weight` leaves out

    def apply(self, batch: Edges) -> Edges:
        sources, targets, weights = batch[:3]
        rows: Any = None
        if weights is not None:
            is_kept = (weights >= self.min_weight if self.min_weight else weights > 0) != self.keeps_light
            rows = None if is_kept.all() else np.flatnonzero(is_kept)
        relations = batch.relations
        if self.relations is not None and batch.relation_names is not None:
            codes = pc.index_in(batch.relation_names.cast(self.relations.type), self.relations)
            relations = to_numpy(codes).astype(np.uint16)[relations]
        columns = [sources, targets, weights if self.has_weights else None, relations, batch.times]
        if self.directed and np.any(batch.two_way):  # such rows become two arcs
            rows = np.arange(len(sources)) if rows is None else rows
            back = rows[(batch.two_way & (sources != targets))[rows]]
            columns[:2] = np.append(sources[rows], targets[back]), np.append(targets[rows], sources[back])
            return Edges(*columns[:2], *(None if it is None else it[np.append(rows, back)] for it in columns[2:]))
        return Edges(*(it if rows is None or it is None else it[rows] for it in columns))


class RowStore(Protocol):
    def read(self, edges: EdgeInput) -> list[Any]:
        """Keep the `Edges`, and return all else that the reader yields."""

    def number(self, nodes: list[pa.Array], place: str) -> pa.Array:
        """The distinct ids in order, with these too. From here on, the batches hold positions among them."""

    def map(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """function(batch, *arguments) of each, with small results."""

    def sides(self, num_nodes: int) -> np.ndarray:
        """Two rows of flags: whether each node is a source, and a target."""

    def change(self, function: Callable[..., Edges], *arguments: Any) -> None:
        """Replace each batch by function(batch, *arguments)."""

    def edges(self, num_nodes: int, rules: Rules, names: list[Any]) -> EdgeShards: ...

    def link(self, num_nodes: int, rules: Rules) -> tuple[Adjacency | ArcShards | None, Tally]:
        """The arcs, if any are left. Unless it `keeps_light`, it uses the rows up."""

    def close(self) -> None: ...


def mark_sides(batches: Iterable[Edges], num_nodes: int) -> np.ndarray:
    sides = np.zeros((2, num_nodes), np.bool_)
    for batch in batches:
        sides[0, batch.sources] = sides[1, batch.targets] = True
    return sides


class HeldRows(RowStore):
    """In this process's memory."""

    def __init__(self) -> None:
        self._numbering, self.batches = Numbering(), list[Edges]()

    def read(self, edges: EdgeInput) -> list[Any]:
        parts, notes = edges.parts(_computed), []
        # All at once: computed one by one, partitions that follow a shuffle would each repeat it.
        parts = (_computed(parts) if parts and hasattr(parts[0], "dask") else parts)[::-1]
        while parts:
            notes += self.take(edges.read(parts.pop()))
        return notes

    def take(self, pieces: Iterable[Any]) -> list[Any]:
        notes = []
        for piece in pieces:
            if not isinstance(piece, Edges):
                notes.append(piece)
            elif len(piece.sources):
                self.add(piece)
        return notes

    def add(self, rows: Edges) -> None:
        self.batches.append(Edges(self._numbering.add(rows.sources), self._numbering.add(rows.targets), *rows[2:]))

    def number(self, nodes: list[pa.Array], place: str) -> pa.Array:
        for column in filter(len, nodes):
            self._numbering.add(column)
        ids, columns = self._numbering.finish(place)
        self.batches = [Edges(columns[it.sources], columns[it.targets], *it[2:]) for it in self.batches]
        self._numbering = Numbering()
        return ids

    def map(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        return [function(batch, *arguments) for batch in self.batches]

    def sides(self, num_nodes: int) -> np.ndarray:
        return mark_sides(self.batches, num_nodes)

    def change(self, function: Callable[..., Edges], *arguments: Any) -> None:
        for at, batch in enumerate(map_ahead(lambda it: function(it, *arguments), self.batches)):
            self.batches[at] = batch

    def edges(self, num_nodes: int, rules: Rules, names: list[Any]) -> EdgeShards:
        edges = merge_in_memory(self.map(rules.apply), num_nodes, rules.directed, rules.count_repeats)
        self.batches = [batch._replace(relations=None, times=None, relation_names=None) for batch in self.batches]
        return EdgeShards.here(edges, names)

    def link(self, num_nodes: int, rules: Rules) -> tuple[Adjacency | None, Tally]:
        kept = self.map(rules.apply)
        ends = [(batch.sources, batch.targets) for batch in kept]
        weights = np.concatenate([batch.weights for batch in kept]) if rules.has_weights else None
        self.batches = self.batches if rules.keeps_light else []
        del kept
        release_memory()  # the batches' weights were Arrow's
        if not any(len(sources) for sources, _ in ends):
            return None, Tally(0, 0, 0)
        if weights is None and not rules.count_repeats:
            return link_unweighted(ends, num_nodes, directed=rules.directed)
        keys, weights, tally = sum_repeats(ends, weights, directed=rules.directed)
        adjacency = link_weighted(keys, weights, num_nodes)
        del keys  # the peak of memory comes next
        return adjacency if rules.directed else add_reverse_arcs(adjacency), tally

    def close(self) -> None:
        self.batches = []


def _computed(tasks: list[Any]) -> list[Any]:
    import dask

    return list(dask.compute(*tasks))
