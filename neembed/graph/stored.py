"""A graph as a saved model holds it: plain data for JSON, and arrays by name."""

from typing import Any

import pyarrow as pa

from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeList, EdgeShards
from neembed.graph.graph import Graph
from neembed.graph.nodes import NodeIndex
from neembed.graph.parts import Parts, Reading

_GROUPS = {"arcs": Adjacency._fields, "left_out": Adjacency._fields, "edges": EdgeList._fields}


def stored_graph(graph: Graph) -> tuple[dict[str, Any], dict[str, Any]]:
    """Of one in this process. An array that it lacks is None."""
    parts, nodes = graph.parts, graph.nodes
    arrays = {"codes": None if nodes.is_spelled or not nodes.types else nodes.codes}
    held = parts.adjacency, parts.left_out, parts.edges and parts.edges.gather()
    for group, columns in zip(_GROUPS, held, strict=True):
        arrays |= {f"{group}.{name}": getattr(columns, name, None) for name in _GROUPS[group]}
    header = {
        "graph": {name: getattr(parts, name) for name in ("directed", "num_pairs", "end_types", "reading")},
        "relations": parts.edges and parts.edges.names,
        "types": nodes.declared,
        "ids": nodes.ids.to_pylist(),
    }
    return header, arrays


def restored_graph(header: dict[str, Any], arrays: dict[str, Any]) -> Graph:
    ids, about = header["ids"], header["graph"]
    ids = pa.array(ids, pa.large_string() if isinstance(ids[0], str) else pa.int64())
    arcs, left_out, edges = ([arrays.get(f"{group}.{name}") for name in names] for group, names in _GROUPS.items())
    parts = Parts(
        NodeIndex(ids, header["types"], arrays.get("codes")),
        Adjacency._make(arcs),
        about["directed"],
        about["num_pairs"],
        end_types=tuple(map(tuple, about["end_types"])),
        edges=None if edges[0] is None else EdgeShards.here(EdgeList._make(edges), header["relations"]),
        left_out=None if left_out[0] is None else Adjacency._make(left_out),
        reading=Reading(*about["reading"]),
    )
    return Graph(parts)
