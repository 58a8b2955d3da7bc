"""`Graph`, and how the edges that a reader yields become one."""

from neembed.graph.graph import Graph, read_graph, require_graph

__all__ = ["Graph", "read_graph", "require_graph"]
