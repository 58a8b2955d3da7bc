"""What the models of graphs share."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neembed.base.errors import InputError
from neembed.base.ids import IdIndex
from neembed.graph import Graph, require_graph
from neembed.graph.graph import with_nodes


class GraphInput(NamedTuple):
    graph: Graph
    ids: pa.Array
    in_data: np.ndarray


def graph_input(data: Any, model: str, more_ids: np.ndarray | None) -> GraphInput:
    """The graph to train on, where any of `more_ids` that it lacks are nodes with no edge."""
    graph = require_graph(data, f"{model}.fit")
    if not graph.num_edges:
        raise InputError(f"The graph has {graph.num_nodes:,} nodes but no edge, so there is no pair to train.")
    in_data = np.ones(graph.num_nodes, np.bool_)
    if more_ids is not None:
        own = IdIndex(graph.ids)
        if missing := more_ids[own.find(more_ids) < 0].tolist():
            graph = with_nodes(graph, missing)
            in_data = own.find(graph.ids) >= 0
    return GraphInput(
        graph, pa.array(graph.ids, pa.large_string() if graph.ids.dtype == object else pa.int64()), in_data
    )
