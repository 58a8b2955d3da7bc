"""A slice of the training triples, which short fits of the rest are scored on."""

import math
from collections.abc import Callable

import numpy as np

from neembed.embedding.ranks import rank_answers
from neembed.graph.edge_list import EdgeList, EdgeShards
from neembed.knowledge.scores import known_answers, queries_of, questions_of
from neembed.table import Table

PENALTIES, USUAL_PENALTY = (0.0015, 0.003, 0.006, 0.012, 0.025, 0.05, 0.1, 0.2), 0.025
MIN_TRIPLES = 1000  # with fewer, a slice would tell nothing
_MAX_SHARE, _MAX_HELD = 1 / 10, 2500
_MAX_CANDIDATES = 15_000


def _of_slice(edges: EdgeList, share: float, inside: bool) -> EdgeList:
    """By a hash of each triple, so the same for any shards."""
    return edges.take((edges._replace(weights=None, times=None).hashes() < np.uint64(share * 2**64)) == inside)


class HeldTriples:
    """Close `rest` after use."""

    def __init__(self, edges: EdgeShards, entities: int) -> None:
        share = min(_MAX_SHARE, _MAX_HELD / sum(edges.counts))
        held = EdgeList.joined(edges.group.map(_of_slice, share, True))
        self._heads, self._relations, self._asked, self._tails = questions_of(held, len(edges.names))
        self._known = known_answers(edges, self._heads, self._relations, entities)
        self._among = np.union1d(self._tails, np.arange(0, entities, -(-entities // _MAX_CANDIDATES)))
        self.chance = math.log(len(self._among) + 1) / len(self._among)  # about the MRR of a random order
        self.rest = edges.changed(_of_slice, share, False)

    def mrr(self, candidates: Table, relations: np.ndarray) -> float:
        """Filtered. In a large graph it is among a sample of the entities."""
        queries = queries_of(candidates.take(self._heads), relations[self._relations])
        found = rank_answers(queries.__getitem__, candidates.take, self._asked, self._tails, self._known, self._among)
        return round(float(np.mean(1 / found.ranks)), 6)


def trial_epochs(triples: int, entities: int) -> int:
    """Small graphs need more passes, and so do sparse ones."""
    return min(max(round(max(3000, 12 * math.sqrt(entities)) / math.sqrt(triples)), 2), 50)


def climb(score: Callable[[float], float], epochs: int) -> tuple[float, float]:
    """The penalty that scores better than those next to it, going up or else down, and then the one to use.

    That is at the top of a parabola through those three, raised because few `epochs` overfit less than the last fit.
    """
    best, last = PENALTIES.index(USUAL_PENALTY), len(PENALTIES) - 1
    for step in 1, -1:
        while 0 <= best + step <= last and score(PENALTIES[best + step]) > score(PENALTIES[best]):
            best += step
    lower, own, higher = (score(PENALTIES[min(max(best + step, 0), last)]) for step in (-1, 0, 1))
    top = PENALTIES[best] * 2 ** ((higher - lower) / 2 / (2 * own - lower - higher or 1))
    return PENALTIES[best], min(float(f"{top * (1 + 2 / epochs):.2g}"), PENALTIES[last])
