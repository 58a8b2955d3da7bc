"""The graph that models are fitted to."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from neembed.base import checks
from neembed.base.edges import EdgeInput
from neembed.base.errors import InputError, WorkerLost
from neembed.base.memory import require_memory
from neembed.base.options import Choice, Options
from neembed.graph.adjacency import Adjacency
from neembed.graph.building import build
from neembed.graph.combining import on_nodes, selected
from neembed.graph.edge_list import EdgeShards, unpack
from neembed.graph.nodes import NodeIndex
from neembed.graph.numbering import checked_nodes
from neembed.graph.partitioned import Build, Lineage, build_on_workers
from neembed.graph.parts import Parts
from neembed.graph.relations import join, listed
from neembed.graph.shards import ArcShards
from neembed.graph.summary import as_html, describe_reading, describe_size
from neembed.io.graphs.attributed import read_networkx
from neembed.io.graphs.files import edges_in_files
from neembed.io.graphs.frames import edges_in_table
from neembed.io.graphs.matrices import read_scipy
from neembed.runtime import MAX_LOSSES

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

T = TypeVar("T")
Path = str | os.PathLike[str]


def read_graph(
    path: Path | Sequence[Path],
    *,
    source: Choice = None,
    target: Choice = None,
    weight: Choice = "auto",
    relation: Choice = "auto",
    time: Choice = "auto",
    source_type: Choice = "auto",
    target_type: Choice = "auto",
    directed: bool | None = None,
    nodes: Iterable[int | str] | None = None,
    bipartite: bool | str = "auto",
    count_repeats: bool = False,
    min_weight: float | None = None,
    id_type: str | None = None,
    date_format: str | None = None,
    format: str | None = None,
    sep: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    storage_options: dict[str, Any] | None = None,
    gather: bool = True,
    client: Any = "auto",
) -> "Graph":
    """Read a graph from a file, a glob, a folder, an fsspec URL or a list of those, compressed or not.

    `None` means "as the file shows". Where a file can be read in two ways, an `InputError` names the options that
    settle it. The options from `source` to `date_format`, `gather` and `client` are those of `Graph.from_edges`.

    Args:
        directed: By default, a graph is undirected unless its format's own syntax says otherwise.
        format: `"edgelist"`, `"triples"`, `"adjlist"`, `"matrix"`, `"parquet"`, `"mtx"`, `"pajek"`, `"graphml"`,
            `"gml"`, `"gexf"`, `"json"`, `"sif"`, `"metis"` or `"dimacs"`.
        sep: The character between fields, or `"::"`. `" "` stands for any run of spaces and tabs.
        header: Whether the file names its columns.
        decimal: The decimal mark of the weights, `"."` or `","`.
        encoding: The encoding of a text file.
        storage_options: Passed to the fsspec file system of a URL.
    """
    options = Options.among(locals())
    edges = edges_in_files(path, options, storage_options, on_workers=not gather)
    return built_graph(partial(build, edges, options, checked_nodes(nodes, id_type)), gather, client)


class Graph:
    """Nodes in id order, and the distinct edges between them. A graph never changes.

    Make one with `read_graph`, `Graph.from_edges`, `Graph.from_relations`, `Graph.from_networkx` or
    `Graph.from_scipy`. With `gather=False`, the first three keep its edges on a Dask cluster until `close`.
    """

    def __init__(self, parts: Parts, lineage: Lineage | None = None) -> None:
        if not isinstance(parts, Parts):
            raise TypeError("Make a Graph with read_graph, Graph.from_edges, Graph.from_networkx or Graph.from_scipy.")
        self._parts, self._lineage, self._is_closed = parts, lineage, False

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        source: Choice = None,
        target: Choice = None,
        weight: Choice = "auto",
        relation: Choice = "auto",
        time: Choice = "auto",
        source_type: Choice = "auto",
        target_type: Choice = "auto",
        directed: bool = False,
        nodes: Iterable[int | str] | None = None,
        bipartite: bool | str = "auto",
        count_repeats: bool = False,
        min_weight: float | None = None,
        id_type: str | None = None,
        date_format: str | None = None,
        gather: bool = True,
        client: Any = "auto",
    ) -> "Graph":
        """Make a graph from a pandas, Polars or Dask DataFrame, an Arrow table, an array, or `(a, b[, weight])` tuples.

        A column is given by its name or its position from 0. With `"auto"`, it is the one with a usual name, if any,
        and `None` ignores it.

        Args:
            source, target: The columns with the ends of each edge. By default, a usual pair of names such as `from`
                and `to`, or the only two columns that may hold ids.
            weight: The weights, which by default may also be the third of three unnamed columns. Those of a repeated
                edge add up.
            relation: The kind of each edge. Two nodes may be joined by several, and each is an edge.
            time: Dates, or seconds or milliseconds since 1970. A repeated edge keeps its latest time.
            source_type, target_type: Each end's type, row by row. Ids then look like `paper:7`.
            directed: Whether an edge leads only from its source to its target.
            nodes: More ids, which need have no edge.
            bipartite: Whether the two ends are two kinds of node. If it is set, ids look like `user_id:42`.
                `"auto"` goes by the columns' names and ids, and adds that prefix only if the columns share one.
            count_repeats: Weigh an unweighted edge by the number of its rows.
            min_weight: Leave out lighter rows or, if repeats are counted, lighter totals. Their nodes stay, and a
                recommender never offers such an item to that user.
            id_type: `"int"` or `"string"`. By default ids are int64 if all are integers that fit.
            date_format: How the times are written, as in `"%d/%m/%Y"`, where the column does not show it.
            gather: With False, the graph is built and kept on the workers of `client`, or of the current client if
                that is "auto". With no client it comes to this process.
        """
        options = Options.among(locals())
        rows = edges_in_table(edges, options, "edges")
        return built_graph(partial(build, rows, options, checked_nodes(nodes, id_type)), gather, client)

    @classmethod
    def from_relations(
        cls, relations: Any, *, directed: bool = False, gather: bool = True, client: Any = "auto"
    ) -> "Graph":
        """Make a graph with several types of node. Each id starts with its type, as in `paper:7`.

        Args:
            relations: A list of tables or paths, whose two end columns name their types. Or a mapping to each from
                `(source_type, target_type)` or `(source_type, relation, target_type)`. One that needs options of
                `read_graph` is a pair, such as `("ratings.csv", {"weight": "stars"})`.
            directed: Whether an edge leads only from its source to its target.
            gather, client: As in `from_edges`.
        """
        return built_graph(partial(join, listed(relations, directed)), gather, client)

    @classmethod
    def from_networkx(
        cls, g: Any, *, weight: str | None = "auto", relation: str | None = "auto", time: str | None = "auto"
    ) -> "Graph":
        """Copy a networkx graph, with its isolated nodes, its direction, and its edges' weights, relations and times.

        Each option names an attribute, as those of `from_edges` name a column. A multigraph's keys are `"key"`, and
        are its relations by default if they are strings that recur. A node that is neither an integer nor a string
        becomes `str(node)`.
        """
        if not (hasattr(g, "is_directed") and hasattr(g, "adj")):
            raise InputError(f"from_networkx takes a networkx graph, not a {type(g).__name__}. Try Graph.from_edges.")
        return _read_object(read_networkx, g, Options.among(locals()), "the networkx graph")

    @classmethod
    def from_scipy(cls, matrix: Any, *, weight: str | None = "auto", bipartite: bool | str = "auto") -> "Graph":
        """Copy an adjacency matrix. The ids are a DataFrame's labels, and else the row numbers.

        The graph is directed unless the matrix is symmetric, and weighted unless it holds only zeros and ones.
        With `weight=None`, each entry that is not zero is an edge. With `bipartite="auto"`, the rows and the columns
        are two kinds of node if the matrix is not square, or if a DataFrame's labels and their names show it.
        """
        if not (weight is None or (isinstance(weight, str) and weight == "auto")):
            raise InputError(f"weight must be 'auto' or None, not {weight!r:.60}.")
        return _read_object(read_scipy, matrix, Options.among(locals()), "the matrix")

    @property
    def ids(self) -> np.ndarray:
        """The ids in order, read-only: int64, or an object array of str."""
        return self.nodes.array

    @property
    def nodes(self) -> NodeIndex:
        """The ids and their types, for neembed's own packages."""
        return self._parts.nodes

    @property
    def num_nodes(self) -> int:
        """The number of ids, with or without edges."""
        return len(self.nodes)

    @property
    def num_edges(self) -> int:
        """Distinct edges, self loops included. An undirected edge counts once, and each relation of a pair counts."""
        return self._parts.num_edges

    @property
    def num_pairs(self) -> int:
        """The edges, whatever their relation, for neembed's own packages."""
        return self._parts.num_pairs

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
        return self.nodes.counts()

    @property
    def relations(self) -> dict[Any, int]:
        """The number of edges of each relation. It is empty for a graph without them."""
        return self._parts.relations

    @property
    def adjacency(self) -> Adjacency:
        """The arcs, for neembed's own packages. It may change in any release: programs should use `to_scipy`."""
        if isinstance(arcs := self._open().adjacency, ArcShards):
            raise InputError(
                f"This needs all the graph's edges in this process, but they are {arcs.group.location}. If they fit "
                "here, use the copy that graph.gather() returns."
            )
        return arcs

    @property
    def parts(self) -> Parts:
        """All of it, wherever it is, also for neembed's own packages. If a worker was lost, it is built again."""
        self._parts = self._lineage.sound(self._open()) if self._lineage else self._open()
        return self._parts

    @property
    def shards(self) -> ArcShards:
        """The arcs of `parts`, for neembed's own packages."""
        return self.parts.arcs

    def _open(self) -> Parts:
        if self._is_closed:
            raise InputError(
                "This graph is closed, and its edges are gone. Read it again, or gather it before close()."
            )
        return self._parts

    def select(self, relations: Iterable[Any] | Mapping[Any, float]) -> "Graph":
        """The same nodes, with the edges of a list of relations. It lives where this graph does.

        A mapping, such as `{"buy": 5, "view": 1}`, also multiplies their weights.
        """
        relations = list(relations) if isinstance(relations, Iterator) else relations
        parts = selected(self.parts, relations)
        return Graph(parts, self._lineage and Lineage(partial(_built_and_selected, self._lineage, relations), parts))

    def gather(self) -> "Graph":
        """The graph in this process. One on a cluster stays open."""
        if isinstance(arcs := (parts := self.parts).adjacency, ArcShards):
            needed = arcs.num_arcs * (4 + 8 * arcs.weighted) + 52 * parts.num_edges * bool(parts.edges)
            require_memory(needed, "The whole graph", "Leave it on the cluster: every model can fit it there.")
            parts = parts._replace(
                adjacency=arcs.gather(),
                edges=parts.edges and EdgeShards.here(parts.edges.gather(), parts.edges.names),
                left_out=parts.left_out and ArcShards.of(parts.left_out).gather(),
            )
        return Graph(parts)

    def close(self) -> None:
        """Free the edges on a cluster. The ids stay. A graph in this process stays whole."""
        if self._parts.on_cluster:
            self._is_closed, self._lineage = True, None
            self._parts.close()

    def to_scipy(self) -> "csr_array":
        """A copy of the adjacency matrix, whose row and column i are `ids[i]`.

        It holds the weights as float64, or ones. An undirected graph's is symmetric.
        """
        _, targets, weights = self.adjacency
        return self.adjacency.matrix(np.ones(len(targets)) if weights is None else weights).copy()

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each edge, in id order: `source` and `target`, and any `weight`, `relation` and `time`."""
        import pandas as pd

        arcs, relations, times = self.adjacency, None, None
        if edges := self._parts.edges:
            keys, weights, relations, times = edges.gather()
            sources, targets = unpack(keys)
        else:
            kept = slice(None) if self.directed else arcs.sources() <= arcs.targets
            sources, targets = arcs.sources()[kept], arcs.targets[kept]
            weights = None if arcs.weights is None else arcs.weights[kept]
        columns = {"source": self.ids[sources], "target": self.ids[targets], "weight": weights}
        columns["relation"] = None if relations is None else pd.Index(edges and edges.names).take(relations)
        columns["time"] = None if times is None else times.view("M8[us]")
        return pd.DataFrame({name: column for name, column in columns.items() if column is not None}, copy=True)

    def __repr__(self) -> str:
        return f"<Graph: {' '.join([describe_size(self._parts), *describe_reading(self._parts)])}>"

    def _repr_html_(self) -> str:
        return as_html(self._parts)

    def __reduce__(self) -> tuple[type, tuple[Parts]]:
        return type(self), (self._parts._replace(adjacency=self.adjacency),)


def built_graph(make: Build, gather: Any, client: Any) -> Graph:
    """In this process's memory or, without `gather`, on the workers of `client`."""
    return Graph(make(None)) if checks.flags(gather=gather)[0] else Graph(*build_on_workers(make, client))


