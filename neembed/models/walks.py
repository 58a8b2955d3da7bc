"""Skip-gram on random walks."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from neembed.base.errors import InputError
from neembed.corpus.walk_types import TypedSteps
from neembed.corpus.walks import WalkCorpus, Walker, check_steps
from neembed.models.fitting import Fit
from neembed.models.graphs import TrainingGraph, require_edges
from neembed.models.skip_gram import SkipGramModel
from neembed.training.trainer import least_footprint


@dataclass(kw_only=True, eq=False, repr=False)
class DeepWalk(SkipGramModel):
    """Skip-gram on random walks that follow edges by weight (Perozzi, Al-Rfou and Skiena 2014). `fit` takes a `Graph`.

    num_walks: walks from each node.
    walk_length: nodes in a walk, unless it meets a dead end.
    window: the largest distance between a pair's nodes. Each position draws its own radius, from 1 to this.
    epochs: passes over the same walks.
    sample: word2vec's threshold for dropping frequent nodes, or 0 to drop none.

    Walks ignore direction if following it would seldom take them to many of the nodes. A self loop takes at most half
    of the steps from a node that has other edges.
    """

    num_walks: int = 10
    walk_length: int = 80
    window: int = 10
    epochs: int = 1
    sample: float = 0

    _PEAK_TABLES: ClassVar[int] = 2  # the most that it holds at once, in sizes of the result

    def _train(self, data: Any, fit: Fit) -> dict[str, Any]:
        graph = self._graph_to_walk(data, fit, keeps_direction=False)
        nodes, start = graph.begin(fit, graph.arcs)
        results = self._train_on_windows(fit, nodes, self._walks(graph, self.num_walks), start)
        self._review(fit, results["embedding_"], graph.arcs, self._why_untrained, self._train_longer)
        return results

    def _graph_to_walk(self, data: Any, fit: Fit, keeps_direction: bool) -> TrainingGraph:
        """A model that could never fit is refused before any walk."""
        check_steps(self.num_walks, self.walk_length)
        count = require_edges(data, self).num_nodes
        least = least_footprint(self._objective(self.dim, np.empty(0)), count, self.blocks)
        fit.place([least], 4 * self.dim * count * self._PEAK_TABLES)
        return TrainingGraph.of(data, fit, self.threads, keeps_direction)

    def _walks(self, graph: TrainingGraph, num_walks: int, steps: TypedSteps | None = None) -> WalkCorpus:
        walker = Walker(graph.arcs, self.walk_length, getattr(self, "p", 1), getattr(self, "q", 1), self.seed, steps)
        corpus = WalkCorpus(graph.arcs, walker, num_walks, self.epochs, self.window, self.sample, self.threads)
        if not corpus.examples:
            raise InputError("There is no pair to train: no walk has two nodes.")
        return corpus

    @property
    def _why_untrained(self) -> str:
        return f"those nodes have no edge, or no walk reached them{', or sample dropped them' * bool(self.sample)}."

    @property
    def _train_longer(self) -> str:
        return f"Raise num_walks or walk_length{', or set sample to 0' * bool(self.sample)}."


@dataclass(kw_only=True, eq=False, repr=False)
class Node2Vec(DeepWalk):
    """DeepWalk with biased walks (Grover and Leskovec 2016). `fit` takes a `Graph`.

    p: after a step t -> v, the edge back to t has its weight divided by this.
    q: an edge to a node that t has no edge to has its weight divided by this.

    The other parameters are `DeepWalk`'s.
    """

    p: float = 1.0
    q: float = 1.0
