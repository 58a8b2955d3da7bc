"""Two tables whose dot product says how likely a link is. docs/recommending.md gives the score."""

from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np

from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
from neembed.table import Table, TableShard
from neembed.table.propagation import Propagator

_MIN_WEIGHT = 2.0**-20


class Links(NamedTuple):
    """A graph as the recommender sees it: with damped weights, and no self loops."""

    arcs: Adjacency  # with no direction
    strengths: np.ndarray  # the sum of each node's weights in `arcs`
    log_degrees: np.ndarray  # of the weights that lead to each node
    usual_weight: float

    @classmethod
    def of(cls, graph: Graph) -> "Links":
        arcs = graph.adjacency.without(graph.adjacency.sources() == graph.adjacency.targets)
        usual = 1.0
        if arcs.weights is not None and len(arcs.weights):
            usual = float(np.quantile(arcs.weights, 0.5, method="lower"))
            arcs = arcs._replace(weights=damped(arcs.weights, usual))
        degrees = np.bincount(arcs.targets, arcs.weights, arcs.num_nodes)
        strengths = degrees + np.bincount(arcs.sources(), arcs.weights, arcs.num_nodes) if graph.directed else degrees
        log_degrees = np.log(np.maximum(degrees, 0.5)).astype(np.float32)
        return cls(arcs.symmetrized() if graph.directed else arcs, strengths, log_degrees, usual)

    def shares(self, weights: np.ndarray | None, targets: np.ndarray) -> np.ndarray:
        """What neighbours count for in a mean. One that everybody has says less."""
        return (1 if weights is None else weights) / np.sqrt(self.strengths[targets])


def damped(weights: np.ndarray, usual: float) -> np.ndarray:
    """log2(1 + weight / usual). Walks by counts of plays or visits would hardly leave a few edges."""
    damped = np.logaddexp2(0, np.log2(weights) - np.log2(usual)).astype(np.float32)  # whose bits no CPU changes
    return np.maximum(damped, _MIN_WEIGHT).astype(np.float64)


def link_tables(inputs: Table, contexts: Table, links: Links, popularity: float, blend: float) -> tuple[Table, Table]:
    """The queries, (input, context, popularity), and the candidates, (context / 2, input / 2, log degree)."""
    dim, arcs = inputs.dim, links.arcs._replace(weights=links.shares(links.arcs.weights, links.arcs.targets))
    positions = np.where(inputs.trained, np.arange(len(inputs)), -1).astype(np.int32)
    with ExitStack() as unless_done, ExitStack() as working:
        queries, candidates = (unless_done.enter_context(closing(inputs.zeros_like(2 * dim + 1))) for _ in range(2))
        propagator = working.enter_context(closing(Propagator(inputs, arcs, positions)))
        means = working.enter_context(closing(inputs.zeros_like()))
        for half, source in enumerate([inputs, contexts]):
            propagator.mean_of_neighbours(source, means)
            beside = (table.group.colocated() for table in (candidates, source, means))
            queries.group.map(_set_half, *beside, half, blend)
        shards = range(len(inputs.group.workers))
        own = (
            (at, (candidates.group.colocated(), popularity, links.log_degrees[inputs.owners == at])) for at in shards
        )
        queries.group.map_each(_set_last_column, own)
        unless_done.pop_all()
    return queries, candidates


def _set_half(
    queries: TableShard, candidates: TableShard, source: TableShard, means: TableShard, half: int, blend: float
) -> None:
    dim = source.dim
    own, other = queries.block.rows[:, half * dim :][:, :dim], candidates.block.rows[:, (1 - half) * dim :][:, :dim]
    np.multiply(source.block.rows, np.float32(1 - blend), out=own)
    own += np.multiply(means.block.rows, np.float32(blend), out=other)
    own[~queries.block.trained] = 0
    np.multiply(own, np.float32(0.5), out=other)


def _set_last_column(queries: TableShard, candidates: TableShard, popularity: float, log_degrees: np.ndarray) -> None:
    """A node with no edge has nothing to go by but popularity."""
    queries.block.rows[:, -1] = np.where(queries.block.trained, popularity, 1)
    candidates.block.rows[:, -1] = log_degrees
