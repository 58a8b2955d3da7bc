"""LINE."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from neembed.base.errors import InputError
from neembed.corpus.edge_draws import EdgeCorpus, flatten_weights, with_unit_weights
from neembed.graph import Graph
from neembed.graph.adjacency import Adjacency
from neembed.graph.sorting import symmetrized
from neembed.kernels.rows import scale_to_unit_length
from neembed.kernels.streams import stream_key
from neembed.models.fitting import Fit
from neembed.models.graphs import TrainingGraph, require_edges
from neembed.models.refresh import WarmStart
from neembed.models.skip_gram import SkipGramModel, run_skip_gram
from neembed.models.spectral import add_to_first_values, spectral_rows
from neembed.objectives.skip_gram import noise_weights
from neembed.table import TableShard
from neembed.table.shard import as_array
from neembed.training.trainer import Trainer

_DRAWS_PER_ARC = 2  # in a round: an edge that comes many times in a row gives worse vectors
_DRAWS_PER_NODE = 20  # in a round of first order, which also suffers if two blocks train alone for long


def default_edge_samples(graph: Graph) -> int:
    """Vectors need a number of steps to grow from their small initial values, and each edge a number of draws."""
    return max(200_000, 2000 * graph.num_nodes + 100 * graph.num_pairs)


@dataclass(kw_only=True, eq=False, repr=False)
class LINE(SkipGramModel):
    """Trains on edges drawn by weight (Tang et al. 2015). `fit` takes a `Graph`.

    order: 1 puts linked nodes close, ignoring direction. 2 puts nodes with the same out-neighbours close. "both"
        trains each at half of `dim` and joins them at unit length, first order first. It ignores direction where
        `DeepWalk` would.
    edge_samples: edges drawn for each order. By default, 100 an edge and 2,000 a node, and at least 200,000.

    Weights so uneven that many nodes would hardly be drawn are flattened by square roots. Unlike the paper's,
    the first vectors are spectral, since groups that span a graph are faint in random ones.
    """

    order: Literal[1, 2, "both"] = "both"
    edge_samples: int | None = None

    def _train(self, data: Any, fit: Fit) -> dict[str, Any]:
        orders = [1, 2] if self.order == "both" else [self.order]
        fit.monitor.stages, width = len(orders), self.dim // len(orders)
        graph = TrainingGraph.of(require_edges(data, self), fit, self.threads, keeps_direction=len(orders) == 1)
        nodes, start = graph.begin(fit, graph.arcs)
        draws = self.edge_samples or default_edge_samples(data)
        arcs, roots = flatten_weights(graph.arcs, 1 in orders, slack=max(1, draws / default_edge_samples(data)))
        if roots:
            power = f"so edges are drawn by weight to the power 1/{2**roots}"
            fit.monitor.note(f"A few heavy edges would take most draws, {power}.")
        trainers = self._trainers(fit, graph._replace(arcs=arcs), orders, draws, start)
        if not trainers:
            raise InputError("There is no pair to train: every edge is a self loop, and first-order LINE skips those.")

        size = 4 * self.dim * len(nodes) * (1 + fit.keep_context)
        workers, halves = fit.place([it.footprint for it in trainers], 2 * size, size), {}
        for trainer in trainers:
            key = stream_key(self.seed, "spectral", orders[trainer.stage])  # with one for both, the halves say less
            with spectral_rows(graph.graph, arcs, width, key) if not (start or trainer.done) else nullcontext() as rows:
                fit.start(trainer, workers)
                if rows:
                    add_to_first_values(rows, trainer, draws)
            own = start and start._replace(columns=slice(trainer.stage * width, (trainer.stage + 1) * width))
            results = run_skip_gram(fit, trainer, nodes, own, order=orders[trainer.stage])
            halves[trainer.stage * width] = results["embedding_"].table

        if self.order == "both":
            whole = fit.hold(results["embedding_"].table.zeros_like(self.dim))
            kept = np.packbits(start.frozen(trainers[0].counts).always if start else np.zeros(len(nodes), np.bool_))
            for first_column, half in halves.items():
                whole.group.map(_add_half, half.group.colocated(), first_column, kept)
            results["embedding_"] = replace(results["embedding_"], table=whole)
        lacking = "no edge to another node" if 1 in orders else "no outgoing edge"
        why_untrained = f"those nodes have {lacking}, or edges too light to be drawn in edge_samples."
        self._review(fit, results["embedding_"], graph.arcs, why_untrained, "Raise edge_samples, or leave it at None.")
        return results

    def _trainers(
        self, fit: Fit, graph: TrainingGraph, orders: list[Any], draws: int, start: WarmStart | None
    ) -> list[Trainer]:
        """One for each order that has an edge to draw. Their blocks line up, so that their halves lie together."""
        counts, blocks, trainers = graph.arcs.out_weights() + graph.arcs.in_weights(), self.blocks, []
        for stage, order in enumerate(orders):
            arcs, in_round = graph.arcs, np.inf
            if order == 1:  # two nodes that link each other are drawn twice as often
                arcs = symmetrized(with_unit_weights(arcs)) if graph.directed else arcs
                arcs, in_round = arcs.changed(Adjacency.without_loops), _DRAWS_PER_NODE * arcs.num_nodes
            if arcs.num_arcs:
                arriving, in_round = arcs.in_weights(), min(in_round, _DRAWS_PER_ARC * arcs.num_arcs)
                noise = None if self.loss == "hs" else noise_weights(arriving, self.ns_exponent)
                corpus = EdgeCorpus(arcs, counts, draws, in_round, noise, one_matrix=order == 1)
                how = {"one_matrix": order == 1, "spread": True, "frozen": start and start.frozen(counts)}
                objective = self._objective(self.dim // len(orders), arriving, **how)
                trainers.append(trainer := fit.trainer(corpus, objective, stage, blocks=blocks))
                counts, blocks = trainer.counts, trainer.grid.blocks
        return trainers


def _add_half(whole: TableShard, half: TableShard, first_column: int, kept: np.ndarray) -> None:
    """At unit length, unless it is kept as it was. A half that was never trained is zero."""
    rows, trained = half.block
    scale_to_unit_length(rows, trained, np.unpackbits(kept).view(np.bool_)[as_array(half.positions)])
    whole.block.rows[:, first_column : first_column + half.dim] = rows
    whole.block.trained[:] |= trained
