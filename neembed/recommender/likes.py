"""A graph as the recommender sees it: who likes what and how much, and how popular each node is."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from neembed.base.edges import NO_TIME
from neembed.base.errors import InputError
from neembed.base.options import ENDS
from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
from neembed.graph.edge_list import EdgeList, unpack
from neembed.graph.graph import on_shards
from neembed.graph.pairs import only_relation
from neembed.graph.shards import ArcShards
from neembed.graph.sorting import symmetrized
from neembed.objectives.sampled_softmax import TEMPERATURE, rounded
from neembed.schema.names import are_item_and_user

_MIN_WEIGHT = 1 / 8  # so that every edge is drawn a few times
_WEIGHTS_SAMPLED = 2**16
_TIMES_SAMPLED = 2**17
_MONTH = 30 * 86_400 * 10**6
FADING, _PRIOR_COUNT = 3, 2
END_OF_TIME = -NO_TIME - 1
_FIXED_POINT = 2**24  # sums of integers are the same in any order


def damped(weights: np.ndarray, usual: float) -> np.ndarray:
    """log2(1 + weight / usual). By counts of plays or visits, a few edges would drown the rest."""
    return np.maximum(rounded(np.logaddexp2(0, np.log2(weights) - np.log2(usual))), _MIN_WEIGHT).astype(np.float64)


def usual_weight(arcs: ArcShards) -> float:
    return float(np.quantile(arcs.at(arcs.sample(_WEIGHTS_SAMPLED, 0))[2], 0.5, method="lower"))


def users_of(graph: Graph) -> np.ndarray | None:
    """A flag for each node, if every edge joins a first side to a second."""
    relation = only_relation(graph)
    return graph.nodes.codes == graph.nodes.types.index(relation[0]) if relation and len({*relation}) == 2 else None


def require_users_first(graph: Graph) -> None:
    """Or the lists would be of users for each item, and popularity, features and updates would take the wrong side."""
    if (sides := only_relation(graph)) and are_item_and_user(*sides):
        source, target = map(graph.parts.reading.names.get, ENDS)
        way_out = f"Read it with source={target!r}, target={source!r}." if source and target else "Swap the two."
        raise InputError(
            f"A recommender takes the graph's source for the users, but that is {sides[0]!r}, and the target is "
            f"{sides[1]!r}. {way_out} To list users for an item, then give recommend that item's id."
        )


class Likes(NamedTuple):
    """Weights are damped, and self loops are left out."""

    is_user: np.ndarray | None  # from `users_of`
    degrees: np.ndarray  # the sum of the weights at each node, whatever their direction
    arriving: np.ndarray  # of those that lead to it
    usual_weight: float

    @classmethod
    def of(cls, graph: Graph) -> "Likes":
        return on_shards(graph, lambda arcs: cls.with_arcs(graph, arcs)[0])

    @classmethod
    def with_arcs(cls, graph: Graph, arcs: ArcShards) -> tuple["Likes", ArcShards]:
        """Of `arcs`, which are the graph's or most of them. Also those as it sees them."""
        arcs, usual, is_user = arcs.changed(Adjacency.without_loops), 1.0, users_of(graph)
        if not arcs.num_arcs:
            raise InputError("Every edge of the graph is a self loop, so there is no link to learn from.")
        if arcs.weighted:
            usual = usual_weight(arcs)
            arcs = arcs.changed(_damp, usual, bytes_per_arc=8)
        arriving = arcs.in_weights()
        degrees = arriving + arcs.out_weights() if graph.directed else arriving
        return cls(is_user, degrees, arriving if is_user is None else degrees, usual), arcs

    def to_train(self, arcs: ArcShards, directed: bool) -> ArcShards:
        """From users to items. With no sides, each node also likes itself, which ties its two vectors together."""
        both_ways = symmetrized(arcs) if directed else arcs
        return both_ways.changed(_with_loops) if self.is_user is None else both_ways.changed(_from, self.is_user)

    def priors(self, popularity: float, fading: np.ndarray | float = 0) -> np.ndarray:
        """What each node's popularity adds to its score as a candidate.

        Users are put below every item, whatever the cosines, since a vector store searches all the rows that it has.
        """
        priors = rounded(popularity * np.log1p(self.arriving) + fading)
        if self.is_user is not None:
            priors[self.is_user] -= np.ceil(np.ptp(priors) + 2 / TEMPERATURE)
        return priors


