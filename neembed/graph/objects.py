"""Edges that have attributes: those of networkx graphs, and of the formats like them."""

from collections import Counter
from numbers import Integral
from typing import Any

import numpy as np

from neembed.base.errors import InputError
from neembed.base.ids import BadValue
from neembed.graph.builder import Builder, ColumnRoles
from neembed.graph.columns import choose_attribute
from neembed.graph.spellings import read_ids
from neembed.graph.weights import WeightReader


def add_networkx(builder: Builder, graph: Any, place: str, names: dict[Any, Any] | None = None) -> None:
    """`names` maps each node to its id, where that is not the node itself."""
    ids = {node: names[node] if names else node for node in graph}
    defaults = graph.graph.get("edge_default") or {}  # GraphML's <default>
    add_attributed(builder, place, ids, list(graph.edges(data=True)), defaults, not graph.is_directed())


def add_attributed(
    builder: Builder, place: str, names: dict[Any, Any], edges: list[Any], defaults: dict[str, Any], two_way: Any
) -> None:
    """Take `(node, node, attributes)` for each edge, and each node's id. `two_way` is a flag for all, or for each."""
    options = builder.options
    nodes = [_as_id(name) for name in names.values()]
    ids = read_ids(nodes, what=f"The nodes of {place}", id_type=options.id_type)
    if len(ids.unique()) < len(ids):
        twice = Counter(ids.to_pylist()).most_common(1)[0][0]
        raise InputError(f"{place} has two nodes that are both spelled {twice!r}. Rename one of them.")
    positions = {node: position for position, node in enumerate(names)}
    try:
        sources, targets = (np.array([positions[edge[end]] for edge in edges], np.int64) for end in (0, 1))
    except KeyError as error:
        problem = "lacks an end" if error.args[0] is None else f"has the end {error.args[0]!r}, which is not a node"
        raise InputError(f"An edge of {place} {problem}. Mend or remove that edge.") from None
    attributes = list(dict.fromkeys(key for *_, data in [*edges, (defaults,)] for key in data if isinstance(key, str)))
    key, certainty = choose_attribute(attributes, options, place)
    left = tuple(repr(name) for name in attributes if name != key)
    builder.begin(ColumnRoles(weight=None if key is None else repr(key), certainty=certainty, left=left), place)
    weights = None
    if key is not None:
        try:
            values = [data.get(key, defaults.get(key)) for *_, data in edges]
            weights = builder.read_weights(WeightReader(place, options.decimal), values)
        except BadValue as error:
            source, target = (nodes[ends[error.position]] for ends in (sources, targets))
            raise InputError(f"{place}, {key!r} of the edge from {source!r} to {target!r}: {error.problem}") from None
    builder.reading.saw_arcs |= not np.all(two_way)
    builder.add_nodes(ids)
    builder.add_edges(ids.take(sources), ids.take(targets), weights, np.asarray(two_way, np.bool_))


def distinct_labels(builder: Builder, labels: dict[Any, Any]) -> dict[Any, Any] | None:
    """The nodes' labels, if they can serve as ids."""
    spellings = {str(label) for label in labels.values()}
    if len(spellings - {""}) == len(labels):
        return labels
    if spellings != {""}:
        builder.remark("Some nodes lack a label or share one, so the ids are the nodes' numbers.")
    return None


def _as_id(node: Any) -> Any:
    """networkx takes any object as a node, such as the (row, column) of a grid."""
    is_whole = isinstance(node, float) and node.is_integer() and abs(node) < 2**53
    return node if is_whole or (isinstance(node, Integral) and not isinstance(node, bool)) else str(node)
