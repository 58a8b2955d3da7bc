"""Edges that have attributes: those of networkx graphs, and of the formats like them. Each attribute is a column."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from neembed.base.edges import Edges, Nodes
from neembed.base.errors import InputError
from neembed.base.options import ENDS, Options
from neembed.io.tables.columnar import ColumnTable
from neembed.io.tables.edges import read_edges, read_ids


class AttributeTable(ColumnTable):
    def __init__(self, place: str, ends: Sequence[Any], attributes: Sequence[Any], defaults: Mapping[str, Any]) -> None:
        keys = dict.fromkeys(key for data in (*attributes, defaults) for key in data if isinstance(key, str))
        columns = {key: [data.get(key, defaults.get(key)) for data in attributes] for key in keys if key not in ENDS}
        super().__init__(place, [*ENDS, *columns], [*ends, *columns.values()])

    def place_of(self, label: str, row: int) -> str:
        source, target = (self._columns[end][row].as_py() for end in (0, 1))
        return f"{self._place}, {label} of the edge from {source!r} to {target!r}"

    def edges(self, options: Options) -> Iterator[Any]:
        return read_edges(self, replace(options, source=0, target=1))


def read_networkx(graph: Any, options: Options, place: str, names: dict[Any, Any] | None = None) -> Iterator[Any]:
    """`names` maps each node to its id, where that is not the node itself."""
    edges = list(graph.edges(data=True))
    keys = [key for *_, key in graph.edges(keys=True)] if graph.is_multigraph() else []
    # A multigraph's keys are its relations, unless they only tell its edges apart.
    if keys and all(isinstance(key, str) for key in keys) and (len({*keys}) < len(keys) or options.relation == "key"):
        name = "key" if options.relation == "key" else "edge type"
        edges = [(source, target, {name: key, **data}) for (source, target, data), key in zip(edges, keys, strict=True)]
    defaults = graph.graph.get("edge_default") or {}  # as networkx reads GraphML's <default>
    return read_attributed(
        place, names or {node: node for node in graph}, edges, defaults, not graph.is_directed(), options
    )


def read_attributed(
    place: str, names: dict[Any, Any], edges: list[Any], defaults: dict[str, Any], two_way: Any, options: Options
) -> Iterator[Any]:
    """Of `(node, node, attributes)` for each edge, and each node's id. `two_way` is a flag for all, or for each."""
    ids = read_ids([_as_id(name) for name in names.values()], what=f"The nodes of {place}", id_type=options.id_type)
    if len(ids.unique()) < len(ids):
        twice = Counter(ids.to_pylist()).most_common(1)[0][0]
        raise InputError(f"{place} has two nodes that are both written {twice!r}. Rename one of them.")
    positions = {node: position for position, node in enumerate(names)}
    try:
        ends = [ids.take(np.array([positions[edge[end]] for edge in edges], np.int64)) for end in (0, 1)]
    except KeyError as error:
        problem = "lacks an end" if error.args[0] is None else f"has the end {error.args[0]!r}, which is not a node"
        raise InputError(f"An edge of {place} {problem}. Mend or remove that edge.") from None
    two_way = np.broadcast_to(np.asarray(two_way, np.bool_), len(edges))
    for piece in AttributeTable(place, ends, [edge[2] for edge in edges], defaults).edges(options):
        if isinstance(piece, Edges):
            piece, two_way = piece._replace(two_way=two_way[: len(piece.sources)]), two_way[len(piece.sources) :]
        yield piece
    yield Nodes(ids)


def labels_or_ids(labels: dict[Any, Any]) -> dict[Any, Any]:
    """Each node's label, if all have one and no two are alike, and else the node itself."""
    are_distinct = len({str(label) for label in labels.values()} - {""}) == len(labels)
    return labels if are_distinct else {node: node for node in labels}


def _as_id(node: Any) -> Any:
    """networkx takes any object as a node, such as the (row, column) of a grid."""
    is_whole = isinstance(node, float) and node.is_integer() and abs(node) < 2**53
    return node if is_whole or (isinstance(node, Integral) and not isinstance(node, bool)) else str(node)
