"""A user's triples."""

import os
from typing import Any

from neembed.base.errors import InputError
from neembed.graph import Graph
from neembed.graph.edge_list import EdgeShards
from neembed.graph.more_rows import rows_like
from neembed.graph.pairs import column_names


def triples_of(graph: Graph, what: str = "The graph") -> EdgeShards:
    if not graph.relations or not (edges := graph.parts.edges):
        raise InputError(
            f'{what} has no relations, which ComplEx needs. Read it with format="triples", or name their column with '
            "relation=COLUMN."
        )
    if not graph.directed:
        raise InputError(f"{what} is undirected, but ComplEx must tell heads from tails. Read it with directed=True.")
    return edges


def triples_like(data: Any, like: Graph, what: str, **flags: Any) -> Graph | None:
    """As `rows_like`, but none is left out by a selection. Columns with no names are head, relation and tail."""
    nodes, reading = like.nodes.as_declared(), like.parts.reading._replace(selected=None)
    like = Graph(like.parts._replace(nodes=nodes, reading=reading))
    if "weight" not in reading.names | reading.options:  # or a column that marks some rows as false would go unseen
        flags = {"weight": "auto"} | flags
    is_file = isinstance(data, str | os.PathLike)
    if isinstance(data, Graph):
        triples_of(data, what)
    elif is_file:
        flags = {"format": "triples"} | flags
    elif all(map(str.isdecimal, column_names(data))):
        flags = {"source": 0, "relation": 1, "target": 2}
    if (rows := rows_like(data, like, what, are_whole=False, **flags)) and not rows.relations:
        raise InputError(f"{what} has no relations. Give a table with the columns head, relation and tail.")
    if is_file and not rows:
        raise InputError(f"{what} has no triples. A first line that starts with # or % is a comment.")
    return rows
