"""`popularity` and `half_life`, chosen on a slice of the edges that a short fit has not seen."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from neembed.embedding.queries import Hits, Search, known_links
from neembed.graph import Graph
from neembed.graph.edge_list import EdgeList, unpack
from neembed.graph.holding_out import pairs_to_hold_out
from neembed.graph.pairs import are_reversed, types_of
from neembed.graph.shards import ArcShards
from neembed.recommender.likes import END_OF_TIME, Likes, fading, has_times, now_of, some_times
from neembed.recommender.requests import candidate_groups
from neembed.recommender.scores import set_priors
from neembed.table import Table

POPULARITIES = (0.6, 0.8, 0.4, 1.0, 1.25, 0.2, 1.5, 2.0)  # the first is taken in a tie, and with too little data
_MIN_PAIRS, _MAX_PAIRS = 50, 200_000
_HALVINGS = range(1, 10)  # of the time that the edges span
_MAX_SOURCES, _DEPTH, _SHORTLIST = 2000, 50, 200


class Slice(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    until: int = END_OF_TIME  # if they are the latest edges, the time of the last before them
    now: int | None = None  # for `fading` up to then
    half_lives: tuple[pd.Timedelta, ...] = ()  # that are worth a try


def slice_to_hold_out(graph: Graph, arcs: ArcShards, seed: int, by_time: bool) -> Slice | None:
    """About a tenth of the pairs, unless that is too few: the latest if `by_time` and the times allow it."""
    wanted = min(graph.num_pairs // 10, _MAX_PAIRS)
    if wanted < _MIN_PAIRS:
        return None
    if by_time and has_times(graph) and (edges := graph.parts.edges):
        times = some_times(graph)
        first, until = np.quantile(
            np.append(times, times.max(initial=0)), [0.01, 1 - wanted / graph.num_pairs], method="lower"
        )
        if np.count_nonzero(times > until) < len(times) * wanted / graph.num_pairs / 2:  # many rows share the last date
            until = times[times < until].max(initial=first)
        sources, targets = unpack(np.unique(np.concatenate(edges.group.map(_keys_after, until))))
        degrees = arcs.degrees() + (arcs.in_weights(unweighted=True) if graph.directed else 0)
        is_old = degrees > np.bincount(np.append(sources, targets), minlength=graph.num_nodes)
        if np.count_nonzero(is_old[sources] & is_old[targets]) >= _MIN_PAIRS:
            seconds = (max(round((until - first) / 1e6 / 2**halvings), 1) for halvings in _HALVINGS)
            half_lives = tuple(pd.Timedelta(seconds=it) for it in seconds)
            return Slice(sources, targets, int(until), now_of(times, until), half_lives)
    sources, targets = pairs_to_hold_out(arcs, graph.directed, wanted, seed)
    return Slice(sources, targets) if len(sources) >= _MIN_PAIRS else None


def _keys_after(edges: EdgeList, time: int) -> np.ndarray:
    assert edges.times is not None
    return edges.keys[edges.times > time]


class Choice(NamedTuple):
    popularity: float
    half_life: pd.Timedelta | None
    ndcg: float
    baseline: float  # the NDCG of the most popular


def best_settings(
    graph: Graph,
    rest: Graph,
    held: Slice,
    likes: Likes,
    tables: tuple[Table, Table],
    popularities: tuple[float, ...],
    half_lives: tuple[pd.Timedelta | None, ...],
) -> Choice:
    """`likes` and `tables` are those of `rest`, the graph without the slice.

    A few searches give each source a shortlist, and every setting then only sorts those.
    """
    (queries, candidates), (asked, wanted) = tables, _wanted(rest, held, tables[0].trained)
    known, vectors = known_links(rest, asked), queries.take(asked)
    groups = candidate_groups(rest.nodes, types_of(rest), rest.nodes.codes[asked])
    shortlist = Search(candidates, _SHORTLIST, "dot")

    def search(vectors: np.ndarray, priors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each hit's query and candidate as one number, and its score without the prior."""
        set_priors(candidates, priors)
        hits = Hits.merged(shortlist.hits_by_group(groups, vectors.__getitem__, asked, known.__getitem__))
        return hits.queries * len(priors) + hits.positions, hits.scores - priors[hits.positions]

    fadings = {it: fading(graph, it, held.until, held.now) for it in half_lives}
    searches = [search(vectors, likes.priors(np.median(popularities), fadings[it])) for it in half_lives[::4]]
    keys, firsts = np.unique(np.concatenate([keys for keys, _ in searches]), return_index=True)
    shortlists, scores = _Shortlists(keys, wanted), np.concatenate([scores for _, scores in searches])[firsts]
    gains = {
        (popularity, half_life): shortlists.ndcg(
            scores + likes.priors(popularity, fadings[half_life])[shortlists.found]
        )
        for half_life, popularity in product(half_lives, popularities)
    }
    vectors[:, :-1] = 0
    popular = _Shortlists(np.sort(search(vectors, likes.priors(1))[0]), wanted)
    best = max(gains, key=gains.__getitem__)
    return Choice(*best, gains[best], popular.ndcg(likes.arriving[popular.found]))


def _wanted(rest: Graph, held: Slice, trained: np.ndarray) -> tuple[np.ndarray, csr_array]:
    """An undirected edge is asked for from both ends or, between two types, from the one that was given first."""
    sources, targets = held[:2]
    if not rest.directed:
        sources, targets = np.concatenate([sources, targets]), np.concatenate([targets, sources])
        kept = ~are_reversed(rest, rest.nodes.codes[sources], rest.nodes.codes[targets])
        sources, targets = sources[kept], targets[kept]
    asked = np.unique(sources[trained[sources]])
    asked = asked[np.linspace(0, len(asked), min(len(asked), _MAX_SOURCES), endpoint=False).astype(int)]
    return asked, csr_array((np.ones(len(sources), np.bool_), (sources, targets)), (rest.num_nodes,) * 2)[asked]


class _Shortlists:
    """`keys` ascend. Each is a query, times the number of nodes, plus a candidate."""

    def __init__(self, keys: np.ndarray, wanted: csr_array) -> None:
        self._queries, self.found = np.divmod(keys, wanted.shape[1])
        self._count, rows = wanted.shape[0], wanted.tocoo()
        self._hits = np.flatnonzero(np.isin(keys, rows.row.astype(np.int64) * wanted.shape[1] + rows.col))
        self._places = np.arange(len(keys)) - self._queries.searchsorted(self._queries)
        self._gains = 1 / np.log2(np.arange(_DEPTH) + 2)
        self._ideals = self._gains.cumsum()[np.diff(wanted.indptr).clip(1, _DEPTH) - 1]

    def ndcg(self, scores: np.ndarray) -> float:
        table = np.full((self._count, self._places.max(initial=0) + 1), -np.inf, np.float32)
        table[self._queries, self._places] = scores
        owners, places = self._queries[self._hits], self._places[self._hits]
        ranks = np.count_nonzero(table[owners] >= table[owners, places, None], axis=1) - 1
        gains = self._gains[ranks[ranks < _DEPTH]] / self._ideals[owners[ranks < _DEPTH]]
        return round(float(gains.sum()), 6) / self._count
