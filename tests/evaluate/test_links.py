import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

import neembed as ne
from neembed.embedding.ranks import rank_answers
from neembed.evaluate import link_prediction, split_edges

ANGLES = np.radians([0, 10, 20, 30, 40, 50])
FAN = ne.Embedding(list("abcdef"), np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]))
FAN_GRAPH = ne.Graph.from_edges([("a", "b"), ("c", "d"), ("e", "f")])


def random_graph(nodes, edges, directed=False, weighted=False):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.integers(nodes, size=(edges, 2)), columns=["source", "target"])
    frame["weight"] = random.random(edges)
    return ne.Graph.from_edges(frame, directed=directed, weight="auto" if weighted else None, nodes=range(nodes))


def rows(frame):
    return list(frame.itertuples(index=False, name=None))


def test_ranks_worked_by_hand():
    # From a, b is known and c beats d, which beats e and f. From f, e is known and d beats the other three.
    scores = link_prediction(FAN, FAN_GRAPH, [("a", "d"), ("f", "d")])
    assert scores == pytest.approx({"auc": (2 / 3 + 1) / 2, "mrr": (1 / 2 + 1) / 2, "hits_at_10": 1})


@pytest.mark.parametrize("vector", [np.zeros(37), np.random.default_rng(0).normal(size=37)])
def test_vectors_that_all_tie_rank_last(vector):
    e = ne.Embedding(range(1203), np.tile(vector, (1203, 1)))
    graph = ne.Graph.from_edges([(0, 1)])
    scores = link_prediction(e, graph, [(id, 1202) for id in range(2, 40)])
    assert scores == pytest.approx({"auc": 0.5, "mrr": 1 / 1202, "hits_at_10": 0})


@pytest.mark.parametrize("directed", [False, True])
def test_batches_agree_with_one_pair_at_a_time(directed, monkeypatch):
    monkeypatch.setattr("neembed.embedding.ranks._ANSWERS_AT_ONCE", 7)
    monkeypatch.setattr("neembed.embedding.ranks._CANDIDATES_AT_ONCE", 11)
    train, pairs = split_edges(random_graph(40, 200, directed), 0.2)
    vectors = np.random.default_rng(0).normal(size=(12, 5)).astype(np.float32)[np.arange(40) % 12]  # with ties
    unit = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    edges = set(rows(train.to_pandas()))
    edges |= set() if directed else {(b, a) for a, b in edges}
    ranks, aucs = [], []
    for source, target in rows(pairs):
        negatives = [node for node in range(40) if node not in (source, target) and (source, node) not in edges]
        cosines = (unit[[target, *negatives]] * unit[source]).sum(axis=1)
        ranks.append(np.sum(cosines >= cosines[0]))
        aucs.append(roc_auc_score([1] + [0] * len(negatives), cosines))
    expected = {"auc": np.mean(aucs), "mrr": np.mean(1 / np.array(ranks)), "hits_at_10": np.mean(np.less(ranks, 11))}
    in_string_order = ne.Embedding(np.arange(40).astype(str).astype(object), vectors)
    assert link_prediction(in_string_order, train, pairs) == pytest.approx(expected)


def test_known_answers_are_left_out_of_a_rank_even_if_they_hold_the_answer():
    queries, candidates = np.array([[1], [-1]]), np.array([[5], [4], [3], [3], [2], [9]])
    known = csr_array(np.array([[1, 0, 1, 0, 1, 0], [0] * 6], bool))
    asked, answers = np.array([0, 0, 1]), np.array([2, 4, 1])
    found = rank_answers(queries.__getitem__, candidates.__getitem__, asked, answers, known, np.arange(5))
    assert [column.tolist() for column in found] == [[2, 2, 4], [1, 2, 3], [3, 3, 4]]


def test_mrr_agrees_with_the_reference(real_data, reference):
    train, pairs = split_edges(ne.read_graph(real_data / "graphs" / "cora" / "edges.tsv.gz"))
    offsets, targets = train.to_scipy().indptr, train.to_scipy().indices
    known = csr_array((np.ones(len(targets)), targets, offsets))
    vectors = np.random.default_rng(0).normal(size=(train.num_nodes, 16))
    e = ne.Embedding(train.ids, vectors + known @ (vectors + known @ vectors))
    expected = reference["link_mrr"](e.vectors.astype(float), known, np.searchsorted(e.ids, pairs.to_numpy()))
    assert link_prediction(e, train, pairs)["mrr"] == pytest.approx(expected)


