"""What every model does, in one process."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest
import samples
from samples import MODEL_NAMES, bits, communities, model_and_data, nearest_agree
from sklearn.base import clone

import neembed as ne

GRAPH = ne.Graph.from_edges(communities())


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_the_bits_depend_on_the_seed_and_not_on_the_threads(name):
    model, data = model_and_data(name)
    results = [bits(model.set_params(threads=threads).fit(data)) for threads in (1, 2, 3, 5)]
    assert all(result == results[0] for result in results)
    assert bits(model.set_params(seed=1).fit(data))[0][0][1] != results[0][0][0][1]


@pytest.mark.parametrize("name", ["node2vec-both", "line-both"])
def test_the_order_of_the_edges_does_not_matter(name):
    model, graph = model_and_data(name)
    edges = communities(weighted=True)
    shuffled = [
        (b, a, weight) for a, b, weight in (edges[at] for at in np.random.default_rng(0).permutation(len(edges)))
    ]
    assert bits(model.fit(ne.Graph.from_edges(shuffled))) == bits(model.fit(graph))


def test_another_cpu_gives_the_same_bits(tmp_path):
    """Compiled for a plain CPU of this family, the kernels use narrower vectors and no fused instruction."""
    code = "[bits(m.set_params(dim=148).fit(d))[0] for m, d in map(model_and_data, ['node2vec-both', 'quickwalk'])]"
    code += " + [recommender_bits(), complex_bits()]"
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    there = subprocess.run(
        [sys.executable, "-c", f"import logging; logging.basicConfig(level=20); from samples import *; print({code})"],
        env=os.environ | plain,
        capture_output=True,
        text=True,
        check=True,
    )
    assert there.stdout.strip() == str(eval(code, vars(samples)))  # two strips, a tile and some single columns
    assert there.stderr.count("Compiling code") == 4  # each model needs more of it


@pytest.mark.parametrize("blocks", [1, 5])
@pytest.mark.parametrize(
    "model",
    [
        ne.DeepWalk(),
        ne.DeepWalk(loss="hs"),
        ne.Node2Vec(p=2, q=0.5, loss="both"),
        ne.LINE(),
        ne.LINE(order=1),
        ne.LINE(order=2),
        ne.LINE(order=2, loss="hs"),
    ],
    ids=repr,
)
def test_it_finds_communities(model, blocks):
    model = clone(model).set_params(dim=32, blocks=blocks).fit(GRAPH)
    is_weakest = isinstance(model, ne.LINE) and model.loss == "hs" and blocks == 1  # 0.88 to 0.94, by the seed
    assert nearest_agree(model.embedding_.vectors, model.embedding_.ids // 50) > (0.85 if is_weakest else 0.9)
    assert model.history_["loss"].iloc[-1] < 0.95 * model.history_["loss"].iloc[0]


@pytest.mark.parametrize("dim", [1, 7, 130])
@pytest.mark.parametrize("loss", ["ns", "hs"])
def test_every_column_is_trained(dim, loss):
    model = ne.DeepWalk(dim=dim, loss=loss, num_walks=2, episode_size=10**5)
    initial = clone(model).set_params(learning_rate=1e-30).fit(GRAPH).embedding_.vectors
    assert initial.shape == (200, dim)
    assert 0.45 / dim < np.abs(initial).max() <= 0.5 / dim
    assert (model.fit(GRAPH).embedding_.vectors != initial).all()


def test_context_vectors_start_at_zero():
    history = (
        ne.DeepWalk(learning_rate=1e-30, num_walks=1, loss="hs", episode_size=10**6)
        .fit(ne.Graph.from_edges([(0, 1)]))
        .history_
    )
    assert history["loss"].tolist() == pytest.approx([np.log(2)])


@pytest.mark.parametrize("model", [ne.DeepWalk(ns_exponent=-1), ne.LINE(order=1, ns_exponent=-1)], ids=repr)
def test_a_node_with_no_edge_is_present_and_untrained(model):
    with pytest.warns(UserWarning, match=r"33\.3% .* untrained: those nodes have no edge"):
        embedding = model.fit(ne.Graph.from_edges([("a", "b", 1), ("b", "c", 0)])).embedding_
    assert embedding.ids.tolist() == ["a", "b", "c"]
    assert embedding.trained.tolist() == [True, True, False]
    assert np.isfinite(embedding.vectors).all()
    assert 0 < np.abs(embedding["c"]).max() <= 1 / 256


def test_large_ids_stay_apart():
    model = ne.DeepWalk(dim=4, num_walks=1)
    assert model.fit(ne.Graph.from_edges([(2**53, 2**53 + 1)])).embedding_.ids.tolist() == [2**53, 2**53 + 1]
    assert model.fit(ne.Graph.from_edges([(1, 2**64 + 1)])).embedding_.ids.tolist() == ["1", str(2**64 + 1)]


@pytest.mark.parametrize("nodes", [200, 1200])
def test_a_star_trains(nodes):
    embedding = (
        ne.DeepWalk(num_walks=2400 // nodes)
        .fit(ne.Graph.from_edges([(0, leaf) for leaf in range(1, nodes)]))
        .embedding_
    )
    assert np.abs(embedding.vectors).max() < 10


@pytest.mark.parametrize(
    "model",
    [
        ne.DeepWalk(num_walks=4, walk_length=10, window=5),
        ne.DeepWalk(num_walks=1, walk_length=10, window=5, negative=20, blocks=3),
        ne.LINE(order=1, edge_samples=3_000_000),
        ne.LINE(order=2, edge_samples=3_000_000),
    ],
    ids=["walks", "many-negatives", "line-1", "line-2"],
)
def test_a_hub_does_not_limit_the_rate(model):
    star = ne.Graph.from_edges([(0, leaf) for leaf in range(1, 20_000)])
    losses = model.set_params(dim=16, learning_rate=0.1).fit(star).history_["loss"]
    assert losses.iloc[-1] < (1 + model.negative) * np.log(2)  # that of vectors of zeros
    assert np.linalg.norm(model.embedding_.vectors, axis=1).max() < 20


@pytest.mark.parametrize("name", ["deepwalk", "deepwalk-hs", "line-both"])
@pytest.mark.parametrize("rate", [10, 1e6, 1e30])
def test_divergence_names_the_learning_rate(name, rate):
    model, graph = model_and_data(name)
    with pytest.raises(ne.InputError, match=r"diverged.*learning_rate"):
        model.set_params(learning_rate=rate).fit(graph)
    assert not hasattr(model, "embedding_")


def test_history_and_callbacks():
    seen = []
    history = ne.DeepWalk(dim=8, episode_size=200_000).fit(GRAPH, callbacks=[seen.append]).history_
    assert history.to_dict("records") == seen
    assert history["pairs"].sum() == pytest.approx(200 * 10 * (80 * 11 - 44), rel=0.01)  # 44 are lost at a walk's ends
    middles = (history["pairs"].cumsum() - history["pairs"] / 2).to_numpy() / history["pairs"].sum()
    assert history["learning_rate"].tolist() == pytest.approx(0.025 * (1 - middles), abs=1e-4)
    assert (history[["corpus_seconds", "expand_seconds", "train_seconds"]] > 0).all(axis=None)


def test_a_callback_stops_training_or_raises():
    model = ne.DeepWalk(dim=8).fit(GRAPH, callbacks=[lambda record: record["episode"] == 2, lambda record: 17])
    assert len(model.history_) == 3
    with pytest.raises(ZeroDivisionError):
        model.fit(GRAPH, callbacks=[lambda record: 1 / 0])


def test_progress(capsys):
    model, graph = model_and_data("deepwalk")
    model.fit(graph)
    assert capsys.readouterr() == ("", "")
    model.fit(graph, progress=True)
    shown = capsys.readouterr()
    assert not shown.out
    assert "100%" in shown.err
    assert "left" in shown.err


def test_ctrl_c_ends_a_long_cell_and_its_threads():
    model = ne.DeepWalk(dim=4096, negative=2000, blocks=1, episode_size=10**9)  # hours, in one call of the kernel
    ne.DeepWalk(dim=4, num_walks=1).fit(GRAPH)
    threads = set(threading.enumerate())
    interrupt = threading.Timer(1, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT])
    interrupt.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(GRAPH)
    interrupt.join()
    assert set(threading.enumerate()) <= threads


def test_no_socket_is_opened_without_a_client(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    model, graph = model_and_data("deepwalk")
    assert len(model.fit(graph).embedding_) == 200


def test_a_fitted_model_pickles():
    model, sequences = model_and_data("word2vec-sequences")
    assert bits(pickle.loads(pickle.dumps(model.fit(sequences)))) == bits(model)


def test_real_hubs_do_not_diverge(real_data):
    graph = ne.read_graph(real_data / "graphs" / "wikipedia_pos" / "edges.tsv.gz")
    assert np.linalg.norm(ne.DeepWalk().fit(graph).embedding_.vectors, axis=1).max() < 20


@pytest.mark.parametrize("model", [ne.DeepWalk(dim=8, loss="both", blocks=3), ne.LINE(order=2, dim=8)], ids=repr)
def test_kept_context_vectors_tell_links_and_change_nothing(client, model):
    expected = bits(model.fit(GRAPH))
    assert bits(model.fit(GRAPH, keep_context=True)) == expected
    scores, groups = model.embedding_.vectors @ model.context_embedding_.vectors.T, GRAPH.ids // 50
    assert np.mean(groups[scores.argmax(axis=1)] == groups) > 0.95
    assert model.context_embedding_.trained.all()

    model.set_params(episode_size=10**6)
    here = model.fit(GRAPH, keep_context=True).context_embedding_
    assert np.array_equal(model.fit(GRAPH, client=client, keep_context=True).context_embedding_.vectors, here.vectors)
    assert not hasattr(model.fit(GRAPH), "context_embedding_")


@pytest.mark.parametrize(("model", "advice"), [(ne.DeepWalk(loss="hs"), 'loss="ns"'), (ne.LINE(), "order=2")], ids=repr)
def test_keep_context_needs_context_vectors(model, advice):
    with pytest.raises(ne.InputError, match=f"keep_context needs.*{advice}"):
        model.fit(GRAPH, keep_context=True)
