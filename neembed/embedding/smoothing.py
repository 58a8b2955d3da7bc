"""Blend each vector with its neighbours'."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from neembed.base.errors import InputError, closing_on_error, warn
from neembed.graph import Graph
from neembed.graph.nodes import NodeIndex
from neembed.graph.shards import ArcShards
from neembed.graph.sorting import symmetrized
from neembed.table import Table, TableShard
from neembed.table.propagation import Propagator, column_means

MAX_STEPS = 1000


@contextmanager
def undirected(graph: Graph) -> Iterator[ArcShards]:
    """The arcs that hops take."""
    with graph.shards.scope() as arcs:
        yield (symmetrized(arcs) if graph.directed else arcs).with_light_loops()


def propagator_of(table: Table, index: NodeIndex, graph: Graph, arcs: ArcShards) -> Propagator:
    """Over the graph's `undirected` arcs. Nodes that are absent or untrained are left out."""
    positions = index.match(graph.nodes)
    absent = np.count_nonzero(positions < 0)
    if absent == len(positions):
        raise InputError("The graph and the embedding have no id in common. Give the graph that the vectors are of.")
    if absent:
        warn(f"{absent:,} of the graph's {len(positions):,} nodes have no vector, and are left out.")
    positions = np.where(table.trained[positions], positions, -1).astype(np.int32)
    return Propagator(table, arcs.by_node, arcs.degrees(), positions)


def smoothed(table: Table, index: NodeIndex, graph: Graph, steps: int) -> Table:
    """Centre the trained rows, then repeat `x = (x + mean of neighbours) / 2`."""
    with undirected(graph) as arcs:
        propagator = propagator_of(table, index, graph, arcs)
    with closing(propagator), closing_on_error(table.zeros_like()) as result, closing(table.zeros_like()) as spare:
        source, target = (spare, result) if steps % 2 else (result, spare)  # the last step ends in `result`
        source.group.map(_set_centred, table.group.colocated(), column_means(table))
        for _ in range(steps):
            propagator.mean_of_neighbours(source, target, lazy=True)
            source, target = target, source
    return result


def _set_centred(result: TableShard, source: TableShard, mean: np.ndarray) -> None:
    result.block.rows[:] = source.block.rows
    np.subtract(source.block.rows, mean, out=result.block.rows, where=source.block.trained[:, None])
