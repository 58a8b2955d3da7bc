"""LINE."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from neembed.corpus.edge_draws import EdgeCorpus, flatten_weights
from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
from neembed.graph.nodes import NodeIndex
from neembed.models.base import Model
from neembed.models.fitting import Prepare, TrainingData
from neembed.models.graphs import graph_input, require_edges
from neembed.models.head_start import peak_bytes, propagated_noise
from neembed.models.parameters import Parameters, settings_of
from neembed.runtime import Runtime
from neembed.training.trainer import HeadStart, Stage

_SMALL_GRAPH_BITS = 14


def default_edge_samples(graph: Graph, head_start: bool = True) -> int:
    """Vectors need a number of steps to grow from their small initial values, and each edge a number of draws.

    With no head start, a pattern that spans the graph starts fainter the more nodes there are, so each doubling of them
    adds steps.
    """
    doublings = 0 if head_start else max(0, int(graph.num_nodes).bit_length() - _SMALL_GRAPH_BITS)
    return max(200_000, (2000 + 1250 * doublings) * graph.num_nodes + 100 * graph.num_pairs)


@dataclass(kw_only=True, eq=False, repr=False)
class LINE(Model):
    """Trains on edges drawn by weight (Tang et al. 2015). `fit` takes a `Graph`.

    order: 1 puts linked nodes close, ignoring direction. 2 puts nodes with the same out-neighbours close. "both"
        trains each at half of `dim` and joins them at unit length, first order first. It ignores direction where
        `DeepWalk` would.
    edge_samples: edges drawn for each order, or None to choose by the graph's size.

    Weights so uneven that many nodes would hardly be drawn are flattened by square roots.

    The other parameters are common to all models: see docs/models.md.
    """

    order: Literal[1, 2, "both"] = "both"
    edge_samples: int | None = None

    def _open(
        self, data: Any, parameters: Parameters, more_ids: NodeIndex | None, threads: int | None
    ) -> AbstractContextManager[Prepare]:
        graph = require_edges(data, type(self).__name__)
        orders = [1, 2] if parameters["order"] == "both" else [parameters["order"]]
        settings = replace(settings_of(parameters), width=parameters["dim"] // len(orders))
        draws, fewer = (parameters["edge_samples"] or default_edge_samples(graph, it) for it in (False, True))
        slack = max(1, draws / default_edge_samples(graph, head_start=False))
        lacking = "no edge to another node" if 1 in orders else "no outgoing edge, as the sinks of a directed graph"

        @contextmanager
        def prepare(runtime: Runtime) -> Iterator[TrainingData]:
            with graph_input(graph, more_ids) as given:
                given = given.to_train(parameters, threads, keeps_direction=len(orders) == 1)
                (arcs, roots), stages = flatten_weights(given.arcs, 1 in orders, slack), []
                is_large = graph.num_nodes >= 2**_SMALL_GRAPH_BITS
                starts_ahead = is_large and arcs.num_arcs > sum(arcs.group.map(Adjacency.count_loops))
                for number, order in enumerate(orders):
                    corpus = EdgeCorpus(arcs, given.directed, draws, order == 1, given.arcs.fingerprint)
                    own = replace(settings, one_matrix=order == 1)
                    noise = partial(propagated_noise, graph, arcs, settings.width, (settings.seed, order))
                    peak = peak_bytes(graph.num_nodes, settings.width)
                    start = HeadStart(corpus.with_draws(fewer), peak, noise) if starts_ahead else None
                    stages.append(Stage(corpus, own, number, len(orders), {"order": order}, start))
                power = f"so edges are drawn by weight to the power 1/{2**roots}"
                yield TrainingData(
                    given.graph.nodes,
                    given.in_data,
                    stages,
                    why_no_pairs="every edge is a self loop, and first-order LINE skips those.",
                    why_untrained=f"those nodes have {lacking}, or edges too light to be drawn in edge_samples.",
                    links=given.arcs,
                    train_longer="Raise edge_samples, or leave it at None.",
                    notes=given.notes() + [f"A few heavy edges would take most draws, {power}."] * bool(roots),
                )

        return nullcontext(prepare)
