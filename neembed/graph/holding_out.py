"""A graph without a random few of its edges."""

from typing import Any

import numpy as np

from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeShards
from neembed.graph.graph import Graph
from neembed.graph.merge import pack
from neembed.graph.shards import ArcShards

_EDGES_AT_ONCE = 2**16


def hold_out(graph: Graph, wanted: int, seed: int) -> tuple[Graph, Graph]:
    """The rest, and up to `wanted` pairs with all their edges. Self loops stay, and each node's last pair."""
    sources, targets = graph.adjacency.sources(), graph.adjacency.targets
    edges = np.flatnonzero(sources != targets if graph.directed else sources < targets)
    np.random.default_rng(seed).shuffle(edges)
    degrees = sum(np.bincount(ends[edges], minlength=graph.num_nodes) for ends in (sources, targets))
    held = np.zeros(len(targets), bool)
    held[edges[_first_to_spare(sources[edges], targets[edges], wanted, degrees)]] = True
    pack(sources[held], targets[held], False, keys := np.empty(np.count_nonzero(held), np.int64))
    if not graph.directed:  # the transpose lists each arc's reverse in that arc's place
        held |= graph.adjacency.matrix(held).tocsc().data
    parts = graph.parts._replace(report=None)
    rest = parts._replace(adjacency=graph.adjacency.without(held), num_pairs=graph.num_pairs - len(keys))
    taken = parts._replace(adjacency=graph.adjacency.without(~held), num_pairs=len(keys), left_out=None)
    if parts.edges:
        is_held = np.isin((rows := parts.edges.gather()).keys, keys)
        rest = rest._replace(edges=EdgeShards.here(rows.take(~is_held), parts.edges.names))
        taken = taken._replace(edges=EdgeShards.here(rows.take(is_held), parts.edges.names))
    return Graph(rest), Graph(taken)


def few_to_hold_out(arcs: ArcShards, directed: bool, wanted: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """As `hold_out`, but it looks only at a sample, and so works on any shards. They must have no self loops."""
    sources, targets, _ = arcs.at(arcs.sample(8 * wanted, seed))
    sources, targets = (ends[directed | (sources < targets)] for ends in (sources, targets))
    nodes, places = np.unique([sources, targets], return_inverse=True)
    degrees = (arcs.degrees() + (arcs.in_weights(unweighted=True) if directed else 0))[nodes]
    spared = _first_to_spare(places.reshape(2, -1)[0], places.reshape(2, -1)[1], wanted, degrees)
    return sources[spared], targets[spared]


def without_edges(shard: Adjacency, sources: np.ndarray, targets: np.ndarray, directed: bool) -> Adjacency:
    if not directed:
        sources, targets = np.concatenate([sources, targets]), np.concatenate([targets, sources])
    owners, arcs = shard.arcs_from(nodes := np.unique(sources))
    dropped = np.zeros(len(shard.targets), np.bool_)
    keys = nodes[owners].astype(np.int64) << 32 | shard.targets[arcs]
    dropped[arcs] = np.isin(keys, sources.astype(np.int64) << 32 | targets)
    return shard.without(dropped)


def _first_to_spare(sources: np.ndarray, targets: np.ndarray, wanted: int, degrees: Any) -> np.ndarray:
    """Go through the edges in turn, and mark those whose ends both have another left, until `wanted` are marked."""
    degrees = degrees.tolist()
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