def _damp(shard: Adjacency, usual: float) -> Adjacency:
    return shard if shard.weights is None else shard._replace(weights=damped(shard.weights, usual))


def _from(shard: Adjacency, flags: np.ndarray) -> Adjacency:
    return shard.without(~flags[shard.sources()])


def _with_loops(shard: Adjacency) -> Adjacency:
    """Each is last in its row, where a corpus does not mind it."""
    nodes = np.flatnonzero(has_arcs := shard.degrees() > 0)
    ends = shard.offsets[nodes + 1]
    weights = None if shard.weights is None else np.insert(shard.weights, ends, 1)
    return Adjacency(shard.offsets + np.append(0, has_arcs.cumsum()), np.insert(shard.targets, ends, nodes), weights)


def has_times(graph: Graph) -> bool:
    return bool(graph.parts.edges and graph.parts.edges.has_times)


def fading(
    graph: Graph, half_life: pd.Timedelta | None, until: int = END_OF_TIME, now: int | None = None
) -> np.ndarray:
    """What each node's score gains or loses by how recent its edges are. Those after `until` are left out.

    That is the log of their mean freshness over that of all edges, where a node with few is taken to be usual.
    """
    if half_life is None or not (edges := graph.parts.edges):
        return np.zeros(graph.num_nodes)
    now = now_of(some_times(graph), until) if now is None else now
    how = graph.num_nodes, graph.directed, now, until, half_life.total_seconds() * 1e6
    counts, fresh = sum(edges.group.map(_fresh_counts, *how)) / _FIXED_POINT  # type: ignore[misc]
    usual = fresh.sum() / max(counts.sum(), 1) or 1
    return FADING * np.log((fresh / usual + _PRIOR_COUNT) / (counts + _PRIOR_COUNT))


def recent_counts(graph: Graph) -> np.ndarray:
    """The edges that lead to each node in the last 30 days or, if all span under twice that, in their latest tenth."""
    edges = graph.parts.edges
    assert edges
    now = now_of(times := some_times(graph))
    first, late = np.quantile(np.append(times, now), [0.01, 0.9], method="lower").tolist()
    since = now - _MONTH if now - first >= 2 * _MONTH else late
    return np.sum(edges.group.map(_counts_since, graph.num_nodes, graph.directed, since), axis=0)


def some_times(graph: Graph) -> np.ndarray:
    assert graph.parts.edges
    return np.concatenate(graph.parts.edges.group.map(_some_times, 1 + graph.num_edges // _TIMES_SAMPLED))


def _some_times(edges: EdgeList, one_in: int) -> np.ndarray:
    """The same for any shards."""
    assert edges.times is not None
    hashes = edges.keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return edges.times[(hashes % np.uint64(one_in) == 0) & (edges.times != NO_TIME)]


def _counts_since(edges: EdgeList, nodes: int, directed: bool, since: int) -> np.ndarray:
    assert edges.times is not None
    ends = unpack(edges.keys[edges.times >= max(since, NO_TIME + 1)])
    return np.bincount(np.concatenate(ends[directed:]), minlength=nodes)


def now_of(times: np.ndarray, until: int = END_OF_TIME) -> int:
    """Not the very latest, or one mistyped year would make all the other edges stale."""
    return int(np.quantile(times, 0.99, method="higher")) if len(times := times[times <= until]) else 0


def _fresh_counts(edges: EdgeList, nodes: int, directed: bool, now: int, until: int, half_life: float) -> np.ndarray:
    sums = np.zeros((2, nodes), np.int64)
    for rows in edges.pieces():
        assert rows.times is not None
        kept = (rows.times != NO_TIME) & (rows.times <= until)
        halvings = np.minimum(rows.times[kept] - now, 0) / half_life
        fresh = np.rint(_FIXED_POINT * rounded(np.exp2(halvings))).astype(np.int64)
        for ends in [rows.targets] if directed else [rows.sources, rows.targets]:
            np.add.at(sums[0], ends[kept], _FIXED_POINT)
            np.add.at(sums[1], ends[kept], fresh)
    return sums
