import networkx as nx
import numpy as np
import pytest

from neembed import Embedding, Graph, InputError


def by_definition(network, vectors, steps):
    """`vectors` is a dict, and `network` an undirected networkx graph."""
    mean = np.mean(list(vectors.values()), axis=0)
    x = {node: vector - mean for node, vector in vectors.items()}
    for _ in range(steps):
        before = dict(x)
        for node in set(x) & set(network):
            weights = {other: edge.get("weight", 1) for other, edge in network[node].items() if other in x}
            if weights:
                x[node] = (x[node] + np.average([before[other] for other in weights], 0, list(weights.values()))) / 2
    return x


@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_smoothing_follows_its_definition(steps, weighted, directed):
    generator = np.random.default_rng(0)
    arcs = {(int(a), int(b)): float(generator.integers(1, 9)) for a, b in generator.integers(0, 30, (120, 2))}
    network = nx.Graph()
    for (a, b), weight in arcs.items():
        total = weight + network.get_edge_data(a, b, {"weight": 0})["weight"]
        network.add_edge(a, b, weight=total if weighted else 1)
    graph = Graph.from_edges(
        [(*arc, weight) if weighted else arc for arc, weight in arcs.items()], directed=directed, bipartite=False
    )
    ids = np.arange(2, 33)  # the graph has 0 and 1 too, and lacks the last three
    vectors, trained = generator.standard_normal((len(ids), 40)) + 1, ids % 7 > 0
    embedding = Embedding(ids.astype(str).astype(object), vectors, trained=trained)
    before = embedding.vectors.copy()

    with pytest.warns(UserWarning, match="2 of the graph's 30 nodes have no vector"):
        result = embedding.smooth(graph, steps)
    expected = by_definition(network, dict(zip(ids[trained].tolist(), vectors[trained], strict=True)), steps)
    np.testing.assert_allclose(result[list(expected)], list(expected.values()), atol=1e-5)
    np.testing.assert_array_equal(result[ids[~trained]], embedding[ids[~trained]])
    np.testing.assert_array_equal(result.trained, embedding.trained)
    np.testing.assert_array_equal(embedding.vectors, before)


def test_huge_weights_do_not_overflow():
    graph = Graph.from_edges([(0, 1, 1e308), (0, 2, 1e308)])
    assert Embedding(range(3), [[4], [-1], [-3]]).smooth(graph, 1).vectors.tolist() == [[1], [1.5], [0.5]]


def test_bad_arguments_are_named():
    embedding, graph = Embedding(["a", "b"], np.eye(2)), Graph.from_edges([("x", "y")])
    with pytest.raises(InputError, match="no id in common"):
        embedding.smooth(graph)
    with pytest.raises(InputError, match="steps must be"):
        embedding.smooth(graph, -1)
    with pytest.raises(InputError, match="takes a neembed Graph"):
        embedding.smooth([("a", "b")])


def test_steps_that_would_never_end_are_refused():
    with pytest.raises(InputError, match="steps must be a whole number from 0 to 1,000"):
        Embedding([0, 1], np.eye(2)).smooth(Graph.from_edges([(0, 1)]), steps=10**12)
