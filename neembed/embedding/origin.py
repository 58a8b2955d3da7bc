"""Where vectors come from: their space, and the edges that they learnt from. Both are kept with the parameters.

Two fits give unrelated spaces, whose vectors mean nothing to each other. Vectors from elsewhere have an unknown one.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from neembed.base.digest import digest
from neembed.base.errors import InputError
from neembed.table import Table

if TYPE_CHECKING:
    from neembed.graph import Graph

Parameters = dict[str, Any]

_ROWS_NAMING_A_SPACE = 64
_MAX_OLD_GRAPHS = 7  # of a long chain of refreshes, the largest


def new_space(table: Table) -> Parameters:
    """Named after some of its vectors, so that the same job gives the same name wherever it runs."""
    trained = np.flatnonzero(table.trained)
    return {"space": digest(table.take(trained[:: 1 + len(trained) // _ROWS_NAMING_A_SPACE]))[:16]}


def space_of(parameters: Parameters) -> Parameters:
    return {"space": parameters["space"]} if "space" in parameters else {}


def require_one_space(first: Parameters, second: Parameters, what: str) -> None:
    if len({it["space"] for it in (first, second) if "space" in it}) == 2:
        raise InputError(
            f"{what} are in different spaces, so their vectors can't be compared: each fit, smooth and refine makes a "
            "new one. Turn one into the other's space with align, or make it there with infer or fit's init."
        )


def edges_of(graph: "Graph") -> Parameters:
    from neembed.graph.sketch import EdgeSketch

    return {"edges_seen": [EdgeSketch.of(graph).to_json()]}


def edges_seen(*sources: Parameters) -> Parameters:
    """By vectors that were made from all of these, the latest last."""
    graphs = list({graph["total"]: graph for source in sources for graph in source.get("edges_seen", ())}.values())
    old = sorted(graphs[:-1], key=lambda graph: graph["arcs"])[-_MAX_OLD_GRAPHS:]
    return {"edges_seen": [*old, graphs[-1]]} if graphs else {}


def require_unseen(parameters: Parameters, train_graph: "Graph", sources: np.ndarray, targets: np.ndarray) -> None:
    """Of pairs of ids that `train_graph` lacks."""
    from neembed.graph.sketch import EdgeSketch

    for stored in parameters.get("edges_seen", ()):
        if EdgeSketch.from_json(stored).may_hold(sources, targets, beside=train_graph):
            raise InputError(
                "The vectors learnt from edges that the training graph lacks, and the held-out pairs seem to be among "
                "them, which would make the scores too high. Fit, smooth and refine on the training graph alone, and "
                "give that same graph here."
            )