def on_shards(graph: Graph, job: Callable[[ArcShards], T]) -> T:
    """A short job's result, which must hold no shards. After a lost worker it runs again, on those built anew."""
    for _ in range(MAX_LOSSES):
        with graph.shards.scope() as arcs, suppress(WorkerLost):
            return job(arcs)
    with graph.shards.scope() as arcs:
        return job(arcs)


def with_arcs(graph: Graph, adjacency: Adjacency | ArcShards, num_pairs: int) -> Graph:
    """The same nodes, types and direction, with other arcs."""
    return Graph(Parts(graph.nodes, adjacency, graph.directed, num_pairs, end_types=graph._parts.end_types))


@contextmanager
def with_nodes(graph: Graph, nodes: NodeIndex, positions: np.ndarray) -> Iterator[Graph]:
    """The same edges among more nodes, of which the graph's own have these `positions`."""
    with closing(on_nodes([(graph.parts, positions, None)], nodes)) as parts:
        yield Graph(parts._replace(end_types=graph._parts.end_types))


def _read_object(read: Callable[..., Iterator[Any]], data: Any, options: Options, name: str) -> Graph:
    return Graph(build(EdgeInput(name, lambda _: [None], lambda _: read(data, options, name)), options, None, None))


def _built_and_selected(lineage: Lineage, relations: Any, runtime: Any) -> Parts:
    with closing(lineage.build(runtime)) as parts:
        return selected(parts, relations)


def require_graph(data: Any, taker: str) -> Graph:
    if not isinstance(data, Graph):
        raise InputError(
            f"{taker} takes a neembed Graph, not a {type(data).__module__.partition('.')[0]} {type(data).__name__}. "
            "Make one with read_graph, Graph.from_edges, Graph.from_networkx or Graph.from_scipy."
        )
    return data
