"""Skip-gram on walks that heed the types of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from neembed.base.errors import warn
from neembed.corpus.walk_types import TypedSteps
from neembed.models.fitting import Fit
from neembed.models.walks import DeepWalk

_NODES_PER_START = 4  # with more, there would be too few walks for the nodes that they must train


@dataclass(kw_only=True, eq=False, repr=False)
class MetaPath2Vec(DeepWalk):
    """DeepWalk on walks that heed types (Dong, Chawla and Swami 2017). `fit` takes a `Graph` with types or relations.

    metapaths: cycles of types, such as `[["author", "paper", "venue", "paper", "author"]]`. A relation between two
        types, as in `["user", "buy", "item", "user"]`, keeps that step to its edges. In a graph without types, a
        metapath is a list of relations. Each has `num_walks` walks from every node of its first type, which repeat it
        until they can't. If those that can start are under a quarter of all that are reached, a multiple of
        `num_walks` makes up for it. With `None`, walks start from every node, and each step first picks evenly among
        the neighbours' types.

    Nodes that no metapath reaches stay untrained. Negatives are drawn from all types, unlike in metapath2vec++. The
    other parameters are `DeepWalk`'s.
    """

    metapaths: Sequence[Sequence[str]] | None = None

    def _train(self, data: Any, fit: Fit) -> dict[str, Any]:
        graph = self._graph_to_walk(data, fit, keeps_direction=False)
        steps = TypedSteps(graph.graph.parts, graph.arcs, self.metapaths, graph.directed, light_loops=True)
        starts, reached, missed = steps.reach(self.walk_length) if self.metapaths else (1, 1, [])
        corpus = self._walks(graph, self.num_walks * max(-(-reached // (_NODES_PER_START * max(starts, 1))), 1), steps)
        why_untrained = self._why_untrained
        if missed:
            shares = (f"{count:,} of {whose}" for count, whose in missed)
            other = "metapaths=None" if graph.graph.node_types else "DeepWalk"
            cause = f"no metapath reaches {', or '.join(shares)}. Add one that does, or use {other}."
            if sum(count for count, _ in missed) > 0.01 * graph.arcs.num_nodes:
                why_untrained = cause
            else:  # too few for the warning of every fit, yet they may be all of a type
                warn(f"Some nodes will not be trained: {cause}")
        nodes, start = graph.begin(fit, links := steps.links(), steps.fingerprint)
        results = self._train_on_windows(fit, nodes, corpus, start)
        self._review(fit, results["embedding_"], links, why_untrained, self._train_longer)
        return results
