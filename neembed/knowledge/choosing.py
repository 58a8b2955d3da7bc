"""A slice of the training triples, which short fits of the rest are scored on."""

from collections.abc import Callable

import numpy as np

from neembed.corpus.triples import both_ways
from neembed.embedding.ranks import rank_answers
from neembed.graph.edge_list import EdgeList, EdgeShards
from neembed.knowledge.scores import known_answers, queries_of
from neembed.table import Table

PENALTIES, USUAL_PENALTY = (0.0015, 0.003, 0.006, 0.012, 0.025, 0.05, 0.1, 0.2), 0.025
MIN_TRIPLES = 1000  # with fewer, a slice would tell nothing
_MAX_SHARE, _MAX_HELD = 1 / 20, 2500
_MAX_CANDIDATES = 15_000


def _of_slice(edges: EdgeList, share: float, inside: bool) -> EdgeList:
    """By a hash of each triple, so the same for any shards."""
    if edges.relations is None:  # a shard without edges
        return edges
    hashes = (edges.keys.view(np.uint64) + edges.relations.astype(np.uint64) * 2**48) * np.uint64(0x9E3779B97F4A7C15)
    hashes = (hashes ^ hashes >> 29) * np.uint64(0xBF58476D1CE4E5B9)
    return edges.take((hashes < np.uint64(share * 2**64)) == inside)


class HeldTriples:
    """Close `rest` after use."""

    def __init__(self, edges: EdgeShards, entities: int) -> None:
        share = min(_MAX_SHARE, _MAX_HELD / sum(edges.counts))
        held = EdgeList.joined(edges.group.map(_of_slice, share, True))
        self._heads, self._tails, self._relations = np.concatenate(list(both_ways(held, len(edges.names)))).T
        self._known = known_answers(edges, self._heads, self._relations, entities)
        self._among = np.union1d(self._tails, np.arange(0, entities, -(-entities // _MAX_CANDIDATES)))
        self.rest = edges.changed(_of_slice, share, False)

    def mrr(self, candidates: Table, relations: np.ndarray) -> float:
        """Filtered. In a large graph it is among a sample of the entities."""
        queries = queries_of(candidates.take(self._heads), relations[self._relations])
        asked = np.arange(len(queries))
        found = rank_answers(queries.__getitem__, candidates.take, asked, self._tails, self._known, self._among)
        return round(float(np.mean(1 / found.ranks)), 6)


def climb(score: Callable[[float], float]) -> float:
    """The penalty that scores better than those next to it, going up or else down from the usual one."""
    best = PENALTIES.index(USUAL_PENALTY)
    for step in 1, -1:
        while 0 <= best + step < len(PENALTIES) and score(PENALTIES[best + step]) > score(PENALTIES[best]):
            best += step
    return PENALTIES[best]
