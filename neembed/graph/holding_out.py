"""A graph without a random few of its edges."""

import numpy as np

from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeShards, pack
from neembed.graph.graph import Graph
from neembed.graph.shards import ArcShards


def pairs_to_hold_out(arcs: ArcShards, directed: bool, wanted: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The ends of up to `wanted` random pairs. Self loops stay, and each node's last pair."""
    arcs = arcs.changed(Adjacency.without_loops)
    degrees = arcs.degrees() + (arcs.in_weights(unweighted=True).astype(np.int64) if directed else 0)
    count = 3 * wanted  # a longer sample starts with the shorter one
    while True:
        sources, targets, _ = arcs.at(arcs.sample(count, seed))
        sources, targets = (ends[directed | (sources < targets)] for ends in (sources, targets))
        spared = _first_to_spare(sources, targets, wanted, degrees)
        if len(spared) == wanted or count >= arcs.num_arcs:
            return sources[spared].astype(np.int32), targets[spared]
        count *= 3


def hold_out(graph: Graph, wanted: int, seed: int) -> tuple[Graph, Graph]:
    """The rest, and the `pairs_to_hold_out` with all their edges."""
    arcs, parts = graph.adjacency, graph.parts._replace(report=None)
    sources, targets = pairs_to_hold_out(ArcShards.of(arcs), graph.directed, wanted, seed)
    held = _are_between(arcs, sources, targets, graph.directed)
    rest = parts._replace(adjacency=arcs.without(held), num_pairs=graph.num_pairs - len(sources))
    taken = parts._replace(adjacency=arcs.without(~held), num_pairs=len(sources), left_out=None)
    if parts.edges:
        is_held = np.isin((rows := parts.edges.gather()).keys, pack(sources, targets))
        rest = rest._replace(edges=EdgeShards.here(rows.take(~is_held), parts.edges.names))
        taken = taken._replace(edges=EdgeShards.here(rows.take(is_held), parts.edges.names))
    return Graph(rest), Graph(taken)


def without_edges(shard: Adjacency, sources: np.ndarray, targets: np.ndarray, directed: bool) -> Adjacency:
    return shard.without(_are_between(shard, sources, targets, directed))


def _are_between(shard: Adjacency, sources: np.ndarray, targets: np.ndarray, directed: bool) -> np.ndarray:
    """A flag for each arc."""
    wanted = np.sort(pack(sources, targets) if directed else np.append(pack(sources, targets), pack(targets, sources)))
    flags = [np.empty(0, np.bool_)]
    for keys in (pack(*piece[:2]) for piece in shard.pieces()):
        flags.append(wanted.searchsorted(keys) < wanted.searchsorted(keys, "right"))
    return np.concatenate(flags)


def _first_to_spare(sources: np.ndarray, targets: np.ndarray, wanted: int, degrees: np.ndarray) -> list[int]:
    """Go through the edges in turn, and take those whose ends both have another left, until `wanted` are taken."""
    left, spared = degrees.copy().data, []  # a buffer's items are quicker to reach than an array's
    for edge, (source, target) in enumerate(zip(sources.data, targets.data, strict=True)):
        if left[source] > 1 and left[target] > 1:
            left[source] -= 1
            left[target] -= 1
            spared.append(edge)
            if len(spared) == wanted:
                break
    return spared
