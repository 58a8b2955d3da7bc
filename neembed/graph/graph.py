"""The graph that models are fitted to."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from neembed.base.errors import InputError, WorkerLost
from neembed.base.ids import as_ids, to_numpy
from neembed.base.memory import require_memory
from neembed.graph.adjacency import Adjacency
from neembed.graph.builder import Builder, Parts
from neembed.graph.matrices import add_scipy
from neembed.graph.numbering import Numbering
from neembed.graph.objects import add_networkx
from neembed.graph.options import Options
from neembed.graph.partitioned import MAX_LOSSES, Lineage, build_parts
from neembed.graph.relations import join, listed
from neembed.graph.shards import ArcShards
from neembed.graph.sorting import union
from neembed.graph.summary import count_types, describe_reading, describe_size
from neembed.graph.tables import read_table
from neembed.graph.views import as_html

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

T = TypeVar("T")


class Graph:
    """Nodes in id order, and the distinct edges between them. A graph never changes.

    Make one with `read_graph`, `Graph.from_edges`, `Graph.from_relations`, `Graph.from_networkx` or
    `Graph.from_scipy`. With `gather=False`, the first three keep its edges on a Dask cluster until `close`.
    """

    def __init__(self, parts: Parts, lineage: Lineage | None = None) -> None:
        if not isinstance(parts, Parts):
            raise TypeError("Make a Graph with read_graph, Graph.from_edges, Graph.from_networkx or Graph.from_scipy.")
        parts.ids.flags.writeable = False
        self._parts, self._lineage, self._is_closed = parts, lineage, False

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        source: str | int | None = None,
        target: str | int | None = None,
        weight: str | int | None = "auto",
        directed: bool = False,
        nodes: Iterable[int | str] | None = None,
        bipartite: bool = False,
        count_repeats: bool = False,
        min_weight: float | None = None,
        id_type: str | None = None,
        gather: bool = True,
        client: Any = "auto",
    ) -> "Graph":
        """Make a graph from a pandas or Dask DataFrame, an Arrow table, or a list of `(a, b)` or `(a, b, weight)`.

        Args:
            source, target: The columns with the ends of each edge, by name or 0-based position. By default, a
                usual pair of names such as `from` and `to`, or else the first two columns.
            weight: The column of weights. `"auto"` takes one with a usual name, or the third of three unnamed
                columns unless it holds timestamps. `None` ignores weights. The weights of a repeated edge add up.
            directed: Whether an edge leads only from its source to its target.
            nodes: More ids, which need have no edge.
            bipartite: Keep the two columns' ids apart, as `user_id:42` and `item_id:42`.
            count_repeats: Weigh an unweighted edge by the number of its rows.
            min_weight: Leave out lighter rows or, with `count_repeats`, lighter totals. Their nodes stay.
            id_type: `"int"` or `"string"`. By default ids are int64 if all are plain integers that fit.
            gather: With False, the graph is built and kept on the workers of `client`, or of the current client if
                that is "auto". With no client it comes to this process.
        """
        options = Options(source, target, weight, directed, nodes, bipartite, count_repeats, min_weight, id_type)
        read = partial(read_table, edges=list(edges) if isinstance(edges, Iterator) else edges)
        return cls(*build_parts(partial(Builder.build, options, "edges", read), gather, client))

    @classmethod
    def from_relations(
        cls, relations: Any, *, directed: bool = False, gather: bool = True, client: Any = "auto"
    ) -> "Graph":
        """Make a graph with several types of node. Each id starts with its type, as in `paper:7`.

        Args:
            relations: A list of tables or paths, whose two end columns name their types. Or a mapping from
                `(source_type, target_type)` to each, which also allows `("paper", "paper")`. One that needs options
                of `read_graph` is a pair, such as `("ratings.csv", {"weight": "stars"})`.
            directed: Whether an edge leads only from its source to its target.
            gather, client: As in `from_edges`.
        """
        return cls(*build_parts(partial(join, listed(relations, directed)), gather, client))

    @classmethod
    def from_networkx(cls, g: Any, *, weight: str | None = "auto") -> "Graph":
        """Copy a networkx graph, with its isolated nodes, its direction and its weights.

        `weight` names the attribute of weights. `"auto"` takes one with a usual name, and `None` ignores weights.
        """
        if not (hasattr(g, "is_directed") and hasattr(g, "adj")):
            raise InputError(f"from_networkx takes a networkx graph, not a {type(g).__name__}. Try Graph.from_edges.")
        builder = Builder(Options(weight=weight), "the networkx graph")
        add_networkx(builder, g, builder.name)
        return cls(builder.finish())

    @classmethod
    def from_scipy(cls, matrix: Any, *, weight: str | None = "auto") -> "Graph":
        """Copy an adjacency matrix. The ids are a DataFrame's labels, and else the row numbers.

        The graph is directed unless the matrix is symmetric, and weighted unless it holds only zeros and ones.
        With `weight=None`, each entry that is not zero is an edge.
        """
        if not (weight is None or (isinstance(weight, str) and weight == "auto")):
            raise InputError(f"weight must be 'auto' or None, not {weight!r:.60}.")
        builder = Builder(Options(weight=weight), "the matrix")
        add_scipy(builder, matrix)
        return cls(builder.finish())

    @property
    def ids(self) -> np.ndarray:
        """The ids in order, read-only: int64, or an object array of str."""
        return self._parts.ids

    @property
    def num_nodes(self) -> int:
        """The number of ids, with or without edges."""
        return len(self.ids)

    @property
    def num_edges(self) -> int:
        """Distinct edges, self loops included. An undirected edge counts once."""
        return self._parts.num_edges

    @property
    def directed(self) -> bool:
        """Whether an edge leads only from its source to its target."""
        return self._parts.directed

    @property
    def weighted(self) -> bool:
        """Whether the edges have weights."""
        return self._parts.adjacency.weighted

    @property
    def node_types(self) -> dict[str, int]:
        """The number of nodes of each type or side, in the order given. It is empty for a plain graph."""
        return count_types(self._parts)

    @property
    def adjacency(self) -> Adjacency:
        """The arcs, for neembed's own packages. It may change in any release: programs should use `to_scipy`."""
        if isinstance(arcs := self._open_arcs(), ArcShards):
            raise InputError(
                f"This needs all the graph's edges in this process, but they are {arcs.group.location}. If they fit "
                "here, use the copy that graph.gather() returns."
            )
        return arcs

    @property
    def shards(self) -> ArcShards:
        """The arcs wherever they are, also for neembed's own packages. If a worker was lost, they are built again."""
        arcs = ArcShards.of(self._open_arcs())
        if self._lineage:
            self._parts = self._parts._replace(adjacency=(arcs := self._lineage.sound(arcs)))
        return arcs

    def _open_arcs(self) -> Adjacency | ArcShards:
        if self._is_closed:
            raise InputError(
                "This graph is closed, and its edges are gone. Read it again, or gather it before close()."
            )
        return self._parts.adjacency

    def gather(self) -> "Graph":
        """The graph in this process. One on a cluster stays open."""
        if isinstance(arcs := self._open_arcs(), ArcShards):
            needed = arcs.num_arcs * (4 + 8 * arcs.weighted)
            require_memory(needed, "The whole graph", "Leave it on the cluster: every model can fit it there.")
            arcs = self.shards.gather()
        return Graph(self._parts._replace(adjacency=arcs))

    def close(self) -> None:
        """Free the edges on a cluster, and their actors. The ids stay. A graph in this process stays whole."""
        if isinstance(arcs := self._parts.adjacency, ArcShards):
            self._is_closed, self._lineage = True, None
            arcs.close()

    def to_scipy(self) -> "csr_array":
        """A copy of the adjacency matrix, whose row and column i are `ids[i]`.

        It holds the weights as float64, or ones. An undirected graph's is symmetric.
        """
        _, targets, weights = self.adjacency
        return self.adjacency.matrix(np.ones(len(targets)) if weights is None else weights).copy()

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each edge, in id order: `source`, `target`, and `weight` if the graph has weights."""
        import pandas as pd

        sources, (_, targets, weights) = self.adjacency.sources(), self.adjacency
        keep = slice(None) if self.directed else sources <= targets
        columns = {"source": self.ids[sources[keep]], "target": self.ids[targets[keep]]}
        return pd.DataFrame(columns if weights is None else {**columns, "weight": weights[keep]}, copy=True)

    def __repr__(self) -> str:
        return f"<Graph: {' '.join([describe_size(self._parts), *describe_reading(self._parts)])}>"

    def _repr_html_(self) -> str:
        return as_html(self._parts)

    def __reduce__(self) -> tuple[type, tuple[Parts]]:
        return type(self), (self._parts._replace(adjacency=self.adjacency),)


def on_shards(graph: Graph, job: Callable[[ArcShards], T]) -> T:
    """A short job's result, which must hold no shards. After a lost worker it runs again, on those built anew."""
    for _ in range(MAX_LOSSES):
        with graph.shards.scope() as arcs, suppress(WorkerLost):
            return job(arcs)
    with graph.shards.scope() as arcs:
        return job(arcs)


def with_arcs(graph: Graph, adjacency: Adjacency | ArcShards, num_edges: int) -> Graph:
    """The same nodes, types and direction, with other edges."""
    return Graph(graph._parts._replace(adjacency=adjacency, num_edges=num_edges, report=None))


@contextmanager
def with_nodes(graph: Graph, nodes: np.ndarray) -> Iterator[Graph]:
    """The same edges, types and direction, with more ids."""
    numbering, id_type = Numbering(), "string" if graph.ids.dtype == object else None
    for column in (graph.ids, nodes):
        numbering.add(as_ids(column, what="the ids", id_type=id_type))
    ids, (positions, _) = numbering.finish("the graph")
    with closing(union([(graph.shards, positions)], len(ids))) as arcs:
        yield Graph(graph._parts._replace(ids=to_numpy(ids), adjacency=arcs.settled(), report=None))


def require_graph(data: Any, taker: str) -> Graph:
    if not isinstance(data, Graph):
        raise InputError(
            f"{taker} takes a neembed Graph, not a {type(data).__module__.partition('.')[0]} {type(data).__name__}. "
            "Make one with read_graph, Graph.from_edges, Graph.from_networkx or Graph.from_scipy."
        )
    return data
