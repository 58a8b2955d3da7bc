"""`fit`'s `validation`: how often a held-out pair scores above a random one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neembed.base.errors import InputError, warn
from neembed.base.pieces import first_ids
from neembed.embedding import origin
from neembed.embedding.queries import links_of
from neembed.graph import Graph
from neembed.graph.nodes import NodeIndex
from neembed.graph.pairs import read_pairs
from neembed.table.search import pair_scores

PairScorer = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of sources and targets

_MAX_PAIRS = 4096  # so that it costs little beside an episode
_MIN_NEGATIVES = 4096
_DRAWS = 8


class Validation:
    def __init__(self, pairs: Any, data: Any) -> None:
        self._graph = graph = data if isinstance(data, Graph) else None
        self._nodes, self._pairs = (pairs := read_pairs(pairs, graph, "validation")).nodes, pairs.ends.T
        if graph is not None:  # before any training
            self._find_pairs(graph.nodes)

    def _find_pairs(self, nodes: NodeIndex) -> np.ndarray:
        """Their positions. Those with an unknown id are dropped for good, so that the warning comes once."""
        pairs = nodes.match(self._nodes)[self._pairs]
        if not (is_known := pairs.min(axis=1) >= 0).any():
            first, ids = tuple(self._nodes.array[self._pairs[0]].tolist()), first_ids(nodes.ids)
            raise InputError(f"No pair of validation, such as {first}, has ids of the data, such as {ids}.")
        if lost := np.count_nonzero(~is_known):
            warn(f"{lost:,} of validation's {len(pairs):,} pairs have an id that the data lacks, and are left out.")
        self._pairs = self._pairs[is_known]
        return pairs[is_known]

    def draw_negatives(self, nodes: NodeIndex, init: origin.Parameters) -> None:
        """The same sample each time. A pair's negative has its source, and a random new target of the same type.

        `init` describes the vectors that the fit starts from.
        """
        random = np.random.default_rng(0)
        pairs, is_edge = self._find_pairs(nodes), self._edge_test(nodes)
        if count := np.count_nonzero(is_seen := is_edge(*pairs.T)):
            problem = f"{count:,} of validation's {len(pairs):,} pairs are edges of the training graph."
            if count == len(pairs):
                raise InputError(f"{problem} Fit the graph that evaluate.split_edges leaves.")
            warn(f"{problem} They are left out.")
            pairs, self._pairs = pairs[~is_seen], self._pairs[~is_seen]
        origin.require_unseen(init | {"init": True}, self._graph, nodes, pairs.T)
        sources, targets = np.tile(random.permutation(pairs)[:_MAX_PAIRS], (-(-_MIN_NEGATIVES // len(pairs)), 1)).T
        numbers, negatives = nodes.codes, targets.copy()
        for number in np.unique(numbers[targets]):
            alike = np.flatnonzero(numbers == number)
            for _ in range(_DRAWS):  # training edges score higher as it goes on, and would pull the curve down
                lacking = np.flatnonzero((numbers[targets] == number) & (negatives == targets))
                drawn = random.choice(alike, len(lacking))
                is_new = (drawn != sources[lacking]) & ~is_edge(sources[lacking], drawn)
                negatives[lacking[is_new]] = drawn[is_new]
        is_fair = (negatives != targets) | np.all(negatives == targets)
        self._scored = np.tile(sources[is_fair], 2), np.concatenate([targets[is_fair], negatives[is_fair]])

    def auc(self, score: PairScorer) -> float:
        real, negative = np.split(score(*self._scored), 2)
        return float(np.mean((real > negative) + (real == negative) / 2))

    def _edge_test(self, index: NodeIndex) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Whether pairs of positions in `index` are edges of the training graph."""
        graph = self._graph
        nodes = np.full(len(index), -1) if graph is None else graph.nodes.match(index)

        def is_edge(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
            found = np.zeros(len(sources), np.bool_)
            if graph is not None and len(both := np.flatnonzero((nodes[sources] >= 0) & (nodes[targets] >= 0))):
                distinct, owners = np.unique(nodes[sources[both]], return_inverse=True)
                links = links_of(graph, distinct)
                found[both] = links[owners, nodes[targets[both]]] != 0
            return found

        return is_edge


def cosines(take: Callable[[np.ndarray], np.ndarray]) -> PairScorer:
    return lambda sources, targets: pair_scores(take(sources), take(targets), by_cosine=True)
