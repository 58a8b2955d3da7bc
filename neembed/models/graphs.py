"""What the models of graphs share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.corpus.walks import direction_starves
from neembed.graph import Graph, require_graph
from neembed.graph.graph import with_nodes
from neembed.graph.nodes import NodeIndex
from neembed.graph.shards import ArcShards
from neembed.graph.sorting import symmetrized
from neembed.models.parameters import Parameters


class GraphInput(NamedTuple):
    graph: Graph
    arcs: ArcShards
    ids: pa.Array
    in_data: np.ndarray
    directed: bool

    def to_train(self, parameters: Parameters, threads: int | None, keeps_direction: bool) -> "GraphInput":
        """With light self loops, and without a direction that would leave many nodes with nothing to learn from."""
        if parameters.get("as_given"):  # by a checkpoint that began so
            return self
        arcs = self.arcs.with_light_loops()
        if self.directed and not keeps_direction and direction_starves(arcs, threads):
            return self._replace(arcs=symmetrized(self.arcs).with_light_loops(), directed=False)
        return self._replace(arcs=arcs)

    def notes(self) -> list[str]:
        return ["Walks along the arcs seldom visit many of the nodes, so direction is ignored."] * (
            self.directed != self.graph.directed
        )


def require_edges(data: Any, model: str) -> Graph:
    graph = require_graph(data, f"{model}.fit")
    if not graph.num_edges:
        raise InputError(f"The graph has {graph.num_nodes:,} nodes but no edge, so there is no pair to train.")
    return graph


@contextmanager
def graph_input(graph: Graph, more_ids: NodeIndex | None = None) -> Iterator[GraphInput]:
    """For one attempt at a fit, which frees what it derives. Any of `more_ids` that the graph lacks have no edge."""
    with ExitStack() as stack:
        in_data = np.ones(graph.num_nodes, np.bool_)
        if more_ids is not None and np.any(graph.nodes.match(more_ids) < 0):
            nodes, positions, _ = graph.nodes.union(more_ids)
            graph, in_data = stack.enter_context(with_nodes(graph, nodes, positions)), np.zeros(len(nodes), np.bool_)
            in_data[positions] = True
        ids = graph.nodes.ids
        yield GraphInput(graph, stack.enter_context(graph.shards.scope()), ids, in_data, graph.directed)
