"""What the models of graphs share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.ids import IdIndex
from neembed.graph import Graph, require_graph
from neembed.graph.graph import with_nodes
from neembed.graph.shards import ArcShards


class GraphInput(NamedTuple):
    graph: Graph
    arcs: ArcShards
    ids: pa.Array
    in_data: np.ndarray


def require_edges(data: Any, model: str) -> Graph:
    graph = require_graph(data, f"{model}.fit")
    if not graph.num_edges:
        raise InputError(f"The graph has {graph.num_nodes:,} nodes but no edge, so there is no pair to train.")
    return graph


@contextmanager
def graph_input(graph: Graph, more_ids: np.ndarray | None = None) -> Iterator[GraphInput]:
    """For one attempt at a fit, which frees what it derives. Any of `more_ids` that the graph lacks have no edge."""
    with ExitStack() as stack:
        in_data = np.ones(graph.num_nodes, np.bool_)
        if more_ids is not None and len(missing := more_ids[(own := IdIndex(graph.ids)).find(more_ids) < 0]):
            graph = stack.enter_context(with_nodes(graph, missing))
            in_data = own.find(graph.ids) >= 0
        ids = pa.array(graph.ids, pa.large_string() if graph.ids.dtype == object else pa.int64())
        yield GraphInput(graph, stack.enter_context(graph.shards.scope()), ids, in_data)