def test_memory_does_not_hold_every_cosine():
    train, pairs = split_edges(random_graph(12_000, 30_000))
    e = ne.Embedding(train.ids, np.random.default_rng(0).normal(size=(12_000, 4)))
    tracemalloc.start()
    link_prediction(e, train, pairs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(pairs) * len(e) / 4


def test_seen_edges_and_nodes_without_vectors_are_reported():
    with pytest.warns(UserWarning, match=r"1 of the 2 pairs are edges of the training graph, such as \('b', 'a'\)"):
        assert link_prediction(FAN, FAN_GRAPH, [("b", "a"), ("a", "d")])["mrr"] == 1 / 2
    with pytest.warns(UserWarning, match="1 of the training graph's 2 nodes have no vector, such as 'z'"):
        assert link_prediction(FAN, ne.Graph.from_edges([("a", "z")]), [("a", "f")])["mrr"] == 1 / 5


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((FAN, FAN_GRAPH, [("a", "z")]), KeyError, "lacks 1 of the pairs' ids, such as 'z'"),
        ((FAN, FAN_GRAPH, [("a", "a")]), ne.InputError, "self loops, at 'a'"),
        ((FAN, FAN_GRAPH, [("b", "a")]), ne.InputError, "1 of the 1 pairs are edges of the training graph"),
        ((FAN, FAN_GRAPH, []), ne.InputError, "pairs is empty"),
        ((FAN, FAN_GRAPH, ["ac"]), ne.InputError, "got 'ac'"),
        ((FAN, FAN_GRAPH, pd.DataFrame({"u": ["a"]})), ne.InputError, "one column"),
        ((FAN, ne.Graph.from_edges([(1, 2)]), [("a", "c")]), ne.InputError, "No node of the training graph"),
        ((FAN, ne.Graph.from_edges([("a", id) for id in "bcde"]), [("a", "f")]), ne.InputError, "nothing is left"),
        ((FAN.vectors, FAN_GRAPH, [("a", "c")]), ne.InputError, "Expected an Embedding"),
        ((FAN, [("a", "b")], [("a", "c")]), ne.InputError, "train_graph takes a neembed Graph"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        link_prediction(*arguments)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_split_keeps_every_node_loop_and_weight(directed, weighted):
    graph = random_graph(100, 180, directed, weighted)
    edges = graph.to_pandas()
    train, pairs = split_edges(graph, 0.4)
    assert len(pairs) == round(0.4 * graph.num_edges)
    kept = edges[[edge[:2] not in set(rows(pairs)) for edge in rows(edges)]]
    assert train.num_edges == len(kept) == graph.num_edges - len(pairs)
    expected = ne.Graph.from_edges(kept, directed=directed, nodes=graph.ids)
    assert train.ids.tolist() == expected.ids.tolist()
    assert train.to_pandas().equals(expected.to_pandas())
    assert (train.directed, train.ids.tolist()) == (directed, graph.ids.tolist())

    def linked(frame):
        return {node for edge in rows(frame) if edge[0] != edge[1] for node in edge[:2]}

    assert linked(kept) == linked(edges)
    assert (kept.source == kept.target).sum() == (edges.source == edges.target).sum() > 0
    assert split_edges(graph, 0.4)[1].equals(pairs)
    assert not split_edges(graph, 0.4, seed=1)[1].equals(pairs)


def test_a_graph_with_too_few_edges_to_spare():
    star = [("hub", leaf) for leaf in "abcd"]
    with pytest.raises(ne.InputError, match="No edge can be held out"):
        split_edges(ne.Graph.from_edges([*star, ("a", "a")]))
    with pytest.warns(UserWarning, match="Held out 1 edges, not 4"):
        assert rows(split_edges(ne.Graph.from_edges([*star, ("hub", "x"), ("x", "y")]), 0.7)[1]) == [("hub", "x")]


def test_pairs_with_an_untrained_end_are_pointed_out():
    e = ne.Embedding(range(4), np.eye(4), trained=[True, True, True, False])
    with pytest.warns(UserWarning, match="1 of the 2 pairs have an untrained end"):
        ne.evaluate.link_prediction(e, ne.Graph.from_edges([(0, 1), (2, 3)]), [(0, 2), (0, 3)])
