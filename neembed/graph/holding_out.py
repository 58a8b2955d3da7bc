"""A graph without a random few of its edges."""

import numpy as np

from neembed.graph.graph import Graph, with_arcs

_EDGES_AT_ONCE = 2**16


def hold_out(graph: Graph, wanted: int, seed: int) -> tuple[Graph, np.ndarray, np.ndarray]:
    """The rest, and the ends of up to `wanted` edges. No node loses its last edge to another, and self loops stay."""
    sources, targets = graph.adjacency.sources(), graph.adjacency.targets
    edges = np.flatnonzero(sources != targets if graph.directed else sources < targets)
    np.random.default_rng(seed).shuffle(edges)
    held = np.zeros(len(targets), bool)
    held[edges[_first_to_spare(sources[edges], targets[edges], wanted, graph.num_nodes)]] = True
    ends = sources[held], targets[held]
    if not graph.directed:  # the transpose lists each arc's reverse in that arc's place
        held |= graph.adjacency.matrix(held).tocsc().data
    return with_arcs(graph, graph.adjacency.without(held), graph.num_edges - len(ends[0])), *ends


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
