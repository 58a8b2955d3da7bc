"""Where vectors come from: their space, and the edges that they learnt from. Both are kept with the parameters.

Two fits give unrelated spaces, whose vectors mean nothing to each other. Vectors from elsewhere have an unknown one.
"""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from neembed.base.digest import digest
from neembed.base.errors import InputError
from neembed.base.ids import to_numpy
from neembed.graph.nodes import NodeIndex
from neembed.table import Table

if TYPE_CHECKING:
    from neembed.graph import Graph

Parameters = dict[str, Any]

_ROWS_NAMING_A_SPACE = 64


def new_space(table: Table) -> Parameters:
    """Named after some of its vectors, so that the same job gives the same name wherever it runs."""
    trained = np.flatnonzero(table.trained)
    return {"space": digest(table.take(trained[:: 1 + len(trained) // _ROWS_NAMING_A_SPACE]))[:16]}


def space_of(parameters: Parameters) -> Parameters:
    return {"space": parameters["space"]} if "space" in parameters else {}


def space_to_join(parameters: Parameters, table: Table) -> Parameters:
    """For vectors that are made to fit these. An unknown space gets a name, or it would pass for any for ever."""
    return space_of(parameters) or new_space(table)


def require_one_space(first: Parameters, second: Parameters, what: str) -> None:
    if len({it["space"] for it in (first, second) if "space" in it}) == 2:
        raise InputError(
            f"{what} are in different spaces, so their vectors can't be compared: each fit, smooth and refine makes a "
            "new one. For new nodes, call infer on the embedding that they are to join: after s = e.smooth(g), use "
            "s.infer. For two fits, turn one into the other's space with align, or make it there with fit's init."
        )


def edges_of(graph: "Graph") -> Parameters:
    from neembed.graph.sketch import EdgeSketch

    return {"edges_seen": [EdgeSketch.of(graph).to_json() | {"prefixes": list(graph.nodes.prefixes)}]}


def edges_seen(*sources: Parameters) -> Parameters:
    """By vectors that were made from all of these."""
    graphs = {graph["total"]: graph for source in sources for graph in source.get("edges_seen", ())}
    return {"edges_seen": list(graphs.values())} if graphs else {}


def arcs_learnt(parameters: Parameters) -> int:
    """Of the largest graph, or 0 if that is unknown. Graphs may overlap, so a sum would be too high."""
    seen = () if "size_unknown" in parameters else parameters.get("edges_seen", ())
    return max((graph["arcs"] for graph in seen), default=0)


def require_unseen(parameters: Parameters, train_graph: "Graph | None", nodes: NodeIndex, pairs: np.ndarray) -> None:
    """Of sources and targets, by their positions among `nodes`, that `train_graph` lacks."""
    from neembed.graph.sketch import EdgeSketch

    @cache
    def spelled(prefixes: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray | None]:
        """The pairs and the graph's nodes, as the graph of a sketch had them."""
        ids = to_numpy(nodes.with_prefixes(prefixes))
        if train_graph is None:
            return ids[pairs], None
        rows = nodes.match(train_graph.nodes)
        return ids[pairs], np.where(rows >= 0, ids[rows], to_numpy(train_graph.nodes.with_prefixes(prefixes)))

    verdicts, seen = set(), parameters.get("edges_seen", ())
    for stored in seen:
        (sources, targets), ids = spelled(tuple(stored.get("prefixes", nodes.prefixes)))
        verdicts.add(EdgeSketch.from_json(stored).holds(sources, targets, train_graph, len(seen), ids))
    earlier = (
        " These vectors came through init, so the training graph must hold the edges of all the earlier fits too."
        if "init" in parameters
        else ""
    )
    if True in verdicts:
        raise InputError(
            "The vectors learnt from edges that the training graph lacks, and the held-out pairs seem to be among "
            "them, which would make the scores too high. Fit, smooth and refine on the training graph alone, and "
            f"give that same graph here.{earlier}"
        )
    if None in verdicts:
        raise InputError(
            f"The vectors learnt from edges that the training graph lacks, and with only {pairs.shape[1]:,} held-out "
            "pairs neembed can't tell whether these were among them, which would make the scores too high. Score "
            f"more pairs, or give the graph that the vectors learnt from as the training graph.{earlier}"
        )
