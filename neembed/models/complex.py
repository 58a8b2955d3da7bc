"""Completes knowledge graphs."""

import math
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from neembed.base.errors import InputError
from neembed.base.ids import as_ids
from neembed.corpus.triples import TripleCorpus
from neembed.embedding import Contents, Embedding
from neembed.graph.edge_list import EdgeShards
from neembed.graph.nodes import NodeIndex
from neembed.knowledge.choosing import MIN_TRIPLES, USUAL_PENALTY, HeldTriples, climb
from neembed.knowledge.scores import entity_table, interleaved
from neembed.models.base import Model
from neembed.models.fitting import Fit
from neembed.models.graphs import require_edges
from neembed.objectives.complex import POPULARITY, Triples
from neembed.objectives.sampled_softmax import rounded
from neembed.table import Table
from neembed.training.grid import default_blocks

_TRIAL_EPOCHS, _MIN_TRIAL_EPOCHS, _MAX_TRIAL_EPOCHS = 3000, 2, 50  # the first, over the root of the triples
_STILL_GAINING = 1.005  # in MRR, from twice the epochs
_SHORT, _LONG = 2, 5  # in lengths of a trial
_FEW_BLOCKS = 8  # every slot has a copy of the relations, and merging more of them costs quality


@dataclass(kw_only=True, eq=False, repr=False)
class ComplEx(Model):
    """Scores triples of head, relation and tail (Trouillon et al. 2016). `fit` takes a directed `Graph` with relations.

    dim: the floats in a vector, two to a complex number.
    epochs: passes over the triples.
    penalty: on large vectors. More of it suits a sparse or noisy graph.

    "auto" chooses on a slice of the triples, by short fits of the rest. `epochs_` and `penalty_` are the values used.
    `embedding_` has the entities, and `relation_embedding_` the relations.
    """

    dim: int = 256
    learning_rate: float = 0.5
    epochs: int | Literal["auto"] = "auto"
    penalty: float | Literal["auto"] = "auto"

    if TYPE_CHECKING:
        relation_embedding_: Embedding = field(init=False)

    def _train(self, data: Any, fit: Fit) -> dict[str, Any]:
        graph = require_edges(data, self)
        if self.dim % 2:
            raise InputError(f"dim must be even, since two floats make a complex number, but it is {self.dim}.")
        if not graph.relations or not (edges := graph.parts.edges):
            raise InputError(
                'ComplEx needs edges with relations. Read the graph with format="triples", or relation=COLUMN.'
            )
        if not graph.directed:
            raise InputError(
                "ComplEx must tell heads from tails, but the graph is undirected. Read it with directed=True."
            )
        fit.begin(graph.nodes, edges.fingerprint)
        epochs, penalty = self._settings(fit, edges, graph.num_nodes)
        if fit.checkpoint:
            fit.checkpoint.choices.update(epochs=epochs, penalty=penalty)

        trained, priors, relations, blocks = self._train_vectors(fit, edges, graph.num_nodes, epochs, penalty)
        entities, candidates = (fit.hold(entity_table(trained, self.dim, it)) for it in (None, priors))
        forward = Table.of(relations[: len(edges.names)], np.array(edges.counts) > 0)
        return {
            "embedding_": Contents(graph.nodes, entities, blocks),
            "relation_embedding_": Contents(NodeIndex(as_ids(edges.names, what="relations")), forward),
            "_candidates": Contents(graph.nodes, candidates, blocks),
            "_relations": relations,
            "epochs_": epochs,
            "penalty_": penalty,
        }

    def _train_vectors(
        self, fit: Fit, edges: EdgeShards, count: int, epochs: int, penalty: float
    ) -> tuple[Table, np.ndarray, np.ndarray, np.ndarray]:
        """The entities as they train, their priors, the relations and their reverses, and each entity's block."""
        usual = default_blocks(count)
        blocks = self.blocks or max(min(usual // 2, _FEW_BLOCKS), usual // _FEW_BLOCKS, 1)
        corpus = TripleCorpus(edges, count, epochs, blocks)
        objective = Triples(self.dim, self.learning_rate, penalty, corpus.counts + 1, 2 * len(edges.names))
        trainer, size = fit.trainer(corpus, objective, blocks=blocks), 4 * self.dim * count
        fit.start(trainer, fit.place([trainer.footprint], 3 * size, 2 * size))
        fit.train(trainer)
        trainer.end_training()
        with closing(trainer):
            table, relations = (
                fit.hold(trainer.table()),
                interleaved(objective.split(np.asarray(trainer.shared))[0], self.dim),
            )
        return table, rounded(POPULARITY * np.log1p(corpus.counts)), relations, trainer.grid.layout.blocks_of()

    def _settings(self, fit: Fit, edges: EdgeShards, count: int) -> tuple[int, float]:
        """`epochs` and `penalty`, of which those that are "auto" are chosen."""
        epochs, penalty = self.epochs, self.penalty
        brief = min(max(round(_TRIAL_EPOCHS / math.sqrt(sum(edges.counts))), _MIN_TRIAL_EPOCHS), _MAX_TRIAL_EPOCHS)
        if "auto" not in (epochs, penalty) or sum(edges.counts) < MIN_TRIPLES:
            return _LONG * brief if epochs == "auto" else epochs, USUAL_PENALTY if penalty == "auto" else penalty
        brief, held = brief if epochs == "auto" else min(brief, epochs), HeldTriples(edges, count)

        @cache
        def mrr(penalty: float, epochs: int = brief) -> float:
            with (trial := fit.trial(f"Trying penalty={penalty:g}", f"trial-{penalty:g}-{epochs}")).stack:
                if trial.checkpoint:
                    trial.checkpoint.require_data(held.rest.fingerprint())
                trained, priors, relations, _ = self._train_vectors(trial, held.rest, count, epochs, penalty)
                return held.mrr(trial.hold(entity_table(trained, self.dim, priors)), relations)

        with closing(held.rest):
            penalty = climb(mrr) if penalty == "auto" else penalty
            if epochs == "auto":
                epochs = brief * (_LONG if mrr(penalty, _SHORT * brief) > _STILL_GAINING * mrr(penalty) else _SHORT)
            fit.monitor.note(f"Chose penalty={penalty:g} and epochs={epochs}. A short fit's MRR is {mrr(penalty):.3f}.")
        return epochs, penalty
