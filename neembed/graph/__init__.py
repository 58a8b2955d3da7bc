"""`Graph`, and how the edges that a reader yields become one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neembed.graph.graph import Graph, read_graph, require_graph

__all__ = ["Graph", "read_graph", "require_graph"]


def __getattr__(name: str) -> Any:
    """An embedding needs only `nodes`, and should not wait for Dask."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("neembed.graph.graph"), name)
