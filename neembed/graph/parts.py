"""All that a `Graph` is made of."""

from typing import Any, NamedTuple

from neembed.base.edges import Schema
from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeShards
from neembed.graph.nodes import NodeIndex
from neembed.graph.shards import ArcShards

Pair = tuple[str, str]


class Report(NamedTuple):
    """What happened to the input on its way to a graph. A typed graph has a `TableReport` for each of its tables."""

    schema: Schema | None
    remarks: tuple[str, ...]
    repeats: int = 0
    reversed: int = 0
    tables: tuple["TableReport", ...] = ()


class TableReport(NamedTuple):
    name: str
    types: tuple[str, ...]
    num_edges: int
    weighted: bool
    report: Report | None


class Reading(NamedTuple):
    """How rows became edges, so that later ones can in the same way. It is plain data."""

    names: dict[str, str]  # each role that a column had, in their order, and its name if there was a header
    options: dict[str, Any]  # those of `from_edges` that say what a row means, and that were given
    selected: dict[str, float] | None = None  # the relations that `select` kept, and their factors


class Parts(NamedTuple):
    nodes: NodeIndex
    adjacency: Adjacency | ArcShards  # whole, or on a cluster. It has each pair of nodes once, whatever the relation.
    directed: bool
    num_pairs: int
    report: Report | None = None
    end_types: tuple[Pair, ...] = ()  # each source's and target's type that some table has joined
    edges: EdgeShards | None = None  # if they have relations or times
    left_out: Adjacency | ArcShards | None = None  # the pairs that `min_weight` dropped
    reading: Reading = Reading({}, {})

    @property
    def arcs(self) -> ArcShards:
        return ArcShards.of(self.adjacency)

    @property
    def num_edges(self) -> int:
        return sum(self.edges.counts) if self.edges else self.num_pairs

    @property
    def relations(self) -> dict[Any, int]:
        """The number of edges of each."""
        counts = zip(self.edges.names, self.edges.counts, strict=False) if self.edges else ()
        return {name: count for name, count in counts if count}

    @property
    def schema(self) -> Schema | None:
        """Of the one table that it was read from."""
        return self.report.schema if self.report else None

    @property
    def on_cluster(self) -> list[ArcShards | EdgeShards]:
        held = (it for it in (self.adjacency, self.edges, self.left_out) if isinstance(it, ArcShards | EdgeShards))
        return [it for it in held if it.group.location]

    def settled(self) -> "Parts":
        """With plain arrays for the arcs that are in this process."""
        left_out = self.left_out and ArcShards.of(self.left_out).settled()
        return self._replace(adjacency=self.arcs.settled(), left_out=left_out)

    def close(self) -> None:
        for held in self.on_cluster:
            held.close()
