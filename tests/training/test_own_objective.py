"""A loss from outside the package, with optimiser state and a shared table. docs/architecture.md points here."""

import os
import signal
import sys

import cloudpickle
import numpy as np
import pytest
from clusters import cluster_client
from samples import bits, communities, nearest_agree

import neembed as ne
from neembed.corpus.edge_draws import EdgeCorpus
from neembed.embedding import Contents
from neembed.models.base import Model
from neembed.training.interface import Matrix, Objective

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # the workers cannot import a test


class LeastSquares(Objective):
    """An edge should score 1, and its centre with a random context 0. The shared table is one bias."""

    def __init__(self, dim, learning_rate):
        self.matrices, self.learning_rate = [Matrix(dim, state=1)] * 2, learning_rate

    def initialize(self, matrix, block):
        block.rows[:] = np.random.default_rng([matrix, block.number]).normal(0, 0.01, block.rows.shape)

    def first_shared(self, grid):
        return np.zeros((1, 16), np.float32)

    def train_cell(self, visit):
        (centres, contexts), size = visit.examples.T, len(visit.examples)
        noise = np.random.default_rng(visit.key).integers(len(visit.contexts.rows), size=size)
        places = np.tile(centres, 2), np.append(contexts, noise)
        left, right = visit.centres.rows[places[0]], visit.contexts.rows[places[1]]
        errors = np.repeat([1, 0], size) - (left * right).sum(axis=1) - visit.shared[0, 0]
        visit.shared[0, 0] += 0.1 * errors.sum() / max(len(errors), 1)
        for block, rows, partners in (visit.centres, places[0], right), (visit.contexts, places[1], left):
            np.add.at(steps := np.zeros_like(block.rows), rows, errors[:, None] * partners)
            block.state[:] += np.square(steps).sum(axis=1, keepdims=True)  # Adagrad
            block.rows[:] += self.rate_at(visit.share_done) * steps / np.sqrt(block.state + 1e-12)
            block.trained[rows] = True
        return float(np.square(errors).sum())


class Factorization(Model):
    def _train(self, graph, fit):
        arcs = fit.stack.enter_context(graph.shards.scope())
        fit.begin(graph.nodes, arcs.fingerprint)
        corpus = EdgeCorpus(arcs, arcs.out_weights(), draws=20 * arcs.num_arcs, in_round=arcs.num_arcs)
        trainer = fit.trainer(corpus, LeastSquares(self.dim, self.learning_rate))
        fit.start(trainer, fit.place([trainer.footprint]))
        fit.train(trainer)
        return {"embedding_": Contents(graph.nodes, fit.hold(trainer.table()))}


def test_it_learns_with_the_same_bits_on_threads_on_workers_and_after_a_kill(tmp_path):
    graph, model = ne.Graph.from_edges(communities()), Factorization(dim=16, learning_rate=0.3, blocks=4)
    expected = bits(model.set_params(threads=1).fit(graph))
    assert nearest_agree(model.embedding_.vectors, graph.ids // 50) > 0.85
    assert bits(model.set_params(threads=3).fit(graph)) == expected
    with cluster_client(2) as client:
        assert bits(model.fit(graph, client=client)) == expected
        assert model.history_["bytes_moved"].min() > 0
        victim = min(client.run(os.getpid).values())
        kill = [lambda record: record["episode"] == 2 and os.kill(victim, signal.SIGKILL)]
        with pytest.warns(UserWarning, match="Going on from the last checkpoint"):
            model.fit(graph, client=client, checkpoint=tmp_path, checkpoint_every=0, callbacks=kill)
    assert bits(model) == expected
