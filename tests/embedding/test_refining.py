import networkx as nx
import numpy as np
import pytest
from samples import communities, nearest_agree
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import neembed as ne


def components(x, count, power):
    pca = PCA(count, svd_solver="full")
    return pca.fit_transform(x) * pca.singular_values_ ** (power - 1)


def by_definition(network, vectors, iterations, lazy=False):
    """With a dense matrix and scikit-learn. `vectors` is a dict, and `network` an undirected networkx graph."""
    network = network.copy()
    network.add_nodes_from(vectors)
    weights = nx.to_numpy_array(network, list(vectors))
    hop, x = normalize(weights + np.diag(weights.sum(axis=1) == 0), "l1"), np.array(list(vectors.values()))
    for _ in range(iterations):
        x = (x + hop @ x) / 2 if lazy else hop @ x
        x = components(normalize(x - x.mean(axis=0)), x.shape[1], 0.5)
    hops = [np.linalg.matrix_power(hop, power) @ x for power in (1, 2, 3, 4)]
    x = components(np.hstack([normalize(rows - rows.mean(axis=0)) for rows in hops]), x.shape[1], 0.75)
    return x / np.sqrt(np.square(x).sum(axis=1).mean())


@pytest.mark.parametrize("iterations", [0, 1, 2])
@pytest.mark.parametrize(("weighted", "directed", "dim"), [(False, False, 19), (True, True, 6), (False, True, 1)])
def test_refining_follows_its_definition(iterations, weighted, directed, dim):
    generator = np.random.default_rng(0)
    arcs = {(int(a), int(b)): float(generator.integers(1, 9)) for a, b in generator.integers(0, 150, (400, 2))}
    network = nx.Graph()
    for (a, b), weight in arcs.items():
        network.add_edge(a, b, weight=weight + network.get_edge_data(a, b, {"weight": 0})["weight"] if weighted else 1)
    graph = ne.Graph.from_edges(
        [(*arc, w) if weighted else arc for arc, w in arcs.items()], directed=directed, bipartite=False
    )
    ids = np.arange(2, 153)  # the graph has 0 and 1 too, and lacks the last three
    vectors, trained = generator.standard_normal((len(ids), dim)), ids % 7 > 0
    embedding = ne.Embedding(ids.astype(str).astype(object), vectors, trained=trained)
    before = embedding.vectors.copy()

    with pytest.warns(UserWarning, match="2 of the graph's .* nodes have no vector"):
        result = embedding.refine(graph, iterations=iterations)
    expected = by_definition(network, dict(zip(ids[trained].tolist(), vectors[trained], strict=True)), iterations)
    found = result[ids[trained]]
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=2e-3)  # the same but for a rotation
    np.testing.assert_array_equal(result[ids[~trained]], embedding[ids[~trained]])
    np.testing.assert_array_equal(result.trained, embedding.trained)
    np.testing.assert_array_equal(embedding.vectors, before)


def test_a_bipartite_graph_takes_lazy_steps():
    network = nx.bipartite.random_graph(40, 60, 0.15, seed=0)
    vectors = np.random.default_rng(0).normal(size=(100, 8))
    found = ne.Embedding(range(100), vectors).refine(ne.Graph.from_edges(list(network.edges)), iterations=3).vectors
    expected = by_definition(network, dict(enumerate(vectors)), 3, lazy=True)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=2e-3)


def test_components_from_a_sample_serve_all_nodes():
    graph = ne.Graph.from_edges(communities(count=8, size=5000))
    noisy = np.eye(16)[graph.ids // 5000] + np.random.default_rng(0).normal(size=(graph.num_nodes, 16))
    refined = ne.Embedding(graph.ids, noisy).refine(graph).vectors
    assert nearest_agree(noisy[::40], graph.ids[::40] // 5000) < 0.3
    assert nearest_agree(refined[::40], graph.ids[::40] // 5000) > 0.9
    assert np.square(refined).sum(axis=1).mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_units_of_the_vectors_do_not_matter(scale):
    graph = ne.Graph.from_edges(communities())
    vectors = np.random.default_rng(0).normal(size=(graph.num_nodes, 8))
    plain, scaled = (ne.Embedding(graph.ids, vectors * factor).refine(graph).vectors for factor in (1, scale))
    np.testing.assert_allclose(scaled, plain, atol=1e-3)


@pytest.mark.parametrize("iterations", [0, 4])
def test_fewer_nodes_than_columns(iterations):
    club = nx.karate_club_graph()
    graph, factions = ne.Graph.from_edges(list(club.edges)), [club.nodes[node]["club"] for node in club]
    refined = ne.DeepWalk().fit(graph).embedding_.refine(graph, iterations=iterations).vectors
    assert refined.shape == (34, 128)
    assert not refined[:, 33:].any()
    assert nearest_agree(refined, factions) > 0.85


@pytest.mark.parametrize("strays", [[], [(0, 1), (0, 2), (7, 7)]])
def test_linked_nodes_of_a_bipartite_graph_stay_close(strays):
    random, users = np.random.default_rng(0), np.repeat(np.arange(600), 5)
    items = 1000 + users % 10 + 10 * random.integers(20, size=len(users))
    graph = ne.Graph.from_edges([*zip(users.tolist(), items.tolist(), strict=True), *strays])
    noise = ne.Embedding(graph.ids, random.normal(size=(graph.num_nodes, 32)))
    refined = noise.refine(graph, iterations=10)
    assert np.mean(refined.similarity(users, items) > refined.similarity(users, np.roll(items, 5))) > 0.99


def test_neighbourhoods_that_are_all_alike_leave_the_vectors_as_they_are():
    refined = ne.Embedding([0, 1], np.eye(2)).refine(ne.Graph.from_edges([(0, 0), (0, 1), (1, 1)]))
    assert refined.vectors.tolist() == [[1, 0], [0, 1]]


def test_rows_outside_the_graph_take_no_room_for_a_hub():
    graph = ne.Graph.from_edges(np.column_stack([np.arange(200_000), np.full(200_000, 200_000)]))
    e = ne.Embedding(range(400_000), np.random.default_rng(0).normal(size=(400_000, 2)))
    np.testing.assert_allclose(e.smooth(graph).vectors[-5:], e.vectors[-5:] - e.vectors.mean(axis=0), atol=1e-4)


def test_bad_arguments_are_named():
    graph, embedding = ne.Graph.from_edges([(0, 1)]), ne.Embedding([0, 1], np.eye(2))
    for use, cause in {
        lambda: embedding.refine([(0, 1)]): "refine takes a neembed Graph",
        lambda: embedding.refine(ne.Graph.from_edges([("x", "y")])): "no id in common",
        lambda: embedding.refine(graph, iterations=-1): "iterations must be",
        lambda: ne.Embedding([0, 1], np.eye(2, 1025)).refine(graph): "up to 1,024 numbers",
        lambda: ne.Embedding([0, 1], np.eye(2), trained=[False, False]).refine(graph): "no two trained vectors",
        lambda: ne.Embedding([0, 1], np.ones((2, 3))).refine(graph): "no two trained vectors that differ",
    }.items():
        with pytest.raises(ne.InputError, match=cause):
            use()
