"""`Graph`, and how edges in memory become one. `neembed.io.graphs` reads them from files."""

from neembed.graph.graph import Graph, require_graph

__all__ = ["Graph", "require_graph"]
