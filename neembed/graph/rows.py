"""Where a `Builder` keeps the rows that it has read, until they become arcs."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from neembed.base.memory import release_memory
from neembed.graph.adjacency import Adjacency
from neembed.graph.merge import Tally, add_reverse_arcs, link_unweighted, link_weighted, sum_repeats
from neembed.graph.numbering import Numbering
from neembed.graph.shards import ArcShards

T = TypeVar("T")


class EdgeBatch(NamedTuple):
    sources: Any  # columns of a numbering and, once that is finished, int32 positions
    targets: Any
    weights: np.ndarray | None
    two_way: bool | np.ndarray  # in a directed graph, such rows become two arcs


class Rules(NamedTuple):
    """How rows become arcs."""

    directed: bool
    has_weights: bool
    count_repeats: bool
    min_weight: float | None  # of a row

    def apply(self, batch: EdgeBatch) -> tuple[EdgeBatch, int]:
        """The rows to link, and how many were too light."""
        sources, targets, weights = batch.sources, batch.targets, batch.weights if self.has_weights else None
        if self.directed and np.any(batch.two_way):
            back = batch.two_way & (sources != targets)
            sources, targets = np.append(sources, targets[back]), np.append(targets, sources[back])
            weights = None if weights is None else np.append(weights, weights[back])
        if weights is None or (keep := weights >= self.min_weight if self.min_weight else weights > 0).all():
            return EdgeBatch(sources, targets, weights, False), 0
        return EdgeBatch(sources[keep], targets[keep], weights[keep], False), int(np.count_nonzero(~keep))


class RowStore(Protocol):
    count: int  # of batches
    location: str = ""  # empty if they are read in this process

    def add(self, sources: pa.Array, targets: pa.Array, weights: np.ndarray | None, two_way: Any) -> None: ...

    def add_nodes(self, ids: pa.Array) -> None: ...

    def compute(self, tasks: list[Any]) -> list[Any]:
        """Dask's, where the rows are read."""
        import dask

        return list(dask.compute(*tasks))

    def read_each(self, builder: Any, read: Callable[[Any, Any], None], items: list[Any]) -> None:
        """read(builder, item) for files or partitions, or the same with builders that this one then takes in."""

    def number(self, place: str) -> pa.Array:
        """The distinct ids in order. From here on, the batches hold positions among them."""

    def map(self, function: Callable[..., T], *arguments: Any, batches: slice = slice(None)) -> list[T]:
        """function(batch, *arguments), with small results."""

    def sides(self, num_nodes: int) -> np.ndarray:
        """Two rows of flags: whether each node is a source, and a target."""

    def count_pairs(self, num_nodes: int) -> int:
        """Distinct pairs of two nodes, in either order."""

    def renumber(self, positions: np.ndarray) -> None:
        """The sources' new positions are in the first row, and the targets' in the second."""

    def link(self, num_nodes: int, rules: Rules) -> tuple[Adjacency | ArcShards | None, Tally, int]:
        """The arcs if any are left, and the number of rows that were too light. It uses the rows up."""

    def close(self) -> None: ...


def mark_sides(batches: Iterator[EdgeBatch] | list[EdgeBatch], sides: np.ndarray) -> np.ndarray:
    for batch in batches:
        sides[0, batch.sources] = sides[1, batch.targets] = True
    return sides


def renumbered(batch: EdgeBatch, positions: np.ndarray) -> EdgeBatch:
    return batch._replace(sources=positions[0][batch.sources], targets=positions[1][batch.targets])


class HeldRows(RowStore):
    """In this process's memory."""

    def __init__(self) -> None:
        self.count, self._numbering, self.batches = 0, Numbering(), list[EdgeBatch]()

    def add(self, sources: pa.Array, targets: pa.Array, weights: np.ndarray | None, two_way: Any) -> None:
        self.batches.append(EdgeBatch(self._numbering.add(sources), self._numbering.add(targets), weights, two_way))
        self.count += 1

    def add_nodes(self, ids: pa.Array) -> None:
        self._numbering.add(ids)

    def read_each(self, builder: Any, read: Callable[[Any, Any], None], items: list[Any]) -> None:
        if items and hasattr(items[0], "dask"):
            # All at once: computed one by one, partitions that follow a shuffle would each repeat it.
            items = self.compute(items)
        items = items[::-1]
        while items:
            read(builder, items.pop())

    def number(self, place: str) -> pa.Array:
        ids, columns = self._numbering.finish(place)
        self.batches = [it._replace(sources=columns[it.sources], targets=columns[it.targets]) for it in self.batches]
        self._numbering = Numbering()
        return ids

    def map(self, function: Callable[..., T], *arguments: Any, batches: slice = slice(None)) -> list[T]:
        return [function(batch, *arguments) for batch in self.batches[batches]]

    def sides(self, num_nodes: int) -> np.ndarray:
        return mark_sides(self.batches, np.zeros((2, num_nodes), np.bool_))

    def count_pairs(self, num_nodes: int) -> int:
        seen = [np.minimum(*it[:2]).astype(np.int64) * num_nodes + np.maximum(*it[:2]) for it in self.batches]
        return int(np.count_nonzero(np.not_equal(*np.divmod(np.unique(np.concatenate(seen)), num_nodes))))

    def renumber(self, positions: np.ndarray) -> None:
        self.batches = [renumbered(batch, positions) for batch in self.batches]

    def link(self, num_nodes: int, rules: Rules) -> tuple[Adjacency | None, Tally, int]:
        kept, dropped = zip(*map(rules.apply, self.batches), strict=True)
        ends = [(batch.sources, batch.targets) for batch in kept]
        weights = np.concatenate([batch.weights for batch in kept]) if rules.has_weights else None
        self.batches = []
        del kept
        release_memory()  # the batches' weights were Arrow's
        if weights is None and not rules.count_repeats:
            return *link_unweighted(ends, num_nodes, directed=rules.directed), 0
        keys, weights, tally = sum_repeats(ends, weights, directed=rules.directed)
        adjacency = link_weighted(keys, weights, num_nodes) if len(keys) else None
        del keys  # the peak of memory comes next
        return adjacency if rules.directed or adjacency is None else add_reverse_arcs(adjacency), tally, sum(dropped)

    def close(self) -> None:
        self.batches = []
