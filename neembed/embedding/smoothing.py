"""Blend each vector with its neighbours'."""

from contextlib import ExitStack, closing

import numpy as np

from neembed.base.errors import InputError, warn
from neembed.base.ids import IdIndex
from neembed.graph import Graph, require_graph
from neembed.table import Table, TableShard
from neembed.table.propagation import Propagator, column_means


def propagator_for(table: Table, index: IdIndex, graph: Graph, taker: str) -> Propagator:
    """Means that follow the edges' weights and ignore their direction. Untrained rows take no part."""
    positions = index.find(require_graph(graph, taker).ids)
    absent = np.count_nonzero(positions < 0)
    if absent == len(positions):
        raise InputError("The graph and the embedding have no id in common. Give the graph that the vectors are of.")
    if absent:
        warn(f"{absent:,} of the graph's {len(positions):,} nodes have no vector, and are left out.")
    arcs = graph.adjacency.symmetrized() if graph.directed else graph.adjacency
    return Propagator(table, arcs, np.where(table.trained[positions], positions, -1).astype(np.int32))


def smoothed(table: Table, propagator: Propagator, steps: int) -> Table:
    """Centre the trained rows, then repeat `x = (x + mean of neighbours) / 2`."""
    mean = column_means(table)
    with ExitStack() as unless_done:
        result = unless_done.enter_context(closing(table.zeros_like()))
        result.group.map(_set_centred, table.group.colocated(), mean)
        with closing(table.zeros_like()) as means:
            for _ in range(steps):
                propagator.mean_of_neighbours(result, means)
                result.group.run(_move_halfway, means.group.colocated())  # not `map`: twice would be wrong
        unless_done.pop_all()
    return result


def _set_centred(result: TableShard, source: TableShard, mean: np.ndarray) -> None:
    result.block.rows[:] = source.block.rows
    np.subtract(source.block.rows, mean, out=result.block.rows, where=source.block.trained[:, None])


def _move_halfway(result: TableShard, means: TableShard) -> None:
    rows, trained = result.block.rows, result.block.trained[:, None]
    np.multiply(means.block.rows, 0.5, out=means.block.rows)
    np.multiply(rows, 0.5, out=rows, where=trained)
    np.add(rows, means.block.rows, out=rows, where=trained)
