"""Hold out edges, to predict them from the rest."""

import warnings

import numpy as np
import pandas as pd

from neembed.base import checks
from neembed.base.errors import InputError
from neembed.evaluate.inputs import checked_fraction
from neembed.graph import Graph, require_graph
from neembed.graph.graph import with_arcs

_EDGES_AT_ONCE = 2**16


def split_edges(graph: Graph, fraction: float = 0.1, seed: int = 0) -> tuple[Graph, pd.DataFrame]:
    """A graph to train on, and the random `fraction` of the edges that it lacks, as `source` and `target`.

    The training graph has all the nodes. None loses its last edge to another node, and self loops stay.
    """
    require_graph(graph, "split_edges")
    wanted = max(1, round(checked_fraction("fraction", fraction) * graph.num_edges))
    random = np.random.default_rng(checks.whole_number("seed", seed, 0))
    sources, targets = graph.adjacency.sources(), graph.adjacency.targets
    edges = np.flatnonzero(sources != targets if graph.directed else sources < targets)
    random.shuffle(edges)
    held = np.zeros(len(targets), bool)
    held[edges[_first_to_spare(sources[edges], targets[edges], wanted, graph.num_nodes)]] = True
    pairs = pd.DataFrame({"source": graph.ids[sources[held]], "target": graph.ids[targets[held]]})
    if pairs.empty:
        raise InputError("No edge can be held out: each is a self loop or a node's only edge. Use a denser graph.")
    if len(pairs) < wanted:
        message = f"Held out {len(pairs):,} edges, not {wanted:,}: each of the rest is a node's last, or a self loop."
        warnings.warn(message, stacklevel=2)

    if not graph.directed:  # the transpose lists each arc's reverse in that arc's place
        held |= graph.adjacency.matrix(held).tocsc().data
    kept = graph.adjacency.without(held)
    return with_arcs(graph, kept, graph.num_edges - len(pairs)), pairs


def _first_to_spare(sources: np.ndarray, targets: np.ndarray, wanted: int, num_nodes: int) -> np.ndarray:
    """Go through the edges in turn, and mark those whose ends both have another left, until `wanted` are marked."""
    degrees = (np.bincount(sources, minlength=num_nodes) + np.bincount(targets, minlength=num_nodes)).tolist()
    spared = np.zeros(len(sources), bool)
    for start in range(0, len(sources), _EDGES_AT_ONCE):
        run = slice(start, start + _EDGES_AT_ONCE)
        for edge, (source, target) in enumerate(zip(sources[run].tolist(), targets[run].tolist(), strict=True), start):
            if degrees[source] > 1 and degrees[target] > 1:
                degrees[source] -= 1
                degrees[target] -= 1
                spared[edge] = True
                wanted -= 1
                if not wanted:
                    return spared
    return spared
