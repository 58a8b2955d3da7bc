"""The rows that have been read, kept in memory until they are sorted."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neembed.base.ahead import map_ahead
from neembed.base.edges import EdgeInput, Edges
from neembed.base.ids import to_numpy
from neembed.graph.numbering import Numbering
from neembed.graph.shards import group_here
from neembed.graph.sorting import RunSource

_RUN_ROWS = 2**18

T = TypeVar("T")


class Rules(NamedTuple):
    """How rows become arcs."""

    directed: bool
    has_weights: bool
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

    def runs(self, batches: Iterable[Edges], size: int) -> Iterator[Edges]:
        """`apply` to each. Small ones are joined up to this size, since every bucket of a sort visits every run."""
        waiting, count = [], 0
        for batch in map(self.apply, batches):
            waiting.append(batch)
            if (count := count + len(batch.sources)) >= size:
                yield _joined(waiting)
                waiting, count = [], 0
        if waiting:
            yield _joined(waiting)


def _joined(batches: list[Edges]) -> Edges:
    if len(batches) == 1:
        return batches[0]
    return Edges._make(None if column[0] is None else np.concatenate(column) for column in zip(*batches, strict=True))


def mark_sides(batches: Iterable[Edges], num_nodes: int) -> np.ndarray:
    sides = np.zeros((2, num_nodes), np.bool_)
    for batch in batches:
        sides[0, batch.sources] = sides[1, batch.targets] = True
    return sides


class HeldRows:
    """`SpooledRows` does the same on workers' disks."""

    def __init__(self) -> None:
        self._numbering, self.batches, self.count = Numbering(), list[Edges](), 0

    def read(self, edges: EdgeInput) -> list[Any]:
        """Keep the `Edges`, and return all else that the reader yields."""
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
                # Until `number`, each end is the index of a column that `Numbering` holds.
                self.batches.append(Edges._make((*map(self._numbering.add, piece[:2]), *piece[2:])))
                self.count += len(piece.sources)
        return notes

    def number(self, nodes: list[pa.Array], place: str) -> pa.Array:
        """The distinct ids in order, with these too. From here on, the batches hold positions among them."""
        for column in filter(len, nodes):
            self._numbering.add(column)
        ids, columns = self._numbering.finish(place)
        self.batches = [Edges(columns[it.sources], columns[it.targets], *it[2:]) for it in self.batches]
        self._numbering = Numbering()
        return ids

    def map(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """function(batch, *arguments) of each, with small results."""
        return [function(batch, *arguments) for batch in self.batches]

    def sides(self, num_nodes: int) -> np.ndarray:
        """Two rows of flags: whether each node is a source, and a target."""
        return mark_sides(self.batches, num_nodes)

    def change(self, function: Callable[..., Edges], *arguments: Any) -> None:
        """Replace each batch by function(batch, *arguments)."""
        for at, batch in enumerate(map_ahead(lambda it: function(it, *arguments), self.batches)):
            self.batches[at] = batch

    def source(self, rules: Rules) -> RunSource:
        """For a sort. Unless it `keeps_light`, it uses the rows up."""
        batches = self.batches[::-1]
        self.batches = self.batches if rules.keeps_light else []
        group = group_here(batches.pop() for _ in range(len(batches)))
        return RunSource(group, rules.runs, (_RUN_ROWS,), 2 * self.count, undirected=not rules.directed, in_memory=True)

    def close(self) -> None:
        self.batches = []


def _computed(tasks: list[Any]) -> list[Any]:
    import dask

    return list(dask.compute(*tasks))
