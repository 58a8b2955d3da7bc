"""What the models of graphs share."""

from typing import Any

import pyarrow as pa

from neembed.corpus.walks import require_graph
from neembed.errors import InputError
from neembed.graph import Graph


def checked_graph(data: Any, model: str) -> Graph:
    graph = require_graph(data, f"{model}.fit")
    if not graph.num_edges:
        raise InputError(f"The graph has {graph.num_nodes:,} nodes but no edge, so there is no pair to train.")
    return graph


def ids_of(graph: Graph) -> pa.Array:
    return pa.array(graph.ids, pa.large_string() if graph.ids.dtype == object else pa.int64())
