"""`Graph`, and the readers that make one."""

from neembed.graph.graph import Graph, require_graph
from neembed.graph.read import read_graph

__all__ = ["Graph", "read_graph", "require_graph"]
