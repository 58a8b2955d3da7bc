from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from samples import bits, communities, nearest_agree

import neembed as ne
from neembed.models.line import default_edge_samples

WITH_A_SINK = ne.Graph.from_edges([("a", "b"), ("b", "a"), ("b", "sink")], directed=True)


def test_both_orders_are_joined_at_unit_length_first_order_first():
    graph, options = ne.Graph.from_edges(communities()), {"edge_samples": 30_000, "blocks": 3}
    both = ne.LINE(dim=24, **options).fit(graph)
    for order, half in zip((1, 2), np.hsplit(both.embedding_.vectors, 2), strict=True):
        alone = ne.LINE(dim=12, order=order, **options).fit(graph).embedding_.vectors
        np.testing.assert_allclose(half, alone / np.linalg.norm(alone, axis=1, keepdims=True), atol=1e-6)
    assert both.history_.groupby("order")["pairs"].sum().to_dict() == {1: 30_000, 2: 30_000}


def test_a_sink_is_trained_by_the_first_order_alone():
    with pytest.warns(UserWarning, match=r"33\.3%.*no outgoing edge"):
        second = ne.LINE(order=2, dim=8).fit(WITH_A_SINK).embedding_
    assert second.trained.tolist() == [True, True, False]
    both = ne.LINE(dim=8).fit(WITH_A_SINK).embedding_
    assert both.trained.all()
    assert np.linalg.norm(both["sink"][:4]) == pytest.approx(1)
    assert not both["sink"][4:].any()


def test_an_order_that_a_callback_cut_off_is_zero():
    model = ne.LINE(dim=8).fit(WITH_A_SINK, callbacks=[lambda record: True])
    assert model.embedding_.vectors[:, :4].all()
    assert not model.embedding_.vectors[:, 4:].any()


def test_first_order_ignores_direction():
    arcs, model = communities(weighted=True), ne.LINE(order=1, dim=8, edge_samples=20_000)
    forward, backward = (ne.Graph.from_edges(edges, directed=True) for edges in (arcs, [(b, a, w) for a, b, w in arcs]))
    np.testing.assert_array_equal(model.fit(forward).embedding_.vectors, model.fit(backward).embedding_.vectors)


def test_only_self_loops():
    loops = ne.Graph.from_edges([(0, 0), (1, 1)])
    with pytest.raises(ne.InputError, match=r"no pair.*self loop"):
        ne.LINE(order=1).fit(loops)
    assert np.abs(ne.LINE(dim=2).fit(loops).embedding_.vectors).tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("order", [1, 2, "both"])
def test_the_default_draws_suit_a_toy(order):
    cliques = [(a + shift, b + shift) for shift in (0, 6) for a in range(6) for b in range(a)]
    embedding = ne.LINE(order=order).fit(ne.Graph.from_edges([*cliques, (0, 6)])).embedding_
    assert nearest_agree(embedding.vectors, embedding.ids // 6) > 0.8


def test_the_default_draws_grow_with_the_graph():
    graphs = [SimpleNamespace(num_nodes=n, num_pairs=5 * n) for n in (10**4, 10**6)]
    assert [default_edge_samples(graph) for graph in graphs] == [25 * 10**6, 25 * 10**8]


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("size", [60, 500, 4095, 4096])
def test_a_graph_of_any_size_shows_its_groups_after_few_draws(order, size):
    graph = ne.Graph.from_edges(communities(size=size))
    e, some = (
        ne.LINE(order=order, dim=16, edge_samples=500 * size).fit(graph).embedding_,
        slice(0, None, 1 + size // 256),
    )
    assert nearest_agree(e.vectors[some], e.ids[some] // size) > 0.9


def test_spectral_values_do_not_linger_in_a_long_fit(real_data):
    """At full strength they cost 4 points here. The LINE authors' program scores 78.7."""
    folder = real_data / "graphs" / "cora"
    labels = pd.read_csv(folder / "labels.tsv.gz", sep="\t", header=None, index_col=0)[1]
    e = ne.LINE(order=2, edge_samples=10**7).fit(ne.read_graph(folder / "edges.tsv.gz")).embedding_
    assert ne.evaluate.node_classification(e, labels)["micro_f1"] > 0.775


@pytest.mark.filterwarnings("error:refine")
@pytest.mark.parametrize("edges", [[(0, leaf) for leaf in range(1, 20_000)], [(node, node) for node in range(20_000)]])
def test_spectral_values_take_a_graph_with_no_pattern(edges):
    graph = ne.Graph.from_edges(edges, nodes=[-1])
    e = ne.LINE(order=2, dim=48, edge_samples=1_000_000).fit(graph).embedding_
    assert e.trained.tolist() == [False] + [True] * 20_000
    assert np.abs(e[-1]).max() <= 0.5 / 48  # its first values


def test_spectral_values_have_the_same_bits_anywhere_and_after_a_resume(client, tmp_path):
    model = ne.LINE(dim=16, blocks=3, edge_samples=18_000, episode_size=6000)
    expected = bits(model.fit(ne.Graph.from_edges(communities()), client=None))
    with closing(ne.Graph.from_edges(communities(), gather=False, client=client)) as graph:
        model.fit(graph, client=client, checkpoint=tmp_path, callbacks=[lambda _: True])
        assert bits(model.fit(graph.gather(), client=None, checkpoint=tmp_path)) == expected


def test_many_blocks_leave_no_mark_on_first_order_neighbours():
    """Without spread negatives, a node on a ring would only be pushed from its two neighbours' blocks."""
    ring = ne.Graph.from_edges([(node, (node + 1) % 300) for node in range(300)])
    embedding = ne.LINE(order=1, dim=32, blocks=8).fit(ring).embedding_
    distances = [abs(embedding.most_similar(node, k=1)[0][0] - node) for node in range(300)]
    assert np.mean(np.isin(distances, [1, 299])) > 0.95


def test_second_order_leaves_untrained_rows_as_they_began():
    graph, model = ne.Graph.from_edges(communities()), ne.LINE(order=2, dim=8, edge_samples=200, blocks=2)
    with pytest.warns(UserWarning, match="untrained"):
        trained, initial = (model.set_params(learning_rate=rate).fit(graph).embedding_ for rate in (0.025, 1e-30))
    np.testing.assert_array_equal(trained.vectors[~trained.trained], initial.vectors[~trained.trained])
