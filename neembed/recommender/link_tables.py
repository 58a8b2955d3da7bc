"""Two tables whose dot product says how likely a link is. docs/recommending.md gives the score."""

from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np

from neembed.graph.adjacency import Adjacency
from neembed.graph.shards import ArcShards
from neembed.table import Table, TableShard
from neembed.table.propagation import Propagator

_MIN_WEIGHT = 2.0**-20
_WEIGHTS_SAMPLED = 2**16


class Links(NamedTuple):
    """A graph's nodes as the recommender sees them: with damped weights, and no self loops."""

    strengths: np.ndarray  # the sum of the weights at each node, whatever their direction
    log_degrees: np.ndarray  # of the weights that lead to each node
    usual_weight: float


def links_between(arcs: ArcShards, directed: bool) -> tuple[Links, ArcShards]:
    """With the arcs that it sees."""
    arcs, usual = arcs.changed(Adjacency.without_loops), 1.0
    if arcs.weighted and arcs.num_arcs:
        usual = float(np.quantile(arcs.at(arcs.sample(_WEIGHTS_SAMPLED, 0))[2], 0.5, method="lower"))
        arcs = arcs.changed(_damp, usual, bytes_per_arc=8)
    degrees = arcs.in_weights()
    strengths, log_degrees = degrees + arcs.out_weights() if directed else degrees, np.log(np.maximum(degrees, 0.5))
    return Links(strengths, log_degrees.astype(np.float32), usual), arcs


def shares_in_mean(weights: np.ndarray | None, targets: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """What neighbours count for. One that everybody has says less."""
    return (1 if weights is None else weights) / np.sqrt(strengths[targets])


def _damp(shard: Adjacency, usual: float) -> Adjacency:
    return shard if shard.weights is None else shard._replace(weights=damped(shard.weights, usual))


def _as_shares(shard: Adjacency, strengths: np.ndarray) -> Adjacency:
    return shard._replace(weights=shares_in_mean(shard.weights, shard.targets, strengths))


def damped(weights: np.ndarray, usual: float) -> np.ndarray:
    """log2(1 + weight / usual). Walks by counts of plays or visits would hardly leave a few edges."""
    damped = np.logaddexp2(0, np.log2(weights) - np.log2(usual)).astype(np.float32)  # whose bits no CPU changes
    return np.maximum(damped, _MIN_WEIGHT).astype(np.float64)


def link_tables(
    inputs: Table, contexts: Table, links: Links, arcs: ArcShards, popularity: float, blend: float
) -> tuple[Table, Table]:
    """The queries, (input, context, popularity), and the candidates, (context / 2, input / 2, log degree)."""
    dim, positions = inputs.dim, np.where(inputs.trained, np.arange(len(inputs)), -1).astype(np.int32)
    with ExitStack() as unless_done, ExitStack() as working:
        with closing(arcs.changed(_as_shares, links.strengths, bytes_per_arc=8)) as shares:
            propagator = working.enter_context(closing(Propagator(inputs, shares.by_node, arcs.degrees(), positions)))
        queries, candidates = (unless_done.enter_context(closing(inputs.zeros_like(2 * dim + 1))) for _ in range(2))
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
