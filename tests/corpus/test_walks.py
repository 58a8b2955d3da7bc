import subprocess
import sys
from collections import Counter
from itertools import pairwise

import dask.bag
import numpy as np
import pytest
from samples import communities

import neembed as ne


def walks(edges, *, directed=False, nodes=None, **options):
    return ne.random_walks(ne.Graph.from_edges(edges, directed=directed, nodes=nodes), **options).compute()


def shares_after(all_walks, *start):
    counts = Counter(walk[len(start)] for walk in all_walks if tuple(walk[: len(start)]) == start)
    return {node: count / counts.total() for node, count in counts.items()}


def test_every_node_starts_its_walks_and_they_follow_edges():
    edges = communities()
    bag = ne.random_walks(ne.Graph.from_edges(edges), num_walks=3, walk_length=80)
    assert isinstance(bag, dask.bag.Bag)
    found = bag.compute()
    assert Counter(walk[0] for walk in found) == dict.fromkeys(range(200), 3)
    assert {(type(walk), len(walk), type(walk[0])) for walk in found} == {(list, 80, int)}
    assert {frozenset(step) for walk in found for step in pairwise(walk)} == set(map(frozenset, edges))


@pytest.mark.parametrize("q", [1, 2])
def test_a_walk_ends_at_a_dead_end(q):
    found = walks([("a", "b"), ("b", "c")], directed=True, nodes=["z"], num_walks=1, q=q)
    assert sorted(found) == [["a", "b", "c"], ["b", "c"], ["c"], ["z"]]


def test_steps_go_by_weight():
    found = walks([("a", "b", 1), ("a", "c", 3), ("a", "a", 4)], num_walks=20_000, walk_length=2)
    assert shares_after(found, "a") == pytest.approx({"b": 0.125, "c": 0.375, "a": 0.5}, abs=0.012)


def test_near_means_an_arc_from_the_previous_node():
    arcs = [("t", "v"), ("v", "x"), ("v", "y"), ("t", "x"), ("y", "t")]
    found = walks(arcs, directed=True, q=0.25, num_walks=40_000, walk_length=3)
    assert shares_after(found, "t", "v") == pytest.approx({"x": 0.2, "y": 0.8}, abs=0.012)


def test_back_near_and_far_with_weights():
    edges = [("t", "v", 2), ("v", "near", 3), ("t", "near", 0.01), ("v", "far", 4)]
    found = walks(edges, p=0.5, q=4, num_walks=20_000, walk_length=3)
    assert shares_after(found, "t", "v") == pytest.approx({"t": 4 / 8, "near": 3 / 8, "far": 1 / 8}, abs=0.012)


@pytest.mark.parametrize(("p", "q"), [(0.25, 4), (4, 0.25), (1e6, 1e-6), (1e6, 1e6), (1e-6, 1), (30, 30)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_all_second_steps_on_a_random_graph(p, q, weighted, directed):
    """Extreme values make most proposals fail, so this reaches the exact step, from either neighbour list."""
    random = np.random.default_rng(1)
    matrix = (random.random((9, 9)) < np.linspace(0.15, 0.9, 9)[:, None]) * (
        random.uniform(1, 5, (9, 9)) if weighted else 1.0
    )
    matrix = matrix if directed else np.tril(matrix) + np.tril(matrix, -1).T
    edges = [(a, b, matrix[a, b])[: 2 + weighted] for a, b in np.argwhere(matrix).tolist() if directed or a >= b]
    counts = np.zeros((9, 9, 9))
    for walk in walks(edges, directed=directed, p=p, q=q, num_walks=6000, walk_length=3):
        if len(walk) == 3:
            counts[tuple(walk)] += 1
    factors = np.where(np.eye(9), 1 / p, np.where(matrix > 0, 1, 1 / q))
    for t, v in np.argwhere(counts.sum(axis=2)):
        expected = matrix[v] * factors[t] / (matrix[v] @ factors[t]) * counts[t, v].sum()
        assert (np.abs(counts[t, v] - expected) <= 4.5 * np.sqrt(expected) + (expected > 0)).all()


@pytest.mark.parametrize(("p", "q", "returns"), [(1e-6, 1, 0.952), (1e6, 1, 0), (1, 1e6, 0.952), (1, 1e-6, 0)])
def test_a_star_with_extreme_parameters(p, q, returns):
    star = ne.Graph.from_edges([(0, leaf) for leaf in range(1, 50_001)])
    found = np.array(ne.random_walks(star, p=p, q=q, num_walks=1, walk_length=21).compute())
    found = found[found[:, 0] != 0]
    assert np.mean(found[:, :-2:2] == found[:, 2::2]) == pytest.approx(returns, abs=0.003)  # 1e6 / (1e6 + 49,999)


def test_the_seed_decides():
    edges = communities()
    assert walks(edges, num_walks=1, seed=1) == walks(edges[::-1], num_walks=1, seed=1) != walks(edges, num_walks=1)


def test_the_bag_runs_on_workers(client):
    bag = ne.random_walks(ne.Graph.from_edges(communities(weighted=True)), num_walks=2, q=2)
    assert client.compute(bag).result() == bag.compute()


@pytest.mark.parametrize("bad", [{"num_walks": 0}, {"walk_length": 0}, {"p": 0}, {"q": float("nan")}, {"seed": -1}])
def test_bad_parameters(bad):
    with pytest.raises(ne.InputError, match=next(iter(bad))):
        ne.random_walks(ne.Graph.from_edges([(0, 1)]), **bad)


def test_a_forked_child_walks_after_its_parent_has():
    code = """
import multiprocessing, neembed as ne
def walk():
    bag = ne.random_walks(ne.Graph.from_edges([(0, 1), (1, 2)]))
    return bag.compute(), bag.map(len).sum().compute()
expected = walk()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(walk).get(timeout=30) == expected
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"num_walks": 10**9}, "limit is 1,000,000,000"),
        ({"p": 10**400}, "1e400"),
        ({"walk_length": 10**5000}, "1e5000"),
    ],
    ids=["num_walks", "p", "walk_length"],
)
def test_limits(parameters, cause):
    graph = ne.Graph.from_edges([(1, 2)])
    with pytest.raises(ne.InputError, match=cause):
        ne.random_walks(graph, **parameters)
    with pytest.raises(ne.InputError, match=cause):
        ne.Node2Vec(**parameters).fit(graph)
