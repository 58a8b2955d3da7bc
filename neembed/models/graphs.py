"""What the models of graphs share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neembed.base.errors import InputError
from neembed.corpus.walks import direction_starves
from neembed.graph import Graph, require_graph
from neembed.graph.graph import with_nodes
from neembed.graph.nodes import NodeIndex
from neembed.graph.shards import ArcShards
from neembed.graph.sorting import symmetrized
from neembed.models.fitting import Fit
from neembed.models.refresh import WarmStart


def require_edges(data: Any, model: object) -> Graph:
    graph = require_graph(data, f"{type(model).__name__}.fit")
    if not graph.num_edges:
        raise InputError(f"The graph has {graph.num_nodes:,} nodes but no edge, so there is no pair to train.")
    return graph


class TrainingGraph(NamedTuple):
    """A graph as skip-gram sees it. The fit frees whatever is derived from `arcs`."""

    graph: Graph  # with the ids that a refresh keeps, which have no edge
    in_data: np.ndarray  # false for those
    arcs: ArcShards
    directed: bool

    @classmethod
    def of(cls, graph: Graph, fit: Fit, threads: int | None, keeps_direction: bool) -> "TrainingGraph":
        """With light self loops, and without a direction that would leave many nodes with nothing to learn from."""
        in_data, kept = np.ones(graph.num_nodes, np.bool_), fit.refresh.ids_to_keep if fit.refresh else None
        if kept is not None and np.any(graph.nodes.match(kept) < 0):
            nodes, positions, _ = graph.nodes.union(kept)
            graph, in_data = fit.stack.enter_context(with_nodes(graph, nodes, positions)), np.zeros(len(nodes), bool)
            in_data[positions] = True
        given = fit.stack.enter_context(graph.shards.scope())
        arcs = given.with_light_loops()
        if graph.directed and not keeps_direction and direction_starves(arcs, threads):
            fit.monitor.note("Walks that follow direction seldom visit many of the nodes, so it is ignored.")
            return cls(graph, in_data, symmetrized(given).with_light_loops(), False)
        return cls(graph, in_data, arcs, graph.directed)

    def begin(
        self, fit: Fit, links: ArcShards, fingerprint: Callable[[], str] = lambda: ""
    ) -> tuple[NodeIndex, WarmStart | None]:
        """The result's nodes, and any old vectors for them. `fingerprint` tells what else decides the pairs."""
        nodes, start = self.graph.nodes, None
        if fit.refresh:
            nodes = fit.refresh.with_old_types(nodes, links)
            start = fit.refresh.match(nodes, self.in_data, links, fit.monitor)
        fit.begin(nodes, lambda: self.graph.shards.fingerprint() + fingerprint())
        return nodes, start
