"""No useless vectors in silence: they are made good, or a warning gives a remedy that helps."""

import logging
import re
import warnings
from contextlib import closing
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from samples import bits, communities, nearest_agree, topics
from sklearn.preprocessing import normalize

import neembed as ne
from neembed.embedding import contents_of
from neembed.models.diagnostics import check_vectors

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EDGES = communities()
GRAPH = ne.Graph.from_edges(EDGES)
SHORT = {"num_walks": 4, "walk_length": 20, "window": 5, "learning_rate": 0.1}
FLIGHTS = Path(__file__).parents[2] / "data" / "flights.csv"
ORDINARY = {
    "karate": nx.karate_club_graph(),
    "sparse": nx.gnp_random_graph(50, 0.1, seed=1),
    "dense": nx.gnp_random_graph(100, 0.4, seed=20),
    "tree": nx.balanced_tree(3, 3),
    "grid": nx.convert_node_labels_to_integers(nx.grid_2d_graph(7, 7)),
    "clique": nx.complete_graph(30),
    "star": nx.star_graph(40),
    "bipartite": nx.bipartite.random_graph(30, 30, 0.5, seed=1),
}


def agreement(model, data, **options):
    embedding = model.fit(data, **options).embedding_
    return nearest_agree(embedding.vectors, embedding.ids // 50)


def mean_cosine(vectors):
    return np.mean(normalize(vectors) @ normalize(vectors).T)


ODD_TO_EVEN = [(a, b) if a % 2 else (b, a) for a, b in communities(degree=16) if (a + b) % 2]


@pytest.mark.parametrize("loops", [[], [(node, node) for node in range(0, 200, 2)]], ids=["dead-ends", "traps"])
@pytest.mark.parametrize("model", [ne.DeepWalk(dim=32), ne.Node2Vec(dim=32, p=0.5, q=2), ne.LINE(dim=32)], ids=repr)
def test_walks_ignore_a_direction_that_leads_nowhere(model, loops):
    assert agreement(model, ne.Graph.from_edges(ODD_TO_EVEN + loops, directed=True)) > 0.85


@pytest.mark.parametrize("model", [ne.DeepWalk(dim=32), ne.LINE(dim=32)], ids=repr)
def test_directed_cora_gets_good_vectors(real_data, model):
    folder = real_data / "graphs" / "cora"
    labels = pd.read_csv(folder / "labels.tsv.gz", sep="\t", header=None, index_col=0)[1]
    embedding = model.fit(ne.read_graph(folder / "edges.tsv.gz", directed=True)).embedding_
    assert nearest_agree(embedding.vectors, labels[embedding.ids]) > 0.77


def test_typed_walks_ignore_a_direction_that_leads_nowhere():
    graph = ne.Graph.from_relations({("odd", "even"): ODD_TO_EVEN}, directed=True)
    embedding = ne.MetaPath2Vec(dim=32).fit(graph).embedding_
    assert nearest_agree(embedding.vectors, [int(id.partition(":")[2]) // 50 for id in embedding]) > 0.85


def test_walks_follow_a_direction_that_leads_everywhere():
    """Round a one-way ring no walk comes back within its window, so a node is never its own context."""
    ring = ne.Graph.from_edges([(node, (node + 1) % 30) for node in range(30)], directed=True)
    model = ne.DeepWalk(dim=32, window=2, num_walks=50).fit(ring, keep_context=True)
    scores = model.embedding_.vectors @ model.context_embedding_.vectors.T
    assert scores.diagonal().max() < 0 < scores.diagonal(1).min()


def test_lightened_loops_and_ignored_direction_have_the_same_bits_on_workers(client):
    rows = [(*arc, 1.5) for arc in ODD_TO_EVEN] + [(node, node, 1000) for node in range(200)]
    table, model = pd.DataFrame(rows, columns=["source", "target", "weight"]), ne.DeepWalk(dim=16, blocks=4, **SHORT)
    expected = bits(model.fit(ne.Graph.from_edges(table, directed=True), client=None))
    with closing(ne.Graph.from_edges(table, directed=True, gather=False, client=client)) as graph:
        assert bits(model.fit(graph, client=client)) == expected


@pytest.mark.parametrize(
    "weights",
    [np.where(np.arange(len(EDGES)) == 7, 1e6, 1), 1 + np.random.default_rng(0).pareto(0.5, len(EDGES))],
    ids=["one-heavy-edge", "pareto"],
)
def test_line_flattens_weights_that_would_starve_nodes(weights, caplog):
    graph = ne.Graph.from_edges([(*edge, weight) for edge, weight in zip(EDGES, weights.tolist(), strict=True)])
    with caplog.at_level(logging.INFO, "neembed"):
        assert agreement(ne.LINE(dim=32), graph) > 0.85
    assert "to the power 1/" in caplog.text


def test_line_keeps_weights_that_it_has_the_draws_for(caplog):
    graph = ne.Graph.from_edges([(a, b, 5000 if at == 7 else 1) for at, (a, b) in enumerate(EDGES)])
    with caplog.at_level(logging.INFO, "neembed"):
        ne.LINE(dim=2, order=2, edge_samples=1_500_000).fit(graph)
        ne.LINE(dim=2, order=2).fit(ne.read_graph(FLIGHTS, directed=True))
        assert "power" not in caplog.text
        ne.LINE(dim=2, order=2).fit(graph)
        assert "power 1/2" in caplog.text


@pytest.mark.parametrize("isolated", [0, 100])
def test_no_block_has_a_single_node(isolated):
    warnings.filterwarnings("ignore", ".*untrained")
    graph = ne.Graph.from_edges(list(ORDINARY["karate"].edges), nodes=range(34 + isolated))
    assert mean_cosine(ne.DeepWalk(blocks=32).fit(graph).embedding_.vectors[:34]) < 0.7


@pytest.mark.parametrize(
    ("model", "message", "remedy"),
    [
        (ne.DeepWalk(num_walks=1, walk_length=5), "noise.*too short.*num_walks", {"num_walks": 80}),
        (ne.DeepWalk(learning_rate=1e-6), "noise.*too low: try 0.025", {"learning_rate": 0.025}),
        (ne.DeepWalk(dim=1, **SHORT), "collapsed.*With dim=1", {"dim": 128}),
    ],
    ids=repr,
)
def test_the_check_finds_useless_vectors_and_its_remedy_helps(model, message, remedy):
    with pytest.warns(UserWarning, match=message):
        before = agreement(model, GRAPH)
    assert agreement(model.set_params(**remedy), GRAPH) > max(0.85, before + 0.2)


def test_the_check_finds_a_collapse_and_says_how_much_longer_to_train():
    with pytest.warns(UserWarning, match="collapsed.*by a factor of 3"):
        assert mean_cosine(ne.DeepWalk(num_walks=2, walk_length=20).fit(GRAPH).embedding_.vectors) > 0.99
    assert mean_cosine(ne.DeepWalk(num_walks=6, walk_length=20).fit(GRAPH).embedding_.vectors) < 0.9


def test_the_check_reads_sequences():
    sequences, model = topics(words=300, length=8), ne.Word2Vec(dim=32, sample=0, epochs=1)
    with pytest.warns(UserWarning, match="too short.*Raise epochs"):
        model.fit(sequences)
    embedding = model.set_params(epochs=50).fit(sequences).embedding_
    assert nearest_agree(embedding.vectors, [token[0] for token in embedding]) > 0.95


def test_the_check_blames_a_callback():
    with pytest.warns(UserWarning, match="callback stopped it early"):
        ne.DeepWalk(episode_size=4000, walk_length=10, window=3).fit(GRAPH, callbacks=[lambda it: it["episode"] == 2])


def test_the_check_says_the_same_of_vectors_in_actors(client):
    model = ne.DeepWalk(dim=16, num_walks=1, walk_length=5, blocks=4, episode_size=10**6)
    with pytest.warns(UserWarning, match="noise") as local:
        model.fit(GRAPH, client=None)
    with pytest.warns(UserWarning, match=re.escape(str(local[0].message))):
        model.fit(GRAPH, client=client, gather=False)
    with closing(model.embedding_) as embedding:
        assert embedding.pull([0]).shape == (1, 16)


@pytest.mark.parametrize("name", [*ORDINARY, "flights"])
def test_an_ordinary_graph_gives_no_warning(name, recwarn):
    graph = (
        ne.Graph.from_edges(list(ORDINARY[name].edges)) if name in ORDINARY else ne.read_graph(FLIGHTS, directed=True)
    )
    for model in (ne.DeepWalk(), ne.DeepWalk(**SHORT), ne.DeepWalk(loss="hs", **SHORT), ne.LINE(), ne.LINE(order=1)):
        model.set_params(dim=32).fit(graph)
    ne.QuickWalk().fit(graph)
    assert not recwarn.list


@pytest.mark.parametrize("name", ["cora", "email_eu_core", "wikipedia_pos"])
def test_a_real_graph_gives_no_warning(real_data, name, recwarn):
    graph = ne.read_graph(real_data / "graphs" / name / "edges.tsv.gz", directed=name == "email_eu_core")
    ne.QuickWalk().fit(graph)
    assert not [warning for warning in recwarn if "untrained" not in str(warning.message)]


HEAVY_LOOPS = [(*edge, 1) for edge in EDGES] + [(node, node, 10**4) for node in range(200)]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("model", [ne.QuickWalk(dim=32), ne.DeepWalk(dim=32), ne.LINE(dim=32)], ids=repr)
def test_self_loops_with_nearly_all_the_weight_do_no_harm(model, directed):
    assert agreement(model, ne.Graph.from_edges(HEAVY_LOOPS, directed=directed)) > agreement(model, GRAPH) - 0.05


def test_in_a_hop_a_self_loop_weighs_at_most_as_the_other_edges_together():
    graph = ne.Graph.from_edges([(0, 0, 100), (0, 1, 1), (0, 2, 3), (1, 1, 0.5), (3, 3, 9)])
    hop = normalize([[4, 1, 3, 0], [1, 0.5, 0, 0], [3, 0, 0, 0], [0, 0, 0, 9]], "l1")
    smoothed = ne.Embedding(range(4), np.eye(4)).smooth(graph, steps=1)
    np.testing.assert_allclose(smoothed.vectors, (np.eye(4) + hop) / 2 - 1 / 4, atol=1e-6)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_quickwalk_on_two_nodes_gives_two_directions(seed, directed):
    graph = ne.Graph.from_edges([("a", "b")], directed=directed)
    assert np.linalg.matrix_rank(ne.QuickWalk(seed=seed).fit(graph).embedding_.vectors) == 2


def test_noise_after_ample_training_at_a_usual_rate_points_to_the_data():
    graph = ne.Graph.from_edges(communities())
    noise = ne.Embedding(graph.ids, np.random.default_rng(0).normal(size=(graph.num_nodes, 16)))
    warning = check_vectors(contents_of(noise).table, graph.shards, 10**9, {"learning_rate": 0.025}, "")
    assert "close to noise" in warning
    assert "default parameters" in warning
